//! Turns the winning candidate into a finished plan, cut into stages at its remote exchanges.
//!
//! Each node is placed once more on the way, since the search forgets the haves that it has no use
//! for, and may have used other costs than the true ones.

mod prune;

use std::collections::BTreeSet;

use crate::host::Capability;
use crate::optimizer::physical::{Candidate, Inputs, Placer, Workers};
use crate::plan::*;
use crate::rule::{RuleId, RuleIndex};
use crate::stack::descend;

struct Fragmenter<'p, 'a> {
    placer: &'p mut Placer<'a>,
    /// A fragment gets its number before those below it, and is filled in after them.
    fragments: Vec<Option<Fragment>>,
    nodes: usize,
    /// For each shared subplan that is read, the columns that are.
    shared_columns: Vec<Option<ColumnSet>>,
    rewrites: BTreeSet<RuleId>,
}

pub(crate) fn cut<'a>(
    placer: &mut Placer<'a>,
    root: &'a Candidate<'a>,
    rules: &RuleIndex,
    mut search: SearchReport,
) -> DistributedPlan {
    let (shared, wanted) = (placer.shared.clone(), placer.space[root.group].columns.clone());
    let shared_columns = vec![None; shared.len()];
    let mut fragmenter = Fragmenter {
        placer,
        fragments: Vec::new(),
        nodes: 0,
        shared_columns,
        rewrites: BTreeSet::new(),
    };
    fragmenter.fragment(root, &wanted, None);
    // A shared subplan reads only earlier ones, so in this order all its readers come before it.
    let mut sources = vec![0; shared.len()];
    for (position, stored) in shared.into_iter().enumerate().rev() {
        if let Some(wanted) = fragmenter.shared_columns[position].take() {
            sources[position] = fragmenter.fragment(stored, &wanted, None).0;
        }
    }
    let Fragmenter { placer, fragments, rewrites, .. } = fragmenter;
    let mut fragments: Vec<Fragment> = fragments.into_iter().flatten().collect();
    if !sources.is_empty() {
        fragments.iter_mut().for_each(|fragment| renumber_sources(&mut fragment.root, &sources));
    }
    search.rewrites = rewrites.into_iter().map(|rule| rules[rule].name.to_string()).collect();
    let (cluster, columns) = (placer.cluster, placer.space.columns.clone());
    let mut plan = DistributedPlan { cluster, columns, fragments, cost: Cost::default(), search };
    plan.cost = plan.nodes().fold(Cost::default(), |sum, node| sum + node.cost);
    plan
}

impl<'a> Fragmenter<'_, 'a> {
    /// Gives the new fragment's id, and its plan as placed again.
    fn fragment(
        &mut self,
        top: &'a Candidate<'a>,
        wanted: &ColumnSet,
        output: Option<ExchangeKind>,
    ) -> (usize, &'a Candidate<'a>) {
        let id = self.fragments.len();
        self.fragments.push(None);
        let (root, placed) = self.node(top, wanted);
        let tasks =
            if placed.have.workers == Workers::Single { 1 } else { self.placer.cluster.workers };
        let partitioning = self.placer.export_have(placed, &root.columns).workers;
        self.fragments[id] = Some(Fragment { id, tasks, partitioning, output, root });
        (id, placed)
    }

    fn node(
        &mut self,
        chosen: &'a Candidate<'a>,
        wanted: &ColumnSet,
    ) -> (PlanNode, &'a Candidate<'a>) {
        if let Some(input) = chosen.inputs[0].filter(|_| chosen.op.is_identity()) {
            let (node, below) = self.node(input, wanted);
            return (node, self.placed_again(chosen, [Some(below), None]));
        }
        let id = self.nodes;
        self.nodes += 1;
        let space = &self.placer.space;
        self.rewrites
            .extend(chosen.origin.rewrite.into_iter().chain(space[chosen.group].origin.rule));
        let mut operator = space.terms.operator(chosen.op).into_owned();
        let label = space[chosen.group].label.filter(|_| !chosen.op.kind.is_enforcer());
        prune::operator(&mut operator, wanted);
        if let Operator::Union(union) = &mut operator {
            union.concatenates = self.placer.lacks.contains(Capability::LocalExchanges);
        }
        if let Operator::SharedScan(scan) = &operator {
            let read = self.shared_columns[scan.source].get_or_insert_default();
            read.extend(scan.columns.iter().map(|(_, stored)| *stored));
        }
        let (mut inputs, mut placed_inputs, mut given) = (Vec::new(), [None; 2], Vec::new());
        for (side, input) in chosen.inputs().enumerate() {
            let below = prune::wanted_of(&self.placer.space, chosen, &operator, side, wanted);
            placed_inputs[side] = Some(descend(|| match &mut operator {
                Operator::Exchange(Exchange { scope: Scope::Remote, kind, source }) => {
                    let (fragment, placed) = self.fragment(input, &below, Some(kind.clone()));
                    *source = Some(fragment);
                    placed
                }
                _ => {
                    let (node, placed) = self.node(input, &below);
                    inputs.push(node);
                    placed
                }
            }));
            if chosen.op.kind.is_enforcer() {
                given.extend(below.iter());
            }
        }
        let placed = self.placed_again(chosen, placed_inputs);
        let enforcement = placed.inputs[0].filter(|_| chosen.op.kind.is_enforcer()).map(|input| {
            let need = self.placer.export_need(chosen.origin.need);
            Box::new(Enforcement { need, have: self.placer.export_have(input, &given) })
        });
        let columns: Vec<ColumnId> = wanted.iter().collect();
        let (rows, bytes) = self.placer.volume(placed, &columns);
        let (cost, rule) = (self.placer.own_cost(placed), Some(chosen.origin.rule.into()));
        let measured = None;
        let mut node = PlanNode {
            id,
            operator,
            inputs,
            columns,
            rows,
            bytes,
            cost,
            rule,
            label,
            enforcement,
            measured,
        };
        flatten_union(&mut node);
        (node, placed)
    }

    fn placed_again(&mut self, chosen: &'a Candidate<'a>, inputs: Inputs<'a>) -> &'a Candidate<'a> {
        let placed = self.placer.place(chosen.op, chosen.group, inputs, chosen.origin);
        placed.map_or(chosen, |placed| self.placer.space.arena.alloc(placed))
    }
}

/// Makes one union of a tree of them.
fn flatten_union(node: &mut PlanNode) {
    let Operator::Union(union) = &mut node.operator else { return };
    let branches =
        std::mem::take(&mut node.inputs).into_iter().zip(std::mem::take(&mut union.sources));
    for (input, sources) in branches {
        let inner = match &input.operator {
            Operator::Union(inner) => {
                let position = |source| inner.columns.iter().position(|column| column == source);
                sources.iter().map(position).collect::<Option<Vec<_>>>().map(|at| (inner, at))
            }
            _ => None,
        };
        let Some((inner, positions)) = inner else {
            union.sources.push(sources);
            node.inputs.push(input);
            continue;
        };
        union
            .sources
            .extend(inner.sources.iter().map(|own| positions.iter().map(|at| own[*at]).collect()));
        node.cost = node.cost + input.cost;
        node.inputs.extend(input.inputs);
    }
}

fn renumber_sources(root: &mut PlanNode, sources: &[usize]) {
    let mut pending = vec![root];
    while let Some(node) = pending.pop() {
        if let Operator::SharedScan(scan) = &mut node.operator {
            scan.source = sources[scan.source];
        }
        pending.extend(&mut node.inputs);
    }
}
