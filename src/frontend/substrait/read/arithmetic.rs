//! Sums, differences, products, quotients and remainders.

use super::Reader;
use super::coerce::{arithmetic_type, is_number, is_untyped};
use super::function::Name;
use crate::Result;
use crate::frontend::substrait::decimal::{self, MAX_DIGITS};
use crate::frontend::substrait::names::ours;
use crate::plan::{DataType, Expr};

/// How many more digits the engine gives a quotient or an average after its point.
pub(super) const ADDED_DIGITS: u8 = 4;

impl Reader<'_> {
    pub(super) fn arithmetic(
        &self,
        name: Name,
        mut args: Vec<Expr>,
        declared: Option<DataType>,
    ) -> Result<Expr> {
        let operator = ours(name.stem());
        let mut types = [self.type_of(&args[0]), self.type_of(&args[1])];
        if types.iter().any(is_untyped) {
            let common;
            (args, common) = self.alike(args)?;
            types = [common.clone(), common];
        }
        let Some(own) = arithmetic_type(operator, &types) else {
            // A date and hours make a timestamp only if the date is one first.
            if declared == Some(DataType::Timestamp) && types[0] == DataType::Date {
                args[0] = self.cast(args[0].clone(), DataType::Timestamp)?;
            }
            return self.other_function(operator, args, declared);
        };
        if name.is_standard
            && !self.is_from_us
            && let Some(derived) = decimal::derived(operator, &types[0], &types[1])
            && let result @ DataType::Decimal { .. } = declared.clone().unwrap_or(derived)
        {
            return self.on_decimals(operator, args, &types, result);
        }
        let result =
            declared.filter(|it| is_number(it) && !self.is_from_datafusion).unwrap_or(own.clone());
        // The operation has the type of its operands, and must not round or overflow before that.
        let operand = match (&own, &result) {
            (DataType::Decimal { .. }, DataType::Real | DataType::Double) => &result,
            (DataType::Decimal { .. }, _) => return Ok(Expr::call(operator, args, result)),
            _ if own.always_fits(&result) => &result,
            _ => &own,
        };
        let args = args.into_iter().map(|arg| self.cast(arg, operand.clone()));
        Ok(Expr::call(operator, args.collect::<Result<_>>()?, result.clone()))
    }

    /// The engine cuts a quotient short, and overflows where only the rounded result fits. So the
    /// operands get the digits that it needs to give `result` rightly rounded.
    fn on_decimals(
        &self,
        operator: &str,
        args: Vec<Expr>,
        types: &[DataType; 2],
        result: DataType,
    ) -> Result<Expr> {
        let [mut left, right] = types.each_ref().map(|it| decimal::digits(it).unwrap_or_default());
        let kept = decimal::scale(&result).unwrap_or_default();
        let (whole, scale) = decimal::exact(operator, &types[0], &types[1]).unwrap_or_default();
        let needed = match operator {
            "/" => {
                left.1 = left.1.max((kept + 1).saturating_sub(ADDED_DIGITS));
                left.0 + left.1 + ADDED_DIGITS + right.1
            }
            "%" => left.0.max(right.0) + scale,
            _ if kept < scale => whole + scale,
            _ => 0,
        };
        let operands = args.into_iter().zip([left, right]).map(|(arg, (whole, scale))| {
            self.cast(arg, with_digits(whole, scale, needed > MAX_DIGITS))
        });
        Ok(Expr::call(operator, operands.collect::<Result<_>>()?, result))
    }
}

/// A decimal that is wide has 256 bits.
pub(super) fn with_digits(whole: u8, scale: u8, is_wide: bool) -> DataType {
    match is_wide || whole + scale > MAX_DIGITS {
        true => DataType::Other(format!("Decimal256({}, {scale})", whole + scale).into()),
        false => DataType::Decimal { precision: whole + scale, scale },
    }
}
