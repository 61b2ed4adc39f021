//! Tests of one column against constants.
//!
//! Each narrows a profile to the rows that pass, and gives their share. So a second test of the
//! column is judged on what the first one left, and one that is implied keeps everything.

use std::cmp::Ordering;

use super::chance::share;
use super::profile::{Profile, Range, Shape};
use crate::plan::{Comparison, Literal, Value};

/// The share kept by an inequality that statistics say nothing about.
pub(super) const DEFAULT_INEQUALITY: f64 = 1.0 / 3.0;
/// The share kept by one value, or one pattern, in a column without statistics.
pub(super) const DEFAULT_MATCH: f64 = 0.05;
/// Real sums and counts have long tails, so no bound on one is trusted to keep less than this.
const THINNEST_TAIL: f64 = 0.002;
/// A value at the end of a histogram is taken to be this many times rarer than the mean one.
const TAIL_RARITY: f64 = 10.0;

impl Profile {
    /// `IS NULL`, or `IS NOT NULL`.
    pub(super) fn keep_nulls(&mut self, negated: bool) -> f64 {
        let is_unknown = self.shape == Shape::Unknown && self.nulls == 0.0;
        if negated {
            let kept = 1.0 - self.nulls;
            self.set_nulls(0.0);
            return kept;
        }
        let kept = if is_unknown { DEFAULT_MATCH } else { self.nulls };
        self.shrink(0.0, kept);
        (self.nulls, self.frequent, self.histogram) = (1.0, None, None);
        kept
    }

    /// `IN`, or `NOT IN`.
    pub(super) fn keep_among(&mut self, values: &[&Literal], negated: bool) -> f64 {
        let is_wanted = |value: &Literal| values.iter().any(|other| is_same(value, other));
        if let Shape::Flag(truth) = self.shape {
            let part =
                |flag: bool, part| if is_wanted(&flag.into()) != negated { part } else { 0.0 };
            let (trues, falses) = (part(true, truth), part(false, 1.0 - truth));
            self.shape = Shape::Flag(share(trues / (trues + falses)));
            return self.keep(|_| true, trues + falses);
        }
        let is_possible = |value: &Literal| match (self.range, value.point()) {
            (Some(range), Some(point)) => range.contains(point),
            _ => !value.is_null(),
        };
        let possible = || values.iter().filter(|value| is_possible(value));
        let listed = self.listed().filter(|(value, _)| is_wanted(value)).count();
        let unlisted = possible().count().saturating_sub(listed) as f64;
        let points = || possible().filter_map(|value| value.point());
        let bounds = points().reduce(f64::min).zip(points().reduce(f64::max));

        let of_unlisted = share(match self.shape {
            Shape::Unknown => unlisted * DEFAULT_MATCH.max(1.0 / self.domain),
            _ => unlisted / self.unlisted_values().max(1.0),
        });
        if negated {
            return self.keep(|value| !is_wanted(value), 1.0 - of_unlisted);
        }
        let kept = self.keep(is_wanted, of_unlisted);
        self.histogram = None;
        self.domain = self.domain.min(values.len() as f64).max(1.0);
        self.distinct = self.distinct.min(self.domain);
        if let Some((low, high)) = bounds {
            (self.range, self.shape) = (Range::new(low, high, self.domain), Shape::Even);
        }
        kept
    }

    /// `<`, `<=`, `>` or `>=`.
    pub(super) fn keep_beyond(&mut self, comparison: Comparison, bound: &Literal) -> f64 {
        let keeps_lower = matches!(comparison, Comparison::Less | Comparison::LessOrEqual);
        let is_bound_lower = matches!(comparison, Comparison::LessOrEqual | Comparison::Greater);
        let (range, unlisted) = (self.range, self.unlisted_values().max(1.0));
        let of_range = match (self.shape, range, bound.point()) {
            (Shape::Bell { mean, deviation }, _, Some(point)) => {
                // The logistic curve with this deviation.
                let lower = 1.0 / (1.0 + (1.814 * (mean - point) / deviation).exp());
                self.shape = Shape::Even;
                share(if keeps_lower { lower } else { 1.0 - lower }).max(THINNEST_TAIL)
            }
            (_, Some(mut range), Some(point)) => {
                let (all, lower) = (range.count(), range.count_below(point, is_bound_lower));
                if keeps_lower {
                    range.high = range.low + (lower - 1.0).max(0.0) * range.step;
                } else {
                    range.low = range.high.min(range.low + lower * range.step);
                }
                self.range = Some(range);
                share(if keeps_lower { lower } else { all - lower } / all)
            }
            _ => DEFAULT_INEQUALITY,
        };
        let passes = |value: &Literal| match order(value, bound) {
            Some(Ordering::Equal) => is_bound_lower == keeps_lower,
            Some(order) => order.is_lt() == keeps_lower,
            None => true,
        };
        let (Some(histogram), Some(range), Some(point)) =
            (&mut self.histogram, range, bound.point())
        else {
            return self.keep(passes, of_range);
        };
        let rows = histogram
            .keep(point, is_bound_lower, keeps_lower)
            .max(of_range.min(1.0 / unlisted / TAIL_RARITY));
        // Values that fill their range go as it does, and sparse ones as their rows do.
        let filled = if histogram.is_whole() { share(1.0 / range.step) } else { 0.0 };
        self.keep_unevenly(passes, filled * of_range + (1.0 - filled) * rows, rows)
    }

