//! Writes the TPC-H and TPC-DS tables into the cache, once.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use datafusion::arrow::array::RecordBatchReader;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use tpcdsgen::config::{SessionBuilder, Table as TpcdsTable};
use tpchgen::generators;

use super::cache::shape;
use super::parquet::{Footer, Writer, part_path};
use super::{InFile, Purpose, cache, fault, parallel};
use crate::catalog::{Catalog, Table};
use crate::notice::note;
use crate::{Error, ErrorKind, Result};

/// A table is generated in files of about this many rows, several at a time.
const PART_ROWS: f64 = 1e6;

/// The folder of the cache that holds the generated tables.
const FOLDER: &str = "generated";

/// The largest scale factor that the specifications define.
const MAX_SCALE: f64 = 1e5;

/// Below this, the generator leaves every table empty.
const MIN_TPCDS_SCALE: f64 = 0.001;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Suite {
    Tpch,
    Tpcds,
}

/// The tables generated or found in this process, each as [`promises`] hashes it.
static GENERATED: Mutex<BTreeSet<u64>> = Mutex::new(BTreeSet::new());

/// Whether a generator wrote the table's files, and so keeps its key and NOT NULL.
pub(super) fn vouches_for(table: &Table) -> bool {
    GENERATED.lock().unwrap_or_else(PoisonError::into_inner).contains(&promises(table))
}

fn promises(table: &Table) -> u64 {
    super::files::hash((&table.path, shape(table), &table.primary_key))
}

