//! The share of rows that a condition keeps.

use smallvec::SmallVec;

use super::chance::{is_below, share};
use super::expression::{columns_of, without_casts};
use super::predicate::{DEFAULT_INEQUALITY, DEFAULT_MATCH};
use super::profile::{Profile, Shape};
use super::source::Sources;
use super::{Estimate, Slot};
use crate::plan::period::{DAYS_PER_YEAR, Period};
use crate::plan::{ColumnId, ColumnSet, Comparison, Expr, Literal, Value};

/// The share kept by a boolean function that the estimator does not know.
const DEFAULT_TRUTH: f64 = 0.25;
/// Columns of one table tend to agree, so each further test of a table counts for less: its share
/// is raised to the next of these powers.
const DAMPING: [f64; 4] = [1.0, 0.9, 0.8, 0.7];
/// How far back a conjunct is compared with earlier ones, which keeps long conditions linear.
const REPEAT_WINDOW: usize = 16;

/// The effect of a conjunction on an estimate, gathered test by test.
struct Sieve<'a> {
    input: &'a Estimate,
    /// The enclosing conjunction, if this is a branch of an OR.
    outer: Option<&'a Sieve<'a>>,
    narrowed: Vec<Narrowed>,
    /// The shares kept by tests that are not counted under one column.
    others: SmallVec<[(Sources, f64); 4]>,
}

/// A column that some tests have narrowed.
struct Narrowed {
    class: ColumnId,
    source: usize,
    profile: Profile,
    /// The share of rows whose value is still in the profile.
    kept: f64,
    /// The part of that which is not counted in [`Sieve::others`].
    counted: f64,
}

impl Estimate {
    /// Keeps the rows for which `condition` is true, and gives their share.
    pub(super) fn filter(&mut self, condition: &Expr, wanted: &ColumnSet) -> f64 {
        let sieve = Sieve::of(self, None, condition, false);
        let (shares, narrowed) = (sieve.shares(), sieve.narrowed);
        self.expansion = None;
        self.narrow(narrowed);
        let mut all_kept = 1.0;
        for (tested, kept) in shares {
            self.thin(tested, kept);
            self.set_rows(self.rows * self.fractional_rows * kept);
            all_kept *= kept;
        }
        for conjunct in condition.conjuncts() {
            self.remember(conjunct, wanted);
        }
        all_kept
    }

    /// The share of rows for which `condition` is true.
    pub(super) fn truth(&self, condition: &Expr) -> f64 {
        Sieve::of(self, None, condition, false).kept()
    }

    fn narrow(&mut self, narrowed: Vec<Narrowed>) {
        for slot in self.slots.iter_mut().filter(|slot| slot.profile.timeline.is_some()) {
            let timeline = slot.profile.timeline;
            let alongside = narrowed.iter().filter(|it| it.profile.timeline == timeline);
            if let Some(kept) = alongside.map(|it| it.kept).reduce(f64::min) {
                slot.profile_mut().shorten(kept);
            }
        }
        for Narrowed { class, profile, .. } in narrowed {
            let profile = std::rc::Rc::new(profile);
            for slot in self.slots.iter_mut().filter(|slot| slot.class == class) {
                slot.profile = profile.clone();
            }
        }
    }

    /// Notes what an applied conjunct says beyond the profiles of single columns.
    fn remember(&mut self, conjunct: &Expr, wanted: &ColumnSet) {
        match conjunct {
            Expr::Compare(Comparison::Equal, left, right) => {
                let class = |side: &Expr| Some(self.slot_of(side)?.class);
                if let (Some(left), Some(right)) = (class(left), class(right)) {
                    let equal = self.slots.iter_mut().filter(|slot| slot.class == right);
                    equal.for_each(|slot| slot.class = left);
                }
            }
            // A scan's OR is often implied by a join's, which must not count it again.
            Expr::Or(_) => {
                let read = columns_of(conjunct);
                if read.len() > 1 && read.iter().all(|column| wanted.contains(*column)) {
                    let recount = self.truth(conjunct).max(f64::EPSILON);
                    for slot in self.slots.iter_mut().filter(|slot| read.contains(&slot.id)) {
                        slot.profile_mut().recount *= recount;
                    }
                }
            }
            _ => {}
        }
    }

    fn slot_of(&self, expr: &Expr) -> Option<&Slot> {
        if let Expr::Column(column) = without_casts(expr) { self.slot(*column) } else { None }
    }
}

