//! Scans of files. They have no layout or order that we could trust, so a declared one is made here.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::Operator::{GtEq, LtEq};
use datafusion::physical_expr::expressions::{BinaryExpr, Column as Position, lit};
use datafusion::physical_expr::{conjunction, conjunction_opt};

use super::Lowering;
use super::rows::{Physical, Rows};
use crate::catalog::Layout;
use crate::engine::runtime::failure::to_engine;
use crate::engine::storage::{self, Hint, Share};
use crate::frontend::sql::bridge::pruning::keeps_bounds;
use crate::frontend::sql::bridge::types::to_arrow;
use crate::plan::{ColumnId, Expr, PlanNode, Scan, ScanMode, SortKey};
use crate::property::Ranges;

impl Lowering<'_> {
    pub(super) fn scan(&mut self, scan: &Scan, node: &PlanNode) -> Result<Rows> {
        let (table, wanted) = (self.job.locate(&scan.table), &node.columns);
        let mut read = scan.columns.clone();
        let mut column_at = |position: usize| {
            read.iter().find(|(_, at)| *at == position).map(|(column, _)| *column).unwrap_or_else(
                || {
                    let column = self.scratch_column(table.columns[position].data_type.clone());
                    read.push((column, position));
                    column
                },
            )
        };
        let keys = Vec::from_iter(table.layout.keys().iter().map(|key| column_at(*key)));
        let order = table.sorted_by.iter().map_while(|key| {
            let (column, _) = *read.iter().find(|(_, position)| *position == key.column)?;
            Some(SortKey { column, descending: key.descending, nulls_first: key.nulls_first })
        });
        let order: Vec<_> = order.collect();

        let share = match (&table.layout, scan.mode) {
            (Layout::Spread, _) | (Layout::Replicated, ScanMode::Share) => {
                Share { index: self.task, of: self.tasks() }
            }
            (Layout::Hash(..) | Layout::Range(..), _) | (Layout::Replicated, ScanMode::Stored) => {
                Share { index: 0, of: 1 }
            }
            (Layout::Single, _) | (Layout::Replicated, ScanMode::OneCopy) => {
                self.require_one_task("the scan of one worker's rows")?;
                Share { index: 0, of: 1 }
            }
        };
        let (columns, positions): (Vec<_>, Vec<_>) = read.into_iter().unzip();
        let hint = scan.filter.as_ref().map(|filter| self.hint(scan, filter, &columns, &positions));
        let hint = self.with_bounds(hint.transpose()?.flatten(), scan, node.id);
        let files = storage::scan(&table, &positions, hint, share, self.streams());
        let mut rows = self.settle(self.rows(files.map_err(to_engine)?, &columns)?)?;

        let slots = match &table.layout {
            _ if self.tasks() == 1 => None,
            Layout::Hash(_, function) => {
                Some(self.peers().by_hash(&rows, &keys, function.buckets)?)
            }
            Layout::Range(_, bounds) => {
                let keys = keys.into_iter().map(SortKey::ascending).collect();
                Some(self.peers().by_ranges(&rows, &Ranges { keys, bounds: bounds.clone() })?)
            }
            _ => None,
        };
        rows = slots.into_iter().fold(rows, |rows, slots| self.own_share(rows, slots));
        if let Some(condition) = &scan.filter {
            let kept = if order.is_empty() { wanted } else { &columns };
            rows = self.settle(self.filter(rows, condition, kept)?)?;
        }
        self.sort(rows, &order, None)
    }

    /// The filter over the table's own columns, for skipping parts of files.
    fn hint(
        &self,
        scan: &Scan,
        filter: &Expr,
        columns: &[ColumnId],
        positions: &[usize],
    ) -> Result<Option<Physical>> {
        let is_harmless = |part: &&Expr| !part.is_volatile() && !part.can_fail(&self.columns);
        let repeatable = filter.conjuncts().iter().filter(is_harmless);
        let repeatable = repeatable.filter(|part| keeps_bounds(part, &self.columns)).cloned();
        let Some(filter) = Expr::all(repeatable) else { return Ok(None) };
        let hint = self.expressions(&self.layout(columns)?)?(&filter)?.transform_up(|expr| {
            let Some(column) = expr.downcast_ref::<Position>() else {
                return Ok(Transformed::no(expr));
            };
            let position = positions[column.index()];
            let name = &scan.table.columns[position].name;
            Ok(Transformed::yes(Arc::new(Position::new(name, position)) as Physical))
        });
        hint.data().map(Some)
    }

    /// The hint, and the bounds that filters above have found by the time that the scan starts.
    fn with_bounds(&self, hint: Option<Physical>, scan: &Scan, node: usize) -> Hint {
        let bounded = self.prunings.iter().filter(|it| it.scan == node).filter_map(|it| {
            let (_, position) = *scan.columns.iter().find(|(column, _)| *column == it.column)?;
            let column = &scan.table.columns[position];
            let stored = Arc::new(Position::new(&column.name, position)) as Physical;
            Some((stored, to_arrow(&column.data_type).ok()?, it.bounds.clone()))
        });
        let bounded = Vec::from_iter(bounded);
        Box::new(move || {
            let conditions = bounded.iter().filter_map(|(column, data_type, bounds)| {
                let &[least, most] = bounds.get()?;
                let compare = |operator, bound| {
                    let bound = lit(ScalarValue::Int64(Some(bound)).cast_to(data_type).ok()?);
                    Some(Arc::new(BinaryExpr::new(column.clone(), operator, bound)) as Physical)
                };
                match least <= most {
                    true => Some(conjunction([compare(GtEq, least)?, compare(LtEq, most)?])),
                    false => Some(lit(false)),
                }
            });
            conjunction_opt(hint.iter().cloned().chain(conditions))
        })
    }
}
