//! What lost and why, as data and as text.

use std::fmt;

use serde::Serialize;

use crate::format::{duration, figure};

/// The decisions of a search. It prints as `exchequer why` does, and it can be serialized.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Explanation {
    /// The cost of the cheapest plan, in microseconds.
    pub cost: f64,
    /// How many shared subplans it has.
    pub shared_subplans: usize,
    /// Each join, aggregate, exchange and runtime filter, and any other node that had a rival.
    /// Those with most at stake come first.
    pub decisions: Vec<Decision>,
    /// A sentence for each budget that cut the search short.
    pub budgets_met: Vec<String>,
}

/// One node of the chosen plan, and what else could have stood there.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Decision {
    /// Its [`crate::plan::PlanNode::id`].
    pub node: usize,
    /// Its operator, in words.
    pub operator: String,
    /// The aliases of the tables below it.
    pub tables: Vec<String>,
    /// What it gives, in words: mostly those tables.
    pub subject: String,
    /// What was needed of it, if anything.
    pub need: Option<String>,
    /// How much more the next best way costs there, in microseconds, or 0 if none is dearer.
    pub at_stake: f64,
    /// What won.
    pub chosen: Alternative,
    /// Each other rule's best plan, and a few more, cheapest first.
    pub lost: Vec<Alternative>,
}

/// One way to give a node's rows.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Alternative {
    /// The rule that made it.
    pub rule: String,
    /// Its operator, and how each input comes to that.
    pub sketch: String,
    /// Its cost in microseconds, with its inputs' but without that of shared subplans.
    pub cost: f64,
    /// Its estimated rows.
    pub rows: f64,
    /// Why it lost, unless it won.
    pub reason: Option<String>,
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "The cheapest plan costs {}. A cost is in microseconds, and includes the inputs.\n\
             Nodes are those of `explain`. A join reads (probe | build).\n\
             The first has most at stake: the next best way would add most to its cost.",
            figure(self.cost)
        )?;
        if self.shared_subplans > 0 {
            writeln!(f, "A shared subplan is no part of its readers' costs.")?;
        }
        for Decision { node, operator, subject, need, at_stake, chosen, lost, .. } in
            &self.decisions
        {
            writeln!(f, "\nNode {node}: {operator} of {subject}")?;
            if *at_stake > 0.0 {
                let share = 100.0 * at_stake / self.cost;
                writeln!(f, "  at stake: {}, or {share:.1}% of the plan", duration(*at_stake))?;
            }
            need.iter().try_for_each(|need| writeln!(f, "  need: {need}"))?;
            for Alternative { rule, sketch, cost, reason, .. } in [chosen].into_iter().chain(lost) {
                let outcome = if reason.is_some() { "lost" } else { "chosen" };
                writeln!(f, "  {outcome:6} {:>11}  {rule}: {sketch}", figure(*cost))?;
                reason.iter().try_for_each(|reason| writeln!(f, "{:22}{reason}", ""))?;
            }
            if lost.is_empty() {
                writeln!(f, "  No rule gave another way.")?;
            }
        }
        f.write_str(&cut_short(&self.budgets_met))
    }
}

pub(super) fn cut_short(budgets: &[String]) -> String {
    budgets.iter().map(|budget| format!("\nThe search was cut short: {budget}")).collect()
}
