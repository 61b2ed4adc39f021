//! Runtime filters: between stages, and before the hash table of a join.

mod bounds;
mod gaps;
mod key_set;
mod keys;
mod probe;

use std::sync::{Arc, OnceLock};

pub(super) use bounds::Pruning;
use datafusion::arrow::array::{AsArray, BinaryArray, RecordBatch};
use datafusion::common::{DataFusionError, Result, exec_datafusion_err, exec_err};
use datafusion::execution::TaskContext;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use datafusion::physical_plan::coalesce::LimitedBatchCoalescer;
use futures::future::{BoxFuture, Shared};
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use key_set::KeySet;
use keys::{KeyColumns, Seen, kept};
pub(super) use probe::MOST_KEPT_BEFORE_PROBE;

use super::Lowering;
use super::rows::Rows;
use crate::engine::runtime::custom::{
    Batches, Body, Custom, Exec, claiming_nothing, new_batch, per_stream, stream_count,
};
use crate::plan::{BuildFilter, ExchangeKind, FilterKind, Operator, PlanNode, RuntimeFilter};

/// A filter that may stop does so after a batch of which it keeps more than this share. It tries
/// again after twice as many batches each time, since the keys of a table may come in runs.
const MOST_KEPT: f64 = 0.9;
const LONGEST_PAUSE: usize = 64;

impl Lowering<'_> {
    pub(super) fn build_filter(&self, input: Rows, build: &BuildFilter) -> Result<Rows> {
        let columns =
            KeyColumns { kind: build.kind, positions: input.layout.positions(&build.keys)? };
        let (layout, input) =
            (self.layout(&[build.output])?, self.local_exchange(input, &ExchangeKind::Gather)?);
        let (schema, parts) = (layout.schema(), self.parts_of(build));
        let properties = claiming_nothing(schema.clone(), 1);
        let exec = per_stream("BuildFilter", input.exec, properties, move |_, mut batches| {
            let (columns, schema) = (columns.clone(), schema.clone());
            let pieces = async move {
                let mut seen = Seen::default();
                while let Some(batch) = batches.try_next().await? {
                    seen.add(&columns.read(&batch)?);
                }
                let pieces = seen.into_set(columns.kind, parts).pieces().into_iter();
                let batch = move |piece| {
                    new_batch(&schema, vec![Arc::new(BinaryArray::from_iter_values([piece]))], 1)
                };
                Ok::<_, DataFusionError>(stream::iter(pieces.map(batch)))
            };
            stream::once(pieces).try_flatten().boxed()
        });
        Ok(Rows { exec, layout })
    }

    pub(super) fn runtime_filter(
        &self,
        [input, parts]: [Rows; 2],
        filter: &RuntimeFilter,
        node: &PlanNode,
    ) -> Result<Rows> {
        if stream_count(&parts.exec) != 1 {
            return exec_err!("the parts of a runtime filter must come in one stream");
        }
        let positions = input.layout.positions(&filter.keys)?;
        let body = Test {
            columns: KeyColumns { kind: self.kind_of(node), positions },
            may_stop: filter.may_stop,
            bounds: self.bounds_of(node, filter.keys[0]),
            set: OnceLock::new(),
        };
        let (properties, inputs) =
            (input.exec.properties().clone(), vec![input.exec.clone(), parts.exec]);
        Ok(input.through(Custom::exec("RuntimeFilter", properties, inputs, body)))
    }

    /// The kind of the filter that a node applies.
    fn kind_of<'n>(&'n self, node: &'n PlanNode) -> FilterKind {
        let below = |it: &&'n PlanNode| it.inputs.last().or(it.source().map(|it| self.root_of(it)));
        let built = std::iter::successors(Some(node), below).find_map(|it| match &it.operator {
            Operator::BuildFilter(build) => Some(build.kind),
            _ => None,
        });
        built.unwrap_or(FilterKind::Bloom)
    }

    /// How many workers have a part of a filter. One that is not sent anywhere is whole.
    fn parts_of(&self, build: &BuildFilter) -> usize {
        let is_sent = self.fragment.root.columns == [build.output];
        if is_sent { self.tasks() } else { 1 }
    }
}

