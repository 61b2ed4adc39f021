//! Logical and distributed plans, and the parts that they are made of.
//!
//! Every occurrence of a column has its own [`ColumnId`], and an operator's output is a set of
//! them. Nothing renames or reorders columns: only the root gives them names and positions.
//!
//! This module knows nothing of rules, costs or the search.

mod builder;
mod column;
mod data_type;
mod distributed;
mod expr;
mod failure;
mod literal;
mod logical;
pub(crate) mod numbering;
mod operands;
mod operator;
pub(crate) mod period;

pub use builder::{PlanBuilder, Relation, SharedRelation};
pub(crate) use column::ColumnSet;
pub use column::{Column, ColumnId, Columns, SortKey};
pub use data_type::DataType;
pub use distributed::{
    Cluster, Cost, DistributedPlan, Enforcement, Fragment, Measurement, PlanNode, Progress,
    SearchReport,
};
pub use expr::{Comparison, Expr};
pub(crate) use failure::call_can_fail;
pub use literal::{Literal, Value};
pub(crate) use logical::LogicalNode;
pub use logical::{LogicalPlan, LogicalView};
pub use operator::*;
