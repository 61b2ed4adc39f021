//! Shows the binder only the columns that a query names.
//!
//! It copies and checks all columns so far at every join, so unused ones can take most of its time.

use std::any::Any;
use std::convert::Infallible;
use std::ops::ControlFlow;
use std::sync::Arc;

use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::common::Constraints;
use datafusion::logical_expr::{TableScan, TableSource};
use datafusion::sql::sqlparser::ast::{Expr, Query, visit_expressions};
use rustc_hash::FxHashSet;

use super::syntax::name_of;
use super::tables::Source;

/// Some columns of a table.
pub(super) struct Narrowed {
    pub whole: Arc<Source>,
    pub positions: Vec<usize>,
    schema: SchemaRef,
    key: Option<Constraints>,
}

/// All that could be the name of a column.
pub(super) fn names_in(query: &Query) -> FxHashSet<String> {
    let mut names = FxHashSet::default();
    let ControlFlow::Continue(()) = visit_expressions(query, |expr| {
        match expr {
            Expr::Identifier(name) => _ = names.insert(name_of(name)),
            Expr::CompoundIdentifier(parts) => names.extend(parts.iter().map(name_of)),
            _ => {}
        }
        ControlFlow::<Infallible>::Continue(())
    });
    names
}

impl Narrowed {
    pub fn new(whole: &Arc<Source>, names: &FxHashSet<String>) -> Self {
        let all = whole.schema();
        let named =
            all.fields().iter().enumerate().filter(|(_, field)| names.contains(field.name()));
        let (positions, fields): (Vec<_>, Vec<_>) = named.map(|(at, it)| (at, it.clone())).unzip();
        let key = whole.constraints().and_then(|key| key.project(&positions));
        Self { whole: whole.clone(), positions, schema: Schema::new(fields).into(), key }
    }

    pub fn of(scan: &TableScan) -> Option<&Self> {
        (&*scan.source as &dyn Any).downcast_ref()
    }
}

impl TableSource for Narrowed {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn constraints(&self) -> Option<&Constraints> {
        self.key.as_ref()
    }
}
