//! Estimates and costs a plan that is under way, from the true sizes of its finished stages.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use crate::Result;
use crate::cost::cardinality::table_rows;
use crate::host::Capability;
use crate::optimizer::Optimizer;
use crate::optimizer::groups::{Effect, GroupId, RowCount, Site, Stored};
use crate::optimizer::inspect::recost::Correction;
use crate::optimizer::physical::{Candidate, Load, Placer, Workers};
use crate::plan::*;
use crate::property::WorkerHave;

pub(super) struct Assessment {
    /// With new figures in the fragments that have yet to run.
    pub plan: DistributedPlan,
    /// Of what has yet to be done.
    pub cost: f64,
    /// The finished stages that the rest reads, and the fragment of each.
    pub stored: Vec<Stored>,
    pub sources: Vec<usize>,
    /// By fragment, the exchange that must stay with it.
    pub receivers: FxHashMap<usize, PlanNode>,
}

/// Puts the truth in the place of estimates, and sums up what the rest reads.
struct Truth<'p> {
    plan: &'p DistributedPlan,
    /// By node, the fragment that it is the root of.
    roots: FxHashMap<usize, &'p Fragment>,
    /// By node, the fragment whose rows it gives the rest, and where those are.
    leaves: FxHashMap<usize, (usize, Site)>,
    /// By fragment.
    groups: FxHashMap<usize, GroupId>,
    stored: Vec<(Stored, usize)>,
}

impl Optimizer {
    /// Fragments must be numbered by position.
    pub(super) fn assess(&self, mut plan: DistributedPlan) -> Result<Assessment> {
        let may_share = !self.settings.lacks.contains(Capability::SharedSubplans);
        let (mut leaves, mut receivers) = (FxHashMap::default(), FxHashMap::default());
        for reader in plan.fragments.iter().filter(|it| !it.is_finished()) {
            for node in reader.root.descendants() {
                let Some(source) = node.source().map(|id| &plan.fragments[id]) else { continue };
                if source.progress == Progress::Held && (may_share || source.output.is_none()) {
                    leaves.insert(source.root.id, (source.id, (source.tasks, source.first_worker)));
                } else if source.is_finished() {
                    leaves.insert(node.id, (source.id, (reader.tasks, reader.first_worker)));
                    receivers.insert(source.id, node.clone());
                }
            }
        }
        let roots = plan.fragments.iter().map(|fragment| (fragment.root.id, fragment)).collect();
        let (groups, stored) = Default::default();
        let (mut truth, mut costed) =
            (Truth { plan: &plan, roots, leaves, groups, stored }, plan.clone());
        self.recost_with(&mut costed, &mut truth)?;
        let (stored, sources) = truth.stored.into_iter().unzip();

        // A finished fragment keeps the estimates that it ran under.
        for (own, costed) in plan.fragments.iter_mut().zip(costed.fragments) {
            if !own.is_finished() {
                *own = costed;
            }
        }
        plan.cost = plan.nodes().fold(Cost::default(), |sum, node| sum + node.cost);
        let cost = pending_nodes(&plan).filter(|node| !has_received(&plan, node));
        let cost = cost.map(|node| node.cost.total()).sum();
        Ok(Assessment { plan, cost, stored, sources, receivers })
    }

    /// This optimizer, with what finished scans have shown about the other scans of their tables.
    pub(super) fn taught_by(&self, plan: &DistributedPlan) -> Cow<'_, Self> {
        let counted = Vec::from_iter(plan.fragments.iter().filter_map(counted_scan));
        let pending = || pending_nodes(plan).filter_map(|node| node.operator.as_scan());
        let lesson = |scan: &Scan| {
            let seen = || counted.iter().filter(|(other, _)| other.table.name == scan.table.name);
            let same = seen().find(|(other, _)| condition(other) == condition(scan));
            let whole = seen().find(|(other, _)| other.filter.is_none());
            let factor = whole.map(|(_, rows)| (rows / table_rows(&scan.table), true));
            same.map(|(_, rows)| (*rows, false)).or(factor)
        };
        let mut taught = Cow::Borrowed(self);
        for (at, scan) in pending().enumerate() {
            // A count holds for every scan of its alias.
            let (own, namesakes) =
                (lesson(scan), || pending().enumerate().filter(|it| it.1.alias == scan.alias));
            if let Some((value, is_factor)) = own
                && namesakes().all(|(position, other)| position >= at && lesson(other) == own)
            {
                let effect = if is_factor { Effect::Scale } else { Effect::Set };
                let count = RowCount { tables: vec![scan.alias.to_string()], value, effect };
                taught.to_mut().settings.row_counts.push(count);
            }
        }
        taught
    }
}

