//! The plan while the front end rewrites it: an owned tree over column ids.
//!
//! Invariants:
//! - One node defines each id. A subtree that is needed twice is copied with fresh ids.
//! - Only an unfinished subquery reads ids that it does not define.
//! - There is no right join of any kind: its sides are swapped.

mod emit;
mod facts;
pub(crate) mod scalar;
mod workspace;

use std::sync::Arc;

pub(crate) use emit::{Root, Stored};
pub(crate) use workspace::Workspace;

use self::scalar::without_repeats;
use crate::catalog::Table;
use crate::plan::{AggregateCall, ColumnId, ColumnSet, Expr, JoinKind, SortKey, Unnest, Window};

#[derive(Clone, Debug)]
pub(crate) struct Node {
    pub op: Op,
    pub inputs: Vec<Node>,
    /// The columns that it gives.
    pub columns: ColumnSet,
}

/// A logical operator. Each means what its namesake in [`crate::plan::Operator`] does.
#[derive(Clone, Debug)]
pub(crate) enum Op {
    Scan {
        table: Arc<Table>,
        alias: Arc<str>,
        columns: Vec<(ColumnId, usize)>,
    },
    /// Each column that it gives, with the one of [`Workspace::shared`] that it holds.
    Shared {
        source: usize,
        columns: Vec<(ColumnId, ColumnId)>,
    },
    Values {
        columns: Vec<ColumnId>,
        rows: Vec<Vec<Expr>>,
    },
    /// All must be true. An earlier one may guard a later one against an error.
    Filter(Vec<Expr>),
    Project(Vec<(ColumnId, Expr)>),
    Aggregate {
        keys: Vec<ColumnId>,
        calls: Vec<AggregateCall>,
    },
    GroupingSets(GroupingSets),
    Join(Join),
    Limit {
        order: Vec<SortKey>,
        offset: u64,
        count: Option<u64>,
    },
    Window(Window),
    Union {
        columns: Vec<ColumnId>,
        sources: Vec<Vec<ColumnId>>,
    },
    SingleRow,
    #[cfg_attr(not(feature = "sql"), expect(dead_code, reason = "Substrait has no unnest"))]
    Unnest(Unnest),
}

#[derive(Clone, Debug)]
pub(crate) struct GroupingSets {
    /// Each new column, with the key that it holds in the sets that have it.
    pub keys: Vec<(ColumnId, ColumnId)>,
    pub sets: Vec<Vec<bool>>,
    pub set_id: ColumnId,
    pub calls: Vec<AggregateCall>,
}

#[derive(Clone, Debug)]
pub(crate) struct Join {
    pub kind: JoinKind,
    /// All must be true for a match. Those that equate a left and a right column become keys.
    pub condition: Vec<Expr>,
    /// The left and the right column that a null-aware join compares.
    pub tested: Option<(ColumnId, ColumnId)>,
    pub mark: Option<ColumnId>,
}

impl Join {
    pub fn new(kind: JoinKind, condition: Vec<Expr>) -> Self {
        Self { kind, condition, tested: None, mark: None }
    }
}

impl Node {
    pub fn new(op: Op, inputs: Vec<Node>) -> Self {
        let mut columns = match &op {
            Op::Scan { .. }
            | Op::Shared { .. }
            | Op::Values { .. }
            | Op::GroupingSets(_)
            | Op::Union { .. } => ColumnSet::default(),
            Op::Aggregate { keys, .. } => keys.iter().copied().collect(),
            _ => inputs[0].columns.clone(),
        };
        if matches!(&op, Op::Join(join) if join.kind.gives_right()) {
            columns.add_all(&inputs[1].columns);
        }
        columns.extend(op.defined());
        Self { op, inputs, columns }
    }

    /// One row without columns.
    pub fn unit() -> Self {
        Self::new(Op::Values { columns: Vec::new(), rows: vec![Vec::new()] }, Vec::new())
    }

    /// No rows.
    pub fn empty(columns: &ColumnSet) -> Self {
        Self::new(Op::Values { columns: columns.iter().collect(), rows: Vec::new() }, Vec::new())
    }

    pub fn is_empty(&self) -> bool {
        matches!(&self.op, Op::Values { rows, .. } if rows.is_empty())
    }

    pub fn is_unit(&self) -> bool {
        matches!(&self.op, Op::Values { columns, rows } if columns.is_empty() && rows.len() == 1)
    }

    pub fn then(self, op: Op) -> Self {
        Self::new(op, vec![self])
    }

    pub fn filter(self, conditions: Vec<Expr>) -> Self {
        let conditions = without_repeats(conditions);
        if conditions.is_empty() { self } else { self.then(Op::Filter(conditions)) }
    }

    pub fn project(self, definitions: Vec<(ColumnId, Expr)>) -> Self {
        if definitions.is_empty() { self } else { self.then(Op::Project(definitions)) }
    }

    pub fn join(self, right: Node, join: Join) -> Self {
        let join = Join { condition: without_repeats(join.condition), ..join };
        Self::new(Op::Join(join), vec![self, right])
    }

    pub fn is_inner_join(&self) -> bool {
        matches!(&self.op, Op::Join(join) if join.kind == JoinKind::Inner)
    }

    /// Calls `visit` for this node and each below it.
    pub fn for_each(&self, visit: &mut impl FnMut(&Node)) {
        visit(self);
        self.inputs.iter().for_each(|input| input.for_each(visit));
    }

