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
use crate::plan::DistributedPlan;

pub(crate) struct Job {
    pub id: Uuid,
    pub plan: DistributedPlan,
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
            #[cfg(feature = "cli")]
            directory: Default::default(),
            states,
            session,
            scans,
            encoded: OnceLock::new(),
        })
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
