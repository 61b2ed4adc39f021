//! Other databases' names for functions and types that DataFusion has.

use std::convert::Infallible;
use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{
    DataType, ExactNumberInfo, Expr, FunctionArguments, Ident, TimezoneInfo, Value, ValueWithSpan,
    visit_expressions_mut,
};

use super::build::{last_name, parser, plain_arguments};

const NAMES: [(&str, &str); 12] = [
    ("approx_count_distinct", "approx_distinct"),
    ("every", "bool_and"),
    ("first", "first_value"),
    ("grouping_id", "grouping"),
    ("last", "last_value"),
    ("list", "array_agg"),
    ("listagg", "string_agg"),
    ("regexp_matches", "regexp_like"),
    ("sign", "signum"),
    ("strftime", "to_char"),
    ("strlen", "octet_length"),
    ("variance", "var_samp"),
];

/// Functions of one argument that are named after a field of `date_part`.
const DATE_PARTS: [&str; 8] =
    ["year", "quarter", "month", "week", "day", "hour", "minute", "epoch"];

/// A function, its number of arguments, and its value.
const DEFINITIONS: [(&str, usize, &str); 14] = [
    ("any_value", 1, "first_value($1) IGNORE NULLS"),
    ("count_if", 1, "count(nullif($1, false))"),
    ("date_add", 2, "($1 + $2)"),
    ("date_sub", 2, "($1 - $2)"),
    ("dayofmonth", 1, "date_part('day', $1)"),
    ("dayofweek", 1, "date_part('dow', $1)"),
    ("dayofyear", 1, "date_part('doy', $1)"),
    ("if", 3, "CASE WHEN $1 THEN $2 ELSE $3 END"),
    ("iif", 3, "CASE WHEN $1 THEN $2 ELSE $3 END"),
    (
        "last_day",
        1,
        "(CAST(date_trunc('month', $1) AS DATE) + INTERVAL '1' MONTH - INTERVAL '1' DAY)",
    ),
    ("mod", 2, "($1 % $2)"),
    ("second", 1, "CAST(date_part('second', $1) AS INT)"),
    ("strptime", 2, "to_timestamp($1, $2)"),
    ("unix_timestamp", 1, "to_unixtime($1)"),
];

/// For the units of `date_diff`, how many have begun by the time `$1`.
const UNITS: [(&str, &str); 7] = [
    ("year", "date_part('year', $1)"),
    ("quarter", "date_part('year', $1) * 4 + date_part('quarter', $1)"),
    ("month", "date_part('year', $1) * 12 + date_part('month', $1)"),
    ("day", "CAST(CAST($1 AS DATE) AS INT)"),
    ("hour", "floor(date_part('epoch', $1) / 3600)"),
    ("minute", "floor(date_part('epoch', $1) / 60)"),
    ("second", "floor(date_part('epoch', $1))"),
];

/// Respells a call or a cast. Anything else stays, for the binder to take or refuse.
pub(super) fn respell(expr: &mut Expr) {
    match expr {
        Expr::Cast { data_type, .. } => respell_type(data_type),
        Expr::Function(call) => {
            let name = last_name(&call.name);
            if let Some((_, known)) = NAMES.iter().find(|(synonym, _)| *synonym == name) {
                let span = call.name.0[0].as_ident().map(|it| it.span);
                let known = Ident::with_quote('"', *known);
                call.name = vec![Ident { span: span.unwrap_or(known.span), ..known }].into();
            } else if let Some(value) = expanded(&name, expr) {
                *expr = value;
            }
        }
        _ => {}
    }
}

fn expanded(name: &str, call: &Expr) -> Option<Expr> {
    let Expr::Function(call) = call else { return None };
    let FunctionArguments::List(list) = &call.args else { return None };
    let args = plain_arguments(&list.args)?;
    let mut value = parser(&definition(name, &args)?).parse_expr().expect("the template is valid");
    match &mut value {
        _ if list.duplicate_treatment.is_some() || !list.clauses.is_empty() => return None,
        Expr::Function(own) => (own.filter, own.over) = (call.filter.clone(), call.over.clone()),
        _ if call.filter.is_some() || call.over.is_some() => return None,
        _ => {}
    }
    // It visits operands first, so it does not enter the arguments.
    let ControlFlow::Continue(()) = visit_expressions_mut(&mut value, |part| {
        if let Expr::Value(ValueWithSpan { value: Value::Placeholder(name), .. }) = part {
            let position: usize = name[1..].parse().expect("the template is valid");
            *part = args[position - 1].clone();
        }
        ControlFlow::<Infallible>::Continue(())
    });
    Some(value)
}

fn definition(name: &str, args: &[&Expr]) -> Option<String> {
    match (name, args) {
        (_, [_]) if DATE_PARTS.contains(&name) => Some(format!("date_part('{name}', $1)")),
        ("date_diff" | "datediff", [unit @ (Expr::Value(_) | Expr::Identifier(_)), _, _]) => {
            let unit = unit.to_string().to_lowercase();
            let unit = unit.trim_matches('\'').trim_end_matches('s');
            let (_, begun) = UNITS.iter().find(|(known, _)| *known == unit)?;
            let (start, end) = (begun.replace("$1", "$2"), begun.replace("$1", "$3"));
            Some(format!("CAST({end} - ({start}) AS BIGINT)"))
        }
        _ => {
            let mut known = DEFINITIONS.iter();
            Some(known.find(|(it, count, _)| (*it, *count) == (name, args.len()))?.2.to_owned())
        }
    }
}

fn respell_type(data_type: &mut DataType) {
    use DataType as T;
    *data_type = match *data_type {
        T::Character(_) | T::CharacterVarying(_) | T::CharVarying(_) | T::Nvarchar(_) => T::Text,
        T::Dec(digits) => T::Decimal(digits),
        T::Datetime(digits) => T::Timestamp(digits, TimezoneInfo::None),
        T::HugeInt => T::Decimal(ExactNumberInfo::Precision(38)),
        T::Int32 | T::MediumInt(_) => T::Int(None),
        T::Int64 | T::Signed | T::SignedInteger => T::BigInt(None),
        T::Float64 | T::Float(ExactNumberInfo::Precision(25..)) => T::DoublePrecision,
        _ => return,
    };
}
