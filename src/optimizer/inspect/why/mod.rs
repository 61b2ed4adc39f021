//! What a search can tell: what lost, what a choice would cost, and every step.

mod alternatives;
mod explanation;
mod narrator;
#[cfg(feature = "cli")]
mod trace;

pub use explanation::{Alternative, Decision, Explanation};
use narrator::{Narrator, difference};

use crate::format::figure;
use crate::optimizer::hints::Choice;
use crate::optimizer::search::Search;
use crate::optimizer::{Optimizer, Strategy};
use crate::plan::{Cost, DistributedPlan, LogicalPlan};
use crate::{Error, ErrorKind, Result};

/// What a choice costs or saves.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Verdict {
    /// The answer, for people.
    pub sentence: String,
    /// The cheapest plan, and the cheapest that decides the other way, if there is one.
    pub plans: Option<[DistributedPlan; 2]>,
}

impl Optimizer {
    /// The alternatives that lost at each decision of the plan that [`Self::optimize`] gives.
    ///
    /// # Errors
    /// As [`Self::optimize`], and under the greedy strategy.
    pub fn why(&self, plan: &LogicalPlan) -> Result<Explanation> {
        self.refuse_greedy()?;
        self.optimize(plan)?;
        self.narrate(plan, alternatives::explain)
    }

    /// Each rule firing and goal of the search. It also shows how an unsound rule came to win.
    #[cfg(feature = "cli")]
    pub(crate) fn trace(&self, plan: &LogicalPlan) -> Result<String> {
        self.refuse_greedy()?;
        self.narrate(plan, |narrator| {
            let budgets = explanation::cut_short(&narrator.search.report.budgets_met);
            trace::text(narrator, &self.rules) + &budgets
        })
    }

    /// Answers both "why `choice`?" and "why not?", by deciding it the other way. The choice is
    /// written as for [`crate::OptimizerBuilder::pin`].
    ///
    /// # Errors
    /// As [`Self::why`], and if the choice is malformed.
    pub fn weigh(&self, plan: &LogicalPlan, choice: &str) -> Result<Verdict> {
        self.refuse_greedy()?;
        let decided = |is_pinned| {
            let mut bound = self.clone();
            bound.choices.push(Choice::parse(choice, is_pinned)?);
            match bound.optimize(plan) {
                Err(error) if error.kind() == ErrorKind::NoPlan => Ok(Err(error)),
                found => found.map(Ok),
            }
        };
        let (best, with) = (self.optimize(plan)?, decided(true)?);
        let least = figure(best.cost.total());
        let (opening, other) = match with {
            Err(cause) => {
                return Ok(Verdict { sentence: format!("Not possible: {cause}."), plans: None });
            }
            Ok(with) if with.cost.total() > best.cost.total() * Cost::ROUNDING => {
                (format!("The cheapest plan costs {least}. With `{choice}`"), Ok(with))
            }
            Ok(_) => {
                let opening = format!("The cheapest plan has `{choice}`, and costs {least}.");
                (format!("{opening} Without it"), decided(false)?)
            }
        };
        Ok(match other {
            Err(_) => Verdict { sentence: format!("{opening} there is no plan."), plans: None },
            Ok(other) => {
                let (cost, gap) = (figure(other.cost.total()), difference(other.cost, best.cost));
                let sentence = format!("{opening} the least is {cost}: {gap}.");
                Verdict { sentence, plans: Some([best, other]) }
            }
        })
    }

    fn narrate<T>(&self, plan: &LogicalPlan, tell: impl Fn(&Narrator) -> T) -> Result<T> {
        self.with_cheaper_form(plan, true, None, |search: Search| tell(&Narrator::new(&search)))
    }

    pub(super) fn refuse_greedy(&self) -> Result<()> {
        match self.settings.strategy {
            Strategy::Greedy => Err(Error::new(
                ErrorKind::Usage,
                "the greedy strategy weighs no alternatives, so there are none to show",
            )),
            _ => Ok(()),
        }
    }
}
