//! The rows of each kind of join, and what becomes of the columns.

use std::rc::Rc;

use super::chance::{at_least_once, share};
use super::join_keys::{JoinKeys, domain_beside};
use super::profile::{Profile, Range, Shape};
use super::sample::Synopsis;
use super::source::{Source, Sources, thin};
use super::{Estimate, Slot, bounded};
use crate::plan::{ColumnSet, Join, JoinKind};

/// A query that asks for rows without a match expects some, even if statistics show none.
const FEWEST_UNMATCHED: f64 = 0.05;

impl Estimate {
    pub(super) fn of_join(join: &Join, left: &Self, right: &Self, wanted: &ColumnSet) -> Self {
        let sides = [left, right];
        let mut keys = JoinKeys::new(join, sides);
        let values = [0, 1].map(|side| sides[side].combinations(&keys.slots(side)));
        let mut pending = Vec::new();
        for side in 0..2 {
            for &(key, selectivity) in &sides[side].reductions {
                if sides[1 - side].slot(key).is_some() {
                    keys.domain =
                        (keys.domain * selectivity).max(values[0]).max(values[1]).min(keys.domain);
                    // The samples do not know that those rows are gone.
                    keys.meeting = None;
                } else if [join.kind.gives_left(), join.kind.gives_right()][side] {
                    pending.push((key, selectivity));
                }
            }
        }
        let mut joined = Self::of_keyed_join(join, sides, &keys, values, wanted);
        if let (JoinKind::Semi | JoinKind::RightSemi, Some(&(one, other))) =
            (join.kind, join.keys.first())
        {
            let (kept, key) = if join.kind == JoinKind::Semi { (0, other) } else { (1, one) };
            let selectivity = joined.rows / sides[kept].rows;
            pending.push((key, selectivity));
        }
        joined.reductions = pending;
        joined
    }

    fn of_keyed_join(
        join: &Join,
        sides @ [left, right]: [&Self; 2],
        keys: &JoinKeys,
        values: [f64; 2],
        wanted: &ColumnSet,
    ) -> Self {
        // The share of each side's rows whose keys the other side has.
        let shared = [0, 1].map(|side| share(values[1 - side] / keys.domain));
        let found = [0, 1].map(|side| {
            // An inner join counts no unmatched rows, so it does without another look at the samples.
            let meeting = keys.meeting.as_ref().filter(|_| join.kind != JoinKind::Inner);
            let sampled =
                meeting.and_then(|it| it.found(side, sides[1 - side].rows, values[1 - side]));
            // No more rows have a match than there are matches.
            let most = keys.selectivity() * sides[1 - side].rows;
            let found = sampled.unwrap_or(values[1 - side] / keys.domain * keys.lift);
            (keys.present[side] * share(found)).min(if keys.meeting.is_some() { most } else { 1.0 })
        });

        let keeps = |slot: &Slot| join.filter.is_some() || wanted.contains(slot.id);
        let mut inner = Self::side_by_side(sides, keys, found, keeps);
        for pair in &keys.pairs {
            inner.equate(pair, sides, join.nulls_equal);
        }
        let rows = sides.map(|side| side.rows * side.fractional_rows);
        // A row meets at most one row of a side whose key never repeats.
        let unique =
            (0..2).filter(|&side| keys.pairs.iter().any(|it| sides[side].is_unique(it[side])));
        let most = unique.map(|side| rows[1 - side]).fold(f64::INFINITY, f64::min);
        inner.set_rows((rows[0] * rows[1] * keys.selectivity()).min(most));
        let passing = join.filter.as_ref().map_or(1.0, |filter| inner.filter(filter, wanted));
        if join.kind == JoinKind::Inner {
            inner.synopsis.clone_from(&keys.synopsis);
            return inner;
        }

        let matched = [0, 1].map(|side| {
            found[side] * at_least_once(passing, sides[1 - side].rows / values[1 - side])
        });
        let unmatched = matched.map(|matched| (1.0 - matched).max(FEWEST_UNMATCHED));
        let outer = |preserved| Self::outer(sides, keys, inner.rows, matched, preserved, wanted);
        // Keys with many rows may be the ones that match, or the ones that do not.
        let semi = |side: usize| {
            let of_values = keys.present[side] * shared[side] * share(matched[side] / found[side]);
            sides[side].matching(keys, side, [matched[side], of_values], join.nulls_equal)
        };
        match join.kind {
            JoinKind::Inner => inner,
            JoinKind::Left => outer([true, false]),
            JoinKind::Right => outer([false, true]),
            JoinKind::Full => outer([true, true]),
            JoinKind::Semi => semi(0),
            JoinKind::RightSemi => semi(1),
            JoinKind::Anti | JoinKind::NullAwareAnti => left.part(keys.sources(0), unmatched[0]),
            JoinKind::RightAnti => right.part(keys.sources(1), unmatched[1]),
            JoinKind::Mark | JoinKind::NullAwareMark => {
                let mut marked = left.clone();
                let source = marked.add_source(left.rows);
                let flag = Profile::flag(1.0 - unmatched[0], left.rows);
                marked.slots.extend(join.mark.map(|mark| Slot::new(mark, source, flag)));
                marked
            }
        }
    }

