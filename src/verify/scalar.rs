//! Expressions, and the operators that work on one row at a time.

use super::facts::Var;
use super::node::Check;
use super::rows::Rows;
use super::unfinished::Owed;
use crate::Result;
use crate::plan::{ColumnId, Comparison, DataType, Expr, Literal, SortKey, Unnest};

impl<'a> Check<'a> {
    pub fn filter(&self, condition: &Expr, mut rows: Rows<'a>) -> Result<Rows<'a>> {
        self.check_expr(condition, &DataType::Boolean, &rows)?;
        self.check_volatility(condition, &rows)?;
        let mut unfinished = std::mem::take(&mut rows.unfinished);
        unfinished.retain(|step| !self.cuts_ranks(condition, &step.owed, &rows));
        rows.unfinished = unfinished;
        self.admit(&rows, |owed| matches!(owed, Owed::Merge { .. } | Owed::RankFilter { .. }))?;
        self.assume(condition, &mut rows);
        Ok(rows)
    }

    pub fn project(&self, computed: &[(ColumnId, Expr)], mut rows: Rows<'a>) -> Result<Rows<'a>> {
        let mut added = Vec::with_capacity(computed.len());
        for (column, expr) in computed {
            let data_type = self.data_type(*column)?;
            if let Expr::Column(source) = expr {
                self.expect_type(*source, data_type)?;
                added.push((*column, self.carried(&rows, *source)?));
                continue;
            }
            self.check_expr(expr, data_type, &rows)?;
            self.check_volatility(expr, &rows)?;
            added.push((*column, self.value(expr, &mut rows)));
        }
        rows.columns.extend(added);
        Ok(rows)
    }

    pub fn sort(&self, order: &[SortKey], mut rows: Rows<'a>) -> Result<Rows<'a>> {
        rows.order = self.order(&rows, order)?;
        Ok(rows)
    }

    pub fn unnest(&self, unnest: &Unnest, mut rows: Rows<'a>) -> Result<Rows<'a>> {
        self.admit(&rows, Owed::is_merge)?;
        unnest.elements.iter().try_for_each(|(_, list)| self.var(&rows, *list).map(drop))?;
        rows.multiply();
        unnest.elements.iter().for_each(|(element, _)| _ = rows.add_column(*element));
        Ok(rows)
    }

    /// Checks that an expression reads only values of `input`, and has the expected type.
    pub fn check_expr(&self, expr: &Expr, expected: &DataType, input: &Rows) -> Result<()> {
        columns_of(expr).try_for_each(|column| self.var(input, column).map(drop))?;
        if let Some(fault) = expr.mistyped_operand(&self.plan.columns) {
            return Err(self.refuse(format!("an expression {fault}")));
        }
        match expr.data_type(&self.plan.columns) {
            found if found == *expected => Ok(()),
            found => {
                Err(self
                    .refuse(format!("an expression is of type {found}, and should be {expected}")))
            }
        }
    }

    /// A volatile expression must be evaluated exactly once per row.
    pub fn check_volatility(&self, expr: &Expr, input: &Rows) -> Result<()> {
        if !is_volatile(expr) {
            return Ok(());
        }
        self.forbid_drift(input, "a volatile expression")?;
        self.admit(input, |owed| !owed.is_merge())
    }

    /// Records what follows from a checked condition being true of every row.
    pub fn assume(&self, condition: &Expr, rows: &mut Rows) {
        let mut pending = vec![condition];
        while let Some(part) = pending.pop() {
            match part {
                Expr::And(parts) => pending.extend(parts),
                Expr::Compare(comparison, left, right) => {
                    if *comparison != Comparison::NotDistinct {
                        reject_null(left, rows);
                        reject_null(right, rows);
                    }
                    if matches!(comparison, Comparison::Equal | Comparison::NotDistinct) {
                        self.assume_equal(left, right, rows);
                    }
                }
                Expr::InList(tested, list) => {
                    reject_null(tested, rows);
                    if let [only] = &list[..] {
                        self.assume_equal(tested, only, rows);
                    }
                }
                Expr::IsNull(tested) => {
                    let null = Literal::null(tested.data_type(&self.plan.columns));
                    self.assume_equal(tested, &null.into(), rows);
                }
                Expr::Column(_) => self.assume_equal(part, &true.into(), rows),
                Expr::Not(negated) => match &**negated {
                    Expr::IsNull(tested) => reject_null(tested, rows),
                    Expr::Column(_) => self.assume_equal(negated, &false.into(), rows),
                    _ => {}
                },
                _ => {}
            }
        }
    }

    fn assume_equal(&self, left: &Expr, right: &Expr, rows: &mut Rows) {
        let data_type = left.data_type(&self.plan.columns);
        if data_type.has_exact_equality() && data_type == right.data_type(&self.plan.columns) {
            let (left, right) = (self.value(left, rows), self.value(right, rows));
            rows.facts.equate(left, right);
        }
    }

    /// The variable that holds the value of a checked expression.
    fn value(&self, expr: &Expr, rows: &mut Rows) -> Var {
        let known = match expr {
            Expr::Column(column) => rows.columns.get(column).copied(),
            Expr::Literal(literal) => Some(rows.facts.literal(literal)),
            Expr::Call { function, args, .. } if &**function == "coalesce" => coalesced(args, rows),
            _ => None,
        };
        known.unwrap_or_else(|| {
            let var = rows.hidden_value();
            if let Some(arguments) = self.arguments(expr, rows) {
                rows.facts.determine(arguments, [var]);
            }
            var
        })
    }

    /// The variables of `rows` that an expression reads, if rows that agree on them get one answer.
    /// Floats can agree and still differ, as `0.0` and `-0.0` do.
    pub fn arguments(&self, expr: &Expr, rows: &Rows) -> Option<Vec<Var>> {
        let read =
            columns_of(expr).filter_map(|column| Some((column, *rows.columns.get(&column)?)));
        let exact = read.map(|(column, var)| self.is_exact(column).then_some(var));
        exact.collect::<Option<_>>().filter(|_| !is_volatile(expr))
    }

    pub fn is_exact(&self, column: ColumnId) -> bool {
        self.data_type(column).is_ok_and(DataType::has_exact_equality)
    }
}

pub(super) fn columns_of(expr: &Expr) -> impl Iterator<Item = ColumnId> {
    expr.parts().filter_map(|part| match part {
        Expr::Column(column) => Some(*column),
        _ => None,
    })
}

fn is_volatile(expr: &Expr) -> bool {
    expr.parts().any(|part| matches!(part, Expr::Call { volatile: true, .. }))
}

fn reject_null(mut expr: &Expr, rows: &mut Rows) {
    while let Expr::Cast(source, _) = expr {
        expr = source;
    }
    if let Expr::Column(column) = expr
        && let Some(var) = rows.columns.get(column)
    {
        rows.facts.reject_null(*var);
    }
}

/// The variable for `coalesce` of a full join's left and right key, in either order.
fn coalesced(args: &[Expr], rows: &Rows) -> Option<Var> {
    let [Expr::Column(first), Expr::Column(second)] = args else { return None };
    let (first, second) = (*rows.columns.get(first)?, *rows.columns.get(second)?);
    let are = |left, right| rows.facts.same(left, first) && rows.facts.same(right, second);
    let found =
        rows.coalesced.iter().find(|[left, right, _]| are(*left, *right) || are(*right, *left));
    found.map(|[.., either]| *either)
}
