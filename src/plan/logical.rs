//! The optimizer's input.

use super::{Columns, Operator};

/// What a query computes, with no word on where. [`super::PlanBuilder`] makes one.
#[derive(Clone, Debug, PartialEq)]
pub struct LogicalPlan {
    pub(crate) columns: Columns,
    /// A tree: each node comes after its inputs, and the last is the output.
    pub(crate) nodes: Vec<LogicalNode>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct LogicalNode {
    pub operator: Operator,
    /// Positions in [`LogicalPlan::nodes`].
    pub inputs: Vec<usize>,
}

impl LogicalPlan {
    /// Every column that the plan names.
    pub fn columns(&self) -> &Columns {
        &self.columns
    }
}
