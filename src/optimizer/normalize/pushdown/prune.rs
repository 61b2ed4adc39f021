//! Drops the columns, calls and operators that nothing reads.

use crate::optimizer::normalize::tree::{Node, Op, only, sides};
use crate::plan::{ColumnSet, JoinKind};

pub(super) fn prune(Node { mut op, inputs, .. }: Node, mut needed: ColumnSet) -> Node {
    match &mut op {
        Op::Scan { columns, .. } => columns.retain(|(column, _)| needed.contains(*column)),
        Op::Shared { columns, .. } => columns.retain(|(column, _)| needed.contains(*column)),
        Op::Values { columns, rows } => {
            let kept: Vec<_> = columns.iter().map(|column| needed.contains(*column)).collect();
            rows.iter_mut().for_each(|row| keep(row, &kept));
            keep(columns, &kept);
        }
        Op::Union { columns, sources } => {
            let kept: Vec<_> = columns.iter().map(|column| needed.contains(*column)).collect();
            sources.iter_mut().for_each(|sources| keep(sources, &kept));
            keep(columns, &kept);
            let branches = inputs.into_iter().zip(&*sources);
            let inputs = branches
                .map(|(input, read)| prune(input, read.iter().copied().collect()))
                .collect();
            return Node::new(op, inputs);
        }
        Op::Project(definitions) => {
            definitions.retain(|(column, _)| needed.contains(*column));
            if definitions.is_empty() {
                return prune(only(inputs), needed);
            }
        }
        Op::Window(window) => {
            window.calls.retain(|call| needed.contains(call.output));
            if window.calls.is_empty() {
                return prune(only(inputs), needed);
            }
        }
        Op::Aggregate { keys, calls } => {
            calls.retain(|call| needed.contains(call.output));
            if keys.is_empty() && calls.is_empty() {
                return Node::unit();
            }
        }
        Op::GroupingSets(grouping) => grouping.calls.retain(|call| needed.contains(call.output)),
        Op::Join(join) => {
            let is_idle = match join.mark {
                Some(mark) => !needed.contains(mark),
                None => {
                    join.kind == JoinKind::Inner
                        && join.condition.is_empty()
                        && inputs[1].is_one_row()
                        && !needed.intersects(&inputs[1].columns)
                }
            };
            if is_idle {
                return prune(sides(inputs).0, needed);
            }
        }
        Op::Filter(_) | Op::Limit { .. } | Op::SingleRow | Op::Unnest(_) => {}
    }
    op.for_each_read(&mut |column| _ = needed.insert(column));
    let inputs = inputs.into_iter().map(|input| {
        let mut wanted = input.columns.clone();
        wanted.keep_only(&needed);
        prune(input, wanted)
    });
    Node::new(op, inputs.collect())
}

fn keep<T>(items: &mut Vec<T>, kept: &[bool]) {
    let mut kept = kept.iter();
    items.retain(|_| kept.next() == Some(&true));
}
