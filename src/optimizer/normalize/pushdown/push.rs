//! Moves conditions toward the scans, and drops what they leave without rows.

use super::grouping_sets::{wanted_sets, with_only};
use crate::Result;
use crate::optimizer::normalize::tree::scalar::{
    becomes_null, columns_of, conjuncts, depends_only_on, is_never_true, reads_any, rejects_nulls,
    renamed, size,
};
use crate::optimizer::normalize::tree::{Node, Workspace, only, opaque, sides};
use crate::plan::*;

/// How many nodes a condition may come to by taking in the definitions of its columns. Unbounded,
/// nested queries that each use a column twice would double it at every level.
const LARGEST_INLINED: usize = 500;

pub(super) struct Pusher<'a, 'w> {
    pub workspace: &'a mut Workspace<'w>,
}

impl Pusher<'_, '_> {
    /// Gives the rows of `node` that meet the `conditions`, none of which is volatile.
    ///
    /// A row with NULL in one of the `rejected` columns may be kept or dropped: something above
    /// discards it.
    pub fn push(&mut self, node: Node, conditions: Vec<Expr>, rejected: ColumnSet) -> Result<Node> {
        let labels = node.top_labels();
        self.sink(node, conditions, rejected).map(|node| labels.put_on(node))
    }

    fn sink(&mut self, node: Node, conditions: Vec<Expr>, rejected: ColumnSet) -> Result<Node> {
        if conditions.iter().any(is_never_true) {
            return Ok(Node::empty(&node.columns));
        }
        if is_inner_join_region(&node) {
            return self.inner_joins(node, conditions, rejected);
        }
        if let Some(wanted) = wanted_sets(&node, &conditions, &rejected, self.workspace) {
            let node = with_only(node, &wanted, self.workspace);
            return self.push(node, conditions, rejected);
        }
        let (is_grouping_sets, Node { op, inputs, columns, .. }) = (node.is_grouping_sets(), node);
        let passing: ColumnSet = match op {
            Operator::Scan(_) | Operator::SharedScan(_) | Operator::Values(_) => {
                let leaf = Node { op, inputs, columns, label: None };
                return Ok(if leaf.is_empty() { leaf } else { leaf.filter(conditions) });
            }
            Operator::Filter(own) => {
                let (volatile, mut own): (Vec<_>, Vec<_>) =
                    conjuncts(own).into_iter().partition(Expr::is_volatile);
                own.extend(conditions);
                return Ok(self.push(only(inputs), own, rejected)?.filter(volatile));
            }
            Operator::Project(definitions) => {
                return self.project(definitions, only(inputs), conditions, rejected);
            }
            Operator::Join(join) => {
                return self.other_join(join, sides(inputs), conditions, rejected);
            }
            Operator::Union(union) => return self.union(union, inputs, &conditions, &rejected),
            opaque!() => {
                let passing = match &op {
                    Operator::Extension(it) => it.passes_filters_on.iter().copied().collect(),
                    _ => ColumnSet::default(),
                };
                let (mut below, above) = self.split(conditions, passing);
                let inputs = (inputs.into_iter())
                    .map(|it| self.push(it, std::mem::take(&mut below), ColumnSet::default()));
                return Ok(Node::new(op, inputs.collect::<Result<_>>()?).filter(above));
            }
            Operator::Limit(Limit { count: Some(0), .. }) => return Ok(Node::empty(&columns)),
            Operator::Limit(_) | Operator::TopN(_) | Operator::SingleRow => ColumnSet::default(),
            Operator::Aggregate(ref aggregate) => {
                // Only a key that is in every set gets past the expand.
                let below = if is_grouping_sets { &inputs[0].inputs[0] } else { &inputs[0] };
                aggregate.keys.iter().copied().filter(|key| below.columns.contains(*key)).collect()
            }
            Operator::Window(ref window) => window.partition.iter().copied().collect(),
            Operator::Expand(_) | Operator::Unnest(_) => inputs[0].columns.clone(),
        };
        let mut rejected = with_rejected(rejected, &conditions);
        rejected.keep_only(&passing);
        let (mut below, above) = self.split(conditions, passing);
        below.extend(highest_rank(&op, &inputs[0]));
        let input = self.push(only(inputs), below, rejected)?;
        let has_placeholders = matches!(op, Operator::Expand(Expand { present: Some(_), .. }));
        let is_empty = input.is_empty() && !has_placeholders;
        let node = input.then(op);
        Ok(if is_empty && !node.is_one_row() { Node::empty(&columns) } else { node.filter(above) })
    }

    /// The conditions that keep or drop whole groups of rows that agree on `keys`, and the others.
    fn split(&self, conditions: Vec<Expr>, keys: ColumnSet) -> (Vec<Expr>, Vec<Expr>) {
        let is_exact = |key: &ColumnId| self.workspace.columns[*key].data_type.has_exact_equality();
        let keys = keys.iter().filter(is_exact).collect();
        self.workspace.sinking(conditions, |it| reads_any(it, &keys) && depends_only_on(it, &keys))
    }

