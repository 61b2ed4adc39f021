//! Makes a whole plan of the finished stages and a new plan for the rest.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::assess::Assessment;
use crate::optimizer::fragment::gangs;
use crate::plan::numbering::{
    for_each_node, number_like, order_fragments, renumber, settle_outputs, source_mut,
};
use crate::plan::*;
use crate::stack::descend;
use crate::verify::check_workers;
use crate::{Error, ErrorKind, Result};

/// In `new`, scans stand for the finished stages of `old`.
pub(super) fn onto(old: &Assessment, mut new: DistributedPlan) -> Result<DistributedPlan> {
    go_where_rows_are(old, &mut new)?;
    let offset = new.fragments.len();
    let mut finished = old.plan.fragments.clone();
    renumber(&mut finished, |id| offset + id);
    new.fragments.iter_mut().for_each(|it| read_stages(old, offset, &mut it.root));
    new.fragments.append(&mut finished);
    skip_forwarders(&mut new.fragments);
    keep_those_read(&mut new.fragments);
    order_fragments(&mut new.fragments);
    number_like(&old.plan, &mut new.fragments);

    new.cost = new.nodes().fold(Cost::default(), |sum, node| sum + node.cost);
    let SearchReport { rewrites, replans, .. } = old.plan.search.clone();
    new.search.rewrites.retain(|rule| !rewrites.contains(rule));
    new.search.rewrites.splice(..0, rewrites);
    new.search.replans = replans;
    new.stated_version = new.stated_version.max(old.plan.stated_version);
    check_workers(&new).map_or_else(|_| Err(conflict()), |()| Ok(new))
}

fn conflict() -> Error {
    Error::new(ErrorKind::NoPlan, "the rest needs rows that are on other workers")
}

fn stage_read_by(old: &Assessment, node: &PlanNode) -> Option<usize> {
    let scan = node.operator.as_scan()?;
    old.stored.iter().position(|stored| Arc::ptr_eq(&stored.table, &scan.table))
}

/// Puts each fragment that reads a finished stage in place on that one's workers.
///
/// The search sees to it within a stage. It does not see that a shared subplan ties its readers
/// together, or that a filter is built where its source is.
fn go_where_rows_are(old: &Assessment, new: &mut DistributedPlan) -> Result<()> {
    let (gangs, mut firsts) = (gangs(new), FxHashMap::default());
    for fragment in &new.fragments {
        for stage in fragment.root.descendants().filter_map(|node| stage_read_by(old, node)) {
            let (tasks, first) = old.stored[stage].site;
            if tasks != fragment.tasks
                || *firsts.entry(gangs[fragment.id]).or_insert(first) != first
            {
                return Err(conflict());
            }
        }
    }
    for fragment in &mut new.fragments {
        fragment.first_worker = *firsts.get(&gangs[fragment.id]).unwrap_or(&fragment.first_worker);
    }
    Ok(())
}

/// Turns each scan of a finished stage into a shared scan, or into the exchange that has its rows.
fn read_stages(old: &Assessment, offset: usize, node: &mut PlanNode) {
    node.inputs.iter_mut().for_each(|input| descend(|| read_stages(old, offset, input)));
    let (Some(at), Operator::Scan(scan)) = (stage_read_by(old, node), &node.operator) else {
        return;
    };
    let (source, columns) = (old.sources[at], old.stored[at].pairs(scan));
    node.rule = None;
    let Some(mut receiver) = old.receivers.get(&source).cloned() else {
        node.operator = Operator::SharedScan(SharedScan { source: offset + source, columns });
        return;
    };
    source_mut(&mut receiver).into_iter().for_each(|id| *id += offset);
    (receiver.rows, receiver.bytes) = (node.rows, node.bytes);
    let copies = columns.into_iter().filter(|(own, held)| own != held);
    match Vec::from_iter(copies.map(|(own, held)| (own, held.into()))) {
        copies if copies.is_empty() => {
            *node = PlanNode { columns: node.columns.clone(), ..receiver }
        }
        copies => (node.operator, node.inputs) = (Operator::Project(copies), vec![receiver]),
    }
}

/// Lets the readers of a fragment that only hands on a finished one's rows read that one.
fn skip_forwarders(fragments: &mut [Fragment]) {
    let mut readers = FxHashMap::<usize, usize>::default();
    for fragment in reached(fragments).into_iter().map(|id| &fragments[id]) {
        let sources = fragment.root.descendants().filter_map(PlanNode::source);
        sources.for_each(|source| *readers.entry(source).or_default() += 1);
    }
    let forwarded = |fragment: &Fragment| {
        let Operator::SharedScan(scan) = &fragment.root.operator else { return None };
        let source = &fragments[scan.source];
        // An exchange takes all of a fragment's columns, and shares it with no one.
        let is_alone =
            || readers[&source.id] == 1 && scan.columns.len() == source.root.columns.len();
        (source.is_finished()
            && !fragment.is_finished()
            && readers.contains_key(&fragment.id)
            && scan.columns.iter().all(|(own, held)| own == held)
            && (fragment.output.is_none() || is_alone()))
        .then_some(source.id)
    };
    let sources = Vec::from_iter(fragments.iter().map(|it| forwarded(it).unwrap_or(it.id)));
    for_each_node(fragments, |node| source_mut(node).into_iter().for_each(|it| *it = sources[*it]));
}

/// The ids of the root, and of all fragments that feed it.
fn reached(fragments: &[Fragment]) -> FxHashSet<usize> {
    let (mut ids, mut pending) = (FxHashSet::from_iter([0]), vec![0]);
    while let Some(id) = pending.pop() {
        let sources = fragments[id].root.descendants().filter_map(PlanNode::source);
        pending.extend(sources.filter(|source| ids.insert(*source)));
    }
    ids
}

/// Drops the fragments that nothing reads, and has each other send as its reader expects.
fn keep_those_read(fragments: &mut Vec<Fragment>) {
    let reached = reached(fragments);
    fragments.retain(|fragment| reached.contains(&fragment.id));
    settle_outputs(fragments);
}
