//! The calls from a search back into its host.

use std::cell::{OnceCell, RefCell};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{GroupId, Space};
use crate::host::{ColumnEstimate, RowEstimator, Subplan, Subplans};
use crate::plan::{ColumnId, Columns, Operator};
use crate::{Error, ErrorKind, Result, interrupt};

#[derive(Default)]
pub(crate) struct Hooks<'a> {
    pub estimator: Option<&'a dyn RowEstimator>,
    is_cancelled: Option<&'a dyn Fn() -> bool>,
    /// The label of the next new group, which the estimator is to see.
    pub next_label: Option<u64>,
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
        Self { estimator, is_cancelled, ..Self::default() }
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
        let is_cancelled =
            || self.is_cancelled.is_some_and(|ask| ask()) || interrupt::is_requested();
        if self.failure.get().is_none() && is_cancelled() {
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
        let op = self[group].origin.node.op;
        let is_whole = |_: &_| {
            !op.kind.is_of_filter() && !self[group].traits.is_partial && !self.terms.is_link(op)
        };
        let is_open = |it: &_| is_whole(it) && self.stored_by(op).is_none();
        let Some(estimator) = self.hooks.estimator.filter(is_open) else { return };
        let rows = estimator.rows(&self.subplan(group));
        if let Some(rows) = rows.filter(|rows| self.is_a_count(*rows, "rows", group)) {
            self[group].estimate = self[group].estimate.clone().with_rows(rows);
        }
        for column in self[group].required.clone().iter() {
            let count = estimator.distinct(&self.subplan(group), column);
            if let Some(count) = count.filter(|it| self.is_a_count(*it, "distinct values", group)) {
                self[group].estimate.set_distinct(column, count);
            }
        }
    }

    /// Fails the search if the estimator's answer is none.
    fn is_a_count(&self, count: f64, unit: &str, group: GroupId) -> bool {
        let is_valid = (0.0..f64::INFINITY).contains(&count);
        if !is_valid {
            let subplan = self.subplan(group);
            let message = format!("the row estimator gave {count} {unit} for a {subplan:?}");
            self.hooks.fail(ErrorKind::Host, message);
        }
        is_valid
    }
}

impl Subplans for Space<'_> {
    fn operator(&self, id: u32) -> Operator {
        self.terms.operator(self[GroupId(id)].origin.node.op).into_owned()
    }

    fn inputs(&self, id: u32) -> Vec<u32> {
        let inputs = self[GroupId(id)].origin.node.inputs().iter();
        let unlinked = |input: &GroupId| match self.terms.is_link(self[*input].origin.node.op) {
            true => self.inputs(input.0),
            false => vec![input.0],
        };
        inputs.flat_map(unlinked).collect()
    }

    #[cfg(feature = "cli")]
    fn shared(&self, source: usize) -> u32 {
        self.shared[source].0
    }

    fn fingerprint(&self, id: u32) -> u64 {
        Space::fingerprint(self, GroupId(id))
    }

    fn label(&self, id: u32) -> Option<u64> {
        self[GroupId(id)].label
    }

    fn statistics(&self, id: u32, column: ColumnId) -> Option<ColumnEstimate> {
        let estimate = &self[GroupId(id)].estimate;
        let (distinct, null_fraction, range) = estimate.summary(column)?;
        let mut frequent = estimate.frequent(column, &self.columns[column].data_type);
        frequent.retain(|(value, _)| !value.is_null());
        let width = estimate.width(column, &self.columns);
        Some(ColumnEstimate { distinct, null_fraction, range, width, frequent })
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
