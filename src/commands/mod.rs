//! The commands, one to a module. Each has its `Args` and a `run`.

use crate::output::{Format, Status};

#[derive(clap::Subcommand)]
pub(crate) enum Command {}

impl Command {
    pub(crate) fn run(self, format: Format) -> anyhow::Result<Status> {
        match self {}
    }
}
