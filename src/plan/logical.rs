//! The optimizer's input.

use super::{Columns, Operator, Scan};

/// What a query computes, with no word on where. [`super::PlanBuilder`] makes one.
#[derive(Clone, Debug, PartialEq)]
pub struct LogicalPlan {
    pub(crate) columns: Columns,
    /// A tree: each node comes after its inputs, and the last is the output.
    pub(crate) nodes: Vec<LogicalNode>,
    /// Subplans that run only once. The `source` of a shared scan is a position here, and a subplan
    /// reads only earlier ones.
    pub(crate) shared: Vec<LogicalPlan>,
    /// Positions in `nodes`, each with the host's id for it.
    pub(crate) labels: Vec<(usize, u64)>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct LogicalNode {
    pub operator: Operator,
    /// Positions in [`LogicalPlan::nodes`].
    pub inputs: Vec<usize>,
}

impl LogicalPlan {
    pub(crate) fn new(columns: Columns, nodes: Vec<LogicalNode>) -> Self {
        Self { columns, nodes, shared: Vec::new(), labels: Vec::new() }
    }

    pub(crate) fn label(&self, node: usize) -> Option<u64> {
        self.labels.iter().find(|(own, _)| *own == node).map(|(_, label)| *label)
    }

    /// A bound on how deep its operators and expressions nest.
    pub(crate) fn depth(&self) -> usize {
        let mut depths = Vec::with_capacity(self.nodes.len());
        for LogicalNode { operator, inputs } in &self.nodes {
            let below = inputs.iter().map(|input| depths[*input]);
            depths.push(1 + below.fold(operator.expression_depth(), usize::max));
        }
        depths.pop().into_iter().chain(self.shared.iter().map(Self::depth)).sum()
    }

    /// Every scan, those of its shared subplans too.
    pub(crate) fn scans(&self) -> Vec<&Scan> {
        let nodes = self.shared.iter().chain([self]).flat_map(|plan| &plan.nodes);
        nodes.filter_map(|node| node.operator.as_scan()).collect()
    }

    /// Every column that the plan names.
    pub fn columns(&self) -> &Columns {
        &self.columns
    }
}
