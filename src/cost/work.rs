//! One operator of a plan, described in the quantities that its time depends on.

/// The quantities that the time of one placed operator depends on.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Work {
    pub(crate) task: Task,
    /// Its first input. For a scan, the rows that it reads before its filter.
    pub input: Flow,
    /// Its second input, if it has one.
    pub build: Flow,
    /// What it gives.
    pub output: Flow,
    /// The operations of its expressions, or the number of its calls, per row.
    pub operations: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Task {
    Scan,
    /// Hands batches on untouched.
    Pass,
    Filter,
    Project,
    /// Gives each row several times.
    Multiply,
    HashAggregate {
        key_bytes: f64,
    },
    /// Folds rows without a hash table.
    Fold,
    HashJoin,
    LoopJoin,
    Sort,
    TopN,
    Window,
    Write,
    /// A host's operator, with the nanoseconds per row that it declares.
    Declared(f64),
    Remote(Movement),
    Local(Movement),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Movement {
    Hash,
    Merge,
    /// Whole batches move.
    Plain,
}

/// Rows, and how they are shared out.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Flow {
    /// Over the whole cluster. The copies of a replicated row count once.
    pub rows: f64,
    /// Bytes per row.
    pub width: f64,
    /// How many workers have some.
    pub workers: f64,
    /// How many streams each of those has.
    pub streams: f64,
    /// The rows of the worker that has the most.
    pub busiest_worker_rows: f64,
    /// The rows of the stream that has the most.
    pub busiest_stream_rows: f64,
    /// Whether every worker has every row.
    pub is_replicated: bool,
}

impl Flow {
    pub(crate) fn busiest_worker_bytes(&self) -> f64 {
        self.busiest_worker_rows * self.width
    }

    pub(crate) fn busiest_stream_bytes(&self) -> f64 {
        self.busiest_stream_rows * self.width
    }
}
