//! Subplans that several operators read.

use std::sync::Arc;

use datafusion::common::{Result, exec_err};

use super::Lowering;
use super::exchange::gather;
use super::rows::Rows;
use super::simple::renamed;
use crate::engine::runtime::custom::{Exec, stream_count};
use crate::engine::runtime::shared::SharedRows;
use crate::plan::{Fragment, SharedScan};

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
        self.query.shared(self.fragment.root.id).set(rows.exec.clone());
        rows.exec
    }

    /// Stores this task's rows, and gives only their size.
    pub(super) fn hold(&self, rows: Rows) -> Exec {
        let streams = stream_count(&self.share(rows));
        gather(self.query.shared(self.fragment.root.id).sizes(self.fragment.id, streams))
    }

    /// This task's rows of a fragment that is stored or held.
    pub(super) fn rows_of(&self, fragment: &Fragment) -> Result<Rows> {
        let (layout, streams) =
            (self.layout(&fragment.root.columns)?, self.streams_of(&fragment.root));
        Ok(Rows {
            exec: self.query.shared(fragment.root.id).reader(layout.schema(), streams),
            layout,
        })
    }

    pub(super) fn shared_scan(&self, scan: &SharedScan) -> Result<Rows> {
        let fragment = &self.job.plan.fragments[scan.source];
        if (fragment.tasks, fragment.first_worker)
            != (self.fragment.tasks, self.fragment.first_worker)
        {
            return exec_err!("a shared fragment must be read on the workers that run it");
        }
        let (columns, sources): (Vec<_>, Vec<_>) = scan.columns.iter().copied().unzip();
        let layout = self.layout(&columns)?;
        let exec = renamed(&self.rows_of(fragment)?, &sources, layout.schema())?;
        Ok(Rows { exec, layout })
    }
}
