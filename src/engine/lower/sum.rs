//! A sum of exact numbers that fails on overflow. The engine's wraps around in silence.

use std::marker::PhantomData;
use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, PrimitiveArray, Scalar, new_null_array,
};
use datafusion::arrow::compute::kernels::zip::zip;
use datafusion::arrow::datatypes::{
    ArrowNativeTypeOp, ArrowPrimitiveType, DECIMAL128_MAX_PRECISION, DECIMAL256_MAX_PRECISION,
    DataType, Decimal128Type, Int64Type, UInt64Type,
};
use datafusion::common::{DataFusionError, Result, ScalarValue, exec_datafusion_err};
use datafusion::logical_expr::function::AccumulatorArgs;
use datafusion::logical_expr::utils::AggregateOrderSensitivity;
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, EmitTo, GroupsAccumulator, Signature, Volatility,
};
use datafusion::physical_expr::NullState;

/// The engine gives a sum of decimals this many more digits, if it has them.
const SPARE_DIGITS: u8 = 10;

/// For the argument of a sum that could overflow, a type in which it cannot. The binder has
/// widened all integers to 64 bits.
pub(super) fn roomy_type(argument: &DataType) -> Option<DataType> {
    match *argument {
        DataType::Int64 | DataType::UInt64 => {
            Some(DataType::Decimal128(DECIMAL128_MAX_PRECISION, 0))
        }
        DataType::Decimal128(digits, scale) if digits + SPARE_DIGITS > DECIMAL128_MAX_PRECISION => {
            Some(DataType::Decimal256(DECIMAL256_MAX_PRECISION, scale))
        }
        _ => None,
    }
}

/// The sum of an argument that has a [`roomy_type`]. It is quicker than a sum in that type.
pub(super) fn checked() -> AggregateUDF {
    CheckedSum(Signature::any(1, Volatility::Immutable)).into()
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
        Ok(match &args[0] {
            DataType::Decimal128(_, scale) => {
                DataType::Decimal128(DECIMAL128_MAX_PRECISION, *scale)
            }
            integer => integer.clone(),
        })
    }

    fn order_sensitivity(&self) -> AggregateOrderSensitivity {
        AggregateOrderSensitivity::Insensitive
    }

    fn accumulator(&self, args: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        Ok(match args.return_type().clone() {
            result @ DataType::Int64 => Total::<Int64Type>::boxed(result),
            result @ DataType::UInt64 => Total::<UInt64Type>::boxed(result),
            result => Total::<Decimal128Type>::boxed(result),
        })
    }

    fn groups_accumulator_supported(&self, _: AccumulatorArgs) -> bool {
        true
    }

    fn create_groups_accumulator(
        &self,
        args: AccumulatorArgs,
    ) -> Result<Box<dyn GroupsAccumulator>> {
        Ok(match args.return_type().clone() {
            result @ DataType::Int64 => Totals::<Int64Type>::boxed(result),
            result @ DataType::UInt64 => Totals::<UInt64Type>::boxed(result),
            result => Totals::<Decimal128Type>::boxed(result),
        })
    }
}

trait Exact: ArrowPrimitiveType<Native: Into<i128> + TryFrom<i128>> + Send + std::fmt::Debug {
    const ROOM: &str = "64 bits; cast its argument to DECIMAL(38, 0)";

    /// Whether the type allows a value that its bits can hold.
    fn allows(_sum: Self::Native) -> bool {
        true
    }

    fn overflow() -> DataFusionError {
        exec_datafusion_err!("a sum does not fit {}", Self::ROOM)
    }
}

impl Exact for Int64Type {}

impl Exact for UInt64Type {}

impl Exact for Decimal128Type {
    const ROOM: &str = "38 digits; cast its argument to DOUBLE";

    fn allows(sum: i128) -> bool {
        sum.unsigned_abs() < 10u128.pow(DECIMAL128_MAX_PRECISION.into())
    }
}

#[derive(Debug)]
struct Total<T> {
    sum: i128,
    count: usize,
    result: DataType,
    native: PhantomData<fn() -> T>,
}

impl<T: Exact> Total<T> {
    fn boxed(result: DataType) -> Box<dyn Accumulator> {
        Box::new(Self { sum: 0, count: 0, result, native: PhantomData })
    }

    /// Adds or subtracts each value, and gives how many there were.
    fn fold(
        &mut self,
        values: &ArrayRef,
        step: impl Fn(i128, i128) -> Option<i128>,
    ) -> Result<usize> {
        let values = values.as_primitive::<T>();
        let step = |sum, value: T::Native| step(sum, value.into());
        let sum = match values.null_count() {
            0 => values.values().iter().copied().try_fold(self.sum, step),
            _ => values.iter().flatten().try_fold(self.sum, step),
        };
        self.sum = sum.ok_or_else(T::overflow)?;
        Ok(values.len() - values.null_count())
    }
}

impl<T: Exact> Accumulator for Total<T> {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        self.count += self.fold(&values[0], i128::checked_add)?;
        Ok(())
    }

    fn retract_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        self.count -= self.fold(&values[0], i128::checked_sub)?;
        Ok(())
    }

    fn supports_retract_batch(&self) -> bool {
        true
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        self.update_batch(states)
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        let sum = T::Native::try_from(self.sum).ok().filter(|sum| T::allows(*sum));
        let sum = sum.ok_or_else(T::overflow)?;
        ScalarValue::new_primitive::<T>((self.count > 0).then_some(sum), &self.result)
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        Ok(vec![self.evaluate()?])
    }

    fn size(&self) -> usize {
        size_of::<Self>()
    }
}

struct Totals<T: Exact> {
    sums: Vec<T::Native>,
    nulls: NullState,
    result: DataType,
}

impl<T: Exact> Totals<T> {
    fn boxed(result: DataType) -> Box<dyn GroupsAccumulator> {
        Box::new(Self { sums: Vec::new(), nulls: NullState::new(), result })
    }
}

impl<T: Exact> GroupsAccumulator for Totals<T> {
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
        if has_wrapped { Err(T::overflow()) } else { Ok(()) }
    }

    fn merge_batch(&mut self, states: &[ArrayRef], groups: &[usize], count: usize) -> Result<()> {
        self.update_batch(states, groups, None, count)
    }

    fn evaluate(&mut self, emit: EmitTo) -> Result<ArrayRef> {
        let sums = emit.take_needed(&mut self.sums);
        if !sums.iter().copied().all(T::allows) {
            return Err(T::overflow());
        }
        let sums = PrimitiveArray::<T>::new(sums.into(), self.nulls.build(emit));
        Ok(Arc::new(sums.with_data_type(self.result.clone())))
    }

    fn state(&mut self, emit: EmitTo) -> Result<Vec<ArrayRef>> {
        Ok(vec![self.evaluate(emit)?])
    }

    fn convert_to_state(
        &self,
        values: &[ArrayRef],
        filter: Option<&BooleanArray>,
    ) -> Result<Vec<ArrayRef>> {
        let sums = values[0].as_primitive::<T>().clone().with_data_type(self.result.clone());
        Ok(vec![match filter {
            Some(filter) => zip(filter, &sums, &Scalar::new(new_null_array(&self.result, 1)))?,
            None => Arc::new(sums),
        }])
    }

    fn size(&self) -> usize {
        self.sums.capacity() * size_of::<T::Native>() + self.nulls.size()
    }
}