impl<'a> Sieve<'a> {
    fn of(input: &'a Estimate, outer: Option<&'a Self>, condition: &Expr, negated: bool) -> Self {
        let mut sieve = Self { input, outer, narrowed: Vec::new(), others: SmallVec::new() };
        sieve.add(condition, negated);
        sieve
    }

    fn kept(&self) -> f64 {
        self.shares().iter().map(|(_, kept)| kept).product()
    }

    /// The share kept by the tests of each set of sources.
    fn shares(&self) -> SmallVec<[(Sources, f64); 4]> {
        let mut tests: SmallVec<[(Sources, f64); 8]> = self.others.iter().copied().collect();
        for (position, column) in self.narrowed.iter().enumerate() {
            // Of the stretches of one timeline, the shortest is taken to lie within the others.
            let is_within = |(other_position, other): (usize, &Narrowed)| {
                other.profile.timeline == column.profile.timeline
                    && (other.counted, other_position) < (column.counted, position)
            };
            if column.profile.timeline.is_none() || !self.narrowed.iter().enumerate().any(is_within)
            {
                tests.push((Sources::only(column.source), column.counted));
            }
        }
        tests.sort_unstable_by(|a, b| a.1.total_cmp(&b.1));
        let mut shares = SmallVec::<[(Sources, f64); 4]>::new();
        let mut counts = SmallVec::<[usize; 4]>::new();
        for (tested, kept) in tests {
            let Some(at) = shares.iter().position(|(other, _)| *other == tested) else {
                shares.push((tested, kept));
                counts.push(0);
                continue;
            };
            let is_damped =
                tested.len() == 1 && tested.iter().all(|it| !self.input.sources[it].is_calendar);
            counts[at] = (counts[at] + 1).min(DAMPING.len() - 1);
            shares[at].1 *= if is_damped { kept.powf(DAMPING[counts[at]]) } else { kept };
        }
        shares
    }

    fn add(&mut self, condition: &Expr, negated: bool) {
        match (condition, negated) {
            (Expr::Not(inner), _) => self.add(inner, !negated),
            (Expr::And(parts), false) | (Expr::Or(parts), true) => {
                for (position, part) in parts.iter().enumerate() {
                    if !parts[position.saturating_sub(REPEAT_WINDOW)..position].contains(part) {
                        self.add(part, negated);
                    }
                }
            }
            (Expr::Or(parts), false) | (Expr::And(parts), true) => {
                self.add_any(condition, parts, negated);
            }
            (Expr::Literal(value), _) => {
                let passes = value.value == Value::Boolean(!negated);
                self.others.push((Sources::NONE, f64::from(passes)));
            }
            (Expr::IsNull(value), _) => self.test(value, |it| it.keep_nulls(negated)),
            (Expr::InList(value, list), _) => {
                let constants: SmallVec<[_; 8]> = list.iter().filter_map(constant).collect();
                if constants.len() == list.len() {
                    self.test(value, |it| it.keep_among(&constants, negated));
                } else {
                    let kept = share(list.len() as f64 / self.profile(value).domain);
                    self.add_other(condition, kept, negated);
                }
            }
            (Expr::Compare(comparison, left, right), _) => {
                match (constant(left), constant(right)) {
                    (_, Some(bound)) => self.compare(left, *comparison, bound, negated),
                    (Some(bound), _) => self.compare(right, comparison.mirrored(), bound, negated),
                    _ => self.add_other(condition, self.between(left, *comparison, right), negated),
                }
            }
            (Expr::Call { function, args, .. }, _) => match (&**function, args.as_slice()) {
                ("is true", [value]) => self.add(value, negated),
                ("is false", [value]) => self.add(value, !negated),
                ("like" | "ilike", [value, pattern, ..]) => match constant(pattern) {
                    Some(Literal { value: Value::Text(pattern), .. }) => {
                        self.test(value, |it| it.keep_like(pattern, negated));
                    }
                    _ => self.add_other(condition, DEFAULT_MATCH, negated),
                },
                _ => self.add_other(condition, DEFAULT_TRUTH, negated),
            },
            (Expr::Column(_) | Expr::Cast(..), _) => {
                self.test(condition, |it| it.keep_among(&[&Literal::from(!negated)], false));
            }
        }
    }

