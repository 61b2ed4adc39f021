//! Our columns and expressions in terms of Arrow's.

use std::ops::Range;
use std::sync::Arc;
use std::task::{Poll, ready};

use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::compute::{CastOptions, cast_with_options};
use datafusion::arrow::datatypes::{DataType as ArrowType, Field, Schema, SchemaRef};
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{DFSchema, Result, internal_err};
use datafusion::logical_expr::ident;
use datafusion::logical_expr::physical_planning_context::PhysicalPlanningContext;
use datafusion::physical_expr::expressions::BinaryExpr;
use datafusion::physical_expr::expressions::Column as Position;
use datafusion::physical_expr::{PhysicalExpr, create_physical_expr};
use futures::{Stream, StreamExt, stream};
use rustc_hash::FxHashMap;
use tokio::task::coop::poll_proceed;

use super::Lowering;
use super::guard::{guarded_value, short_circuit};
use super::panics;
use crate::engine::runtime::custom::{Exec, claiming_nothing, new_batch, per_stream, stream_count};
use crate::engine::runtime::failure::to_engine;
use crate::engine::runtime::measure::Counter;
use crate::frontend::sql::bridge::expr::to_datafusion;
use crate::frontend::sql::bridge::types::to_arrow;
use crate::plan::{ColumnId, DataType, Expr};

pub(super) type Physical = Arc<dyn PhysicalExpr>;

/// An operator, and which of our columns it gives.
#[derive(Clone)]
pub(super) struct Rows {
    pub exec: Exec,
    pub layout: Layout,
}

/// Where each of our columns lies among Arrow's. A state may take several.
#[derive(Clone, Default)]
pub(super) struct Layout {
    pub columns: Vec<ColumnId>,
    places: FxHashMap<ColumnId, Range<usize>>,
    pub fields: Vec<Field>,
}

impl Layout {
    pub fn contains(&self, column: ColumnId) -> bool {
        self.places.contains_key(&column)
    }

    pub fn place(&self, column: ColumnId) -> Result<Range<usize>> {
        match self.places.get(&column) {
            Some(place) => Ok(place.clone()),
            None => internal_err!("column {} is not in the input", column.index()),
        }
    }

    pub fn positions(&self, columns: &[ColumnId]) -> Result<Vec<usize>> {
        let mut positions = Vec::with_capacity(columns.len());
        for column in columns {
            positions.extend(self.place(*column)?);
        }
        Ok(positions)
    }

    pub fn schema(&self) -> SchemaRef {
        Arc::new(Schema::new(self.fields.clone()))
    }
}

impl Rows {
    /// The same columns from another operator.
    pub fn through(self, exec: Exec) -> Self {
        Self { exec, layout: self.layout }
    }

    pub fn column(&self, column: ColumnId) -> Result<Physical> {
        Ok(self.at(self.layout.place(column)?.start))
    }

    pub fn at(&self, position: usize) -> Physical {
        Arc::new(Position::new(self.exec.schema().field(position).name(), position))
    }
}

