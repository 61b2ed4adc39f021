//! A whole plan as trees, and the way back.

use std::mem::replace;

use super::Node;
use crate::plan::{ColumnSet, Columns, LogicalNode, LogicalPlan, Operator, Output, SharedScan};
use crate::{Error, ErrorKind, Result};

/// How many operators a plan may come to when each reader gets a copy of its shared subplan.
const MOST_INLINED: usize = 100_000;

/// The main tree and the shared ones, in any order. A shared scan's `source` is a position here.
pub(crate) struct Forest {
    pub columns: Columns,
    pub trees: Vec<Node>,
    /// The position of the tree that ends in the output.
    pub main: usize,
}

impl Forest {
    pub fn new(plan: &LogicalPlan) -> Self {
        fn tree(plan: &LogicalPlan, at: usize) -> Node {
            let LogicalNode { operator, inputs } = &plan.nodes[at];
            let inputs = inputs.iter().map(|input| tree(plan, *input)).collect();
            Node { label: plan.label(at), ..Node::new(operator.clone(), inputs) }
        }
        let root = |plan: &LogicalPlan| plan.nodes.len() - 1;
        let shared = plan.shared.iter().map(|plan| tree(plan, plan.nodes[root(plan)].inputs[0]));
        let trees = shared.chain([tree(plan, root(plan))]).collect();
        Self { columns: plan.columns.clone(), trees, main: plan.shared.len() }
    }

    /// A shared subplan gives just the columns that its readers use, and is dropped if it has none.
    pub fn into_plan(mut self) -> LogicalPlan {
        let mut needed = vec![None; self.trees.len()];
        for at in self.in_order().into_iter().rev() {
            let mut tree = replace(&mut self.trees[at], Node::unit());
            if let Some(columns) = needed[at].as_ref().map(ColumnSet::iter) {
                let named = columns.map(|column| (self.columns[column].name.clone(), column));
                tree = tree.then(Operator::Output(Output::new(named.collect(), Vec::new())));
            } else if at != self.main {
                continue;
            }
            self.trees[at] = tree.prune(ColumnSet::default());
            for SharedScan { source, columns } in readers(&self.trees[at]) {
                needed[*source].get_or_insert_default().extend(columns.iter().map(|it| it.1));
            }
        }
        let (mut positions, mut plans) = (vec![0; self.trees.len()], Vec::new());
        for at in self.in_order() {
            let mut plan = LogicalPlan::new(self.columns.clone(), Vec::new());
            flatten(replace(&mut self.trees[at], Node::unit()), &positions, &mut plan);
            positions[at] = plans.len();
            plans.push(plan);
        }
        let main = plans.pop().expect("the main tree is last");
        LogicalPlan { shared: plans, ..main }
    }

    /// Gives each reader its own copy of a shared subplan, for an engine that can store none.
    pub fn without_sharing(mut self) -> Result<Self> {
        let refuse = |cause| Error::new(ErrorKind::NoPlan, format!("{cause} a shared subplan"));
        let mut sizes = vec![0usize; self.trees.len()];
        for at in self.in_order() {
            let tree = &self.trees[at];
            sizes[at] = readers(tree).map(|scan| sizes[scan.source]).sum();
            sizes[at] += tree.descendants().count();
            if at != self.main && !tree.is_repeatable(&self.columns) {
                return Err(refuse("the query reads a volatile subquery twice, which needs"));
            } else if sizes[at] > MOST_INLINED {
                return Err(refuse("the query repeats its subqueries too often to do without"));
            }
        }
        let main = replace(&mut self.trees[self.main], Node::unit());
        self.trees[self.main] = self.inlined(main);
        Ok(self)
    }

    fn inlined(&mut self, node: Node) -> Node {
        let Operator::SharedScan(SharedScan { source, columns: pairs }) = &node.op else {
            let inputs = node.inputs.into_iter().map(|input| self.inlined(input));
            return Node::new(node.op, inputs.collect()).labelled(node.label);
        };
        let copy = self.trees[*source].read_as(pairs, &mut self.columns);
        self.inlined(copy).labelled(node.label)
    }

    /// The main tree and those that it reads, each after those that it reads in turn.
    fn in_order(&self) -> Vec<usize> {
        fn visit(trees: &[Node], at: usize, order: &mut Vec<usize>) {
            if !order.contains(&at) {
                readers(&trees[at]).for_each(|scan| visit(trees, scan.source, order));
                order.push(at);
            }
        }
        let mut order = Vec::new();
        visit(&self.trees, self.main, &mut order);
        order
    }
}

fn readers(tree: &Node) -> impl Iterator<Item = &SharedScan> {
    tree.descendants().filter_map(|node| match &node.op {
        Operator::SharedScan(scan) => Some(scan),
        _ => None,
    })
}

/// Appends a tree to a plan, and gives the position of its root.
fn flatten(node: Node, sources: &[usize], plan: &mut LogicalPlan) -> usize {
    let Node { op: mut operator, inputs, label, .. } = node;
    if let Operator::SharedScan(scan) = &mut operator {
        scan.source = sources[scan.source];
    }
    let inputs = inputs.into_iter().map(|input| flatten(input, sources, plan)).collect();
    plan.labels.extend(label.map(|label| (plan.nodes.len(), label)));
    plan.nodes.push(LogicalNode { operator, inputs });
    plan.nodes.len() - 1
}