    fn compare(&mut self, value: &Expr, comparison: Comparison, bound: &Literal, negated: bool) {
        use Comparison::*;
        let stretch = stretch(value, bound).filter(|(time, ..)| self.profile(time).range.is_some());
        if let Some((time, from, until)) = stretch {
            let mut limit =
                |comparison, bound: f64| self.compare(time, comparison, &bound.into(), negated);
            match (comparison, negated) {
                (Less | GreaterOrEqual, _) => return limit(comparison, from),
                (LessOrEqual, _) => return limit(Less, until),
                (Greater, _) => return limit(GreaterOrEqual, until),
                (Equal | NotDistinct, false) => {
                    limit(GreaterOrEqual, from);
                    return limit(Less, until);
                }
                _ => {}
            }
        }
        self.test(value, |profile| match (comparison, negated) {
            (NotDistinct, _) if bound.is_null() => profile.keep_nulls(negated),
            _ if bound.is_null() => 0.0,
            (NotDistinct, true) => profile.nulls + profile.keep_among(&[bound], true),
            (Equal | NotDistinct, _) => profile.keep_among(&[bound], negated),
            (NotEqual, _) => profile.keep_among(&[bound], !negated),
            (_, false) => profile.keep_beyond(comparison, bound),
            (Less, true) => profile.keep_beyond(GreaterOrEqual, bound),
            (LessOrEqual, true) => profile.keep_beyond(Greater, bound),
            (Greater, true) => profile.keep_beyond(LessOrEqual, bound),
            (GreaterOrEqual, true) => profile.keep_beyond(Less, bound),
        });
    }

    /// The share of rows in which two values that are not constants compare so.
    fn between(&self, left: &Expr, comparison: Comparison, right: &Expr) -> f64 {
        let class = |side| self.input.slot_of(side).map(|slot| slot.class);
        let is_same = class(left).is_some() && class(left) == class(right);
        let (left, right) = (self.profile(left), self.profile(right));
        let equal = match (left.shape, right.shape) {
            _ if is_same => 1.0,
            (Shape::Extreme(among), _) => 1.0 / among.min(right.domain),
            (_, Shape::Extreme(among)) => 1.0 / among.min(left.domain),
            _ => 1.0 / left.domain.max(right.domain),
        };
        let below = |left: &Profile, right: &Profile| match (left.range, right.range) {
            // Two values of one row are seldom independent, so neither outcome is ruled out.
            (Some(a), Some(b)) => is_below((a.low, a.high), (b.low, b.high)).clamp(0.05, 0.95),
            _ => DEFAULT_INEQUALITY,
        };
        let present = (1.0 - left.nulls) * (1.0 - right.nulls);
        match comparison {
            Comparison::NotDistinct => share(equal * present + left.nulls * right.nulls),
            Comparison::Equal => equal * present,
            Comparison::NotEqual => (1.0 - equal).max(DEFAULT_MATCH) * present,
            Comparison::Less | Comparison::LessOrEqual => below(&left, &right) * present,
            Comparison::Greater | Comparison::GreaterOrEqual => below(&right, &left) * present,
        }
    }

    /// An OR. A column that every branch narrows is narrowed to what any branch keeps.
    fn add_any(&mut self, condition: &Expr, branches: &[Expr], negated: bool) {
        let (mut sum, mut missed, mut common) = (0.0, 1.0, None::<Vec<Narrowed>>);
        for branch in branches {
            let sieve = Sieve::of(self.input, Some(self), branch, negated);
            let kept = sieve.kept();
            (sum, missed) = (sum + kept, missed * (1.0 - kept));
            match &mut common {
                None => common = Some(sieve.narrowed),
                Some(common) => common.retain_mut(|column| {
                    let same = sieve.narrowed.iter().find(|other| other.class == column.class);
                    same.map(|other| column.widen(other)).is_some()
                }),
            }
        }
        let common = common.unwrap_or_default();
        // Branches that test the same column mostly ask for different values of it.
        let kept = if common.is_empty() { 1.0 - missed } else { sum };
        let kept = share(kept / self.recount(condition));
        for Narrowed { class, profile, kept, .. } in common {
            if let Some(slot) = self.input.slots.iter().find(|slot| slot.class == class) {
                let column = self.narrowed(slot);
                if kept < 1.0 && profile.domain <= column.profile.domain {
                    (column.profile, column.kept) = (profile, column.kept * kept);
                }
            }
        }
        self.add_other(condition, kept, false);
    }

    /// The part of an OR's share that earlier filters on its tables have already taken.
    fn recount(&self, condition: &Expr) -> f64 {
        let read = columns_of(condition);
        let slots = || read.iter().filter_map(|column| self.input.slot(*column));
        let sources: Sources = slots().map(|slot| slot.source).collect();
        let least = |source| {
            let of_source = slots().filter(|slot| slot.source == source);
            of_source.map(|slot| slot.profile.recount).fold(1.0, f64::min)
        };
        sources.iter().map(least).product()
    }

