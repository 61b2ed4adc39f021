//! The command line.
//!
//! Each command has a file under `command`, with its own options. `input` turns arguments and files
//! into queries and optimizers, and `bench` measures and compares them. `workbench` offers the same
//! to the Python package.

mod bench;
mod command;
mod fit;
mod input;
mod output;
mod render;
mod result;
mod shape;
mod sheet;
pub mod workbench;

use std::process::ExitCode;

use clap::Parser;

use crate::notice::note;
use crate::{Error, ErrorKind};

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    let command = command::Command::parse();
    // A panic is caught, and reported as an error.
    if std::env::var_os("RUST_BACKTRACE").is_none() {
        std::panic::set_hook(Box::new(|_| {}));
    }
    let outcome = crate::stack::spawn_deep(|| command.execute())
        .and_then(|thread| thread.join().unwrap_or_else(|panic| Err(panic_error(&*panic))));
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            note(format_args!("error: {error}"));
            ExitCode::from(match error.kind() {
                ErrorKind::Verification | ErrorKind::Execution => 1,
                _ => 2,
            })
        }
    }
}

/// Bad input: exit status 2.
fn usage(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Usage, message)
}

/// Good input that did not succeed: exit status 1.
fn failure(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Execution, message)
}

fn panic_error(panic: &(dyn std::any::Any + Send)) -> Error {
    let message = crate::engine::panic_text(panic);
    failure(format!("internal error, which is a fault of exchequer: {message}"))
}
