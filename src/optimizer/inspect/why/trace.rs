//! Every group, goal and rule firing of a search.

use std::fmt::Write;

use super::narrator::Narrator;
use crate::format::{counted, figure, row_count};
use crate::optimizer::groups::GroupId;
use crate::optimizer::physical::Candidate;
use crate::rule::RuleIndex;

pub(super) fn text(narrator: &Narrator, rules: &RuleIndex) -> String {
    format!("{}\n{}", groups(narrator, rules), goals(narrator))
}

fn groups(narrator: &Narrator, rules: &RuleIndex) -> String {
    let mut text = String::from("Groups, with the logical rule that added each member\n");
    for (id, group) in (0..).zip(&narrator.placer.space.groups) {
        if group.members.is_empty() {
            continue;
        }
        let (tables, rows) = (narrator.tables(GroupId(id)), row_count(group.estimate.rows));
        _ = writeln!(text, "group {id} of {tables}, rows {rows}");
        for member in &group.members {
            let node = member.node;
            _ = write!(text, "  {}{}", narrator.title(node.op), inputs(node.inputs().to_vec()));
            if let Some(rule) = member.rule {
                _ = write!(text, "  [{}]", rules[rule].name);
            }
            text.push('\n');
        }
    }
    text
}

fn goals(narrator: &Narrator) -> String {
    let mut text = String::from("Goals, in the order in which they were solved\n");
    for (group, need, kept) in narrator.search.memo.log.iter().flat_map(|log| &log.goals) {
        _ = writeln!(text, "goal: group {}, {}", group.0, narrator.need(need));
        let mut firings: Vec<(&Candidate, usize)> = Vec::new();
        for &plan in narrator.offers(*group, *need) {
            match firings.iter_mut().find(|(best, _)| best.origin.rule == plan.origin.rule) {
                Some((_, count)) => *count += 1,
                None => firings.push((plan, 1)),
            }
        }
        for (best, count) in firings {
            let (rule, plans) = (best.origin.rule, counted(count, "plan"));
            _ = writeln!(text, "  fired {rule}: {plans}, from {}", figure(best.cost));
        }
        for plan in *kept {
            _ = writeln!(
                text,
                "  kept {}: {}{}; rows {}; has {}  [{}]",
                figure(plan.cost),
                narrator.title(plan.op),
                inputs(plan.inputs().map(|input| input.group).collect()),
                row_count(plan.load.rows),
                narrator.have(plan),
                plan.origin.rule,
            );
        }
        if kept.is_empty() {
            text.push_str("  no plan\n");
        }
    }
    text
}

fn inputs(groups: Vec<GroupId>) -> String {
    let names: Vec<_> = groups.iter().map(|group| format!("group {}", group.0)).collect();
    if names.is_empty() { String::new() } else { format!(" <- {}", names.join(", ")) }
}
