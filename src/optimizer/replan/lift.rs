//! Takes placement out of the fragments that have yet to run, which leaves a logical plan.
//!
//! Exchanges, sorts, runtime filters and the partial steps of limits change no result, so they go.
//! So do those of an aggregate, unless its states come from a finished stage or pass a union or an
//! expand. Those stay split, and the rules place them as they do early steps.

use rustc_hash::FxHashMap;

use super::assess::{Assessment, pending_nodes};
use super::rename::with_unique_ids;
use crate::optimizer::normalize::tree::Node;
use crate::plan::*;
use crate::stack::descend;

struct Lifter<'a> {
    old: &'a Assessment,
    /// By stored fragment, how many operators need its rows.
    readers: FxHashMap<usize, isize>,
    /// The shared subplans, each after those that it reads, and their fragments.
    shared: Vec<(Node, usize)>,
}

pub(super) fn rest(old: &Assessment) -> LogicalPlan {
    let mut lifter = Lifter { old, readers: FxHashMap::default(), shared: Vec::new() };
    for node in pending_nodes(&old.plan) {
        // The shared scan below a filter's builder does not count.
        let (source, change) = match &node.operator {
            Operator::SharedScan(scan) => (Some(scan.source), 1),
            Operator::BuildFilter(_) => (node.inputs[0].source(), -1),
            _ => continue,
        };
        *lifter.readers.entry(source.unwrap_or(0)).or_default() += change;
    }
    let main = lifter.lift(&old.plan.fragments[0].root);
    with_unique_ids(&old.plan.columns, lifter.shared.into_iter().map(|it| it.0), main)
}

impl Lifter<'_> {
    /// Its `columns` are only those that the plan's node gives.
    fn lift(&mut self, node: &PlanNode) -> Node {
        let mut lifted = descend(|| match (&node.operator, node.source()) {
            (Operator::SharedScan(scan), _) => self.read(scan.source, &scan.columns),
            (_, Some(source)) => {
                self.read(source, &Vec::from_iter(node.columns.iter().map(|it| (*it, *it))))
            }
            (
                Operator::Exchange(_)
                | Operator::Sort(_)
                | Operator::RuntimeFilter(_)
                | Operator::PartitionTopN(_)
                | Operator::TopN(Limit { step: Step::Partial | Step::Intermediate, .. })
                | Operator::Limit(Limit { step: Step::Partial | Step::Intermediate, .. }),
                _,
            ) => self.lift(&node.inputs[0]),
            // An earlier plan gave rows that had been sent other ids.
            (Operator::Project(copies), _)
                if let Some(source) = node.inputs[0].source()
                    && self.old.receivers.contains_key(&source)
                    && copies.iter().all(|(_, value)| matches!(value, Expr::Column(_))) =>
            {
                let held = |own: &ColumnId| match copies.iter().find(|it| it.0 == *own) {
                    Some((_, Expr::Column(held))) => (*own, *held),
                    _ => (*own, *own),
                };
                self.read(source, &Vec::from_iter(node.columns.iter().map(held)))
            }
            (operator, _) => {
                logical(operator.clone(), node.inputs.iter().map(|it| self.lift(it)).collect())
            }
        });
        lifted.columns = node.columns.iter().copied().collect();
        lifted.label = node.label.or(lifted.label);
        lifted
    }

    /// The rows of a fragment, by pairs of a column given and the one that it holds.
    fn read(&mut self, source: usize, pairs: &[(ColumnId, ColumnId)]) -> Node {
        let (old, root) = (self.old, &self.old.plan.fragments[source].root);
        if let Some(stored) = old.sources.iter().position(|it| *it == source) {
            let (table, held) = (old.stored[stored].table.clone(), &old.stored[stored].columns);
            let position = |&(own, read): &_| Some((own, held.iter().position(|it| *it == read)?));
            let (alias, columns) =
                (table.name.clone(), pairs.iter().filter_map(position).collect());
            let scan = Scan { table, alias, columns, filter: None, mode: ScanMode::Stored };
            return Node::new(Operator::Scan(scan), Vec::new());
        }
        if self.readers.get(&source).is_none_or(|count| *count == 1) {
            let copies = pairs.iter().filter(|(own, read)| own != read);
            return self.lift(root).project(copies.map(|(own, it)| (*own, (*it).into())).collect());
        }
        let known = self.shared.iter().position(|(_, fragment)| *fragment == source);
        let position = known.unwrap_or_else(|| {
            let named = root.columns.iter().map(|it| (old.plan.columns[*it].name.clone(), *it));
            // Rows that were moved just to be stored were moved for their readers.
            let need = root.enforcement.as_ref().map(|gap| gap.need.clone());
            let need = need.filter(|need| need.columns().all(|it| root.columns.contains(&it)));
            let output = Output { need, ..Output::new(named.collect(), Vec::new()) };
            let tree = self.lift(root).then(Operator::Output(output));
            self.shared.push((tree, source));
            self.shared.len() - 1
        });
        Node::shared_scan(position, pairs.to_vec())
    }
}

/// The operator without the choices that the search made in it.
fn logical(mut operator: Operator, mut inputs: Vec<Node>) -> Node {
    match &mut operator {
        Operator::Scan(scan) => scan.mode = ScanMode::Stored,
        Operator::Join(join) => (join.filters_probe, join.algorithm) = (false, None),
        Operator::Union(union) => union.concatenates = false,
        Operator::TopN(limit) | Operator::Limit(limit) => {
            operator = Limit { step: Step::Single, ..limit.clone() }.into_operator();
        }
        Operator::Aggregate(aggregate) => {
            aggregate.streaming = false;
            let below = match &inputs[0].op {
                Operator::Aggregate(below) if below.keys == aggregate.keys => Some(below.step),
                _ => None,
            };
            match (aggregate.step, below) {
                (Step::Final, _) if remove_early_steps(&mut inputs[0], &aggregate.calls) => {
                    aggregate.step = Step::Single;
                }
                (Step::Final | Step::Intermediate, Some(Step::Intermediate)) => {
                    inputs = inputs.remove(0).inputs;
                }
                (Step::Intermediate, Some(Step::Partial)) => return inputs.remove(0),
                _ => {}
            }
        }
        _ => {}
    }
    Node::new(operator, inputs)
}

/// Makes `node` give the rows that its states of these calls stand for, if it can.
fn remove_early_steps(node: &mut Node, calls: &[AggregateCall]) -> bool {
    use JoinKind::{Full, Left, Right};
    let is_stable = !node.op.expressions().into_iter().any(Expr::is_volatile);
    let mut below = |side: usize| descend(|| remove_early_steps(&mut node.inputs[side], calls));
    let is_removed = match &node.op {
        Operator::Aggregate(early) => {
            early.calls.iter().eq(calls.iter().filter(|call| !call.distinct))
                && (early.step == Step::Partial || (early.step == Step::Intermediate && below(0)))
        }
        Operator::Filter(_) | Operator::Project(_) => is_stable && below(0),
        Operator::Join(join) => (0..2).any(|side| {
            // A padded state stands for no rows, and a padded row for one.
            let is_padded = matches!((join.kind, side), (Full, _) | (Left, 1) | (Right, 0));
            let is_alike = !is_padded || calls.iter().all(AggregateCall::ignores_null_rows);
            is_stable && is_alike && node.op.passes(side) && below(side)
        }),
        _ => false,
    };
    if is_removed && matches!(node.op, Operator::Aggregate(_)) {
        *node = node.inputs.remove(0);
    } else if is_removed {
        calls.iter().for_each(|call| call.for_each_column(&mut |it| _ = node.columns.insert(it)));
    }
    is_removed
}
