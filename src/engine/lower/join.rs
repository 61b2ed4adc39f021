//! Joins. We build on the right input and DataFusion on the left, so every join is mirrored.

use std::sync::Arc;

use datafusion::common::{JoinSide, JoinType, NullEquality, Result, exec_err, internal_err};
use datafusion::execution::TaskContext;
use datafusion::execution::memory_pool::MemoryLimit;
use datafusion::physical_expr::expressions::lit;
use datafusion::physical_plan::joins::utils::{ColumnIndex, JoinFilter};
use datafusion::physical_plan::joins::{HashJoinExecBuilder, NestedLoopJoinExec, PartitionMode};
use futures::StreamExt;

use super::filter::MOST_KEPT_BEFORE_PROBE;
use super::guard::guarded_condition;
use super::rows::Rows;
use super::{Lowering, distinct, order};
use crate::engine::runtime::custom::{Batches, Body, Custom, Exec, stream_count};
use crate::plan::{ColumnId, Expr, Join, JoinKind, PlanNode};

/// Clearing a slot of an array costs a fraction of what a lookup in it saves.
const SLOTS_PER_PROBE: f64 = 2.0;
const MOST_SLOTS: f64 = (4 << 20) as f64;

impl Lowering<'_> {
    /// A join, with the shortcuts that the estimates of its `node` favour.
    pub(super) fn tuned_join(
        &self,
        mut probe: Rows,
        mut build: Rows,
        join: &Join,
        node: &PlanNode,
    ) -> Result<Rows> {
        let mut probing_rows = node.inputs[0].rows;
        if join.filters_probe {
            [probe, build] = self.with_probe_filter([probe, build], join, node)?;
            if join.kind.gives_left() && node.rows < MOST_KEPT_BEFORE_PROBE * probing_rows {
                probing_rows = node.rows;
            }
        }
        Ok(self.with_direct_lookup(self.join(probe, build, join, &node.columns)?, probing_rows))
    }

    pub(super) fn join(
        &self,
        mut probe: Rows,
        build: Rows,
        join: &Join,
        wanted: &[ColumnId],
    ) -> Result<Rows> {
        let kind = mirrored(join.kind)?;
        let mode = match (stream_count(&probe.exec), stream_count(&build.exec)) {
            (_, 1) => PartitionMode::CollectLeft,
            (probing, building) if probing == building && !join.keys.is_empty() => {
                PartitionMode::Partitioned
            }
            (probing, building) => {
                return exec_err!("a join cannot pair {probing} streams with {building}");
            }
        };
        let filter = join.filter.as_ref().map(|filter| self.join_filter(&probe, &build, filter));
        let filter = filter.transpose()?;
        let projection = Some(positions(&probe, &build, join, wanted)?);

        // Short of memory, the nested loop join runs its build side again, which an exchange cannot.
        if join.keys.is_empty() && filter.is_some() && !self.has_memory_limit() {
            let exec =
                NestedLoopJoinExec::try_new(build.exec, probe.exec, filter, &kind, projection)?;
            return self.rows(Arc::new(exec), wanted);
        }

        let keys = join.keys.iter().map(|(l, r)| Ok((build.column(*r)?, probe.column(*l)?)));
        let mut keys = keys.collect::<Result<Vec<_>>>()?;
        if join.kind == JoinKind::Left && !keys.is_empty() {
            // Only for a probe side with some order does it keep unmatched rows in their place.
            probe = order::adjacent(probe, [keys[0].1.clone()]);
        }
        if keys.is_empty() {
            keys.push((lit(0i32), lit(0i32)));
        }
        let nulls = match join.nulls_equal {
            true => NullEquality::NullEqualsNull,
            false => NullEquality::NullEqualsNothing,
        };
        let exec = HashJoinExecBuilder::new(build.exec, probe.exec, keys, kind)
            .with_filter(filter)
            .with_projection(projection)
            .with_partition_mode(mode)
            .with_null_equality(nulls);
        self.rows(exec.build_exec()?, wanted)
    }

    /// Lets a join on one integer key look it up in an array, if the range of the build side's keys
    /// is small beside the rows that probe. The engine alone asks for keys that are dense, which
    /// those that a filter or a shuffle leaves are not.
    fn with_direct_lookup(&self, joined: Rows, probing_rows: f64) -> Rows {
        let streams = self.tasks() * stream_count(&joined.exec);
        let slots = lookup_slots(probing_rows / streams as f64);
        if self.has_memory_limit() {
            return joined;
        }
        let (properties, join) = (joined.exec.properties().clone(), joined.exec.clone());
        joined.through(Custom::exec("DirectLookup", properties, vec![join], DirectLookup { slots }))
    }

    pub(super) fn has_memory_limit(&self) -> bool {
        matches!(self.query.runtime.memory_pool.memory_limit(), MemoryLimit::Finite(_))
    }

    fn join_filter(&self, probe: &Rows, build: &Rows, filter: &Expr) -> Result<JoinFilter> {
        let mut read = Vec::new();
        filter.for_each_column(&mut |column| read.push(column));
        let layout = self.layout(&distinct(read))?;
        let sources = layout.columns.iter().map(|&column| {
            let (side, rows) = match probe.layout.contains(column) {
                true => (JoinSide::Right, probe),
                false => (JoinSide::Left, build),
            };
            Ok(ColumnIndex { index: rows.layout.place(column)?.start, side })
        });
        let condition = self.expressions(&layout)?(&guarded_condition(filter, &self.columns))?;
        Ok(JoinFilter::new(condition, sources.collect::<Result<_>>()?, layout.schema()))
    }
}

