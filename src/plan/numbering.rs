//! The numbers of a plan's nodes and fragments.

use std::borrow::Cow;
use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{DistributedPlan, Exchange, Fragment, Operator, PlanNode, SharedScan};

/// The id of a node that has yet to get one.
pub(crate) const NO_ID: usize = usize::MAX;

/// Puts each fragment before those that feed it. Fragments that do not form a plan stay as they
/// are, for the verifier's message. Gives the new number of each.
pub(crate) fn order_fragments(fragments: &mut [Fragment]) -> Option<FxHashMap<usize, usize>> {
    let numbers = numbers_from_root(fragments)?;
    renumber(fragments, |id| numbers[&id]);
    fragments.sort_by_key(|fragment| fragment.id);
    Some(numbers)
}

/// Gives each fragment a new id, by which its readers then name it.
pub(crate) fn renumber(fragments: &mut [Fragment], new: impl Fn(usize) -> usize) {
    for_each_node(fragments, |node| source_mut(node).into_iter().for_each(|id| *id = new(*id)));
    fragments.iter_mut().for_each(|fragment| fragment.id = new(fragment.id));
}

pub(crate) fn source_mut(node: &mut PlanNode) -> Option<&mut usize> {
    match &mut node.operator {
        Operator::Exchange(Exchange { source, .. }) => source.as_mut(),
        Operator::SharedScan(SharedScan { source, .. }) => Some(source),
        _ => None,
    }
}

impl DistributedPlan {
    /// The same plan with each fragment's position as its id. They differ only after replanning.
    pub(crate) fn by_position(&self) -> Cow<'_, Self> {
        if self.search.replans.is_empty() {
            return Cow::Borrowed(self);
        }
        let positions: FxHashMap<_, _> = self.fragments.iter().map(|it| it.id).zip(0..).collect();
        let mut sources = self.nodes().filter_map(PlanNode::source);
        let is_whole = positions.len() == self.fragments.len()
            && sources.all(|it| positions.contains_key(&it));
        if !is_whole || positions.iter().all(|(id, position)| id == position) {
            return Cow::Borrowed(self);
        }
        let mut plan = self.clone();
        renumber(&mut plan.fragments, |id| positions[&id]);
        Cow::Owned(plan)
    }
}

/// Has each fragment send as the exchange that reads it expects.
pub(crate) fn settle_outputs(fragments: &mut [Fragment]) {
    let mut outputs = FxHashMap::default();
    for_each_node(fragments, |node| {
        if let Operator::Exchange(Exchange { source: Some(source), kind, .. }) = &node.operator {
            outputs.insert(*source, kind.clone());
        }
    });
    fragments.iter_mut().for_each(|fragment| fragment.output = outputs.remove(&fragment.id));
}

/// Gives each node without an id one that is free.
pub(crate) fn number_nodes(fragments: &mut [Fragment]) {
    let mut taken = FxHashSet::default();
    for_each_node(fragments, |node| _ = taken.insert(node.id));
    let mut free = (0..).filter(|id| !taken.contains(id));
    for_each_node(fragments, |node| {
        if node.id == NO_ID {
            node.id = free.next().unwrap_or(NO_ID);
        }
    });
}

/// A fragment that `old` has too keeps the ids of its nodes. Any other gets ids that are new.
pub(crate) fn number_like(old: &DistributedPlan, fragments: &mut [Fragment]) {
    let mut next = old.nodes().map(|node| node.id + 1).max().unwrap_or(0)..;
    let mut unmatched = Vec::from_iter(old.fragments.iter().filter(|it| !it.is_finished()));
    for position in (0..fragments.len()).rev() {
        let (earlier, later) = fragments.split_at_mut(position + 1);
        let fragment = &mut earlier[position..];
        if fragment[0].is_finished() {
            continue;
        }
        let is_same_node = |own: &PlanNode, other: &PlanNode| {
            let (mut leaf, is_fed_alike) = (
                None,
                match (own.source(), other.source()) {
                    (Some(own), Some(it)) => {
                        later[own - position - 1].root.id == old.fragments[it].root.id
                    }
                    (own, other) => own == other,
                },
            );
            if let Some(source) = other.source().filter(|_| is_fed_alike) {
                source_mut(leaf.insert(own.clone())).into_iter().for_each(|id| *id = source);
            }
            is_fed_alike
                && (&own.columns, own.inputs.len()) == (&other.columns, other.inputs.len())
                && leaf.as_ref().unwrap_or(own).operator == other.operator
        };
        let is_same = |other: &&Fragment| {
            let mut pairs = fragment[0].root.descendants().zip(other.root.descendants());
            fragment[0].tasks == other.tasks && pairs.all(|(own, other)| is_same_node(own, other))
        };
        let twin = unmatched.iter().position(is_same).map(|at| unmatched.swap_remove(at));
        let known = twin.into_iter().flat_map(|it| it.root.descendants().map(|node| node.id));
        let (mut ids, mut pending) = (known.chain(&mut next), vec![&mut fragment[0].root]);
        while let Some(node) = pending.pop() {
            node.id = ids.next().unwrap_or(NO_ID);
            pending.extend(node.inputs.iter_mut().rev());
        }
    }
}

/// A new number for each fragment's id, such that each comes before those that feed it. Ids that
/// are already like that stay.
fn numbers_from_root(fragments: &[Fragment]) -> Option<FxHashMap<usize, usize>> {
    let sources: FxHashMap<usize, Vec<usize>> = (fragments.iter())
        .map(|fragment| {
            (fragment.id, fragment.root.descendants().filter_map(PlanNode::source).collect())
        })
        .collect();
    let mut readers = FxHashMap::<usize, usize>::default();
    sources.values().flatten().for_each(|source| *readers.entry(*source).or_default() += 1);
    if readers.contains_key(&0) {
        return None;
    }
    let (mut ready, mut numbers) = (BTreeSet::from([0]), FxHashMap::default());
    while let Some(id) = ready.pop_first() {
        numbers.insert(id, numbers.len());
        for source in sources.get(&id)? {
            let waiting = readers.get_mut(source)?;
            *waiting -= 1;
            if *waiting == 0 {
                ready.insert(*source);
            }
        }
    }
    (numbers.len() == fragments.len()).then_some(numbers)
}

pub(crate) fn for_each_node(fragments: &mut [Fragment], mut visit: impl FnMut(&mut PlanNode)) {
    let mut pending: Vec<_> = fragments.iter_mut().map(|fragment| &mut fragment.root).collect();
    while let Some(node) = pending.pop() {
        visit(node);
        pending.extend(&mut node.inputs);
    }
}