    /// The columns of both sides, and what is left of their sources if `kept` of their rows are.
    fn side_by_side(
        sides @ [left, right]: [&Self; 2],
        keys: &JoinKeys,
        kept: [f64; 2],
        keeps: impl Fn(&Slot) -> bool,
    ) -> Self {
        let mut both = Self::of_rows(left.rows * right.rows);
        let offset = left.sources.len();
        both.sources.reserve(offset + right.sources.len() + keys.pairs.len());
        for side in 0..2 {
            both.sources.extend_from_slice(&sides[side].sources);
            let sources = &mut both.sources[side * offset..];
            thin(sources, sides[side].rows, keys.sources(side), kept[side]);
        }
        for source in &mut both.sources[offset..] {
            *source = Source { decides: source.decides.shifted(offset), ..*source };
        }
        both.slots.reserve(left.slots.len() + right.slots.len());
        // The rows come in the order of the larger side, which probes. A row of the other comes
        // back in each run of its key.
        let probe = usize::from(right.rows > left.rows);
        let returns = keys.pairs.iter().map(|pair| pair[probe].runs).fold(f32::INFINITY, f32::min);
        for (side, input) in sides.into_iter().enumerate() {
            for slot in input.slots.iter().filter(|slot| keeps(slot)) {
                let mut slot = slot.shifted(side * offset);
                if side != probe {
                    let alive = input.sources[slot.source - side * offset].alive;
                    let values = slot.profile.distinct.min(alive);
                    slot.runs = returns * bounded(sides[side].rows / values) as f32;
                }
                both.slots.push(slot);
            }
        }

        for side in 0..2 {
            let (here, there) = (side * offset, (1 - side) * offset);
            for pair in keys.pairs.iter().filter(|pair| pair[side].is_key) {
                let cause = Sources::only(pair[1 - side].source + there);
                both.add_dependency(cause, pair[side].source + here);
            }
            if let Some(source) = keys.keyed[side] {
                both.add_dependency(keys.sources(1 - side).shifted(there), source + here);
            }
        }
        both
    }

    /// Makes one class of the two columns of a pair.
    fn equate(&mut self, pair @ [left, right]: &[&Slot; 2], sides: [&Self; 2], nulls_equal: bool) {
        let offset = sides[0].sources.len();
        let profile = self.align(pair, nulls_equal);
        let is_member = |slot: &Slot| slot.class == left.class || slot.class == right.class;
        if !self.slots.iter().any(is_member) {
            return;
        }
        let source = match (left.is_key, right.is_key) {
            (true, _) => left.source,
            (_, true) => right.source + offset,
            _ => {
                let values = [0, 1].map(|side| sides[side].values(pair[side]));
                let domain = left.profile.domain.max(right.profile.domain);
                let shared = (values[0] * values[1] / domain).min(values[0]).min(values[1]);
                let source = self.add_source(shared.max(1.0));
                self.add_dependency(Sources::only(left.source), source);
                self.add_dependency(Sources::only(right.source + offset), source);
                source
            }
        };
        let (part_of, profile) = (left.part_of | right.part_of.shifted(offset), Rc::new(profile));
        let runs = pair[usize::from(sides[1].rows > sides[0].rows)].runs;
        for slot in self.slots.iter_mut().filter(|slot| is_member(slot)) {
            let (id, class, profile) = (slot.id, left.class, profile.clone());
            *slot = Slot { id, class, source, is_key: true, part_of, runs, profile };
        }
    }

    /// Gives the values that both columns of a pair have, and cuts their timelines to those.
    fn align(&mut self, [left, right]: &[&Slot; 2], nulls_equal: bool) -> Profile {
        let (a, b) = (&*left.profile, &*right.profile);
        let common = common_values(left, right, nulls_equal);
        for profile in [a, b].into_iter().filter(|profile| profile.timeline.is_some()) {
            for slot in self.slots.iter_mut().filter(|it| it.profile.timeline == profile.timeline) {
                let kept = common.domain / profile.domain;
                if kept < 1.0 || profile.timeline != common.timeline {
                    slot.profile_mut().shorten(kept);
                    slot.profile_mut().timeline = common.timeline;
                }
            }
        }
        common
    }

