//! Expressions in their place: what their columns mean, and the subqueries that they hold.

use datafusion::common::tree_node::TreeNode;
use datafusion::common::{Column, DFSchema};
use datafusion::logical_expr::expr::{SetComparison, SetQuantifier};
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{self as df, Expr as Df};

use super::{Converter, Names};
use crate::Result;
use crate::plan::{ColumnId, ColumnSet, Columns, Comparison, DataType, Expr};
use crate::sql::decorrelate::{Subquery, SubqueryKind, checked_on_use};
use crate::sql::expr::{Scope, comparison_of, from_datafusion};
use crate::sql::tree::scalar::{cast, columns_of, conjuncts, is_never_true, not, null};
use crate::sql::tree::{Node, Op};
use crate::sql::{invalid, refused, unsupported};

/// A condition whose subqueries are not yet joined to anything.
pub(super) struct Condition {
    pub conjuncts: Vec<Expr>,
    pub subqueries: Vec<Subquery>,
}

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
            subqueries: Vec::new(),
            has_guards: false,
        };
        let exprs = exprs.into_iter().map(|expr| place.convert(expr)).collect::<Result<_>>()?;
        let subqueries = place.subqueries;
        Ok((self.join_subqueries(node, subqueries)?, exprs))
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

    fn join_subqueries(&mut self, node: Node, subqueries: Vec<Subquery>) -> Result<Node> {
        subqueries
            .into_iter()
            .try_fold(node, |node, subquery| subquery.join_to(node, self.workspace))
    }

    /// Plain conditions go first, so that a subquery that needs the outer values gets few.
    pub(super) fn filter(&mut self, node: Node, conditions: Vec<Condition>) -> Result<Node> {
        let (mut plain, mut nested, mut subqueries) = (Vec::new(), Vec::new(), Vec::new());
        for condition in conditions {
            if condition.subqueries.is_empty() { &mut plain } else { &mut nested }
                .extend(condition.conjuncts);
            subqueries.extend(condition.subqueries);
        }
        Ok(self.join_subqueries(node.filter(plain), subqueries)?.filter(nested))
    }

    /// Converts each conjunct of a predicate.
    pub(super) fn conditions(&mut self, names: &[Names], predicate: &Df) -> Result<Vec<Condition>> {
        let convert = |conjunct| {
            let mut place =
                Place { converter: self, names, subqueries: Vec::new(), has_guards: false };
            let (expr, subqueries) = (place.convert(conjunct)?, place.subqueries);
            let expr = without_unknowns(cast(expr, DataType::Boolean, &self.workspace.columns));
            let mut three_valued = ColumnSet::default();
            tested_for_unknown(&expr, &mut three_valued);
            subqueries.iter().for_each(|subquery| three_valued.add_all(&subquery.outer_columns()));
            let subqueries = subqueries.into_iter().map(|it| it.into_condition(&three_valued));
            Ok(Condition { conjuncts: conjuncts(expr), subqueries: subqueries.collect() })
        };
        split_conjunction(predicate).into_iter().map(convert).collect()
    }
}

/// The same test, with false for each constant NULL that can only keep it from being true.
fn without_unknowns(condition: Expr) -> Expr {
    let each = |parts: Vec<Expr>| parts.into_iter().map(without_unknowns);
    match condition {
        Expr::And(parts) => match each(parts).collect::<Vec<_>>() {
            parts if parts.iter().any(is_never_true) => false.into(),
            parts => Expr::And(parts),
        },
        Expr::Or(parts) => {
            match each(parts).filter(|part| !is_never_true(part)).collect::<Vec<_>>() {
                mut parts if parts.len() < 2 => parts.pop().unwrap_or(false.into()),
                parts => Expr::Or(parts),
            }
        }
        other => other,
    }
}

