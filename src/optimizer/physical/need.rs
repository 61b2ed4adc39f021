//! Needs, the required physical properties, in the search's compact form.

use std::hash::Hasher;

use super::Placer;
use crate::optimizer::groups::{Hash, Keys, Order, Space};
use crate::plan::{Cluster, ExchangeKind, SortKey};
use crate::property::{self, StreamNeed, WorkerNeed};
use crate::rule::Level;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Need {
    pub workers: Placement,
    pub streams: Placement,
    pub grouped: Keys,
    pub sorted: Order,
}

/// A need across workers, or across streams.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Placement {
    Any,
    One,
    /// On all places, in even shares.
    Spread,
    Replicated,
    Clustered(Keys),
    /// Hashed on some of these columns, so that another input can follow.
    Keyed(Keys),
    Hashed(Hash),
    /// Each place's rows come after those of the one before.
    Ranged(Order),
    Gridded(Hash),
}

impl Need {
    pub const ANY: Self = Self::across(Placement::Any, Placement::Any);

    pub const fn across(workers: Placement, streams: Placement) -> Self {
        Self { workers, streams, grouped: Keys::NONE, sorted: Order::NONE }
    }

    pub fn asks_order(&self) -> bool {
        !self.grouped.is_empty() || !self.sorted.is_empty()
    }

    /// The last level that it asks something of, and the need without that level.
    pub fn relaxed(self) -> Option<(Level, Self)> {
        if self.asks_order() {
            Some((Level::Order, Self::across(self.workers, self.streams)))
        } else if self.streams != Placement::Any {
            Some((Level::Streams, Self::across(self.workers, Placement::Any)))
        } else {
            (self.workers != Placement::Any).then_some((Level::Workers, Self::ANY))
        }
    }

    /// The simplest need that means the same on this cluster.
    #[inline]
    pub fn on(mut self, cluster: Cluster) -> Self {
        for placement in [&mut self.workers, &mut self.streams] {
            if *placement == Placement::Clustered(Keys::NONE) {
                *placement = Placement::One;
            }
        }
        if cluster.workers == 1 {
            self.workers = Placement::Any;
        }
        // A union has several streams even then.
        if cluster.streams == 1 && self.streams != Placement::Any {
            self.streams = Placement::One;
        }
        self
    }

    /// One order that meets its last level.
    pub fn order(&self, space: &mut Space) -> Order {
        if self.grouped.is_empty() {
            return self.sorted;
        }
        let terms = &mut space.terms;
        let (grouped, sorted) = (terms.keys.get(self.grouped), terms.orders.get(self.sorted));
        let within = sorted.iter().copied().filter(|key| !grouped.contains(&key.column));
        terms.orders.collect(grouped.iter().copied().map(SortKey::ascending).chain(within))
    }

    /// Whether the group has every column that it names.
    pub fn fits(&self, space: &Space, group: crate::optimizer::groups::GroupId) -> bool {
        let lists = [self.workers.keys(), self.streams.keys(), self.grouped];
        let keys = lists.into_iter().flat_map(|keys| space.terms.keys.get(keys)).copied();
        let ranged = if let Placement::Ranged(order) = self.workers { order } else { Order::NONE };
        let sorted = [self.sorted, ranged].into_iter().flat_map(|it| space.terms.orders.get(it));
        let sorted = sorted.map(|key| key.column);
        keys.chain(sorted).all(|column| space[group].columns.contains(column))
    }
}

impl std::hash::Hash for Need {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        let word = |high: u32, low: u32| u64::from(high) << 32 | u64::from(low);
        state.write_u64(word(self.workers.digest(), self.streams.digest()));
        state.write_u64(word(self.grouped.0, self.sorted.0));
    }
}

impl Placement {
    pub fn keys(self) -> Keys {
        match self {
            Self::Clustered(keys) | Self::Keyed(keys) => keys,
            Self::Hashed(hash) | Self::Gridded(hash) => hash.keys,
            _ => Keys::NONE,
        }
    }

