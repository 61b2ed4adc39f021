//! Tells each group what its parents have a use for: which columns, hashes on which, and whether
//! all its rows.

use rustc_hash::FxHashSet;

use crate::optimizer::groups::{GroupId, Keys, Node, Space, View, Whole};
use crate::plan::{ColumnId, ColumnSet};
use crate::rule::OpKind;

pub(super) fn propagate(space: &mut Space, roots: &[GroupId]) {
    let order = space.parents_first(roots);
    for &group in order.iter().filter(|group| !roots.contains(group)) {
        space[group].required = ColumnSet::default();
    }
    let mut key_sets = KeySets::default();
    for body in space.shared.clone() {
        // Its readers may have a use for any hash.
        space[body].interesting = space[body].columns.clone();
    }
    mark_early_stops(space, &order);
    for group in order {
        let mut interesting = std::mem::take(&mut space[group].interesting);
        space[group].facts.add_equals(&mut interesting);
        let required = space[group].required.clone();
        for position in 0..space[group].members.len() {
            let node = space[group].members[position].node;
            let below = space.wanted_below(node.op, &required);
            for (side, &input) in node.inputs().iter().enumerate() {
                let mut given = below.clone();
                given.keep_only(&space[input].columns);
                space[input].required.add_all(&given);
                add_interesting(space, node, side, &interesting, &mut key_sets);
            }
        }
        space[group].interesting = interesting;
        space.update_width(group);
    }
    key_sets.record(space);
}

/// Marks the groups through which rows can stream from a scan to a limit that wants only some.
fn mark_early_stops(space: &mut Space, parents_first: &[GroupId]) {
    let has_stored_order = space.scans().any(|scan| !scan.table.sorted_by.is_empty());
    let streamed = |node: Node| node.inputs.into_iter().take(node.op.streamed_inputs());
    let mut is_cut = vec![false; space.groups.len()];
    for &group in parents_first {
        if !is_cut[group.index()]
            && !space[group].has(OpKind::Limit)
            && !space[group].has(OpKind::TopN)
        {
            continue;
        }
        for node in space[group].members.iter().map(|member| member.node) {
            if let View::Limit(_, order, range) | View::TopN(_, order, range) = node.op.view() {
                let input = &space[node.inputs[0]];
                is_cut[node.inputs[0].index()] |= (order.is_empty()
                    || (has_stored_order && input.traits.may_be_ordered))
                    && space
                        .rows_read_for(range, space.workers, 1.0)
                        .is_some_and(|read| read < input.estimate.rows);
            } else if is_cut[group.index()] {
                streamed(node).for_each(|input| is_cut[input.index()] = true);
            }
        }
    }
    for &group in parents_first.iter().rev().filter(|group| is_cut[group.index()]) {
        let mut inputs = space[group].members.iter().flat_map(|member| streamed(member.node));
        let streams = space[group].has(OpKind::Scan) || inputs.any(|it| space[it].may_stop_early);
        drop(inputs);
        space[group].may_stop_early = streams;
        space.has_early_stop |= streams;
    }
}

/// The sets of columns that operators cluster on.
#[derive(Default)]
struct KeySets {
    paired: Vec<[Keys; 2]>,
    seen: FxHashSet<[Keys; 2]>,
    grouped: Vec<ColumnSet>,
    all_grouped: ColumnSet,
}

impl KeySets {
    fn pair(&mut self, keys: [Keys; 2]) {
        if self.seen.insert(keys) {
            self.paired.push(keys);
        }
    }

    fn record(mut self, space: &mut Space) {
        space.hash_keys.grouped = self.all_grouped;
        for scan in space.scans() {
            if let keys @ [_, ..] = scan.table.layout.keys() {
                let hashed = scan.columns.iter().filter(|(_, position)| keys.contains(position));
                self.grouped.push(hashed.map(|(column, _)| *column).collect());
            }
        }
        let lists = |keys: &[Keys; 2]| keys.map(|keys| space.terms.keys.get(keys));
        let unions = space.terms.branches.values().iter();
        let unions = unions.flat_map(|union| union.sources.map(|sources| [union.columns, sources]));
        for [one, other] in self.paired.iter().copied().chain(unions).map(|keys| lists(&keys)) {
            one.iter().zip(other).for_each(|(one, other)| space.hash_keys.line_up(*one, *other));
        }
        for keys in &self.paired {
            space.hash_keys.add_key_set(lists(keys)[0].iter().copied());
        }
        self.grouped.iter().for_each(|set| space.hash_keys.add_key_set(set.iter()));
    }
}

fn add_interesting(
    space: &mut Space,
    node: Node,
    side: usize,
    above: &ColumnSet,
    key_sets: &mut KeySets,
) {
    let (input, terms) = (node.inputs[side], &space.terms);
    let mut interesting = if node.op.passes(side) { above.clone() } else { ColumnSet::default() };
    let sorted = |order| terms.orders.get(order).iter().map(|key| key.column);
    let mut clustered = |keys: &mut dyn Iterator<Item = ColumnId>, interesting: &mut ColumnSet| {
        let closure = space[input].facts.closure(keys);
        interesting.add_all(&closure);
        key_sets.all_grouped.add_all(&closure);
        key_sets.grouped.push(closure);
    };
    match node.op.view() {
        View::Join(_, on) => {
            let keys = terms.joins[on].keys;
            interesting.extend(terms.keys.get(keys[side]).iter().copied());
            if space.prizes_order {
                terms.add_join_reads(terms.joins[on], &mut interesting);
            }
            if side == 0 {
                key_sets.pair(keys);
            }
        }
        View::Aggregate { keys, .. } => {
            clustered(&mut terms.keys.get(keys).iter().copied(), &mut interesting);
        }
        View::Window(keys, order, _) | View::PartitionTopN(keys, order, _) => {
            clustered(&mut terms.keys.get(keys).iter().copied(), &mut interesting);
            interesting.extend(sorted(order));
        }
        View::Output(_, details) if let Some(need) = terms.declared_need(details, 0) => {
            clustered(&mut need.columns(), &mut interesting);
        }
        View::TopN(_, order, _) | View::Limit(_, order, _) | View::Output(order, _) => {
            interesting.extend(sorted(order));
        }
        View::Union(branches) => {
            let branches = terms.branches[branches];
            let pairs =
                terms.keys.get(branches.columns).iter().zip(terms.keys.get(branches.sources[side]));
            interesting.extend(
                pairs.filter(|(column, _)| above.contains(**column)).map(|(_, source)| *source),
            );
        }
        View::Whole(details) => match terms.whole(details) {
            Whole::Extension(_) => {
                clustered(&mut terms.details(details).reads.iter(), &mut interesting);
            }
            // Rows may move below a projection, on the keys that it does not compute.
            Whole::Project(_) => key_sets.grouped.push(space[input].columns.clone()),
            Whole::Write(write) => interesting.extend(write.order.iter().map(|key| key.column)),
            Whole::Expand(_) | Whole::Unnest | Whole::Commit => {}
            Whole::SharedScan(_) | Whole::Values(_) => {}
        },
        View::Scan(..) | View::Filter(_) | View::Sort(_) | View::SingleRow => {}
        View::Exchange(..) | View::BuildFilter(..) | View::RuntimeFilter(_) => {}
    }
    space[input].interesting.add_all(&interesting);
}
