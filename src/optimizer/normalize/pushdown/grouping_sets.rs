//! Drops the grouping sets whose groups a condition is sure to discard.

use crate::optimizer::normalize::tree::scalar::{is_never_true, null, reads_any, rejects_nulls};
use crate::optimizer::normalize::tree::{Node, Workspace, only};
use crate::plan::*;

/// With more sets, a condition on `GROUPING` takes too long to evaluate for each.
const MOST_EVALUATED_SETS: usize = 64;

/// The positions of the sets that may give a row, if `node` is a grouping that also has others.
pub(super) fn wanted_sets(
    node: &Node,
    conditions: &[Expr],
    rejected: &ColumnSet,
    workspace: &Workspace,
) -> Option<Vec<usize>> {
    let (Operator::Aggregate(_), [Node { op: Operator::Expand(expand), .. }]) =
        (&node.op, &node.inputs[..])
    else {
        return None;
    };
    let set_id = [expand.set_id].into_iter().collect();
    let may_give_rows = |number: &usize| {
        let copies = expand.copies.iter().zip(&expand.sets[*number]);
        let lacking: ColumnSet = copies.filter(|(_, held)| !**held).map(|(it, _)| it.0).collect();
        let discards = |condition: &Expr| {
            let mut condition = condition.clone();
            if expand.sets.len() <= MOST_EVALUATED_SETS && reads_any(&condition, &set_id) {
                condition
                    .substitute(&mut |id| set_id.contains(id).then(|| (*number as i32).into()));
                // What fails here is left to fail when it runs.
                condition = workspace.simplify(condition).unwrap_or(true.into());
            }
            is_never_true(&condition) || rejects_nulls(&condition, &|id| lacking.contains(id))
        };
        !rejected.intersects(&lacking) && !conditions.iter().any(discards)
    };
    Some(Vec::from_iter((0..expand.sets.len()).filter(may_give_rows)))
        .filter(|wanted| wanted.len() < expand.sets.len())
}

/// The grouping on only the `wanted` sets. A key that all of them hold needs no copy any more, so
/// that conditions on it can sink.
pub(super) fn with_only(node: Node, wanted: &[usize], workspace: &mut Workspace) -> Node {
    let Node { op, inputs, columns, .. } = node;
    let Node { op: below, inputs, .. } = only(inputs);
    let (
        Operator::Aggregate(Aggregate { mut keys, mut calls, .. }),
        Operator::Expand(old),
        [_, ..],
    ) = (op, below, wanted)
    else {
        return Node::empty(&columns);
    };
    let (mut always, mut constants, mut copied) = (Vec::new(), Vec::new(), Vec::new());
    for (at, &(copy, key)) in old.copies.iter().enumerate() {
        match wanted.iter().filter(|set| old.sets[**set][at]).count() {
            0 => constants.push((copy, null(workspace.type_of(copy)))),
            count if count == wanted.len() => always.push((copy, key.into())),
            _ => copied.push(at),
        }
    }
    let has_empty_set = wanted.iter().any(|set| !old.sets[*set].contains(&true));
    let present = old.present.filter(|_| has_empty_set && wanted.len() > 1);
    for call in calls.iter_mut().filter(|call| call.filter == old.present) {
        call.filter = present;
    }
    let mut input = only(inputs).project(always);
    if let [number] = wanted {
        constants.push((old.set_id, (*number as i32).into()));
    } else {
        let set_id = workspace.copy_column(old.set_id);
        let numbers =
            (0i32..).zip(wanted).flat_map(|(new, old)| [new.into(), (*old as i32).into()]);
        let arms = [set_id.into()].into_iter().chain(numbers).collect();
        constants.push((old.set_id, Expr::call("case of", arms, DataType::Int)));
        keys.push(set_id);
        let copies = copied.iter().map(|at| old.copies[*at]).collect();
        let sets = wanted.iter().map(|set| copied.iter().map(|at| old.sets[*set][*at]).collect());
        input =
            input.then(Operator::Expand(Expand { copies, sets: sets.collect(), set_id, present }));
    }
    keys.retain(|key| !constants.iter().any(|(column, _)| column == key));
    input.aggregate(keys, calls).project(constants)
}