    /// Applies a test of one value. Only a bare column stays narrowed.
    fn test(&mut self, value: &Expr, keep: impl FnOnce(&mut Profile) -> f64) {
        if let Some(slot) = self.input.slot_of(value) {
            let column = self.narrowed(slot);
            let kept = share(keep(&mut column.profile));
            (column.kept, column.counted) = (column.kept * kept, column.counted * kept);
        } else {
            let mut profile = self.profile(value);
            // A computed range is only a bound, so a miss is no proof that no row passes.
            let least = DEFAULT_MATCH.min(1.0 / profile.domain);
            self.add_other(value, keep(&mut profile).max(least), false);
        }
    }

    fn add_other(&mut self, reads: &Expr, kept: f64, negated: bool) {
        let mut tested = Sources::NONE;
        reads.for_each_column(&mut |column| {
            tested |= self.input.slot(column).map_or(Sources::NONE, |it| Sources::only(it.source));
        });
        self.others.push((tested, share(if negated { 1.0 - kept } else { kept })));
    }

    fn narrowed(&mut self, slot: &Slot) -> &mut Narrowed {
        let known = self.narrowed.iter().position(|column| column.class == slot.class);
        let position = known.unwrap_or_else(|| {
            let (class, source, profile) = (slot.class, slot.source, self.current(slot).clone());
            self.narrowed.push(Narrowed { class, source, profile, kept: 1.0, counted: 1.0 });
            self.narrowed.len() - 1
        });
        &mut self.narrowed[position]
    }

    fn current<'s>(&'s self, slot: &'s Slot) -> &'s Profile {
        match (self.narrowed.iter().find(|column| column.class == slot.class), self.outer) {
            (Some(column), _) => &column.profile,
            (None, Some(outer)) => outer.current(slot),
            (None, None) => &slot.profile,
        }
    }

    fn profile(&self, value: &Expr) -> Profile {
        match self.input.slot_of(value) {
            Some(slot) => self.current(slot).clone(),
            None => self.input.profile_of(value),
        }
    }
}

impl Narrowed {
    /// Adds the rows that another branch of an OR keeps.
    fn widen(&mut self, other: &Self) {
        let kept = (self.kept + other.kept).max(f64::MIN_POSITIVE);
        let (mine, theirs) = (&mut self.profile, &other.profile);
        mine.nulls = (mine.nulls * self.kept + theirs.nulls * other.kept) / kept;
        mine.domain += theirs.domain;
        mine.distinct += theirs.distinct;
        mine.basis += theirs.basis;
        mine.range = mine.range.zip(theirs.range).map(|(mine, theirs)| mine.hull(theirs));
        match (&mut mine.histogram, &theirs.histogram) {
            (Some(mine), Some(theirs)) => mine.add_all(theirs),
            (mine, _) => *mine = None,
        }
        if let (Some(mine), Some(theirs)) = (&mut mine.frequent, &theirs.frequent) {
            mine.add_all(theirs);
            mine.scale = (mine.scale * self.kept).max(theirs.scale * other.kept) / kept;
        }
        self.kept = kept;
    }
}

fn constant(expr: &Expr) -> Option<&Literal> {
    if let Expr::Literal(literal) = without_casts(expr) { Some(literal) } else { None }
}

/// If `value` names the period of a time, the time, and from and until when it gives `bound`.
fn stretch<'e>(value: &'e Expr, bound: &Literal) -> Option<(&'e Expr, f64, f64)> {
    let point = bound.point()?;
    let (period, time, point) = match (Period::of(value), without_casts(value)) {
        (Some((period, time)), _) => (period, time, point),
        (_, Expr::Call { function, args, .. }) if &**function == "date_part" => {
            let [part, time] = args.as_slice() else { return None };
            let year = Period::named(&constant(part)?.to_string())
                .filter(|it| *it == Period::Months(12))?;
            let middle = (point - 1969.5) * DAYS_PER_YEAR;
            (year, time, year.start(middle) + point.fract() * DAYS_PER_YEAR)
        }
        _ => return None,
    };
    // No period starts at a bound that lies within one.
    let is_start = point - period.start(point) < period.days() * 1e-5;
    let until = period.end(point);
    until.is_finite().then_some((time, if is_start { point } else { until }, until))
}
