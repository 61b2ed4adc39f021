//! Estimates of rows and of the values in them. `docs/estimates.md` gives the formulas.
//!
//! An [`Estimate`] has a [`Slot`] per column, and a [`Source`] per table or grouping that those
//! columns come from. Joins and filters update the few sources, and leave the columns' shared
//! [`Profile`]s alone. A column's distinct count is worked out only when someone asks for it.

mod chance;
mod distinct;
mod expression;
mod filter;
mod frequent;
mod group;
mod histogram;
mod hosted;
mod join;
mod join_keys;
mod observed;
mod predicate;
mod profile;
mod quantile;
mod sample;
mod scan;
mod source;
#[cfg(test)]
mod tests;
mod union;

use std::rc::Rc;

use self::group::Expansion;
use self::profile::{Profile, Shape};
pub(crate) use self::quantile::Quantiles;
use self::sample::Synopsis;
#[cfg(feature = "cli")]
pub(crate) use self::sample::without_sampled_values;
pub(crate) use self::scan::table_rows;
use self::source::{Source, Sources};
use crate::plan::{ColumnId, ColumnSet, Columns, DataType, Limit, Literal, Operator};

/// Far above any real count, and far enough below `f64::MAX` that costs cannot overflow.
const MOST_ROWS: f64 = 1e30;
const ELEMENTS_PER_LIST: f64 = 5.0;

/// What is expected of the rows of one logical subplan, counted once over the whole cluster.
#[derive(Clone, Debug)]
pub(crate) struct Estimate {
    /// Always finite, and at least 1.
    pub rows: f64,
    /// The cardinality before clamping to 1, or else 1. Later joins multiply by it, which keeps
    /// their estimates independent of join order.
    fractional_rows: f64,
    slots: Vec<Slot>,
    sources: Vec<Source>,
    /// Set if these rows are copies for grouping sets.
    expansion: Option<Rc<Expansion>>,
    /// For each semi join below, a key of its other input, and its selectivity. A later join with
    /// another reading of that input finds those rows already gone.
    reductions: Vec<(ColumnId, f64)>,
    /// Set if these are still rows of tables that have samples.
    synopsis: Option<Rc<Synopsis>>,
}

/// One column of an estimate.
#[derive(Clone, Debug)]
struct Slot {
    id: ColumnId,
    /// Columns that are equal in every row have the same class.
    class: ColumnId,
    /// The position of the source whose row decides its value.
    source: usize,
    /// Whether its value in turn decides the row of that source.
    is_key: bool,
    /// The sources whose composite keys it is a part of.
    part_of: Sources,
    /// In how many runs of adjacent rows each value comes. Infinite if that is not known.
    runs: f32,
    profile: Rc<Profile>,
}

impl Estimate {
    /// The estimate for `operator` over `inputs`. It need only know about the `wanted` columns.
    ///
    /// A partial step counts as the whole operator. The input of a shared scan or of a remote
    /// exchange is its source.
    pub fn derive(
        operator: &Operator,
        inputs: &[&Estimate],
        wanted: &ColumnSet,
        columns: &Columns,
    ) -> Self {
        let mut estimate = match (operator, inputs) {
            (Operator::Scan(scan), _) => return Self::of_scan(scan, wanted, true),
            (Operator::Values(values), _) => Self::of_values(values, columns),
            (Operator::Union(union), _) => Self::of_union(union, inputs, wanted),
            (Operator::Join(join), [left, right]) => Self::of_join(join, left, right, wanted),
            (_, [input, ..]) => input.through(operator, wanted, columns),
            (Operator::Extension(leaf), []) => Self::of_rows(leaf.row_factor),
            (_, []) => Self::of_rows(scan::DEFAULT_ROWS),
        };
        if let (false, [input, ..]) = (matches!(operator, Operator::Join(_)), inputs) {
            estimate.reductions.clone_from(&input.reductions);
        }
        estimate.keep_only(wanted);
        estimate
    }

    /// The same values in another number of rows, as when the true count is known.
    pub fn with_rows(mut self, rows: f64) -> Self {
        let rows = bounded(rows);
        self.thin(Sources::NONE, rows / self.rows);
        self.set_rows(rows);
        self
    }

    /// The same rows under other ids, given as pairs of a new and an old one.
    pub fn renamed(&self, columns: &[(ColumnId, ColumnId)]) -> Self {
        let old = || columns.iter().filter_map(|&(new, old)| Some((new, self.slot(old)?)));
        // Two readers of one subplan must not seem to hold equal columns, so the tags change too.
        let slots = old().map(|(id, slot)| {
            let first = |is_alike: &dyn Fn(&Slot) -> bool| {
                old().find(|(_, other)| is_alike(other)).map_or(id, |(new, _)| new)
            };
            let class = first(&|other| other.class == slot.class);
            let mut renamed = Slot { id, class, ..slot.clone() };
            if slot.profile.timeline.is_some() {
                let timeline = first(&|other| other.profile.timeline == slot.profile.timeline);
                renamed.profile_mut().timeline = Some(timeline);
            }
            renamed
        });
        let (slots, sources) = (slots.collect(), self.sources.clone());
        Self { slots, sources, expansion: None, reductions: Vec::new(), synopsis: None, ..*self }
    }

