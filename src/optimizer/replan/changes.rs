//! Says in words why a plan changed, and how.

use std::collections::BTreeSet;

use super::assess::{Assessment, has_received};
use crate::format::{Names, byte_size, figure, row_count};
use crate::plan::*;

/// A stage whose size is within this factor of its estimate is no surprise.
const TOLERANCE: f64 = 2.0;

impl PlanNode {
    /// Whether a finished stage with this root is so far from its estimate that a search may pay.
    pub(crate) fn is_surprise(&self) -> bool {
        error(self) > TOLERANCE
    }
}

/// The factor between the estimated and the measured size.
fn error(node: &PlanNode) -> f64 {
    let ratio = |expected: f64, found: u64, least: f64| {
        (expected.max(least) / (found as f64).max(least)).ln().abs().exp()
    };
    node.measured.as_ref().map_or(1.0, |measured| {
        let bytes = measured.bytes.map_or(1.0, |bytes| ratio(node.bytes, bytes, 1024.0));
        ratio(node.rows, measured.rows, 1.0).max(bytes)
    })
}

/// `roots` are those of the stages that have just finished.
pub(super) fn describe(
    old: &Assessment,
    (new, cost): (&DistributedPlan, f64),
    roots: &[usize],
) -> String {
    let mut causes = Vec::from_iter(old.plan.nodes().filter(|node| roots.contains(&node.id)));
    causes.sort_by(|one, other| error(other).total_cmp(&error(one)));
    causes.truncate(causes.iter().filter(|node| node.is_surprise()).count().max(1));
    let mut sentences = Vec::from_iter(causes.into_iter().filter_map(|node| {
        let (found, tables) = (node.measured.as_ref()?, tables(&old.plan, node));
        let [rows, expected] = [found.rows as f64, node.rows].map(row_count);
        let [bytes, expected_bytes] = match found.bytes {
            Some(bytes) => [bytes as f64, node.bytes].map(|it| format!(" of {}", byte_size(it))),
            None => Default::default(),
        };
        let id = node.id;
        Some(format!("node {id} {tables} gave {rows} rows{bytes}, not {expected}{expected_bytes}"))
    }));

    let names = Names::of(new);
    let [before, after] = [&old.plan, new].map(|plan| choices(plan, &names));
    for (verb, these, those) in [("dropped", &before, &after), ("added", &after, &before)] {
        let own = Vec::from_iter(these.difference(those).map(String::as_str));
        sentences.extend((!own.is_empty()).then(|| format!("{verb} {}", own.join(", "))));
    }
    sentences.push(format!("the rest costs {} µs, not {}", figure(cost), figure(old.cost)));
    sentences.join("; ")
}

/// What the fragments that have yet to run do across workers.
fn choices(plan: &DistributedPlan, names: &Names) -> BTreeSet<String> {
    let mut choices = BTreeSet::new();
    for fragment in plan.fragments.iter().filter(|fragment| !fragment.is_finished()) {
        for node in fragment.root.descendants().filter(|node| !has_received(plan, node)) {
            let of = |node| tables(plan, node);
            let is_filter = |id: &ColumnId| plan.columns[*id].data_type == DataType::Filter;
            choices.insert(match &node.operator {
                _ if node.columns.iter().any(is_filter) => continue,
                Operator::Exchange(Exchange { scope: Scope::Remote, kind, .. }) => {
                    let width = match fragment.tasks {
                        tasks if tasks == 1 || tasks == plan.cluster.workers => String::new(),
                        tasks => format!(" to {tasks} tasks"),
                    };
                    format!("{} of {}{width}", names.movement(kind), of(node))
                }
                Operator::Join(_) => {
                    format!("join of {} to {}", of(&node.inputs[0]), of(&node.inputs[1]))
                }
                Operator::RuntimeFilter(_) => {
                    format!("filter of {} by {}", of(node), of(&node.inputs[1]))
                }
                Operator::Aggregate(Aggregate { step: Step::Partial, .. }) => {
                    format!("partial aggregate of {}", of(node))
                }
                _ => continue,
            });
        }
    }
    choices
}

/// The tables that a node's rows come from, as in `(a b)`.
fn tables(plan: &DistributedPlan, node: &PlanNode) -> String {
    let (mut aliases, mut read, mut pending) = (BTreeSet::new(), BTreeSet::new(), vec![node]);
    while let Some(node) = pending.pop() {
        aliases.extend(node.operator.as_scan().map(|scan| &*scan.alias));
        let is_filter = matches!(node.operator, Operator::RuntimeFilter(_));
        pending.extend(node.inputs.iter().take(if is_filter { 1 } else { usize::MAX }));
        let source = node.source().filter(|source| read.insert(*source));
        pending.extend(source.map(|source| &plan.fragments[source].root));
    }
    format!("({})", Vec::from_iter(aliases).join(" "))
}
