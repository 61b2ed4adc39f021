//! Drops the left joins and the `DISTINCT`s that change nothing.

use crate::optimizer::normalize::tree::Node;
use crate::plan::*;

/// A left join whose right columns are not `needed` only repeats rows. It can go if it repeats none,
/// or if nothing above `counts_repeats`.
pub(super) fn without_idle(
    Node { op, mut inputs, label, .. }: Node,
    mut needed: ColumnSet,
    counts_repeats: bool,
    columns: &Columns,
) -> Node {
    if let Operator::Join(join @ Join { kind: JoinKind::Left, .. }) = &op
        && !needed.intersects(&inputs[1].columns)
        && (!counts_repeats || inputs[1].matches_at_most_once(join, columns))
    {
        return without_idle(inputs.swap_remove(0), needed, counts_repeats, columns);
    }
    if let Operator::Aggregate(Aggregate { keys, .. }) = &op
        && is_distinct(&op)
        && inputs[0].is_unique_on(keys.iter().copied().collect(), columns)
    {
        return without_idle(inputs.swap_remove(0), needed, counts_repeats, columns);
    }
    op.for_each_read(&mut |column| _ = needed.insert(column));
    let is_volatile = op.expressions().into_iter().any(Expr::is_volatile);
    let inputs = inputs.into_iter().enumerate().map(|(side, input)| {
        let counts_repeats = is_volatile
            || match &op {
                Operator::Aggregate(aggregate) => (aggregate.calls.iter())
                    .any(|call| !call.distinct && !matches!(&*call.function, "min" | "max")),
                Operator::Join(_) => counts_repeats && op.passes(side),
                Operator::Filter(_)
                | Operator::Project(_)
                | Operator::Expand(_)
                | Operator::Union(_) => counts_repeats,
                _ => true,
            };
        without_idle(input, needed.clone(), counts_repeats, columns)
    });
    let inputs = inputs.collect();
    Node::new(op, inputs).labelled(label)
}

pub(super) fn may_be_idle(node: &Node) -> bool {
    matches!(node.op, Operator::Join(Join { kind: JoinKind::Left, .. })) || is_distinct(&node.op)
}

fn is_distinct(op: &Operator) -> bool {
    matches!(op, Operator::Aggregate(it) if it.calls.is_empty() && !it.keys.is_empty())
}
