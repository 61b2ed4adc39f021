//! Progress and warnings, on standard error.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::io::Write;
use std::sync::{Mutex, OnceLock, PoisonError};

/// What takes warnings in place of standard error.
static LISTENER: OnceLock<fn(String)> = OnceLock::new();

pub(crate) fn redirect_warnings(listener: fn(String)) {
    _ = LISTENER.set(listener);
}

/// Unlike `eprintln!`, it does not panic if standard error is closed.
pub(crate) fn note(line: impl Display) {
    _ = writeln!(std::io::stderr(), "{line}");
}

/// Writes a warning, unless this process already has.
pub(crate) fn warn(warning: impl Display) {
    static GIVEN: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    if let Some(listener) = LISTENER.get() {
        return listener(warning.to_string());
    }
    let line = format!("warning: {warning}");
    if GIVEN.lock().unwrap_or_else(PoisonError::into_inner).insert(line.clone()) {
        note(line);
    }
}
