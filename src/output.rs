//! What every command shares in how it answers: the format, standard output and the exit status.

use std::io::{self, Write};
use std::process::ExitCode;

use comfy_table::{Row, Table};
use serde::Serialize;

/// How a command prints its result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Format {
    /// For people
    #[default]
    Text,
    /// One JSON document on standard output
    Json,
    /// SARIF 2.1.0, for code scanning (`check` only)
    Sarif,
    /// Annotations for GitHub Actions (`check` only)
    Github,
}

impl Format {
    /// Prints a result: `document` as JSON, or what `text` makes of it.
    pub(crate) fn print<T: Serialize>(
        self,
        document: &T,
        text: impl FnOnce(&T) -> String,
    ) -> anyhow::Result<()> {
        match self {
            Self::Text => print(&text(document)),
            Self::Json => print(&serde_json::to_string_pretty(document)?),
            Self::Sarif => anyhow::bail!("only `check` can write SARIF"),
            Self::Github => anyhow::bail!("only `check` can write annotations for GitHub"),
        }
    }
}

/// Prints lines on standard output. A reader that has gone away, such as `head`, is no error.
pub(crate) fn print(text: &str) -> anyhow::Result<()> {
    match writeln!(io::stdout().lock(), "{}", text.trim_end_matches('\n')) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

/// A table with no rules, so that it can be pasted anywhere. `trim_fmt` gives its text.
pub(crate) fn table(header: impl Into<Row>, rows: impl IntoIterator<Item: Into<Row>>) -> Table {
    let mut table = Table::new();
    table.load_style(comfy_table::presets::NOTHING).set_header(header).add_rows(rows);
    table
}

/// The exit statuses that scripts rely on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Status {
    /// All is well.
    Fine = 0,
    /// There are findings, or the operation was refused.
    Refused = 1,
    /// Bad usage or unreadable input.
    Unusable = 2,
}

impl Status {
    /// Prints an error with its causes, once, and picks the status that goes with it.
    pub(crate) fn report(error: &anyhow::Error) -> Self {
        eprintln!("error: {error:#}");
        if error.is::<Refusal>() { Self::Refused } else { Self::Unusable }
    }
}

impl From<Status> for ExitCode {
    fn from(status: Status) -> Self {
        Self::from(status as u8)
    }
}

/// An operation that was understood and turned down. Any other error means unusable input.
#[derive(Debug)]
pub(crate) struct Refusal(pub(crate) String);

impl std::fmt::Display for Refusal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Refusal {}