impl Lowering<'_> {
    pub(super) fn layout(&self, columns: &[ColumnId]) -> Result<Layout> {
        let mut layout = Layout { columns: columns.to_vec(), ..Layout::default() };
        for &column in columns {
            let start = layout.fields.len();
            match &self.columns[column].data_type {
                DataType::State => {
                    for (part, field) in
                        self.job.states.of(column)?.function.state_fields()?.iter().enumerate()
                    {
                        let name = format!("{}_{part}", name(column));
                        layout.fields.push(Field::new(name, field.data_type().clone(), true));
                    }
                }
                other => {
                    let data_type = to_arrow(other).map_err(to_engine)?;
                    layout.fields.push(Field::new(name(column), data_type, true));
                }
            }
            layout.places.entry(column).or_insert(start..layout.fields.len());
        }
        Ok(layout)
    }

    /// Says that `exec` gives `columns`, though maybe under other names, or in other encodings.
    pub(super) fn rows(&self, exec: Exec, columns: &[ColumnId]) -> Result<Rows> {
        Ok(Rows { exec, layout: self.layout(columns)? })
    }

    /// Gives exactly `columns`, under their own names and types, and claims nothing about them.
    pub(super) fn pick(
        &self,
        rows: Rows,
        columns: &[ColumnId],
        counter: Option<Counter>,
    ) -> Result<Rows> {
        let positions: Arc<[usize]> = rows.layout.positions(columns)?.into();
        let layout = self.layout(columns)?;
        let schema = layout.schema();
        let properties = claiming_nothing(schema.clone(), stream_count(&rows.exec));
        counter.iter().for_each(|counter| counter.expect_streams(stream_count(&rows.exec)));
        let exec = per_stream("Node", rows.exec, properties, move |_, batches| {
            let mut open = counter.clone();
            let end = stream::poll_fn(move |_| {
                open.take().inspect(Counter::end_stream);
                Poll::Ready(None)
            });
            let (fields, positions, counter) = (schema.clone(), positions.clone(), counter.clone());
            let picked = batches.chain(end).map(move |batch| {
                let batch = batch?;
                let columns = (positions.iter().zip(fields.fields()))
                    .map(|(position, field)| convert(batch.column(*position), field.data_type()));
                let picked = new_batch(&fields, columns.collect::<Result<_>>()?, batch.num_rows())?;
                counter.iter().for_each(|counter| counter.add(&picked));
                Ok(picked)
            });
            panics::in_stream(cooperative(picked).boxed(), "an operator".into())
        });
        Ok(Rows { exec, layout })
    }

    /// As [`Self::pick`], for all columns.
    pub(super) fn settle(&self, rows: Rows) -> Result<Rows> {
        let columns = rows.layout.columns.clone();
        self.pick(rows, &columns, None)
    }

    /// A translator of expressions over these columns.
    pub(super) fn expressions(
        &self,
        layout: &Layout,
    ) -> Result<impl Fn(&Expr) -> Result<Physical>> {
        let schema = DFSchema::try_from(layout.schema())?;
        Ok(move |expr: &Expr| {
            let column = |column| Ok(ident(name(column)));
            let logical = to_datafusion(
                &guarded_value(expr, &self.columns),
                &self.columns,
                &*self.job.session,
                &column,
            )
            .map_err(to_engine)?;
            let context = PhysicalPlanningContext::default();
            let physical = create_physical_expr(
                &logical,
                &schema,
                self.job.session.execution_props(),
                &context,
            )?;
            let checked = physical.transform_up(fail_on_overflow)?.data;
            let checked = checked.transform_up(panics::in_scalar_call)?.data;
            match expr.can_fail(&self.columns) {
                true => checked.transform_up(short_circuit).map(|guarded| guarded.data),
                false => Ok(checked),
            }
        })
    }

    /// A column that exists only inside one operator.
    pub(super) fn scratch_column(&mut self, data_type: DataType) -> ColumnId {
        self.columns.to_mut().add_computed("scratch", data_type)
    }
}

/// An operator that never has to wait must still give way, or it cannot be cancelled.
///
/// It pays from the task's budget once it has a batch. The engine's wrapper pays before it asks its
/// input, so a poll never reaches the bottom of more operators than the budget has units.
fn cooperative<S: Stream + Unpin>(mut batches: S) -> impl Stream<Item = S::Item> {
    stream::poll_fn(move |context| {
        drop(ready!(poll_proceed(context)));
        let next = ready!(batches.poll_next_unpin(context));
        if let Poll::Ready(unit) = poll_proceed(context) {
            unit.made_progress();
        }
        Poll::Ready(next)
    })
}

/// By default, integer arithmetic wraps around in silence.
fn fail_on_overflow(expr: Physical) -> Result<Transformed<Physical>> {
    Ok(match expr.downcast_ref::<BinaryExpr>() {
        Some(binary) if binary.op().is_numerical_operators() => {
            Transformed::yes(Arc::new(binary.clone().with_fail_on_overflow(true)))
        }
        _ => Transformed::no(expr),
    })
}

pub(super) fn name(column: ColumnId) -> String {
    format!("c{}", column.index())
}

/// The engine's functions give some results in types of their own, such as unsigned ranks.
pub(crate) fn convert(array: &ArrayRef, data_type: &ArrowType) -> Result<ArrayRef> {
    if array.data_type() == data_type {
        return Ok(array.clone());
    }
    Ok(cast_with_options(array, data_type, &CastOptions { safe: false, ..Default::default() })?)
}
