//! Runs plans on workers.

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;

use crate::Result;
use crate::catalog::Catalog;
use crate::plan::{Cluster, DistributedPlan};

/// A set of workers, in this process or in others. All its methods block.
pub(crate) struct Engine {}

/// Takes a result as it streams.
pub(crate) trait Sink {
    /// Called once, before any batch.
    fn start(&mut self, schema: &SchemaRef) -> Result<()>;
    /// Returns whether more rows are wanted.
    fn batch(&mut self, batch: RecordBatch) -> Result<bool>;
}

/// What one run measured.
#[derive(Clone, Debug, Default)]
pub(crate) struct RunReport {
    pub rows_moved: u64,
    pub bytes_moved: u64,
    /// From the finished plan to the last row.
    pub execute_ms: f64,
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
    pub timeout: Option<std::time::Duration>,
    /// Bytes per worker.
    pub memory: Option<usize>,
}

impl Engine {
    /// Uses the workers at `urls`, or starts its own in this process if there are none.
    pub fn new(_cluster: Cluster, _urls: &[String], _limits: RunLimits) -> Result<Self> {
        todo!()
    }

    /// Runs a verified plan, and fills in `measured` on each of its nodes.
    pub fn run(&self, _plan: &mut DistributedPlan, _sink: &mut dyn Sink) -> Result<RunReport> {
        todo!()
    }

    /// Plans a query with DataFusion's own planner, and runs it if there is a sink.
    pub fn baseline(
        &self,
        _sql: &str,
        _catalog: &Catalog,
        _sink: Option<&mut dyn Sink>,
    ) -> Result<BaselineReport> {
        todo!()
    }
}

/// Serves as one worker until the process ends. Reports the address that it listens on.
pub(crate) fn serve(
    _listen: &str,
    _limits: RunLimits,
    _ready: impl FnOnce(std::net::SocketAddr),
) -> Result<()> {
    todo!()
}
