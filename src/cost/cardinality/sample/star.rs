//! The tables that are joined on one key: the parent, whose key it is, and children that refer to it.
//!
//! The parent's sample knows each row's degree in every child, so a sum over it counts the join of
//! the whole children. Each child's own sample then tells how its filter fares among the rows that
//! the rest of the star lets through.

use std::hash::{Hash, Hasher};
use std::rc::Rc;

use smallvec::SmallVec;

use super::Reading;
use super::tally::{Tally, believed};
use crate::catalog::{Degrees, Link};
use crate::plan::ColumnId;

/// Degrees are uneven if their variance passes that of random draws by this part of the squared mean.
const UNEVEN: f64 = 0.25;

/// Shares are rounded to powers of this, so that sums for nearly the same share are reused.
const SHARE_STEP: f64 = 1.2;

#[derive(Debug, Default)]
pub(super) struct Star {
    /// Its `position` is that of the key in its table.
    parent: Option<Member>,
    /// Their `position` is that of the link in their sample. In the order of their columns, so that
    /// the order of the joins changes no sum.
    children: SmallVec<[Member; 2]>,
}

#[derive(Clone, Debug)]
pub(super) struct Member {
    reading: Rc<Reading>,
    column: ColumnId,
    position: usize,
}

impl Member {
    /// Each star that holds only this column of a reading.
    pub fn stars(reading: &Rc<Reading>, column: ColumnId) -> SmallVec<[Star; 2]> {
        let Some(&(_, position)) = reading.columns.iter().find(|(id, _)| *id == column) else {
            return SmallVec::new();
        };
        let member = |position| Self { reading: reading.clone(), column, position };
        let name = &reading.table.columns[position].name;
        let links = reading.sample.links.iter().enumerate().filter(|(_, it)| it.column == *name);
        let children = links
            .map(|(at, _)| Star { parent: None, children: [member(at)].into_iter().collect() });
        children.chain([Star { parent: Some(member(position)), ..Star::default() }]).collect()
    }

    fn link(&self) -> &Link {
        &self.reading.sample.links[self.position]
    }

    fn degrees(&self) -> &Degrees {
        &self.link().degrees
    }

    fn is_uneven(&self) -> bool {
        let [parents, sum, squares] = self.degrees().moments;
        squares > sum + (1.0 + UNEVEN) * sum * sum / parents
    }
}

impl Hash for Member {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (self.reading.id, self.position).hash(hasher);
    }
}

impl Star {
    pub fn has(&self, column: ColumnId) -> bool {
        self.parent.iter().chain(&self.children).any(|member| member.column == column)
    }

    /// The members of both, if they hold the same key.
    pub fn merged(&self, other: &Self) -> Option<Self> {
        let children = || self.children.iter().chain(&other.children);
        let link = children().next()?.link();
        let is_key = |table: &str, key: &str, size| {
            *link.table == *table && *link.key == *key && link.degrees.weights.len() == size
        };
        let parent = self.parent.as_ref().or(other.parent.as_ref());
        let fits = (self.parent.is_none() || other.parent.is_none())
            && children()
                .map(Member::link)
                .all(|it| is_key(&it.table, &it.key, it.degrees.weights.len()))
            && parent.is_none_or(|Member { reading, position, .. }| {
                let table = &reading.table;
                is_key(&table.name, &table.columns[*position].name, reading.sample.weights.len())
            });
        fits.then(|| {
            let mut children: SmallVec<[Member; 2]> = children().cloned().collect();
            children.sort_by_key(|child| child.column);
            Self { parent: parent.cloned(), children }
        })
    }

    /// The share of all combinations of its members' rows that agree on the key.
    pub fn factor(&self, all: &[Rc<Self>]) -> f64 {
        let [size, share] = self.size();
        let of_parent = self.parent.as_ref().map_or(1.0, |Member { reading, .. }| {
            share / reading.share / reading.sample.rows as f64
        });
        let lifts = (0..self.children.len()).map(|child| self.lift(child, all));
        size * of_parent * lifts.product::<f64>()
    }

    /// The share of all combinations of the whole children that agree on the key, and the part of
    /// those whose parent passes its filter.
    fn size(&self) -> [f64; 2] {
        let first = &self.children[0];
        if self.lets_all_through() {
            return [
                first.link().fraction,
                self.parent.as_ref().map_or(1.0, |it| it.reading.share),
            ];
        }
        first.reading.sums(("size", &self.parent, &self.children), || {
            let (weights, mut tally) = (&first.degrees().weights, Tally::default());
            for (row, times) in self.combinations(None).into_iter().enumerate() {
                tally.add(weights[row], times, self.passes(row));
            }
            // Each link knows its own total better than the sample does.
            let scales =
                self.children.iter().map(|it| it.link().fraction / it.degrees().moments[1]);
            let share = self.parent.as_ref().map_or(1.0, |it| tally.share(it.reading.share));
            [tally.all.max(0.5) * scales.product::<f64>(), share]
        })
    }

