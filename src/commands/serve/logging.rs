//! Logs, on standard error.

use std::io::{self, IsTerminal};

use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt;
use tracing_subscriber::prelude::*;

#[derive(clap::Args)]
#[command(next_help_heading = "Logs")]
pub(crate) struct Logging {
    /// How much to log: error, warn, info, debug (adds each request) or off
    #[arg(long, env = "AUTOBUS_LOG_LEVEL", value_name = "LEVEL", default_value = "info")]
    log_level: LevelFilter,

    /// How to write each entry
    #[arg(long, env = "AUTOBUS_LOG_FORMAT", value_name = "FORMAT", value_enum, default_value_t)]
    log_format: LogFormat,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum LogFormat {
    /// A line for people
    #[default]
    Text,
    /// A JSON object on a line
    Json,
}

impl Logging {
    pub(crate) fn start(&self) {
        // Libraries stay silent: they log whole URLs and headers, which hold secrets.
        let own = Targets::new().with_target("autobus", self.log_level);
        let layer =
            fmt::layer().with_writer(io::stderr).with_target(false).log_internal_errors(false);
        let layer = match self.log_format {
            LogFormat::Text => layer.with_ansi(io::stderr().is_terminal()).boxed(),
            LogFormat::Json => layer.json().flatten_event(true).boxed(),
        };
        tracing_subscriber::registry().with(layer.with_filter(own)).init();
    }
}