    /// `LIKE`, or `NOT LIKE`.
    pub(super) fn keep_like(&mut self, pattern: &str, negated: bool) -> f64 {
        let fixed = pattern.bytes().filter(|byte| !matches!(byte, b'%' | b'_')).count() as f64;
        let matching = match self.width {
            _ if fixed == 0.0 && pattern.contains('%') => 1.0,
            // Each character of a value tells an equal part of which value it is. Where most rows
            // have a value of their own, it tells more than their count shows.
            Some(width) if self.shape != Shape::Unknown => {
                let by_length = self.domain.powf(-share(fixed / width));
                if self.distinct > self.basis / 2.0 {
                    by_length.min(DEFAULT_MATCH)
                } else {
                    by_length
                }
            }
            _ => DEFAULT_MATCH,
        };
        let passes = |value: &Literal| match &value.value {
            Value::Text(text) => is_like(text.as_bytes(), pattern.as_bytes()) != negated,
            _ => true,
        };
        self.keep(passes, if negated { 1.0 - matching } else { matching })
    }

    /// Keeps the frequent values that pass, a share of the others, and no NULL.
    fn keep(&mut self, passes: impl Fn(&Literal) -> bool, of_unlisted: f64) -> f64 {
        self.keep_unevenly(passes, of_unlisted, of_unlisted)
    }

    /// The same, if the others that pass have more or fewer rows than their share.
    fn keep_unevenly(
        &mut self,
        passes: impl Fn(&Literal) -> bool,
        of_values: f64,
        of_rows: f64,
    ) -> f64 {
        let unlisted_rows = share(1.0 - self.nulls - self.listed().map(|(_, it)| it).sum::<f64>());
        let unlisted_values = self.unlisted_values();
        self.frequent.iter_mut().for_each(|frequent| frequent.retain(&passes));
        let (values, rows) = self.listed().fold(
            (unlisted_values * of_values, unlisted_rows * of_rows),
            |(values, rows), (_, part)| (values + 1.0, rows + part),
        );
        let rows = share(rows);
        self.shrink(share(values / self.domain), rows);
        self.nulls = 0.0;
        self.frequent.iter_mut().for_each(|frequent| frequent.scale /= rows.max(f64::EPSILON));
        rows
    }

    fn unlisted_values(&self) -> f64 {
        (self.domain - self.listed().count() as f64).max(0.0)
    }
}

/// Compares by value, since a cast may lie between a column and its constant.
fn order(left: &Literal, right: &Literal) -> Option<Ordering> {
    match (&left.value, &right.value) {
        (Value::Text(a), Value::Text(b)) if left.data_type == right.data_type => Some(a.cmp(b)),
        (Value::Text(a), Value::Text(b)) if left.point().is_none() => Some(a.cmp(b)),
        (Value::Integer(a), Value::Integer(b)) if left.data_type == right.data_type => {
            Some(a.cmp(b))
        }
        _ => left.point()?.partial_cmp(&right.point()?),
    }
}

pub(super) fn is_same(left: &Literal, right: &Literal) -> bool {
    order(left, right) == Some(Ordering::Equal)
}

/// Matches by bytes and knows no escape, which is close enough for an estimate.
pub(super) fn is_like(text: &[u8], pattern: &[u8]) -> bool {
    let fits = |text: &[u8], piece: &[u8]| {
        text.len() >= piece.len() && text.iter().zip(piece).all(|(a, b)| a == b || *b == b'_')
    };
    let mut pieces = pattern.split(|byte| *byte == b'%');
    let (first, last) = (pieces.next().unwrap_or_default(), pieces.next_back());
    if !fits(text, first) {
        return false;
    }
    let rest = pieces.try_fold(&text[first.len()..], |rest, piece| {
        let start = (0..=rest.len()).find(|&start| fits(&rest[start..], piece))?;
        Some(&rest[start + piece.len()..])
    });
    rest.is_some_and(|rest| match last {
        Some(last) => fits(&rest[rest.len().saturating_sub(last.len())..], last),
        None => rest.is_empty(),
    })
}
