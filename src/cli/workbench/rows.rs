//! A result, in a form that another Arrow library reads.

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};
use datafusion::arrow::ipc::writer::StreamWriter;

use crate::cli::failure;
use crate::engine::{Sink, new_batch};
use crate::{Error, Result};

/// The rows of a run, as a stream in Arrow's IPC format.
#[derive(Default)]
pub struct Rows {
    stream: Option<(SchemaRef, StreamWriter<Vec<u8>>)>,
}

impl Rows {
    /// The whole stream, once the run has ended.
    pub fn into_bytes(self) -> Result<Vec<u8>> {
        let (_, writer) = self.stream.ok_or_else(|| failure("nothing has run"))?;
        writer.into_inner().map_err(unwritable)
    }
}

impl Sink for Rows {
    fn start(&mut self, schema: &SchemaRef) -> Result<()> {
        let schema = Schema::new(Vec::from_iter(schema.fields().iter().map(without_views)));
        let writer = StreamWriter::try_new(Vec::new(), &schema).map_err(unwritable)?;
        self.stream = Some((schema.into(), writer));
        Ok(())
    }

    fn batch(&mut self, batch: RecordBatch) -> Result<bool> {
        let (schema, writer) = self.stream.as_mut().expect("a sink is started first");
        let columns = batch.columns().iter().zip(schema.fields());
        let columns = columns.map(|(values, field)| cast(values, field.data_type()));
        let columns = columns.collect::<Result<_, _>>().map_err(unwritable)?;
        let plain = new_batch(schema, columns, batch.num_rows()).map_err(unwritable)?;
        writer.write(&plain).map(|()| true).map_err(unwritable)
    }
}

/// Few kernels of other libraries take views.
fn without_views(field: &FieldRef) -> FieldRef {
    let plain = match field.data_type() {
        DataType::Utf8View => DataType::Utf8,
        DataType::BinaryView => DataType::Binary,
        DataType::List(item) => DataType::List(without_views(item)),
        DataType::LargeList(item) => DataType::LargeList(without_views(item)),
        DataType::FixedSizeList(item, size) => DataType::FixedSizeList(without_views(item), *size),
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(without_views).collect()),
        DataType::Map(entries, is_sorted) => DataType::Map(without_views(entries), *is_sorted),
        _ => return field.clone(),
    };
    Field::clone(field).with_data_type(plain).into()
}

fn unwritable(error: impl std::fmt::Display) -> Error {
    failure(format!("cannot hand over the result: {error}"))
}
