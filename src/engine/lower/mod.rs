//! Turns one task of a fragment into DataFusion's operators, one for one.
//!
//! Invariants:
//! - Each node ends in an operator that counts its rows and claims no order, constant or placement.
//!   DataFusion's operators skip work when their input makes such claims, and some that it derives
//!   are false. What an operator may rely on, it is told by our verified plan alone.
//! - What an operator cannot do as placed is refused, never repaired.

mod aggregate;
mod best_rows;
mod buffered;
mod exchange;
mod expand;
mod extreme;
#[cfg(feature = "cli")]
mod files;
mod filter;
mod guard;
mod hops;
mod job;
mod join;
mod merging;
mod modifiers;
mod null_aware;
mod order;
mod origin;
mod panics;
mod placement;
mod reader;
mod repeats;
mod rows;
mod shared;
mod simple;
mod sliding;
mod state;
mod sum;
mod window;
#[cfg(feature = "cli")]
mod write;

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use datafusion::arrow::datatypes::{Field, Schema, SchemaRef};
use datafusion::common::{Result, exec_err, internal_err};
use datafusion::execution::SessionState;
use datafusion_distributed::{NetworkBoundaryExt, Stage};
pub(super) use exchange::producer_heads;
pub(super) use job::Job;
#[cfg(feature = "cli")]
pub(super) use join::lookup_slots;
pub(super) use origin::Origin;
use rows::Rows;
pub(super) use rows::convert;
#[cfg(feature = "cli")]
pub(super) use write::Staging;

use super::runtime::compact::compacted;
use super::runtime::custom::{Exec, stream_count};
use super::runtime::failure::to_engine;
use super::runtime::query::Query;
use crate::frontend::sql::bridge::types::to_arrow;
use crate::plan::{
    ColumnId, Columns, DataType, DistributedPlan, Exchange, ExchangeKind, Fragment, Operator,
    Output, PlanNode, Scope,
};

/// The built-in functions.
pub(super) static SESSION: LazyLock<Arc<SessionState>> =
    LazyLock::new(|| crate::frontend::sql::session_state().into());

/// The operators of one task. `sources` are the stages that feed it, and any readers of its tables.
pub(super) fn fragment(
    job: &Job,
    id: usize,
    sources: &[&Exec],
    task: usize,
    query: &Query,
) -> Result<Exec> {
    let Some(fragment) = job.plan.fragments.get(id) else {
        return internal_err!("the plan has no fragment {id}");
    };
    let stages = sources.iter().filter_map(|source| source.as_network_boundary());
    let scans = fragment.root.descendants().filter(|it| matches!(it.operator, Operator::Scan(_)));
    let readers = sources.iter().filter(|source| !source.is_network_boundary());
    let mut lowering = Lowering {
        task,
        stages: stages.map(|s| (s.input_stage().num(), s.input_stage().clone())).collect(),
        readers: scans.zip(readers).map(|(scan, reader)| (scan.id, Arc::clone(reader))).collect(),
        ..Lowering::new(job, fragment, query)
    };
    job.held.iter().for_each(|_| query.keep_only(&job.roots_still_read()));
    let rows = match job.has_run(fragment) {
        true => lowering.rows_of(fragment)?,
        false => lowering.node(&fragment.root)?,
    };
    match (&fragment.output, &fragment.root.operator) {
        _ if job.held.as_ref().is_some_and(|held| held.contains(&id)) => Ok(lowering.hold(rows)),
        (Some(kind), _) => {
            let exchange = job.plan.nodes().find(|node| node.source() == Some(id));
            let sent = lowering.send(rows, kind)?;
            Ok(exchange.into_iter().fold(sent, |sent, node| query.meter.charged(node.id, sent)))
        }
        (None, Operator::Output(output)) => lowering.output(rows, output),
        (None, _) => Ok(lowering.share(rows)),
    }
}

