//! Changes to where a plan's rows go. None changes what the plan is meant to compute, so an edited
//! plan must give the same rows or be refused.

use std::sync::Arc;

use fastrand::Rng;

use super::random::{Dice, hash_function, random_layout};
use super::tree::{cut, joined, node};
use crate::catalog::Layout;
use crate::plan::*;
use crate::property::Hashing;

/// Each exchange of the plan, with the plan that lacks it.
pub(crate) fn without_each_exchange(plan: &DistributedPlan) -> Vec<(PlanNode, DistributedPlan)> {
    let tree = joined(plan);
    let exchanges =
        tree.descendants().filter(|node| matches!(node.operator, Operator::Exchange(_)));
    let without = |exchange: &PlanNode| {
        let mut tree = tree.clone();
        // A shared subplan is in the tree once per reader.
        let mut pending = vec![&mut tree];
        while let Some(node) = pending.pop() {
            if node.id == exchange.id {
                *node = node.inputs.remove(0);
            }
            pending.extend(&mut node.inputs);
        }
        (exchange.clone(), cut(tree, plan.cluster, plan.columns.clone()))
    };
    exchanges.map(without).collect()
}

/// The plan after one to three random edits.
pub(crate) fn mutated(plan: &DistributedPlan, random: &mut Rng) -> DistributedPlan {
    let mut tree = joined(plan);
    for _ in 0..random.one_of(&[1, 1, 2, 3]) {
        let position = random.usize(1..tree.descendants().count());
        let mut pending = vec![&mut tree];
        for _ in 0..position {
            let passed = pending.pop().unwrap();
            pending.extend(&mut passed.inputs);
        }
        mutate(pending.pop().unwrap(), random);
    }
    cut(tree, plan.cluster, plan.columns.clone())
}

fn mutate(target: &mut PlanNode, random: &mut Rng) {
    let is_edit = random.chance(0.8);
    match &mut target.operator {
        Operator::Exchange(_) | Operator::Sort(_) if is_edit && random.bool() => {
            *target = target.inputs.remove(0);
        }
        Operator::Exchange(exchange) if is_edit => {
            exchange.kind = exchange_kind(&target.inputs[0].columns, exchange.scope, random);
        }
        Operator::Sort(order) if is_edit => {
            let position = random.usize(..=order.len());
            order.truncate(position);
            order.extend(random.order(&target.inputs[0].columns, 1));
        }
        Operator::Scan(scan) if is_edit => {
            let table = Arc::make_mut(&mut scan.table);
            table.layout = random_layout(table.columns.len(), random);
            scan.mode = match table.layout {
                Layout::Replicated => {
                    random.one_of(&[ScanMode::Stored, ScanMode::OneCopy, ScanMode::Share])
                }
                _ => ScanMode::Stored,
            };
        }
        Operator::Aggregate(aggregate) if is_edit => aggregate.streaming ^= true,
        Operator::TopN(limit) if is_edit && random.bool() => {
            target.operator = Operator::Limit(limit.clone());
        }
        Operator::TopN(limit) | Operator::Limit(limit)
            if is_edit && limit.step == Step::Partial =>
        {
            limit.count = limit.count.map(|count| count.saturating_sub(1));
        }
        Operator::PartitionTopN(top) if is_edit => top.count = top.count.saturating_sub(1),
        _ => {
            let columns = target.columns.clone();
            let scope = random.one_of(&[Scope::Remote, Scope::Local]);
            let added = match random.chance(0.2) {
                true => Operator::Sort(random.order(&columns, 2)),
                false => {
                    let kind = exchange_kind(&columns, scope, random);
                    Operator::Exchange(Exchange { scope, kind, source: None })
                }
            };
            *target = node(added, vec![target.clone()], columns);
        }
    }
}

fn exchange_kind(columns: &[ColumnId], scope: Scope, random: &mut Rng) -> ExchangeKind {
    let count = random.one_of(&[1, 1, 2]);
    match random.u8(..8) {
        0 => ExchangeKind::Gather,
        1 => ExchangeKind::Merge(random.order(columns, count)),
        2 if scope == Scope::Remote => ExchangeKind::Broadcast,
        2 | 3 => ExchangeKind::RoundRobin,
        _ => {
            let keys = random.some_of(columns, count);
            ExchangeKind::Hash(Hashing { keys, function: hash_function(random) })
        }
    }
}
