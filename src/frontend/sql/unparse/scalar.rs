//! Expressions, calls and names as SQL.

use std::sync::LazyLock;

use datafusion::common::Column;
use datafusion::common::ScalarValue;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::execution::SessionState;
use datafusion::logical_expr::{Expr as Df, cast, lit};
use datafusion::sql::sqlparser::ast::Ident;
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

pub(super) fn identifier(name: &str) -> String {
    let is_plain = name.starts_with(|letter: char| letter.is_ascii_lowercase() || letter == '_')
        && name.chars().all(|letter| matches!(letter, 'a'..='z' | '0'..='9' | '_'))
        && ALL_KEYWORDS.binary_search(&&*name.to_uppercase()).is_err();
    if is_plain { name.into() } else { Ident::with_quote('"', name).to_string() }
}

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
    static FUNCTIONS: LazyLock<SessionState> = LazyLock::new(session_state);
    let resolve = |id| {
        let name = column(id).ok_or_else(|| invalid("no input gives a column"))?;
        Ok(Df::Column(Column::new_unqualified(name)))
    };
    with_room_for(4 * expr.parts().count(), || {
        let exported = to_datafusion(expr, columns, &*FUNCTIONS, &resolve).ok()?;
        let typed = exported.transform_up(|part| Ok(with_type(part))).ok()?.data;
        Some(Unparser::new(&Verbatim).expr_to_sql(&typed).ok()?.to_string())
    })
}

/// The unparser writes NULL bare, and a float as what we would read as a decimal.
fn with_type(expr: Df) -> Transformed<Df> {
    match &expr {
        Df::Literal(ScalarValue::Null, _) => Transformed::no(expr),
        Df::Literal(value, _) if value.is_null() => {
            Transformed::yes(cast(expr.clone(), value.data_type()))
        }
        Df::Literal(value, _) if value.data_type().is_floating() => {
            Transformed::yes(cast(lit(value.to_string()), value.data_type()))
        }
        _ => Transformed::no(expr),
    }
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
    let args = if args.is_empty() && function == "count" { "*".into() } else { args.join(", ") };
    let distinct = if distinct { "DISTINCT " } else { "" };
    let mut text = format!("{function}({distinct}{args}{})", order_by(order, input)?);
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
