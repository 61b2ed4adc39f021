//! The main plan and the shared ones, while they are being rewritten.

use std::borrow::Cow;

use super::Reuse;
use super::merge::Merged;
use crate::cost::cardinality::Estimate;
use crate::plan::*;

/// Trees whose nodes lie in one list, in no order. Nodes that no root reaches are left over.
pub(super) struct Forest<'a> {
    original: &'a LogicalPlan,
    nodes: Cow<'a, [LogicalNode]>,
    columns: Cow<'a, Columns>,
    main: usize,
    /// The roots of the shared plans. Each reads only later ones.
    shared: Vec<usize>,
}

impl<'a> Forest<'a> {
    /// Refuses a plan that defines an id twice, since merging maps each id to one other.
    pub fn new(plan: &'a LogicalPlan) -> Option<Self> {
        let (mut defined, mut are_unique) = (ColumnSet::default(), true);
        for node in &plan.nodes {
            node.operator.for_each_defined(&mut |id| are_unique &= defined.insert(id));
        }
        let (nodes, columns) = (Cow::Borrowed(&*plan.nodes), Cow::Borrowed(&plan.columns));
        are_unique.then(|| Self {
            original: plan,
            main: nodes.len() - 1,
            nodes,
            columns,
            shared: Vec::new(),
        })
    }

    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    pub fn node(&self, node: usize) -> &LogicalNode {
        &self.nodes[node]
    }

    pub fn node_mut(&mut self, node: usize) -> &mut LogicalNode {
        &mut self.nodes.to_mut()[node]
    }

    pub fn push(&mut self, operator: Operator, inputs: Vec<usize>) -> usize {
        self.nodes.to_mut().push(LogicalNode { operator, inputs });
        self.nodes.len() - 1
    }

    pub fn columns(&self) -> &Columns {
        &self.columns
    }

    pub fn new_column(&mut self, name: &str, data_type: DataType) -> ColumnId {
        self.columns.to_mut().add_computed(name, data_type)
    }

    pub fn column_like(&mut self, other: ColumnId) -> ColumnId {
        let column = self.columns[other].clone();
        self.columns.to_mut().add(column)
    }

    /// The nodes of every tree, each after its inputs.
    pub fn live(&self) -> impl Iterator<Item = usize> {
        self.shared.iter().chain([&self.main]).flat_map(|root| self.subtree(*root))
    }

    /// `root` and the nodes below it, each after its inputs, and those from left to right.
    pub fn subtree(&self, root: usize) -> Vec<usize> {
        let (mut order, mut pending) = (Vec::new(), vec![root]);
        while let Some(node) = pending.pop() {
            order.push(node);
            pending.extend(&self.nodes[node].inputs);
        }
        order.reverse();
        order
    }

    /// The columns that a node gives.
    pub fn given(&self, root: usize) -> Vec<ColumnId> {
        let (mut given, mut pending) = (Vec::new(), vec![root]);
        while let Some(node) = pending.pop() {
            let LogicalNode { operator, inputs } = &self.nodes[node];
            operator.for_each_defined(&mut |id| given.push(id));
            match operator {
                Operator::Aggregate(aggregate) => given.extend(&aggregate.keys),
                Operator::Union(_) => {}
                Operator::Join(join) => {
                    pending.extend(join.kind.gives_left().then_some(inputs[0]));
                    pending.extend(join.kind.gives_right().then_some(inputs[1]));
                }
                _ => pending.extend(inputs.first()),
            }
        }
        given
    }

    pub fn estimate(&self, root: usize) -> Estimate {
        let (subtree, mut stack) = (self.subtree(root), Vec::<Estimate>::new());
        let wanted = self.read_by(&subtree);
        for node in subtree {
            let LogicalNode { operator, inputs } = &self.nodes[node];
            let inputs = stack.split_off(stack.len() - inputs.len());
            let inputs: Vec<&Estimate> = inputs.iter().collect();
            stack.push(Estimate::derive(operator, &inputs, &wanted, &self.columns));
        }
        stack.remove(0)
    }

    /// Makes `merged` a shared plan, and each copy a reader of it.
    pub fn share(&mut self, copies: &[usize], merged: Merged) {
        let source = self.shared.len();
        self.shared.push(merged.node);
        for (&copy, residual) in copies.iter().zip(&merged.residuals) {
            let mut columns: Vec<_> =
                self.given(copy).into_iter().map(|id| (id, merged.ids.of(id))).collect();
            let mut residual = Expr::all(residual.iter().cloned());
            if let Some(residual) = &mut residual {
                residual.rename(&mut |stored| match columns.iter().find(|(_, it)| *it == stored) {
                    Some((own, _)) => *own,
                    None => {
                        columns.push((self.column_like(stored), stored));
                        columns[columns.len() - 1].0
                    }
                });
            }
            let scan = Operator::SharedScan(SharedScan { source, columns });
            *self.node_mut(copy) = match residual {
                Some(residual) => {
                    let inputs = vec![self.push(scan, Vec::new())];
                    LogicalNode { operator: Operator::Filter(residual), inputs }
                }
                None => LogicalNode { operator: scan, inputs: Vec::new() },
            };
        }
    }

    /// Takes the trees apart. A shared plan gives just the columns that its readers use.
    pub fn finish(mut self) -> Reuse {
        let mut stored = vec![ColumnSet::default(); self.shared.len()];
        let main = self.extract(self.main, &mut stored);
        let mut shared = Vec::new();
        for source in 0..self.shared.len() {
            let named = stored[source].iter().map(|id| (self.columns[id].name.clone(), id));
            let output = Output::new(named.collect(), Vec::new());
            let root = self.push(Operator::Output(output), vec![self.shared[source]]);
            shared.push(self.extract(root, &mut stored));
        }
        shared.reverse();
        Reuse { shared, main }
    }

    fn extract(&mut self, root: usize, stored: &mut [ColumnSet]) -> LogicalPlan {
        let subtree = self.subtree(root);
        let read = self.read_by(&subtree);
        let (mut nodes, mut stack) = (Vec::with_capacity(subtree.len()), Vec::new());
        let mut labels = Vec::new();
        for node in subtree {
            labels.extend(self.original.label(node).map(|label| (nodes.len(), label)));
            let node = self.node_mut(node);
            let mut operator = std::mem::replace(&mut node.operator, Operator::SingleRow);
            if let Operator::SharedScan(scan) = &mut operator {
                scan.columns.retain(|(id, _)| read.contains(*id));
                stored[scan.source].extend(scan.columns.iter().map(|(_, id)| *id));
                scan.source = stored.len() - 1 - scan.source;
            }
            let inputs = stack.split_off(stack.len() - node.inputs.len());
            stack.push(nodes.len());
            nodes.push(LogicalNode { operator, inputs });
        }
        LogicalPlan { labels, ..LogicalPlan::new(Columns::clone(&self.columns), nodes) }
    }

    fn read_by(&self, nodes: &[usize]) -> ColumnSet {
        let mut read = ColumnSet::default();
        for node in nodes {
            self.nodes[*node].operator.for_each_read(&mut |id| _ = read.insert(id));
        }
        read
    }
}
