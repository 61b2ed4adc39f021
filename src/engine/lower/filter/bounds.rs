//! Hands the least and greatest key of a bitmap to the scan below it, which can then skip row groups.

use std::sync::{Arc, OnceLock};

use super::key_set::KeySet;
use crate::engine::lower::Lowering;
use crate::plan::{ColumnId, Exchange, FilterKind, Join, JoinKind, Operator, PlanNode, Scope};

/// Filled before the scan is first polled, unless NULL passes too.
pub(in crate::engine::lower) type Bounds = Arc<OnceLock<[i64; 2]>>;

/// The way of one column's bounds from a node to a scan.
#[cfg_attr(not(feature = "cli"), expect(dead_code, reason = "only files have row groups"))]
pub(in crate::engine::lower) struct Pruning {
    giver: usize,
    pub scan: usize,
    pub column: ColumnId,
    pub bounds: Bounds,
}

impl Lowering<'_> {
    /// Lays the ways from a node that filters by bitmaps, before its inputs are lowered.
    pub(in crate::engine::lower) fn prepare_pruning(&mut self, node: &PlanNode) {
        let columns: Vec<ColumnId> = match &node.operator {
            Operator::Join(join) => self.counted_keys(join).map(|(left, _)| *left).collect(),
            Operator::RuntimeFilter(filter) if self.kind_of(node) == FilterKind::Bitmap => {
                filter.keys.clone()
            }
            _ => return,
        };
        let mut below = std::iter::successors(node.inputs.first(), |it| row_by_row(it));
        let Some(scan) = below.find(|it| matches!(it.operator, Operator::Scan(_))) else { return };
        let way =
            |column| Pruning { giver: node.id, scan: scan.id, column, bounds: Bounds::default() };
        self.prunings.extend(columns.into_iter().map(way));
    }

    pub(super) fn bounds_of(&self, node: &PlanNode, column: ColumnId) -> Option<Bounds> {
        let way = self.prunings.iter().find(|it| it.giver == node.id && it.column == column);
        way.map(|way| way.bounds.clone())
    }

    /// The key pairs by which a join filters its probe.
    pub(super) fn counted_keys<'j>(
        &self,
        join: &'j Join,
    ) -> impl Iterator<Item = &'j (ColumnId, ColumnId)> {
        let is_on = join.filters_probe && join.kind.ignores_unmatched(0);
        let is_counted = |key: ColumnId| FilterKind::is_counted(&self.columns[key].data_type);
        join.keys.iter().filter(move |(left, _)| is_on && is_counted(*left))
    }
}

/// The first input of a node that treats each of its rows by itself.
fn row_by_row(node: &PlanNode) -> Option<&PlanNode> {
    use JoinKind::{Anti, Inner, Left, Mark, Semi};
    let is_so = matches!(
        node.operator,
        Operator::Filter(_)
            | Operator::Project(_)
            | Operator::RuntimeFilter(_)
            | Operator::Exchange(Exchange { scope: Scope::Local, .. })
            | Operator::Join(Join { kind: Inner | Left | Semi | Anti | Mark, .. })
    );
    node.inputs.first().filter(|_| is_so)
}

impl KeySet {
    pub(super) fn report_bounds(&self, cell: Option<&Bounds>) {
        if let Some(cell) = cell.filter(|_| !self.has_null) {
            cell.get_or_init(|| [self.least, self.most]);
        }
    }
}
