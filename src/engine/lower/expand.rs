//! A copy of each row per grouping set.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, BooleanArray, Int32Array, RecordBatch, new_null_array};
use datafusion::arrow::buffer::BooleanBuffer;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::Result;
use futures::{StreamExt, TryStreamExt, stream};

use super::Lowering;
use super::rows::{Rows, convert};
use crate::engine::runtime::custom::{claiming_nothing, new_batch, per_stream, stream_count};
use crate::plan::{DataType, Expand};

/// Gives the input's columns, the copies, the set's id, and whether the row is present.
struct Expansion {
    schema: SchemaRef,
    /// The position of each copy's source.
    sources: Vec<usize>,
    sets: Vec<Vec<bool>>,
    has_present: bool,
}

impl Lowering<'_> {
    pub(super) fn expand(&self, input: Rows, expand: &Expand) -> Result<Rows> {
        let (copies, sources): (Vec<_>, Vec<_>) = expand.copies.iter().copied().unzip();
        let mut columns = [&input.layout.columns[..], &copies, &[expand.set_id]].concat();
        columns.extend(expand.present);
        let layout = self.layout(&columns)?;
        let expansion = Arc::new(Expansion {
            schema: layout.schema(),
            sources: input.layout.positions(&sources)?,
            sets: expand.sets.clone(),
            has_present: expand.present.is_some(),
        });
        let placeholders = self.placeholders(&input, &expansion)?;
        let properties = claiming_nothing(layout.schema(), stream_count(&input.exec));
        let exec = per_stream("Expand", input.exec, properties, move |_, batches| {
            let expansion = expansion.clone();
            let copied = batches.map_ok(move |batch| {
                let expansion = expansion.clone();
                stream::iter(0..expansion.sets.len())
                    .map(move |set| expansion.copy(&batch, set, true))
            });
            copied.try_flatten().chain(stream::iter(placeholders.clone()).map(Ok)).boxed()
        });
        Ok(Rows { exec, layout })
    }

    /// A row for each set without keys, so that it gives a group even on empty input.
    fn placeholders(&self, input: &Rows, expansion: &Expansion) -> Result<Vec<RecordBatch>> {
        if !expansion.has_present {
            return Ok(Vec::new());
        }
        let fields = &input.layout.fields;
        let mut values: Vec<_> = fields.iter().map(|f| new_null_array(f.data_type(), 1)).collect();
        for &column in &input.layout.columns {
            if self.columns[column].data_type == DataType::State {
                let state = self.job.states.of(column)?;
                for (position, part) in input.layout.place(column)?.zip(&state.empty) {
                    values[position] = convert(&part.to_array()?, fields[position].data_type())?;
                }
            }
        }
        let row = new_batch(&input.layout.schema(), values, 1)?;
        let keyless = (0..expansion.sets.len()).filter(|set| !expansion.sets[*set].contains(&true));
        keyless.map(|set| expansion.copy(&row, set, false)).collect()
    }
}

impl Expansion {
    fn copy(&self, batch: &RecordBatch, set: usize, is_present: bool) -> Result<RecordBatch> {
        let rows = batch.num_rows();
        let mut columns: Vec<ArrayRef> = batch.columns().to_vec();
        for (source, is_held) in self.sources.iter().zip(&self.sets[set]) {
            let source = batch.column(*source);
            columns.push(if *is_held {
                source.clone()
            } else {
                new_null_array(source.data_type(), rows)
            });
        }
        columns.push(Arc::new(Int32Array::from_value(set as i32, rows)));
        if self.has_present {
            let bits = if is_present { BooleanBuffer::new_set } else { BooleanBuffer::new_unset };
            columns.push(Arc::new(BooleanArray::new(bits(rows), None)));
        }
        new_batch(&self.schema, columns, rows)
    }
}
