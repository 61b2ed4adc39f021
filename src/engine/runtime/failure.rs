//! Errors on their way from an operator, through other workers, to the user.

use datafusion::common::{DataFusionError, exec_datafusion_err};
use url::Url;

use crate::{Error, ErrorKind};

/// gRPC carries an error in a header, whose size is limited.
const LONGEST_MESSAGE: usize = 2000;

const WORKER_PREFIX: &str = "worker http";

/// What an engine's error means to the user.
pub(crate) fn from_engine(error: &DataFusionError) -> Error {
    let causes = || std::iter::successors(Some(error as &dyn std::error::Error), |e| e.source());
    if let Some(ours) = causes().find_map(|cause| cause.downcast_ref::<Error>()) {
        return ours.clone();
    }
    if let Some(status) = causes().find_map(|cause| cause.downcast_ref::<tonic::Status>()) {
        let cause = causes().last().filter(|cause| !cause.is::<tonic::Status>());
        let cause = cause.map_or_else(|| status.message().to_owned(), ToString::to_string);
        // The connection breaks in the same way when its pings go unanswered.
        let hint = if cause.contains("broken pipe") { "; it has ended or is frozen" } else { "" };
        return failed(format!("cannot be reached: {cause}{hint}"));
    }
    match error.find_root() {
        DataFusionError::Configuration(message) => Error::new(ErrorKind::Data, message),
        DataFusionError::Execution(message) => failed(message),
        DataFusionError::ResourcesExhausted(message) => {
            failed(format!("the query needs more memory than its limit allows. {message}"))
        }
        DataFusionError::ArrowError(error, _) => failed(error.to_string()),
        other => failed(other.strip_backtrace()),
    }
}

/// The form in which an error's kind and message survive gRPC.
pub(crate) fn to_engine(error: Error) -> DataFusionError {
    let message = error.to_string().chars().take(LONGEST_MESSAGE).collect();
    match error.kind() {
        ErrorKind::Data => DataFusionError::Configuration(message),
        _ => DataFusionError::Execution(message),
    }
}

/// Names the worker that an error came from, unless it already names an earlier one.
pub(crate) fn blame(worker: &Url, error: &DataFusionError) -> DataFusionError {
    let error = from_engine(error);
    to_engine(if error.to_string().starts_with(WORKER_PREFIX) {
        error
    } else {
        error.at(format_args!("worker {}", worker.as_str().trim_end_matches('/')))
    })
}

pub(crate) fn failed(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Execution, message)
}

pub(crate) fn panic_text(panic: &(dyn std::any::Any + Send)) -> &str {
    let owned = panic.downcast_ref::<String>().map(String::as_str);
    owned.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message")
}

pub(crate) fn cancelled() -> DataFusionError {
    exec_datafusion_err!("the query was cancelled")
}

pub(crate) fn panicked(panic: &(dyn std::any::Any + Send)) -> DataFusionError {
    exec_datafusion_err!("an operator panicked: {}", panic_text(panic))
}
