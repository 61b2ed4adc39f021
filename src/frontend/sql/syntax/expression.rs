//! Measures and respells expressions.

use std::hash::BuildHasher;
use std::mem::{replace, take};
use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{
    BinaryOperator as Op, CastKind, DataType, Expr, Function, FunctionArg, FunctionArgExpr,
    FunctionArgumentClause, FunctionArguments, NamedWindowDefinition, Query, Spanned,
    UnaryOperator, Value, ValueWithSpan, VisitMut, VisitorMut,
};
use rustc_hash::FxBuildHasher;

use super::build::{
    alias, balanced, binary, call, cast, column, empty_query, exists, last_name, name_of, negated,
    null, number, quoted,
};
use super::from::Origin;
use super::mistakes::{modifier_of, not_an_aggregate};
use super::{Reader, Result, Size, mistakes, synonyms, window};
use crate::frontend::sql::bridge::functions::LABEL;
use crate::frontend::sql::tokens::DISTINCT_FROM;
use crate::frontend::sql::{Fault, invalid, limits, unsupported};

/// The binder makes these unsigned, and a decimal of their sum with any other integer.
pub const RANKINGS: [&str; 4] = ["row_number", "rank", "dense_rank", "ntile"];

/// Where the walk stands.
#[derive(Default)]
pub(super) struct Nesting {
    /// The WINDOW clause of this SELECT.
    pub windows: Vec<NamedWindowDefinition>,
    /// For each enclosing expression, whether it evaluates an operand twice.
    enclosing: Vec<bool>,
    doubling: usize,
    /// A subquery that has been read, set aside so that the visitor does not enter it.
    finished: Option<Query>,
}

impl Nesting {
    pub fn is_in_expression(&self) -> bool {
        !self.enclosing.is_empty()
    }
}