/// The names and types of a plan's result.
pub(super) fn result_schema(plan: &DistributedPlan) -> Result<SchemaRef> {
    let Operator::Output(output) = &plan.fragments[0].root.operator else {
        return exec_err!("the plan does not end in an output");
    };
    if plan.fragments[0].tasks > 1 {
        return exec_err!("the plan leaves its result on the workers, so only its host can run it");
    }
    let fields = output.columns.iter().map(|(name, column)| {
        let data_type = to_arrow(&plan.columns[*column].data_type).map_err(to_engine)?;
        Ok(Field::new(&**name, data_type, true))
    });
    Ok(Arc::new(Schema::new(fields.collect::<Result<Vec<_>>>()?)))
}

struct Lowering<'a> {
    job: &'a Job,
    fragment: &'a Fragment,
    task: usize,
    query: &'a Query,
    /// Where each fragment that feeds this one runs.
    stages: HashMap<usize, Stage>,
    /// An application's own reader for each scan, by its id.
    readers: HashMap<usize, Exec>,
    /// The plan's, and those that an operator needs inside itself.
    columns: Cow<'a, Columns>,
    prunings: Vec<filter::Pruning>,
}

impl<'a> Lowering<'a> {
    fn new(job: &'a Job, fragment: &'a Fragment, query: &'a Query) -> Self {
        let (stages, readers, columns) =
            (HashMap::new(), HashMap::new(), Cow::Borrowed(&job.plan.columns));
        Self { job, fragment, task: 0, query, stages, readers, columns, prunings: Vec::new() }
    }

    fn node(&mut self, node: &PlanNode) -> Result<Rows> {
        self.prepare_pruning(node);
        let inputs = node.inputs.iter().map(|input| self.node(input)).collect::<Result<_>>()?;
        let mut rows = self.operator(node, inputs)?;
        if self.has_memory_limit() {
            rows.exec = compacted(rows.exec);
        }
        let (streams, planned) = (stream_count(&rows.exec), self.streams_of(node));
        if streams != planned {
            return internal_err!("node {} has {streams} streams, not {planned}", node.id);
        }
        let counter = match &node.operator {
            // Counted as they arrive, before a merge reads ahead or columns are pruned.
            Operator::Exchange(Exchange { scope: Scope::Remote, .. }) => None,
            _ => Some(self.query.meter.rows(node.id).in_words(self.is_filter(&node.columns))),
        };
        let mut rows = match &node.operator {
            Operator::Output(output) => {
                let columns: Vec<_> = output.columns.iter().map(|(_, column)| *column).collect();
                self.pick(rows, &columns, counter)
            }
            _ => self.pick(rows, &node.columns, counter),
        }?;
        rows.exec = self.query.meter.charged(node.id, rows.exec);
        Ok(rows)
    }