    fn project(
        &mut self,
        definitions: Vec<(ColumnId, Expr)>,
        input: Node,
        conditions: Vec<Expr>,
        rejected: ColumnSet,
    ) -> Result<Node> {
        let rejected = rejected_below(rejected, &definitions);
        let columns = &self.workspace.columns;
        let (inlined, above) =
            self.workspace.sinking(conditions, |it| can_inline(it, &definitions, &input, columns));
        let mut below = Vec::new();
        for condition in inlined {
            below.extend(self.inline(condition, &definitions)?);
        }
        let input = self.push(input, below, rejected)?;
        let is_empty = input.is_empty();
        let node = input.project(definitions);
        Ok(if is_empty { Node::empty(&node.columns) } else { node.filter(above) })
    }

    /// The condition in terms of a projection's input.
    pub fn inline(
        &self,
        mut condition: Expr,
        definitions: &[(ColumnId, Expr)],
    ) -> Result<Vec<Expr>> {
        let mut is_changed = false;
        condition.substitute(&mut |column| {
            let value = definition(column, definitions)?;
            is_changed = true;
            Some(value.clone())
        });
        Ok(if is_changed {
            conjuncts(self.workspace.simplify(condition)?)
        } else {
            vec![condition]
        })
    }

    fn union(
        &mut self,
        Union { columns, sources, .. }: Union,
        inputs: Vec<Node>,
        conditions: &[Expr],
        rejected: &ColumnSet,
    ) -> Result<Node> {
        let (mut branches, mut kept) = (Vec::new(), Vec::new());
        for (input, sources) in inputs.into_iter().zip(sources) {
            let pairs: Vec<_> = columns.iter().copied().zip(sources.iter().copied()).collect();
            let conditions =
                conditions.iter().map(|condition| renamed(condition.clone(), &pairs)).collect();
            let rejected = pairs
                .iter()
                .filter(|(column, _)| rejected.contains(*column))
                .map(|(_, source)| *source);
            let branch = self.push(input, conditions, rejected.collect())?;
            if !branch.is_empty() {
                branches.push(branch);
                kept.push(sources);
            }
        }
        Ok(match kept.as_slice() {
            [] => Node::empty(&columns.into_iter().collect()),
            [sources] => only(branches)
                .project(columns.into_iter().zip(sources.iter().map(|&id| id.into())).collect()),
            _ => Node::union(columns, kept, branches),
        })
    }
}

/// The first `n` rows in the order of a rank have ranks of at most `n`.
fn highest_rank(op: &Operator, mut input: &Node) -> Option<Expr> {
    let Operator::Limit(Limit { order, offset, count: Some(count), .. }) = op else { return None };
    let first = order.first().filter(|key| !key.descending)?.column;
    let mut column = first;
    loop {
        match &input.op {
            Operator::Project(definitions) => match definition(column, definitions) {
                Some(Expr::Column(source)) => column = *source,
                Some(_) => return None,
                None => {}
            },
            Operator::Window(window) => {
                let call = window.calls.iter().find(|call| call.output == column)?;
                let reach = i64::try_from(count.checked_add(*offset)?).ok()?;
                return matches!(&*call.function, "row_number" | "rank")
                    .then(|| Expr::from(first).compare(Comparison::LessOrEqual, reach));
            }
            _ => return None,
        }
        input = &input.inputs[0];
    }
}

/// Whether it is an inner join, under any filters, and all its conditions may be moved.
pub(super) fn is_inner_join_region(node: &Node) -> bool {
    let is_in_region = match &node.op {
        Operator::Join(join) => join.kind == JoinKind::Inner,
        Operator::Filter(_) => is_inner_join_region(&node.inputs[0]),
        _ => false,
    };
    is_in_region && !node.conditions().iter().any(Expr::is_volatile)
}

fn definition(column: ColumnId, definitions: &[(ColumnId, Expr)]) -> Option<&Expr> {
    definitions.iter().find(|(defined, _)| *defined == column).map(|(_, value)| value)
}

/// A definition that can fail sinks only to a leaf: a join in the `input` may be what guards it.
pub(super) fn can_inline(
    condition: &Expr,
    definitions: &[(ColumnId, Expr)],
    mut input: &Node,
    columns: &Columns,
) -> bool {
    while let Operator::Filter(_) | Operator::Project(_) = input.op {
        input = &input.inputs[0];
    }
    let (mut growth, mut is_pinned) = (0, false);
    condition.for_each_column(&mut |column| {
        if let Some(value) = definition(column, definitions) {
            growth += size(value) - 1;
            is_pinned |=
                value.is_volatile() || (!input.inputs.is_empty() && value.can_fail(columns));
        }
    });
    !is_pinned && (growth == 0 || size(condition) + growth <= LARGEST_INLINED)
}

/// Adds the columns in which the conditions let no NULL pass.
pub(super) fn with_rejected<'a>(
    mut rejected: ColumnSet,
    conditions: impl IntoIterator<Item = &'a Expr>,
) -> ColumnSet {
    for condition in conditions {
        let read = columns_of([condition]);
        rejected.extend(
            read.iter().filter(|&column| rejects_nulls(condition, &|other| other == column)),
        );
    }
    rejected
}

/// Adds the columns in which a NULL makes a rejected one NULL.
pub(super) fn rejected_below(
    mut rejected: ColumnSet,
    definitions: &[(ColumnId, Expr)],
) -> ColumnSet {
    for (column, value) in definitions {
        if rejected.contains(*column) {
            let read = columns_of([value]);
            rejected.extend(
                read.iter().filter(|&column| becomes_null(value, &|other| other == column)),
            );
        }
    }
    rejected
}
