//! DataFusion's scalar functions, where they fail on valid input or disagree with its sort.

use std::sync::Arc;

use datafusion::arrow::array::{Array, AsArray, BinaryArray, Int64Array};
use datafusion::arrow::compute::kernels::numeric::{add, sub};
use datafusion::arrow::compute::{SortOptions, cast};
use datafusion::arrow::datatypes::{DataType, Int64Type, TimeUnit};
use datafusion::arrow::row::{RowConverter, SortField};
use datafusion::common::{Result, ScalarValue};
use datafusion::functions::utils::make_scalar_function;
use datafusion::logical_expr::{
    ColumnarValue, ScalarFunctionArgs, ScalarUDF, Volatility, create_udf,
};

use super::functions::wrapped;

const DAY: i128 = 86_400_000_000_000;

/// After 400 years, dates and weekdays repeat.
const CALENDAR: i128 = 146_097 * DAY;

/// The function to call on arguments of these types.
pub(super) fn mended(function: Arc<ScalarUDF>, args: &[DataType]) -> Arc<ScalarUDF> {
    match (function.name(), args) {
        ("lpad" | "rpad", [_, DataType::Int64, ..]) => wrapped(function, without_negative_length),
        ("date_trunc" | "date_bin", [_, DataType::Timestamp(unit, zone), ..])
            if *unit != TimeUnit::Nanosecond
                && zone.as_deref().is_none_or(|it| it == "UTC" || it.starts_with(['+', '-'])) =>
        {
            wrapped(function, in_any_year)
        }
        _ => function,
    }
}

fn without_negative_length(pad: &ScalarUDF, mut call: ScalarFunctionArgs) -> Result<ColumnarValue> {
    match &mut call.args[1] {
        ColumnarValue::Array(lengths) => {
            let clamped: Int64Array = lengths.as_primitive::<Int64Type>().unary(|it| it.max(0));
            *lengths = Arc::new(clamped);
        }
        ColumnarValue::Scalar(ScalarValue::Int64(Some(length @ ..0))) => *length = 0,
        ColumnarValue::Scalar(_) => {}
    }
    pad.invoke_with_args(call)
}

/// These functions compute in nanoseconds. So each moment is moved near to 1970 by a span after
/// which their results repeat, and its result is moved back.
fn in_any_year(function: &ScalarUDF, mut call: ScalarFunctionArgs) -> Result<ColumnarValue> {
    let moments = call.args[1].to_array(call.number_rows)?;
    let tick = nanoseconds_in(moments.data_type());
    let period = match &call.args[0] {
        ColumnarValue::Scalar(ScalarValue::IntervalMonthDayNano(Some(stride))) => {
            match stride.months {
                0 => i128::from(stride.days) * DAY + i128::from(stride.nanoseconds),
                months if 4800 % months == 0 => CALENDAR,
                _ => 0,
            }
        }
        ColumnarValue::Scalar(unit) if unit.data_type().is_string() => CALENDAR,
        _ => 0,
    };
    let (1.., 0, Ok(period)) = (period, period % tick, i64::try_from(period / tick)) else {
        return function.invoke_with_args(call);
    };
    let ticks = cast(&moments, &DataType::Int64)?;
    let shifts: Int64Array = ticks.as_primitive::<Int64Type>().unary(|it| {
        // To the nearest multiple, which leaves at most 200 years.
        it.saturating_add(period / 2).div_euclid(period).saturating_mul(period)
    });
    call.args[1] = cast(&sub(&ticks, &shifts)?, moments.data_type())?.into();
    let near = function.invoke_with_args(call)?.into_array(moments.len())?;
    Ok(cast(&add(&cast(&near, &DataType::Int64)?, &shifts)?, near.data_type())?.into())
}

/// How long one step of a timestamp is.
pub(crate) fn nanoseconds_in(timestamp: &DataType) -> i128 {
    match timestamp {
        DataType::Timestamp(TimeUnit::Second, _) => 1_000_000_000,
        DataType::Timestamp(TimeUnit::Millisecond, _) => 1_000_000,
        DataType::Timestamp(TimeUnit::Microsecond, _) => 1_000,
        _ => 1,
    }
}

/// Gives bytes that compare as `ORDER BY` compares lists or structs of this type. To DataFusion's
/// `<`, a NULL within them is the least value.
pub(super) fn sort_key(nested: DataType) -> ScalarUDF {
    let compute = make_scalar_function(
        |args| {
            let options = SortOptions { descending: false, nulls_first: false };
            let field = SortField::new_with_options(args[0].data_type().clone(), options);
            let keys = RowConverter::new(vec![field])?.convert_columns(args)?.try_into_binary()?;
            let (offsets, bytes, _) = keys.into_parts();
            Ok(Arc::new(BinaryArray::try_new(offsets, bytes, args[0].logical_nulls())?))
        },
        Vec::new(),
    );
    create_udf("sort_key", vec![nested], DataType::Binary, Volatility::Immutable, Arc::new(compute))
}
