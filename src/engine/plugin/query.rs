//! Carries a query past DataFusion's logical optimizer.
//!
//! That optimizer loses facts that the right rows depend on: after it, `EXCEPT ALL` is an anti join,
//! and the mark of `IN` is never NULL. So a node above the query keeps it as it was written. The
//! optimizer still works on the node's input, which is what DataFusion runs if we do not.

use std::fmt;
use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{DFSchemaRef, Result};
use datafusion::logical_expr::{Expr, Extension, LogicalPlan, UserDefinedLogicalNodeCore, WriteOp};
use datafusion::optimizer::{OptimizerConfig, OptimizerRule};

const NAME: &str = "Exchequer";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Hash)]
pub(super) struct Query {
    pub input: LogicalPlan,
    /// The query before any rule, unless `input` has since become another.
    written: Option<Arc<LogicalPlan>>,
    /// What the rules made of it. An application may change `input` further, as by binding `$1`.
    optimized: Option<Arc<LogicalPlan>>,
}

impl Query {
    pub fn of(plan: &LogicalPlan) -> Option<&Self> {
        match plan {
            LogicalPlan::Extension(extension) => extension.node.as_any().downcast_ref(),
            _ => None,
        }
    }

    /// The query as it was written, if `input` still means that.
    pub fn written(&self) -> Option<&LogicalPlan> {
        self.written.as_deref().filter(|_| self.optimized.as_deref() == Some(&self.input))
    }

    /// A plan may be built upon one that has been optimized, and has a node of its own.
    fn new(plan: LogicalPlan) -> Result<Self> {
        let bare = plan.transform_up_with_subqueries(|part| match Self::of(&part) {
            Some(query) => Ok(Transformed::yes(query.input.clone())),
            None => Ok(Transformed::no(part)),
        })?;
        let written = (!bare.transformed).then(|| bare.data.clone().into());
        Ok(Self { input: bare.data, written, optimized: None })
    }
}

/// The first and the last of the optimizer's rules.
#[derive(Debug)]
pub(super) enum Keeper {
    First,
    Last,
}

impl Keeper {
    pub const NAMES: [&str; 2] = ["exchequer_keep_query", "exchequer_note_result"];

    fn apply(&self, plan: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
        if holds_query(&plan) {
            return plan.map_children(|query| self.apply(query));
        }
        let query = match (self, Query::of(&plan)) {
            (Self::First, None) if is_query(&plan) => Query::new(plan)?,
            (Self::First, Some(query)) if query.written().is_none() => {
                Query { written: None, ..query.clone() }
            }
            (Self::Last, Some(query)) => {
                Query { optimized: Some(query.input.clone().into()), ..query.clone() }
            }
            _ => return Ok(Transformed::no(plan)),
        };
        Ok(Transformed::yes(LogicalPlan::Extension(Extension { node: Arc::new(query) })))
    }
}

/// Whether it is a statement that does something with the rows of its input.
pub(super) fn holds_query(plan: &LogicalPlan) -> bool {
    match plan {
        LogicalPlan::Explain(_) | LogicalPlan::Analyze(_) | LogicalPlan::Copy(_) => true,
        LogicalPlan::Dml(change) => matches!(change.op, WriteOp::Insert(_)),
        _ => false,
    }
}

fn is_query(plan: &LogicalPlan) -> bool {
    use LogicalPlan::{Ddl, DescribeTable, Dml, Statement};
    !matches!(plan, Ddl(_) | DescribeTable(_) | Dml(_) | Statement(_))
}

impl OptimizerRule for Keeper {
    fn name(&self) -> &str {
        Self::NAMES[usize::from(matches!(self, Self::Last))]
    }

    fn rewrite(
        &self,
        plan: LogicalPlan,
        _: &dyn OptimizerConfig,
    ) -> Result<Transformed<LogicalPlan>> {
        self.apply(plan)
    }
}

impl UserDefinedLogicalNodeCore for Query {
    fn name(&self) -> &str {
        NAME
    }

    fn inputs(&self) -> Vec<&LogicalPlan> {
        vec![&self.input]
    }

    fn schema(&self) -> &DFSchemaRef {
        self.input.schema()
    }

    fn expressions(&self) -> Vec<Expr> {
        Vec::new()
    }

    fn fmt_for_explain(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(NAME)
    }

    fn with_exprs_and_inputs(&self, _: Vec<Expr>, mut inputs: Vec<LogicalPlan>) -> Result<Self> {
        let (written, optimized) = (self.written.clone(), self.optimized.clone());
        Ok(Self { input: inputs.swap_remove(0), written, optimized })
    }

    fn necessary_children_exprs(&self, _: &[usize]) -> Option<Vec<Vec<usize>>> {
        Some(vec![(0..self.schema().fields().len()).collect()])
    }
}
