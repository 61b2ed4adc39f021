//! Has DataFusion compute constants.

use std::panic::{AssertUnwindSafe, catch_unwind};

use datafusion::execution::SessionState;
use datafusion::logical_expr::Expr as Df;
use datafusion::logical_expr::simplify::SimplifyContext;
use datafusion::optimizer::simplify_expressions::ExprSimplifier;

use super::bridge::expr::to_datafusion;
use super::bridge::types::from_scalar;
use super::{invalid, refused};
use crate::Result;
use crate::optimizer::normalize::Evaluator;
use crate::plan::{Columns, Expr, Literal};

/// Functions whose results can be far larger than the query, and so are no part of a plan.
const LARGE: [&str; 7] =
    ["array_repeat", "array_resize", "generate_series", "lpad", "range", "repeat", "rpad"];

/// The constants of one query.
pub(crate) struct Constants<'a> {
    session: &'a SessionState,
    /// It holds the one time that `now()` has in this query.
    simplifier: ExprSimplifier,
}

impl<'a> Constants<'a> {
    pub fn new(session: &'a SessionState) -> Self {
        let context =
            SimplifyContext::builder().with_config_options(session.config_options().clone());
        let simplifier = ExprSimplifier::new(context.with_current_time().build());
        Self { session, simplifier: simplifier.with_max_cycles(1) }
    }
}

impl Evaluator for Constants<'_> {
    fn evaluate(&self, constant: &Expr, columns: &Columns) -> Result<Option<Literal>> {
        if matches!(constant, Expr::Call { function, .. } if LARGE.contains(&&**function)) {
            return Ok(None);
        }
        let name = if let Expr::Call { function, .. } = constant { function } else { "a cast" };
        let no_column = |_| Err(invalid("a constant reads no column"));
        let constant = to_datafusion(constant, columns, self.session, &no_column)?;
        let value = catch_unwind(AssertUnwindSafe(|| self.simplifier.simplify(constant)))
            .map_err(|_| invalid(format!("`{name}` failed inside the engine on its constants")))?;
        match value.map_err(refused)? {
            Df::Literal(value, _) => from_scalar(&value).map(Some),
            _ => Ok(None),
        }
    }
}
