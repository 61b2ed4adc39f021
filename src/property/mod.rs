//! What an operator needs of its input, and what its output has.
//!
//! Both are stated at three levels: across workers, across the streams of a worker, and within a
//! stream. These are the forms that finished plans carry.

use std::sync::Arc;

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

/// One exact placement: a function of a list of columns.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Hashing {
    /// The function's arguments, in order.
    pub keys: Vec<ColumnId>,
    /// The function.
    pub function: HashFunction,
}

/// What an operator needs of one input. The default needs only that each row exists once.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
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
        let sorted = self.sorted.iter().map(|key| key.column);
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
    /// Rows that agree on these columns share a worker.
    Clustered(Vec<ColumnId>),
    /// Rows are placed by exactly this hash.
    Hashed(Hashing),
    /// Every worker holds every row.
    Replicated,
    /// All workers run the operator, on even shares.
    Spread,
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
pub struct Have {
    /// Across workers.
    pub workers: WorkerHave,
    /// Across the streams of each worker.
    pub streams: StreamHave,
    /// The order within each stream.
    pub sorted: Vec<SortKey>,
}

/// How rows lie across workers.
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
