//! The configuration file: TOML whose keys are `serve`'s long options, and the estate.
//!
//! Its entries become further arguments, so each option is declared, checked and documented once.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail};
use autobus_control::Estate;
use clap::parser::ValueSource;
use clap::{ArgAction, ArgMatches, CommandFactory, FromArgMatches, ValueHint};
use toml::Spanned;

use super::estate::{self, Reader};
use super::options::Args;
use super::text::{Text, line_at, toml_error};
use crate::Cli;

/// What a configuration file says.
pub(super) struct Configuration {
    /// The options of this run, with the file filling in what no flag or variable has set.
    pub(super) args: Args,
    /// What the file adds to the command line.
    pub(super) arguments: Vec<OsString>,
    /// `None` if the file is blank, as one is whose writer has failed.
    pub(super) estate: Option<Estate>,
}

/// Reads the file whole. Each other file that it names is added to `files`, also on an error.
pub(super) fn read(file: &Path, files: &mut Vec<PathBuf>) -> anyhow::Result<Configuration> {
    let mut read = || {
        let (text, folder) = (&std::fs::read_to_string(file)?, file.parent().unwrap_or(file));
        let table: BTreeMap<Spanned<String>, toml::Value> =
            toml::from_str(text).map_err(|error| toml_error(text, &error))?;
        let (given, mut arguments) = (matches(Vec::new())?, Vec::new());
        for (key, value) in
            table.into_iter().filter(|(key, _)| !estate::KEYS.contains(&key.get_ref().as_str()))
        {
            let line = || format!("line {}", line_at(text, key.span().start));
            let more =
                arguments_for(key.get_ref(), value, &given, folder, files).with_context(line)?;
            arguments.extend(more);
            // What clap refuses is told with its line too, unless it lacks what a later key gives.
            match matches(arguments.clone()) {
                Err(error) if !error.to_string().contains("required arguments") => {
                    return Err(error.context(line()));
                }
                _ => {}
            }
        }
        let args = Args::from_arg_matches(&matches(arguments.clone())?)?;
        let estate = Reader { text, folder, files }.estate()?;
        Ok(Configuration { args, arguments, estate: (!text.trim().is_empty()).then_some(estate) })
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

/// The arguments that stand for one entry, which are none if a flag or a variable outranks it.
fn arguments_for(
    key: &str,
    value: toml::Value,
    given: &ArgMatches,
    folder: &Path,
    files: &mut Vec<PathBuf>,
) -> anyhow::Result<Vec<OsString>> {
    let mut command = <Args as clap::Args>::augment_args(clap::Command::new("serve"));
    command.build();
    let long = key.replace('_', "-").to_lowercase();
    let known = command.get_arguments().find(|option| option.get_long() == Some(&long));
    let Some(option) = known.filter(|_| long != "help") else {
        bail!("`{key}` is no option of `serve`; `autobus serve --help` lists them");
    };
    let source = given.value_source(option.get_id().as_str());
    if matches!(source, Some(ValueSource::CommandLine | ValueSource::EnvVariable)) {
        return Ok(Vec::new());
    }
    let values = match value {
        toml::Value::Array(values) => values,
        value => vec![value],
    };
    let mut arguments = Vec::new();
    for mut value in values {
        if value.is_table() {
            let text: Text = value
                .try_into()
                .map_err(|error: toml::de::Error| anyhow!("{}", error.message()))?;
            value = text.read(folder, files)?.into();
        }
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
    Ok(arguments)
}
