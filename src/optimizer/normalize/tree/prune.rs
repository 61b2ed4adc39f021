//! Column pruning: drops the columns, calls and operators that nothing reads.

use super::scalar::columns_of;
use super::{Node, opaque};
use crate::plan::{ColumnId, ColumnSet, JoinKind, Operator, Union, Values};

impl Node {
    /// Gives the same rows, as far as the `needed` columns go.
    pub fn prune(self, mut needed: ColumnSet) -> Node {
        let Node { mut op, mut inputs, label, .. } = self;
        let mut is_idle = false;
        match &mut op {
            Operator::Scan(scan) => {
                needed.add_all(&columns_of(&scan.filter));
                scan.columns.retain(|(column, _)| needed.contains(*column));
            }
            Operator::SharedScan(scan) => scan.columns.retain(|(it, _)| needed.contains(*it)),
            Operator::Values(Values { columns, rows }) => prune_lists(columns, rows, &needed),
            Operator::Union(Union { columns, sources, .. }) => {
                prune_lists(columns, sources, &needed)
            }
            Operator::Project(definitions) => {
                definitions.retain(|(column, _)| needed.contains(*column));
                is_idle = definitions.is_empty();
            }
            Operator::Window(window) => {
                window.calls.retain(|call| needed.contains(call.output));
                is_idle = window.calls.is_empty();
            }
            Operator::Aggregate(aggregate) => {
                aggregate.calls.retain(|call| needed.contains(call.output));
                if aggregate.keys.is_empty() && aggregate.calls.is_empty() {
                    return Node { label, ..Node::unit() };
                }
            }
            Operator::Join(join) => {
                let adds_unread_row = join.kind == JoinKind::Inner
                    && (join.keys.is_empty() && join.filter.is_none())
                    && inputs[1].is_one_row()
                    && !needed.intersects(&inputs[1].columns);
                is_idle = join.mark.map_or(adds_unread_row, |mark| !needed.contains(mark));
            }
            Operator::Filter(_)
            | Operator::Expand(_)
            | Operator::TopN(_)
            | Operator::Limit(_)
            | Operator::SingleRow
            | Operator::Unnest(_)
            | opaque!() => {}
        }
        if is_idle {
            return inputs.swap_remove(0).prune(needed);
        }
        op.for_each_read(&mut |column| _ = needed.insert(column));
        if let Operator::Extension(extension) = &mut op {
            extension.passes_filters_on.retain(|column| needed.contains(*column));
        }
        let inputs = inputs.into_iter().map(|input| {
            let mut wanted = input.columns.clone();
            wanted.keep_only(&needed);
            input.prune(wanted)
        });
        Node { label, ..Node::new(op, inputs.collect()) }
    }
}

/// Keeps the needed columns, and their positions in each list.
fn prune_lists<T>(columns: &mut Vec<ColumnId>, lists: &mut [Vec<T>], needed: &ColumnSet) {
    for list in lists {
        let mut columns = columns.iter();
        list.retain(|_| columns.next().is_some_and(|column| needed.contains(*column)));
    }
    columns.retain(|column| needed.contains(*column));
}
