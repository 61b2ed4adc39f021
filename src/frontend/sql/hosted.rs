//! Converts a plan that an application's own session has bound.

use std::sync::Arc;

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::execution::SessionState;
use datafusion::logical_expr::{LogicalPlan as Bound, TableSource};

use super::constants::Constants;
use super::convert::convert;
use super::tables::Source;
use crate::Result;
use crate::catalog::Table;
use crate::optimizer::normalize::Rows;
use crate::optimizer::normalize::tree::{Root, Workspace};
use crate::plan::LogicalPlan;

/// What a scan in such a plan must read.
pub(crate) fn table_source(table: Arc<Table>, schema: SchemaRef) -> Arc<dyn TableSource> {
    Arc::new(Source { table, schema, key: Default::default() })
}

/// The types must have been coerced. An order holds through aliases, as users of data frames expect.
pub(crate) fn plan_bound(bound: &Bound, session: &SessionState) -> Result<LogicalPlan> {
    let constants = Constants::new(session);
    let mut workspace = Workspace::new(&constants);
    let Rows { node, columns, order } = convert(bound, &mut workspace)?;
    let names = bound.schema().fields().iter().map(|field| field.name().clone());
    workspace.finish(
        node,
        Root { columns: names.zip(columns).collect(), order: order.keys, target: None },
    )
}
