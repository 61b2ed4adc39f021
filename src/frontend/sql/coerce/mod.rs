//! Makes the casts in a bound plan explicit.

mod far;
mod frame;
mod mixed;
mod operands;

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion, TreeNodeRewriter};
use datafusion::common::{DFSchemaRef, DataFusionError, Diagnostic, Result, Span};
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::utils::merge_schema;
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::optimizer::analyzer::type_coercion::TypeCoercionRewriter;

use super::sealed::Sealed;

/// Applies DataFusion's coercions, to a query's inputs before its subqueries.
///
/// Its own pass takes the subqueries first. They then see an outer column of a union with the type
/// of the first branch, and cast it to that.
pub(super) fn coerce(plan: LogicalPlan) -> Result<LogicalPlan> {
    Scopes { is_far: far::is_met(&plan)?, ..Scopes::default() }.plan(plan)
}

/// Where the first operand that is a column stands in the text. Only columns keep their place.
fn place_of_operand(expr: &Expr) -> Option<Span> {
    let mut place = None;
    let note = |operand: &Expr| {
        place = place.or_else(|| operand.spans()?.first());
        Ok(TreeNodeRecursion::Continue)
    };
    expr.apply_children(note).ok()?;
    place
}

#[derive(Default)]
struct Scopes {
    /// The enclosing queries, innermost last.
    outer: Vec<DFSchemaRef>,
    /// The earlier items of the FROM clause, which only a lateral subquery sees.
    beside: Vec<DFSchemaRef>,
    /// Whether timestamps must reach far years.
    is_far: bool,
}

impl Scopes {
    fn plan(&mut self, plan: LogicalPlan) -> Result<LogicalPlan> {
        let plan = match plan {
            _ if let Some(Sealed { plan, is_coerced: false }) = Sealed::of(&plan) => {
                return coerce(plan.clone());
            }
            LogicalPlan::TableScan(_) => return Ok(plan),
            LogicalPlan::Subquery(mut lateral) => {
                lateral.subquery =
                    self.within(&self.beside).plan(Arc::unwrap_or_clone(lateral.subquery))?.into();
                return Ok(LogicalPlan::Subquery(lateral));
            }
            LogicalPlan::Join(mut join) => {
                join.left = self.plan(Arc::unwrap_or_clone(join.left))?.into();
                self.beside.push(join.left.schema().clone());
                join.right = self.plan(Arc::unwrap_or_clone(join.right))?.into();
                self.beside.pop();
                LogicalPlan::Join(join)
            }
            other => other.map_children(|input| self.plan(input).map(Transformed::yes))?.data,
        };
        let schema = Arc::new(merge_schema(&plan.inputs()));
        let plan = plan.map_subqueries(|subquery| match subquery {
            LogicalPlan::Subquery(mut subquery) => {
                let mut scopes = self.within(std::slice::from_ref(&schema));
                subquery.subquery = scopes.plan(Arc::unwrap_or_clone(subquery.subquery))?.into();
                Ok(Transformed::yes(LogicalPlan::Subquery(subquery)))
            }
            other => Ok(Transformed::no(other)),
        })?;
        let (mut rewriter, names) =
            (TypeCoercionRewriter::new(&schema), NamePreserver::new(&plan.data));
        let mixed = mixed::Mixed { is_far: self.is_far };
        let mut plan = plan.data.map_expressions(|expr| {
            let name = names.save(&expr);
            let coerced = self.retyped(expr)?.transform_up(|mut part| {
                if self.is_far {
                    far::widen(&mut part, &schema)?;
                }
                mixed.in_expr(&mut part, &schema)?;
                operands::mend(&mut part, &schema)?;
                frame::fit_key_to_distances(&mut part, &schema)?;
                let place = place_of_operand(&part);
                let placed = |error: DataFusionError| match place {
                    Some(_) => error.with_diagnostic(Diagnostic::new_error("", place)),
                    None => error,
                };
                let coerced = rewriter.f_up(part).map_err(placed)?;
                match self.is_far {
                    true => coerced.map_data(|part| far::widen_operands(part, &schema)),
                    false => Ok(coerced),
                }
            });
            Ok(Transformed::yes(name.restore(coerced?.data)))
        })?;
        if let LogicalPlan::Sort(sort) = &mut plan.data {
            operands::order_by_length(&mut sort.expr, &schema)?;
        }
        rewriter.coerce_plan(mixed.in_plan(plan.data)?)?.recompute_schema()
    }

    fn within(&self, visible: &[DFSchemaRef]) -> Self {
        Self { outer: [&self.outer, visible].concat(), beside: Vec::new(), is_far: self.is_far }
    }

    fn retyped(&self, expr: Expr) -> Result<Expr> {
        if self.outer.is_empty() {
            return Ok(expr);
        }
        let retype = |mut expr| {
            if let Expr::OuterReferenceColumn(field, column) = &mut expr {
                let find = |schema: &DFSchemaRef| {
                    Some(schema.field(schema.maybe_index_of_column(column)?).clone())
                };
                *field = self.outer.iter().rev().find_map(find).unwrap_or_else(|| field.clone());
            }
            Ok(Transformed::yes(expr))
        };
        Ok(expr.transform_up(retype)?.data)
    }
}