impl Suite {
    /// Reads `tpch:SF` or `tpcds:SF`. Nothing if `source` has another form.
    pub fn parse(source: &str) -> Result<Option<(Self, f64)>> {
        let Some((name, scale)) = source.split_once(':') else { return Ok(None) };
        let mut suites = [Self::Tpch, Self::Tpcds].into_iter();
        let Some(suite) = suites.find(|suite| suite.name().eq_ignore_ascii_case(name)) else {
            return Ok(None);
        };
        let scale = scale.trim().parse().map_err(|_| {
            let message =
                format!("`{source}` needs a number as its scale factor, as in `{name}:1`");
            Error::new(ErrorKind::Usage, message)
        })?;
        Ok(Some((suite, scale)))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Tpch => "tpch",
            Self::Tpcds => "tpcds",
        }
    }

    /// The statistics are the built-in ones even with files, so that the plans are the same.
    pub fn open(self, scale: f64, purpose: Purpose) -> Result<Catalog> {
        let catalog = match self {
            Self::Tpch => Catalog::tpch(scale)?,
            Self::Tpcds => Catalog::tpcds(scale)?,
        };
        if purpose == Purpose::Plan {
            return Ok(catalog);
        }
        let least = if self == Self::Tpcds { MIN_TPCDS_SCALE } else { 0.0 };
        if !(least..=MAX_SCALE).contains(&scale) {
            let bound =
                if scale < least { format!("below {least}") } else { format!("above {MAX_SCALE}") };
            let message = format!("a scale factor {bound} can be planned but not run");
            return Err(Error::new(ErrorKind::Usage, message));
        }
        let folder = cache::root()?.join(FOLDER).join(format!("{}-{scale}", self.name()));
        let announced = OnceCell::new();
        let generated = |table: &Arc<Table>| {
            let path = folder.join(&*table.name);
            let parts = (table.rows.unwrap_or(1.0) / PART_ROWS).ceil() as usize;
            let build = |partial: &Path| {
                announced.get_or_init(|| {
                    note(format!("generating {}:{scale} in {}", self.name(), folder.display()));
                });
                self.write(table, scale, parts, partial)
            };
            let load = |path: &Path| {
                (0..parts).try_for_each(|part| Footer::read(&part_path(path, part)).map(drop))
            };
            cache::entry(&path, build, load)?;
            let table = Table { path: Some(path), ..Table::clone(table) };
            GENERATED.lock().unwrap_or_else(PoisonError::into_inner).insert(promises(&table));
            Ok(table)
        };
        catalog.tables().iter().map(generated).collect()
    }

    fn write(self, table: &Table, scale: f64, parts: usize, folder: &Path) -> Result<()> {
        let style = ProgressStyle::with_template("{msg:22} {wide_bar} {percent:>3}%");
        let progress = ProgressBar::new(table.rows.unwrap_or(1.0) as u64)
            .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
            .with_message(table.name.to_string())
            .with_finish(ProgressFinish::AndClear);
        let written = parallel::map(parts, |part| {
            let path = part_path(folder, part);
            let batches = self
                .batches(&table.name, scale, part as i32 + 1, parts as i32)
                .ok_or_else(|| fault(&path, format!("cannot generate `{}`", table.name)))?;
            let mut writer = Writer::create(&path, batches.schema())?;
            for batch in batches {
                let batch = batch.in_file(&path)?;
                writer.write(&batch)?;
                progress.inc(batch.num_rows() as u64);
            }
            writer.finish()
        });
        written.map(drop)
    }

    /// The rows of one part of a table. Parts count from 1.
    pub fn batches(
        self,
        table: &str,
        scale: f64,
        part: i32,
        parts: i32,
    ) -> Option<Box<dyn RecordBatchReader>> {
        macro_rules! tpch {
            ($($name:literal $generator:ident $reader:ident,)*) => {
                match table {
                    $($name => Some(Box::new(tpchgen_arrow::$reader::new(
                        generators::$generator::new(scale, part, parts),
                    ))),)*
                    _ => None,
                }
            };
        }
        macro_rules! tpcds {
            ($($name:literal $table:ident $reader:ident,)*) => {{
                let session = SessionBuilder::new().with_scale_factor(scale).build().ok()?;
                match table {
                    $($name => {
                        let rows = session.get_scaling().get_row_count(TpcdsTable::$table);
                        let end = |part: i32| rows * part as u64 / parts as u64;
                        let reader = tpcdsgen_arrow::$reader::new(session);
                        Some(Box::new(reader.with_source_row_range(end(part - 1) + 1, end(part))))
                    })*
                    _ => None,
                }
            }};
        }
        match self {
            Self::Tpch => tpch! {
                "customer" CustomerGenerator CustomerArrow,
                "lineitem" LineItemGenerator LineItemArrow,
                "nation" NationGenerator NationArrow,
                "orders" OrderGenerator OrderArrow,
                "part" PartGenerator PartArrow,
                "partsupp" PartSuppGenerator PartSuppArrow,
                "region" RegionGenerator RegionArrow,
                "supplier" SupplierGenerator SupplierArrow,
            },
            Self::Tpcds => tpcds! {
                "call_center" CallCenter CallCenterArrow,
                "catalog_page" CatalogPage CatalogPageArrow,
                "catalog_returns" CatalogReturns CatalogReturnsArrow,
                "catalog_sales" CatalogSales CatalogSalesArrow,
                "customer" Customer CustomerArrow,
                "customer_address" CustomerAddress CustomerAddressArrow,
                "customer_demographics" CustomerDemographics CustomerDemographicsArrow,
                "date_dim" DateDim DateDimArrow,
                "household_demographics" HouseholdDemographics HouseholdDemographicsArrow,
                "income_band" IncomeBand IncomeBandArrow,
                "inventory" Inventory InventoryArrow,
                "item" Item ItemArrow,
                "promotion" Promotion PromotionArrow,
                "reason" Reason ReasonArrow,
                "ship_mode" ShipMode ShipModeArrow,
                "store" Store StoreArrow,
                "store_returns" StoreReturns StoreReturnsArrow,
                "store_sales" StoreSales StoreSalesArrow,
                "time_dim" TimeDim TimeDimArrow,
                "warehouse" Warehouse WarehouseArrow,
                "web_page" WebPage WebPageArrow,
                "web_returns" WebReturns WebReturnsArrow,
                "web_sales" WebSales WebSalesArrow,
                "web_site" WebSite WebSiteArrow,
            },
        }
    }
}
