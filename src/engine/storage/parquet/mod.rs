//! Parquet files: their footers and columns, and reading and writing their rows.

mod part;
mod prune;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{
    DataType as Arrow, Field, FieldRef, Fields, Schema, SchemaRef, TimeUnit,
};
use datafusion::logical_expr::type_coercion::binary::binary_numeric_coercion;
use datafusion::parquet::arrow::ArrowWriter;
use datafusion::parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use datafusion::parquet::basic::Type;
use datafusion::parquet::file::metadata::{FileMetaData, PageIndexPolicy, ParquetMetaData};
use datafusion::parquet::file::properties::WriterProperties;
use rustc_hash::FxHashMap;

pub(super) use self::part::Part;
use super::cache::unwritable;
use super::files::Files;
use super::names::loose;
use super::{InFile, fault, parallel};
use crate::Result;
use crate::catalog::TableColumn;
use crate::frontend::sql::bridge::types::{FAR_TIMESTAMP, from_arrow, to_arrow};

/// Small enough to skip by statistics, and for a reader that starts inside one to waste little.
const GROUP_ROWS: usize = 128 << 10;
const GROUP_BYTES: usize = 64 << 20;

/// A file's footer, set up to decode text straight into views.
pub(super) struct Footer {
    path: PathBuf,
    metadata: ArrowReaderMetadata,
    /// Whether a reader that goes by the file alone would misread it.
    is_mended: bool,
}

impl Footer {
    pub fn read(path: &Path) -> Result<Self> {
        let options = ArrowReaderOptions::new().with_offset_index_policy(PageIndexPolicy::Optional);
        let metadata = ArrowReaderMetadata::load(&File::open(path).in_file(path)?, options)
            .map_err(|error| fault(path, format!("not a whole Parquet file: {error}")))?;
        let mut footer = Self { path: path.to_owned(), metadata, is_mended: false };
        footer.count_rows()?;
        // If the decoder cannot, the values are cast later.
        _ = footer.decode_as(|_, field| match from_arrow(field.data_type()) {
            Ok(crate::plan::DataType::Varchar) => Some(Arrow::Utf8View),
            _ => None,
        });
        footer.widen_int96(|_, field| field.data_type().is_nested())?;
        Ok(footer)
    }

    /// The row groups say how many rows there are. The decoder would go by the file's total.
    fn count_rows(&mut self) -> Result<()> {
        let (stored, mut rows) = (self.metadata.metadata(), 0i64);
        for (at, group) in stored.row_groups().iter().enumerate() {
            let count = group.num_rows();
            let mut flat =
                group.columns().iter().filter(|it| it.column_descr().max_rep_level() == 0);
            if count < 0 || flat.any(|column| column.num_values() != count) {
                let cause = format!("row group {at} claims {count} rows, unlike its columns");
                return Err(fault(&self.path, format!("the footer is damaged: {cause}")));
            }
            rows = rows.saturating_add(count);
        }
        let file = stored.file_metadata();
        if file.num_rows() != rows {
            let file = FileMetaData::new(
                file.version(),
                rows,
                file.created_by().map(str::to_owned),
                file.key_value_metadata().cloned(),
                file.schema_descr_ptr(),
                file.column_orders().cloned(),
            );
            let mended = Arc::new(ParquetMetaData::new(file, stored.row_groups().to_vec()));
            self.metadata = ArrowReaderMetadata::try_new(mended, ArrowReaderOptions::new())
                .in_file(&self.path)?;
            self.is_mended = true;
        }
        Ok(())
    }

    /// Decodes the chosen fields' INT96 timestamps as microseconds. As nanoseconds, a far year wraps.
    fn widen_int96(&mut self, is_chosen: impl Fn(usize, &Field) -> bool) -> Result<()> {
        let (leaves, schema) = (self.metadata.parquet_schema(), self.metadata.schema().clone());
        let mut is_int96 = leaves.columns().iter().map(|it| it.physical_type() == Type::INT96);
        let widened: Vec<_> =
            schema.fields().iter().map(|it| in_microseconds(it, &mut is_int96)).collect();
        let differs = |at: usize, field: &Field| *widened[at] != *field && is_chosen(at, field);
        if schema.fields().iter().enumerate().any(|(at, field)| differs(at, field)) {
            self.decode_as(|at, field| {
                differs(at, field).then(|| widened[at].data_type().clone())
            })?;
            self.is_mended = true;
        }
        Ok(())
    }

    fn decode_as(&mut self, retyped: impl Fn(usize, &Field) -> Option<Arrow>) -> Result<()> {
        let fields = self.fields().iter().enumerate().map(|(at, field)| match retyped(at, field) {
            Some(other) => Field::clone(field).with_data_type(other).into(),
            None => field.clone(),
        });
        let options =
            ArrowReaderOptions::new().with_schema(Schema::new(Fields::from_iter(fields)).into());
        self.metadata = ArrowReaderMetadata::try_new(self.metadata.metadata().clone(), options)
            .in_file(&self.path)?;
        Ok(())
    }