    /// The most frequent values of a column, NULL included, each with its share of the rows.
    pub fn frequent(&self, column: ColumnId, data_type: &DataType) -> Vec<(Literal, f64)> {
        let Some(Slot { profile, .. }) = self.slot(column) else { return Vec::new() };
        let null = (profile.nulls > 0.0).then(|| (Literal::null(data_type.clone()), profile.nulls));
        // A cast keeps the list, whose values are still of the old type.
        let listed = profile.listed().filter_map(|(value, share)| {
            Some((Literal::parse(&value.to_string(), data_type.clone()).ok()?, share))
        });
        let mut values: Vec<_> = listed.chain(null).collect();
        values.sort_by(|a, b| b.1.total_cmp(&a.1));
        values
    }

    /// Whether the distinct counts of these columns rest on more than a default.
    pub fn has_statistics(&self, columns: &[ColumnId]) -> bool {
        let mut slots = columns.iter().filter_map(|column| self.slot(*column));
        slots.all(|slot| slot.profile.shape != Shape::Unknown)
    }

    /// Whether a semi join below has already dropped the rows that `source` has no match for.
    pub fn is_reduced_by(&self, source: &Self) -> bool {
        self.reductions.iter().any(|(key, _)| source.slot(*key).is_some())
    }

    /// The mean size of a column's values in bytes.
    pub fn width(&self, column: ColumnId, columns: &Columns) -> f64 {
        let known = self.slot(column).and_then(|slot| slot.profile.width);
        known.unwrap_or_else(|| columns[column].data_type.default_width())
    }

    /// How many values lie from a whole-numbered column's least to its greatest, if that is known.
    pub fn span(&self, column: ColumnId) -> Option<f64> {
        self.slot(column)?.profile.range.map(|range| range.high - range.low + 1.0)
    }

    /// So many rows, of which nothing else is known.
    pub fn of_rows(rows: f64) -> Self {
        let (slots, sources, reductions) = Default::default();
        Self {
            rows: bounded(rows),
            fractional_rows: 1.0,
            slots,
            sources,
            expansion: None,
            reductions,
            synopsis: None,
        }
    }

    /// The estimate for an operator whose rows come from one input.
    fn through(&self, operator: &Operator, wanted: &ColumnSet, columns: &Columns) -> Self {
        match operator {
            Operator::SharedScan(scan) => self.renamed(&scan.columns),
            Operator::Filter(condition) => {
                let mut filtered = self.clone();
                filtered.filter(condition, wanted);
                filtered
            }
            Operator::Project(computed) => self.projected(computed, wanted),
            Operator::Aggregate(aggregate) => self.grouped(aggregate, wanted, columns),
            Operator::Expand(expand) => self.expanded(expand),
            Operator::Window(window) => self.windowed(window),
            Operator::TopN(Limit { offset, count, .. })
            | Operator::Limit(Limit { offset, count, .. }) => {
                let most = count.map_or(MOST_ROWS, |count| count as f64);
                self.clone().with_rows((self.rows - *offset as f64).min(most))
            }
            Operator::PartitionTopN(top) => {
                self.first_of_partitions(&top.partition, top.count as f64)
            }
            Operator::SingleRow => self.clone().with_rows(1.0),
            Operator::Unnest(_) => self.clone().with_rows(self.rows * ELEMENTS_PER_LIST),
            Operator::Extension(custom) => self.clone().with_rows(self.rows * custom.row_factor),
            Operator::Write(_) | Operator::Commit(_) => Self::of_rows(1.0),
            Operator::Sort(_)
            | Operator::Output(_)
            | Operator::Exchange(_)
            | Operator::Scan(_)
            | Operator::Values(_)
            | Operator::Join(_)
            | Operator::BuildFilter(_)
            | Operator::RuntimeFilter(_)
            | Operator::Union(_) => self.clone(),
        }
    }

    fn slot(&self, column: ColumnId) -> Option<&Slot> {
        self.slots.iter().find(|slot| slot.id == column)
    }

    /// Sets the rows, which may be fewer than one, and keeps every source within them.
    fn set_rows(&mut self, rows: f64) {
        self.rows = bounded(rows);
        self.fractional_rows = if rows < 1.0 { rows.max(1.0 / MOST_ROWS) } else { 1.0 };
        for source in &mut self.sources {
            source.alive = source.alive.clamp(1.0, self.rows);
        }
    }
}

impl Slot {
    fn new(id: ColumnId, source: usize, profile: Profile) -> Self {
        let (profile, part_of) = (Rc::new(profile), Sources::NONE);
        Self { id, class: id, source, is_key: false, part_of, runs: f32::INFINITY, profile }
    }

    fn profile_mut(&mut self) -> &mut Profile {
        Rc::make_mut(&mut self.profile)
    }
}

/// A count that is safe to multiply and divide by. NaN becomes 1.
fn bounded(count: f64) -> f64 {
    if count >= 1.0 { count.min(MOST_ROWS) } else { 1.0 }
}
