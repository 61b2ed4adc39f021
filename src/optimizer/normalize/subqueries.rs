//! The subqueries of an expression, from where they stand until they are joined.

use super::decorrelate::{Subquery, SubqueryKind, checked_on_use, find_guards};
use super::tree::scalar::{cast, null};
use super::tree::{Node, Workspace};
use super::unsupported;
use crate::Result;
use crate::plan::*;

/// Each method notes a subquery, and gives what stands for it once it is joined.
#[derive(Default)]
pub(crate) struct Subqueries(pub(super) Vec<Subquery>);

impl Subqueries {
    /// Notes that only these expressions use their results, and so may guard them.
    pub fn used_by(mut self, exprs: &[Expr], columns: &Columns) -> Self {
        find_guards(&mut self.0, exprs, false, columns);
        self
    }

    /// Adds their results to each row of `node`.
    pub fn join_to(self, node: Node, workspace: &mut Workspace) -> Result<Node> {
        self.0.into_iter().try_fold(node, |node, subquery| subquery.join_to(node, workspace))
    }

    /// A form of the value that may be evaluated twice. Only a volatile one needs another.
    pub fn once(&mut self, value: Expr, workspace: &mut Workspace) -> Expr {
        if !value.is_volatile() {
            return value;
        }
        // It is a subquery of one row, which reads whatever the value does.
        let (row, column) = workspace.compute_one(Node::unit(), value);
        self.defer(row, SubqueryKind::PerRow, column)
    }

    pub fn exists(&mut self, rows: Node, workspace: &mut Workspace) -> Expr {
        let mark = workspace.new_column("exists", DataType::Boolean);
        self.defer(rows, SubqueryKind::Exists { mark }, mark)
    }

    /// The column of the only row. One that `is_guarded` may be left unevaluated for some rows.
    pub fn scalar(
        &mut self,
        rows: Node,
        column: ColumnId,
        is_guarded: bool,
        workspace: &mut Workspace,
    ) -> Expr {
        let is_evaluated_for_all = !is_guarded && rows.free_columns().is_empty();
        if is_evaluated_for_all || rows.is_at_most_one_row(&workspace.columns) {
            return self.defer(rows, SubqueryKind::Scalar, column);
        }
        let (rows, value) = checked_on_use(rows, column, workspace);
        self.0.push(Subquery { rows, kind: SubqueryKind::Scalar, guards: Vec::new() });
        value
    }

    /// Whether the comparison holds between a value and the column of any row.
    pub fn any(
        &mut self,
        value: Expr,
        comparison: Comparison,
        (rows, column): (Node, ColumnId),
        workspace: &mut Workspace,
    ) -> Result<Expr> {
        let value = self.once(value, workspace);
        let data_type = workspace.type_of(column);
        let value = cast(value, data_type.clone(), &workspace.columns);
        let extremes: &[&str] = match comparison {
            Comparison::Equal => {
                let mark = workspace.new_column("in", DataType::Boolean);
                return Ok(self.defer(rows, SubqueryKind::In { value, column, mark }, mark));
            }
            Comparison::Less | Comparison::LessOrEqual => &["max"],
            Comparison::Greater | Comparison::GreaterOrEqual => &["min"],
            Comparison::NotEqual => &["min", "max"],
            Comparison::NotDistinct => return Err(unsupported("IS NOT DISTINCT FROM ANY")),
        };
        // If it holds for any value, it holds for an extreme. Failing that, a NULL leaves it unknown.
        let mut calls = vec![
            workspace.call("count", Vec::new(), DataType::BigInt),
            workspace.call("count", vec![column.into()], DataType::BigInt),
        ];
        calls.extend(
            extremes
                .iter()
                .map(|name| workspace.call(name, vec![column.into()], data_type.clone())),
        );
        let (all, known) = (Expr::from(calls[0].output), Expr::from(calls[1].output));
        let has_null = known.compare(Comparison::Less, all.clone());
        let mut cases: Vec<_> =
            calls[2..].iter().map(|call| value.clone().compare(comparison, call.output)).collect();
        cases.push(Expr::And(vec![has_null, null(DataType::Boolean)]));
        let holds = Expr::And(vec![all.compare(Comparison::Greater, 0i64), Expr::Or(cases)]);
        let (row, holds) = workspace.compute_one(rows.aggregate(Vec::new(), calls), holds);
        Ok(self.defer(row, SubqueryKind::Scalar, holds))
    }

    fn defer(&mut self, rows: Node, kind: SubqueryKind, result: ColumnId) -> Expr {
        self.0.push(Subquery { rows, kind, guards: Vec::new() });
        result.into()
    }
}
