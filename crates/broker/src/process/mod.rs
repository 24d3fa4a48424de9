//! The namespace's process.

use std::process::ExitCode;

/// Serves one namespace for the [`Host`](crate::Host) on standard input and output, until
/// standard input closes.
pub fn run_process() -> ExitCode {
    eprintln!("the local namespace is not built yet");
    ExitCode::FAILURE
}
