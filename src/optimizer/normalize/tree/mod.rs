//! The mutable form of a logical plan: an owned tree of [`Operator`]s.
//!
//! One node defines each column id, so a subtree that is needed twice is copied with fresh ids.
//!
//! Until `emit` has finished it, a tree from a front end is in a normal form:
//! - Only a subquery that is not yet joined reads ids that it does not define.
//! - There is no right join of any kind: its sides are swapped.
//! - A join's condition is all in its filter. Only a null-aware join has keys.
//! - A scan has no filter, and a top-N is a limit with an order.

mod emit;
mod facts;
mod forest;
mod keys;
mod labels;
mod prune;
pub(crate) mod scalar;
mod workspace;

use std::mem::replace;

pub(crate) use emit::Root;
pub(crate) use facts::MOST_COPIED_LEAVES;
pub(crate) use forest::Forest;
use rustc_hash::FxHashMap;
pub(crate) use workspace::Workspace;

use self::scalar::{conjuncts, without_repeats};
use crate::plan::*;

/// The operators that normalization neither looks into nor moves anything through.
macro_rules! opaque {
    () => {
        Operator::Sort(_)
            | Operator::PartitionTopN(_)
            | Operator::Write(_)
            | Operator::Commit(_)
            | Operator::Output(_)
            | Operator::Exchange(_)
            | Operator::BuildFilter(_)
            | Operator::RuntimeFilter(_)
            | Operator::Extension(_)
    };
}
pub(crate) use opaque;

#[derive(Clone, Debug)]
pub(crate) struct Node {
    pub op: Operator,
    pub inputs: Vec<Node>,
    /// Its output columns.
    pub columns: ColumnSet,
    /// The host's id for its rows.
    pub label: Option<u64>,
}

impl Node {
    pub fn new(op: Operator, inputs: Vec<Node>) -> Self {
        let columns = op.output_columns(inputs.iter().map(|input| &input.columns));
        Self { op, inputs, columns, label: None }
    }

    pub fn values(columns: Vec<ColumnId>, rows: Vec<Vec<Expr>>) -> Self {
        Self::new(Operator::Values(Values { columns, rows }), Vec::new())
    }

    /// One row without columns.
    pub fn unit() -> Self {
        Self::values(Vec::new(), vec![Vec::new()])
    }

    /// No rows.
    pub fn empty(columns: &ColumnSet) -> Self {
        Self::values(columns.iter().collect(), Vec::new())
    }

    pub fn shared_scan(source: usize, columns: Vec<(ColumnId, ColumnId)>) -> Self {
        Self::new(Operator::SharedScan(SharedScan { source, columns }), Vec::new())
    }

    pub fn union(columns: Vec<ColumnId>, sources: Vec<Vec<ColumnId>>, inputs: Vec<Node>) -> Self {
        Self::new(Operator::Union(Union::new(columns, sources)), inputs)
    }

    pub fn then(self, op: Operator) -> Self {
        Self::new(op, vec![self])
    }

    /// An earlier condition may guard a later one against an error.
    pub fn filter(self, conditions: Vec<Expr>) -> Self {
        Expr::all(without_repeats(conditions))
            .map(Operator::Filter)
            .into_iter()
            .fold(self, Self::then)
    }

    pub fn project(self, definitions: Vec<(ColumnId, Expr)>) -> Self {
        if definitions.is_empty() { self } else { self.then(Operator::Project(definitions)) }
    }

    pub fn aggregate(self, keys: Vec<ColumnId>, calls: Vec<AggregateCall>) -> Self {
        let step = Step::Single;
        self.then(Operator::Aggregate(Aggregate { step, keys, calls, streaming: false }))
    }

    pub fn join(self, right: Node, kind: JoinKind, conditions: Vec<Expr>) -> Self {
        self.join_with(right, Join::new(kind, Vec::new()), conditions)
    }

    /// The `conditions` become the join's filter.
    pub fn join_with(self, right: Node, join: Join, conditions: Vec<Expr>) -> Self {
        let filter = Expr::all(without_repeats(conditions));
        Self::new(Operator::Join(Join { filter, ..join }), vec![self, right])
    }

    pub fn is_empty(&self) -> bool {
        matches!(&self.op, Operator::Values(values) if values.rows.is_empty())
    }

    pub fn is_unit(&self) -> bool {
        matches!(&self.op, Operator::Values(it) if it.columns.is_empty() && it.rows.len() == 1)
    }

