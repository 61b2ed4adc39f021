//! The logical properties of runtime filters: their sources, their sizes and what they keep.

use rustc_hash::FxHashMap;

use super::{GroupId, Keys, Space, View};
use crate::cost::cardinality::Estimate;
use crate::plan::{ColumnSet, FilterKind, Join, JoinKind, Operator};
use crate::rule::OpKind;

/// The words that say where each worker's part lies, and how it is coded.
const HEADER_WORDS: f64 = 3.0;
/// What a coded gap takes beside the bits of the mean gap.
const SPARE_BITS_PER_GAP: f64 = 1.6;

#[derive(Default)]
pub(crate) struct Filters {
    /// How many may stand on one input.
    pub most_stacked: usize,
    /// By input, keys, source and its keys: the rows that have a match.
    matches: FxHashMap<[(GroupId, Keys); 2], Estimate>,
}

impl Space<'_> {
    /// The kind, keys and source of the filter that a group builds.
    pub fn built_filter(&self, group: GroupId) -> Option<(FilterKind, Keys, GroupId)> {
        let View::BuildFilter(kind, keys, source) = self[group].origin.node.op.view() else {
            return None;
        };
        Some((kind, keys, source))
    }

    /// A group, and those that it is a runtime filter of, one below another.
    pub fn unfiltered(&self, group: GroupId) -> impl Iterator<Item = GroupId> {
        std::iter::successors(Some(group), |group| {
            let origin = self[*group].origin.node;
            (origin.op.kind == OpKind::RuntimeFilter).then_some(origin.inputs[0])
        })
    }

    /// The source of the runtime filter on top of a group.
    pub fn filter_source(&self, group: GroupId) -> Option<GroupId> {
        let origin = self[group].origin.node;
        let filter = (origin.op.kind == OpKind::RuntimeFilter).then_some(origin.inputs[1])?;
        self.built_filter(filter).map(|(.., source)| source)
    }

    /// Whether the runtime filter on top of `group` is made of the rows of `other`, filtered or not.
    pub fn is_filtered_by(&self, group: GroupId, other: GroupId) -> bool {
        self.filter_source(group)
            .is_some_and(|source| self.unfiltered(other).any(|it| it == source))
    }

    /// The share of the first group's rows whose keys the second has.
    pub fn share_matched(&mut self, sides: [(GroupId, Keys); 2]) -> f64 {
        let input = sides[0].0;
        if !self.filters.matches.contains_key(&sides) {
            let matched = self.matched(sides, &self[input].columns);
            self.filters.matches.insert(sides, matched);
        }
        self.filters.matches[&sides].rows / self[input].estimate.rows
    }

    /// A bitmap, if the key's range is known to fit one.
    pub fn best_filter(&self, source: GroupId, keys: Keys) -> FilterKind {
        let (estimate, keys) = (&self[source].estimate, self.terms.keys.get(keys));
        let bitmap = FilterKind::Bitmap;
        let fits = |span: f64| {
            span <= bitmap.spare_bits() as f64
                || span <= bitmap.bits_per_key() as f64 * estimate.distinct(keys)
        };
        let takes = bitmap.takes(keys.iter().map(|key| &self.columns[*key].data_type));
        if takes && estimate.span(keys[0]).is_some_and(fits) { bitmap } else { FilterKind::Bloom }
    }

    /// A filter's size. Each worker sends the gaps between the bits that its own keys have set.
    pub fn filter_words(
        &self,
        kind: FilterKind,
        keys: Keys,
        source: GroupId,
        workers: u32,
    ) -> Estimate {
        let (estimate, keys) = (&self[source].estimate, self.terms.keys.get(keys));
        let (count, workers) = (estimate.distinct(keys), f64::from(workers));
        let span = keys.first().and_then(|key| estimate.span(*key));
        let bits = span.filter(|_| kind == FilterKind::Bitmap);
        let gap = workers * bits.map_or(kind.bits_per_key() as f64, |bits| bits / count).max(1.0);
        let coded = count * (gap.log2() + SPARE_BITS_PER_GAP).min(gap);
        Estimate::of_rows(coded / 64.0 + HEADER_WORDS * workers)
    }

    /// The rows that a semi join would keep, and those that a Bloom filter mistakes for them.
    pub(super) fn filtered(
        &self,
        keys: Keys,
        inputs: [GroupId; 2],
        wanted: &ColumnSet,
    ) -> Estimate {
        let all = &self[inputs[0]].estimate;
        let Some((kind, held, source)) = self.built_filter(inputs[1]) else { return all.clone() };
        let matched = self.matched([(inputs[0], keys), (source, held)], wanted);
        match kind {
            FilterKind::Bitmap => matched,
            FilterKind::Bloom => {
                let rows = matched.rows + (all.rows - matched.rows) / kind.bits_per_key() as f64;
                matched.with_rows(rows)
            }
        }
    }

    pub(super) fn peak_rows(&self, group: GroupId) -> f64 {
        let (origin, rows) = (self[group].origin.node, self[group].estimate.rows);
        let mut inputs = origin.inputs().iter().map(|input| &self[*input]);
        match origin.op.kind {
            // It may sink to where the rows are most.
            OpKind::RuntimeFilter => {
                inputs.next().map_or(rows, |input| input.peak_rows * rows / input.estimate.rows)
            }
            _ => inputs.map(|input| input.peak_rows).fold(rows, f64::max),
        }
    }

    fn matched(&self, sides: [(GroupId, Keys); 2], wanted: &ColumnSet) -> Estimate {
        if let Some(mut known) = self.filters.matches.get(&sides).cloned() {
            known.keep_only(wanted);
            return known;
        }
        let [own, other] = sides.map(|(_, keys)| self.terms.keys.get(keys).iter().copied());
        let semi = Operator::Join(Join::new(JoinKind::Semi, own.zip(other).collect()));
        let inputs = sides.map(|(group, _)| &self[group].estimate);
        let matched = Estimate::derive(&semi, &inputs, wanted, &self.columns);
        match self.counted_matches(sides).filter(|rows| *rows > matched.rows) {
            Some(rows) => matched.with_rows(rows.min(inputs[0].rows)),
            None => matched,
        }
    }
}
