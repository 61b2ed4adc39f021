//! Text for people about a search: what lost, what a choice would cost, and every step.

use std::fmt::Write;

use rustc_hash::FxHashMap;

use super::search::Search;
use super::{Optimizer, Strategy};
use crate::choice::Choice;
use crate::format::{Names, row_count};
use crate::place::{Candidate, Need, Placer};
use crate::plan::{Cost, LogicalPlan, Scope};
use crate::rule::OpKind;
use crate::space::{GroupId, Node, View, descend};
use crate::{Error, ErrorKind, Result};

const MOST_ALTERNATIVES: usize = 5;
const MOST_TABLES: usize = 4;

struct Narrator<'s, 'a> {
    placer: &'s Placer<'a>,
    names: Names,
}

impl Optimizer {
    /// The alternatives that lost, or the answer to "why not `choice`?".
    pub(crate) fn why(&self, plan: &LogicalPlan, choice: Option<&str>) -> Result<String> {
        self.refuse_greedy()?;
        match choice {
            Some(choice) => self.why_not(plan, choice),
            None => self.with_best_form(plan, true, |search| alternatives(&search)),
        }
    }

    /// Each rule firing and goal of the search.
    pub(crate) fn trace(&self, plan: &LogicalPlan) -> Result<String> {
        self.refuse_greedy()?;
        self.with_best_form(plan, true, |search| {
            let narrator = Narrator::new(&search);
            format!("{}\n{}", narrator.groups(self), narrator.goals(&search))
        })
    }

    fn why_not(&self, plan: &LogicalPlan, text: &str) -> Result<String> {
        let best = self.optimize(plan)?;
        let mut pinned = self.clone();
        pinned.choices.push(Choice::parse(text, true)?);
        let other = match pinned.optimize(plan) {
            Err(error) if error.kind() == ErrorKind::NoPlan => {
                return Ok(format!("It is not possible: {error}.\n"));
            }
            other => other?,
        };
        let (cost, least) = (other.cost.total(), best.cost.total());
        if cost <= least {
            return Ok(format!(
                "The cheapest plan does `{text}`, at a cost of {}.\n",
                number(least)
            ));
        }
        Ok(format!(
            "The cheapest plan with `{text}` costs {} against {}: {}.\n\n{other}",
            number(cost),
            number(least),
            difference(other.cost, best.cost)
        ))
    }

    fn refuse_greedy(&self) -> Result<()> {
        match self.strategy {
            Strategy::Greedy => Err(Error::new(
                ErrorKind::Usage,
                "the greedy strategy weighs no alternatives, so there are none to show",
            )),
            _ => Ok(()),
        }
    }
}

fn alternatives(search: &Search) -> String {
    let narrator = Narrator::new(search);
    let mut by_goal = FxHashMap::<(GroupId, Need), Vec<&Candidate>>::default();
    for plan in search.memo.log.iter().flat_map(|log| &log.candidates) {
        by_goal.entry((plan.group, *plan.origin.need)).or_default().push(plan);
    }
    let mut text = format!(
        "The cheapest plan costs {}. Each cost is in microseconds, and includes the inputs.\n",
        number(search.cost())
    );
    let mut pending: Vec<&Candidate> = search.memo.placer.shared.clone();
    pending.push(search.winner);
    while let Some(chosen) = pending.pop() {
        pending.extend(chosen.inputs.iter().rev().flatten());
        let is_decision = matches!(
            chosen.op.view(),
            View::Join(..) | View::Aggregate { .. } | View::Exchange(..)
        );
        if is_decision {
            let rivals = by_goal.get(&(chosen.group, *chosen.origin.need));
            narrator.decision(chosen, rivals.cloned().unwrap_or_default(), &mut text);
        }
    }
    text
}

impl<'s, 'a> Narrator<'s, 'a> {
    fn new(search: &'s Search<'a>) -> Self {
        Self { placer: &search.memo.placer, names: Names::new(search.memo.placer.space.columns) }
    }

    fn decision(&self, chosen: &Candidate, mut rivals: Vec<&Candidate>, text: &mut String) {
        _ = write!(text, "\n{} of {}", self.title(chosen), self.tables(chosen.group));
        if *chosen.origin.need != Need::ANY {
            _ = write!(text, ", for the need: {}", self.need(chosen.origin.need));
        }
        let own = self.sketch(chosen);
        _ = writeln!(
            text,
            "\n  chosen {:>12}  {own}  [{}]",
            number(chosen.cost),
            chosen.origin.rule
        );
        rivals.sort_by(|one, other| one.cost.total_cmp(&other.cost));
        let mut shown = vec![own];
        for rival in rivals {
            let sketch = self.sketch(rival);
            if shown.contains(&sketch) {
                continue;
            }
            let verdict = if rival.cost < chosen.cost {
                format!(
                    "cheaper here, but its {} rows cost more above: {}",
                    row_count(rival.load.rows),
                    self.have(rival)
                )
            } else {
                difference(self.parts(rival), self.parts(chosen))
            };
            _ = writeln!(
                text,
                "  lost   {:>12}  {sketch}  [{}]",
                number(rival.cost),
                rival.origin.rule
            );
            _ = writeln!(text, "{:23}{verdict}", "");
            shown.push(sketch);
            if shown.len() > MOST_ALTERNATIVES {
                break;
            }
        }
        if shown.len() == 1 {
            text.push_str("  No other rule gave a plan.\n");
        }
    }

