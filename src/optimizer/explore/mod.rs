//! Fills the groups with equivalent logical plans: the query, its join orders, and whatever the
//! logical rules make of those, to a fixpoint.
//!
//! egg decides which plans are the same. Each of its classes is one group, which lists its members
//! in the order in which they were found, so that the search is repeatable.

mod demand;
mod egraph;
mod import;
mod join_order;

use egraph::Classes;

use crate::Result;
use crate::optimizer::groups::{GroupId, Member, Node, Space};
use crate::optimizer::matcher::matching::{Bindings, Host, for_each_match};
use crate::plan::{ColumnSet, LogicalPlan};
use crate::rule::{RuleId, RuleIndex, Term};

/// A rule that moves an operator down takes one round per step.
const MAX_ROUNDS: u16 = 48;
/// Each rule may add this many members, beside two for each that the search started with.
const SPARE_MEMBERS: usize = 2_000;
/// Once join orders have been cut short, each new group uses up this many more of them, since a
/// group takes far longer than a member.
const PRICE_OF_GROUP_IN_LARGE_QUERY: usize = 8;

struct Explorer<'s, 'a> {
    space: &'s mut Space<'a>,
    classes: Classes,
    budgets_met: &'s mut Vec<String>,
}

/// Explores `shared` and then `main`, and gives the group of `main`'s root.
pub(crate) fn explore<'a>(
    space: &mut Space<'a>,
    rules: &RuleIndex,
    (shared, main): (&'a [LogicalPlan], &'a LogicalPlan),
    budgets_met: &mut Vec<String>,
) -> Result<GroupId> {
    let mut explorer = Explorer { space, classes: Classes::default(), budgets_met };
    let mut roots = Vec::new();
    for plan in shared {
        let output = explorer.import_plan(plan);
        let body = explorer.space[output].origin().inputs[0];
        explorer.space.shared.push(body);
        roots.push(output);
    }
    roots.push(explorer.import_plan(main));
    explorer.space.close_row_counts()?;
    explorer.rewrite(rules);
    let Explorer { space, classes, .. } = explorer;
    space.shared.iter_mut().for_each(|body| *body = classes.survivor(*body));
    roots.iter_mut().for_each(|root| *root = classes.survivor(*root));
    demand::propagate(space, &roots);
    Ok(roots[roots.len() - 1])
}

impl<'a> Host<'a> for Explorer<'_, 'a> {
    fn space(&mut self) -> &mut Space<'a> {
        self.space
    }
}

impl Explorer<'_, '_> {
    fn rewrite(&mut self, rules: &RuleIndex) {
        let members: usize = self.space.groups.iter().map(|group| group.members.len()).sum();
        let mut allowance = vec![SPARE_MEMBERS + 2 * members; rules.count()];
        for round in 1..=MAX_ROUNDS {
            let before = allowance.clone();
            for group in (0..self.space.groups.len() as u32).map(GroupId) {
                if self.classes.survivor(group) == group && !self.space.hooks.must_stop() {
                    self.rewrite_group(rules, group, round, &mut allowance);
                }
            }
            self.classes.settle(self.space, round);
            if allowance == before {
                break;
            }
            if round == MAX_ROUNDS {
                let active = allowance.iter_mut().zip(before).filter(|(now, then)| **now != *then);
                active.for_each(|(now, _)| *now = 0);
            }
        }
        let mut stopped: Vec<_> = (0..).map(RuleId).zip(allowance).filter(|it| it.1 == 0).collect();
        // An added rule that never stops keeps the built-in ones busy too.
        if stopped.iter().any(|(rule, _)| !rules.is_built_in(*rule)) {
            stopped.retain(|(rule, _)| !rules.is_built_in(*rule));
        }
        for (rule, _) in stopped {
            let name = &rules[rule].name;
            self.budgets_met
                .push(format!("rule `{name}` was still making new plans, and was stopped"));
        }
    }

    fn rewrite_group(
        &mut self,
        rules: &RuleIndex,
        group: GroupId,
        round: u16,
        allowance: &mut [usize],
    ) {
        let price_of_group =
            if self.budgets_met.is_empty() { 0 } else { PRICE_OF_GROUP_IN_LARGE_QUERY };
        let mut bindings = Bindings::of(group);
        for position in 0..self.space[group].members.len() {
            let member = self.space[group].members[position];
            for &id in rules.logical(member.node.op.kind) {
                let (rule, left) = (&rules[id], &mut allowance[usize::from(id.0)]);
                if *left == 0 || (member.round + 1 < round && rule.nested.is_empty()) {
                    continue;
                }
                let mut fire = |this: &mut Self, bound: &Bindings| {
                    let groups = this.space.groups.len();
                    if *left > 0
                        && this.apply(&rule.result, bound, group, (id, round)) == Some(true)
                    {
                        let made = this.space.groups.len() - groups;
                        *left = left.saturating_sub(1 + made * price_of_group);
                    }
                };
                for_each_match(self, rule, &member, &mut bindings, round - 1, &mut fire);
            }
        }
    }

    /// Puts a rule's result into `group`. Gives whether that is news.
    fn apply(
        &mut self,
        result: &Term,
        bound: &Bindings,
        group: GroupId,
        by: (RuleId, u16),
    ) -> Option<bool> {
        if let Term::Plan(slot) = result {
            return Some(self.classes.merge(group, bound.plan(*slot)));
        }
        let wanted = self.space[group].required.clone();
        let member = self.instantiate(result, bound, &wanted, by)?;
        Some(self.classes.add_to(self.space, group, member))
    }

    fn instantiate(
        &mut self,
        term: &Term,
        bound: &Bindings,
        wanted: &ColumnSet,
        by: (RuleId, u16),
    ) -> Option<Member> {
        let Term::Operator { kind, arguments, inputs } = term else { return None };
        let mut node = Node::new(self.space.evaluate_op(*kind, arguments, bound)?, &[]);
        for (position, input) in inputs.iter().enumerate() {
            node.inputs[position] = match input {
                Term::Plan(slot) => bound.plan(*slot),
                _ => {
                    let below = self.space.wanted_below(node.op, wanted);
                    let member = self.instantiate(input, bound, &below, by)?;
                    self.classes.add(self.space, member, &below)
                }
            };
        }
        Some(Member { node, rule: Some(by.0), round: by.1 })
    }

    /// The group of a node of the query itself, or of one of its join orders.
    fn add(&mut self, node: Node, wanted: &ColumnSet) -> GroupId {
        self.classes.add(self.space, Member::given(node), wanted)
    }
}