    /// The columns of enclosing queries that it reads.
    pub fn free_columns(&self) -> ColumnSet {
        let (mut read, mut defined) = (ColumnSet::default(), ColumnSet::default());
        self.for_each(&mut |node| {
            node.op.for_each_read(&mut |column| _ = read.insert(column));
            defined.extend(node.op.defined());
        });
        read.iter().filter(|column| !defined.contains(*column)).collect()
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

impl Op {
    /// The columns that it adds.
    pub fn defined(&self) -> Vec<ColumnId> {
        match self {
            Self::Scan { columns, .. } => columns.iter().map(|(column, _)| *column).collect(),
            Self::Shared { columns, .. } => columns.iter().map(|(column, _)| *column).collect(),
            Self::Values { columns, .. } | Self::Union { columns, .. } => columns.clone(),
            Self::Project(definitions) => definitions.iter().map(|(column, _)| *column).collect(),
            Self::Aggregate { calls, .. } => calls.iter().map(|call| call.output).collect(),
            Self::GroupingSets(GroupingSets { keys, set_id, calls, .. }) => {
                let outputs = calls.iter().map(|call| call.output);
                keys.iter().map(|(column, _)| *column).chain([*set_id]).chain(outputs).collect()
            }
            Self::Join(join) => join.mark.into_iter().collect(),
            Self::Window(window) => window.calls.iter().map(|call| call.output).collect(),
            Self::Unnest(unnest) => unnest.elements.iter().map(|(column, _)| *column).collect(),
            Self::Filter(_) | Self::Limit { .. } | Self::SingleRow => Vec::new(),
        }
    }

    /// The expressions that it evaluates, beside the arguments of calls.
    pub fn expressions(&self) -> Vec<&Expr> {
        match self {
            Self::Filter(conditions) | Self::Join(Join { condition: conditions, .. }) => {
                conditions.iter().collect()
            }
            Self::Project(definitions) => definitions.iter().map(|(_, expr)| expr).collect(),
            Self::Values { rows, .. } => rows.iter().flatten().collect(),
            _ => Vec::new(),
        }
    }

    pub fn for_each_read(&self, visit: &mut impl FnMut(ColumnId)) {
        self.expressions().iter().for_each(|expr| expr.for_each_column(visit));
        match self {
            Self::Aggregate { keys, calls } => {
                calls.iter().for_each(|call| call.for_each_column(visit));
                keys.iter().copied().for_each(visit);
            }
            Self::GroupingSets(GroupingSets { keys, calls, .. }) => {
                calls.iter().for_each(|call| call.for_each_column(visit));
                keys.iter().for_each(|(_, key)| visit(*key));
            }
            Self::Join(Join { tested: Some(tested), .. }) => {
                <[_; 2]>::from(*tested).into_iter().for_each(visit)
            }
            Self::Limit { order, .. } => order.iter().for_each(|key| visit(key.column)),
            Self::Window(Window { partition, order, calls }) => {
                for call in calls {
                    call.args.iter().for_each(|arg| arg.for_each_column(visit));
                    call.filter.into_iter().for_each(&mut *visit);
                }
                partition.iter().copied().chain(order.iter().map(|key| key.column)).for_each(visit);
            }
            Self::Union { sources, .. } => sources.iter().flatten().copied().for_each(visit),
            Self::Unnest(unnest) => unnest.elements.iter().for_each(|(_, list)| visit(*list)),
            _ => {}
        }
    }

    /// Replaces each id that it reads or defines.
    pub fn rename(&mut self, new: &mut impl FnMut(ColumnId) -> ColumnId) {
        let (mut ids, mut exprs): (Vec<&mut ColumnId>, Vec<&mut Expr>) = Default::default();
        let mut aggregate_calls: &mut [AggregateCall] = &mut [];
        match self {
            Self::Scan { columns, .. } => ids.extend(columns.iter_mut().map(|(column, _)| column)),
            Self::Shared { columns, .. } => {
                ids.extend(columns.iter_mut().map(|(column, _)| column))
            }
            Self::Values { columns, rows } => {
                ids.extend(columns);
                exprs.extend(rows.iter_mut().flatten());
            }
            Self::Filter(conditions) => exprs.extend(conditions),
            Self::Project(definitions) => {
                (ids, exprs) = definitions.iter_mut().map(|(column, expr)| (column, expr)).unzip();
            }
            Self::Aggregate { keys, calls } => {
                ids.extend(keys);
                aggregate_calls = calls;
            }
            Self::GroupingSets(GroupingSets { keys, set_id, calls, .. }) => {
                ids.extend(keys.iter_mut().flat_map(|(copy, key)| [copy, key]).chain([set_id]));
                aggregate_calls = calls;
            }
            Self::Join(Join { condition, tested, mark, .. }) => {
                ids.extend(tested.iter_mut().flat_map(|(left, right)| [left, right]).chain(mark));
                exprs.extend(condition);
            }
            Self::Limit { order, .. } => ids.extend(order.iter_mut().map(|key| &mut key.column)),
            Self::Window(Window { partition, order, calls }) => {
                ids.extend(partition.iter_mut().chain(order.iter_mut().map(|key| &mut key.column)));
                for call in calls {
                    ids.extend(call.filter.iter_mut().chain([&mut call.output]));
                    exprs.extend(&mut call.args);
                }
            }
            Self::Union { columns, sources } => {
                ids.extend(columns.iter_mut().chain(sources.iter_mut().flatten()));
            }
            Self::SingleRow => {}
            Self::Unnest(unnest) => {
                ids.extend(unnest.elements.iter_mut().flat_map(|(element, list)| [element, list]));
            }
        }
        for call in aggregate_calls {
            ids.extend(call.filter.iter_mut().chain([&mut call.state, &mut call.output]));
            ids.extend(call.order.iter_mut().map(|key| &mut key.column));
            exprs.extend(&mut call.args);
        }
        ids.into_iter().for_each(|id| *id = new(*id));
        for expr in exprs {
            scalar::substitute(expr, &mut |column| Some(new(column).into()));
        }
    }
}
