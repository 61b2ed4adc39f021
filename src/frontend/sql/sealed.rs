//! Views and WITH queries that are bound once, and then pass for tables.
//!
//! DataFusion walks a plan as a tree. So it would take twice as long for each link of a chain in
//! which a definition uses the one before it twice.

use std::any::Any;
use std::sync::Arc;

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::Result;
use datafusion::logical_expr::{LogicalPlan as Bound, TableScan, TableScanBuilder, TableSource};

pub(super) struct Sealed {
    pub plan: Bound,
    /// Whether its types were found to fit. If not, that is an error only where it is used.
    pub is_coerced: bool,
}

impl Sealed {
    /// A leaf with the plan's columns, and with their functional dependencies.
    pub fn into_scan(self) -> Result<Bound> {
        let projected_schema = self.plan.schema().clone();
        let scan =
            TableScanBuilder::new("sealed", Arc::new(self)).with_projection(Some(Vec::new()));
        Ok(Bound::TableScan(TableScan { projected_schema, projection: None, ..scan.build()? }))
    }

    pub fn of(plan: &Bound) -> Option<&Self> {
        let Bound::TableScan(scan) = plan else { return None };
        (&*scan.source as &dyn Any).downcast_ref()
    }
}

/// The plan that a leaf stands for, or else the plan itself.
pub(super) fn unsealed(plan: &Bound) -> &Bound {
    Sealed::of(plan).map_or(plan, |sealed| &sealed.plan)
}

impl TableSource for Sealed {
    fn schema(&self) -> SchemaRef {
        self.plan.schema().inner().clone()
    }
}
