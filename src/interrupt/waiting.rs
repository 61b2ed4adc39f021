//! Waits that an interrupt ends.

use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use super::{ASK, is_requested};
use crate::{Error, ErrorKind, Result};

/// How often a thread that waits asks.
const PERIOD: Duration = Duration::from_millis(50);

/// Leaves signals to the owner of the process from now on.
pub(crate) fn delegate(ask: fn() -> bool) {
    _ = ASK.set(ask);
}

pub(crate) fn is_delegated() -> bool {
    ASK.get().is_some()
}

pub(crate) fn check() -> Result<()> {
    if is_requested() { Err(Error::new(ErrorKind::Cancelled, "interrupted")) } else { Ok(()) }
}

/// Ends once an interrupt is requested.
pub(crate) async fn requested() -> Error {
    loop {
        tokio::time::sleep(PERIOD).await;
        if let Err(error) = check() {
            return error;
        }
    }
}

/// Waits for work that cannot be stopped. After an interrupt, it goes on unseen.
pub(crate) fn wait_for<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    if !is_delegated() {
        return work();
    }
    let (sender, receiver) = channel();
    let thread = crate::stack::spawn_deep(move || _ = sender.send(work()))?;
    loop {
        match receiver.recv_timeout(PERIOD) {
            Ok(outcome) => return outcome,
            Err(RecvTimeoutError::Timeout) => check()?,
            Err(RecvTimeoutError::Disconnected) => {
                std::panic::resume_unwind(thread.join().expect_err("it sends unless it panics"))
            }
        }
    }
}
