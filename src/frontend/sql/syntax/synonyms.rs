//! Other databases' names for functions and types that DataFusion has.

use std::convert::Infallible;
use std::mem::replace;
use std::ops::ControlFlow;

use datafusion::execution::SessionState;
use datafusion::sql::sqlparser::ast::{
    DataType, ExactNumberInfo, Expr, Function, FunctionArguments, Ident, Spanned, TimezoneInfo,
    Value, ValueWithSpan, visit_expressions_mut,
};

use super::Result;
use super::build::{is_aggregate, last_name, parser, plain_arguments};
use super::mistakes::{modifier_of, not_an_aggregate};
use crate::frontend::sql::{Fault, invalid};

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
pub(super) fn respell(expr: &mut Expr, session: &SessionState) -> Result<()> {
    match expr {
        Expr::Cast { data_type, .. } => respell_type(data_type),
        Expr::Function(call) => {
            let (name, span) = (last_name(&call.name), call.name.span());
            if let Some((_, known)) = NAMES.iter().find(|(synonym, _)| *synonym == name) {
                call.name = vec![Ident::with_quote_and_span('"', span, *known)].into();
            } else if let Some(value) =
                expanded(&name, call, session).map_err(|error| Fault::at(span, error))?
            {
                *expr = value;
            }
        }
        _ => {}
    }
    Ok(())
}

fn expanded(name: &str, call: &Function, session: &SessionState) -> crate::Result<Option<Expr>> {
    let (FunctionArguments::List(list), FunctionArguments::None) = (&call.args, &call.parameters)
    else {
        return Ok(None);
    };
    let args = plain_arguments(&list.args).unwrap_or_default();
    let Some(definition) = definition(name, &args)? else { return Ok(None) };
    let mut value = parser(&definition).parse_expr().expect("the template is valid");
    let is_aggregate = is_aggregate(&value, session);
    // It visits operands first, so it does not enter the arguments.
    let ControlFlow::Continue(()) = visit_expressions_mut(&mut value, |part| {
        if let Expr::Value(ValueWithSpan { value: Value::Placeholder(name), .. }) = part {
            let position: usize = name[1..].parse().expect("the template is valid");
            *part = args[position - 1].clone();
        }
        ControlFlow::<Infallible>::Continue(())
    });
    match (&mut value, modifier_of(call)) {
        (Expr::Function(own), _) if is_aggregate => {
            if let FunctionArguments::List(own) = &mut own.args {
                own.duplicate_treatment = list.duplicate_treatment;
                own.clauses.clone_from(&list.clauses);
            }
            let null_treatment = call.null_treatment.or(own.null_treatment);
            let (name, args) = (own.name.clone(), replace(&mut own.args, FunctionArguments::None));
            *own = Function { name, args, null_treatment, ..call.clone() };
        }
        (_, Some(modifier)) => return Err(not_an_aggregate(name, modifier)),
        _ => {}
    }
    Ok(Some(value))
}

fn definition(name: &str, args: &[&Expr]) -> crate::Result<Option<String>> {
    let (count, value) = match DEFINITIONS.iter().find(|(known, ..)| *known == name) {
        Some((_, count, value)) => (*count, (*value).to_owned()),
        None if DATE_PARTS.contains(&name) => (1, format!("date_part('{name}', $1)")),
        None if matches!(name, "date_diff" | "datediff") => match args {
            [unit, _, _] => (3, difference_in(unit)?),
            _ => (3, String::new()),
        },
        None => return Ok(None),
    };
    if args.len() != count {
        let plural = if count == 1 { "" } else { "s" };
        return Err(invalid(format!(
            "`{name}` takes {count} argument{plural}, not {}",
            args.len()
        )));
    }
    Ok(Some(value))
}

fn difference_in(unit: &Expr) -> crate::Result<String> {
    let written = unit.to_string().to_lowercase();
    let name = written.trim_matches('\'').trim_end_matches('s');
    let Some((_, begun)) = UNITS.iter().find(|(known, _)| *known == name) else {
        let known = UNITS.map(|(known, _)| known).join(", ");
        return Err(invalid(format!("`date_diff` cannot count in {unit}, only in {known}")));
    };
    let (start, end) = (begun.replace("$1", "$2"), begun.replace("$1", "$3"));
    Ok(format!("CAST({end} - ({start}) AS BIGINT)"))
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
