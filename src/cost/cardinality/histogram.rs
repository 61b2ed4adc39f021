//! A view of the equi-depth histogram of a table's column.

use std::sync::Arc;

use super::chance::share;
use crate::catalog::Table;
use crate::plan::{DataType, Literal};

/// The stretch of a column's histogram that has passed every filter so far.
#[derive(Clone, Debug)]
pub(super) struct Histogram {
    table: Arc<Table>,
    column: usize,
    /// The shares of its rows that lie below the start of the stretch, and below its end.
    from: f64,
    to: f64,
}

impl Histogram {
    pub fn of(table: &Arc<Table>, column: usize) -> Option<Self> {
        let bounds = &table.columns[column].statistics.histogram;
        let is_usable = bounds.len() > 1 && bounds[0].point().is_some();
        is_usable.then(|| Self { table: table.clone(), column, from: 0.0, to: 1.0 })
    }

    /// Keeps the rows on one side of `point`, and gives their share.
    pub fn keep(&mut self, point: f64, is_point_lower: bool, keeps_lower: bool) -> f64 {
        let before = self.to - self.from;
        let cut = self.share_below(point, is_point_lower).min(self.to).max(self.from);
        *(if keeps_lower { &mut self.to } else { &mut self.from }) = cut;
        share((self.to - self.from) / before)
    }

    /// Widens it to hold another stretch of the same histogram.
    pub fn add_all(&mut self, other: &Self) {
        (self.from, self.to) = (self.from.min(other.from), self.to.max(other.to));
    }

    /// A typical value of each bucket in the stretch.
    pub fn middles(&self) -> impl ExactSizeIterator<Item = f64> {
        let buckets = (self.bounds().len() - 1) as f64;
        let (first, end) = ((self.from * buckets) as usize, (self.to * buckets).ceil() as usize);
        (first..end).map(|bucket| self.bound(bucket).midpoint(self.bound(bucket + 1)))
    }

    /// The value that this share of the stretch lies below.
    pub fn point_at(&self, share: f64) -> f64 {
        let buckets = self.bounds().len() - 1;
        let place = (self.from + share * (self.to - self.from)) * buckets as f64;
        let bucket = (place as usize).min(buckets - 1);
        let [low, high] = [bucket, bucket + 1].map(|at| self.bound(at));
        low + (place - bucket as f64) * (high - low)
    }

    /// Whether the values are whole numbers.
    pub fn is_whole(&self) -> bool {
        let data_type = &self.table.columns[self.column].data_type;
        data_type.is_integer() || *data_type == DataType::Date
    }

    fn share_below(&self, point: f64, or_equal: bool) -> f64 {
        let point = match (self.is_whole(), or_equal) {
            (true, true) => point.floor() + 0.5,
            (true, false) => point.ceil() - 0.5,
            (false, _) => point,
        };
        let is_lower = |bound: f64| bound < point || (or_equal && bound == point);
        let buckets = self.bounds().len() - 1;
        let bucket = match self.bounds().partition_point(|it| it.point().is_some_and(is_lower)) {
            0 => return 0.0,
            lower if lower > buckets => return 1.0,
            lower => lower - 1,
        };
        let width = |bucket: usize| self.bound(bucket + 1) - self.bound(bucket);
        let linear = (point - self.bound(bucket)) / width(bucket);
        // An outer bucket that is wider than its neighbour is a tail: its rows start as densely as
        // the neighbour's, and thin out as a power law does.
        let tail = |part: f64, neighbour: usize| {
            let ratio = share(width(neighbour) / width(bucket)).max(1e-6);
            part / (ratio + part * (1.0 - ratio))
        };
        let part = match bucket {
            _ if buckets < 3 => linear,
            0 => 1.0 - tail(1.0 - linear, 1),
            _ if bucket == buckets - 1 => tail(linear, bucket - 1),
            _ => linear,
        };
        (bucket as f64 + share(part)) / buckets as f64
    }

    fn bounds(&self) -> &[Literal] {
        &self.table.columns[self.column].statistics.histogram
    }

    fn bound(&self, at: usize) -> f64 {
        self.bounds().get(at).and_then(Literal::point).unwrap_or(f64::NAN)
    }
}
