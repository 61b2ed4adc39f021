//! Haves, the delivered physical properties, in the search's compact form, and when they meet a need.
//!
//! A have names each column by the representative of its equals, which the rows need not still give.

use super::{Candidate, Need, Placement, Placer};
use crate::optimizer::groups::{Facts, GroupId, Hash, Keys, Order, Space};
use crate::plan::{ColumnId, ColumnSet, Exchange, ExchangeKind, Operator, Scope, SortKey};
use crate::property::{self, StreamHave, WorkerHave};
use crate::rule::Level;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Have {
    pub workers: Workers,
    pub streams: Streams,
    pub order: Order,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Workers {
    Single,
    Hashed(Hash),
    Replicated,
    /// On a grid, with a copy in each cell along some of its axes.
    Copied(Hash),
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Streams {
    One,
    Hashed(Hash),
    Fixed,
    Multiple,
}

impl Workers {
    pub fn hash(self) -> Option<Hash> {
        if let Self::Hashed(hash) = self { Some(hash) } else { None }
    }

    #[inline]
    pub fn grid(self) -> Option<Hash> {
        match self {
            Self::Hashed(hash) | Self::Copied(hash) if hash.is_grid() => Some(hash),
            _ => None,
        }
    }

    /// Whether each worker has only some of the rows.
    pub fn is_spread(self) -> bool {
        matches!(self, Self::Hashed(_) | Self::Copied(_) | Self::Unknown)
    }
}

impl Streams {
    pub fn hash(self) -> Option<Hash> {
        if let Self::Hashed(hash) = self { Some(hash) } else { None }
    }
}

impl Have {
    pub const SERIAL: Self = Self::unordered(Workers::Single, Streams::One);

    pub const fn unordered(workers: Workers, streams: Streams) -> Self {
        Self { workers, streams, order: Order::NONE }
    }

    /// The same, with each hash replaced, or forgotten where `map` gives none.
    #[inline]
    pub fn map_hashes(mut self, mut map: impl FnMut(Hash) -> Option<Hash>) -> Self {
        if let Workers::Hashed(hash) = self.workers {
            self.workers = map(hash).map_or(Workers::Unknown, Workers::Hashed);
        }
        if let Streams::Hashed(hash) = self.streams {
            self.streams = map(hash).map_or(Streams::Fixed, Streams::Hashed);
        }
        self
    }

    pub fn without_order(self) -> Self {
        Self { order: Order::NONE, ..self }
    }

    /// Only the numbers of workers and streams.
    pub fn without_columns(self) -> Self {
        self.map_hashes(|_| None).without_order()
    }

    /// Without what no parent of the group has a use for, so that more candidates compare.
    #[inline]
    pub fn trimmed(self, space: &Space, group: GroupId) -> Self {
        let is_interesting = |column: ColumnId| space[group].interesting.contains(column);
        let all_interesting =
            |hash: &Hash| space.terms.keys.get(hash.keys).iter().all(|c| is_interesting(*c));
        let have = self.map_hashes(|hash| Some(hash).filter(all_interesting));
        let keeps_order = self.order.is_empty()
            || space.terms.orders.get(self.order).iter().any(|key| is_interesting(key.column));
        if keeps_order { have } else { have.without_order() }
    }
}

/// A need of one group, made ready to be checked against many candidates.
pub(crate) struct NeedTest {
    need: Need,
    group: GroupId,
    /// For a need to be clustered, across workers and across streams: all that its keys determine.
    closures: [Option<ColumnSet>; 2],
}

impl NeedTest {
    #[inline]
    pub fn new(space: &Space, group: GroupId, need: Need) -> Self {
        let closure = |placement| match placement {
            Placement::Clustered(keys) => {
                Some(space[group].facts.closure(space.terms.keys.get(keys).iter().copied()))
            }
            _ => None,
        };
        Self { need, group, closures: [closure(need.workers), closure(need.streams)] }
    }

    #[inline]
    pub fn is_met(&self, space: &Space, placed: &Candidate) -> bool {
        self.is_met_across_workers(space, placed)
            && self.is_met_across_streams(space, placed)
            && (!self.need.asks_order() || self.is_arranged(space, placed))
    }

    /// Whether an enforcer of this level would have nothing to do. One of order may be a merge.
    #[inline]
    pub fn is_met_at(&self, level: Level, space: &Space, placed: &Candidate) -> bool {
        match level {
            Level::Workers => self.is_met_across_workers(space, placed),
            Level::Streams => self.is_met_across_streams(space, placed),
            Level::Order => self.is_met(space, placed),
        }
    }

    #[inline]
    fn is_met_across_workers(&self, space: &Space, placed: &Candidate) -> bool {
        match (self.need.workers, placed.have.workers) {
            (need, Workers::Replicated) => need == Placement::Replicated,
            (Placement::Gridded(need), have) => {
                self.is_met_by_columns(space, Placement::Hashed(need), None, have.grid())
            }
            (_, Workers::Copied(_)) => false,
            (Placement::Any, _) => true,
            (Placement::One | Placement::Clustered(_) | Placement::Ranged(_), Workers::Single) => {
                true
            }
            (Placement::Ranged(order), _) => self.is_in_ranges(space, order, placed),
            (Placement::Spread, have) => have.is_spread() && placed.load.is_even_across_workers(),
            (need, have) => {
                self.is_met_by_columns(space, need, self.closure(0, placed), have.hash())
            }
        }
    }

    #[inline]
    fn is_met_across_streams(&self, space: &Space, placed: &Candidate) -> bool {
        match (self.need.streams, placed.have.streams) {
            (Placement::Any, _) | (Placement::One | Placement::Clustered(_), Streams::One) => true,
            (Placement::Spread, Streams::Fixed | Streams::Hashed(_)) => {
                placed.load.is_even_across_streams()
            }
            (need, have) => {
                self.is_met_by_columns(space, need, self.closure(1, placed), have.hash())
            }
        }
    }

    #[inline]
    fn closure(&self, level: usize, placed: &Candidate) -> Option<&ColumnSet> {
        self.closures[level].as_ref().filter(|_| !placed.is_reunited)
    }

    #[inline]
    fn is_met_by_columns(
        &self,
        space: &Space,
        need: Placement,
        closure: Option<&ColumnSet>,
        have: Option<Hash>,
    ) -> bool {
        let facts = &space[self.group].facts;
        let list = |keys: Keys| space.terms.keys.get(keys);
        let representatives = |keys| list(keys).iter().map(|key| facts.representative(*key));
        match (need, closure, have) {
            (_, Some(closure), _) => {
                have.is_some_and(|have| list(have.keys).iter().all(|key| closure.contains(*key)))
                    || facts.is_unique(closure)
            }
            (Placement::Keyed(keys) | Placement::Clustered(keys), _, Some(have))
                if have.can_be_followed() =>
            {
                let is_among =
                    |own| list(keys).contains(own) || representatives(keys).any(|key| key == *own);
                list(have.keys).iter().all(is_among)
            }
            (Placement::Hashed(need), _, Some(have)) => {
                need.function == have.function
                    && representatives(need.keys).eq(list(have.keys).iter().copied())
            }
            _ => false,
        }
    }

    fn is_in_ranges(&self, space: &Space, order: Order, placed: &Candidate) -> bool {
        let ranged = placed.have.workers.hash().and_then(|hash| space.terms.ranged_order(hash));
        let facts = &space[self.group].facts;
        let order = space.terms.orders.get(order).iter();
        let order = order.map(|key| SortKey { column: facts.representative(key.column), ..*key });
        ranged.is_some_and(|ranged| Vec::from_iter(order).starts_with(&ranged))
    }

    fn is_arranged(&self, space: &Space, placed: &Candidate) -> bool {
        let (facts, terms) = (&space[self.group].facts, &space.terms);
        let equalities = placed.is_reunited.then(|| facts.equalities());
        let facts = equalities.as_ref().unwrap_or(facts);
        let (grouped, have) =
            (terms.keys.get(self.need.grouped), terms.orders.get(placed.have.order));
        let in_group = facts.closure(grouped.iter().copied());
        if facts.is_unique(&in_group) {
            return true;
        }
        // A group is adjacent if it is exactly the rows that tie on the start of the order.
        let start = have.iter().map(|key| key.column).take_while(|key| in_group.contains(*key));
        let tied = facts.closure(start);
        grouped.iter().all(|key| tied.contains(*key))
            && implies_order(facts, have, terms.orders.get(self.need.sorted), in_group)
    }
}

/// Whether rows that agree on `tied` and have the order `have` also have the order `need`.
fn implies_order(facts: &Facts, have: &[SortKey], need: &[SortKey], mut tied: ColumnSet) -> bool {
    let mut have = have.iter();
    need.iter().all(|wanted| {
        if tied.contains(wanted.column) || facts.is_unique(&tied) {
            return true;
        }
        let wanted = SortKey { column: facts.representative(wanted.column), ..*wanted };
        let is_met = have.find(|key| !tied.contains(key.column)) == Some(&wanted);
        tied = facts.closure(tied.iter().chain([wanted.column]));
        is_met
    })
}

impl Placer<'_> {
    /// What a plan has, as far as the columns that it gives can say it.
    pub fn export_have(&self, placed: &Candidate, given: &[ColumnId]) -> property::Have {
        let (facts, terms) = (&self.space[placed.group].facts, &self.space.terms);
        let shown = |column| given.iter().copied().find(|own| facts.representative(*own) == column);
        let exchange = |hash: Hash| {
            let keys = terms.keys.get(hash.keys);
            keys.iter().all(|key| shown(*key).is_some()).then_some(())?;
            let kind = terms.exchange_to(hash)?;
            let mut operator =
                Operator::Exchange(Exchange { scope: Scope::Remote, kind, source: None });
            operator.rename(&mut |key| shown(key).unwrap_or(key));
            if let Operator::Exchange(exchange) = operator { Some(exchange.kind) } else { None }
        };
        let workers = match placed.have.workers {
            Workers::Single => WorkerHave::Single,
            Workers::Hashed(hash) | Workers::Copied(hash) => match exchange(hash) {
                Some(ExchangeKind::Hash(hashing)) => WorkerHave::Hashed(hashing),
                Some(ExchangeKind::Custom(custom)) => WorkerHave::Custom(custom),
                Some(ExchangeKind::Range(ranges)) => WorkerHave::Ranged(ranges.keys),
                Some(ExchangeKind::Grid(grid)) => WorkerHave::Grid(grid),
                _ => WorkerHave::Unknown,
            },
            Workers::Replicated => WorkerHave::Replicated,
            Workers::Unknown => WorkerHave::Unknown,
        };
        let streams = match placed.have.streams {
            Streams::One => StreamHave::One,
            Streams::Hashed(hash) => match exchange(hash) {
                Some(ExchangeKind::Hash(hashing)) => StreamHave::Hashed(hashing),
                _ => StreamHave::Fixed,
            },
            Streams::Fixed => StreamHave::Fixed,
            Streams::Multiple => StreamHave::Multiple,
        };
        let order = terms.orders.get(placed.have.order).iter();
        let sorted = order.map_while(|key| Some(SortKey { column: shown(key.column)?, ..*key }));
        property::Have { workers, streams, sorted: sorted.collect() }
    }
}
