//! Adds the orders of a tree of joins: all that need no cross product, if they are few enough.
//!
//! Otherwise the joins with the smallest results are fixed first, until the rest are few enough.

mod dphyp;
pub(super) mod graph;

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashMap;

use super::Importer;
use crate::optimizer::groups::{GroupId, Space};
use crate::plan::{ColumnSet, Expr, LogicalPlan};
use dphyp::{Hypergraph, Set};
use graph::{JoinGraph, Part};

/// How many joins of two parts one tree may give. A star of eleven tables has 5,120, and a clique of
/// eight has 3,025.
const MAX_PAIRS: usize = 6_000;
/// The same for what is left of a tree that had too many, and the most parts that it is tried for.
const MAX_PAIRS_OF_REST: usize = 1_200;
const MAX_PARTS_OF_REST: usize = 16;

impl<'a> Importer<'a> {
    pub(super) fn import_joins(
        &mut self,
        plan: &'a LogicalPlan,
        at: usize,
        wanted: &ColumnSet,
    ) -> GroupId {
        let (graph, parts) = self.take_apart(plan, at, wanted);
        let label = plan.label(at);
        if let Some(group) = self.add_all_orders(&graph, &parts, MAX_PAIRS, label) {
            return group;
        }
        let count = parts.len();
        self.budgets_met.push(format!(
            "a join of {count} tables has too many orders, so some were fixed greedily"
        ));
        let mut greedy = Greedy::default();
        parts.into_iter().for_each(|part| greedy.add(self.space_mut(), &graph, part));
        for left in (1..count).rev() {
            let (one, other) = greedy.take_smallest(self.space());
            let joined = self.join(&graph, &one, &other, None, label.filter(|_| left == 1));
            let joined = joined.expect("no group was given");
            greedy.add(self.space_mut(), &graph, joined);
            if left <= MAX_PARTS_OF_REST {
                let parts: Vec<Part> = greedy.parts.iter().flatten().cloned().collect();
                if let Some(group) = self.add_all_orders(&graph, &parts, MAX_PAIRS_OF_REST, label) {
                    return group;
                }
            }
        }
        unreachable!("one part has one order")
    }

    fn add_all_orders(
        &mut self,
        graph: &JoinGraph,
        parts: &[Part],
        budget: usize,
        label: Option<u64>,
    ) -> Option<GroupId> {
        if parts.len() > Set::BITS as usize {
            return None;
        }
        let pairs = hypergraph(self.space(), graph, parts).pairs(budget)?;
        let mut joined: FxHashMap<Set, Part> =
            (0..).map(|at| 1 << at).zip(parts.iter().cloned()).take(parts.len()).collect();
        let all = Set::MAX >> (Set::BITS as usize - parts.len());
        for (one, other) in pairs {
            let (known, label) = (joined.get(&(one | other)), label.filter(|_| one | other == all));
            if let Some(part) = self.join(graph, &joined[&one], &joined[&other], known, label) {
                joined.insert(one | other, part);
            }
        }
        Some(joined[&all].group)
    }
}

fn hypergraph(space: &Space, graph: &JoinGraph, parts: &[Part]) -> Hypergraph {
    let owners = |reads: &ColumnSet| -> Set {
        let owning =
            parts.iter().enumerate().filter(|(_, part)| part.gives(space).intersects(reads));
        owning.map(|(at, _)| 1 << at).sum()
    };
    let mut edges = Hypergraph::new(parts.len());
    let first_inner = parts.iter().position(|part| part.attachment.is_none()).unwrap_or(0);
    for (at, part) in parts.iter().enumerate() {
        for (before, _) in
            parts[..at].iter().enumerate().filter(|(_, other)| part.shares_class(other))
        {
            edges.connect(1 << before, 1 << at);
        }
        if let Some(attachment) = &part.attachment {
            let left = owners(&attachment.reads);
            edges.attach(at, if left == 0 { 1 << first_inner } else { left });
        }
    }
    for predicate in graph.predicates.iter().map(|part| space.terms.conjunct(*part)) {
        let all = owners(&predicate.reads);
        if all.count_ones() > 1 {
            let mut one = all & all.wrapping_neg();
            if let Expr::Compare(_, operand, _) = &*predicate.value {
                let mut reads = ColumnSet::default();
                operand.for_each_column(&mut |column| _ = reads.insert(column));
                one = Some(owners(&reads)).filter(|set| ![0, all].contains(set)).unwrap_or(one);
            }
            edges.connect(one, all & !one);
        }
    }
    edges.connect_components();
    edges
}

/// Parts that wait to be joined, smallest result first.
#[derive(Default)]
struct Greedy {
    parts: Vec<Option<Part>>,
    /// The bits of a join's rows, which order as the rows do, and its two parts.
    joins: BinaryHeap<Reverse<(u64, usize, usize)>>,
}

impl Greedy {
    fn add(&mut self, space: &mut Space, graph: &JoinGraph, part: Part) {
        for (at, other) in self.parts.iter().enumerate() {
            if let Some(other) = other.as_ref().filter(|other| graph.connects(space, &part, other))
            {
                let (node, _) = graph.node(space, &part, other);
                let rows = space.estimate(node, &ColumnSet::default()).rows;
                self.joins.push(Reverse((rows.to_bits(), at, self.parts.len())));
            }
        }
        self.parts.push(Some(part));
    }

    fn take_smallest(&mut self, space: &Space) -> (Part, Part) {
        let is_waiting = |at: usize| self.parts[at].is_some();
        let mut joins = std::iter::from_fn(|| self.joins.pop());
        let (one, other) =
            match joins.find(|Reverse((_, one, other))| is_waiting(*one) && is_waiting(*other)) {
                Some(Reverse((_, one, other))) => (one, other),
                None => {
                    // Were only one inner part left, some other could be attached to it.
                    let rows = |part: &Part| {
                        part.attachment.is_none().then(|| space[part.group].estimate.rows.to_bits())
                    };
                    let sized = self
                        .parts
                        .iter()
                        .enumerate()
                        .filter_map(|(at, part)| Some((rows(part.as_ref()?)?, at)));
                    let mut sized: Vec<_> = sized.collect();
                    sized.sort_unstable();
                    (sized[0].1, sized[1].1)
                }
            };
        let mut take = |at: usize| self.parts[at].take().expect("it is waiting");
        (take(one), take(other))
    }
}
