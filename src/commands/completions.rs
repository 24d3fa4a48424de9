//! `autobus completions`: the script that makes a shell complete commands and options.

use clap::CommandFactory;

use crate::Cli;
use crate::output::{self, Status};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The shell to write it for
    shell: clap_complete::Shell,
}

pub(crate) fn run(args: Args) -> anyhow::Result<Status> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "autobus", &mut script);
    output::print(&String::from_utf8(script)?)?;
    Ok(Status::Fine)
}