    fn fields(&self) -> &Fields {
        self.metadata.schema().fields()
    }
}

/// `is_int96` has an item for each leaf of the field, in order.
fn in_microseconds(field: &FieldRef, is_int96: &mut dyn Iterator<Item = bool>) -> FieldRef {
    let mut part = |part: &FieldRef| in_microseconds(part, is_int96);
    let data_type = match field.data_type() {
        Arrow::List(item) => Arrow::List(part(item)),
        Arrow::LargeList(item) => Arrow::LargeList(part(item)),
        Arrow::FixedSizeList(item, length) => Arrow::FixedSizeList(part(item), *length),
        Arrow::Map(entries, is_sorted) => Arrow::Map(part(entries), *is_sorted),
        Arrow::Struct(members) => Arrow::Struct(members.iter().map(part).collect()),
        leaf => match (is_int96.next(), leaf) {
            (Some(true), Arrow::Timestamp(TimeUnit::Nanosecond, None)) => FAR_TIMESTAMP,
            _ => leaf.clone(),
        },
    };
    Field::clone(field).with_data_type(data_type).into()
}

/// Every column that any of the files has, in a type that holds the values of all.
pub(super) fn columns(files: &Files) -> Result<Vec<TableColumn>> {
    let footers = parallel::map(files.list.len(), |at| Footer::read(&files.list[at].path))?;
    // Each column, and how many files have it without NULL.
    let mut columns: Vec<(Field, usize)> = Vec::new();
    let mut positions = FxHashMap::default();
    for footer in &footers {
        let earlier = columns.len();
        for field in footer.fields() {
            let arrow = to_arrow(&from_arrow(field.data_type()).in_file(&footer.path)?)?;
            let known = positions.get(field.name()).or_else(|| positions.get(&loose(field.name())));
            let at = known.copied().filter(|at| *at < earlier).unwrap_or(columns.len());
            if at == columns.len() {
                if columns[earlier..].iter().any(|(other, _)| other.name() == field.name()) {
                    let cause = format!("two columns are named `{}`", field.name());
                    return Err(fault(&footer.path, cause));
                }
                positions.insert(field.name().clone(), at);
                positions.entry(loose(field.name())).or_insert(at);
                columns.push((Field::new(field.name(), arrow.clone(), true), 0));
            }
            let (column, required) = &mut columns[at];
            let common = common_type(column.data_type(), &arrow).ok_or_else(|| {
                let (name, other) = (field.name(), column.data_type());
                let cause = format!("column `{name}` is {arrow} here and {other} in earlier files");
                fault(&footer.path, format!("{cause}; give its type in schema.sql"))
            })?;
            column.set_data_type(common);
            *required += usize::from(!field.is_nullable());
        }
    }
    let column = |(field, required): (Field, usize)| {
        // A column that has only ever held NULL has no type of its own.
        let arrow = if field.data_type().is_null() { &Arrow::Utf8View } else { field.data_type() };
        let column = TableColumn::new(field.name(), from_arrow(arrow)?);
        Ok(TableColumn { nullable: required < footers.len(), ..column })
    };
    columns.into_iter().map(column).collect()
}

fn common_type(left: &Arrow, right: &Arrow) -> Option<Arrow> {
    match (left, right) {
        (Arrow::Null, other) | (other, Arrow::Null) => Some(other.clone()),
        _ if left == right => Some(left.clone()),
        (Arrow::Timestamp(_, None), Arrow::Timestamp(_, None)) => {
            Some(Arrow::Timestamp(TimeUnit::Nanosecond, None))
        }
        _ => binary_numeric_coercion(left, right),
    }
}

/// The name of one of the files that we write into a folder.
pub(super) fn part_path(folder: &Path, part: usize) -> PathBuf {
    folder.join(format!("part-{part:06}.parquet"))
}

/// Writes a file for the cache. It is not compressed, since it is read far more often than moved.
pub(super) struct Writer {
    path: PathBuf,
    writer: ArrowWriter<File>,
}

impl Writer {
    pub fn create(path: &Path, schema: SchemaRef) -> Result<Self> {
        let properties = WriterProperties::builder()
            .set_max_row_group_row_count(Some(GROUP_ROWS))
            .set_max_row_group_bytes(Some(GROUP_BYTES))
            // Values that overflow a small dictionary decode faster without one.
            .set_dictionary_page_size_limit(128 << 10)
            .build();
        let file = File::create(path).map_err(|error| unwritable(path, error))?;
        let writer = ArrowWriter::try_new(file, schema, Some(properties)).in_file(path)?;
        Ok(Self { path: path.to_owned(), writer })
    }

    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.writer.write(batch).map_err(|error| unwritable(&self.path, error))
    }

    pub fn finish(self) -> Result<()> {
        self.writer.close().map(drop).map_err(|error| unwritable(&self.path, error))
    }
}
