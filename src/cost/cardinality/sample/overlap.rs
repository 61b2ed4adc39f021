//! Joins two samples directly, for a key that no table has as its own.
//!
//! Few pairs of sampled rows agree unless the key is skewed, but only then is a correction needed.

use rustc_hash::FxHashMap;

use super::tally::believed;
use super::{Reading, hash};
use crate::catalog::Cells;
use crate::cost::cardinality::{Estimate, Slot};

/// For one value: the weights of its rows, their squares, and how many there are.
type Counts = FxHashMap<u64, [f64; 3]>;

/// The chance that two columns agree, if `expected` is what their statistics say.
pub(in crate::cost::cardinality) fn overlap(
    pair: &[&Slot; 2],
    sides: [&Estimate; 2],
    expected: f64,
) -> Option<f64> {
    let [(left, a), (right, b)] = [sampled(sides[0], pair[0])?, sampled(sides[1], pair[1])?];
    let [seen, variance] = left.sums(("overlap", pair[0].id, right.id, pair[1].id), || {
        let ((mut own, own_rows), (other, other_rows)) = (counts(left, a), counts(right, b));
        let (mut matches, mut variance) = (0.0, 0.0);
        // In the order of the rows, so that a concealed sample gives the same sum.
        for value in identities(a).flatten() {
            let Some([weight, squares, count]) = own.remove(&value) else { continue };
            let Some([other, _, other_count]) = other.get(&value) else { continue };
            // A row that meets itself stands for one match of each row, and not for all pairs.
            let itself = if std::ptr::eq(a, b) {
                (squares - weight) * (other_count / count).min(1.0)
            } else {
                0.0
            };
            let pairs = (weight * other - itself).max(0.0);
            matches += pairs;
            variance += pairs * pairs * (1.0 / count + 1.0 / other_count) / 2.0;
        }
        [matches / own_rows / other_rows, variance / (own_rows * other_rows).powi(2)]
    });
    let sampled = |it: &Reading| it.sample.weights.len() as f64 * it.share;
    let by_chance = seen.midpoint(expected) / sampled(left) / sampled(right);
    Some(believed(seen, expected, variance.max(by_chance)))
}

/// The reading that a column comes from, and its values there.
pub(super) fn sampled<'a>(estimate: &'a Estimate, slot: &Slot) -> Option<(&'a Reading, &'a Cells)> {
    estimate.synopsis.as_ref()?.readings.iter().find_map(|reading| {
        let (_, position) = reading.columns.iter().find(|(id, _)| *id == slot.id)?;
        let (name, sample) = (&reading.table.columns[*position].name, &reading.sample);
        Some((&**reading, sample.column(name).or_else(|| sample.column(&codes_name(name)))?))
    })
}

/// The counts of the rows that pass, and the weight of them all.
fn counts(reading: &Reading, cells: &Cells) -> (Counts, f64) {
    let (mut counts, mut all) = (Counts::default(), 0.0);
    for (row, (value, &weight)) in identities(cells).zip(reading.sample.weights.iter()).enumerate()
    {
        if weight > 0.0 && reading.passes(row) {
            all += weight;
            if let Some(sums) = value.map(|value| counts.entry(value).or_default()) {
                *sums = [sums[0] + weight, sums[1] + weight * weight, sums[2] + 1.0];
            }
        }
    }
    (counts, all)
}

/// For each row that is not NULL, a number that equal values of any table share.
pub(super) fn identities(Cells { values, texts }: &Cells) -> impl Iterator<Item = Option<u64>> {
    values.iter().map(move |value| match texts {
        _ if value.is_nan() => None,
        Some(texts) => Some(hash(&texts[*value as usize])),
        None => Some(value.to_bits().swap_bytes()),
    })
}

/// The name under which a concealed sample tells which rows agree in a column.
pub(super) fn codes_name(column: &str) -> String {
    format!("Codes([{column}])")
}
