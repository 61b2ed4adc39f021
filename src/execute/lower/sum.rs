//! A sum of integers that fails on overflow. The engine's wraps around in silence.

use std::marker::PhantomData;
use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, PrimitiveArray, Scalar, new_null_array,
};
use datafusion::arrow::compute::kernels::zip::zip;
use datafusion::arrow::datatypes::{
    ArrowNativeTypeOp, ArrowPrimitiveType, DataType, Int64Type, UInt64Type,
};
use datafusion::common::{DataFusionError, Result, ScalarValue, exec_datafusion_err};
use datafusion::logical_expr::function::AccumulatorArgs;
use datafusion::logical_expr::utils::AggregateOrderSensitivity;
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, EmitTo, GroupsAccumulator, Signature, Volatility,
};
use datafusion::physical_expr::NullState;

/// The types that the binder widens integers to.
pub(super) const TYPES: [DataType; 2] = [DataType::Int64, DataType::UInt64];

pub(super) fn checked() -> AggregateUDF {
    CheckedSum(Signature::uniform(1, TYPES.into(), Volatility::Immutable)).into()
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct CheckedSum(Signature);

impl AggregateUDFImpl for CheckedSum {
    fn name(&self) -> &str {
        "sum"
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn return_type(&self, args: &[DataType]) -> Result<DataType> {
        Ok(args[0].clone())
    }

    fn order_sensitivity(&self) -> AggregateOrderSensitivity {
        AggregateOrderSensitivity::Insensitive
    }

    fn accumulator(&self, args: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        Ok(match args.return_type() {
            DataType::Int64 => Box::new(Total::<Int64Type>::new(0, 0)),
            _ => Box::new(Total::<UInt64Type>::new(0, 0)),
        })
    }

    fn groups_accumulator_supported(&self, _: AccumulatorArgs) -> bool {
        true
    }

    fn create_groups_accumulator(
        &self,
        args: AccumulatorArgs,
    ) -> Result<Box<dyn GroupsAccumulator>> {
        let nulls = NullState::new();
        Ok(match args.return_type() {
            DataType::Int64 => Box::new(Totals::<Int64Type> { sums: Vec::new(), nulls }),
            _ => Box::new(Totals::<UInt64Type> { sums: Vec::new(), nulls }),
        })
    }
}

fn overflow() -> DataFusionError {
    exec_datafusion_err!("a sum does not fit 64 bits; cast its argument to DECIMAL(38, 0)")
}

trait Integer: ArrowPrimitiveType<Native: Into<i128> + TryFrom<i128>> + Send + std::fmt::Debug {}

impl Integer for Int64Type {}
impl Integer for UInt64Type {}

#[derive(Debug)]
struct Total<T> {
    sum: i128,
    count: usize,
    result: PhantomData<fn() -> T>,
}

impl<T: Integer> Total<T> {
    fn new(sum: i128, count: usize) -> Self {
        Self { sum, count, result: PhantomData }
    }

    fn of(values: &ArrayRef) -> Self {
        let values = values.as_primitive::<T>();
        let sum = match values.null_count() {
            0 => values.values().iter().copied().map(Into::<i128>::into).sum(),
            _ => values.iter().flatten().map(Into::<i128>::into).sum(),
        };
        Self::new(sum, values.len() - values.null_count())
    }
}

impl<T: Integer> Accumulator for Total<T> {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        let added = Self::of(&values[0]);
        *self = Self::new(self.sum + added.sum, self.count + added.count);
        Ok(())
    }

    fn retract_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        let gone = Self::of(&values[0]);
        *self = Self::new(self.sum - gone.sum, self.count - gone.count);
        Ok(())
    }

    fn supports_retract_batch(&self) -> bool {
        true
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        self.update_batch(states)
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        let sum = T::Native::try_from(self.sum).map_err(|_| overflow())?;
        ScalarValue::new_primitive::<T>((self.count > 0).then_some(sum), &T::DATA_TYPE)
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        Ok(vec![self.evaluate()?])
    }

    fn size(&self) -> usize {
        size_of::<Self>()
    }
}

struct Totals<T: Integer> {
    sums: Vec<T::Native>,
    nulls: NullState,
}

impl<T: Integer> GroupsAccumulator for Totals<T> {
    fn update_batch(
        &mut self,
        values: &[ArrayRef],
        groups: &[usize],
        filter: Option<&BooleanArray>,
        group_count: usize,
    ) -> Result<()> {
        self.sums.resize(group_count, T::Native::ZERO);
        let (values, mut has_wrapped) = (values[0].as_primitive::<T>(), false);
        self.nulls.accumulate(groups, values, filter, group_count, |group, value| {
            let (before, sum) = (self.sums[group], self.sums[group].add_wrapping(value));
            self.sums[group] = sum;
            has_wrapped |= sum.is_lt(before) != value.is_lt(T::Native::ZERO);
        });
        if has_wrapped { Err(overflow()) } else { Ok(()) }
    }

    fn merge_batch(&mut self, states: &[ArrayRef], groups: &[usize], count: usize) -> Result<()> {
        self.update_batch(states, groups, None, count)
    }

    fn evaluate(&mut self, emit: EmitTo) -> Result<ArrayRef> {
        let sums = emit.take_needed(&mut self.sums);
        Ok(Arc::new(PrimitiveArray::<T>::new(sums.into(), self.nulls.build(emit))))
    }

    fn state(&mut self, emit: EmitTo) -> Result<Vec<ArrayRef>> {
        Ok(vec![self.evaluate(emit)?])
    }

    fn convert_to_state(
        &self,
        values: &[ArrayRef],
        filter: Option<&BooleanArray>,
    ) -> Result<Vec<ArrayRef>> {
        Ok(vec![match filter {
            Some(filter) => {
                zip(filter, &values[0], &Scalar::new(new_null_array(&T::DATA_TYPE, 1)))?
            }
            None => values[0].clone(),
        }])
    }

    fn size(&self) -> usize {
        self.sums.capacity() * size_of::<T::Native>() + self.nulls.size()
    }
}
