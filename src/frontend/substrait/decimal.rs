//! The types that the standard derives for arithmetic on decimals.

use crate::plan::DataType::{self, Decimal};

pub(super) const MAX_DIGITS: u8 = 38;

/// However long a result is, it keeps this many digits after its point.
const LEAST_SCALE: u8 = 6;

pub(super) fn scale(data_type: &DataType) -> Option<u8> {
    digits(data_type).map(|(_, scale)| scale)
}

/// How many digits a decimal has before and after its point.
pub(super) fn digits(data_type: &DataType) -> Option<(u8, u8)> {
    match *data_type {
        Decimal { precision, scale } if precision <= MAX_DIGITS => {
            Some((precision.checked_sub(scale)?, scale))
        }
        _ => None,
    }
}

/// The digits before and after the point of a result, if there were room for all.
pub(super) fn exact(operator: &str, left: &DataType, right: &DataType) -> Option<(u8, u8)> {
    let ((left, left_scale), (right, right_scale)) = (digits(left)?, digits(right)?);
    Some(match operator {
        "*" => (left + right + 1, left_scale + right_scale),
        "/" => (left + right + right_scale, LEAST_SCALE.max(left_scale + right + right_scale + 1)),
        "%" => (left.min(right), left_scale.max(right_scale)),
        _ => (left.max(right) + 1, left_scale.max(right_scale)),
    })
}

pub(super) fn derived(operator: &str, left: &DataType, right: &DataType) -> Option<DataType> {
    let (whole, scale) = exact(operator, left, right)?;
    let kept = scale.min(MAX_DIGITS.saturating_sub(whole).max(LEAST_SCALE));
    Some(Decimal { precision: (whole + scale).clamp(1, MAX_DIGITS), scale: kept })
}
