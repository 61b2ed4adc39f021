//! Changes to where a plan's rows go, and to its partial steps. None changes what the plan is meant
//! to compute, so an edited plan must give the same rows or be refused.

use std::sync::Arc;

use fastrand::Rng;

use super::random::{Dice, hash_function, random_layout};
use super::tree::{cut, joined, over};
use crate::catalog::Layout;
use crate::plan::*;
use crate::property::{Axis, Grid, Hashing, Ranges};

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
    let mut edited = cut(tree, plan.cluster, plan.columns.clone());
    if random.chance(0.3) {
        let at = random.usize(..edited.fragments.len());
        edited.fragments[at].tasks = random.u32(1..=plan.cluster.workers);
        edited.stated_version = DistributedPlan::LATEST_VERSION;
    }
    edited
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
            table.layout = random_layout(table, random);
            scan.mode = match table.layout {
                Layout::Replicated => {
                    random.one_of(&[ScanMode::Stored, ScanMode::OneCopy, ScanMode::Share])
                }
                _ => ScanMode::Stored,
            };
        }
        Operator::Aggregate(Aggregate { step: Step::Partial, .. })
        | Operator::TopN(Limit { step: Step::Partial, .. })
        | Operator::Limit(Limit { step: Step::Partial, .. })
        | Operator::PartitionTopN(_)
            if is_edit && random.chance(0.7) =>
        {
            start_earlier(target, random);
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
        _ => *target = over(target.clone(), inserted(&target.columns, random)),
    }
}

/// An operator that moves rows, or a partial step that drops some.
fn inserted(columns: &[ColumnId], random: &mut Rng) -> Operator {
    let [first, second] = [(); 2].map(|()| random.usize(..3));
    let (order, count) = (random.order(columns, first), random.u64(1..6));
    match random.u8(..10) {
        0 => Operator::Sort(random.order(columns, 2)),
        1 => Operator::TopN(Limit { step: Step::Partial, order, offset: 0, count: Some(count) }),
        2 => {
            let partition = random.some_of(columns, second);
            Operator::PartitionTopN(PartitionTopN { partition, order, count, hashed: count == 1 })
        }
        3 => {
            let (step, keys) = (Step::Partial, columns.to_vec());
            Operator::Aggregate(Aggregate { step, keys, calls: Vec::new(), streaming: false })
        }
        _ => {
            let scope = random.one_of(&[Scope::Remote, Scope::Local]);
            let kind = exchange_kind(columns, scope, random);
            Operator::Exchange(Exchange { scope, kind, source: None })
        }
    }
}

/// Starts a partial step one operator earlier, on one of that operator's inputs.
fn start_earlier(target: &mut PlanNode, random: &mut Rng) {
    let [passed] = &mut target.inputs[..] else { return };
    let Some(input) = random.choice(&mut passed.inputs) else { return };
    let mut early = over(input.clone(), target.operator.clone());
    if let (Operator::Aggregate(first), Operator::Aggregate(second)) =
        (&mut early.operator, &mut target.operator)
    {
        let mut read = second.keys.clone();
        passed.operator.for_each_read(&mut |column| read.push(column));
        second.step = Step::Intermediate;
        first.keys = input.columns.iter().copied().filter(|key| read.contains(key)).collect();
        let states = first.calls.iter().map(|call| call.state);
        early.columns = first.keys.iter().copied().chain(states.clone()).collect();
        passed.columns = second.keys.iter().copied().chain(states).collect();
    }
    *input = early;
}

fn exchange_kind(columns: &[ColumnId], scope: Scope, random: &mut Rng) -> ExchangeKind {
    let count = random.one_of(&[1, 1, 2]);
    match random.u8(..12) {
        8 => ExchangeKind::Collect(random.order(columns, count - 1)),
        9 if count == 1 => ExchangeKind::Relay,
        9 => ExchangeKind::Concat(random.order(columns, 1)),
        10 => {
            let bounds = random.one_of(&[&[1, 2, 3, 4][..], &[2]]).iter();
            let bounds = bounds.map(|bound| vec![Literal::from(*bound as i64)]).collect();
            ExchangeKind::Range(Ranges { keys: random.order(columns, 1), bounds })
        }
        11 => {
            let axis = |_| Axis {
                share: 2,
                key: random.some_of(columns, 1).pop().filter(|_| random.chance(0.7)),
            };
            ExchangeKind::Grid(Grid { axes: (0..count).map(axis).collect() })
        }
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
