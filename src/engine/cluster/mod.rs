//! The command's own cluster: a coordinator ([`Engine`]), and workers that read tables from files.

mod adaptive;
pub(super) mod baseline;
mod counts;
mod engine;
mod link;
mod memory;
pub(super) mod network;
mod peaks;
#[cfg(test)]
mod tests;
mod ticket;
pub(super) mod transfer;
mod watch;
mod wire;
pub(super) mod worker;

use std::collections::HashSet;
use std::time::Duration;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
pub(crate) use engine::Engine;
pub(crate) use worker::serve;

use crate::Result;

/// Takes a result as it streams.
pub(crate) trait Sink {
    /// Called once, before any batch.
    fn start(&mut self, schema: &SchemaRef) -> Result<()>;
    /// Returns whether more rows are wanted. If not, the run ends with nothing measured.
    fn batch(&mut self, batch: RecordBatch) -> Result<bool>;
}

/// What one run measured.
#[derive(Clone, Debug, Default)]
pub(crate) struct RunReport {
    pub rows_moved: u64,
    pub bytes_moved: u64,
    /// What workers in other processes sent each other for those, encoded and compressed.
    pub wire_bytes: Option<u64>,
    /// From the finished plan to the last row.
    pub execute_ms: f64,
    /// The CPU time of this process and of the workers' meanwhile.
    pub cpu_ms: f64,
    /// The nodes that were read to their end. The others have more rows than were counted.
    pub exhausted: HashSet<usize>,
}

/// DataFusion's own plan for a query: how long it took to make, and how it ran.
#[derive(Clone, Debug, Default)]
pub(crate) struct BaselineReport {
    pub frontend_us: f64,
    /// Physical and distributed planning.
    pub optimize_us: f64,
    pub remote_exchanges: usize,
    pub local_exchanges: usize,
    pub run: Option<RunReport>,
}

/// Limits on each run.
#[derive(Clone, Debug, Default)]
pub(crate) struct RunLimits {
    pub timeout: Option<Duration>,
    /// Bytes per worker.
    pub memory: Option<usize>,
    /// Gigabits per second on each worker's link, in each direction.
    pub link_gbit: Option<f64>,
}
