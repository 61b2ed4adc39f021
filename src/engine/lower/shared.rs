//! Subplans that several operators read.

use std::sync::Arc;

use datafusion::common::{Result, exec_err};

use super::Lowering;
use super::rows::Rows;
use super::simple::renamed;
use crate::engine::runtime::custom::{Exec, stream_count};
use crate::engine::runtime::shared::SharedRows;
use crate::plan::SharedScan;

/// The same rows, in a form that several operators of this task may read.
pub(super) fn stored(rows: Rows) -> Rows {
    let shared = Arc::new(SharedRows::default());
    shared.set(rows.exec.clone());
    let reader = shared.reader(rows.exec.schema(), stream_count(&rows.exec));
    rows.through(reader)
}

impl Lowering<'_> {
    /// Leaves this task's rows to their readers. The task itself is never started.
    pub(super) fn share(&self, rows: Rows) -> Exec {
        self.query.shared(self.fragment.id).set(rows.exec.clone());
        rows.exec
    }

    pub(super) fn shared_scan(&self, scan: &SharedScan) -> Result<Rows> {
        let fragment = &self.job.plan.fragments[scan.source];
        if (fragment.tasks, fragment.first_worker)
            != (self.fragment.tasks, self.fragment.first_worker)
        {
            return exec_err!("a shared fragment must be read on the workers that run it");
        }
        let (columns, sources): (Vec<_>, Vec<_>) = scan.columns.iter().copied().unzip();
        let (held, layout) = (self.layout(&fragment.root.columns)?, self.layout(&columns)?);
        let streams = self.streams_of(&fragment.root);
        let all = Rows {
            exec: self.query.shared(scan.source).reader(held.schema(), streams),
            layout: held,
        };
        let exec = renamed(&all, &sources, layout.schema())?;
        Ok(Rows { exec, layout })
    }
}
