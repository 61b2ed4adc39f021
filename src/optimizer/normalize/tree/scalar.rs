//! Builds expressions, and answers questions about them.

use rustc_hash::FxHashSet;

use crate::plan::{ColumnId, ColumnSet, Columns, Comparison, DataType, Expr, Literal, Value};

pub fn not(condition: Expr) -> Expr {
    Expr::Not(Box::new(condition))
}

pub fn is_null(value: impl Into<Expr>) -> Expr {
    Expr::IsNull(Box::new(value.into()))
}

pub fn null(data_type: DataType) -> Expr {
    Expr::Literal(Literal::null(data_type))
}

pub fn equal(left: impl Into<Expr>, right: impl Into<Expr>) -> Expr {
    left.into().compare(Comparison::Equal, right)
}

pub fn not_distinct(left: impl Into<Expr>, right: impl Into<Expr>) -> Expr {
    left.into().compare(Comparison::NotDistinct, right)
}

/// The value as the given type.
pub fn cast(value: Expr, data_type: DataType, columns: &Columns) -> Expr {
    match value {
        _ if value.data_type(columns) == data_type => value,
        Expr::Literal(literal) if literal.is_null() => null(data_type),
        _ => Expr::Cast(Box::new(value), data_type),
    }
}

/// The value, fit to be matched by its bits. Adding zero makes `-0.0` the `0.0` that it equals.
pub fn with_plain_zero(value: Expr, columns: &Columns) -> Expr {
    match value.data_type(columns) {
        float @ (DataType::Real | DataType::Double) => {
            let zero = Literal { value: Value::Float(0), data_type: float.clone() };
            Expr::call("+", vec![value, Expr::Literal(zero)], float)
        }
        _ => value,
    }
}

/// The conditions that must all be true for this one to be.
pub fn conjuncts(condition: Expr) -> Vec<Expr> {
    match condition {
        Expr::And(parts) => parts.into_iter().flat_map(conjuncts).collect(),
        Expr::Literal(Literal { value: Value::Boolean(true), .. }) => Vec::new(),
        other => vec![other],
    }
}

pub fn without_repeats(mut conditions: Vec<Expr>) -> Vec<Expr> {
    if conditions.len() > 1 {
        let mut seen = FxHashSet::default();
        conditions.retain(|condition| condition.is_volatile() || seen.insert(condition.clone()));
    }
    conditions
}

pub fn is_never_true(condition: &Expr) -> bool {
    matches!(condition, Expr::Literal(Literal { value: Value::Boolean(false) | Value::Null, .. }))
}

/// The value, but NULL where the guard is not true if it could fail there.
pub fn only_if(guard: Option<Expr>, value: Expr, columns: &Columns) -> Expr {
    let Some(guard) = guard.filter(|_| value.can_fail(columns)) else { return value };
    let data_type = value.data_type(columns);
    Expr::call("case", vec![guard, value], data_type)
}

/// The expression with the first column of each pair replaced by the second.
pub fn renamed(mut expr: Expr, pairs: &[(ColumnId, ColumnId)]) -> Expr {
    let partner = |column| pairs.iter().find(|(old, _)| *old == column).map(|&(_, new)| new.into());
    expr.substitute(&mut { partner });
    expr
}

pub fn columns_of<'a>(exprs: impl IntoIterator<Item = &'a Expr>) -> ColumnSet {
    let mut columns = ColumnSet::default();
    exprs
        .into_iter()
        .for_each(|expr| expr.for_each_column(&mut |column| _ = columns.insert(column)));
    columns
}

pub fn reads_any(expr: &Expr, columns: &ColumnSet) -> bool {
    match expr {
        Expr::Column(column) => columns.contains(*column),
        _ => expr.operands().any(|operand| reads_any(operand, columns)),
    }
}

/// Whether it can be evaluated, at any time and any number of times, from these columns alone.
pub fn depends_only_on(expr: &Expr, columns: &ColumnSet) -> bool {
    match expr {
        Expr::Column(column) => columns.contains(*column),
        Expr::Call { volatile: true, .. } => false,
        _ => expr.operands().all(|operand| depends_only_on(operand, columns)),
    }
}

/// The operands of an equality between something of `left` and something of `right`, in that order.
pub fn equated<'a>(
    condition: &'a Expr,
    left: &ColumnSet,
    right: &ColumnSet,
) -> Option<(Comparison, &'a Expr, &'a Expr)> {
    let Expr::Compare(comparison @ (Comparison::Equal | Comparison::NotDistinct), a, b) = condition
    else {
        return None;
    };
    let is_of = |expr, side| reads_any(expr, side) && depends_only_on(expr, side);
    let mut orders = [(*comparison, &**a, &**b), (*comparison, &**b, &**a)].into_iter();
    orders.find(|(_, a, b)| is_of(a, left) && is_of(b, right))
}

/// The equality in `(a = b) IS NOT FALSE`, which is how `NOT IN` matches rows.
pub fn possibly_equal(condition: &Expr) -> Option<&Expr> {
    let Expr::Not(test) = condition else { return None };
    let Expr::Call { function, args, .. } = &**test else { return None };
    args.first().filter(|it| {
        &**function == "is false" && matches!(it, Expr::Compare(Comparison::Equal, ..))
    })
}

/// How many nodes it has.
pub fn size(expr: &Expr) -> usize {
    1 + expr.operands().map(size).sum::<usize>()
}

/// Whether the condition cannot be true of a row in which each column that is `nulled` is NULL.
pub fn rejects_nulls(condition: &Expr, nulled: &impl Fn(ColumnId) -> bool) -> bool {
    match condition {
        Expr::And(parts) => parts.iter().any(|part| rejects_nulls(part, nulled)),
        Expr::Or(parts) => parts.iter().all(|part| rejects_nulls(part, nulled)),
        Expr::Not(negated) => match &**negated {
            Expr::IsNull(value) => becomes_null(value, nulled),
            other => becomes_null(other, nulled),
        },
        other => becomes_null(other, nulled),
    }
}

/// Whether it is sure to be NULL when each column that is `nulled` is.
pub fn becomes_null(expr: &Expr, nulled: &impl Fn(ColumnId) -> bool) -> bool {
    let is_null = |operand| becomes_null(operand, nulled);
    match expr {
        Expr::Column(column) => nulled(*column),
        Expr::Literal(literal) => literal.is_null(),
        Expr::Compare(Comparison::NotDistinct, ..) | Expr::IsNull(_) => false,
        Expr::Compare(..) | Expr::Not(_) | Expr::Cast(..) => expr.operands().any(is_null),
        Expr::And(parts) | Expr::Or(parts) => parts.iter().all(is_null),
        Expr::InList(value, _) => is_null(value),
        Expr::Call { function, args, .. } => match &**function {
            "+" | "-" | "*" | "/" | "%" | "negate" | "abs" | "like" | "ilike" | "substr"
            | "lower" | "upper" | "date_part" | "try_cast" => args.iter().any(is_null),
            "coalesce" => args.iter().all(is_null),
            _ => false,
        },
    }
}

/// A LIKE pattern whose escape character is the backslash.
pub fn with_backslashes(pattern: &str, escape: char) -> String {
    let (mut characters, mut respelled) = (pattern.chars(), String::new());
    while let Some(character) = characters.next() {
        match character {
            _ if character == escape => {
                respelled.extend(['\\', characters.next().unwrap_or(escape)])
            }
            '\\' => respelled.push_str(r"\\"),
            _ => respelled.push(character),
        }
    }
    respelled
}
