//! The calls from a search back into its host.

use std::cell::{OnceCell, RefCell};
use std::sync::Arc;

use rustc_hash::FxHashMap;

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
    /// If set, how far the matches of each rule have come, by the rule's name.
    pub trace: Option<RefCell<FxHashMap<Arc<str>, Progress>>>,
}

/// What became of the matches of one rule's pattern.
#[derive(Clone, Debug, Default)]
pub(crate) struct Progress {
    /// The positions of the clauses that have refused one.
    pub refused: std::collections::BTreeSet<usize>,
    pub has_fired: bool,
}

impl<'a> Hooks<'a> {
    pub fn new(
        estimator: Option<&'a dyn RowEstimator>,
        is_cancelled: Option<&'a dyn Fn() -> bool>,
    ) -> Self {
        Self { estimator, is_cancelled, failure: OnceCell::new(), trace: None }
    }

    /// Records that a match of `rule` ended at this clause, or passed them all.
    #[inline]
    pub fn note_match(&self, rule: &Arc<str>, refusing_clause: Option<usize>) {
        if let Some(trace) = &self.trace {
            let mut trace = trace.borrow_mut();
            let progress = trace.entry(rule.clone()).or_default();
            progress.refused.extend(refusing_clause);
            progress.has_fired |= refusing_clause.is_none();
        }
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
        let is_exact = !self[group].origin.node.op.kind.is_of_filter();
        let estimator = self.hooks.estimator.filter(|_| is_exact && !self[group].traits.is_partial);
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
        self.terms.operator(self[GroupId(id)].origin.node.op).into_owned()
    }

    fn inputs(&self, id: u32) -> Vec<u32> {
        self[GroupId(id)].origin.node.inputs().iter().map(|input| input.0).collect()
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
        &self.columns
    }
}
