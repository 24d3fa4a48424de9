//! The commands, one to a module. Each has its `Args` and a `run`.

mod backtest;
mod check;
mod explain;
mod replay;
mod tune;

use crate::output::{Format, Status};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Find the mistakes in autoscale settings and templates before they are deployed
    Check(check::Args),
    /// Show a setting's week, or one decision and the reasons for it
    Explain(explain::Args),
    /// Replay a metric history under each policy, and compare bills and overload
    Backtest(backtest::Args),
    /// Search for better rules that Azure's own autoscale accepts
    Tune(tune::Args),
}

impl Command {
    pub(crate) fn run(self, format: Format) -> anyhow::Result<Status> {
        match self {
            Self::Check(args) => check::run(args, format),
            Self::Explain(args) => explain::run(args, format),
            Self::Backtest(args) => backtest::run(args, format),
            Self::Tune(args) => tune::run(args, format),
        }
    }
}
