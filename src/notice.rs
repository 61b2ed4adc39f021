//! Progress and warnings, on standard error.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::io::Write;
use std::sync::{Mutex, PoisonError};

/// Unlike `eprintln!`, it does not panic if standard error is closed.
pub(crate) fn note(line: impl Display) {
    _ = writeln!(std::io::stderr(), "{line}");
}

/// Writes a warning, unless this process already has.
pub(crate) fn warn(warning: impl Display) {
    static GIVEN: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let line = format!("warning: {warning}");
    if GIVEN.lock().unwrap_or_else(PoisonError::into_inner).insert(line.clone()) {
        note(line);
    }
}
