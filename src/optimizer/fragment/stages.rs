//! Which fragments must run on the same workers, and which workers those are.

use crate::catalog::Layout;
use crate::plan::{DistributedPlan, ExchangeKind, Fragment, Operator, PlanNode};

/// For each fragment, the first of its gang: a stored fragment and its readers are one.
pub(crate) fn gangs(plan: &DistributedPlan) -> Vec<usize> {
    let mut gangs = Vec::from_iter(0..plan.fragments.len());
    for fragment in &plan.fragments {
        for node in fragment.root.descendants() {
            if let Operator::SharedScan(scan) = &node.operator {
                let [one, other] = [gangs[fragment.id], gangs[scan.source]];
                let later = gangs.iter_mut().filter(|gang| **gang == one.max(other));
                later.for_each(|gang| *gang = one.min(other));
            }
        }
    }
    gangs
}

/// Whether a table's layout, or what a host has declared, says which workers run it.
pub(super) fn is_bound_to_workers(fragment: &Fragment) -> bool {
    let binds = |node: &PlanNode| match &node.operator {
        Operator::Scan(scan) => !matches!(scan.table.layout, Layout::Spread | Layout::Replicated),
        Operator::Exchange(exchange) => matches!(exchange.kind, ExchangeKind::Custom(_)),
        Operator::Extension(_) | Operator::Output(_) => true,
        _ => false,
    };
    fragment.root.descendants().any(binds)
}

/// Starts each narrow gang where the last one ended, so that they do not pile up on the first workers.
pub(super) fn spread_over_cluster(plan: &mut DistributedPlan) {
    let (gangs, workers) = (gangs(plan), plan.cluster.workers);
    let mut firsts = vec![None; gangs.len()];
    for fragment in &plan.fragments {
        if fragment.tasks == workers || is_bound_to_workers(fragment) {
            firsts[gangs[fragment.id]] = Some(0);
        }
    }
    let mut next = 1 % workers;
    for fragment in &mut plan.fragments {
        fragment.first_worker = *firsts[gangs[fragment.id]].get_or_insert_with(|| {
            let end = (next + fragment.tasks) % workers;
            std::mem::replace(&mut next, end)
        });
    }
}
