//! The periods that dates are cut to. Times are in days since 1970, as estimates count them.

use chrono::{Datelike, NaiveDate};

use super::{DataType, Expr, Literal, Value};

pub(crate) const DAYS_PER_YEAR: f64 = 365.25;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Period {
    Months(i32),
    /// From Monday.
    Week,
    /// This many make a day.
    PerDay(f64),
}

impl Period {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name.to_ascii_lowercase().trim_end_matches('s') {
            "year" => Self::Months(12),
            "quarter" => Self::Months(3),
            "month" => Self::Months(1),
            "week" => Self::Week,
            "day" => Self::PerDay(1.0),
            "hour" => Self::PerDay(24.0),
            "minute" => Self::PerDay(1440.0),
            "second" => Self::PerDay(86_400.0),
            _ => return None,
        })
    }

    /// If `expr` gives the start of the period that a time lies in, the period and the time.
    pub fn of(expr: &Expr) -> Option<(Self, &Expr)> {
        match expr {
            Expr::Cast(time, data_type) => match Self::of(time) {
                None if *data_type == DataType::Date => Some((Self::PerDay(1.0), time)),
                Some((Self::PerDay(_), time)) if *data_type == DataType::Date => {
                    Some((Self::PerDay(1.0), time))
                }
                inner => inner,
            },
            Expr::Call { function, args, .. } => match (&**function, args.as_slice()) {
                ("date_trunc", [Expr::Literal(Literal { value: Value::Text(name), .. }), time]) => {
                    Some((Self::named(name)?, time))
                }
                _ => None,
            },
            _ => None,
        }
    }

    /// Its mean length.
    pub fn days(self) -> f64 {
        match self {
            Self::Months(months) => f64::from(months) * DAYS_PER_YEAR / 12.0,
            Self::Week => 7.0,
            Self::PerDay(count) => 1.0 / count,
        }
    }

    /// When the period that holds `time` starts. NaN beyond the calendar.
    pub fn start(self, time: f64) -> f64 {
        match self {
            Self::Months(months) => {
                let first = date(time).and_then(|day| {
                    let month = day.month0() - day.month0() % months as u32;
                    NaiveDate::from_ymd_opt(day.year(), month + 1, 1)
                });
                first.map_or(f64::NAN, |day| day.to_epoch_days().into())
            }
            // 1970 began on a Thursday.
            Self::Week => ((time + 3.0) / 7.0).floor() * 7.0 - 3.0,
            // The slack keeps a time that is on a boundary there, in spite of rounding.
            Self::PerDay(count) => (time * count + 1e-6).floor() / count,
        }
    }

    /// When the period after that of `time` starts.
    pub fn end(self, time: f64) -> f64 {
        self.start(self.start(time) + self.days() * 1.5)
    }
}

pub(crate) fn date(time: f64) -> Option<NaiveDate> {
    NaiveDate::from_epoch_days(time.floor() as i32).filter(|_| time.is_finite())
}
