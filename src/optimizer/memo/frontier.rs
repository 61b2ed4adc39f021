//! The candidates of one goal that no other beats.

use smallvec::SmallVec;

use crate::optimizer::physical::Candidate;

/// The most that a pruned goal keeps. Sixteen hashes at each of two levels give 256 haves.
const MAX_PLANS: usize = 384;

pub(super) struct Frontier<'a> {
    plans: SmallVec<[Candidate<'a>; 6]>,
    is_exhaustive: bool,
    /// Where widths are only guesses, plans of all widths compete, each at this price for a task.
    task_price: Option<f64>,
}

impl<'a> Frontier<'a> {
    #[inline]
    pub fn new(is_exhaustive: bool, task_price: Option<f64>) -> Self {
        Self { plans: SmallVec::new(), is_exhaustive, task_price }
    }

    pub fn plans(&self) -> &[Candidate<'a>] {
        &self.plans
    }

    /// Of two that are as good as each other, the first stays.
    #[inline]
    pub fn offer(&mut self, new: &Candidate<'a>) {
        let Self { is_exhaustive, task_price, .. } = *self;
        // A dearer plan with another have may save an exchange above, so only equal haves compare.
        let beats = |one: &Candidate, other: &Candidate| {
            let more_tasks = f64::from(one.tasks) - f64::from(other.tasks);
            let cost = one.cost + task_price.map_or(0.0, |price| price * more_tasks);
            cost <= other.cost
                && (one.waits >= other.waits || cost - one.waits <= other.cost - other.waits)
                && cost - one.streamed <= other.cost - other.streamed
                && one.have == other.have
                && (one.tasks == other.tasks || task_price.is_some())
                && one.marks == other.marks
                && one.is_reunited <= other.is_reunited
                && if is_exhaustive {
                    one.load == other.load
                } else {
                    one.load.is_no_worse_than(&other.load)
                }
        };
        if self.plans.iter().any(|known| beats(known, new)) {
            return;
        }
        let Some(first) = self.plans.iter().position(|known| beats(new, known)) else {
            return self.plans.push(*new);
        };
        self.plans[first] = *new;
        for later in (first + 1..self.plans.len()).rev() {
            if beats(new, &self.plans[later]) {
                self.plans.remove(later);
            }
        }
    }

    /// Drops the dearest if there are too many, and gives whether it did.
    #[inline]
    pub fn cut_to_size(&mut self) -> bool {
        let is_too_long = self.plans.len() > MAX_PLANS && !self.is_exhaustive;
        if is_too_long {
            self.plans.sort_by(|one, other| one.cost.total_cmp(&other.cost));
            self.plans.truncate(MAX_PLANS);
        }
        is_too_long
    }
}
