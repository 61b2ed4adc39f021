//! Makes a DataFusion application plan through this crate.
//!
//! ```
//! use datafusion::execution::SessionStateBuilder;
//! use datafusion::prelude::SessionContext;
//! use exchequer::plugin::WithExchequer;
//!
//! let state = SessionStateBuilder::new().with_default_features().with_exchequer().build();
//! let context = SessionContext::new_with_state(state);
//! ```
//!
//! A query that cannot be planned here is left to the session's own planner. The reason is logged
//! as a warning, and `EXPLAIN` shows it.

mod functions;
pub(super) mod hosted;
mod planner;
mod query;
mod respell;
mod scans;
mod tables;
#[cfg(all(test, feature = "cli"))]
mod tests;

use std::sync::Arc;

use datafusion::execution::SessionStateBuilder;

use self::planner::Planner;
use self::query::Keeper;
use crate::{Optimizer, OptimizerBuilder};

/// Installs the optimizer in a session.
pub trait WithExchequer: sealed::Sealed + Sized {
    /// Plans the session's queries with the default settings.
    ///
    /// Call it after the session's planners, optimizer rules and codecs are set. If the session has
    /// a worker resolver of datafusion-distributed, plans run on those workers, whose session
    /// builders need the same call.
    #[must_use]
    fn with_exchequer(self) -> Self {
        self.with_exchequer_optimizer(Optimizer::builder())
    }

    /// As [`Self::with_exchequer`], with other rules, weights or strategy. The numbers of workers
    /// and streams are still the session's.
    #[must_use]
    fn with_exchequer_optimizer(self, optimizer: OptimizerBuilder) -> Self;
}

impl WithExchequer for SessionStateBuilder {
    fn with_exchequer_optimizer(mut self, optimizer: OptimizerBuilder) -> Self {
        let rules = &mut self.optimizer().get_or_insert_default().rules;
        rules.insert(0, Arc::new(Keeper::First));
        rules.push(Arc::new(Keeper::Last));
        hosted::serve_in(self.config().get_or_insert_default());
        // A relay's requests could not carry the application's passthrough headers.
        let optimizer = optimizer.without(crate::host::Capability::ExchangeTrees);
        let (optimizer, next) = (optimizer.for_own_engine(), self.query_planner().take());
        self.with_query_planner(Arc::new(Planner { optimizer, next }))
    }
}

mod sealed {
    pub trait Sealed {}

    impl Sealed for super::SessionStateBuilder {}
}

fn unsupported(construct: impl std::fmt::Display) -> crate::Error {
    crate::Error::new(crate::ErrorKind::Plan, format!("{construct} is not supported"))
}
