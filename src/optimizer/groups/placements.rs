//! Placements by keys, and what their handles stand for.

use super::intern::{Handle, Interned};
use super::{Keys, Site, Terms};
use crate::plan::{ExchangeKind, SortKey};
use crate::property::{
    Axis, Bounds, Distribution, Grid, HashFunction, Hashing, Partitioning, Ranges,
};

/// A placement by keys: a hash function, ranges, a grid, or a distribution of the host's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Hash {
    pub keys: Keys,
    pub function: Scheme,
}

/// How keys give a place: its kind in the top bits, and its position among those in the rest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Scheme(u32);

/// Another input can follow only the first two.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd)]
enum Kind {
    Function,
    KnownRanges,
    /// Their bounds are drawn only for the finished plan.
    OpenRanges,
    Grid,
    Custom,
    /// See [`Hash::of_key`].
    Key,
}

/// Whether each key descends, and has NULLs first.
type Directions = Vec<(bool, bool)>;

pub(super) struct Schemes {
    /// Each with the workers that it is bound to, if those are not the ones of whatever it meets.
    functions: Interned<(HashFunction, Option<Site>)>,
    ranges: Interned<(Directions, Bounds)>,
    /// Each axis's share, and whether it has a key.
    grids: Interned<Vec<(u32, bool)>>,
    customs: Interned<(Distribution, Directions)>,
}

impl Schemes {
    pub fn new() -> Self {
        Self {
            functions: Interned::starting_with([(HashFunction::default(), None)]),
            ranges: Interned::starting_with([]),
            grids: Interned::starting_with([]),
            customs: Interned::starting_with([]),
        }
    }
}

impl Hash {
    const POSITION_BITS: u32 = 28;

    /// The engine's own shuffle on these keys.
    pub fn shuffle(keys: Keys) -> Self {
        Self::new(keys, Kind::Function, 0)
    }

    /// The placement that rows have just because these columns are their key. It still clusters
    /// them once a join has repeated them, but no other input can follow it.
    pub fn of_key(keys: Keys) -> Self {
        Self::new(keys, Kind::Key, 0)
    }

    #[inline]
    pub fn can_be_followed(self) -> bool {
        self.function.0 >> Self::POSITION_BITS <= Kind::KnownRanges as u32
    }

    /// Whether it is a hash function.
    pub fn is_function(self) -> bool {
        self.is(Kind::Function)
    }

    pub fn is_custom(self) -> bool {
        self.is(Kind::Custom)
    }

    pub fn is_ranged(self) -> bool {
        self.is(Kind::KnownRanges) || self.is(Kind::OpenRanges)
    }

    #[inline]
    pub fn is_grid(self) -> bool {
        self.is(Kind::Grid)
    }

    fn new(keys: Keys, kind: Kind, position: u32) -> Self {
        Self { keys, function: Scheme((kind as u32) << Self::POSITION_BITS | position) }
    }

    fn is(self, kind: Kind) -> bool {
        self.function.0 >> Self::POSITION_BITS == kind as u32
    }

    fn position<T>(self) -> Handle<T> {
        Handle::new(self.function.0 & ((1 << Self::POSITION_BITS) - 1))
    }
}

impl Terms<'_> {
    pub fn hash(&mut self, hashing: &Hashing) -> Hash {
        self.hash_at(hashing, None)
    }

    /// A hash among some of the workers. It pairs only with an exchange that follows it.
    pub fn hash_at(&mut self, hashing: &Hashing, site: Option<Site>) -> Hash {
        let function = self.schemes.functions.intern((hashing.function.clone(), site));
        Hash::new(self.keys.intern(&hashing.keys), Kind::Function, function.0)
    }

    pub fn custom(&mut self, Partitioning { distribution, keys }: &Partitioning) -> Hash {
        let (keys, directions) = self.split_order(keys);
        Hash::new(
            keys,
            Kind::Custom,
            self.schemes.customs.intern((distribution.clone(), directions)).0,
        )
    }

    pub fn by_ranges(&mut self, keys: &[SortKey], bounds: Option<&Bounds>) -> Hash {
        let (keys, directions) = self.split_order(keys);
        let kind = if bounds.is_some() { Kind::KnownRanges } else { Kind::OpenRanges };
        let ranges = (directions, bounds.cloned().unwrap_or_default());
        Hash::new(keys, kind, self.schemes.ranges.intern(ranges).0)
    }

    pub fn on_grid(&mut self, Grid { axes }: &Grid) -> Hash {
        let keys = self.keys.collect(axes.iter().filter_map(|axis| axis.key));
        let shares = axes.iter().map(|axis| (axis.share, axis.key.is_some())).collect();
        Hash::new(keys, Kind::Grid, self.schemes.grids.intern(shares).0)
    }

    /// The exchange that gives this placement, if any does.
    pub fn exchange_to(&self, hash: Hash) -> Option<ExchangeKind> {
        Some(if hash.is_function() {
            let function = self.schemes.functions[hash.position()].0.clone();
            ExchangeKind::Hash(Hashing { keys: self.keys.get(hash.keys).to_vec(), function })
        } else if hash.is_ranged() {
            let (directions, bounds) = &self.schemes.ranges[hash.position()];
            ExchangeKind::Range(Ranges {
                keys: self.order_of(hash, directions),
                bounds: bounds.clone(),
            })
        } else if hash.is(Kind::Custom) {
            let (distribution, directions) = &self.schemes.customs[hash.position()];
            ExchangeKind::Custom(distribution.on(self.order_of(hash, directions)))
        } else {
            ExchangeKind::Grid(self.grid(hash)?)
        })
    }

    pub fn hashing(&self, hash: Hash) -> Option<Hashing> {
        if let ExchangeKind::Hash(hashing) = self.exchange_to(hash)? { Some(hashing) } else { None }
    }

    /// The order that its ranges cut.
    pub fn ranged_order(&self, hash: Hash) -> Option<Vec<SortKey>> {
        hash.is_ranged().then(|| self.order_of(hash, &self.schemes.ranges[hash.position()].0))
    }

    pub fn grid(&self, hash: Hash) -> Option<Grid> {
        let mut keys = self.keys.get(hash.keys).iter().copied();
        let axis = |&(share, has_key): &(u32, bool)| Axis {
            share,
            key: has_key.then(|| keys.next()).flatten(),
        };
        hash.is_grid()
            .then(|| Grid { axes: self.schemes.grids[hash.position()].iter().map(axis).collect() })
    }

    /// In how many cells of a grid each row is.
    pub fn copies(&self, grid: Hash) -> u32 {
        let axes = self.schemes.grids[grid.position()].iter();
        axes.filter(|(_, has_key)| !has_key).map(|(share, _)| share).product()
    }

    /// How many buckets or ranges it has, if that is fixed.
    pub fn buckets(&self, hash: Hash) -> Option<u32> {
        match hash.is_function() {
            true => self.schemes.functions[hash.position()].0.buckets,
            false => hash
                .can_be_followed()
                .then(|| self.schemes.ranges[hash.position()].1.len() as u32 + 1),
        }
    }

    fn split_order(&mut self, order: &[SortKey]) -> (Keys, Directions) {
        let directions = order.iter().map(|key| (key.descending, key.nulls_first)).collect();
        (self.keys.collect(order.iter().map(|key| key.column)), directions)
    }

    fn order_of(&self, hash: Hash, directions: &Directions) -> Vec<SortKey> {
        let key =
            |(&column, &(descending, nulls_first))| SortKey { column, descending, nulls_first };
        self.keys.get(hash.keys).iter().zip(directions).map(key).collect()
    }
}
