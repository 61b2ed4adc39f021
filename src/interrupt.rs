//! Ctrl-C, in a process that is not ours to end.

use std::sync::OnceLock;
#[cfg(feature = "cli")]
use std::time::Duration;

#[cfg(feature = "cli")]
use crate::{Error, ErrorKind, Result};

/// Says whether the work of the calling thread should stop. Signals are the whole process's, so this is too.
static ASK: OnceLock<fn() -> bool> = OnceLock::new();

/// How often a thread that waits asks.
#[cfg(feature = "cli")]
const PERIOD: Duration = Duration::from_millis(50);

#[inline]
pub(crate) fn is_requested() -> bool {
    ASK.get().is_some_and(|ask| ask())
}

/// Leaves signals to the owner of the process from now on.
#[cfg(feature = "cli")]
pub(crate) fn delegate(ask: fn() -> bool) {
    _ = ASK.set(ask);
}

#[cfg(feature = "cli")]
pub(crate) fn is_delegated() -> bool {
    ASK.get().is_some()
}

#[cfg(feature = "cli")]
pub(crate) fn check() -> Result<()> {
    if is_requested() { Err(Error::new(ErrorKind::Cancelled, "interrupted")) } else { Ok(()) }
}

/// Ends once an interrupt is requested.
#[cfg(feature = "cli")]
pub(crate) async fn requested() -> Error {
    loop {
        tokio::time::sleep(PERIOD).await;
        if let Err(error) = check() {
            return error;
        }
    }
}

/// Waits for work that cannot be stopped. After an interrupt, it goes on unseen.
#[cfg(feature = "cli")]
pub(crate) fn wait_for<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    use std::sync::mpsc::{RecvTimeoutError, channel};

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
