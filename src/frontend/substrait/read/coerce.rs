//! Makes the casts explicit that a plan leaves out. The rules are DataFusion's, whose plans lack
//! them until it has optimized them. But a float that meets a decimal stays a float, as in our SQL.

use super::{Reader, malformed};
use crate::Result;
use crate::frontend::substrait::decimal::MAX_DIGITS;
use crate::optimizer::normalize::tree::scalar::cast;
use crate::plan::DataType::{
    self, BigInt, Boolean, Date, Decimal, Double, Int, Other, Real, SmallInt, Timestamp, TinyInt,
    Varchar,
};
use crate::plan::{Comparison, Expr};

/// The name of the type of a bare NULL.
pub(super) const UNTYPED: &str = "Null";

impl Reader<'_> {
    /// A constant that does not fit is left to fail when it is evaluated.
    pub(super) fn cast(&self, value: Expr, to: DataType) -> Result<Expr> {
        let value = cast(value, to, &self.workspace.columns);
        Ok(match &value {
            Expr::Cast(inner, _) if matches!(**inner, Expr::Literal(_)) => {
                self.workspace.simplify(value.clone()).unwrap_or(value)
            }
            _ => value,
        })
    }

    pub(super) fn boolean(&self, value: Expr) -> Result<Expr> {
        self.exactly(value, Boolean)
    }

    pub(super) fn text(&self, value: Expr) -> Result<Expr> {
        self.exactly(value, Varchar)
    }

    fn exactly(&self, value: Expr, wanted: DataType) -> Result<Expr> {
        match self.type_of(&value) {
            found if found == wanted || is_untyped(&found) => self.cast(value, wanted),
            found => Err(malformed(format!("a value is {found}, where it must be {wanted}"))),
        }
    }

    /// The values in the one type that holds them all.
    pub(super) fn alike(&self, values: Vec<Expr>) -> Result<(Vec<Expr>, DataType)> {
        self.converted(values, common_type)
    }

    /// As [`Self::alike`], but text is read as whatever it is compared with.
    pub(super) fn comparable(&self, values: Vec<Expr>) -> Result<Vec<Expr>> {
        let common = |left: &DataType, right: &DataType| match (left, right) {
            (Varchar, other) | (other, Varchar) if !is_untyped(other) => Some(other.clone()),
            _ => common_type(left, right),
        };
        Ok(self.converted(values, common)?.0)
    }

    pub(super) fn comparable_pair(&self, left: Expr, right: Expr) -> Result<[Expr; 2]> {
        Ok(self.comparable(vec![left, right])?.try_into().expect("each value gives one"))
    }

    pub(super) fn compare(&self, comparison: Comparison, left: Expr, right: Expr) -> Result<Expr> {
        let [left, right] = self.comparable_pair(left, right)?;
        Ok(left.compare(comparison, right))
    }

    fn converted(
        &self,
        values: Vec<Expr>,
        common: impl Fn(&DataType, &DataType) -> Option<DataType>,
    ) -> Result<(Vec<Expr>, DataType)> {
        let to = values.iter().try_fold(Other(UNTYPED.into()), |known, value| {
            let next = self.type_of(value);
            common(&known, &next)
                .ok_or_else(|| malformed(format!("{known} and {next} have no common type")))
        })?;
        let values = values.into_iter().map(|value| self.cast(value, to.clone()));
        Ok((values.collect::<Result<_>>()?, to))
    }
}

pub(super) fn is_untyped(data_type: &DataType) -> bool {
    matches!(data_type, Other(name) if **name == *UNTYPED)
}

pub(super) fn is_number(data_type: &DataType) -> bool {
    digits(data_type).is_some()
}

/// How many digits a number has before and after its point, as a decimal.
fn digits(data_type: &DataType) -> Option<(u8, u8)> {
    Some(match data_type {
        TinyInt => (3, 0),
        SmallInt => (5, 0),
        Int => (10, 0),
        BigInt => (20, 0),
        Real => (7, 7),
        Double => (15, 15),
        Decimal { precision, scale } => (precision.saturating_sub(*scale), *scale),
        _ => return None,
    })
}

fn decimal(whole: u8, scale: u8) -> DataType {
    Decimal { precision: (whole + scale).clamp(1, MAX_DIGITS), scale: scale.min(MAX_DIGITS) }
}

fn common_type(left: &DataType, right: &DataType) -> Option<DataType> {
    Some(match (left, right) {
        _ if left == right || is_untyped(right) => left.clone(),
        _ if is_untyped(left) => right.clone(),
        (Date, Timestamp) | (Timestamp, Date) => Timestamp,
        (Date | Timestamp, zoned @ Other(name)) | (zoned @ Other(name), Date | Timestamp)
            if name.starts_with("Timestamp") =>
        {
            zoned.clone()
        }
        _ => match (digits(left)?, digits(right)?) {
            _ if [left, right].contains(&&Double) => Double,
            _ if [left, right].contains(&&Real) => Real,
            ((a, b), (c, d)) if [left, right].iter().any(|it| matches!(it, Decimal { .. })) => {
                decimal(a.max(c), b.max(d))
            }
            (a, b) => if a > b { left } else { right }.clone(),
        },
    })
}

/// The type of a sum, difference, product, quotient or remainder of numbers.
pub(super) fn arithmetic_type(operator: &str, types: &[DataType; 2]) -> Option<DataType> {
    let ((left, left_scale), (right, right_scale)) = (digits(&types[0])?, digits(&types[1])?);
    Some(match operator {
        _ if types.contains(&Double) => Double,
        _ if types.contains(&Real) => Real,
        _ if types.iter().all(DataType::is_integer) => common_type(&types[0], &types[1])?,
        "*" => decimal(left + right + 1, left_scale + right_scale),
        "/" => decimal(left + right_scale, left_scale + 4),
        "%" => decimal(left.min(right), left_scale.max(right_scale)),
        _ => decimal(left.max(right) + 1, left_scale.max(right_scale)),
    })
}
