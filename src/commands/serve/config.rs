//! The configuration file: TOML whose keys are `serve`'s long options.
//!
//! Its entries become further arguments, so each option is declared, checked and documented once.

use std::ffi::OsString;
use std::path::Path;

use anyhow::{Context, anyhow, bail};
use clap::parser::ValueSource;
use clap::{ArgAction, ArgMatches, CommandFactory, FromArgMatches, ValueHint};

use super::Args;
use crate::Cli;

/// The options of this run, with `file` filling in what no flag or variable has set.
pub(super) fn read(file: &Path) -> anyhow::Result<Args> {
    let read = || {
        let text = std::fs::read_to_string(file)?;
        // The error's own rendering quotes the line, which may hold a password.
        let table = text.parse().map_err(|error: toml::de::Error| {
            let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
            anyhow!("line {}: {}", before.split('\n').count(), error.message())
        })?;
        let more = arguments(table, &matches(Vec::new())?, file.parent().unwrap_or(file))?;
        anyhow::Ok(Args::from_arg_matches(&matches(more)?)?)
    };
    read().with_context(|| format!("cannot use {}", file.display()))
}

fn matches(more: Vec<OsString>) -> anyhow::Result<ArgMatches> {
    let parsed = Cli::command().try_get_matches_from(std::env::args_os().chain(more));
    let mut matches = parsed.map_err(|error| {
        let text = error.to_string();
        anyhow!("{}", text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: "))
    })?;
    Ok(matches.remove_subcommand().context("no command is given")?.1)
}

fn arguments(
    table: toml::Table,
    given: &ArgMatches,
    folder: &Path,
) -> anyhow::Result<Vec<OsString>> {
    let mut command = <Args as clap::Args>::augment_args(clap::Command::new("serve"));
    command.build();
    let mut arguments = Vec::new();
    for (key, value) in table {
        let long = key.replace('_', "-").to_lowercase();
        let known = command.get_arguments().find(|option| option.get_long() == Some(&long));
        let Some(option) = known.filter(|_| long != "help") else {
            bail!("`{key}` is no option of `serve`; `autobus serve --help` lists them");
        };
        let source = given.value_source(option.get_id().as_str());
        if matches!(source, Some(ValueSource::CommandLine | ValueSource::EnvVariable)) {
            continue;
        }
        let values = match value {
            toml::Value::Array(values) => values,
            value => vec![value],
        };
        for value in values {
            let mut argument = OsString::from(format!("--{long}"));
            match (option.get_action(), value) {
                (ArgAction::SetTrue, toml::Value::Boolean(false)) => continue,
                (ArgAction::SetTrue, toml::Value::Boolean(true)) => {}
                (_, toml::Value::String(path)) if option.get_value_hint() == ValueHint::AnyPath => {
                    argument.extend(["=".as_ref(), folder.join(path).as_os_str()]);
                }
                (_, toml::Value::String(text)) => argument.push(format!("={text}")),
                (_, toml::Value::Integer(number)) => argument.push(format!("={number}")),
                (_, toml::Value::Float(number)) => argument.push(format!("={number}")),
                (_, value) => bail!("`{key}` cannot be a {}", value.type_str()),
            }
            arguments.push(argument);
        }
    }
    Ok(arguments)
}
