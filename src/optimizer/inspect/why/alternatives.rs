//! What lost at each decision of the chosen plan, and what decided.

use std::fmt::Write;

use rustc_hash::FxHashSet;

use super::narrator::{Narrator, difference};
use crate::format::{figure, row_count};
use crate::optimizer::physical::{Candidate, Need};
use crate::plan::Cost;
use crate::rule::OpKind;

/// Beside each rule's best plan, this many are shown that have other keys or another join order.
const SPARE_ALTERNATIVES: usize = 3;

pub(super) fn text(narrator: &Narrator) -> String {
    let mut text = format!(
        "The cheapest plan costs {}. A cost is in microseconds, and includes the inputs.\n\
         Nodes are those of `explain`. A join reads (probe | build).\n",
        figure(narrator.search.cost())
    );
    if !narrator.placer.shared.is_empty() {
        text.push_str("A shared subplan comes last, and is no part of its readers' costs.\n");
    }
    let mut pending: Vec<&Candidate> = narrator.placer.shared.clone();
    pending.push(narrator.search.winner);
    let nodes = std::iter::from_fn(|| {
        let chosen = pending.pop()?;
        pending.extend(chosen.inputs.iter().rev().flatten());
        Some(chosen)
    });
    let is_kept = |plan: &&Candidate| !plan.op.is_identity();
    for (node, chosen) in nodes.filter(is_kept).enumerate() {
        let rivals = rivals(narrator, chosen);
        let kind = chosen.op.kind;
        if matches!(
            kind,
            OpKind::Join | OpKind::Aggregate | OpKind::Exchange | OpKind::RuntimeFilter
        ) || !rivals.is_empty()
        {
            decision(narrator, node, chosen, &rivals, &mut text);
        }
    }
    text
}

/// The losers worth showing, cheapest first.
fn rivals<'s, 'a>(narrator: &Narrator<'s, 'a>, chosen: &Candidate) -> Vec<&'s Candidate<'a>> {
    // Plans that differ only further down are told apart there.
    let way = |plan: &Candidate| (plan.op, plan.inputs.map(|input| input.map(|it| it.group)));
    let mut ways = FxHashSet::from_iter([(chosen.origin.rule, way(chosen))]);
    let mut rules = FxHashSet::from_iter([chosen.origin.rule]);
    let mut sketches = FxHashSet::from_iter([narrator.sketch(chosen)]);
    let (mut shown, mut spare) = (Vec::new(), SPARE_ALTERNATIVES);
    for &plan in narrator.offers(chosen.group, *chosen.origin.need) {
        let is_best_of_rule = rules.insert(plan.origin.rule);
        let is_new = ways.insert((plan.origin.rule, way(plan)));
        if (is_best_of_rule || (is_new && spare > 0)) && sketches.insert(narrator.sketch(plan)) {
            spare -= usize::from(!is_best_of_rule);
            shown.push(plan);
        }
    }
    shown
}

fn decision(
    narrator: &Narrator,
    node: usize,
    chosen: &Candidate,
    rivals: &[&Candidate],
    text: &mut String,
) {
    let (title, tables) = (narrator.title(chosen.op), narrator.tables(chosen.group));
    _ = writeln!(text, "\nNode {node}: {title} of {tables}");
    if *chosen.origin.need != Need::ANY {
        _ = writeln!(text, "  need: {}", narrator.need(chosen.origin.need));
    }
    let line = |outcome: &str, plan: &Candidate| {
        let (cost, sketch) = (figure(plan.cost), narrator.sketch(plan));
        format!("  {outcome:6} {cost:>11}  {}: {sketch}\n", plan.origin.rule)
    };
    *text += &line("chosen", chosen);
    for rival in rivals {
        _ = writeln!(text, "{}{:22}{}", line("lost", rival), "", verdict(narrator, rival, chosen));
    }
    if rivals.is_empty() {
        text.push_str("  No rule gave another way.\n");
    }
}

fn verdict(narrator: &Narrator, rival: &Candidate, chosen: &Candidate) -> String {
    if rival.cost * Cost::ROUNDING >= chosen.cost {
        return difference(narrator.parts(rival), narrator.parts(chosen));
    }
    let cause = if rival.marks != chosen.marks {
        "it differs in a pinned or banned choice".into()
    } else if rival.load.rows > chosen.load.rows * Cost::ROUNDING {
        let [more, fewer] = [rival, chosen].map(|plan| row_count(plan.load.rows));
        format!("what follows would get {more} rows, not {fewer}")
    } else if rival.have != chosen.have {
        format!("what follows costs more on rows that have: {}", narrator.have(rival))
    } else {
        "what follows costs more on rows that lie less evenly".into()
    };
    format!("cheaper here by {}, but {cause}", figure(chosen.cost - rival.cost))
}
