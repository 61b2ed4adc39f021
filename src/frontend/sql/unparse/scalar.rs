//! Expressions, calls and names as SQL.

use std::mem::replace;
use std::ops::ControlFlow;
use std::sync::LazyLock;

use datafusion::arrow::datatypes::{DataType as Arrow, TimeUnit};
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Column, ScalarValue};
use datafusion::execution::SessionState;
use datafusion::functions::core::{arrow_cast, arrow_try_cast};
use datafusion::logical_expr::{Cast, Expr as Df, TryCast, cast, lit};
use datafusion::sql::sqlparser::ast::{self, visit_expressions_mut};
use datafusion::sql::sqlparser::keywords::ALL_KEYWORDS;
use datafusion::sql::unparser::Unparser;
use datafusion::sql::unparser::dialect::Dialect;

use super::block::Block;
use crate::frontend::sql::bridge::expr::to_datafusion;
use crate::frontend::sql::{invalid, session_state};
use crate::plan::{
    ColumnId, Columns, Expr, Frame, FrameBound, FrameUnit, Literal, SortKey, Window,
};
use crate::stack::with_room_for;

/// Any dialect's keyword is quoted, but for `id`, which none reserves.
pub(super) fn identifier(name: &str) -> String {
    let is_plain = name.starts_with(|letter: char| letter.is_ascii_lowercase() || letter == '_')
        && name.chars().all(|letter| matches!(letter, 'a'..='z' | '0'..='9' | '_'))
        && (name == "id" || ALL_KEYWORDS.binary_search(&&*name.to_uppercase()).is_err());
    if is_plain { name.into() } else { quoted(name, "\"") }
}

/// The parser's own printer takes a doubled quote, or one after a backslash, for already escaped.
fn quoted(text: &str, quote: &str) -> String {
    format!("{quote}{}{quote}", text.replace(quote, &quote.repeat(2)))
}

static FUNCTIONS: LazyLock<SessionState> = LazyLock::new(session_state);

/// Columns come to the unparser already spelled.
struct Verbatim;

impl Dialect for Verbatim {
    fn identifier_quote_style(&self, _: &str) -> Option<char> {
        None
    }
}

/// An expression that needs no brackets around it as a condition or a value.
pub(super) fn expression<'a>(
    expr: &Expr,
    columns: &Columns,
    column: &dyn Fn(ColumnId) -> Option<&'a str>,
) -> Option<String> {
    let resolve = |id| {
        let name = column(id).ok_or_else(|| invalid("no input gives a column"))?;
        Ok(Df::Column(Column::new_unqualified(name)))
    };
    with_room_for(4 * expr.parts().count(), || {
        let exported = to_datafusion(expr, columns, &*FUNCTIONS, &resolve).ok()?;
        let typed = exported.transform_up(|part| with_type(part).map(Transformed::yes)).ok()?.data;
        let mut syntax = Unparser::new(&Verbatim).expr_to_sql(&typed).ok()?;
        _ = visit_expressions_mut(&mut syntax, make_unambiguous);
        Some(syntax.to_string())
    })
}

/// The unparser drops the type of a NULL, and the unit and the zone of a time. It writes a float as
/// what we would read as a decimal.
fn with_type(expr: Df) -> datafusion::common::Result<Df> {
    let has_name = |data_type: &Arrow| match data_type {
        Arrow::Timestamp(unit, zone) => *unit == TimeUnit::Nanosecond && zone.is_none(),
        Arrow::Boolean | Arrow::Date32 | Arrow::Interval(_) => true,
        other => other.is_numeric() || other.is_string(),
    };
    let converted = |value, to: Arrow| match has_name(&to) {
        true => cast(value, to),
        false => arrow_cast().call(vec![value, lit(to.to_string())]),
    };
    Ok(match expr {
        Df::Literal(value, _) => match value.data_type() {
            Arrow::Null => lit(value),
            own if value.is_null() => converted(lit(ScalarValue::Null), own),
            own if own.is_floating() => cast(lit(value.to_string()), own),
            own @ (Arrow::Timestamp(_, Some(_)) | Arrow::Duration(_)) => {
                converted(lit(value.cast_to(&Arrow::Int64)?), own)
            }
            _ => lit(value),
        },
        Df::Cast(Cast { expr, field }) => converted(*expr, field.data_type().clone()),
        Df::TryCast(TryCast { expr, field }) if !has_name(field.data_type()) => {
            arrow_try_cast().call(vec![*expr, lit(field.data_type().to_string())])
        }
        other => other,
    })
}

