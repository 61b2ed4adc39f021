//! Turns subqueries into joins.
//!
//! DataFusion's own rules for this are not used. They give `IN` a mark that is never NULL, let a
//! scalar subquery with several rows multiply the outer row, and leave many subqueries in place.

mod guard;
mod lift;

pub(super) use guard::find_guards;
use lift::{Lifted, Lifter};

use super::tree::scalar::{columns_of, equal};
use super::tree::{Node, Workspace, only};
use crate::Result;
use crate::plan::*;

/// Gives its first argument, a subquery's value, and fails if the second counts several rows.
pub(crate) const SINGLE_VALUE: &str = "single_value";

/// A subquery in an expression.
pub(crate) struct Subquery {
    pub rows: Node,
    pub kind: SubqueryKind,
    /// Its result is used only for rows that meet these.
    pub guards: Vec<Expr>,
}

pub(crate) enum SubqueryKind {
    /// The mark tells whether there is a row.
    Exists { mark: ColumnId },
    /// The mark tells whether the value is among those of the column.
    In { value: Expr, column: ColumnId, mark: ColumnId },
    /// The columns of its only row. If it is correlated, it is known to have no second.
    Scalar,
    /// One row that reads no table, computed anew for each outer row.
    PerRow,
}

impl Subquery {
    /// Adds the result to each row of `outer`.
    pub fn join_to(mut self, mut outer: Node, workspace: &mut Workspace) -> Result<Node> {
        if let SubqueryKind::Exists { .. } = self.kind {
            self.rows = without_idle_top(self.rows);
        }
        self.apply_guards(&mut outer, workspace);
        let Self { rows, kind, .. } = self;
        let marking = |kind, keys, mark| Join { mark: Some(mark), ..Join::new(kind, keys) };
        match kind {
            SubqueryKind::Exists { mark } => {
                let join = marking(JoinKind::Mark, Vec::new(), mark);
                lateral_join(outer, rows, join, Vec::new(), workspace)
            }
            SubqueryKind::In { value, column, mark } => {
                let (outer, value) = workspace.compute_one(outer, value);
                let join = marking(JoinKind::NullAwareMark, vec![(value, column)], mark);
                lateral_join(outer, rows, join, Vec::new(), workspace)
            }
            SubqueryKind::Scalar => scalar(outer, rows, workspace),
            SubqueryKind::PerRow => graft(outer, rows, workspace),
        }
    }

    /// The columns of enclosing queries that it reads.
    pub fn outer_columns(&self) -> ColumnSet {
        let mut columns = self.rows.free_columns();
        if let SubqueryKind::In { value, .. } = &self.kind {
            columns.add_all(&columns_of([value]));
        }
        columns
    }

    /// Unless its mark is among the `three_valued`, the same test with false for NULL. That allows a
    /// cheaper join.
    pub fn into_condition(self, three_valued: &ColumnSet) -> Self {
        match self.kind {
            SubqueryKind::In { value, column, mark } if !three_valued.contains(mark) => {
                let rows = self.rows.filter(vec![equal(value, column)]);
                Self { rows, kind: SubqueryKind::Exists { mark }, guards: self.guards }
            }
            _ => self,
        }
    }
}

/// Drops the operators at the top that do not decide whether there is a row.
fn without_idle_top(node: Node) -> Node {
    match &node.op {
        Operator::Project(_) | Operator::Window(_) => {}
        Operator::Limit(Limit { offset: 0, count: None | Some(1..), .. }) => {}
        Operator::Aggregate(it) if !it.keys.is_empty() && !node.is_grouping_sets() => {}
        _ => return node,
    }
    without_idle_top(only(node.inputs))
}

fn scalar(outer: Node, rows: Node, workspace: &mut Workspace) -> Result<Node> {
    let kind = if rows.is_one_row() { JoinKind::Inner } else { JoinKind::Left };
    if kind == JoinKind::Left && rows.free_columns().is_empty() {
        return Ok(outer.join(rows.then(Operator::SingleRow), JoinKind::Inner, Vec::new()));
    }
    lateral_join(outer, rows, Join::new(kind, Vec::new()), Vec::new(), workspace)
}

