//! The dialect, and the functions that a query may call.

use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::prelude::SessionConfig;

use super::functions::single_value;

/// How deep the parser lets brackets and subqueries nest.
const PARSER_DEPTH: usize = 256;

/// A session with our dialect and every built-in function, but no tables.
///
/// Whatever runs SQL on DataFusion for comparison must start from it, or it reads the same text
/// differently.
pub(crate) fn session_state() -> SessionState {
    let mut config =
        SessionConfig::new().set_usize("datafusion.sql_parser.recursion_limit", PARSER_DEPTH);
    // In SQL `0.06 + 0.01` is exactly `0.07`. As doubles it is less.
    config.options_mut().sql_parser.parse_float_as_decimal = true;
    let mut builder = SessionStateBuilder::new().with_config(config).with_default_features();
    builder.scalar_functions().get_or_insert_default().push(single_value().into());
    builder.build()
}
