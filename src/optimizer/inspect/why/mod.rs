//! Text for people about a search: what lost, what a choice would cost, and every step.

mod alternatives;
mod narrator;
mod trace;

use narrator::{Narrator, difference};

use crate::format::figure;
use crate::optimizer::hints::Choice;
use crate::optimizer::search::Search;
use crate::optimizer::{Optimizer, Strategy};
use crate::plan::{Cost, DistributedPlan, LogicalPlan};
use crate::{Error, ErrorKind, Result};

/// What a choice costs or saves.
pub(crate) struct Verdict {
    pub sentence: String,
    /// The cheapest plan, and the cheapest that decides the other way, if there is one.
    pub plans: Option<[DistributedPlan; 2]>,
}

impl Optimizer {
    /// The alternatives that lost.
    pub(crate) fn why(&self, plan: &LogicalPlan) -> Result<String> {
        self.narrate(plan, alternatives::text)
    }

    /// Each rule firing and goal of the search.
    pub(crate) fn trace(&self, plan: &LogicalPlan) -> Result<String> {
        self.narrate(plan, |narrator| trace::text(narrator, &self.rules))
    }

    /// Answers both "why `choice`?" and "why not?", by deciding it the other way.
    pub(crate) fn weigh(&self, plan: &LogicalPlan, choice: &str) -> Result<Verdict> {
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

    fn narrate(&self, plan: &LogicalPlan, tell: impl Fn(&Narrator) -> String) -> Result<String> {
        self.refuse_greedy()?;
        self.with_cheaper_form(plan, true, None, |search: Search| {
            let budgets = search.report.budgets_met.iter();
            let budgets = budgets.map(|budget| format!("\nThe search was cut short: {budget}"));
            tell(&Narrator::new(&search)) + &budgets.collect::<String>()
        })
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
