//! The numbers of a plan's nodes and fragments.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Exchange, Fragment, Operator, PlanNode, SharedScan};

/// The id of a node that has yet to get one.
pub(crate) const NO_ID: usize = usize::MAX;

/// Puts each fragment before those that feed it. Fragments that do not form a plan stay as they
/// are, for the verifier's message. Gives the new number of each.
pub(crate) fn order_fragments(fragments: &mut [Fragment]) -> Option<FxHashMap<usize, usize>> {
    let numbers = numbers_from_root(fragments)?;
    for_each_node(fragments, |node| match &mut node.operator {
        Operator::Exchange(Exchange { source: Some(source), .. })
        | Operator::SharedScan(SharedScan { source, .. }) => *source = numbers[source],
        _ => {}
    });
    fragments.iter_mut().for_each(|fragment| fragment.id = numbers[&fragment.id]);
    fragments.sort_by_key(|fragment| fragment.id);
    Some(numbers)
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
