//! A sum of exact numbers that fails on overflow. The engine's wraps around in silence.
//!
//! Only a finished sum can fail. A state counts how often it has wrapped, so the outcome does not
//! depend on how the rows were split, and a group that a join drops later does no harm.

use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, Int32Array, PrimitiveArray, Scalar, new_null_array,
};
use datafusion::arrow::compute::kernels::zip::zip;
use datafusion::arrow::datatypes::{
    ArrowNativeTypeOp, ArrowPrimitiveType, DECIMAL128_MAX_PRECISION, DECIMAL256_MAX_PRECISION,
    DataType, Decimal128Type, Field, FieldRef, Int32Type, Int64Type, UInt64Type,
};
use datafusion::common::{DataFusionError, Result, ScalarValue, exec_datafusion_err};
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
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

    fn state_fields(&self, args: StateFieldsArgs) -> Result<Vec<FieldRef>> {
        let part = |name, data_type| Field::new(format!("{}[{name}]", args.name), data_type, true);
        Ok(vec![
            part("sum", args.return_type().clone()).into(),
            part("wraps", DataType::Int32).into(),
        ])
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

trait Exact: ArrowPrimitiveType + Send + std::fmt::Debug {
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

/// Adds a value. Gives 1 if the sum wrapped around upward, -1 if downward, and otherwise 0.
fn add<N: ArrowNativeTypeOp>(sum: &mut N, value: N) -> i32 {
    let before = std::mem::replace(sum, sum.add_wrapping(value));
    i32::from(sum.is_lt(before)) - i32::from(value.is_lt(N::ZERO))
}

#[derive(Debug)]
struct Total<T: Exact> {
    sum: T::Native,
    wraps: i32,
    count: usize,
    result: DataType,
}

impl<T: Exact> Total<T> {
    fn boxed(result: DataType) -> Box<dyn Accumulator> {
        Box::new(Self { sum: T::Native::ZERO, wraps: 0, count: 0, result })
    }

    fn wrapped_sum(&self) -> Result<ScalarValue> {
        ScalarValue::new_primitive::<T>((self.count > 0).then_some(self.sum), &self.result)
    }
}

impl<T: Exact> Accumulator for Total<T> {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        let (values, sum) = (values[0].as_primitive::<T>(), &mut self.sum);
        self.wraps = self.wraps.saturating_add(match values.null_count() {
            0 => values.values().iter().map(|value| add(sum, *value)).sum(),
            _ => values.iter().flatten().map(|value| add(sum, value)).sum(),
        });
        self.count += values.len() - values.null_count();
        Ok(())
    }

    fn retract_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        for value in values[0].as_primitive::<T>().iter().flatten() {
            self.sum = self.sum.sub_wrapping(value);
            self.wraps -= add(&mut { self.sum }, value);
            self.count -= 1;
        }
        Ok(())
    }

    fn supports_retract_batch(&self) -> bool {
        true
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        let wraps = states[1].as_primitive::<Int32Type>().iter().flatten();
        self.wraps = wraps.fold(self.wraps, i32::saturating_add);
        self.update_batch(states)
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        if self.wraps == 0 && T::allows(self.sum) { self.wrapped_sum() } else { Err(T::overflow()) }
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        Ok(vec![self.wrapped_sum()?, self.wraps.into()])
    }

    fn size(&self) -> usize {
        size_of::<Self>()
    }
}

struct Totals<T: Exact> {
    sums: Vec<T::Native>,
    wraps: Vec<i32>,
    nulls: NullState,
    result: DataType,
}

impl<T: Exact> Totals<T> {
    fn boxed(result: DataType) -> Box<dyn GroupsAccumulator> {
        Box::new(Self { sums: Vec::new(), wraps: Vec::new(), nulls: NullState::new(), result })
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
        self.wraps.resize(group_count, 0);
        let values = values[0].as_primitive::<T>();
        self.nulls.accumulate(groups, values, filter, group_count, |group, value| {
            let wrap = add(&mut self.sums[group], value);
            if wrap != 0 {
                self.wraps[group] = self.wraps[group].saturating_add(wrap);
            }
        });
        Ok(())
    }

    fn merge_batch(&mut self, states: &[ArrayRef], groups: &[usize], count: usize) -> Result<()> {
        self.update_batch(states, groups, None, count)?;
        for (group, wraps) in groups.iter().zip(states[1].as_primitive::<Int32Type>()) {
            if let Some(wraps) = wraps.filter(|wraps| *wraps != 0) {
                self.wraps[*group] = self.wraps[*group].saturating_add(wraps);
            }
        }
        Ok(())
    }

    fn evaluate(&mut self, emit: EmitTo) -> Result<ArrayRef> {
        let mut state = self.state(emit)?;
        let fits = state[1].as_primitive::<Int32Type>().values().iter().all(|wraps| *wraps == 0)
            && state[0].as_primitive::<T>().values().iter().copied().all(T::allows);
        if fits { Ok(state.swap_remove(0)) } else { Err(T::overflow()) }
    }

    fn state(&mut self, emit: EmitTo) -> Result<Vec<ArrayRef>> {
        let (sums, wraps) = (emit.take_needed(&mut self.sums), emit.take_needed(&mut self.wraps));
        let sums = PrimitiveArray::<T>::new(sums.into(), self.nulls.build(emit));
        let sums = sums.with_data_type(self.result.clone());
        Ok(vec![Arc::new(sums), Arc::new(Int32Array::from(wraps))])
    }

    fn convert_to_state(
        &self,
        values: &[ArrayRef],
        filter: Option<&BooleanArray>,
    ) -> Result<Vec<ArrayRef>> {
        let sums = values[0].as_primitive::<T>().clone().with_data_type(self.result.clone());
        let wraps = Arc::new(Int32Array::from_value(0, sums.len()));
        let sums = match filter {
            Some(filter) => zip(filter, &sums, &Scalar::new(new_null_array(&self.result, 1)))?,
            None => Arc::new(sums),
        };
        Ok(vec![sums, wraps])
    }

    fn size(&self) -> usize {
        self.sums.capacity() * (size_of::<T::Native>() + size_of::<i32>()) + self.nulls.size()
    }
}
