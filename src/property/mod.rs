//! What an operator needs of its input, and what its output has.
//!
//! Both are stated at three levels: across workers, across the streams of a worker, and within a
//! stream. These are the forms that finished plans carry.

mod placement;

use std::sync::Arc;

pub use placement::{Axis, Bounds, Grid, Ranges};

use crate::plan::{ColumnId, SortKey};

/// A function from keys to places. The default is the engine's own shuffle over all workers, or
/// over all streams. Two hashes pair only if their functions are equal.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct HashFunction {
    /// The name that a table's layout gives it.
    pub name: Option<Arc<str>>,
    /// How many buckets it has. Bucket `b` is on worker `b % workers`.
    pub buckets: Option<u32>,
}

impl HashFunction {
    /// A function of the host's, such as one that a table's layout names.
    pub fn named(name: &str) -> Self {
        Self { name: Some(name.into()), buckets: None }
    }
}

/// One exact placement: a function of a list of columns.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Hashing {
    /// The function's arguments, in order.
    pub keys: Vec<ColumnId>,
    /// The function.
    pub function: HashFunction,
}

impl Hashing {
    /// The engine's own shuffle on these keys.
    pub fn new(keys: Vec<ColumnId>) -> Self {
        Self { keys, function: HashFunction::default() }
    }
}

/// A host's own way to place rows on workers, such as by ranges.
///
/// Rows that agree on the keys must go to one worker. Two exchanges of one distribution may still
/// differ in which, so a join is never paired on one. For that, name a [`HashFunction`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Distribution {
    /// Its name in plans and rules.
    pub name: Arc<str>,
    /// Whether all rows of a worker sort before those of the next, by the keys.
    pub is_ordered: bool,
}

impl Distribution {
    /// One that only keeps equal keys together.
    pub fn new(name: &str) -> Self {
        Self { name: name.into(), is_ordered: false }
    }

    /// One that also puts the workers in the order of their keys.
    pub fn ordered(name: &str) -> Self {
        Self { is_ordered: true, ..Self::new(name) }
    }

    /// Its placement by these keys.
    pub fn on(&self, keys: Vec<SortKey>) -> Partitioning {
        Partitioning { distribution: self.clone(), keys }
    }
}

/// A placement by a host's [`Distribution`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Partitioning {
    /// How the keys pick a worker.
    pub distribution: Distribution,
    /// The keys.
    pub keys: Vec<SortKey>,
}

/// What an operator needs of one input. The default needs only that each row exists once.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
#[doc(alias("required physical properties", "RequiredProperties"))]
pub struct Need {
    /// Across workers.
    pub workers: WorkerNeed,
    /// Across the streams of each worker.
    pub streams: StreamNeed,
    /// Within each stream, rows that agree on these columns are adjacent.
    pub grouped: Vec<ColumnId>,
    /// Within each such group, or each stream if there are none, rows have this order.
    pub sorted: Vec<SortKey>,
}

impl Need {
    /// A need at these two levels, and for no order.
    pub fn new(workers: WorkerNeed, streams: StreamNeed) -> Self {
        Self { workers, streams, ..Self::default() }
    }

    /// Rows that agree on `keys` share a stream of a worker.
    ///
    /// It does not say which. So two inputs that are each clustered are **not** together: one may
    /// be hashed on a part of the keys, or lie as its table does. Use [`Self::co_partitioned`].
    pub fn clustered(keys: &[ColumnId]) -> Self {
        Self::new(WorkerNeed::Clustered(keys.into()), StreamNeed::Clustered(keys.into()))
    }

    /// Rows meet those of any other input with this need: equal keys, position by position, have
    /// one worker and one stream. The keys of the inputs must be of the same types.
    pub fn co_partitioned(keys: &[ColumnId]) -> Self {
        Self::co_partitioned_by(keys, HashFunction::default())
    }