pub(super) fn pending_nodes(plan: &DistributedPlan) -> impl Iterator<Item = &PlanNode> {
    plan.fragments.iter().filter(|it| !it.is_finished()).flat_map(|it| it.root.descendants())
}

/// Whether a node is an exchange whose rows have already arrived.
pub(super) fn has_received(plan: &DistributedPlan, node: &PlanNode) -> bool {
    node.source().is_some_and(|source| plan.fragments[source].progress == Progress::Sent)
}

/// The scan that a finished fragment gave each row of once, and how many those were.
fn counted_scan(fragment: &Fragment) -> Option<(&Scan, f64)> {
    let is_once = fragment.partitioning != WorkerHave::Replicated;
    let rows = fragment.root.measured.as_ref().filter(|_| fragment.is_finished() && is_once)?.rows;
    let mut nodes = fragment.root.descendants();
    let leaf = nodes.find(|it| !matches!(it.operator, Operator::Project(_) | Operator::Sort(_)))?;
    Some((leaf.operator.as_scan()?, rows as f64))
}

/// A scan's filter, over the positions of its table's columns.
fn condition(scan: &Scan) -> Option<Expr> {
    let mut filter = scan.filter.clone()?;
    let position = |id| scan.columns.iter().find(|it| it.0 == id).map(|it| ColumnId(it.1 as u32));
    filter.rename(&mut |id| position(id).unwrap_or(id));
    Some(filter)
}

impl Correction for Truth<'_> {
    fn correct<'a>(
        &mut self,
        placer: &mut Placer<'a>,
        node: &PlanNode,
        mut placed: &'a Candidate<'a>,
    ) -> &'a Candidate<'a> {
        if let Operator::SharedScan(scan) = &node.operator {
            let stored = &placer.space[self.groups[&scan.source]].estimate;
            let given = scan.columns.iter().map(|(column, _)| *column).collect();
            placer.space[placed.group].estimate = stored.read_as(&scan.columns, &given);
        }
        if let Some(fragment) = self.roots.get(&node.id) {
            self.groups.insert(fragment.id, placed.group);
            if let Some(measured) = node.measured.as_ref().filter(|_| fragment.is_finished()) {
                placed = observed(placer, fragment, placed, measured);
            }
        }
        if let Some(&(source, site)) = self.leaves.get(&node.id) {
            let Load { rows, worker_skew, stream_skew } = placed.load;
            let mut have = placer.export_have(placed, &node.columns);
            match site {
                (1, 0) => have.workers = WorkerHave::Single,
                // To the search, all single stages are on one worker.
                (1, _) if have.workers != WorkerHave::Replicated => {
                    have.workers = WorkerHave::Unknown
                }
                _ => {}
            }
            let lie = (have, site, [worker_skew, stream_skew]);
            let name = format!("fragment {source}");
            let mut stored = placer.space.store((placed.group, rows), &name, &node.columns, lie);
            if self.plan.fragments[source].root.id != node.id {
                stored.read_once();
            }
            self.stored.push((stored, source));
        }
        placed
    }
}

fn observed<'a>(
    placer: &mut Placer<'a>,
    fragment: &Fragment,
    placed: &'a Candidate<'a>,
    measured: &Measurement,
) -> &'a Candidate<'a> {
    let copies = if placed.have.workers == Workers::Replicated { fragment.tasks } else { 1 };
    let rows = (measured.rows as f64 / f64::from(copies)).max(1.0);
    let (space, group) = (&mut placer.space, placed.group);
    // Partial results have more rows than their group, which counts them as merged.
    let expected = space[group].estimate.clone();
    let merged = (expected.rows * rows / placed.load.rows).min(rows);
    let mut estimate = expected.observed(merged);
    if let Some(bytes) = measured.bytes.filter(|_| measured.rows > 0) {
        let width = bytes as f64 / measured.rows as f64;
        estimate = estimate.with_row_width(width, &fragment.root.columns, &space.columns);
    }
    space[group].estimate = estimate;
    space.update_width(group);
    space.arena.alloc(Candidate { load: Load { rows, ..placed.load }, ..*placed })
}
