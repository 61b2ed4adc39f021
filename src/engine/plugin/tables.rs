//! An application's table providers as our tables.

use std::sync::Arc;

use datafusion::catalog::TableProvider;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{
    Constraint, Result as EngineResult, ScalarValue, internal_datafusion_err,
};
use datafusion::datasource::physical_plan::FileScanConfig;
use datafusion::datasource::source::DataSourceExec;
use datafusion::datasource::source_as_provider;
use datafusion::execution::SessionState;
use datafusion::logical_expr::{LogicalPlan, TableScan, TableSource};
use datafusion::physical_plan::statistics::{StatisticsArgs, StatisticsContext};
use datafusion::physical_plan::{ColumnStatistics, ExecutionPlan, ExecutionPlanProperties};

use super::unsupported;
use crate::Result;
use crate::catalog::{Layout, Table, TableColumn};
use crate::frontend::sql::bridge::types::{from_arrow, from_scalar};
use crate::frontend::sql::{refused, table_source};

/// The tables that one query reads. Their names differ.
pub(super) struct Tables(Vec<Known>);

struct Known {
    provider: Arc<dyn TableProvider>,
    table: Arc<Table>,
    /// Whether its rows are those of some files, which workers can share out.
    is_files: bool,
}

impl Tables {
    pub async fn read_by(plan: &LogicalPlan, state: &SessionState) -> Result<Self> {
        let mut scans = Vec::new();
        let note = |part: &LogicalPlan| {
            if let LogicalPlan::TableScan(scan) = part {
                scans.push((scan.table_name.table().to_owned(), source_as_provider(&scan.source)?));
            }
            Ok(TreeNodeRecursion::Continue)
        };
        plan.apply_with_subqueries(note).map_err(refused)?;
        let mut tables = Self(Vec::new());
        for (mut name, provider) in scans {
            if tables.find(&provider).is_none() {
                while tables.0.iter().any(|known| *known.table.name == name) {
                    name.push('\'');
                }
                let known = Known::new(&name, provider, state).await;
                tables.0.push(known.map_err(|error| error.at(format_args!("table `{name}`")))?);
            }
        }
        Ok(tables)
    }

    pub fn has_files(&self) -> bool {
        self.0.iter().any(|known| known.is_files)
    }

    pub fn keep_others_on_one_worker(&mut self) {
        for known in self.0.iter_mut().filter(|known| !known.is_files) {
            Arc::make_mut(&mut known.table).layout = Layout::Single;
        }
    }

    /// What stands for the scan's provider in a plan that `sql` converts.
    pub fn source_for(&self, scan: &TableScan) -> EngineResult<Arc<dyn TableSource>> {
        let known = self.find(&source_as_provider(&scan.source)?);
        let known = known.ok_or_else(|| internal_datafusion_err!("a scan was overlooked"))?;
        Ok(table_source(known.table.clone(), known.provider.schema()))
    }

    pub fn provider_of(&self, table: &Table) -> Result<&Arc<dyn TableProvider>> {
        let known = self.0.iter().find(|known| known.table.name == table.name);
        known.map(|known| &known.provider).ok_or_else(|| unsupported("a table without a provider"))
    }

    fn find(&self, provider: &Arc<dyn TableProvider>) -> Option<&Known> {
        self.0.iter().find(|known| Arc::ptr_eq(&known.provider, provider))
    }
}

impl Known {
    /// Plans a scan of the whole table, which is never run, to learn what it is.
    async fn new(
        name: &str,
        provider: Arc<dyn TableProvider>,
        state: &SessionState,
    ) -> Result<Self> {
        let scan = provider.scan(state, None, &[], None).await.map_err(refused)?;
        if scan.boundedness().is_unbounded() {
            return Err(unsupported("an unbounded source"));
        }
        let statistics = match provider.statistics() {
            Some(statistics) => statistics.into(),
            None => {
                StatisticsContext::new().compute(&*scan, &StatisticsArgs::new()).map_err(refused)?
            }
        };
        let mut table = Table::new(name, Vec::new());
        table.rows = statistics.num_rows.get_value().map(|rows| *rows as f64);
        for (position, field) in provider.schema().fields().iter().enumerate() {
            let mut column = TableColumn::new(field.name(), from_arrow(field.data_type())?);
            column.nullable = field.is_nullable();
            if let Some(known) = statistics.column_statistics.get(position) {
                add_statistics(&mut column, known, table.rows);
            }
            table.columns.push(column);
        }
        // DataFusion does not check a key, but relies on it too.
        for constraint in provider.constraints().iter().flat_map(|all| all.iter()) {
            if let Constraint::PrimaryKey(key) = constraint {
                table.set_primary_key(key.clone());
            }
        }
        Ok(Self { provider, table: table.into(), is_files: files_of(&scan).is_some() })
    }
}

/// The files that a scan reads whole, if that is all that it does.
pub(super) fn files_of(scan: &Arc<dyn ExecutionPlan>) -> Option<&FileScanConfig> {
    let files =
        scan.downcast_ref::<DataSourceExec>()?.data_source().downcast_ref::<FileScanConfig>();
    files.filter(|files| files.limit.is_none())
}

fn add_statistics(column: &mut TableColumn, known: &ColumnStatistics, rows: Option<f64>) {
    let per_row = |total: Option<&usize>| Some(*total? as f64 / rows.filter(|rows| *rows > 0.0)?);
    let bound = |value: Option<&ScalarValue>| {
        from_scalar(value?)
            .ok()
            .filter(|it| it.data_type == column.data_type && it.position().is_some())
    };
    let statistics = &mut column.statistics;
    (statistics.min, statistics.max) =
        (bound(known.min_value.get_value()), bound(known.max_value.get_value()));
    statistics.null_fraction =
        per_row(known.null_count.get_value()).filter(|share| column.nullable && *share <= 1.0);
    statistics.distinct =
        known.distinct_count.get_value().map(|count| (*count as f64).min(rows.unwrap_or(f64::MAX)));
    statistics.width = per_row(known.byte_size.get_value()).filter(|width| *width > 0.0);
}
