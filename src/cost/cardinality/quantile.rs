//! The values at which to cut an order into ranges of equal size.

use std::cmp::Ordering;

use super::Estimate;
use super::profile::{Profile, Shape};
use crate::catalog::Table;
use crate::plan::{ColumnId, DataType, Literal, SortKey, Value};

/// How many values stand for those of one range, where they are spread over an interval.
const VALUES_PER_RANGE: usize = 4;
/// How many letters of a text count, after those that all texts share.
const LETTERS: usize = 6;

/// What is known of the values of a sort key.
pub(crate) struct Quantiles<'e> {
    profile: &'e Profile,
    data_type: &'e DataType,
    /// The column of a table that it is, which alone tells how texts are spread.
    stored: Option<(&'e Table, usize)>,
}

impl Estimate {
    /// `None` if nothing is known of where the column's values lie.
    pub fn quantiles<'e>(
        &'e self,
        column: ColumnId,
        data_type: &'e DataType,
        stored: Option<(&'e Table, usize)>,
    ) -> Option<Quantiles<'e>> {
        let quantiles = Quantiles { profile: &self.slot(column)?.profile, data_type, stored };
        let is_known = quantiles.listed_share() > 0.9
            || quantiles.sampled_texts().is_some()
            || quantiles.value_at(0.5).is_some();
        (is_known && !matches!(data_type, DataType::Other(_))).then_some(quantiles)
    }
}

impl Quantiles<'_> {
    /// Whether they rest on more than the least and the greatest value.
    pub fn are_measured(&self) -> bool {
        self.profile.histogram.is_some()
            || self.listed_share() > 0.9
            || self.sampled_texts().is_some()
            || self.profile.range.is_some_and(|it| it.step == 1.0 && self.data_type.is_integer())
    }

    /// The least row of each range but the first. The keys are taken to be independent.
    pub fn bounds(keys: &[(SortKey, Self)], ranges: usize) -> Vec<Vec<Literal>> {
        let steps: Vec<_> = keys.iter().map(|(key, own)| own.steps(*key, ranges)).collect();
        let bound = |range: usize| {
            let mut before = range as f64 / ranges as f64;
            let value = |steps: &Vec<(Literal, f64)>| {
                let at =
                    steps.partition_point(|(_, end)| *end <= before + 1e-9).min(steps.len() - 1);
                let start = at.checked_sub(1).map_or(0.0, |previous| steps[previous].1);
                // The next key cuts the rows that tie on this one.
                before = (before - start) / (steps[at].1 - start).max(f64::MIN_POSITIVE);
                steps[at].0.clone()
            };
            steps.iter().map(value).collect()
        };
        (1..ranges).map(bound).collect()
    }

    /// Values in the key's order, each with the share of rows up to its last.
    fn steps(&self, key: SortKey, ranges: usize) -> Vec<(Literal, f64)> {
        let mut values = self.sampled_texts().map(Vec::from_iter).unwrap_or_else(|| {
            let (count, rest) = (VALUES_PER_RANGE * ranges.max(16), 1.0 - self.listed_share());
            let spread =
                (0..count).filter_map(|at| self.value_at((at as f64 + 0.5) / count as f64));
            let spread = spread.map(|value| (value, rest.max(0.0) / count as f64));
            // A cast keeps the list, whose values are still of the old type.
            let listed = self.profile.listed().filter_map(|(value, share)| {
                Some((Literal::parse(&value.to_string(), self.data_type.clone()).ok()?, share))
            });
            spread.chain(listed).collect()
        });
        values.sort_by(|one, other| compare(&one.0, &other.0));
        if key.descending {
            values.reverse();
        }
        let null = (Literal::null(self.data_type.clone()), self.profile.nulls);
        if null.1 > 0.0 || values.is_empty() {
            values.insert(if key.nulls_first { 0 } else { values.len() }, null);
        }
        let total = values.iter().map(|(_, share)| share).sum::<f64>().max(f64::MIN_POSITIVE);
        let mut end = 0.0;
        let ties = values.chunk_by(|one, other| one.0 == other.0).map(|tied| {
            end += tied.iter().map(|(_, share)| share).sum::<f64>() / total;
            (tied[0].0.clone(), end)
        });
        ties.collect()
    }

    fn listed_share(&self) -> f64 {
        self.profile.nulls + self.profile.listed().map(|(_, share)| share).sum::<f64>()
    }

    fn sampled_texts(&self) -> Option<impl Iterator<Item = (Literal, f64)>> {
        let (table, position) = self.stored.filter(|_| *self.data_type == DataType::Varchar)?;
        let sample = table.sample.as_deref()?;
        let cells = sample.column(&table.columns[position].name)?;
        let (texts, rows) = (cells.texts.as_ref()?, sample.rows as f64);
        let drawn = cells.values.iter().zip(sample.weights.iter()).filter(|it| !it.0.is_nan());
        Some(drawn.filter_map(move |(at, weight)| {
            Some((Literal::from(&**texts.get(*at as usize)?), weight / rows))
        }))
    }

    /// The value that this share of the rows lie below, of those that are not listed.
    fn value_at(&self, share: f64) -> Option<Literal> {
        if *self.data_type == DataType::Varchar {
            let statistics = self.stored.map(|(table, at)| &table.columns[at].statistics)?;
            let [low, high] = [&statistics.min, &statistics.max].map(|it| it.as_ref());
            return Some((*text_between(&low?.to_string(), &high?.to_string(), share)).into());
        }
        let point = match self.profile {
            Profile { histogram: Some(histogram), .. } => histogram.point_at(share),
            // The logistic curve is close enough to the normal one.
            Profile { shape: Shape::Bell { mean, deviation }, .. } => {
                mean + 0.55 * deviation * (share / (1.0 - share)).ln()
            }
            Profile { range, .. } => {
                range.map(|it| it.low + (share * it.count()).floor() * it.step)?
            }
        };
        Literal::at_point(point, self.data_type)
    }
}

fn compare(one: &Literal, other: &Literal) -> Ordering {
    match (one.point().zip(other.point()), &one.value, &other.value) {
        (Some((one, other)), ..) => one.total_cmp(&other),
        (_, Value::Text(one), Value::Text(other)) => one.cmp(other),
        _ => one.point().is_none().cmp(&other.point().is_none()),
    }
}

/// Texts count as numbers in digits, if the two differ only in those, and else in printable ASCII.
fn text_between(low: &str, high: &str, share: f64) -> String {
    let shared = low.chars().zip(high.chars()).take_while(|(one, other)| one == other);
    let mut text: String = shared.map(|(letter, _)| letter).collect();
    let ends = [low, high].map(|end| &end.as_bytes()[text.len()..]);
    let is_number = ends.iter().all(|end| end.iter().all(u8::is_ascii_digit));
    let (first, last) = if is_number { (b'0', b'9') } else { (b' ', b'~') };
    let base = f64::from(last - first + 1);
    let [low, high] = ends.map(|end| {
        let digits =
            end.iter().take(LETTERS).map(|byte| f64::from(byte.clamp(&first, &last) - first));
        digits.rfold(0.0, |rest, digit| (digit + rest) / base)
    });
    let mut fraction = low + share * (high - low);
    for _ in 0..LETTERS {
        text.push(char::from(first + (fraction * base) as u8));
        fraction = (fraction * base).fract();
    }
    text
}
