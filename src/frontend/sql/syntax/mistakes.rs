//! Mistakes in an expression that the binder would report without their place.

use datafusion::sql::sqlparser::ast::{
    DataType, Expr, Function, FunctionArguments, SetExpr, Spanned,
};

use super::Result;
use super::build::{last_name, value_of};
use crate::error::did_you_mean;
use crate::frontend::sql::{Fault, invalid};

const COMMON_TYPES: [&str; 16] = [
    "bigint",
    "boolean",
    "char",
    "date",
    "decimal",
    "double",
    "float",
    "int",
    "integer",
    "interval",
    "numeric",
    "real",
    "smallint",
    "text",
    "timestamp",
    "varchar",
];

pub(super) fn refuse(expr: &Expr) -> Result<()> {
    match expr {
        Expr::Cast { data_type: DataType::Custom(written, _), .. } => {
            let name = last_name(written);
            let message = format!("there is no type `{name}`{}", did_you_mean(&name, COMMON_TYPES));
            Err(Fault::at(written.span(), invalid(message)))
        }
        Expr::Subquery(subquery) | Expr::InSubquery { subquery, .. } => {
            let SetExpr::Select(select) = &*subquery.body else { return Ok(()) };
            let Some(second) = select.projection.iter().filter_map(value_of).nth(1) else {
                return Ok(());
            };
            Err(Fault::at(second.span(), invalid("this subquery may have only one column")))
        }
        _ => Ok(()),
    }
}

/// The first part of a call that only an aggregate or a window function may have.
pub(super) fn modifier_of(call: &Function) -> Option<String> {
    let (repeats, clause) = match &call.args {
        FunctionArguments::List(list) => (list.duplicate_treatment, list.clauses.first()),
        _ => (None, None),
    };
    let modifiers = [
        repeats.map(|it| it.to_string()),
        clause.map(ToString::to_string),
        call.null_treatment.map(|it| it.to_string()),
        call.within_group.first().map(|_| "WITHIN GROUP".to_owned()),
        call.filter.as_ref().map(|_| "FILTER".to_owned()),
        call.over.as_ref().map(|_| "OVER".to_owned()),
    ];
    modifiers.into_iter().flatten().next()
}

pub(super) fn not_an_aggregate(function: &str, modifier: String) -> crate::Error {
    invalid(format!("`{function}` is not an aggregate function, so it takes no {modifier}"))
}
