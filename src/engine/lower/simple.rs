//! The operators that take a few lines each.

use std::sync::Arc;

use datafusion::arrow::array::{Array, RecordBatch, new_empty_array, new_null_array};
use datafusion::arrow::compute::concat;
use datafusion::arrow::datatypes::{DataType as ArrowType, Field, Schema};
use datafusion::common::{Result, UnnestOptions, exec_err};
use datafusion::physical_plan::filter::FilterExecBuilder;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::union::UnionExec;
use datafusion::physical_plan::unnest::{ListUnnest, UnnestExec};
use futures::{StreamExt, TryStreamExt, stream};
use rustc_hash::FxHashMap;

use super::Lowering;
use super::guard::guarded_condition;
use super::rows::{Rows, convert, name};
use crate::engine::runtime::custom::{
    Exec, new_batch, per_batch, per_stream, source, stream_count,
};
use crate::plan::{ColumnId, DataType, Expr, Union, Unnest, Values};

impl Lowering<'_> {
    pub(super) fn filter(
        &self,
        input: Rows,
        condition: &Expr,
        wanted: &[ColumnId],
    ) -> Result<Rows> {
        let condition =
            self.expressions(&input.layout)?(&guarded_condition(condition, &self.columns))?;
        let filter = FilterExecBuilder::new(condition, input.exec)
            .apply_projection(Some(input.layout.positions(wanted)?))?;
        self.rows(Arc::new(filter.build()?), wanted)
    }

    pub(super) fn project(
        &self,
        input: Rows,
        computed: &[(ColumnId, Expr)],
        wanted: &[ColumnId],
    ) -> Result<Rows> {
        let computed: FxHashMap<_, _> = computed.iter().map(|(id, value)| (*id, value)).collect();
        let translate = self.expressions(&input.layout)?;
        let mut values = Vec::new();
        for column in wanted {
            match computed.get(column).copied().unwrap_or(&Expr::Column(*column)) {
                Expr::Column(source) => {
                    values.extend(input.layout.place(*source)?.map(|position| input.at(position)));
                }
                value => values.push(translate(value)?),
            }
        }
        let layout = self.layout(wanted)?;
        let named = values.into_iter().zip(layout.fields.iter().map(|field| field.name().clone()));
        Ok(Rows { exec: Arc::new(ProjectionExec::try_new(named, input.exec.clone())?), layout })
    }

    /// Adds a scratch column that holds a condition's value.
    pub(super) fn with_flag(&mut self, rows: Rows, value: Expr) -> Result<(Rows, ColumnId)> {
        let flag = self.scratch_column(DataType::Boolean);
        let wanted = [&rows.layout.columns[..], &[flag]].concat();
        Ok((self.settle(self.project(rows, &[(flag, value)], &wanted)?)?, flag))
    }

    pub(super) fn values(&self, values: &Values) -> Result<Rows> {
        if !values.rows.is_empty() {
            self.require_one_task("a list of values")?;
        }
        let (nothing, layout) = (self.layout(&[])?, self.layout(&values.columns)?);
        let translate = self.expressions(&nothing)?;
        let one_row = new_batch(&nothing.schema(), Vec::new(), 1)?;
        let mut columns = Vec::new();
        for (position, field) in layout.fields.iter().enumerate() {
            let mut cells = vec![new_empty_array(field.data_type())];
            for row in &values.rows {
                let cell = translate(&row[position])?.evaluate(&one_row)?.into_array(1)?;
                cells.push(convert(&cell, field.data_type())?);
            }
            columns.push(concat(&cells.iter().map(AsRef::as_ref).collect::<Vec<&dyn Array>>())?);
        }
        let batch = new_batch(&layout.schema(), columns, values.rows.len())?;
        let open = move |_, _| stream::iter([Ok(batch.clone())]).boxed();
        Ok(Rows { exec: source("Values", layout.schema(), 1, open), layout })
    }

    pub(super) fn union(
        &self,
        inputs: Vec<Rows>,
        union: &Union,
        wanted: &[ColumnId],
    ) -> Result<Rows> {
        let kept: Vec<_> = (0..union.columns.len())
            .filter(|index| wanted.contains(&union.columns[*index]))
            .collect();
        let layout = self.layout(&kept.iter().map(|i| union.columns[*i]).collect::<Vec<_>>())?;
        let branches = inputs.into_iter().zip(&union.sources).map(|(input, sources)| {
            let sources: Vec<_> = kept.iter().map(|index| sources[*index]).collect();
            renamed(&input, &sources, layout.schema())
        });
        let rows = Rows { exec: UnionExec::try_new(branches.collect::<Result<_>>()?)?, layout };
        if union.concatenates {
            self.local_exchange(rows, &crate::plan::ExchangeKind::Gather)
        } else {
            Ok(rows)
        }
    }

    pub(super) fn unnest(&self, input: Rows, unnest: &Unnest, wanted: &[ColumnId]) -> Result<Rows> {
        // The engine replaces a list by its elements, so it gets a copy of each.
        let (elements, lists): (Vec<_>, Vec<_>) = unnest.elements.iter().copied().unzip();
        // It repeats every other column for each element, so a long list must not be among those.
        let mut passed = input.layout.columns.clone();
        passed.retain(|column| wanted.contains(column));
        let (passed, mut before) = (&passed[..], self.layout(&passed)?.fields);
        let mut after = before.clone();
        let mut targets = Vec::new();
        for (element, list) in &unnest.elements {
            let list = input.layout.fields[input.layout.place(*list)?.start].data_type();
            let (ArrowType::List(item)
            | ArrowType::LargeList(item)
            | ArrowType::FixedSizeList(item, _)) = list
            else {
                return exec_err!("only a list can be unnested, not {list}");
            };
            targets.push(ListUnnest { index_in_input_schema: before.len(), depth: 1 });
            before.push(Field::new(name(*element), list.clone(), true));
            after.push(Field::new(name(*element), item.data_type().clone(), true));
        }
        let copied = renamed(&input, &[passed, &lists].concat(), Arc::new(Schema::new(before)))?;
        let options = UnnestOptions::new().with_preserve_nulls(unnest.keep_nulls);
        let exec =
            UnnestExec::new(copied, targets, Vec::new(), Arc::new(Schema::new(after)), options)?;
        self.rows(Arc::new(exec), &[passed, &elements].concat())
    }
}