type Merged = Result<Arc<(KeySet, MemoryReservation)>, Arc<DataFusionError>>;

/// Waits for the whole filter before it asks its input for any row.
struct Test {
    columns: KeyColumns,
    may_stop: bool,
    bounds: Option<bounds::Bounds>,
    /// All streams share it.
    set: OnceLock<Shared<BoxFuture<'static, Merged>>>,
}

impl Body for Test {
    fn run(&self, inputs: &[Exec], stream: usize, context: Arc<TaskContext>) -> Result<Batches> {
        let set = self.set.get_or_init(|| {
            let set =
                merged(inputs[1].clone(), self.columns.kind, self.bounds.clone(), context.clone());
            set.map(|set| set.map_err(Arc::new)).boxed().shared()
        });
        let (columns, may_stop, input) = (self.columns.clone(), self.may_stop, inputs[0].clone());
        let tested = set.clone().map(move |set| {
            let (set, mut pace) = (set.map_err(DataFusionError::Shared)?, Pace::default());
            let (schema, rows) = (input.schema(), context.session_config().batch_size());
            let tested = input.execute(stream, context)?.map(move |batch| {
                let batch = batch?;
                if pace.skips() {
                    return Ok(batch);
                }
                let passed = columns.read(&batch)?.test(&set.0);
                if may_stop {
                    pace.record(passed.count_set_bits(), batch.num_rows());
                }
                kept(&batch, passed)
            });
            Ok::<_, DataFusionError>(refilled(
                tested.boxed(),
                LimitedBatchCoalescer::new(schema, rows, None),
            ))
        });
        Ok(stream::once(tested).try_flatten().boxed())
    }
}

async fn merged(
    parts: Exec,
    kind: FilterKind,
    bounds: Option<bounds::Bounds>,
    context: Arc<TaskContext>,
) -> Result<Arc<(KeySet, MemoryReservation)>> {
    let memory = MemoryConsumer::new("RuntimeFilter").register(context.memory_pool());
    let batches: Vec<RecordBatch> = parts.execute(0, context)?.try_collect().await?;
    let pieces = batches.iter().flat_map(|batch| batch.column(0).as_binary::<i32>()).flatten();
    let set = KeySet::merged(pieces, kind)
        .ok_or_else(|| exec_datafusion_err!("a part of a runtime filter is cut short"))?;
    memory.grow(set.bytes());
    set.report_bounds(bounds.as_ref());
    Ok(Arc::new((set, memory)))
}

/// Joins small batches, each of which would cost the operators above as much as a full one.
fn refilled(batches: Batches, buffer: LimitedBatchCoalescer) -> Batches {
    let next = async |(mut batches, mut buffer): (Option<Batches>, LimitedBatchCoalescer)| loop {
        if let Some(batch) = buffer.next_completed_batch() {
            return Ok(Some((batch, (batches, buffer))));
        }
        let Some(input) = &mut batches else { return Ok(None) };
        match input.try_next().await? {
            Some(batch) => _ = buffer.push_batch(batch)?,
            None => {
                buffer.finish()?;
                batches = None;
            }
        }
    };
    stream::try_unfold((Some(batches), buffer), next).boxed()
}

/// Which batches of a stream are tested.
#[derive(Default)]
struct Pace {
    pause: usize,
    left: usize,
}

impl Pace {
    fn skips(&mut self) -> bool {
        self.left.checked_sub(1).map(|left| self.left = left).is_some()
    }

    fn record(&mut self, passed: usize, rows: usize) {
        let is_idle = passed as f64 > MOST_KEPT * rows as f64;
        self.pause = if is_idle { (2 * self.pause).clamp(1, LONGEST_PAUSE) } else { 0 };
        self.left = self.pause;
    }
}

#[cfg(test)]
mod tests {
    use super::Pace;

    #[test]
    fn a_filter_tests_seldom_while_it_drops_little() {
        let mut pace = Pace::default();
        let mut tested = |passed| {
            let tests = |_: &u32| !pace.skips() && (pace.record(passed, 100), true).1;
            (0..1000).filter(tests).count()
        };
        assert!(tested(95) < 25);
        assert!(tested(50) > 930);
    }
}
