//! The most rows that keys allow a group. Facts prove more than statistics show.

use super::{GroupId, Space, View};
use crate::plan::{ColumnId, JoinKind};

impl Space<'_> {
    pub(super) fn keep_within_keys(&mut self, group: GroupId) {
        let (node, rows) = (self[group].origin.node, self[group].estimate.rows);
        let is_key = |group: GroupId, keys: &[ColumnId]| {
            let facts = &self[group].facts;
            facts.is_unique(&facts.closure(keys.iter().copied()))
        };
        let most = match node.op.view() {
            View::Join(
                kind @ (JoinKind::Inner | JoinKind::Left | JoinKind::Right | JoinKind::Full),
                on,
            ) => {
                let keys = self.terms.joins[on].keys.map(|keys| self.terms.keys.get(keys));
                let sizes = node.inputs.map(|input| self[input].estimate.rows);
                let is_preserved = [JoinKind::Left, JoinKind::Right]
                    .map(|it| kind == it || kind == JoinKind::Full);
                // A row meets at most one row of a side that is unique on its keys.
                let bounds = (0..2).filter_map(|unique| {
                    let bound = sizes[1 - unique] + f64::from(is_preserved[unique]) * sizes[unique];
                    (bound < rows && is_key(node.inputs[unique], keys[unique])).then_some(bound)
                });
                bounds.fold(rows, f64::min)
            }
            View::Scan(..) | View::Filter(_) | View::Aggregate { .. } if is_key(group, &[]) => 1.0,
            _ => rows,
        };
        if most < rows {
            self[group].estimate = self[group].estimate.clone().with_rows(most);
        }
    }
}
