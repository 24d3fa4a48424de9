//! A namespace's process on its own, for this crate's tests and benchmarks.

fn main() -> std::process::ExitCode {
    autobus_broker::run_process()
}