    /// The same with this function across workers, so that tables that it has placed need not move.
    pub fn co_partitioned_by(keys: &[ColumnId], function: HashFunction) -> Self {
        if keys.is_empty() {
            return Self::new(WorkerNeed::Single, StreamNeed::One);
        }
        let workers = WorkerNeed::Hashed(Hashing { keys: keys.into(), function });
        Self::new(workers, StreamNeed::Hashed(Hashing::new(keys.into())))
    }

    /// The same, and in each stream rows that agree on `keys` are adjacent.
    #[must_use]
    pub fn grouped_on(self, keys: &[ColumnId]) -> Self {
        Self { grouped: keys.into(), ..self }
    }

    /// The same, and each group, or each stream if there are none, has this order.
    #[must_use]
    pub fn sorted_by(self, order: &[SortKey]) -> Self {
        Self { sorted: order.into(), ..self }
    }

    /// Every column that it names.
    pub fn columns(&self) -> impl Iterator<Item = ColumnId> + '_ {
        let workers: &[ColumnId] = match &self.workers {
            WorkerNeed::Clustered(keys) | WorkerNeed::Hashed(Hashing { keys, .. }) => keys,
            _ => &[],
        };
        let streams: &[ColumnId] = match &self.streams {
            StreamNeed::Clustered(keys) | StreamNeed::Hashed(Hashing { keys, .. }) => keys,
            _ => &[],
        };
        let custom: &[SortKey] = match &self.workers {
            WorkerNeed::Custom(Partitioning { keys, .. }) | WorkerNeed::Ranged(keys) => keys,
            _ => &[],
        };
        let sorted = custom.iter().chain(&self.sorted).map(|key| key.column);
        workers.iter().chain(streams).chain(&self.grouped).copied().chain(sorted)
    }
}

/// A need across workers.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum WorkerNeed {
    /// Each row exists once, somewhere.
    #[default]
    Any,
    /// One worker runs the operator.
    Single,
    /// Rows that agree on these columns share a worker, but not with those of another input: see
    /// [`Need::co_partitioned`].
    Clustered(Vec<ColumnId>),
    /// Rows are placed by exactly this hash.
    Hashed(Hashing),
    /// Every worker holds every row.
    Replicated,
    /// All workers run the operator, on even shares.
    Spread,
    /// Rows are placed by a distribution of the host's.
    Custom(Partitioning),
    /// In this order, each worker's rows come after those of the one before.
    Ranged(Vec<SortKey>),
    /// Rows lie on exactly this grid. Only a join needs that.
    Grid(Grid),
}

/// A need across the streams of a worker.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum StreamNeed {
    /// Any number of streams.
    #[default]
    Any,
    /// One stream.
    One,
    /// The configured number of streams.
    Fixed,
    /// Rows that agree on these columns share a stream.
    Clustered(Vec<ColumnId>),
    /// Rows are placed by exactly this hash.
    Hashed(Hashing),
}

/// What an operator's output has.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[doc(alias("delivered physical properties", "DeliveredProperties"))]
pub struct Have {
    /// Across workers.
    pub workers: WorkerHave,
    /// Across the streams of each worker.
    pub streams: StreamHave,
    /// The order within each stream.
    pub sorted: Vec<SortKey>,
}

/// How rows lie across the workers that run a fragment.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum WorkerHave {
    /// The operator runs on one worker.
    Single,
    /// It runs on all, and this hash gives each row's worker.
    Hashed(Hashing),
    /// Every worker holds every row.
    Replicated,
    /// It runs on all, and each row is on one of them.
    Unknown,
    /// It runs on all, and a distribution of the host's gives each row's worker.
    Custom(Partitioning),
    /// Each task has ranges of this order.
    Ranged(Vec<SortKey>),
    /// Rows lie on this grid.
    Grid(Grid),
}

/// How a worker's rows lie across its streams.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum StreamHave {
    /// One stream.
    One,
    /// The configured number of streams, and this hash gives each row's stream.
    Hashed(Hashing),
    /// The configured number of streams.
    Fixed,
    /// Some number of streams.
    Multiple,
}
