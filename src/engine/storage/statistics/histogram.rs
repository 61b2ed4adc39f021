//! The bounds of an equi-depth histogram.

use crate::plan::Literal;

/// How many values a histogram is made from. A share is then right to within about 0.01.
pub(super) const DRAWN_VALUES: usize = 1 << 14;

const BUCKETS: usize = 100;

/// Values that lie evenly to within this share of the rows need no histogram.
const EVEN: f64 = 0.015;

/// Bounds for values in rising order, which were drawn from `distinct` ones between `min` and `max`.
pub(super) fn bounds<K>(
    values: &[K],
    distinct: f64,
    literal: impl Fn(&K) -> Option<Literal>,
    [min, max]: [&Option<Literal>; 2],
) -> Option<Vec<Literal>> {
    let last = values.len().checked_sub(1).filter(|last| *last >= BUCKETS)?;
    let bounds = (0..=BUCKETS).filter_map(|at| literal(&values[at * last / BUCKETS]));
    let mut bounds: Vec<Literal> = bounds.collect();
    let buckets = bounds.len().checked_sub(1).filter(|buckets| *buckets > 1)?;
    // The draw may have missed the ends.
    for (at, end) in [(0, min), (buckets, max)] {
        end.iter().for_each(|end| bounds[at] = end.clone());
    }
    let points: Vec<f64> = bounds.iter().map(Literal::point).collect::<Option<_>>()?;
    let is_off = |(at, point): (usize, &f64)| {
        let place = (point - points[0]) / (points[buckets] - points[0]);
        (place - at as f64 / buckets as f64).abs() > EVEN + 1.0 / distinct
    };
    points.iter().enumerate().any(is_off).then_some(bounds)
}