impl Reader<'_> {
    /// Reads the expressions within a piece of syntax.
    pub(super) fn expressions(&mut self, syntax: &mut impl VisitMut) -> Result<()> {
        syntax.visit(self).break_value().map_or(Ok(()), Err)
    }

    fn enter_expression(&mut self, expr: &mut Expr) -> Result<()> {
        let mut is_doubling = false;
        synonyms::respell(expr, self.session)?;
        negate_within(expr);
        match expr {
            Expr::Identifier(name) => {
                let found = self.special.iter().rfind(|it| it.name == name_of(name));
                if found.is_some_and(|it| matches!(it.origin, Origin::Ambiguous)) {
                    let error = invalid(format!("column `{}` is ambiguous", name.value));
                    return Err(Fault::at(name.span, error));
                }
            }
            Expr::BinaryOp { left, op: Op::Custom(words), right }
                if words.ends_with(DISTINCT_FROM) =>
            {
                let operands = (replace(left, null().into()), replace(right, null().into()));
                *expr = match words.contains("NOT") {
                    true => Expr::IsNotDistinctFrom(operands.0, operands.1),
                    false => Expr::IsDistinctFrom(operands.0, operands.1),
                };
            }
            // The items of a list in brackets would not see the columns of an enclosing query.
            Expr::Array(list) if !list.elem.is_empty() => {
                *expr = call("make_array", take(&mut list.elem))
            }
            Expr::Lambda(_) | Expr::BinaryOp { op: Op::Arrow, .. } => {
                return Err(Fault::at(expr.span(), unsupported("`->`, as in a lambda function,")));
            }
            Expr::BinaryOp { .. } | Expr::InList { .. } | Expr::InSubquery { .. } => {
                self.respell_rows(expr)?
            }
            Expr::Between { .. } => is_doubling = true,
            Expr::Interval(interval) => {
                interval.leading_precision = None;
                if interval.leading_field.is_some() && is_computed(&interval.value) {
                    let count = replace(&mut *interval.value, number(1));
                    *expr = binary(count, Op::Multiply, replace(expr, null()));
                }
            }
            Expr::Function(function) => is_doubling = self.function(function)?,
            Expr::Value(ValueWithSpan { value: Value::Placeholder(name), span })
                if !name.starts_with('$') =>
            {
                return Err(Fault::at(*span, unsupported(format!("the parameter {name}"))));
            }
            Expr::Collate { .. } => return Err(Fault::at_word("COLLATE", unsupported("COLLATE"))),
            _ => {}
        }
        mistakes::refuse(expr)?;
        self.nesting.enclosing.push(is_doubling);
        self.nesting.doubling += usize::from(is_doubling);
        limits::EXPRESSION_DEPTH.check(self.nesting.enclosing.len())?;
        limits::DOUBLING_DEPTH.check(self.nesting.doubling)?;
        Ok(self.grow(Size { terms: 1, ..Size::default() })?)
    }

    fn leave_expression(&self, expr: &mut Expr) {
        let labelled =
            |expr: &mut Expr, label: u64| call(LABEL, [replace(expr, null()), number(label >> 1)]);
        *expr = match expr {
            Expr::Identifier(name) => {
                match self.special.iter().rfind(|it| it.name == name_of(name)) {
                    Some(merged) => merged.value(),
                    None => return,
                }
            }
            Expr::Function(it)
                if it.over.is_some() && RANKINGS.contains(&&*last_name(&it.name)) =>
            {
                cast(replace(expr, null()), DataType::BigInt(None))
            }
            // A number with an exponent is approximate, and need not fit a decimal.
            Expr::Value(ValueWithSpan { value: Value::Number(digits, _), .. })
                if digits.contains(['e', 'E']) =>
            {
                cast(
                    Expr::value(Value::SingleQuotedString(take(digits))),
                    DataType::DoublePrecision,
                )
            }
            Expr::Cast { kind, data_type, .. } => {
                let label = FxBuildHasher
                    .hash_one((matches!(kind, CastKind::TryCast | CastKind::SafeCast), data_type));
                labelled(expr, label)
            }
            Expr::Subquery(_)
            | Expr::Exists { .. }
            | Expr::InSubquery { .. }
            | Expr::AnyOp { .. }
            | Expr::AllOp { .. } => {
                if let Expr::AnyOp { right, .. } | Expr::AllOp { right, .. } = expr {
                    unlabel(right);
                }
                let label = FxBuildHasher.hash_one(&*expr);
                labelled(expr, label)
            }
            _ => return,
        };
    }

    /// Gives whether the function evaluates an argument twice.
    fn function(&mut self, call: &mut Function) -> Result<bool> {
        let (name, span) = (last_name(&call.name), call.name.span());
        if let Some(window) = call.over.take() {
            call.over = Some(window::spelled_out(window, &self.nesting.windows)?);
        }
        if call.parameters != FunctionArguments::None {
            return Err(Fault::at(span, unsupported("a call with two lists of arguments")));
        }
        let is_scalar = self.session.scalar_functions().contains_key(&name)
            || matches!(&*name, "unnest" | "unnest_outer" | "make_map");
        if let Some(modifier) = modifier_of(call).filter(|_| is_scalar) {
            return Err(Fault::at(span, not_an_aggregate(&name, modifier)));
        }
        let FunctionArguments::List(list) = &mut call.args else { return Ok(false) };
        let is_read = |clause: &&FunctionArgumentClause| {
            matches!(
                clause,
                FunctionArgumentClause::OrderBy(_)
                    | FunctionArgumentClause::IgnoreOrRespectNulls(_)
            )
        };
        if let Some(clause) = list.clauses.iter().find(|clause| !is_read(clause)) {
            return Err(Fault::at(span, unsupported(format!("`{clause}` in a call"))));
        }
        let is_ordered =
            list.clauses.iter().any(|it| matches!(it, FunctionArgumentClause::OrderBy(_)));
        if call.over.is_some() && (is_ordered || !call.within_group.is_empty()) {
            return Err(Fault::at(
                span,
                unsupported("an order within the call of a window function"),
            ));
        }
        // The binder would take the key for the value, and drop the value.
        if let ([value, _, ..], [FunctionArgumentClause::OrderBy(keys)]) =
            (&list.args[..], &list.clauses[..])
            && self
                .session
                .aggregate_functions()
                .get(&name)
                .is_some_and(|it| it.supports_within_group_clause())
            && !value.to_string().eq_ignore_ascii_case(&keys[0].expr.to_string())
        {
            return Err(Fault::at(
                span,
                invalid(format!("`{name}` can be ordered only by its value")),
            ));
        }
        if name == "coalesce" {
            // `coalesce(coalesce(a, b), c)` is `coalesce(a, b, c)`.
            let mut pending: Vec<_> = take(&mut list.args).into_iter().rev().collect();
            while let Some(mut arg) = pending.pop() {
                match &mut arg {
                    FunctionArg::Unnamed(FunctionArgExpr::Expr(Expr::Function(inner)))
                        if last_name(&inner.name) == "coalesce" && modifier_of(inner).is_none() =>
                    {
                        if let FunctionArguments::List(inner) = &mut inner.args {
                            pending.extend(inner.args.drain(..).rev());
                        }
                    }
                    _ => list.args.push(arg),
                }
            }
        }
        Ok(matches!(&*name, "coalesce" | "nvl" | "ifnull" | "nullif"))
    }

    /// Compares rows member by member. As structs, which the binder makes of them, a NULL member
    /// would equal another.
    fn respell_rows(&mut self, expr: &mut Expr) -> Result<()> {
        *expr = match expr {
            Expr::BinaryOp { left, op, right } => match (&**left, &**right) {
                (Expr::Tuple(left), Expr::Tuple(right)) => compare_rows(left, op, right)?,
                _ => return Ok(()),
            },
            Expr::InList { expr: row, list, negated: is_negated } => {
                let Expr::Tuple(row) = &**row else { return Ok(()) };
                limits::TERMS.check(row.len() * list.len())?;
                let equals = |item: &Expr| match item {
                    Expr::Tuple(item) => compare_rows(row, &Op::Eq, item),
                    other => {
                        Err(Fault::at(other.span(), invalid("a row must be compared with a row")))
                    }
                };
                negated(
                    *is_negated,
                    balanced(list.iter().map(equals).collect::<Result<_>>()?, &Op::Or),
                )
            }
            Expr::InSubquery { expr: row, subquery, negated: is_negated } => {
                let Expr::Tuple(row) = &**row else { return Ok(()) };
                let table = self.generate_name("subquery#");
                let names: Vec<_> = row.iter().map(|_| self.generate_name("member#")).collect();
                let members: Vec<_> = names.iter().map(|name| column(&table, name)).collect();
                let alias = alias(&table, names.iter().map(|name| quoted(name)).collect());
                let is_equal = compare_rows(row, &Op::Eq, &members)?;
                let may_be_equal =
                    Expr::IsNotFalse(Box::new(Expr::Nested(Box::new(is_equal.clone()))));
                let [surely, perhaps] = [is_equal, may_be_equal]
                    .map(|test| exists((**subquery).clone(), alias.clone(), test));
                // Either way, a condition needs only the first of the two.
                let [first, second] = match is_negated {
                    true => [perhaps, surely].map(|test| negated(true, test)),
                    false => [surely, perhaps],
                };
                binary(first, Op::Or, binary(second, Op::And, null()))
            }
            _ => return Ok(()),
        };
        Ok(())
    }
}

