//! The command line.

/// Runs the command that the process's arguments name.
pub fn main() -> std::process::ExitCode {
    todo!()
}
