//! What each operator's output has, given what its inputs have.

use smallvec::SmallVec;

use super::{Candidate, Have, Inputs, Placer, Streams, Workers};
use crate::catalog::Layout;
use crate::host::Capability;
use crate::optimizer::groups::{
    Branches, Details, GroupId, Handle, Hash, Keys, On, Op, Order, Route, View, Whole,
};
use crate::plan::{ColumnId, JoinKind, Scan, ScanMode, Scope, SharedScan, SortKey};
use crate::property::Hashing;
use crate::rule::OpKind;

type Columns = SmallVec<[ColumnId; 8]>;

impl Placer<'_> {
    #[inline]
    pub(super) fn derive_have(&mut self, op: Op, group: GroupId, inputs: Inputs) -> Option<Have> {
        if let [Some(left), Some(right)] = inputs
            && (left.have.workers == Workers::Single) != (right.have.workers == Workers::Single)
            && (left.tasks != right.tasks || !self.is_given)
        {
            return None;
        }
        let is_copied = |input: &Candidate| matches!(input.have.workers, Workers::Copied(_));
        let has_copies = inputs.into_iter().flatten().any(is_copied);
        if has_copies && !self.takes_copies(op) {
            return None;
        }
        let have = match (op.view(), inputs) {
            (View::Join(..), [Some(left), Some(right)]) if has_copies => {
                Have::unordered(self.joined_on_grid(group, [left, right])?, left.have.streams)
            }
            (View::Join(kind, on), [Some(left), Some(right)]) => {
                joined(kind, &self.space.terms.joins[on], left.have, right.have)
            }
            (View::Exchange(scope, route), [Some(input), _]) => {
                self.moved(scope, self.space.terms.routes[route], input.have)?
            }
            (View::Aggregate { keys, streaming, .. }, [Some(input), _]) => {
                self.grouped(keys, streaming, input)
            }
            (View::Sort(order) | View::TopN(_, order, _), [Some(input), _]) => {
                Have { order, ..input.have }
            }
            (View::Union(branches), [Some(left), Some(right)]) => {
                self.united(self.space.terms.branches[branches], [left, right])
            }
            (View::Scan(mode, details), _) => self.scanned(mode, details)?,
            (View::Whole(details), [input, _]) => self.through(details, input)?,
            (View::BuildFilter(..), _) if self.cluster.workers == 1 => Have::SERIAL,
            (View::BuildFilter(..), _) => Have::unordered(Workers::Unknown, Streams::One),
            (_, [input, _]) if op.kind == OpKind::HashedPartitionTopN => {
                input?.have.without_order()
            }
            (View::SingleRow, [input, _]) => input?.have.without_columns(),
            (
                View::Filter(_)
                | View::Limit(..)
                | View::Window(..)
                | View::PartitionTopN(..)
                | View::RuntimeFilter(_)
                | View::Output(..),
                [input, _],
            ) => input?.have,
            // An input is missing.
            (
                View::Join(..)
                | View::Exchange(..)
                | View::Aggregate { .. }
                | View::Sort(_)
                | View::TopN(..)
                | View::Union(_),
                _,
            ) => return None,
        };
        Some(self.in_representatives(have, group))
    }

    /// The hash that puts a row where `hash` puts the row of `group` that has the same keys.
    pub fn image(&mut self, hash: Hash, group: GroupId, [from, to]: [Keys; 2]) -> Option<Hash> {
        let (facts, lists) = (&self.space[group].facts, &self.space.terms.keys);
        let (keys, own, other) = (lists.get(hash.keys), lists.get(from), lists.get(to));
        let position =
            |key: &ColumnId| own.iter().position(|own| facts.representative(*own) == *key);
        if let ([key], [_]) = (keys, own) {
            return position(key).map(|_| Hash { keys: to, ..hash });
        }
        let image: Columns =
            keys.iter().map(|key| Some(other[position(key)?])).collect::<Option<_>>()?;
        Some(Hash { keys: self.space.terms.keys.intern(&image), ..hash })
    }

    #[inline]
    pub(super) fn in_representatives(&mut self, have: Have, group: GroupId) -> Have {
        let (facts, terms) = (&self.space.groups[group.0 as usize].facts, &mut self.space.terms);
        let mut renamed = |hash: Hash| {
            let keys = terms.keys.get(hash.keys);
            if keys.iter().all(|key| facts.representative(*key) == *key) {
                return hash;
            }
            let keys = terms.keys.collect(keys.iter().map(|key| facts.representative(*key)));
            Hash { keys, ..hash }
        };
        let mut have = have.map_hashes(|hash| Some(renamed(hash)));
        if let Workers::Copied(grid) = have.workers {
            have.workers = Workers::Copied(renamed(grid));
        }
        if !have.order.is_empty() {
            let rename =
                |key: &SortKey| SortKey { column: facts.representative(key.column), ..*key };
            have.order = terms.orders.collect(terms.orders.get(have.order).iter().map(rename));
        }
        have
    }

    pub(super) fn parallel_streams(&self) -> Streams {
        if self.cluster.streams == 1 { Streams::One } else { Streams::Fixed }
    }

    #[inline]
    fn moved(&self, scope: Scope, route: Route, input: Have) -> Option<Have> {
        let lacks = |capability| self.lacks.contains(capability) && !self.is_given;
        let is_lacking = match route {
            Route::Broadcast => lacks(Capability::Broadcast),
            Route::Merge(_) => lacks(Capability::Merge),
            Route::RoundRobin => lacks(Capability::RoundRobin),
            Route::Hash(hash) if hash.is_ranged() => {
                scope == Scope::Local || lacks(Capability::RangeExchanges)
            }
            Route::Hash(hash) if hash.is_grid() => scope == Scope::Local,
            Route::Gather | Route::Hash(_) | Route::Concat(_) => false,
            Route::Collect(order) => {
                scope == Scope::Local
                    || !input.workers.is_spread()
                    || (!order.is_empty() && lacks(Capability::Merge))
            }
            Route::Relay => scope == Scope::Local || input.workers != Workers::Replicated,
            Route::OwnShare(_) => scope == Scope::Remote || input.workers != Workers::Replicated,
        };
        if is_lacking || (scope == Scope::Local && lacks(Capability::LocalExchanges)) {
            return None;
        }
        let (streams, order) = match route {
            Route::Hash(hash) if scope == Scope::Local && self.cluster.streams > 1 => {
                (Streams::Hashed(hash), Order::NONE)
            }
            Route::Hash(_) | Route::RoundRobin => (self.parallel_streams(), Order::NONE),
            Route::OwnShare(_) => (input.without_columns().streams, Order::NONE),
            Route::Gather | Route::Broadcast | Route::Relay => (Streams::One, Order::NONE),
            Route::Merge(order) | Route::Concat(order) | Route::Collect(order) => {
                (Streams::One, order)
            }
        };
        let workers = match route {
            Route::OwnShare(hash) => Workers::Hashed(hash),
            _ if scope == Scope::Local || self.cluster.workers == 1 => input.workers,
            Route::Hash(hash) if hash.is_grid() => self.in_cells(hash),
            Route::Hash(hash) => Workers::Hashed(hash),
            Route::RoundRobin | Route::Collect(_) => Workers::Unknown,
            Route::Broadcast | Route::Relay => Workers::Replicated,
            Route::Gather | Route::Merge(_) | Route::Concat(_) => Workers::Single,
        };
        Some(Have { workers, streams, order })
    }

    fn grouped(&mut self, keys: Keys, streaming: bool, input: &Candidate) -> Have {
        if keys.is_empty() || input.have == input.have.without_columns() {
            return input.have.without_columns();
        }
        let kept = self.statistics.closure(&self.space, input.group, keys);
        let terms = &mut self.space.terms;
        let is_kept = |hash: &Hash| terms.keys.get(hash.keys).iter().all(|key| kept.contains(*key));
        let have = input.have.map_hashes(|hash| Some(hash).filter(is_kept));
        let order = if streaming { terms.orders.get(have.order) } else { &[] };
        let order = order.iter().copied().take_while(|key| kept.contains(key.column));
        Have { order: terms.orders.collect(order), ..have }
    }

    fn united(&mut self, branches: Branches, inputs: [&Candidate; 2]) -> Have {
        let workers = match inputs.map(|input| input.have.workers) {
            [Workers::Hashed(left), Workers::Hashed(right)] => self
                .shared_hash(branches, [left, right], inputs)
                .map_or(Workers::Unknown, Workers::Hashed),
            [left, right] if left == right => left,
            _ => Workers::Unknown,
        };
        let concatenates = self.lacks.contains(Capability::LocalExchanges);
        Have::unordered(workers, if concatenates { Streams::One } else { Streams::Multiple })
    }

    fn shared_hash(
        &mut self,
        branches: Branches,
        hashes: [Hash; 2],
        inputs: [&Candidate; 2],
    ) -> Option<Hash> {
        let lists = &self.space.terms.keys;
        let [left, right] = hashes.map(|hash| lists.get(hash.keys));
        if hashes[0].function != hashes[1].function
            || !hashes[0].can_be_followed()
            || left.len() != right.len()
        {
            return None;
        }
        let columns = lists.get(branches.columns);
        let source = |side: usize, at: usize| {
            self.space[inputs[side].group]
                .facts
                .representative(lists.get(branches.sources[side])[at])
        };
        let column = |(left, right): (&ColumnId, &ColumnId)| {
            let at =
                (0..columns.len()).find(|at| source(0, *at) == *left && source(1, *at) == *right);
            Some(columns[at?])
        };
        let keys: Columns = left.iter().zip(right).map(column).collect::<Option<_>>()?;
        Some(Hash { keys: self.space.terms.keys.intern(&keys), ..hashes[0] })
    }

    fn scanned(&mut self, mode: ScanMode, details: Handle<Details>) -> Option<Have> {
        let scan = self.space.terms.scan(details);
        if let Some(stored) = self.space.stored(scan) {
            return self.stored_have(stored, &scan.clone()).filter(|_| mode == ScanMode::Stored);
        }
        let Scan { table, columns, .. } = scan;
        let column =
            |at: usize| columns.iter().find(|(_, position)| *position == at).map(|pair| pair.0);
        let order: Vec<SortKey> = (table.sorted_by.iter())
            .map_while(|key| {
                let (descending, nulls_first) = (key.descending, key.nulls_first);
                Some(SortKey { column: column(key.column)?, descending, nulls_first })
            })
            .collect();
        let key: Option<Columns> = table.primary_key.iter().map(|key| column(*key)).collect();
        let workers = match (&table.layout, mode) {
            (Layout::Replicated, ScanMode::Stored) => Workers::Replicated,
            (Layout::Replicated, ScanMode::Share) | (Layout::Spread, ScanMode::Stored) => {
                Workers::Unknown
            }
            (Layout::Replicated, ScanMode::OneCopy) | (Layout::Single, ScanMode::Stored) => {
                Workers::Single
            }
            (Layout::Spread, ScanMode::OneCopy)
                if !self.space.is_steered
                    && self.space.widths_vary
                    && self.scan_width(scan) == 1 =>
            {
                Workers::Single
            }
            (Layout::Hash(keys, function), ScanMode::Stored) => {
                let keys: Option<_> = keys.iter().map(|key| column(*key)).collect();
                let hashing = keys.map(|keys| Hashing { keys, function: function.clone() });
                hashing.map_or(Workers::Unknown, |it| Workers::Hashed(self.space.terms.hash(&it)))
            }
            (Layout::Range(keys, bounds), ScanMode::Stored) => {
                let keys = keys.iter().map(|key| column(*key).map(SortKey::ascending));
                let (keys, bounds) = (keys.collect::<Option<Vec<_>>>(), bounds.clone());
                let ranges = keys.map(|keys| self.space.terms.by_ranges(&keys, Some(&bounds)));
                ranges.map_or(Workers::Unknown, Workers::Hashed)
            }
            _ => return None,
        };
        let workers = if self.cluster.workers == 1 { Workers::Single } else { workers };
        let order = self.space.terms.orders.intern(&order);
        let mut have = Have { workers, streams: self.parallel_streams(), order };
        let is_of_use =
            |key: &Columns| key.iter().all(|id| self.space.hash_keys.grouped.contains(*id));
        if let Some(key) = key.filter(|key| !key.is_empty()).filter(is_of_use) {
            let hash = Hash::of_key(self.space.terms.keys.intern(&key));
            if have.workers == Workers::Unknown {
                have.workers = Workers::Hashed(hash);
            }
            if have.streams == Streams::Fixed {
                have.streams = Streams::Hashed(hash);
            }
        }
        Some(have)
    }

    fn through(&mut self, details: Handle<Details>, input: Option<&Candidate>) -> Option<Have> {
        let have = input.map_or(Have::SERIAL, |input| input.have);
        Some(match self.space.terms.whole(details) {
            Whole::SharedScan(scan) => self.read_shared(&scan.clone())?,
            Whole::Project(_) | Whole::Unnest => have,
            // A placeholder row is in no particular place.
            Whole::Expand(expand) if expand.present.is_none() => have.without_order(),
            Whole::Extension(extension) => {
                let kept = if extension.keeps_placement { have } else { have.without_columns() };
                if extension.keeps_order && extension.sorts_by.is_empty() {
                    return Some(kept);
                }
                let order = extension.sorts_by.clone();
                Have { order: self.space.terms.orders.intern(&order), ..kept }
            }
            Whole::Values(_) | Whole::Expand(_) | Whole::Write(_) | Whole::Commit => {
                have.without_columns()
            }
        })
    }

    fn read_shared(&mut self, scan: &SharedScan) -> Option<Have> {
        let stored = *self.shared.get(scan.source)?;
        let lists = &mut self.space.terms.keys;
        let new = lists.collect(scan.columns.iter().map(|pair| pair.0));
        let old = lists.collect(scan.columns.iter().map(|pair| pair.1));
        let have = stored.have.map_hashes(|hash| self.image(hash, stored.group, [old, new]));
        Some(have.without_order())
    }
}

#[inline]
fn joined(kind: JoinKind, on: &On, left: Have, right: Have) -> Have {
    let workers =
        |main: Workers, other: Workers| if main == Workers::Replicated { other } else { main };
    match kind {
        JoinKind::Full => {
            Have::unordered(workers(left.workers, right.workers), left.streams).without_columns()
        }
        JoinKind::Right | JoinKind::RightSemi | JoinKind::RightAnti => {
            // The rows of a shared build side come out in any of the probe's streams.
            let is_shared = right.streams == Streams::One;
            let streams = if is_shared { left.without_columns().streams } else { right.streams };
            Have::unordered(workers(right.workers, left.without_columns().workers), streams)
        }
        _ => {
            let keeps_order =
                matches!(kind, JoinKind::Inner | JoinKind::Semi) && !on.keys[0].is_empty();
            let other = if kind == JoinKind::Inner { right } else { right.without_columns() };
            let have = Have { workers: workers(left.workers, other.workers), ..left };
            if keeps_order { have } else { have.without_order() }
        }
    }
}
