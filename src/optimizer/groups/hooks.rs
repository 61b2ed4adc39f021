//! The calls from a search back into its host.

use std::cell::OnceCell;
use std::sync::Arc;

use super::{GroupId, Space};
use crate::host::{RowEstimator, Subplan, Subplans};
use crate::plan::{ColumnId, Columns, Operator};
use crate::{Error, ErrorKind, Result};

#[derive(Default)]
pub(crate) struct Hooks<'a> {
    estimator: Option<&'a dyn RowEstimator>,
    is_cancelled: Option<&'a dyn Fn() -> bool>,
    /// Once this is set, the search winds down without a result.
    failure: OnceCell<Error>,
}

impl<'a> Hooks<'a> {
    pub fn new(
        estimator: Option<&'a dyn RowEstimator>,
        is_cancelled: Option<&'a dyn Fn() -> bool>,
    ) -> Self {
        Self { estimator, is_cancelled, failure: OnceCell::new() }
    }

    /// Only the first failure is kept.
    pub fn fail(&self, kind: ErrorKind, message: String) {
        _ = self.failure.set(Error::new(kind, message));
    }

    #[inline]
    pub fn must_stop(&self) -> bool {
        if self.failure.get().is_none() && self.is_cancelled.is_some_and(|ask| ask()) {
            self.fail(ErrorKind::Cancelled, "the search was cancelled".into());
        }
        self.failure.get().is_some()
    }

    pub fn outcome(&self) -> Result<()> {
        self.failure.get().cloned().map_or(Ok(()), Err)
    }
}

impl Space<'_> {
    pub fn subplan(&self, group: GroupId) -> Subplan<'_> {
        Subplan::new(self, group.0)
    }

    pub(super) fn ask_estimator(&mut self, group: GroupId) {
        let estimator = self.hooks.estimator.filter(|_| !self[group].traits.is_partial);
        let subplan = self.subplan(group);
        let Some(rows) = estimator.and_then(|estimator| estimator.rows(&subplan)) else { return };
        if !(0.0..f64::INFINITY).contains(&rows) {
            let message = format!("the row estimator gave {rows} rows for a {subplan:?}");
            return self.hooks.fail(ErrorKind::Host, message);
        }
        self[group].estimate = self[group].estimate.clone().with_rows(rows);
    }
}

impl Subplans for Space<'_> {
    fn operator(&self, id: u32) -> Operator {
        self.terms.operator(self[GroupId(id)].origin().op).into_owned()
    }

    fn inputs(&self, id: u32) -> Vec<u32> {
        self[GroupId(id)].origin().inputs().iter().map(|input| input.0).collect()
    }

    fn rows(&self, id: u32) -> f64 {
        self[GroupId(id)].estimate.rows
    }

    fn aliases(&self, id: u32) -> Vec<Arc<str>> {
        self.tables(GroupId(id))
    }

    fn gives(&self, id: u32, column: ColumnId) -> bool {
        self[GroupId(id)].columns.contains(column)
    }

    fn columns(&self) -> &Columns {
        self.columns
    }
}
