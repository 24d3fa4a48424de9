//! The `autobus` command line: arguments in, text or JSON out.

mod client;
mod commands;
mod input;
mod output;

use std::process::ExitCode;

use clap::Parser;

use crate::output::{Format, Status};

/// Keeps an Azure Service Bus Premium namespace at the right number of messaging units.
#[derive(Parser)]
#[command(name = "autobus", version, max_term_width = 110)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,

    /// How to print the result
    #[arg(long, global = true, value_enum, default_value_t)]
    format: Format,
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    match cli.command.run(cli.format) {
        Ok(status) => status.into(),
        Err(error) => Status::report(&error).into(),
    }
}
