//! Whose a function is.

use std::any::Any;

use datafusion::logical_expr::{AggregateUDF, ScalarUDF, WindowUDF};

use super::SESSION;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Origin {
    BuiltIn,
    Application,
    /// The application's, under the name of a built-in one.
    Replacement,
}

impl Origin {
    pub fn of_scalar(function: &ScalarUDF) -> Self {
        let known = SESSION.scalar_functions().get(function.name());
        Self::of(&**function.inner(), known.map(|it| &**it.inner() as _))
    }

    pub fn of_aggregate(function: &AggregateUDF) -> Self {
        let known = SESSION.aggregate_functions().get(function.name());
        Self::of(&**function.inner(), known.map(|it| &**it.inner() as _))
    }

    pub fn of_window(function: &WindowUDF) -> Self {
        let known = SESSION.window_functions().get(function.name());
        Self::of(&**function.inner(), known.map(|it| &**it.inner() as _))
    }

    /// A built-in function differs with the session's options, so only its type tells.
    fn of(function: &dyn Any, built_in: Option<&dyn Any>) -> Self {
        match built_in {
            None => Self::Application,
            Some(built_in) if built_in.type_id() == function.type_id() => Self::BuiltIn,
            Some(_) => Self::Replacement,
        }
    }
}
