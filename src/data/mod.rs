//! Tables in files: finding, generating, analysing and reading them.

use std::path::Path;
use std::sync::Arc;

use datafusion::catalog::TableProvider;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::ExecutionPlan;

use crate::Result;
use crate::catalog::{Catalog, Table};

/// What the tables are opened for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// Only planning: built-in tables are not generated.
    Plan,
    /// Running too: built-in tables are generated if need be, and get a `path`.
    Run,
}

/// Opens what `--data` names. Blocks, so call it outside the async runtime.
pub(crate) fn open(_source: &str, _purpose: Purpose) -> Result<Catalog> {
    todo!()
}

/// Reads a text file, whatever its encoding and line ends.
pub(crate) fn read_text(_path: &Path) -> Result<String> {
    todo!()
}

/// One of several even, disjoint shares of a table's rows.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Share {
    pub index: usize,
    pub of: usize,
}

/// Reads the columns at `positions` of a share of `table`, in exactly `streams` partitions.
///
/// `hint` is a condition on the table's whole schema. Rows that fail it may be skipped, or not.
pub(crate) fn scan(
    _table: &Table,
    _positions: &[usize],
    _hint: Option<Arc<dyn PhysicalExpr>>,
    _share: Share,
    _streams: usize,
) -> Result<Arc<dyn ExecutionPlan>> {
    todo!()
}

/// The same files and types as a table for DataFusion's own planner.
pub(crate) fn provider(_table: &Table) -> Result<Arc<dyn TableProvider>> {
    todo!()
}

/// A digest of a table's files, equal on two machines that see the same.
pub(crate) fn fingerprint(_table: &Table) -> Result<u64> {
    todo!()
}
