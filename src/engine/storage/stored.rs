//! A table as a list of Parquet files, ready to read.

use std::ops::Range;
use std::sync::{Arc, LazyLock, Mutex, OnceLock, PoisonError};

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{Field, Schema, SchemaRef};
use rustc_hash::FxHashMap;

use super::cache::shape;
use super::files::{Files, hash};
use super::parquet::{Footer, Part};
use super::{InFile, parallel, text};
use crate::Result;
use crate::catalog::Table;
use crate::frontend::sql::bridge::types::to_arrow;

/// How many tables keep their footers in memory.
const REMEMBERED: usize = 256;

/// Rows per batch where no session says otherwise.
const BATCH_ROWS: usize = 8192;

pub(super) struct Stored {
    pub files: Files,
    pub schema: SchemaRef,
    pub parts: Vec<Arc<Part>>,
    fingerprint: OnceLock<Result<u64>>,
    /// The primary key under which the rows have passed their checks.
    checked: OnceLock<Vec<usize>>,
}

/// Adjacent rows of one file.
#[derive(Clone)]
pub(super) struct Run {
    pub part: Arc<Part>,
    pub rows: Range<u64>,
}

pub(super) fn schema(table: &Table) -> Result<SchemaRef> {
    let fields = table
        .columns
        .iter()
        .map(|column| Ok(Field::new(&*column.name, to_arrow(&column.data_type)?, column.nullable)));
    Ok(Arc::new(Schema::new(fields.collect::<Result<Vec<_>>>()?)))
}

impl Stored {
    /// Looks at the files each time, and reads them only if they have changed.
    pub fn of(table: &Table) -> Result<Arc<Self>> {
        static OPENED: LazyLock<Mutex<FxHashMap<u64, Arc<Stored>>>> = LazyLock::new(Mutex::default);
        let opened = || OPENED.lock().unwrap_or_else(PoisonError::into_inner);

        let files = Files::of(table)?;
        let key = hash((&files.root, files.version(), shape(table)));
        let known = opened().get(&key).cloned();
        // The cache may be deleted under a running worker.
        let is_whole = |known: &Arc<Self>| known.parts.iter().all(|part| part.path().exists());
        if let Some(known) = known.filter(|known| !files.are_text() || is_whole(known)) {
            return Ok(known);
        }
        let stored = Arc::new(Self::open(files, table)?);
        let mut opened = opened();
        if opened.len() >= REMEMBERED {
            opened.clear();
        }
        opened.insert(key, stored.clone());
        Ok(stored)
    }

    fn open(files: Files, table: &Table) -> Result<Self> {
        let footers = if files.are_text() {
            text::as_parquet(&files, table)?
        } else {
            parallel::map(files.list.len(), |at| Footer::read(&files.list[at].path))?
        };
        let parts = footers.into_iter().zip(&files.list);
        let parts = parts
            .map(|(footer, file)| Part::new(footer, file, table, text::constant).map(Arc::new));
        let parts: Vec<_> = parts.collect::<Result<_>>()?;
        Part::check_columns(&parts, table)?;
        let schema = schema(table)?;
        Ok(Self { files, schema, parts, fingerprint: OnceLock::new(), checked: OnceLock::new() })
    }

    pub fn fingerprint(&self) -> Result<u64> {
        self.fingerprint.get_or_init(|| self.files.fingerprint()).clone()
    }

    pub fn mark_checked(&self, table: &Table) {
        self.checked.get_or_init(|| table.primary_key.clone());
    }

    pub fn is_checked(&self, table: &Table) -> bool {
        self.checked.get() == Some(&table.primary_key)
    }

    pub fn rows(&self) -> u64 {
        self.parts.iter().map(|part| part.rows()).sum()
    }

    /// All rows, as a run for each file.
    pub fn runs(&self) -> Vec<Run> {
        self.parts.iter().map(|part| Run { part: part.clone(), rows: 0..part.rows() }).collect()
    }

    pub fn project(&self, positions: &[usize]) -> Result<SchemaRef> {
        self.schema.project(positions).map(Arc::new).in_file(&self.files.root)
    }

    /// The columns at `positions` of all rows.
    pub fn read(
        &self,
        positions: &[usize],
    ) -> Result<impl Iterator<Item = Result<RecordBatch>> + use<>> {
        Ok(read(self.runs(), positions.into(), self.project(positions)?, BATCH_ROWS))
    }
}

/// Reads runs one after another. It opens each file only when it gets there.
pub(super) fn read(
    runs: Vec<Run>,
    positions: Arc<[usize]>,
    schema: SchemaRef,
    batch_size: usize,
) -> impl Iterator<Item = Result<RecordBatch>> + Send {
    runs.into_iter().filter(|run| !run.rows.is_empty()).flat_map(move |Run { part, rows }| {
        let (batches, error) = match part.read(rows, positions.clone(), schema.clone(), batch_size)
        {
            Ok(batches) => (Some(batches), None),
            Err(error) => (None, Some(Err(error))),
        };
        batches.into_iter().flatten().chain(error)
    })
}