    fn outer(
        sides: [&Self; 2],
        keys: &JoinKeys,
        pairs: f64,
        matched: [f64; 2],
        preserved: [bool; 2],
        wanted: &ColumnSet,
    ) -> Self {
        let kept = [0, 1].map(|side| if preserved[side] { 1.0 } else { matched[side] });
        let mut outer = Self::side_by_side(sides, keys, kept, |slot| wanted.contains(slot.id));
        outer.synopsis = Synopsis::beside(sides).map(Rc::new);
        let alone = [0, 1].map(|side| sides[side].rows * (kept[side] - matched[side]));
        let least = [0, 1].map(|side| if preserved[side] { sides[side].rows } else { 1.0 });
        outer.set_rows((pairs + alone[0] + alone[1]).max(least[0]).max(least[1]));
        for slot in &mut outer.slots {
            let other_side = usize::from(slot.source < sides[0].sources.len());
            if alone[other_side] > 0.0 {
                slot.profile_mut().pad(share(alone[other_side] / outer.rows));
            }
        }
        outer
    }

    /// The rows of this side of a semi join, of which a share has a match, as has a share of the keys.
    fn matching(
        &self,
        keys: &JoinKeys,
        side: usize,
        [matched, of_values]: [f64; 2],
        nulls_equal: bool,
    ) -> Self {
        let mut semi = self.part(keys.sources(side), matched);
        for pair in &keys.pairs {
            let (own, common) = (pair[side], semi.align(pair, nulls_equal));
            // Whole values go, not some rows of each.
            let values =
                if keys.pairs.len() == 1 { self.values(own) * of_values } else { self.values(own) };
            let (distinct, basis) =
                (values.clamp(1.0, common.domain), semi.sources[own.source].alive);
            let basis = if keys.pairs.len() == 1 { basis } else { self.sources[own.source].alive };
            let profile = Rc::new(Profile { distinct, basis, ..common });
            for slot in semi.slots.iter_mut().filter(|slot| slot.class == own.class) {
                slot.profile = profile.clone();
            }
        }
        semi
    }

    /// A share of the rows, chosen by columns of `tested`.
    fn part(&self, tested: Sources, kept: f64) -> Self {
        let mut part = Self { expansion: None, ..self.clone() };
        part.thin(tested, kept);
        part.set_rows(self.rows * self.fractional_rows * kept);
        part
    }
}

impl Slot {
    /// The same column, with `offset` other sources before its estimate's.
    fn shifted(&self, offset: usize) -> Self {
        Self { source: self.source + offset, part_of: self.part_of.shifted(offset), ..self.clone() }
    }
}

fn common_values(left: &Slot, right: &Slot, nulls_equal: bool) -> Profile {
    let (a, b) = (&*left.profile, &*right.profile);
    let is_guess = |profile: &Profile| matches!(profile.shape, Shape::Unknown | Shape::Extreme(_));
    // The side that repeats its values decides how often each occurs.
    let repeats =
        |slot: &Slot| (!slot.is_key || slot.profile.top_share() > 0.0, slot.profile.top_share());
    let mut common = if repeats(left) >= repeats(right) { a.clone() } else { b.clone() };
    common.set_nulls(if nulls_equal { a.nulls.min(b.nulls) } else { 0.0 });
    common.timeline = a.timeline.or(b.timeline);
    (common.shape, common.domain, common.universe) = match (is_guess(a), is_guess(b)) {
        (true, false) if right.is_key => (b.shape, b.universe, b.universe),
        (false, true) if left.is_key => (a.shape, a.universe, a.universe),
        (true, false) => (b.shape, b.domain, b.universe),
        (false, true) => (a.shape, a.domain, a.universe),
        _ => {
            let domain = domain_beside(a, b).min(domain_beside(b, a));
            (common.shape, domain, a.universe.max(b.universe))
        }
    };
    if let (Some(a), Some(b)) = (a.range, b.range) {
        let (low, high) = (a.low.max(b.low), a.high.min(b.high));
        common.range = Range::new(low, high, common.domain);
        if let Some(histogram) = &mut common.histogram {
            histogram.keep(low, false, false);
            histogram.keep(high, true, true);
        }
    }
    common
}
