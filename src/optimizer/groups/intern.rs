//! Tables that give equal values one small handle.

use std::hash::{BuildHasher, Hash, Hasher};
use std::marker::PhantomData;
use std::ops::Index;

use bumpalo::Bump;
use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

/// Stands for a `T` in a table. Rules see only the number.
#[derive(Debug)]
pub(crate) struct Handle<T: ?Sized>(pub u32, PhantomData<fn(&T)>);

impl<T: ?Sized> Handle<T> {
    pub const fn new(index: u32) -> Self {
        Self(index, PhantomData)
    }

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl<T> Handle<[T]> {
    /// The empty list.
    pub const NONE: Self = Self::new(0);

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }
}

// Derived impls would ask the same of `T`.
impl<T: ?Sized> Clone for Handle<T> {
    fn clone(&self) -> Self {
        *self
    }
}
impl<T: ?Sized> Copy for Handle<T> {}
impl<T: ?Sized> PartialEq for Handle<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}
impl<T: ?Sized> Eq for Handle<T> {}
impl<T: ?Sized> Hash for Handle<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.hash(state);
    }
}

pub(crate) struct Interned<T> {
    values: Vec<T>,
    positions: HashTable<u32>,
}

impl<T: Hash + Eq> Interned<T> {
    /// A table whose first handles stand for `values`.
    pub fn starting_with(values: impl IntoIterator<Item = T>) -> Self {
        let mut table = Self { values: Vec::new(), positions: HashTable::new() };
        values.into_iter().for_each(|value| _ = table.intern(value));
        table
    }

    pub fn intern(&mut self, value: T) -> Handle<T> {
        let hash = FxBuildHasher.hash_one(&value);
        Handle::new(
            self.find(hash, |known| *known == value).unwrap_or_else(|| self.add(hash, value)),
        )
    }

    pub fn values(&self) -> &[T] {
        &self.values
    }

    fn find(&self, hash: u64, is_it: impl Fn(&T) -> bool) -> Option<u32> {
        self.positions.find(hash, |&position| is_it(&self.values[position as usize])).copied()
    }

    fn add(&mut self, hash: u64, value: T) -> u32 {
        let Self { values, positions } = self;
        values.push(value);
        let rehash = |&position: &u32| FxBuildHasher.hash_one(&values[position as usize]);
        *positions.insert_unique(hash, values.len() as u32 - 1, rehash).get()
    }
}

impl<T> Index<Handle<T>> for Interned<T> {
    type Output = T;

    fn index(&self, handle: Handle<T>) -> &T {
        &self.values[handle.index()]
    }
}

/// Interned lists, kept in the arena.
pub(crate) struct Lists<'a, T> {
    arena: &'a Bump,
    table: Interned<&'a [T]>,
}

impl<'a, T: Copy + Hash + Eq> Lists<'a, T> {
    pub fn new(arena: &'a Bump) -> Self {
        Self { arena, table: Interned::starting_with([&[][..]]) }
    }

    pub fn intern(&mut self, list: &[T]) -> Handle<[T]> {
        let hash = FxBuildHasher.hash_one(list);
        let known = self.table.find(hash, |known| *known == list);
        Handle::new(
            known.unwrap_or_else(|| self.table.add(hash, self.arena.alloc_slice_copy(list))),
        )
    }

    pub fn collect(&mut self, items: impl IntoIterator<Item = T>) -> Handle<[T]> {
        self.intern(&items.into_iter().collect::<smallvec::SmallVec<[T; 8]>>())
    }

    pub fn get(&self, list: Handle<[T]>) -> &'a [T] {
        self.table.values[list.index()]
    }
}