    /// The node's operator, which gives at least the node's columns.
    fn operator(&mut self, node: &PlanNode, mut inputs: Vec<Rows>) -> Result<Rows> {
        let wanted = &node.columns;
        match &node.operator {
            Operator::Scan(scan) if let Some(reader) = self.readers.remove(&node.id) => {
                return self.hosted_scan(reader, scan, wanted);
            }
            #[cfg(feature = "cli")]
            Operator::Scan(scan) => return self.scan(scan, node),
            Operator::SharedScan(scan) => return self.shared_scan(scan),
            Operator::Values(values) => return self.values(values),
            Operator::Union(union) => return self.union(inputs, union, wanted),
            Operator::Exchange(Exchange { source: Some(source), kind, .. }) => {
                return self.receive(node.id, *source, kind);
            }
            _ => {}
        }
        let Some(input) = inputs.pop() else {
            return internal_err!("node {} has no input", node.id);
        };
        match &node.operator {
            Operator::Filter(condition) => self.filter(input, condition, wanted),
            Operator::Project(computed) => self.project(input, computed, wanted),
            Operator::Aggregate(aggregate) => {
                let (input, aggregate) = self.without_repeats(input, aggregate)?;
                self.aggregate(input, &aggregate)
            }
            Operator::Expand(expand) => self.expand(input, expand),
            Operator::Join(join) if let Some(algorithm) = &join.algorithm => {
                exec_err!("`{}` is a join of another engine, and cannot run", algorithm.name)
            }
            Operator::Join(join) => match inputs.pop() {
                Some(probe) if join.kind.is_null_aware() => {
                    self.null_aware_join(probe, input, join, wanted)
                }
                Some(probe) => self.tuned_join(probe, input, join, node),
                None => internal_err!("join {} has one input", node.id),
            },
            Operator::BuildFilter(build) => self.build_filter(input, build),
            Operator::RuntimeFilter(filter) => match inputs.pop() {
                Some(tested) => self.runtime_filter([tested, input], filter, node),
                None => internal_err!("runtime filter {} has one input", node.id),
            },
            Operator::Sort(order) => self.sort(input, order, None),
            Operator::TopN(limit) => self.top_n(input, limit),
            Operator::Limit(limit) => order::limit(input, limit),
            Operator::Window(window) => self.window(input, window),
            Operator::PartitionTopN(top) if top.hashed => best_rows::hashed_top_n(input, top),
            Operator::PartitionTopN(top) => self.partition_top_n(input, top, wanted),
            Operator::SingleRow => simple::single_row(input),
            Operator::Unnest(unnest) => self.unnest(input, unnest, wanted),
            #[cfg(feature = "cli")]
            Operator::Write(write) => self.write(input, write),
            #[cfg(feature = "cli")]
            Operator::Commit(commit) => self.commit(input, commit),
            Operator::Exchange(exchange) => self.local_exchange(input, &exchange.kind),
            Operator::Extension(extension) => {
                exec_err!("`{}` is an operator of another engine, and cannot run", extension.name)
            }
            Operator::Output(_) => Ok(input),
            other => internal_err!("`{}` cannot run here", other.name()),
        }
    }

    fn output(&self, rows: Rows, output: &Output) -> Result<Exec> {
        if !output.order.is_empty() && (stream_count(&rows.exec) > 1 || self.tasks() > 1) {
            return exec_err!("an ordered result must be one stream");
        }
        Ok(self.local_exchange(rows, &ExchangeKind::Gather)?.exec)
    }

    /// How many streams a node gives on each worker.
    fn streams_of(&self, node: &PlanNode) -> usize {
        match &node.operator {
            Operator::Scan(_)
            | Operator::Exchange(Exchange {
                kind:
                    ExchangeKind::Hash(_)
                    | ExchangeKind::Range(_)
                    | ExchangeKind::Grid(_)
                    | ExchangeKind::RoundRobin,
                ..
            }) => self.streams(),
            Operator::Exchange(Exchange { kind: ExchangeKind::OwnShare(_), .. }) => {
                self.streams_of(&node.inputs[0])
            }
            Operator::Exchange(_) | Operator::Values(_) | Operator::BuildFilter(_) => 1,
            Operator::SharedScan(scan) => self.streams_of(self.root_of(scan.source)),
            Operator::Union(_) => node.inputs.iter().map(|input| self.streams_of(input)).sum(),
            _ => node.inputs.first().map_or(0, |input| self.streams_of(input)),
        }
    }

    /// Whether rows with these columns are the parts of a runtime filter.
    fn is_filter(&self, columns: &[ColumnId]) -> bool {
        columns.iter().any(|column| self.columns[*column].data_type == DataType::Filter)
    }

    fn root_of(&self, fragment: usize) -> &PlanNode {
        &self.job.plan.fragments[fragment].root
    }

    fn streams(&self) -> usize {
        self.job.plan.cluster.streams as usize
    }

    fn tasks(&self) -> usize {
        self.fragment.tasks as usize
    }

    /// Refuses an operator that every task would repeat.
    fn require_one_task(&self, what: &str) -> Result<()> {
        match self.tasks() {
            1 => Ok(()),
            tasks => exec_err!("{what} must run in one task, not in {tasks}"),
        }
    }
}

/// The columns without repeats, in the order of their first mention.
fn distinct(columns: impl IntoIterator<Item = ColumnId>) -> Vec<ColumnId> {
    let mut seen = crate::plan::ColumnSet::default();
    columns.into_iter().filter(|column| seen.insert(*column)).collect()
}