    fn groups(&self, optimizer: &Optimizer) -> String {
        let mut text = String::from("Groups, with the logical rule that added each member\n");
        for (id, group) in self.placer.space.groups.iter().enumerate() {
            let tables = self.tables(GroupId(id as u32));
            _ = writeln!(text, "group {id} of {tables}, {} rows", row_count(group.estimate.rows));
            for member in &group.members {
                let by = member.rule.map(|rule| {
                    format!("  [{}, round {}]", optimizer.rules[rule].name, member.round)
                });
                _ = writeln!(text, "  {}{}", self.node(member.node), by.unwrap_or_default());
            }
        }
        text
    }

    fn goals(&self, search: &Search) -> String {
        let mut text = String::from("Memo, in the order in which goals were solved\n");
        let Some(log) = &search.memo.log else { return text };
        let mut firings = FxHashMap::<(GroupId, Need), Vec<&str>>::default();
        for plan in &log.candidates {
            let rules = firings.entry((plan.group, *plan.origin.need)).or_default();
            if !rules.contains(&plan.origin.rule) {
                rules.push(plan.origin.rule);
            }
        }
        for (group, need, plans) in &log.goals {
            _ = writeln!(text, "goal: group {}, {}", group.0, self.need(need));
            if let Some(rules) = firings.get(&(*group, *need)) {
                _ = writeln!(text, "  fired: {}", rules.join(", "));
            }
            for plan in *plans {
                let (cost, rule) = (number(plan.cost), plan.origin.rule);
                _ = writeln!(
                    text,
                    "  kept {cost:>12}  {}; has {}  [{rule}]",
                    self.title(plan),
                    self.have(plan)
                );
            }
        }
        text
    }

    /// An operator, and how each input comes to it.
    fn sketch(&self, plan: &Candidate) -> String {
        let inputs: Vec<String> = plan.inputs().map(|input| self.arrival(input)).collect();
        match plan.op.view() {
            View::Join(kind, _) => {
                format!("{} join of {}", kind.name().replace('_', " "), inputs.join(" with "))
            }
            _ if inputs.is_empty() => self.title(plan),
            _ => format!("{} <- {}", self.brief(plan), inputs.join(" and ")),
        }
    }

    /// The exchanges, sorts and partial steps on top of a plan, and the tables below them.
    fn arrival(&self, mut plan: &Candidate) -> String {
        let mut steps = Vec::new();
        while let [Some(input), None] = plan.inputs
            && (plan.op.kind.is_enforcer() || self.placer.space[plan.group].traits.is_partial)
        {
            steps.push(self.brief(plan));
            plan = input;
        }
        steps.push(self.tables(plan.group));
        steps.join(" <- ")
    }

    fn brief(&self, plan: &Candidate) -> String {
        let title = self.title(plan);
        let is_short = matches!(plan.op.view(), View::Exchange(Scope::Remote, _));
        let end = if is_short {
            None
        } else {
            title.find(" by ").or(title.find('(').filter(|_| plan.op.kind == OpKind::Exchange))
        };
        title[..end.unwrap_or(title.len())].into()
    }

    fn title(&self, plan: &Candidate) -> String {
        self.names.operator(&self.placer.space.terms.operator(plan.op))
    }

    fn node(&self, node: Node) -> String {
        let title = self.names.operator(&self.placer.space.terms.operator(node.op));
        node.inputs().iter().fold(title, |text, input| format!("{text} <- group {}", input.0))
    }

    fn tables(&self, group: GroupId) -> String {
        let tables = self.placer.space.tables(group);
        let more = tables.len().saturating_sub(MOST_TABLES);
        let shown = tables[..tables.len() - more].join(", ");
        if more > 0 { format!("[{shown} and {more} more]") } else { format!("[{shown}]") }
    }

    fn need(&self, need: &Need) -> String {
        self.names.need(&self.placer.export_need(need))
    }

    fn have(&self, plan: &Candidate) -> String {
        let given: Vec<_> = self.placer.space[plan.group].required.iter().collect();
        self.names.have(&self.placer.export_have(plan, &given))
    }

    fn parts(&self, plan: &Candidate) -> Cost {
        plan.inputs()
            .fold(self.placer.own_cost(plan), |sum, input| sum + descend(|| self.parts(input)))
    }
}

/// How much dearer one cost is than another, and the part that accounts for most of it.
fn difference(dearer: Cost, cheaper: Cost) -> String {
    let parts = |cost: Cost| [cost.cpu, cost.network, cost.memory, cost.fixed];
    let causes = [
        "work on the busiest stream",
        "network transfer",
        "memory",
        "starting stages and exchanges",
    ];
    let gaps = parts(dearer).into_iter().zip(parts(cheaper)).map(|(own, other)| own - other);
    let gap = dearer.total() - cheaper.total();
    match gaps.zip(causes).max_by(|one, other| one.0.total_cmp(&other.0)) {
        Some((part, cause)) if gap > 0.0 => {
            let percent = 100.0 * gap / cheaper.total();
            format!("dearer by {} ({percent:.1}%); {cause} adds {}", number(gap), number(part))
        }
        _ => "no dearer, but found later".into(),
    }
}

fn number(cost: f64) -> String {
    if cost.abs() < 100.0 { format!("{cost:.2}") } else { row_count(cost) }
}