/// Gives `columns` of the input under the names of `schema`.
pub(super) fn renamed(input: &Rows, columns: &[ColumnId], schema: Arc<Schema>) -> Result<Exec> {
    let positions = input.layout.positions(columns)?;
    Ok(per_batch("Rename", input.exec.clone(), schema, move |batch| {
        Ok(positions.iter().map(|position| batch.column(*position).clone()).collect())
    }))
}

pub(super) fn single_row(input: Rows) -> Result<Rows> {
    if stream_count(&input.exec) != 1 {
        return exec_err!("a single row must be sought in one stream");
    }
    let schema = input.exec.schema();
    let nulls = schema.fields().iter().map(|field| new_null_array(field.data_type(), 1));
    let nulls = new_batch(&schema, nulls.collect(), 1)?;
    let properties = input.exec.properties().clone();
    let exec = per_stream("SingleRow", input.exec.clone(), properties, move |_, mut batches| {
        let nulls = nulls.clone();
        let row = async move {
            let mut only: Option<RecordBatch> = None;
            while let Some(batch) = batches.try_next().await? {
                match batch.num_rows() {
                    0 => {}
                    1 if only.is_none() => only = Some(batch),
                    _ => return exec_err!("a scalar subquery gave more than one row"),
                }
            }
            Ok(only.unwrap_or(nulls))
        };
        stream::once(row).boxed()
    });
    Ok(input.through(exec))
}
