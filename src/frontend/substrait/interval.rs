//! Intervals, which plans hold as text under Arrow's name for their type.

use chrono::{Days, Months, NaiveDate};

use crate::plan::{DataType, Literal, Value};

pub(super) const TYPE_NAME: &str = "Interval(MonthDayNano)";
pub(super) const NANOS_PER_SECOND: i64 = 1_000_000_000;

#[derive(Clone, Copy, Default)]
pub(super) struct Interval {
    pub months: i64,
    pub days: i64,
    pub nanos: i64,
}

impl Interval {
    pub fn literal(self) -> Literal {
        let mut parts = Vec::new();
        parts.extend((self.months != 0).then(|| format!("{} mons", self.months)));
        parts.extend((self.days != 0).then(|| format!("{} days", self.days)));
        if self.nanos != 0 || parts.is_empty() {
            let seconds = Literal { value: Value::Integer(self.nanos.into()), data_type: SECONDS };
            parts.push(format!("{seconds} secs"));
        }
        let value = Value::Text(parts.join(" ").into());
        Literal { value, data_type: DataType::Other(TYPE_NAME.into()) }
    }

    /// Reads what [`Self::literal`] writes, and what Arrow does.
    pub fn of(literal: &Literal) -> Option<Self> {
        let (Value::Text(text), DataType::Other(name)) = (&literal.value, &literal.data_type)
        else {
            return None;
        };
        let (mut interval, mut words) = (Self::default(), text.split(' '));
        while let Some(count) = words.next() {
            let (total, factor, data_type) = match words.next()? {
                "mons" => (&mut interval.months, 1, DataType::Int),
                "days" => (&mut interval.days, 1, DataType::Int),
                "hours" => (&mut interval.nanos, 3600, SECONDS),
                "mins" => (&mut interval.nanos, 60, SECONDS),
                "secs" => (&mut interval.nanos, 1, SECONDS),
                _ => return None,
            };
            let Value::Integer(count) = Literal::parse(count, data_type).ok()?.value else {
                return None;
            };
            *total = total.checked_add(count.checked_mul(factor)?.try_into().ok()?)?;
        }
        (**name == *TYPE_NAME).then_some(interval)
    }

    /// The day this long after `day`, or before it if `sign` is -1, if that is a whole day.
    pub fn shift(self, day: i128, sign: i64) -> Option<i128> {
        let day = NaiveDate::from_epoch_days(day.try_into().ok().filter(|_| self.nanos == 0)?)?;
        let months = Months::new(self.months.unsigned_abs().try_into().ok()?);
        let day = match self.months * sign {
            0.. => day.checked_add_months(months),
            _ => day.checked_sub_months(months),
        }?;
        let days = Days::new(self.days.unsigned_abs());
        let day = match self.days * sign {
            0.. => day.checked_add_days(days),
            _ => day.checked_sub_days(days),
        }?;
        Some(day.to_epoch_days().into())
    }
}

/// Seconds, to the nanosecond.
const SECONDS: DataType = DataType::Decimal { precision: 19, scale: 9 };