/// Finds the columns for which it matters to the condition's truth whether they are false or NULL.
fn tested_for_unknown(condition: &Expr, found: &mut ColumnSet) {
    match condition {
        Expr::Column(_) => {}
        Expr::And(parts) | Expr::Or(parts) => {
            parts.iter().for_each(|part| tested_for_unknown(part, found))
        }
        other => found.add_all(&columns_of([other])),
    }
}

struct Place<'p, 'a, 'w> {
    converter: &'p mut Converter<'a, 'w>,
    names: &'p [Names],
    subqueries: Vec<Subquery>,
    /// Whether the expression may leave a part of itself unevaluated.
    has_guards: bool,
}

impl Scope for Place<'_, '_, '_> {
    fn columns(&self) -> &Columns {
        &self.converter.workspace.columns
    }

    fn once(&mut self, value: Expr) -> Expr {
        if !value.is_volatile() {
            return value;
        }
        // It is a subquery of one row, which reads whatever the value does.
        let (row, column) = self.converter.workspace.compute_one(Node::unit(), value);
        self.defer(row, SubqueryKind::PerRow, column)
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
                let mark = self.converter.workspace.new_column("exists", DataType::Boolean);
                let found = self.defer(rows, SubqueryKind::Exists { mark }, mark);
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
                let is_evaluated_for_all = !self.has_guards && rows.free_columns().is_empty();
                if is_evaluated_for_all || rows.is_at_most_one_row() {
                    return Ok(self.defer(rows, SubqueryKind::Scalar, column));
                }
                let (rows, value) = checked_on_use(rows, column, self.converter.workspace);
                self.subqueries.push(Subquery { rows, kind: SubqueryKind::Scalar });
                Ok(value)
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

    /// Notes a subquery to join, and gives the column that then holds its result.
    fn defer(&mut self, rows: Node, kind: SubqueryKind, result: ColumnId) -> Expr {
        self.subqueries.push(Subquery { rows, kind });
        result.into()
    }

    /// Whether the comparison holds between a value and any row of a subquery.
    fn any(&mut self, value: &Df, comparison: Comparison, subquery: &df::Subquery) -> Result<Expr> {
        let (value, (rows, column)) = (self.convert(value)?, self.column_of(subquery)?);
        let value = self.once(value);
        let workspace = &mut *self.converter.workspace;
        let data_type = workspace.type_of(column);
        let value = cast(value, data_type.clone(), &workspace.columns);
        let extremes: &[&str] = match comparison {
            Comparison::Equal => {
                let mark = workspace.new_column("in", DataType::Boolean);
                return Ok(self.defer(rows, SubqueryKind::In { value, column, mark }, mark));
            }
            Comparison::Less | Comparison::LessOrEqual => &["max"],
            Comparison::Greater | Comparison::GreaterOrEqual => &["min"],
            Comparison::NotEqual => &["min", "max"],
            Comparison::NotDistinct => return Err(unsupported("IS NOT DISTINCT FROM ANY")),
        };
        // If it holds for any value, it holds for an extreme. Failing that, a NULL leaves it unknown.
        let mut calls = vec![
            workspace.call("count", Vec::new(), DataType::BigInt),
            workspace.call("count", vec![column.into()], DataType::BigInt),
        ];
        calls.extend(
            extremes
                .iter()
                .map(|name| workspace.call(name, vec![column.into()], data_type.clone())),
        );
        let (all, known) = (Expr::from(calls[0].output), Expr::from(calls[1].output));
        let has_null = known.compare(Comparison::Less, all.clone());
        let mut cases: Vec<_> =
            calls[2..].iter().map(|call| value.clone().compare(comparison, call.output)).collect();
        cases.push(Expr::And(vec![has_null, null(DataType::Boolean)]));
        let holds = Expr::And(vec![all.compare(Comparison::Greater, 0i64), Expr::Or(cases)]);
        let (row, holds) =
            workspace.compute_one(rows.then(Op::Aggregate { keys: Vec::new(), calls }), holds);
        Ok(self.defer(row, SubqueryKind::Scalar, holds))
    }
}
