//! Powers of integers, which DataFusion computes only through doubles.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, Int64Array};
use datafusion::arrow::compute::try_binary;
use datafusion::arrow::datatypes::{DataType, Int64Type};
use datafusion::arrow::error::ArrowError;
use datafusion::functions::utils::make_scalar_function;
use datafusion::logical_expr::{ScalarUDF, Volatility, create_udf};

pub(super) fn exact_power() -> ScalarUDF {
    let powers = |args: &[ArrayRef]| {
        let [base, exponent] = [0, 1].map(|at| args[at].as_primitive::<Int64Type>());
        let powers: Int64Array = try_binary(base, exponent, power)?;
        Ok(Arc::new(powers) as ArrayRef)
    };
    let powers = Arc::new(make_scalar_function(powers, Vec::new()));
    create_udf("power", vec![DataType::Int64; 2], DataType::Int64, Volatility::Immutable, powers)
}

/// A negative power is truncated, as a quotient is.
fn power(base: i64, exponent: i64) -> Result<i64, ArrowError> {
    match (base, exponent) {
        (_, 0) => Ok(1),
        (0, ..0) => Err(ArrowError::DivideByZero),
        (-1..=1, _) => Ok(if exponent % 2 == 0 { base * base } else { base }),
        (_, ..0) => Ok(0),
        _ => u32::try_from(exponent).ok().and_then(|it| base.checked_pow(it)).ok_or_else(|| {
            ArrowError::ArithmeticOverflow(format!("power({base}, {exponent}) is no BIGINT"))
        }),
    }
}
