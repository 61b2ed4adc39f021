//! The dialect, and the functions that a query may call.

use std::sync::Arc;

use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::prelude::SessionConfig;

use super::arithmetic::Arithmetic;
use super::functions::single_value;
use super::intervals;
use crate::frontend::sql::limits;

/// A session with our dialect and every built-in function, but no tables.
///
/// Whatever runs SQL on DataFusion for comparison must start from it, or it reads the same text
/// differently.
pub(crate) fn session_state() -> SessionState {
    let mut config = SessionConfig::new()
        .set_usize("datafusion.sql_parser.recursion_limit", limits::NESTING.most);
    // In SQL `0.06 + 0.01` is exactly `0.07`. As doubles it is less.
    config.options_mut().sql_parser.parse_float_as_decimal = true;
    let mut builder = SessionStateBuilder::new().with_config(config).with_default_features();
    let own = [single_value(), intervals::length(), intervals::multiple()];
    builder.scalar_functions().get_or_insert_default().extend(own.map(Arc::new));
    builder.expr_planners().get_or_insert_default().insert(0, Arc::new(Arithmetic));
    builder.build()
}
