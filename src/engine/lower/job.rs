//! What all tasks of a query have in common.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use datafusion::execution::SessionState;
use uuid::Uuid;

use super::state::States;
#[cfg(feature = "cli")]
use crate::catalog::Table;
use crate::engine::runtime::custom::Exec;
use crate::engine::runtime::failure::from_engine;
use crate::plan::{DistributedPlan, Fragment, Operator, PlanNode};

pub(crate) struct Job {
    pub id: Uuid,
    pub plan: DistributedPlan,
    /// In a round of an adaptive run, the fragments to run and hold. The last round has none, and
    /// runs all that is left.
    pub held: Option<Vec<usize>>,
    /// The coordinator's working directory, where relative paths start.
    #[cfg(feature = "cli")]
    pub directory: std::path::PathBuf,
    pub states: States,
    /// Has the functions that the plan calls.
    pub session: Arc<SessionState>,
    /// An application's own readers of tables, by the id of their scan. Each goes to the workers as
    /// an input of its stage.
    pub scans: HashMap<usize, Exec>,
    /// The bytes that workers in other processes get. Every task has the same.
    pub encoded: OnceLock<crate::Result<Vec<u8>>>,
}

impl Job {
    pub fn new(
        id: Uuid,
        plan: DistributedPlan,
        session: Arc<SessionState>,
        scans: HashMap<usize, Exec>,
    ) -> crate::Result<Self> {
        let states = States::new(&plan, &session).map_err(|error| from_engine(&error))?;
        Ok(Self {
            id,
            plan,
            held: None,
            #[cfg(feature = "cli")]
            directory: Default::default(),
            states,
            session,
            scans,
            encoded: OnceLock::new(),
        })
    }

    /// Whether a fragment's rows come from an earlier round.
    pub fn has_run(&self, fragment: &Fragment) -> bool {
        self.held.is_some() && fragment.is_finished()
    }

    /// The fragments whose rows no exchange of this job takes. The coordinator starts those.
    pub fn tops(&self) -> Vec<usize> {
        let unsent =
            self.plan.fragments.iter().filter(|it| it.output.is_none() && !self.has_run(it));
        let held = self.held.clone().filter(|held| !held.is_empty());
        held.unwrap_or_else(|| unsent.map(|fragment| fragment.id).collect())
    }

    /// The fragments that send rows to this one.
    pub fn senders<'f>(&self, fragment: &'f Fragment) -> impl Iterator<Item = usize> + use<'f> {
        let is_run = !self.has_run(fragment);
        let nodes = fragment.root.descendants().take_while(move |_| is_run);
        nodes.filter(|it| matches!(it.operator, Operator::Exchange(_))).filter_map(PlanNode::source)
    }

    /// Every fragment that has tasks.
    pub fn stages(&self) -> Vec<&Fragment> {
        let mut pending = self.tops();
        let next = || {
            pending
                .pop()
                .map(|id| &self.plan.fragments[id])
                .inspect(|it| pending.extend(self.senders(it)))
        };
        std::iter::from_fn(next).collect()
    }

    /// The root nodes of the fragments that some fragment has yet to read.
    pub fn roots_still_read(&self) -> Vec<usize> {
        let pending = self.plan.fragments.iter().filter(|fragment| !fragment.is_finished());
        let sources = pending.flat_map(|it| it.root.descendants()).filter_map(PlanNode::source);
        sources.map(|source| self.plan.fragments[source].root.id).collect()
    }

    /// The table with a path that means the same on every worker.
    #[cfg(feature = "cli")]
    pub fn locate(&self, table: &Arc<Table>) -> Arc<Table> {
        match &table.path {
            Some(path) if path.is_relative() => {
                Arc::new(Table { path: Some(self.directory.join(path)), ..Table::clone(table) })
            }
            _ => table.clone(),
        }
    }
}
