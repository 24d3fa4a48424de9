//! The commands, one to a module. Each has its `Args` and a `run`.

mod check;

use crate::output::{Format, Status};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Find the mistakes in autoscale settings and templates before they are deployed
    Check(check::Args),
}

impl Command {
    pub(crate) fn run(self, format: Format) -> anyhow::Result<Status> {
        match self {
            Self::Check(args) => check::run(args, format),
        }
    }
}