    /// By what factor a child's rows count more among those that the other members let through.
    /// Its filter may agree with theirs, and so may its degrees in a star whose parent it is.
    fn lift(&self, at: usize, all: &[Rc<Self>]) -> f64 {
        let child @ Member { reading, .. } = &self.children[at];
        let is_below = |star: &&Rc<Self>| {
            star.parent.as_ref().is_some_and(|it| Rc::ptr_eq(&it.reading, reading))
        };
        let below = all.iter().find(is_below);
        let lets_all_through = self.lets_all_through() && child.link().fraction > 0.99;
        if lets_all_through || (below.is_none() && reading.passes.is_empty()) {
            return 1.0;
        }
        let key = ("lift", at, &self.parent, &self.children, below.map(|it| &it.children));
        let [lift, _] = reading.sums(key, || {
            let (others, own) =
                (self.combinations(Some(at)), below.map(|it| it.combinations(None)));
            let (parents, weights) = (&child.link().parents, &reading.sample.weights);
            let looked_up = parents.iter().filter(|parent| **parent != Link::UNKNOWN).count();
            let scale = weights.iter().filter(|it| **it > 0.0).count() as f64 / looked_up as f64;
            let [mut plain, mut up, mut down, mut both] = [Tally::default(); 4];
            for (row, &parent) in parents.iter().enumerate().filter(|(_, it)| **it != Link::UNKNOWN)
            {
                let is_met = !parent.is_nan() && self.passes(parent as usize);
                let above = if is_met { others[parent as usize] } else { 0.0 };
                let (weight, own) =
                    (weights[row] * scale, own.as_ref().map_or(1.0, |own| own[row]));
                plain.add(weight, 1.0, true);
                up.add(weight, above, true);
                down.add(weight, own, true);
                both.add(weight, above * own, reading.passes(row));
            }
            let seen = (both.all / down.all) / (up.all / plain.all);
            let variance = seen.midpoint(1.0).powi(2) * (both.noise() - up.noise()).abs();
            let expected = below.map_or(reading.share, |star| star.size()[1]);
            [believed(seen, 1.0, variance) * both.share(expected) / expected, 0.0]
        });
        lift
    }

    /// The share of a lone child's values that are left if `kept` of its rows are, unless its
    /// degrees are even.
    pub fn share_of_values(&self, kept: f64) -> Option<f64> {
        let child = self.children.first().filter(|child| child.is_uneven())?;
        let (Degrees { weights, counts, .. }, rate) = (child.degrees(), rate(kept));
        let mut sums = [0.0; 2];
        for (weight, degree) in weights.iter().zip(counts.iter()) {
            sums = [
                sums[0] + weight * at_least_one(rate * degree),
                sums[1] + weight * degree.min(1.0),
            ];
        }
        Some(sums[0] / sums[1]).filter(|share| share.is_finite())
    }

    /// See [`super::Meeting::found`].
    pub fn share_found_in(&self, other: &Self, rows: f64, values: f64) -> Option<f64> {
        let first = other.children.first()?;
        if !self.children.iter().chain(&other.children).any(|child| child.is_uneven()) {
            return None;
        }
        let steps = other.children.iter().map(|Member { reading, .. }| {
            reading.share.min(rows / reading.sample.rows as f64).log(SHARE_STEP).round() as i32
        });
        let steps: SmallVec<[i32; 2]> = steps.collect();
        let key = ("found", &self.parent, &self.children, &other.parent, &other.children, &steps);
        let [found, keys] = first.reading.sums(key, || {
            let weights = &first.degrees().weights;
            let mut chances =
                Vec::from_iter((0..weights.len()).map(|it| f64::from(other.passes(it))));
            for (child, step) in other.children.iter().zip(&steps) {
                let rate = rate(SHARE_STEP.powi(*step));
                let pairs = chances.iter_mut().zip(child.degrees().counts.iter());
                pairs.for_each(|(chance, degree)| *chance *= at_least_one(rate * degree));
            }
            let (own, mut sums) = (self.combinations(None), [0.0; 3]);
            for (row, (weight, chance)) in weights.iter().zip(chances).enumerate() {
                let rows =
                    if self.passes(row) { weight * own.get(row).unwrap_or(&1.0) } else { 0.0 };
                sums = [sums[0] + rows * chance, sums[1] + rows, sums[2] + weight * chance];
            }
            [sums[0] / sums[1], sums[2]]
        });
        // Its other joins may have dropped whole keys.
        Some(found * (values / keys).min(1.0)).filter(|found| found.is_normal())
    }

    /// Whether each row of a child that has a parent counts once.
    fn lets_all_through(&self) -> bool {
        self.children.len() == 1
            && self.parent.as_ref().is_none_or(|it| it.reading.passes.is_empty())
    }

    /// For each sampled parent, the product of its degrees in all children but one.
    fn combinations(&self, but: Option<usize>) -> Vec<f64> {
        let mut products =
            vec![1.0; self.children.first().map_or(0, |it| it.degrees().counts.len())];
        for (_, child) in self.children.iter().enumerate().filter(|(at, _)| Some(*at) != but) {
            products.iter_mut().zip(child.degrees().counts.iter()).for_each(|(all, it)| *all *= it);
        }
        products
    }

    #[inline]
    fn passes(&self, row: usize) -> bool {
        self.parent.as_ref().is_none_or(|parent| parent.reading.passes(row))
    }
}

/// The `x` for which a row is dropped with the chance `e^-x`, if a share of the rows is kept.
fn rate(kept: f64) -> f64 {
    -(1.0 - kept).max(1e-30).ln()
}

/// About `1 - e^-x`, and much quicker.
#[inline]
fn at_least_one(x: f64) -> f64 {
    let series = x * (1.0 + x * (0.5 + x / 6.0));
    series / (1.0 + series)
}
