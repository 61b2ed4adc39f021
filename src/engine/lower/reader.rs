//! Scans through an application's own readers.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::physical_plan::empty::EmptyExec;

use super::Lowering;
use super::rows::Rows;
use crate::engine::runtime::custom::{Exec, stream_count};
use crate::plan::{ColumnId, ExchangeKind, Scan};

impl Lowering<'_> {
    /// The reader gives this task's rows in any number of streams.
    pub(super) fn hosted_scan(
        &mut self,
        reader: Exec,
        scan: &Scan,
        wanted: &[ColumnId],
    ) -> Result<Rows> {
        let columns: Vec<_> = scan.columns.iter().map(|(column, _)| *column).collect();
        let reader = match stream_count(&reader) {
            0 => Arc::new(EmptyExec::new(reader.schema())),
            _ => reader,
        };
        let mut rows = self.settle(self.rows(reader, &columns)?)?;
        if stream_count(&rows.exec) != self.streams() {
            rows = self.settle(self.local_exchange(rows, &ExchangeKind::RoundRobin)?)?;
        }
        scan.filter.iter().try_fold(rows, |rows, condition| self.filter(rows, condition, wanted))
    }
}