impl VisitorMut for Reader<'_> {
    type Break = Fault;

    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<Fault> {
        flow(self.query(query))?;
        self.nesting.finished = Some(replace(query, empty_query()));
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, query: &mut Query) -> ControlFlow<Fault> {
        if let Some(finished) = self.nesting.finished.take() {
            *query = finished;
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Fault> {
        flow(self.enter_expression(expr))
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Fault> {
        self.nesting.doubling -= usize::from(self.nesting.enclosing.pop() == Some(true));
        self.leave_expression(expr);
        ControlFlow::Continue(())
    }
}

/// The binder takes the operand of ANY or ALL for a subquery only if it is a bare one.
fn unlabel(expr: &mut Expr) {
    if let Expr::Function(Function { name, args: FunctionArguments::List(list), .. }) = expr
        && last_name(name) == LABEL
        && let FunctionArg::Unnamed(FunctionArgExpr::Expr(value)) = list.args.swap_remove(0)
    {
        *expr = value;
    }
}

/// Spells `NOT ((a, b) IN (...))` as `(a, b) NOT IN (...)`.
fn negate_within(expr: &mut Expr) {
    let Expr::UnaryOp { op: UnaryOperator::Not, expr: operand } = expr else { return };
    let mut operand = &mut **operand;
    while let Expr::Nested(inner) = operand {
        operand = inner;
    }
    if let Expr::InSubquery { expr: row, negated, .. } = operand
        && matches!(**row, Expr::Tuple(_))
    {
        *negated = !*negated;
        *expr = replace(operand, null());
    }
}

fn is_computed(count: &Expr) -> bool {
    !matches!(count, Expr::Value(_) | Expr::UnaryOp { .. } | Expr::BinaryOp { .. })
}

fn flow<T>(result: Result<T>) -> ControlFlow<Fault> {
    result.map_or_else(ControlFlow::Break, |_| ControlFlow::Continue(()))
}

fn compare_rows(left: &[Expr], op: &Op, right: &[Expr]) -> Result<Expr> {
    let refuse = |error| Fault::at(left.first().map_or(null().span(), Spanned::span), error);
    if left.len() != right.len() || left.is_empty() {
        return Err(refuse(invalid("rows of different lengths cannot be compared")));
    }
    let compare = |at: usize, op: &Op| binary(left[at].clone(), op.clone(), right[at].clone());
    let each = || (0..left.len()).map(|at| compare(at, op)).collect();
    let strict = match op {
        Op::Eq => return Ok(balanced(each(), &Op::And)),
        Op::NotEq => return Ok(balanced(each(), &Op::Or)),
        Op::Lt | Op::LtEq => Op::Lt,
        Op::Gt | Op::GtEq => Op::Gt,
        other => return Err(refuse(unsupported(format!("{other} on rows")))),
    };
    let last = left.len() - 1;
    Ok((0..last).rfold(compare(last, op), |later, at| {
        binary(compare(at, &strict), Op::Or, binary(compare(at, &Op::Eq), Op::And, later))
    }))
}
