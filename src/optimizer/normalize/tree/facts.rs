//! Logical properties: what is sure to hold of a subtree's rows.

use super::scalar::rejects_nulls;
use super::{Node, opaque};
use crate::plan::*;

/// A subtree with more leaves than this runs once, however often it is needed. Copies of copies
/// would double a plan at each link of a chain.
pub(crate) const MOST_COPIED_LEAVES: usize = 24;

impl Node {
    /// The inputs of which each of its rows holds a row, unchanged and never padded.
    pub fn unpadded_inputs(&self) -> &[Node] {
        match &self.op {
            Operator::Join(join) => match join.kind {
                JoinKind::Inner => &self.inputs,
                JoinKind::Full => &[],
                JoinKind::Right | JoinKind::RightSemi | JoinKind::RightAnti => &self.inputs[1..],
                JoinKind::Left
                | JoinKind::Semi
                | JoinKind::Anti
                | JoinKind::Mark
                | JoinKind::NullAwareAnti
                | JoinKind::NullAwareMark => &self.inputs[..1],
            },
            Operator::Filter(_)
            | Operator::Project(_)
            | Operator::Aggregate(_)
            | Operator::TopN(_)
            | Operator::Limit(_)
            | Operator::Window(_)
            | Operator::Unnest(_) => &self.inputs,
            Operator::Scan(_)
            | Operator::SharedScan(_)
            | Operator::Values(_)
            | Operator::Expand(_)
            | Operator::Union(_)
            | Operator::SingleRow
            | opaque!() => &[],
        }
    }

    /// Whether the column holds no NULL.
    pub fn is_never_null(&self, column: ColumnId) -> bool {
        let is_rejected =
            || self.conditions().iter().any(|it| rejects_nulls(it, &|other| other == column));
        let position = |columns: &[ColumnId]| columns.iter().position(|id| *id == column);
        match &self.op {
            Operator::Scan(Scan { table, columns, .. }) => columns.iter().any(|&(id, at)| {
                id == column && (!table.columns[at].nullable || table.primary_key.contains(&at))
            }),
            Operator::Values(Values { columns, rows }) => {
                let is_value = |cell: &Expr| matches!(cell, Expr::Literal(cell) if !cell.is_null());
                position(columns).is_some_and(|at| rows.iter().all(|row| is_value(&row[at])))
            }
            Operator::Union(Union { columns, sources, .. }) => {
                position(columns).is_some_and(|at| {
                    self.inputs
                        .iter()
                        .zip(sources)
                        .all(|(input, from)| input.is_never_null(from[at]))
                })
            }
            Operator::Project(all)
                if let Some((_, expr)) = all.iter().find(|it| it.0 == column) =>
            {
                self.inputs[0].never_makes_null(expr)
            }
            Operator::Filter(_)
            | Operator::Join(Join { kind: JoinKind::Inner | JoinKind::Semi, .. })
                if is_rejected() =>
            {
                true
            }
            _ => (self.unpadded_inputs().iter())
                .any(|input| input.columns.contains(column) && input.is_never_null(column)),
        }
    }

    /// Whether the expression is never NULL for its rows.
    pub fn never_makes_null(&self, expr: &Expr) -> bool {
        match expr {
            Expr::Column(column) => self.columns.contains(*column) && self.is_never_null(*column),
            Expr::Literal(literal) => !literal.is_null(),
            Expr::Cast(value, _) => self.never_makes_null(value),
            Expr::Call { function, args, .. } => match &**function {
                "+" | "-" | "*" => args.iter().all(|arg| self.never_makes_null(arg)),
                "coalesce" => args.iter().any(|arg| self.never_makes_null(arg)),
                _ => false,
            },
            _ => false,
        }
    }

    /// Whether it is known to give exactly one row, whatever the tables hold.
    pub fn is_one_row(&self) -> bool {
        matches!(&self.op, Operator::Values(values) if values.rows.len() == 1)
            || matches!(&self.op, Operator::Aggregate(aggregate) if aggregate.keys.is_empty())
            || matches!(&self.op, Operator::Project(_) if self.inputs[0].is_one_row())
            || matches!(&self.op, Operator::SingleRow)
    }

    pub fn is_volatile(&self) -> bool {
        self.descendants().flat_map(|node| node.op.expressions()).any(Expr::is_volatile)
    }

    /// Whether two evaluations are sure to give the same rows.
    pub fn is_repeatable(&self, columns: &Columns) -> bool {
        let ignores_order = |function: &str, result: ColumnId| match function {
            "count" | "min" | "max" | "bool_and" | "bool_or" => true,
            // Floats round differently when added in another order.
            "sum" | "avg" => columns[result].data_type.has_exact_equality(),
            _ => false,
        };
        let is_deterministic = |node: &Node| match &node.op {
            Operator::Aggregate(aggregate) => {
                aggregate.calls.iter().all(|call| ignores_order(&call.function, call.output))
            }
            Operator::Window(window) => window.calls.iter().all(|call| {
                let has_ties_alike = call.frame.unit != FrameUnit::Rows
                    || (call.frame.start == FrameBound::Preceding(None)
                        && call.frame.end == FrameBound::Following(None));
                matches!(&*call.function, "rank" | "dense_rank")
                    || (has_ties_alike && ignores_order(&call.function, call.output))
            }),
            Operator::Scan(_)
            | Operator::SharedScan(_)
            | Operator::Values(_)
            | Operator::Filter(_)
            | Operator::Project(_)
            | Operator::Expand(_)
            | Operator::Join(_)
            | Operator::Union(_)
            | Operator::SingleRow
            | Operator::Unnest(_) => true,
            Operator::Extension(extension) if extension.is_deterministic => true,
            Operator::TopN(_) | Operator::Limit(_) | opaque!() => false,
        };
        !self.is_volatile() && self.descendants().all(is_deterministic)
    }

    /// Whether it should be stored, and not copied. So is all that builds on a stored subplan.
    pub fn is_too_large_to_copy(&self) -> bool {
        let mut leaves = self.descendants().filter(|node| node.inputs.is_empty()).enumerate();
        leaves.any(|(at, it)| at == MOST_COPIED_LEAVES || matches!(it.op, Operator::SharedScan(_)))
            && self.free_columns().is_empty()
    }
}
