//! Makes groups of a logical plan, without what nothing reads.

use std::borrow::Cow;

use super::Importer;
use super::join_order::graph::is_reorderable;
use crate::optimizer::groups::{Branches, GroupId, Keys, Node, Op, View};
use crate::plan::{AggregateCall, ColumnId, ColumnSet, LogicalPlan, Operator, Union};
use crate::property::Need;
use crate::rule::OpKind;
use crate::stack::descend;

impl<'a> Importer<'a> {
    pub(super) fn import_plan(&mut self, plan: &'a LogicalPlan) -> GroupId {
        let root = plan.nodes.len() - 1;
        let Operator::Output(output) = &plan.nodes[root].operator else {
            unreachable!("a logical plan ends in its output")
        };
        let given = output.columns.iter().map(|(_, column)| *column);
        self.import(plan, root, &given.chain(output.need.iter().flat_map(Need::columns)).collect())
    }

    pub(super) fn import(
        &mut self,
        plan: &'a LogicalPlan,
        at: usize,
        wanted: &ColumnSet,
    ) -> GroupId {
        let group = descend(|| {
            let logical = &plan.nodes[at];
            if is_reorderable(plan, at) {
                return self.import_joins(plan, at, wanted);
            }
            if let Operator::Union(union) = &logical.operator {
                return self.import_union(plan, union, at, wanted);
            }
            let Some(operator) = without_unread(&logical.operator, wanted) else {
                return self.import(plan, logical.inputs[0], wanted);
            };
            let mut node = Node::new(self.space_mut().terms.op(operator), &[]);
            let below = self.space().wanted_below(node.op, wanted);
            let mut links = self.space_mut().terms.extension_links(&logical.operator).into_iter();
            for (position, &at) in logical.inputs.iter().enumerate() {
                node.inputs[position.min(1)] = self.import(plan, at, &below);
                if let Some(op) = (position > 0).then(|| links.next()).flatten() {
                    node.inputs[0] = self.add(Node { op, ..node }, &below);
                }
            }
            self.drop_idle_keys(&mut node, wanted);
            self.add_labelled(node, wanted, plan.label(at))
        });
        self.space_mut()[group].label = plan.label(at).or(self.space()[group].label);
        group
    }

    /// A grouping key that the others determine splits no group, so it can go if nothing reads it.
    fn drop_idle_keys(&mut self, node: &mut Node, wanted: &ColumnSet) {
        let View::Aggregate { keys, .. } = node.op.view() else { return };
        let (facts, given) =
            (&self.space()[node.inputs[0]].facts, self.space().terms.keys.get(keys));
        let mut kept = given.to_vec();
        for key in given.iter().rev().filter(|key| !wanted.contains(**key)) {
            // Without any key, there would be a row for an empty input.
            if kept.len() > 1
                && facts.closure(kept.iter().copied().filter(|it| it != key)).contains(*key)
            {
                kept.retain(|it| it != key);
            }
        }
        node.op.arguments[1] = self.space_mut().terms.keys.intern(&kept).0;
    }

    /// Makes a balanced tree of unions of two, which all give the same columns.
    fn import_union(
        &mut self,
        plan: &'a LogicalPlan,
        union: &Union,
        at: usize,
        wanted: &ColumnSet,
    ) -> GroupId {
        let kept = |list: &[ColumnId]| -> Vec<ColumnId> {
            let pairs = list.iter().zip(&union.columns);
            pairs.filter(|(_, column)| wanted.contains(**column)).map(|(id, _)| *id).collect()
        };
        let columns = self.space_mut().terms.keys.intern(&kept(&union.columns));
        let mut level: Vec<(GroupId, Keys)> = Vec::new();
        for (&input, sources) in plan.nodes[at].inputs.iter().zip(&union.sources) {
            let sources = kept(sources);
            let group = self.import(plan, input, &sources.iter().copied().collect());
            level.push((group, self.space_mut().terms.keys.intern(&sources)));
        }
        while level.len() > 1 {
            let label = plan.label(at).filter(|_| level.len() == 2);
            let unite = |pair: &[(GroupId, Keys)]| match *pair {
                [(left, left_sources), (right, right_sources)] => {
                    let sources = [left_sources, right_sources];
                    let branches = Branches { columns, sources, is_reunion: false };
                    let op = Op::new(
                        OpKind::Union,
                        [self.space_mut().terms.branches.intern(branches).0],
                    );
                    (self.add_labelled(Node::new(op, &[left, right]), wanted, label), columns)
                }
                _ => pair[0],
            };
            level = level.chunks(2).map(unite).collect();
        }
        level[0].0
    }
}

/// The operator without the columns that nothing reads, or `None` if nothing is left for it to do.
fn without_unread<'a>(operator: &'a Operator, wanted: &ColumnSet) -> Option<Cow<'a, Operator>> {
    let mut wanted = Cow::Borrowed(wanted);
    if let Operator::Scan(scan) = operator {
        let mut keep = |column| _ = wanted.to_mut().insert(column);
        scan.filter.iter().for_each(|filter| filter.for_each_column(&mut keep));
    }
    let is_read = |column: ColumnId| wanted.contains(column);
    // The rest of a plan that is under way may have split aggregates.
    let is_used = |call: &AggregateCall| is_read(call.output) || is_read(call.state);
    let all_are_read = match operator {
        Operator::Scan(scan) => scan.columns.iter().all(|(column, _)| is_read(*column)),
        Operator::Project(computed) => computed.iter().all(|(column, _)| is_read(*column)),
        Operator::Aggregate(aggregate) => aggregate.calls.iter().all(is_used),
        Operator::Window(window) => window.calls.iter().all(|call| is_read(call.output)),
        _ => true,
    };
    if all_are_read {
        return Some(Cow::Borrowed(operator));
    }
    let mut operator = operator.clone();
    match &mut operator {
        Operator::Scan(scan) => scan.columns.retain(|(column, _)| is_read(*column)),
        Operator::Project(computed) => computed.retain(|(column, _)| is_read(*column)),
        Operator::Aggregate(aggregate) => aggregate.calls.retain(is_used),
        Operator::Window(window) => window.calls.retain(|call| is_read(call.output)),
        _ => {}
    }
    match &operator {
        Operator::Project(computed) if computed.is_empty() => None,
        Operator::Window(window) if window.calls.is_empty() => None,
        _ => Some(Cow::Owned(operator)),
    }
}
