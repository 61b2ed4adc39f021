//! A table for DataFusion's own planner and Parquet reader.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::{DataFusionError, Result as EngineResult};
use datafusion::datasource::file_format::parquet::ParquetFormat;
use datafusion::datasource::listing::{
    ListingOptions, ListingTable, ListingTableConfig, ListingTableUrl,
};
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown as PushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use url::Url;

use super::cache::shape;
use super::parquet::{Footer, Writer, part_path};
use super::stored::{self, Stored};
use super::{InFile, cache, fault};
use crate::Result;
use crate::catalog::Table;

/// The same rows and types as [`scan`](super::scan) gives, from the same files where it can.
pub(crate) fn provider(table: &Table) -> Result<Arc<dyn TableProvider>> {
    Ok(Arc::new(Provider { schema: stored::schema(table)?, table: table.clone() }))
}

/// Looks at the files only when a query scans them, since a table may have none.
#[derive(Debug)]
struct Provider {
    table: Table,
    schema: SchemaRef,
}

#[async_trait]
impl TableProvider for Provider {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(&self, filters: &[&Expr]) -> EngineResult<Vec<PushDown>> {
        Ok(vec![PushDown::Inexact; filters.len()])
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> EngineResult<Arc<dyn ExecutionPlan>> {
        let files =
            listing(&self.table).map_err(|error| DataFusionError::External(error.into()))?;
        let statistics = session.runtime_env().cache_manager.get_file_statistic_cache();
        files.with_cache(statistics).scan(session, projection, filters, limit).await
    }
}

fn listing(table: &Table) -> Result<ListingTable> {
    let stored = Stored::of(table)?;
    let mut paths: Vec<PathBuf> = stored.parts.iter().map(|part| part.path().to_owned()).collect();
    if paths.is_empty() || !stored.parts.iter().all(|part| part.holds_exactly(&stored.schema)) {
        paths = vec![rewritten(&stored, table)?];
    }
    let url = |path: &PathBuf| {
        let url = Url::from_file_path(std::path::absolute(path).in_file(path)?);
        ListingTableUrl::try_new(url.map_err(|()| fault(path, "it has no URL"))?, None)
            .in_file(path)
    };
    let options = ListingOptions::new(Arc::new(ParquetFormat::new())).with_file_extension("");
    let config =
        ListingTableConfig::new_with_multi_paths(paths.iter().map(url).collect::<Result<_>>()?)
            .with_listing_options(options)
            .with_schema(stored.schema.clone());
    ListingTable::try_new(config).in_file(&stored.files.root)
}

/// A copy with the declared names and types, which DataFusion would match in another way.
fn rewritten(stored: &Stored, table: &Table) -> Result<PathBuf> {
    let build = |folder: &Path| {
        let mut writer = Writer::create(&part_path(folder, 0), stored.schema.clone())?;
        let positions: Vec<usize> = (0..table.columns.len()).collect();
        stored.read(&positions)?.try_for_each(|batch| writer.write(&batch?))?;
        writer.finish()
    };
    let load = |folder: &Path| Footer::read(&part_path(folder, 0)).map(|_| part_path(folder, 0));
    cache::derived(&stored.files, "rewriting", shape(table), build, load)
}
