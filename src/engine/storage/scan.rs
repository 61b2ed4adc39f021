//! Divides a table's rows among workers and streams, and reads them.
//!
//! Shares are ranges of row numbers, so they are even whatever the sizes of files and row groups,
//! and depend on nothing but the files.

use std::fmt;
use std::sync::{Arc, LazyLock};

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::DataFusionError;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_optimizer::pruning::{PruningPredicate, PruningPredicateBuilder};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};

use super::InFile;
use super::stored::{self, Run, Stored};
use crate::Result;
use crate::catalog::Table;

/// One of several even, disjoint shares of a table's rows.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Share {
    pub index: usize,
    pub of: usize,
}

/// Gives a condition on a table's whole schema. Rows that fail it may be skipped, or not.
pub(crate) type Hint = Box<dyn Fn() -> Option<Arc<dyn PhysicalExpr>> + Send + Sync>;

/// The rows of one worker. Its streams must agree on them, so the first to start decides.
type Runs = LazyLock<Vec<Run>, Box<dyn FnOnce() -> Vec<Run> + Send>>;

/// Reads the columns at `positions` of a share of `table`, in exactly `streams` partitions.
///
/// `hint` is called when the first row is asked for.
pub(crate) fn scan(
    table: &Table,
    positions: &[usize],
    hint: Hint,
    share: Share,
    streams: usize,
) -> Result<Arc<dyn ExecutionPlan>> {
    let stored = Stored::of(table)?;
    let schema = stored.project(positions)?;
    // The share is cut before pruning, so that it does not depend on the hint.
    let (runs, whole) = (share.cut(&stored.runs()), stored.schema.clone());
    let can_skip = stored.parts.iter().flat_map(|part| &part.groups).nth(1).is_some();
    let runs: Arc<Runs> = Arc::new(LazyLock::new(Box::new(move || {
        let hint = can_skip.then(hint).flatten();
        match hint.and_then(|it| PruningPredicateBuilder::new().with_file_schema(whole).build(it)) {
            Some(predicate) => prune(&runs, &predicate),
            None => runs,
        }
    })));

    let positions: Arc<[usize]> = positions.into();
    let partitions = (0..streams).map(|index| {
        let (runs, share) = (runs.clone(), Share { index, of: streams });
        Arc::new(Stream { runs, share, positions: positions.clone(), schema: schema.clone() }) as _
    });
    let plan =
        StreamingTableExec::try_new(schema.clone(), partitions.collect(), None, [], false, None);
    Ok(Arc::new(plan.in_file(&stored.files.root)?))
}

impl Share {
    fn cut(self, runs: &[Run]) -> Vec<Run> {
        let length = |run: &Run| run.rows.end - run.rows.start;
        let total: u64 = runs.iter().map(length).sum();
        let bound = |index: usize| (u128::from(total) * index as u128).div_ceil(self.of as u128);
        let (start, end) = (bound(self.index) as u64, bound(self.index + 1) as u64);
        let mut before = 0;
        let within = runs.iter().filter_map(|run| {
            let row = |bound: u64| run.rows.start + bound.saturating_sub(before).min(length(run));
            let rows = row(start)..row(end);
            before += length(run);
            (!rows.is_empty()).then(|| Run { part: run.part.clone(), rows })
        });
        within.collect()
    }
}

fn prune(runs: &[Run], predicate: &PruningPredicate) -> Vec<Run> {
    let mut kept: Vec<Run> = Vec::new();
    for Run { part, rows } in runs {
        for (group, may_match) in part.groups.iter().zip(part.may_match(predicate)) {
            let rows = rows.start.max(group.start)..rows.end.min(group.end);
            match kept.last_mut() {
                _ if !may_match || rows.is_empty() => {}
                Some(last) if Arc::ptr_eq(&last.part, part) && last.rows.end == rows.start => {
                    last.rows.end = rows.end;
                }
                _ => kept.push(Run { part: part.clone(), rows }),
            }
        }
    }
    kept
}

#[derive(Clone)]
struct Stream {
    runs: Arc<Runs>,
    share: Share,
    positions: Arc<[usize]>,
    schema: SchemaRef,
}

impl PartitionStream for Stream {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    /// Reads on the polling thread, a page at a time. The files are local, so a hand-over to
    /// another thread would cost more than the wait.
    fn execute(&self, context: Arc<TaskContext>) -> SendableRecordBatchStream {
        let batch_size = context.session_config().batch_size();
        let batches = std::iter::once(self.clone())
            .flat_map(move |Self { runs, share, positions, schema }| {
                stored::read(share.cut(&runs), positions, schema, batch_size)
            })
            .map(|batch| batch.map_err(|error| DataFusionError::External(error.into())));
        Box::pin(RecordBatchStreamAdapter::new(self.schema.clone(), futures::stream::iter(batches)))
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.share.fmt(f)
    }
}
