//! Crossing between Python and Rust: the GIL, Ctrl-C, exceptions and warnings.

use std::cell::{Cell, RefCell};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use exchequer::cli::workbench::caught;
use pyo3::prelude::*;

/// Signals are looked at only so often, since that takes the GIL.
const SIGNAL_PERIOD: Duration = Duration::from_millis(50);

thread_local! {
    /// What a callback or a signal handler has raised. The work winds down, and then it is raised again.
    static RAISED: RefCell<Option<PyErr>> = const { RefCell::new(None) };
    /// `None` on a thread that Python has given no work.
    static NEXT_LOOK: Cell<Option<Instant>> = const { Cell::new(None) };
}

/// Any thread may warn, so these wait for the next call that ends.
static WARNINGS: Mutex<Vec<String>> = Mutex::new(Vec::new());

/// Does `work` without the GIL.
pub fn detached<T: Send>(
    py: Python,
    work: impl FnOnce() -> exchequer::Result<T> + Send,
) -> PyResult<T> {
    NEXT_LOOK.set(Some(Instant::now() + SIGNAL_PERIOD));
    let outcome = py.detach(|| caught(work));
    let warnings = std::mem::take(&mut *WARNINGS.lock().unwrap_or_else(PoisonError::into_inner));
    if let Some(raised) = RAISED.take() {
        return Err(raised);
    }
    for warning in warnings {
        errors(py)?.call_method1("warn", (warning,))?;
    }
    outcome.map_err(|error| exception(py, &error))
}

pub fn exception(py: Python, error: &exchequer::Error) -> PyErr {
    let parts = (format!("{:?}", error.kind()), error.to_string());
    let typed = errors(py).and_then(|errors| errors.call_method1("of_kind", parts));
    typed.map_or_else(|raised| raised, PyErr::from_value)
}

fn errors(py: Python) -> PyResult<Bound<PyModule>> {
    py.import("exchequer._errors")
}

/// Calls into Python, unless something has been raised. If this raises, it gives `None`.
pub fn attached<T>(call: impl FnOnce(Python) -> PyResult<T>) -> Option<T> {
    if has_raised() {
        return None;
    }
    Python::try_attach(call)?.map_err(|raised| RAISED.set(Some(raised))).ok()
}

fn has_raised() -> bool {
    RAISED.with_borrow(Option::is_some)
}

pub fn is_interrupted() -> bool {
    if NEXT_LOOK.get().is_some_and(|due| Instant::now() >= due) {
        attached(|py| py.check_signals());
        NEXT_LOOK.set(Some(Instant::now() + SIGNAL_PERIOD));
    }
    has_raised()
}

pub fn keep_warning(warning: String) {
    WARNINGS.lock().unwrap_or_else(PoisonError::into_inner).push(warning);
}
