//! Functions on intervals that DataFusion lacks.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, Decimal128Array, IntervalMonthDayNanoArray};
use datafusion::arrow::compute::try_binary;
use datafusion::arrow::datatypes::{
    DataType, Int64Type, IntervalMonthDayNano, IntervalMonthDayNanoType, IntervalUnit,
};
use datafusion::arrow::error::ArrowError;
use datafusion::common::Result;
use datafusion::functions::utils::make_scalar_function;
use datafusion::logical_expr::{ScalarUDF, Volatility, create_udf};

pub(crate) const INTERVAL: DataType = DataType::Interval(IntervalUnit::MonthDayNano);

/// Gives nanoseconds, with 30 days to a month. DataFusion compares intervals part by part, so to it
/// a day is longer than 25 hours.
pub(crate) const LENGTH: &str = "interval_length";

pub(crate) const LENGTH_TYPE: DataType = DataType::Decimal128(38, 0);

pub(crate) fn length() -> ScalarUDF {
    function(LENGTH, vec![INTERVAL], LENGTH_TYPE, |args| Ok(lengths(&args[0])))
}

pub(crate) fn lengths(intervals: &ArrayRef) -> ArrayRef {
    const NANOS_PER_DAY: i128 = 86_400_000_000_000;
    let lengths: Decimal128Array =
        intervals.as_primitive::<IntervalMonthDayNanoType>().unary(|it| {
            (30 * i128::from(it.months) + i128::from(it.days)) * NANOS_PER_DAY
                + i128::from(it.nanoseconds)
        });
    Arc::new(lengths.with_data_type(LENGTH_TYPE))
}

/// An interval times an integer.
pub(crate) fn multiple() -> ScalarUDF {
    fn times(interval: IntervalMonthDayNano, factor: i64) -> Option<IntervalMonthDayNano> {
        let part = |part: i32| factor.checked_mul(part.into())?.try_into().ok();
        let nanoseconds = interval.nanoseconds.checked_mul(factor)?;
        Some(IntervalMonthDayNano::new(part(interval.months)?, part(interval.days)?, nanoseconds))
    }
    function("interval_multiple", vec![INTERVAL, DataType::Int64], INTERVAL, |args| {
        let too_long = || ArrowError::ArithmeticOverflow("an interval is too long".into());
        let products: IntervalMonthDayNanoArray = try_binary(
            args[0].as_primitive::<IntervalMonthDayNanoType>(),
            args[1].as_primitive::<Int64Type>(),
            |interval, factor| times(interval, factor).ok_or_else(too_long),
        )?;
        Ok(Arc::new(products))
    })
}

fn function(
    name: &str,
    args: Vec<DataType>,
    result: DataType,
    compute: fn(&[ArrayRef]) -> Result<ArrayRef>,
) -> ScalarUDF {
    let compute = make_scalar_function(compute, Vec::new());
    create_udf(name, args, result, Volatility::Immutable, Arc::new(compute))
}
