//! What is sure to hold of a subtree's rows.

use super::scalar::{columns_of, reads_any, rejects_nulls};
use super::{GroupingSets, Node, Op};
use crate::plan::{
    ColumnId, ColumnSet, Columns, Comparison, Expr, FrameBound, FrameUnit, JoinKind,
};

impl Node {
    /// Whether the column holds no NULL.
    pub fn is_never_null(&self, column: ColumnId) -> bool {
        let rejects = |conditions: &[Expr]| {
            conditions.iter().any(|condition| rejects_nulls(condition, &|other| other == column))
        };
        let below = |input: &Node| input.columns.contains(column) && input.is_never_null(column);
        match &self.op {
            Op::Scan { table, columns, .. } => columns.iter().any(|&(id, position)| {
                id == column
                    && (!table.columns[position].nullable || table.primary_key.contains(&position))
            }),
            Op::Values { columns, rows } => {
                let is_value = |cell: &Expr| matches!(cell, Expr::Literal(cell) if !cell.is_null());
                let position = columns.iter().position(|id| *id == column);
                position.is_some_and(|position| rows.iter().all(|row| is_value(&row[position])))
            }
            Op::Filter(conditions) if rejects(conditions) => true,
            Op::Project(definitions) => match definitions.iter().find(|(id, _)| *id == column) {
                Some((_, expr)) => self.inputs[0].never_makes_null(expr),
                None => below(&self.inputs[0]),
            },
            Op::Join(join) => match join.kind {
                JoinKind::Inner | JoinKind::Semi => {
                    rejects(&join.condition) || self.inputs.iter().any(below)
                }
                JoinKind::Full => false,
                _ => below(&self.inputs[0]),
            },
            Op::Union { columns, sources } => {
                let position = columns.iter().position(|id| *id == column);
                let mut branches = self.inputs.iter().zip(sources);
                position
                    .is_some_and(|at| branches.all(|(input, from)| input.is_never_null(from[at])))
            }
            Op::Shared { .. } | Op::GroupingSets(_) | Op::SingleRow => false,
            Op::Filter(_)
            | Op::Aggregate { .. }
            | Op::Limit { .. }
            | Op::Window(_)
            | Op::Unnest(_) => below(&self.inputs[0]),
        }
    }

    fn never_makes_null(&self, expr: &Expr) -> bool {
        match expr {
            Expr::Column(column) => self.is_never_null(*column),
            Expr::Literal(literal) => !literal.is_null(),
            Expr::Cast(value, _) => self.never_makes_null(value),
            _ => false,
        }
    }

    /// Whether it gives exactly one row, whatever the tables hold.
    pub fn is_one_row(&self) -> bool {
        match &self.op {
            Op::Values { rows, .. } => rows.len() == 1,
            Op::Aggregate { keys, .. } => keys.is_empty(),
            Op::Project(_) => self.inputs[0].is_one_row(),
            Op::SingleRow => true,
            _ => false,
        }
    }

    /// Whether it gives no more than one row for each row of the enclosing queries.
    pub fn is_at_most_one_row(&self) -> bool {
        self.is_unique_on(ColumnSet::default())
    }

    /// Whether no two rows agree on all of `fixed`.
    fn is_unique_on(&self, mut fixed: ColumnSet) -> bool {
        match &self.op {
            Op::Scan { table, columns, .. } => {
                let is_fixed =
                    |key| columns.iter().any(|(id, at)| at == key && fixed.contains(*id));
                !table.primary_key.is_empty() && table.primary_key.iter().all(is_fixed)
            }
            Op::Filter(conditions) => {
                for condition in conditions.iter().filter(|condition| !condition.is_volatile()) {
                    if let Expr::Compare(Comparison::Equal, left, right) = condition {
                        for (column, value) in [(left, right), (right, left)] {
                            if matches!(**column, Expr::Column(_))
                                && !reads_any(value, &self.columns)
                            {
                                fixed.add_all(&columns_of([&**column]));
                            }
                        }
                    }
                }
                self.inputs[0].is_unique_on(fixed)
            }
            Op::Aggregate { keys, .. } => keys.iter().all(|key| fixed.contains(*key)),
            Op::Limit { count: Some(0 | 1), .. } => true,
            Op::Project(_) | Op::Window(_) | Op::Limit { .. } => self.inputs[0].is_unique_on(fixed),
            _ => self.is_one_row(),
        }
    }

    pub fn is_volatile(&self) -> bool {
        self.op.expressions().iter().any(|expr| expr.is_volatile())
            || self.inputs.iter().any(Self::is_volatile)
    }

    /// Whether two evaluations are sure to give the same rows.
    pub fn is_repeatable(&self, columns: &Columns) -> bool {
        let ignores_order = |function: &str, result: ColumnId| match function {
            "count" | "min" | "max" | "bool_and" | "bool_or" => true,
            // Floats round differently when added in another order.
            "sum" | "avg" => columns[result].data_type.has_exact_equality(),
            _ => false,
        };
        let mut is_repeatable = !self.is_volatile();
        self.for_each(&mut |node| {
            is_repeatable &= match &node.op {
                Op::Limit { .. } => false,
                Op::Aggregate { calls, .. } | Op::GroupingSets(GroupingSets { calls, .. }) => {
                    calls.iter().all(|call| ignores_order(&call.function, call.output))
                }
                Op::Window(window) => window.calls.iter().all(|call| {
                    let has_ties_alike = call.frame.unit != FrameUnit::Rows
                        || (call.frame.start == FrameBound::Preceding(None)
                            && call.frame.end == FrameBound::Following(None));
                    matches!(&*call.function, "rank" | "dense_rank")
                        || (has_ties_alike && ignores_order(&call.function, call.output))
                }),
                _ => true,
            };
        });
        is_repeatable
    }
}
