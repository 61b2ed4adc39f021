//! `min` and `max` of floats, by groups.
//!
//! The engine's let any value replace a NaN, and start from the largest finite number, so that an
//! infinity never wins.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, BooleanArray, Float64Array};
use datafusion::arrow::compute::{cast, not, nullif};
use datafusion::arrow::datatypes::{DataType, Float64Type};
use datafusion::common::Result;
use datafusion::logical_expr::function::AccumulatorArgs;
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, EmitTo, GroupsAccumulator, Signature,
};
use datafusion::physical_expr::NullState;

pub(super) fn of_floats(function: Arc<AggregateUDF>) -> AggregateUDF {
    Extreme(function).into()
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Extreme(Arc<AggregateUDF>);

impl AggregateUDFImpl for Extreme {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn signature(&self) -> &Signature {
        self.0.signature()
    }

    fn return_type(&self, args: &[DataType]) -> Result<DataType> {
        self.0.return_type(args)
    }

    fn accumulator(&self, args: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        self.0.accumulator(args)
    }

    fn create_sliding_accumulator(&self, args: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        self.0.create_sliding_accumulator(args)
    }

    fn groups_accumulator_supported(&self, _: AccumulatorArgs) -> bool {
        true
    }

    fn create_groups_accumulator(
        &self,
        args: AccumulatorArgs,
    ) -> Result<Box<dyn GroupsAccumulator>> {
        let (is_max, result) = (self.name() == "max", args.return_type().clone());
        Ok(Box::new(Extremes { is_max, best: Vec::new(), nulls: NullState::new(), result }))
    }
}

struct Extremes {
    is_max: bool,
    best: Vec<Option<f64>>,
    nulls: NullState,
    result: DataType,
}

impl GroupsAccumulator for Extremes {
    fn update_batch(
        &mut self,
        values: &[ArrayRef],
        groups: &[usize],
        filter: Option<&BooleanArray>,
        count: usize,
    ) -> Result<()> {
        self.best.resize(count, None);
        let values = cast(&values[0], &DataType::Float64)?;
        let values = values.as_primitive::<Float64Type>();
        self.nulls.accumulate(groups, values, filter, count, |group, value| {
            if self.best[group].is_none_or(|best| value.total_cmp(&best).is_gt() == self.is_max) {
                self.best[group] = Some(value);
            }
        });
        Ok(())
    }

    fn merge_batch(&mut self, states: &[ArrayRef], groups: &[usize], count: usize) -> Result<()> {
        self.update_batch(states, groups, None, count)
    }

    fn evaluate(&mut self, emit: EmitTo) -> Result<ArrayRef> {
        self.nulls.build(emit);
        Ok(cast(&Float64Array::from(emit.take_needed(&mut self.best)), &self.result)?)
    }

    fn state(&mut self, emit: EmitTo) -> Result<Vec<ArrayRef>> {
        Ok(vec![self.evaluate(emit)?])
    }

    fn convert_to_state(
        &self,
        values: &[ArrayRef],
        filter: Option<&BooleanArray>,
    ) -> Result<Vec<ArrayRef>> {
        let Some(filter) = filter else { return Ok(values.to_vec()) };
        let is_kept = filter.iter().map(|it| Some(it == Some(true))).collect();
        Ok(vec![nullif(&values[0], &not(&is_kept)?)?])
    }

    fn size(&self) -> usize {
        self.best.capacity() * size_of::<Option<f64>>() + self.nulls.size()
    }
}