/// The widest range of keys that is worth an array, if so many rows probe it.
pub(crate) fn lookup_slots(probing_rows: f64) -> usize {
    (probing_rows * SLOTS_PER_PROBE).min(MOST_SLOTS) as usize
}

struct DirectLookup {
    slots: usize,
}

impl Body for DirectLookup {
    fn run(&self, join: &[Exec], stream: usize, context: Arc<TaskContext>) -> Result<Batches> {
        let mut config = context.session_config().clone();
        config.options_mut().execution.perfect_hash_join_small_build_threshold = self.slots;
        let own = TaskContext::default().with_runtime(context.runtime_env());
        Ok(join[0].execute(stream, Arc::new(own.with_session_config(config)))?.boxed())
    }
}

fn mirrored(kind: JoinKind) -> Result<JoinType> {
    Ok(match kind {
        JoinKind::Inner => JoinType::Inner,
        JoinKind::Left => JoinType::Right,
        JoinKind::Right => JoinType::Left,
        JoinKind::Full => JoinType::Full,
        JoinKind::Semi => JoinType::RightSemi,
        JoinKind::Anti => JoinType::RightAnti,
        JoinKind::RightSemi => JoinType::LeftSemi,
        JoinKind::RightAnti => JoinType::LeftAnti,
        JoinKind::Mark => JoinType::RightMark,
        JoinKind::NullAwareAnti | JoinKind::NullAwareMark => {
            return internal_err!("a null-aware join is made of plain ones");
        }
    })
}

/// Where `wanted` lies in what the engine's join gives: the build side, the probe side, the mark.
fn positions(probe: &Rows, build: &Rows, join: &Join, wanted: &[ColumnId]) -> Result<Vec<usize>> {
    let probe_start = if join.kind.gives_right() { build.layout.fields.len() } else { 0 };
    let mut positions = Vec::new();
    for &column in wanted {
        if join.mark == Some(column) {
            positions.push(probe.layout.fields.len());
        } else if join.kind.gives_left() && probe.layout.contains(column) {
            positions.extend(probe.layout.place(column)?.map(|position| probe_start + position));
        } else if join.kind.gives_right() {
            positions.extend(build.layout.place(column)?);
        } else {
            return internal_err!("a join does not give column {}", column.index());
        }
    }
    Ok(positions)
}
