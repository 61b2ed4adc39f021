//! The tables that groups read, by which users name them.

use std::sync::Arc;

use super::{GroupId, Space, View};
use crate::plan::{Operator, Scan};

impl Space<'_> {
    /// The aliases of the tables that a group reads, from left to right.
    pub fn tables(&self, group: GroupId) -> Vec<Arc<str>> {
        let (mut tables, mut pending) = (Vec::new(), vec![group]);
        let mut is_read = vec![false; self.shared.len()];
        while let Some(group) = pending.pop() {
            let origin = self[group].origin.node;
            pending.extend(origin.inputs().iter().rev());
            if origin.inputs().is_empty() {
                match &*self.terms.operator(origin.op) {
                    Operator::Scan(scan) if let Some(stored) = self.stored(scan) => {
                        tables.extend_from_slice(&stored.aliases);
                    }
                    Operator::Scan(scan) => tables.push(scan.alias.clone()),
                    Operator::SharedScan(scan)
                        if !std::mem::replace(&mut is_read[scan.source], true) =>
                    {
                        pending.push(self.shared[scan.source]);
                    }
                    _ => {}
                }
            }
        }
        tables
    }

    /// The scan that a group is.
    pub fn scan(&self, group: GroupId) -> Option<&Scan> {
        let View::Scan(_, details) = self[group].origin.node.op.view() else { return None };
        Some(self.terms.scan(details))
    }

    pub fn scans(&self) -> impl Iterator<Item = &Scan> {
        self.terms.all_details().filter_map(Operator::as_scan)
    }
}