/// The unparser brackets only binary operators.
fn make_unambiguous(expr: &mut ast::Expr) -> ControlFlow<()> {
    use ast::Expr::*;
    let bracket = |expr: &mut ast::Expr| {
        *expr = Nested(replace(expr, ast::Expr::value(ast::Value::Null)).into());
    };
    match expr {
        Value(it) => {
            if let ast::Value::SingleQuotedString(text) = &it.value {
                it.value = ast::Value::Placeholder(quoted(text, "'"));
            }
        }
        UnaryOp { expr: operand, .. } => {
            // Two minus signs would start a comment.
            if !matches!(**operand, Nested(_)) {
                bracket(operand);
            }
            bracket(expr);
        }
        Identifier(_) | Nested(_) | BinaryOp { .. } | Function(_) | Cast { .. } | Case { .. } => {}
        _ => bracket(expr),
    }
    ControlFlow::Continue(())
}

/// The call of an aggregate or a window function.
pub(super) fn call(
    function: &str,
    args: &[Expr],
    (distinct, ignore_nulls): (bool, bool),
    order: &[SortKey],
    filter: Option<ColumnId>,
    input: &Block,
    columns: &Columns,
) -> Option<String> {
    let args = args.iter().map(|arg| input.expr(arg, columns)).collect::<Option<Vec<_>>>()?;
    let (distinct, order) = (if distinct { "DISTINCT " } else { "" }, order_by(order, input)?);
    let own = FUNCTIONS.aggregate_functions().get(function);
    let mut text = match &args[..] {
        [] if function == "count" => "count(*)".into(),
        // Its first argument is the value that it is ordered by.
        [_, rest @ ..]
            if !order.is_empty() && own.is_some_and(|it| it.supports_within_group_clause()) =>
        {
            format!(
                "{function}({distinct}{}) WITHIN GROUP ({})",
                rest.join(", "),
                order.trim_start()
            )
        }
        _ => format!("{function}({distinct}{}{order})", args.join(", ")),
    };
    if let Some(filter) = filter {
        text += &format!(" FILTER (WHERE {})", input.column(filter)?);
    }
    Some(if ignore_nulls { text + " IGNORE NULLS" } else { text })
}

/// The clause with a space before it, or nothing if there are no keys.
pub(super) fn order_by(order: &[SortKey], input: &Block) -> Option<String> {
    let keys = order.iter().map(|key| {
        let direction = if key.descending { " DESC" } else { "" };
        let nulls = if key.nulls_first { "FIRST" } else { "LAST" };
        Some(format!("{}{direction} NULLS {nulls}", input.column(key.column)?))
    });
    let keys = keys.collect::<Option<Vec<_>>>()?;
    Some(if keys.is_empty() { String::new() } else { format!(" ORDER BY {}", keys.join(", ")) })
}

pub(super) fn over(
    window: &Window,
    frame: &Frame,
    input: &Block,
    columns: &Columns,
) -> Option<String> {
    let keys = window.partition.iter().map(|key| input.column(*key)).collect::<Option<Vec<_>>>()?;
    let partition =
        if keys.is_empty() { String::new() } else { format!("PARTITION BY {}", keys.join(", ")) };
    let distance = |distance: &Option<Literal>| match distance {
        None => Some("UNBOUNDED".into()),
        Some(number) if number.point().is_some() => Some(number.to_string()),
        Some(interval) => input.expr(&interval.clone().into(), columns),
    };
    let bound = |bound: &FrameBound| match bound {
        FrameBound::Preceding(it) => Some(distance(it)? + " PRECEDING"),
        FrameBound::CurrentRow => Some("CURRENT ROW".into()),
        FrameBound::Following(it) => Some(distance(it)? + " FOLLOWING"),
    };
    let unit = match frame.unit {
        FrameUnit::Rows => "ROWS",
        FrameUnit::Range => "RANGE",
        FrameUnit::Groups => "GROUPS",
    };
    let (order, start, end) =
        (order_by(&window.order, input)?, bound(&frame.start)?, bound(&frame.end)?);
    Some(format!(
        "OVER ({})",
        format!("{partition}{order} {unit} BETWEEN {start} AND {end}").trim_start()
    ))
}