    #[inline]
    fn digest(self) -> u32 {
        match self {
            Self::Any => 0,
            Self::One => 1,
            Self::Spread => 2,
            Self::Replicated => 3,
            Self::Clustered(keys) => 4 | keys.0 << 3,
            Self::Keyed(keys) => 5 | keys.0 << 3,
            Self::Hashed(hash) | Self::Gridded(hash) => 6 | hash.keys.0 << 3,
            Self::Ranged(order) => 7 | order.0 << 3,
        }
    }
}

impl Placer<'_> {
    pub fn import_need(&mut self, need: &property::Need) -> Need {
        let terms = &mut self.space.terms;
        let workers = match &need.workers {
            WorkerNeed::Any => Placement::Any,
            WorkerNeed::Single => Placement::One,
            WorkerNeed::Clustered(keys) => Placement::Clustered(terms.keys.intern(keys)),
            WorkerNeed::Hashed(hashing) => Placement::Hashed(terms.hash(hashing)),
            WorkerNeed::Replicated => Placement::Replicated,
            WorkerNeed::Spread => Placement::Spread,
            WorkerNeed::Custom(custom) => Placement::Hashed(terms.custom(custom)),
            WorkerNeed::Ranged(order) => Placement::Ranged(terms.orders.intern(order)),
            WorkerNeed::Grid(grid) => Placement::Gridded(terms.on_grid(grid)),
        };
        let streams = match &need.streams {
            StreamNeed::Any => Placement::Any,
            StreamNeed::One => Placement::One,
            StreamNeed::Fixed => Placement::Spread,
            StreamNeed::Clustered(keys) => Placement::Clustered(terms.keys.intern(keys)),
            StreamNeed::Hashed(hashing) => Placement::Hashed(terms.hash(hashing)),
        };
        let (grouped, sorted) =
            (terms.keys.intern(&need.grouped), terms.orders.intern(&need.sorted));
        Need { workers, streams, grouped, sorted }
    }

    pub fn export_need(&self, need: &Need) -> property::Need {
        let terms = &self.space.terms;
        let list = |keys| terms.keys.get(keys).to_vec();
        let workers = match need.workers {
            Placement::Any => WorkerNeed::Any,
            Placement::One => WorkerNeed::Single,
            Placement::Spread => WorkerNeed::Spread,
            Placement::Replicated => WorkerNeed::Replicated,
            Placement::Clustered(keys) | Placement::Keyed(keys) => {
                WorkerNeed::Clustered(list(keys))
            }
            Placement::Ranged(order) => WorkerNeed::Ranged(terms.orders.get(order).to_vec()),
            Placement::Hashed(hash) | Placement::Gridded(hash) => match terms.exchange_to(hash) {
                Some(ExchangeKind::Hash(hashing)) => WorkerNeed::Hashed(hashing),
                Some(ExchangeKind::Custom(custom)) => WorkerNeed::Custom(custom),
                Some(ExchangeKind::Range(ranges)) => WorkerNeed::Ranged(ranges.keys),
                Some(ExchangeKind::Grid(grid)) => WorkerNeed::Grid(grid),
                _ => WorkerNeed::Clustered(list(hash.keys)),
            },
        };
        let streams = match need.streams {
            Placement::Any | Placement::Replicated => StreamNeed::Any,
            Placement::Ranged(_) | Placement::Gridded(_) => StreamNeed::Any,
            Placement::One => StreamNeed::One,
            Placement::Spread => StreamNeed::Fixed,
            Placement::Clustered(keys) | Placement::Keyed(keys) => {
                StreamNeed::Clustered(list(keys))
            }
            Placement::Hashed(hash) => terms
                .hashing(hash)
                .map_or_else(|| StreamNeed::Clustered(list(hash.keys)), StreamNeed::Hashed),
        };
        let sorted = terms.orders.get(need.sorted).to_vec();
        property::Need { workers, streams, grouped: list(need.grouped), sorted }
    }
}
