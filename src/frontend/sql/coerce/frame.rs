//! Gives the key of a `RANGE` frame a type that holds its distances.
//!
//! DataFusion casts a distance to the type of the key. It rounds one that has more digits after the
//! point, and takes one that is too large for `UNBOUNDED`.

use std::mem::take;

use datafusion::arrow::datatypes::{DECIMAL128_MAX_PRECISION, DataType};
use datafusion::common::{DFSchema, Result, ScalarValue};
use datafusion::logical_expr::{Expr, ExprSchemable, WindowFrameBound, WindowFrameUnits, cast};

pub(super) fn fit_key_to_distances(expr: &mut Expr, schema: &DFSchema) -> Result<()> {
    let Expr::WindowFunction(call) = expr else { return Ok(()) };
    let (frame, order) = (&call.params.window_frame, &mut call.params.order_by);
    let (WindowFrameUnits::Range, [key]) = (frame.units, &mut order[..]) else { return Ok(()) };
    for bound in [&frame.start_bound, &frame.end_bound] {
        let (WindowFrameBound::Preceding(ScalarValue::Utf8(Some(distance)))
        | WindowFrameBound::Following(ScalarValue::Utf8(Some(distance)))) = bound
        else {
            continue;
        };
        let own = key.expr.get_type(schema)?;
        let scale = match own {
            DataType::Decimal128(_, scale) => scale,
            _ if own.is_integer() => 0,
            _ => continue,
        };
        let digits = distance.split_once('.').map_or(0, |(_, digits)| digits.len());
        let digits = digits.min(DECIMAL128_MAX_PRECISION.into()) as i8;
        if digits > scale || ScalarValue::try_from_string(distance.clone(), &own).is_err() {
            let wide = DataType::Decimal128(DECIMAL128_MAX_PRECISION, scale.max(digits));
            key.expr = cast(take(&mut key.expr), wide);
        }
    }
    Ok(())
}
