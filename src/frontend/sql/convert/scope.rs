//! Expressions in their place: what their columns mean, and the subqueries that they hold.

use datafusion::common::tree_node::TreeNode;
use datafusion::common::{Column, DFSchema};
use datafusion::logical_expr::expr::{SetComparison, SetQuantifier};
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{self as df, Expr as Df};

use super::{Converter, Names};
use crate::Result;
use crate::frontend::sql::bridge::expr::{Scope, comparison_of, from_datafusion};
use crate::frontend::sql::{invalid, refused, unsupported};
use crate::optimizer::normalize::tree::Node;
use crate::optimizer::normalize::tree::scalar::not;
use crate::optimizer::normalize::{Condition, Subqueries};
use crate::plan::{ColumnId, Columns, Comparison, Expr};

impl Names {
    pub fn none() -> Self {
        Self { schema: DFSchema::empty().into(), columns: Vec::new() }
    }

    fn find(&self, column: &Column) -> Option<ColumnId> {
        self.schema.maybe_index_of_column(column).map(|position| self.columns[position])
    }
}

impl Converter<'_, '_> {
    /// Converts expressions, and joins their subqueries to `node`.
    pub(super) fn expressions<'e>(
        &mut self,
        node: Node,
        names: &Names,
        exprs: impl IntoIterator<Item = &'e Df>,
    ) -> Result<(Node, Vec<Expr>)> {
        let mut place = Place {
            converter: self,
            names: std::slice::from_ref(names),
            subqueries: Subqueries::default(),
            has_guards: false,
        };
        let exprs =
            exprs.into_iter().map(|expr| place.convert(expr)).collect::<Result<Vec<_>>>()?;
        let subqueries = place.subqueries.used_by(&exprs, &self.workspace.columns);
        Ok((subqueries.join_to(node, self.workspace)?, exprs))
    }

    /// Gives a column for each expression.
    pub(super) fn compute<'e>(
        &mut self,
        node: Node,
        names: &Names,
        exprs: impl IntoIterator<Item = &'e Df>,
    ) -> Result<(Node, Vec<ColumnId>)> {
        let (node, exprs) = self.expressions(node, names, exprs)?;
        Ok(self.workspace.compute(node, exprs))
    }

    /// Converts each conjunct of a predicate.
    pub(super) fn conditions(&mut self, names: &[Names], predicate: &Df) -> Result<Vec<Condition>> {
        let convert = |conjunct| {
            let mut place = Place {
                converter: self,
                names,
                subqueries: Subqueries::default(),
                has_guards: false,
            };
            let (expr, subqueries) = (place.convert(conjunct)?, place.subqueries);
            Ok(Condition::new(expr, subqueries, &self.workspace.columns))
        };
        split_conjunction(predicate).into_iter().map(convert).collect()
    }
}

struct Place<'p, 'a, 'w> {
    converter: &'p mut Converter<'a, 'w>,
    names: &'p [Names],
    subqueries: Subqueries,
    /// Whether the expression may leave a part of itself unevaluated.
    has_guards: bool,
}

impl Scope for Place<'_, '_, '_> {
    fn columns(&self) -> &Columns {
        &self.converter.workspace.columns
    }

    fn once(&mut self, value: Expr) -> Expr {
        self.subqueries.once(value, self.converter.workspace)
    }

    fn resolve(&mut self, expr: &Df) -> Result<Expr> {
        let find = |names: &[Names], column: &Column| {
            let found = names.iter().rev().find_map(|names| names.find(column));
            found.map(Expr::from).ok_or_else(|| {
                invalid(format!(
                    "column `{column}` cannot be read here; it may be missing from GROUP BY"
                ))
            })
        };
        match expr {
            Df::Column(column) => find(self.names, column),
            Df::OuterReferenceColumn(_, column) => find(&self.converter.outer, column),
            Df::Exists(exists) => {
                let (rows, _) = self.subquery(&exists.subquery)?;
                let found = self.subqueries.exists(rows, self.converter.workspace);
                Ok(if exists.negated { not(found) } else { found })
            }
            Df::InSubquery(test) => {
                let found = self.any(&test.expr, Comparison::Equal, &test.subquery)?;
                Ok(if test.negated { not(found) } else { found })
            }
            Df::SetComparison(SetComparison { expr, subquery, op, quantifier }) => {
                // `x < ALL s` is `NOT (x >= ANY s)`.
                let is_all = *quantifier == SetQuantifier::All;
                let comparison =
                    if is_all { op.negate() } else { Some(*op) }.and_then(comparison_of);
                let comparison =
                    comparison.ok_or_else(|| unsupported(format!("{op} {quantifier}")))?;
                let found = self.any(expr, comparison, subquery)?;
                Ok(if is_all { not(found) } else { found })
            }
            Df::ScalarSubquery(subquery) => {
                let (rows, column) = self.column_of(subquery)?;
                Ok(self.subqueries.scalar(rows, column, self.has_guards, self.converter.workspace))
            }
            Df::AggregateFunction(_) | Df::WindowFunction(_) => {
                Err(invalid(format!("`{}` is not allowed in this clause", expr.human_display())))
            }
            other => Err(unsupported(format!("the expression `{other}`"))),
        }
    }
}

impl Place<'_, '_, '_> {
    fn convert(&mut self, expr: &Df) -> Result<Expr> {
        let is_guard = |part: &Df| {
            Ok(matches!(part, Df::Case(_))
                || matches!(part, Df::BinaryExpr(it) if it.op.is_logic_operator())
                || matches!(part, Df::ScalarFunction(it) if it.name() == "coalesce"))
        };
        let outer = self.has_guards;
        self.has_guards |= expr.exists(is_guard).map_err(refused)?;
        let expr = from_datafusion(expr, self)?;
        self.has_guards = outer;
        self.converter.workspace.simplify(expr)
    }

    fn subquery(&mut self, subquery: &df::Subquery) -> Result<(Node, Vec<ColumnId>)> {
        let rows = self.converter.subquery(&subquery.subquery, self.names.to_vec())?;
        Ok((rows.node, rows.columns))
    }

    fn column_of(&mut self, subquery: &df::Subquery) -> Result<(Node, ColumnId)> {
        match self.subquery(subquery)? {
            (rows, columns) if columns.len() == 1 => Ok((rows, columns[0])),
            _ => Err(invalid("a subquery that stands for a value must have one column")),
        }
    }

    /// Whether the comparison holds between a value and any row of a subquery.
    fn any(&mut self, value: &Df, comparison: Comparison, subquery: &df::Subquery) -> Result<Expr> {
        let (value, (rows, column)) = (self.convert(value)?, self.column_of(subquery)?);
        self.subqueries.any(value, comparison, (rows, column), self.converter.workspace)
    }
}
