//! What is expected of the values of one column.

use super::bounded;
use super::chance::{share, survivors};
use super::frequent::Frequent;
use super::histogram::Histogram;
use crate::plan::{ColumnId, Literal, Value};

/// The distinct count of a column without statistics.
const DEFAULT_DISTINCT: f64 = 200.0;

/// The values of a column. Only a test of the column itself changes them.
#[derive(Clone, Debug)]
pub(super) struct Profile {
    /// How many values it had before any filter.
    pub universe: f64,
    /// How many values its rows are drawn from. A filter on another column leaves a random sample
    /// of the same domain, so this is what joins and equalities divide by.
    pub domain: f64,
    /// How many values it had when its source had `basis` rows.
    pub distinct: f64,
    pub basis: f64,
    /// The share of rows in which it is NULL.
    pub nulls: f64,
    pub range: Option<Range>,
    pub shape: Shape,
    pub frequent: Option<Frequent>,
    /// How the other values lie within the range, if not evenly.
    pub histogram: Option<Histogram>,
    pub width: Option<f64>,
    /// Columns with the same tag rise together, as the key, date and year of a calendar do.
    pub timeline: Option<ColumnId>,
    /// If an OR over this column and others has been applied, the share of rows that it would seem
    /// to keep if it were applied again. Otherwise 1.
    pub recount: f64,
}

/// Evenly spaced values.
#[derive(Clone, Copy, Debug)]
pub(super) struct Range {
    pub low: f64,
    pub high: f64,
    /// The distance between neighbours. Always above 0.
    pub step: f64,
}

/// How the rows are spread over the values.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Shape {
    /// Evenly, but for the frequent values.
    Even,
    /// Nothing is known, and the counts are defaults.
    Unknown,
    /// A boolean that is true in this share of the rows that are not NULL.
    Flag(f64),
    /// Around a mean, as sums and counts are.
    Bell { mean: f64, deviation: f64 },
    /// The least or greatest of this many values.
    Extreme(f64),
}

impl Profile {
    /// `distinct` values, evenly spread over `rows` rows.
    pub fn even(distinct: f64, rows: f64) -> Self {
        let distinct = bounded(distinct);
        Self {
            universe: distinct,
            domain: distinct,
            distinct,
            basis: rows,
            nulls: 0.0,
            range: None,
            shape: Shape::Even,
            frequent: None,
            histogram: None,
            width: None,
            timeline: None,
            recount: 1.0,
        }
    }

    /// A column of `rows` rows about which nothing is known. It could be a key.
    pub fn unknown(rows: f64) -> Self {
        let few = Self::even(DEFAULT_DISTINCT.min(rows), rows);
        Self { universe: rows, shape: Shape::Unknown, ..few }
    }

    pub fn flag(true_share: f64, rows: f64) -> Self {
        Self { shape: Shape::Flag(share(true_share)), ..Self::even(2.0, rows) }
    }

    pub fn constant(value: &Literal) -> Self {
        Self {
            nulls: f64::from(value.is_null()),
            range: value.point().and_then(|point| Range::new(point, point, 1.0)),
            width: if let Value::Text(text) = &value.value {
                Some(text.len() as f64)
            } else {
                None
            },
            ..Self::even(1.0, 1.0)
        }
    }

    /// How many values, NULL aside, are left among `alive` rows of its source.
    pub fn distinct_among(&self, alive: f64) -> f64 {
        survivors(self.distinct, self.basis, alive)
    }

    /// The frequent values, each with its share of the rows.
    pub fn listed(&self) -> impl Iterator<Item = (&Literal, f64)> {
        self.frequent.iter().flat_map(Frequent::iter)
    }

    /// The share of the most frequent value that is known to stand out, NULL aside.
    pub fn top_share(&self) -> f64 {
        match self.shape {
            Shape::Flag(truth) => truth.max(1.0 - truth) * (1.0 - self.nulls),
            _ => self.frequent.as_ref().map_or(0.0, Frequent::top_share),
        }
    }

    /// Keeps a share of the domain, which holds a share of the rows.
    pub fn shrink(&mut self, values: f64, rows: f64) {
        self.domain = bounded(self.domain * values);
        self.distinct = bounded(self.distinct * values);
        self.basis = bounded(self.basis * rows);
    }

    /// Keeps a stretch of its timeline, whose place is not known.
    pub fn shorten(&mut self, kept: f64) {
        if kept < 1.0 {
            self.shrink(kept, kept);
            (self.range, self.frequent, self.histogram) = (None, None, None);
        }
    }

    /// Changes the share of NULLs. The values keep their proportions.
    pub fn set_nulls(&mut self, nulls: f64) {
        if let Some(frequent) = &mut self.frequent {
            frequent.scale *= (1.0 - nulls) / (1.0 - self.nulls).max(f64::EPSILON);
        }
        self.nulls = nulls;
    }

    /// Adds rows of NULL, which make up `padding` of the new rows.
    pub fn pad(&mut self, padding: f64) {
        self.set_nulls(share(padding + (1.0 - padding) * self.nulls));
    }

    /// The mean and the standard deviation of its values.
    pub fn moments(&self) -> Option<(f64, f64)> {
        if let Some(middles) = self.histogram.as_ref().map(Histogram::middles) {
            let listed = || self.listed().filter_map(|(value, part)| Some((value.point()?, part)));
            let rest = share(1.0 - self.nulls - listed().map(|(_, part)| part).sum::<f64>());
            let each = rest / middles.len() as f64;
            let mut sums = [0.0; 3];
            for (value, part) in middles.map(|value| (value, each)).chain(listed()) {
                (0..3).for_each(|power| sums[power] += part * value.powi(power as i32));
            }
            let mean = sums[1] / sums[0];
            let deviation = (sums[2] / sums[0] - mean * mean).sqrt();
            if deviation.is_finite() {
                return Some((mean, deviation));
            }
        }
        match (self.shape, self.range) {
            (Shape::Bell { mean, deviation }, _) => Some((mean, deviation)),
            (_, Some(Range { low, high, .. })) => {
                Some((low.midpoint(high), (high - low) / 12f64.sqrt()))
            }
            _ => None,
        }
    }
}

impl Range {
    /// `count` values from `low` to `high`, unless those bounds make no sense.
    pub fn new(low: f64, high: f64, count: f64) -> Option<Self> {
        let step = (high - low) / (count - 1.0).max(1.0);
        (step.is_finite() && step >= 0.0).then_some(Self {
            low,
            high,
            step: if step > 0.0 { step } else { low.abs().max(1.0) * 1e-6 },
        })
    }

    pub fn count(&self) -> f64 {
        ((self.high - self.low) / self.step).round() + 1.0
    }

    pub fn contains(&self, point: f64) -> bool {
        (self.low - self.step / 2.0..=self.high + self.step / 2.0).contains(&point)
    }

    /// The smallest range that holds both.
    pub fn hull(self, other: Self) -> Self {
        let (low, high) = (self.low.min(other.low), self.high.max(other.high));
        Self { low, high, step: self.step.min(other.step) }
    }

    /// How many of its values are below `bound`, or at it too.
    pub fn count_below(&self, bound: f64, or_equal: bool) -> f64 {
        // The slack keeps a bound that is on a value there, in spite of rounding.
        let steps = (bound - self.low) / self.step;
        let count = if or_equal { (steps + 1e-6).floor() + 1.0 } else { (steps - 1e-6).ceil() };
        count.max(0.0).min(self.count())
    }
}
