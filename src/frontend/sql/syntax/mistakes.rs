//! Mistakes in an expression that the binder would report without their place.

use datafusion::sql::sqlparser::ast::{DataType, Expr, SetExpr, Spanned};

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
