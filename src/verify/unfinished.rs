//! Partial steps, whose rows are right only once a later step has completed them.

use super::facts::Var;
use super::node::Check;
use super::rows::{OrderKey, Rows};
use crate::Result;
use crate::plan::{AggregateCall, PlanNode, WriteTarget};

/// A partial step, and what is still owed for it.
#[derive(Clone, Debug)]
pub(super) struct Unfinished<'a> {
    pub node: &'a PlanNode,
    pub owed: Owed<'a>,
}

#[derive(Clone, Debug)]
pub(super) enum Owed<'a> {
    /// Each row stands for some of a group's rows, so a final aggregate must follow.
    Merge {
        states: Vec<(Var, &'a AggregateCall)>,
        /// Whether a row may stand for no rows at all, as those of a keyless step do.
        has_defaults: bool,
    },
    /// Each stream kept its first `count` rows, so a limit over all streams must follow.
    Limit {
        /// For each sort key, the variables that hold it. A union may give it several.
        order: Vec<Vec<OrderKey>>,
        count: u64,
    },
    /// Each stream kept the first `count` ranks of each partition, so a window must follow.
    Window { partition: Vec<Var>, order: Vec<OrderKey>, count: u64 },
    /// Rows ranked past `count` may be missing, so a filter on one of `ranks` must follow. Each
    /// comes with whether it is dense.
    RankFilter { ranks: Vec<(Var, bool)>, count: u64 },
    /// Files are written, so a commit must follow.
    Commit { target: &'a WriteTarget, file: Var, rows: Var },
}

impl Unfinished<'_> {
    pub fn vars_mut(&mut self) -> Vec<&mut Var> {
        match &mut self.owed {
            Owed::Merge { states, .. } => states.iter_mut().map(|(var, _)| var).collect(),
            Owed::Limit { order, .. } => {
                order.iter_mut().flatten().map(|key| &mut key.var).collect()
            }
            Owed::Window { partition, order, .. } => {
                partition.iter_mut().chain(order.iter_mut().map(|key| &mut key.var)).collect()
            }
            Owed::RankFilter { ranks, .. } => ranks.iter_mut().map(|(rank, _)| rank).collect(),
            Owed::Commit { file, rows, .. } => vec![file, rows],
        }
    }
}

impl<'a> Check<'a> {
    /// Refuses the rows of any partial step, but those that `passes` lets through.
    pub fn admit<'r>(&self, input: &Rows<'r>, passes: impl Fn(&Owed<'r>) -> bool) -> Result<()> {
        match input.unfinished.iter().find(|step| !passes(&step.owed)) {
            Some(step) => Err(self.refuse(format!(
                "it reads the rows of {}, which {} must see first",
                self.describe(step.node),
                match &step.owed {
                    Owed::Merge { .. } => "a final aggregate".into(),
                    Owed::Limit { count, .. } => {
                        format!("a final step in the same order, within the first {count} rows,")
                    }
                    Owed::Window { .. } => "a window that only ranks them in the same way".into(),
                    Owed::RankFilter { count, .. } => {
                        format!("a filter on a rank of at most {count}")
                    }
                    Owed::Commit { .. } => "a commit to the same place".into(),
                }
            ))),
            None => Ok(()),
        }
    }

    pub fn admit_finished(&self, input: &Rows) -> Result<()> {
        self.admit(input, |_| false)
    }

    pub fn owe(&self, rows: &mut Rows<'a>, owed: Owed<'a>) {
        rows.unfinished.push(Unfinished { node: self.node, owed });
    }
}

impl Owed<'_> {
    pub fn is_merge(&self) -> bool {
        matches!(self, Self::Merge { .. })
    }

    pub fn has_defaults(&self) -> bool {
        matches!(self, Self::Merge { has_defaults: true, .. })
    }
}