    /// Whether it is the aggregate of grouping sets, which stays directly above its expand.
    pub fn is_grouping_sets(&self) -> bool {
        matches!(&self.inputs[..], [Node { op: Operator::Expand(_), .. }])
    }

    /// The conjuncts of a filter, or of a join's filter.
    pub fn conditions(&self) -> &[Expr] {
        match &self.op {
            Operator::Filter(filter) | Operator::Join(Join { filter: Some(filter), .. }) => {
                filter.conjuncts()
            }
            _ => &[],
        }
    }

    /// This node and all below it, each before its inputs.
    pub fn descendants(&self) -> impl Iterator<Item = &Node> {
        let mut pending = vec![self];
        std::iter::from_fn(move || {
            pending.pop().inspect(|it| pending.extend(it.inputs.iter().rev()))
        })
    }

    /// The node that a path leads to, by the position of an input at each step.
    pub fn at(&self, path: &[usize]) -> &Node {
        path.iter().fold(self, |node, position| &node.inputs[*position])
    }

    /// Replaces the node at a path. Its label stays.
    pub fn update(&mut self, path: &[usize], change: impl FnOnce(Node) -> Node) {
        if let Some((position, rest)) = path.split_first() {
            self.inputs[*position].update(rest, change);
            self.columns = self.op.output_columns(self.inputs.iter().map(|input| &input.columns));
        } else {
            let label = self.label.take();
            *self = change(replace(self, Self::unit()));
            self.label = label.or(self.label);
        }
    }

    /// The columns that it or a node below reads.
    pub fn reads(&self) -> ColumnSet {
        let mut read = ColumnSet::default();
        self.descendants().for_each(|node| node.op.for_each_read(&mut |it| _ = read.insert(it)));
        read
    }

    /// The columns of enclosing queries that it reads.
    pub fn free_columns(&self) -> ColumnSet {
        let mut defined = ColumnSet::default();
        self.descendants()
            .for_each(|node| node.op.for_each_defined(&mut |it| _ = defined.insert(it)));
        self.reads().iter().filter(|column| !defined.contains(*column)).collect()
    }

    /// A copy in which each column that it defines has a `fresh` id. Gives those ids too.
    pub fn copy(
        &self,
        mut fresh: impl FnMut(ColumnId) -> ColumnId,
    ) -> (Node, FxHashMap<ColumnId, ColumnId>) {
        fn renamed(node: &Node, new: &FxHashMap<ColumnId, ColumnId>) -> Node {
            let mut op = node.op.clone();
            op.rename(&mut |column| new.get(&column).copied().unwrap_or(column));
            let inputs = node.inputs.iter().map(|input| renamed(input, new)).collect();
            Node::new(op, inputs).labelled(node.label)
        }
        let mut new = FxHashMap::default();
        for node in self.descendants() {
            node.op.for_each_defined(&mut |column| _ = new.insert(column, fresh(column)));
            if let Operator::Aggregate(aggregate) = &node.op {
                new.extend(aggregate.calls.iter().map(|call| (call.state, fresh(call.state))));
            }
        }
        (renamed(self, &new), new)
    }

    /// A copy of a shared subplan that stands in for a scan of it with these `pairs` of columns.
    pub fn read_as(&self, pairs: &[(ColumnId, ColumnId)], columns: &mut Columns) -> Node {
        let (copy, new) = self.copy(|column| {
            let own = pairs.iter().find(|(_, stored)| *stored == column).map(|(own, _)| *own);
            own.unwrap_or_else(|| columns.add(columns[column].clone()))
        });
        let read_again = pairs.iter().filter(|(own, stored)| new[stored] != *own);
        copy.project(read_again.map(|(own, it)| (*own, new[it].into())).collect())
    }
}

/// The only input of an operator.
pub(crate) fn only(inputs: Vec<Node>) -> Node {
    let [input] = inputs.try_into().expect("the operator has one input");
    input
}

/// The left and the right input of a join.
pub(crate) fn sides(inputs: Vec<Node>) -> (Node, Node) {
    <[Node; 2]>::try_from(inputs).expect("a join has two inputs").into()
}

/// Takes the conjuncts out of a join's filter.
pub(super) fn take_conditions(join: &mut Join) -> Vec<Expr> {
    join.filter.take().map_or_else(Vec::new, conjuncts)
}
