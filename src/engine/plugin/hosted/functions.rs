//! The functions of an application, beside the built-in ones.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::execution::{SessionState, SessionStateBuilder, TaskContext};
use datafusion::logical_expr::{AggregateUDF, ScalarUDF, WindowUDF};
use datafusion::prelude::SessionConfig;

use crate::engine::lower::{Origin, SESSION};

#[derive(Default)]
pub(crate) struct Functions {
    pub scalars: Vec<Arc<ScalarUDF>>,
    pub aggregates: Vec<Arc<AggregateUDF>>,
    pub windows: Vec<Arc<WindowUDF>>,
}

impl Functions {
    pub(super) fn registered_in(context: &TaskContext) -> Self {
        fn own<F>(all: &HashMap<String, Arc<F>>, origin: fn(&F) -> Origin) -> Vec<Arc<F>> {
            all.values().filter(|it| origin(it) == Origin::Application).cloned().collect()
        }
        Self {
            scalars: own(context.scalar_functions(), Origin::of_scalar),
            aggregates: own(context.aggregate_functions(), Origin::of_aggregate),
            windows: own(context.window_functions(), Origin::of_window),
        }
    }

    /// A session with these and the built-in ones, which no alias of these may hide.
    pub fn into_session(mut self, config: SessionConfig, runtime: Arc<RuntimeEnv>) -> SessionState {
        self.scalars.extend(SESSION.scalar_functions().values().cloned());
        self.aggregates.extend(SESSION.aggregate_functions().values().cloned());
        self.windows.extend(SESSION.window_functions().values().cloned());
        let mut session = SessionStateBuilder::new()
            .with_config(config)
            .with_runtime_env(runtime)
            .with_scalar_functions(self.scalars)
            .with_aggregate_functions(self.aggregates)
            .with_window_functions(self.windows)
            .build();
        session.mark_start_execution();
        session
    }
}
