//! What lost at each decision of the chosen plan, and what decided.

use rustc_hash::FxHashSet;

use super::explanation::{Alternative, Decision, Explanation};
use super::narrator::{Narrator, difference};
use crate::format::{figure, row_count};
use crate::optimizer::physical::{Candidate, Need};
use crate::plan::Cost;
use crate::rule::OpKind;

/// Beside each rule's best plan, this many are shown that have other keys or another join order.
const SPARE_ALTERNATIVES: usize = 3;

pub(super) fn explain(narrator: &Narrator) -> Explanation {
    let mut decisions = Vec::new();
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
            decisions.push(decision(narrator, node, chosen, &rivals));
        }
    }
    decisions.sort_by(|one, other| other.at_stake.total_cmp(&one.at_stake));
    Explanation {
        cost: narrator.search.cost(),
        shared_subplans: narrator.placer.shared.len(),
        decisions,
        budgets_met: narrator.search.report.budgets_met.clone(),
    }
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
) -> Decision {
    let alternative = |plan: &Candidate, reason| Alternative {
        rule: plan.origin.rule.into(),
        sketch: narrator.sketch(plan),
        cost: plan.cost,
        rows: plan.load.rows,
        reason,
    };
    let lost = rivals.iter().map(|it| alternative(it, Some(verdict(narrator, it, chosen))));
    let tables = narrator.placer.space.tables(chosen.group);
    let dearer = rivals.iter().filter(|it| it.cost * Cost::ROUNDING >= chosen.cost);
    let next_best = dearer.map(|it| it.cost).reduce(f64::min);
    Decision {
        node,
        operator: narrator.title(chosen.op),
        tables: tables.iter().map(ToString::to_string).collect(),
        subject: narrator.tables(chosen.group),
        need: (*chosen.origin.need != Need::ANY).then(|| narrator.need(chosen.origin.need)),
        at_stake: next_best.map_or(0.0, |cost| (cost - chosen.cost).max(0.0)),
        chosen: alternative(chosen, None),
        lost: lost.collect(),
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
