//! A table for DataFusion's own planner and Parquet reader.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use datafusion::catalog::TableProvider;
use datafusion::datasource::file_format::parquet::ParquetFormat;
use datafusion::datasource::listing::{
    ListingOptions, ListingTable, ListingTableConfig, ListingTableUrl,
};
use url::Url;

use super::parquet::{Footer, Writer, part_path};
use super::stored::{Stored, shape};
use super::{InFile, cache, fault};
use crate::Result;
use crate::catalog::Table;

/// The same rows and types as [`scan`](super::scan) gives, from the same files where it can.
pub(crate) fn provider(table: &Table) -> Result<Arc<dyn TableProvider>> {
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
    Ok(Arc::new(ListingTable::try_new(config).in_file(&stored.files.root)?))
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
    cache::derived(&stored.files, ("rewritten", shape(table)), build, load)
}
