//! How likely the keys of two rows are to be equal.
//!
//! Each pair of keys divides by the larger domain, and leaves the smaller one. That is associative,
//! so the rows of a set of tables do not depend on the order in which they are joined.

use std::rc::Rc;

use smallvec::SmallVec;

use super::predicate::is_same;
use super::profile::{Profile, Shape};
use super::sample::{Meeting, Synopsis, overlap};
use super::source::{CompositeKey, Source, Sources};
use super::{Estimate, Slot, bounded};
use crate::plan::Join;

/// A table that has this share of another's values, in every key, is the one referred to.
const NEARLY_ALL_VALUES: f64 = 0.9;
/// A value is heavy if it has this many times an even share.
const HEAVY: f64 = 4.0;

/// The keys of a join. In every array, the left side comes first.
pub(super) struct JoinKeys<'a> {
    pub pairs: SmallVec<[[&'a Slot; 2]; 4]>,
    /// How many equally likely combinations the keys of both sides are drawn from.
    pub domain: f64,
    /// The share of each side's rows whose keys can match at all.
    pub present: [f64; 2],
    /// The chance of a match on a heavy value, which comes on top of the even chance.
    pub heavy: f64,
    /// On each side, a source whose composite key is among the keys.
    pub keyed: [Option<usize>; 2],
    /// The factor by which samples correct the even chance of a match.
    pub lift: f64,
    /// The samples of both sides, joined.
    pub synopsis: Option<Rc<Synopsis>>,
    /// What they say about the only pair.
    pub meeting: Option<Meeting>,
}

impl<'a> JoinKeys<'a> {
    pub fn new(join: &Join, sides: [&'a Estimate; 2]) -> Self {
        let (pairs, keyed) = (SmallVec::new(), [None; 2]);
        let mut keys = Self {
            pairs,
            domain: 1.0,
            present: [1.0; 2],
            heavy: 0.0,
            keyed,
            lift: 1.0,
            synopsis: None,
            meeting: None,
        };
        let (mut synopsis, mut is_sampled) = (Synopsis::beside(sides), false);
        let mut guess = 1.0_f64;
        for &(left, right) in &join.keys {
            match (sides[0].slot(left), sides[1].slot(right)) {
                (Some(left), Some(right)) => {
                    let is_repeat =
                        |[a, b]: &[&Slot; 2]| a.class == left.class && b.class == right.class;
                    if !keys.pairs.iter().any(is_repeat) {
                        keys.pairs.push([left, right]);
                    }
                }
                _ => guess = sides[0].rows.min(sides[1].rows),
            }
        }
        let composite = keys.composite_key(sides);
        for (position, pair) in keys.pairs.iter().enumerate() {
            if !join.nulls_equal {
                (0..2).for_each(|side| keys.present[side] *= 1.0 - pair[side].profile.nulls);
            }
            let is_implied = match &composite {
                Some((parts, _)) => !parts.contains(&position) && keys.follows_key(pair, sides),
                None => keys.is_decided(position, sides),
            };
            match (pair[0].profile.shape, pair[1].profile.shape) {
                _ if is_implied => {}
                // Without statistics, the keys together are taken to refer to the smaller table.
                (Shape::Unknown, Shape::Unknown) => {
                    guess = guess.max(pair[0].profile.universe.min(pair[1].profile.universe));
                }
                _ => {
                    let domain = keys.extreme_domain(pair, sides);
                    let domain = domain.unwrap_or_else(|| common_domain(pair));
                    keys.domain = bounded(keys.domain * domain);
                    let is_plain = composite.is_none() && !join.nulls_equal;
                    let samples = synopsis.as_mut().filter(|_| is_plain);
                    if let Some(meeting) = samples.and_then(|it| it.join(pair, sides)) {
                        let present: f64 = pair.iter().map(|it| 1.0 - it.profile.nulls).product();
                        keys.lift *= meeting.selectivity * domain / present.max(f64::EPSILON);
                        (keys.meeting, is_sampled) =
                            ((keys.pairs.len() == 1).then_some(meeting), true);
                    }
                }
            }
        }
        if let Some((parts, existing)) = composite {
            let pairs = || parts.iter().map(|&at| keys.pairs[at].map(|slot| &slot.profile));
            let possible: f64 = pairs().map(|[a, b]| a.universe.max(b.universe)).product();
            if pairs().flatten().any(|profile| profile.shape == Shape::Unknown) {
                (keys.domain, guess) = (existing, 1.0);
            } else {
                keys.domain *= (existing / possible).min(1.0);
            }
        }
        keys.domain = bounded(keys.domain).max(guess);
        keys.heavy = keys.pairs.iter().map(|pair| heavy_matches(pair, join.nulls_equal)).product();
        if keys.pairs.is_empty() || is_sampled {
            keys.heavy = 0.0;
        }
        if let [pair] = &keys.pairs[..]
            && !(is_sampled || join.nulls_equal)
            && (0..2).all(|side| {
                !sides[side].is_unique(pair[side]) && pair[side].profile.timeline.is_none()
            })
            && let Some(seen) = overlap(pair, sides, keys.selectivity())
        {
            let correction = seen / keys.selectivity().max(f64::MIN_POSITIVE);
            (keys.lift, keys.heavy) = (correction, keys.heavy * correction);
        }
        keys.synopsis = synopsis.map(Rc::new);
        keys
    }

    /// The chance that a left and a right row match.
    pub fn selectivity(&self) -> f64 {
        (self.present[0] * self.present[1] * self.lift / self.domain + self.heavy).min(1.0)
    }

    pub fn slots(&self, side: usize) -> SmallVec<[&'a Slot; 8]> {
        self.pairs.iter().map(|pair| pair[side]).collect()
    }

    pub fn sources(&self, side: usize) -> Sources {
        self.pairs.iter().map(|pair| pair[side].source).collect()
    }

    /// If one column of a pair is the least or greatest of a group, and the other pairs pick the
    /// group, how many values it was chosen from.
    fn extreme_domain(&self, pair: &[&Slot; 2], sides: [&Estimate; 2]) -> Option<f64> {
        (0..2).find_map(|side| {
            let (extreme, estimate) = (pair[side], sides[side]);
            let Shape::Extreme(among) = extreme.profile.shape else { return None };
            let mut others = self.slots(side);
            others.retain(|slot| slot.id != extreme.id);
            let is_picked = others.iter().any(|key| estimate.decides(key, extreme))
                || estimate.keyed_by_parts(&others).has(extreme.source);
            is_picked.then(|| among.min(pair[1 - side].profile.domain))
        })
    }

    /// Whether another pair decides this one on both sides, as an id decides a name.
    fn is_decided(&self, position: usize, sides: [&Estimate; 2]) -> bool {
        let decides = |key: usize, other: usize| {
            (0..2).all(|side| sides[side].decides(self.pairs[key][side], self.pairs[other][side]))
        };
        (0..self.pairs.len()).any(|key| {
            key != position && decides(key, position) && (key < position || !decides(position, key))
        })
    }

    /// Whether both rows that a composite key pairs up hold this pair too, so that it is a copy.
    fn follows_key(&self, pair: &[&Slot; 2], sides: [&Estimate; 2]) -> bool {
        (0..2).all(|side| {
            self.keyed[side]
                .is_some_and(|it| sides[side].sources[it].decides.has(pair[side].source))
        })
    }

    /// Finds pairs that are a key of one side and come from one row of the other. Gives them, and
    /// how many combinations of their values exist.
    fn composite_key(&mut self, sides: [&Estimate; 2]) -> Option<(SmallVec<[usize; 4]>, f64)> {
        if self.pairs.len() < 2 {
            return None;
        }
        self.keyed = [0, 1].map(|side| keyed_source(sides[side], &self.slots(side)));
        let keyed = (0..2).filter_map(|side| {
            self.keyed[side].map(|source| (side, source, &sides[side].sources[source]))
        });
        // The key is that of the table which does not refer to another by one, or else the smaller.
        let rank = |key: &Source| (key.reference_length > 1, key.population.to_bits());
        let (side, source, key) = keyed.min_by_key(|(.., key)| rank(key))?;
        let is_part = |slot: &Slot| key.key == CompositeKey::Unknown || slot.part_of.has(source);
        let parts: SmallVec<[usize; 4]> =
            (0..self.pairs.len()).filter(|&at| is_part(self.pairs[at][side])).collect();
        let pairs = || parts.iter().map(|&at| self.pairs[at]);

        let read: Sources = pairs().map(|pair| pair[1 - side].source).collect();
        let holders = sides[1 - side].sources.iter().filter(|it| it.decides.covers(read));
        let other = holders.min_by(|a, b| a.population.total_cmp(&b.population))?;
        let has_all_values = pairs().all(|pair| {
            let (own, other) = (&pair[side].profile, &pair[1 - side].profile);
            other.shape == Shape::Unknown || own.universe >= other.universe * NEARLY_ALL_VALUES
        });
        let is_referred_to = has_all_values || other.reference_length == parts.len();
        let existing =
            if is_referred_to { key.population } else { key.population.max(other.population) };
        Some((parts, existing))
    }
}

/// A source of which `slots` hold a composite key: a declared one, or a likely one.
fn keyed_source(estimate: &Estimate, slots: &[&Slot]) -> Option<usize> {
    let read: Sources = slots.iter().map(|slot| slot.source).collect();
    let combinations: f64 = slots.iter().map(|slot| slot.profile.universe).product();
    let likely = estimate.sources.iter().enumerate().filter(|(position, source)| {
        source.key == CompositeKey::Unknown
            && source.decides.covers(read)
            && combinations >= source.population
            && !slots.iter().any(|slot| slot.is_key && slot.source == *position)
    });
    let candidates = estimate.keyed_by_parts(slots).iter().chain(likely.map(|(at, _)| at));
    candidates
        .min_by(|&a, &b| estimate.sources[a].population.total_cmp(&estimate.sources[b].population))
}

/// How many values the two columns of a pair are drawn from.
fn common_domain([left, right]: &[&Slot; 2]) -> f64 {
    let (a, b) = (&*left.profile, &*right.profile);
    match (a.shape, b.shape) {
        (Shape::Unknown, _) if right.is_key => b.universe,
        (_, Shape::Unknown) if left.is_key => a.universe,
        _ => domain_beside(a, b).max(domain_beside(b, a)),
    }
}

/// A column's domain. Beside a calendar, that is all the days that it spans, even if it skips some.
pub(super) fn domain_beside(profile: &Profile, other: &Profile) -> f64 {
    match profile.range {
        Some(range) if other.timeline.is_some() && profile.timeline.is_none() => {
            let span = range.high - range.low + 1.0;
            if span <= other.universe { span.max(profile.domain) } else { profile.domain }
        }
        _ => profile.domain,
    }
}

/// The chance that both columns of a pair hold the same heavy value.
fn heavy_matches([left, right]: &[&Slot; 2], nulls_equal: bool) -> f64 {
    let (left, right) = (&left.profile, &right.profile);
    let is_heavy = |profile: &Profile, share: f64| share * profile.domain > HEAVY;
    let nulls = if nulls_equal { left.nulls * right.nulls } else { 0.0 };
    if !is_heavy(left, left.top_share()) || !is_heavy(right, right.top_share()) {
        return nulls;
    }
    let matches =
        left.listed().filter(|(_, share)| is_heavy(left, *share)).map(|(value, share)| {
            right
                .listed()
                .find(|(other, _)| is_same(value, other))
                .map_or(0.0, |(_, it)| share * it)
        });
    nulls + matches.sum::<f64>()
}