/// Folds a subquery into one row, and gives an expression for its value that fails if it had
/// several. So that is an error only where the value is used.
pub(crate) fn checked_on_use(
    rows: Node,
    column: ColumnId,
    workspace: &mut Workspace,
) -> (Node, Expr) {
    let data_type = workspace.type_of(column);
    let count = workspace.call("count", Vec::new(), DataType::BigInt);
    let first = workspace.call("first_value", vec![column.into()], data_type.clone());
    let checked =
        Expr::call(SINGLE_VALUE, vec![first.output.into(), count.output.into()], data_type);
    (rows.aggregate(Vec::new(), vec![count, first]), checked)
}

/// A join whose right side may read the columns of its left.
pub(crate) fn lateral_join(
    mut left: Node,
    right: Node,
    join: Join,
    mut conditions: Vec<Expr>,
    workspace: &mut Workspace,
) -> Result<Node> {
    if !right.free_columns().intersects(&left.columns) {
        return Ok(left.join_with(right, join, conditions));
    }
    if join.kind == JoinKind::Inner && (right.is_one_row() || is_row_by_row(&right)) {
        return Ok(graft(left, right, workspace)?.filter(conditions));
    }
    let lifted = Lifter::new(&mut left, workspace).lift(right)?;
    conditions.extend(lifted.conditions);
    Ok(left.join_with(lifted.node, join, conditions))
}

/// Whether it reads no table, and handles each row of an outer query on its own.
fn is_row_by_row(node: &Node) -> bool {
    match node.op {
        Operator::Project(_) | Operator::Filter(_) | Operator::Unnest(_) => {
            is_row_by_row(&node.inputs[0])
        }
        _ => node.is_unit(),
    }
}

/// The inner join with a subquery that has one row, or goes row by row.
fn graft(outer: Node, node: Node, workspace: &mut Workspace) -> Result<Node> {
    match node.op {
        _ if node.is_unit() => Ok(outer),
        Operator::Project(_) | Operator::Filter(_) | Operator::Unnest(_) => {
            Ok(graft(outer, only(node.inputs), workspace)?.then(node.op))
        }
        Operator::Aggregate(Aggregate { calls, .. })
            if node.inputs[0].free_columns().intersects(&outer.columns) =>
        {
            fold_per_row(outer, only(node.inputs), calls, workspace)
        }
        _ => Ok(outer.join(node, JoinKind::Inner, Vec::new())),
    }
}

/// Adds to each row of `outer` the calls' results over its rows of `input`.
fn fold_per_row(
    mut outer: Node,
    input: Node,
    mut calls: Vec<AggregateCall>,
    workspace: &mut Workspace,
) -> Result<Node> {
    let mut lifter = Lifter::new(&mut outer, workspace);
    let mut lifted = lifter.lift(input)?;
    if calls.iter().any(|it| call_can_fail(&it.function, &it.args, &lifter.workspace.columns)) {
        lifted = lifter.restrict(lifted, ColumnSet::default())?;
    }
    if !lifter.has_only_equalities(&lifted) && !lifter.can_repeat_outer(&lifted) {
        // The outer rows cannot be computed twice, so they are told apart by a number.
        let (numbered, _) = workspace.number_rows(outer, Vec::new(), Vec::new());
        return Ok(lift::fold_matches(numbered, lifted, calls, workspace));
    }
    let mut defaults = Vec::new();
    let Lifted { node, conditions } =
        if calls.iter().all(|call| on_no_rows(&call.function).is_some()) {
            let (Lifted { node, conditions }, keys) = lifter.partition(lifted)?;
            // The join gives NULL for a row without a group.
            for counter in
                calls.iter_mut().filter(|call| on_no_rows(&call.function) == Some(Empty::Zero))
            {
                let (result, data_type) = (counter.output, workspace.type_of(counter.output));
                counter.output = workspace.copy_column(result);
                let zero = Expr::Cast(Box::new(0.into()), data_type.clone());
                let value = Expr::call("coalesce", vec![counter.output.into(), zero], data_type);
                defaults.push((result, workspace.simplify(value)?));
            }
            Lifted { node: node.aggregate(keys, calls), conditions }
        } else {
            lifter.fold_per_value(lifted, calls)?
        };
    Ok(outer.join(node, JoinKind::Left, conditions).project(defaults))
}

#[derive(PartialEq)]
enum Empty {
    Null,
    Zero,
}

/// The result of an aggregate function over no rows, for the common ones.
fn on_no_rows(function: &str) -> Option<Empty> {
    match function {
        "count" => Some(Empty::Zero),
        "sum" | "avg" | "min" | "max" | "first_value" | "stddev" | "bool_and" | "bool_or" => {
            Some(Empty::Null)
        }
        _ => None,
    }
}
