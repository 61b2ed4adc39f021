//! Batches that hold no more than their own rows.
//!
//! A slice of a batch keeps all the buffers of the whole, and so does a selection of string views.
//! Operators count those buffers against the memory limit, and the network sends them.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, RecordBatch, UInt32Array};
use datafusion::arrow::compute::{cast, take};
use datafusion::arrow::datatypes::{DataType, FieldRef};
use datafusion::common::Result;
use datafusion::execution::TaskContext;
use futures::{StreamExt, TryStreamExt, stream};

use super::custom::{Batches, Body, Custom, Exec, new_batch};
use super::measure::value_bytes;

/// What a row takes beside its value, at most.
const VIEW_BYTES: usize = 16;

/// The same rows, in batches of the session's size that waste at most half of their memory.
pub(crate) fn compacted(input: Exec) -> Exec {
    Custom::exec("Compact", input.properties().clone(), vec![input], Compact)
}

struct Compact;

impl Body for Compact {
    fn run(&self, inputs: &[Exec], stream: usize, context: Arc<TaskContext>) -> Result<Batches> {
        let most_rows = context.session_config().batch_size();
        let copy = |part: RecordBatch| {
            let columns = part.columns().iter().map(compact).collect::<Result<_>>()?;
            new_batch(&part.schema(), columns, part.num_rows())
        };
        let batches = inputs[0].execute(stream, context)?;
        let parts = batches.map_ok(move |batch| stream::iter(slices(batch, most_rows).map(copy)));
        Ok(parts.try_flatten().boxed())
    }
}

pub(crate) fn slices(batch: RecordBatch, most_rows: usize) -> impl Iterator<Item = RecordBatch> {
    let starts = (0..batch.num_rows()).step_by(most_rows);
    starts.map(move |start| batch.slice(start, most_rows.min(batch.num_rows() - start)))
}

pub(crate) fn compact(array: &ArrayRef) -> Result<ArrayRef> {
    let views = if array.data_type().is_primitive() { 0 } else { VIEW_BYTES * array.len() };
    if array.get_buffer_memory_size() <= 2 * (value_bytes(array) + views) {
        return Ok(array.clone());
    }
    let own = take(array, &UInt32Array::from_iter_values(0..array.len() as u32), None)?;
    Ok(cast(&cast(&own, &without_views(array.data_type()))?, array.data_type())?)
}

/// The type in which values cross the network. The transport compacts only the views at the top.
pub(crate) fn for_wire(data_type: &DataType) -> DataType {
    if data_type.is_nested() { without_views(data_type) } else { data_type.clone() }
}

fn without_views(data_type: &DataType) -> DataType {
    let inner = |field: &FieldRef| {
        Arc::new((**field).clone().with_data_type(without_views(field.data_type())))
    };
    match data_type {
        DataType::Utf8View => DataType::LargeUtf8,
        DataType::BinaryView => DataType::LargeBinary,
        DataType::List(item) => DataType::List(inner(item)),
        DataType::LargeList(item) => DataType::LargeList(inner(item)),
        DataType::FixedSizeList(item, size) => DataType::FixedSizeList(inner(item), *size),
        DataType::Map(entry, is_sorted) => DataType::Map(inner(entry), *is_sorted),
        DataType::Struct(members) => DataType::Struct(members.iter().map(inner).collect()),
        other => other.clone(),
    }
}
