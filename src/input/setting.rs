//! The one setting that a command runs.

use std::path::{Path, PathBuf};

use anyhow::bail;
use autobus_arm::ResourceId;
use autobus_arm::autoscale::{self, ErrorKind, Found, Survey};
use autobus_arm::json::{Lookup, Node, Sketch};
use autobus_arm::template::{Arguments, Parameter};
use autobus_arm::words::{did_you_mean, list};
use autobus_engine::{Ladder, Setting};

use super::{Parameters, Source};

/// A file with a setting, and what it takes to get the setting out.
#[derive(clap::Args)]
pub(crate) struct SettingArgs {
    /// A template, a resource, a list reply, `az` output or bare properties (JSON or Bicep; - for standard input)
    #[arg(value_name = "SETTING")]
    pub(crate) setting: PathBuf,

    #[command(flatten)]
    parameters: Parameters,

    /// Which setting, if the file has several: its name, or its number from 1
    #[arg(long, value_name = "NAME")]
    setting_name: Option<String>,

    /// The namespace's partitions, which multiply its sizes, if the file does not say
    #[arg(long, value_name = "N", value_parser = partitions)]
    partitions: Option<u8>,
}

/// A setting that can be run.
pub(crate) struct Loaded {
    /// The setting as found, with its target, its ladder and its JSON.
    pub(crate) found: Found,
    pub(crate) setting: Setting,
}

impl SettingArgs {
    /// Reads the setting to try it out: enabled whatever it says. Notes on standard error say what
    /// is assumed.
    pub(crate) fn load_to_run(&self) -> anyhow::Result<Loaded> {
        let (source, mut found) =
            find(&self.setting, &self.parameters, self.setting_name.as_deref())?;
        found.draft.problems.retain(|problem| {
            !(matches!(problem.kind, ErrorKind::Unknown(_)) && problem.path.ends_with("enabled"))
        });
        let parsed = found.draft.finish_for_replay().map_err(|error| source.refusal(&error))?;
        let mut loaded = Loaded { found, setting: parsed.setting };
        if let Some(partitions) = self.partitions {
            loaded.found.set_partitions(partitions);
        }
        if !std::mem::replace(&mut loaded.setting.enabled, true) {
            eprintln!("note: the setting is not enabled; it is run here as if it were");
        }
        for note in [loaded.target_note(), loaded.sizes_note()].into_iter().flatten() {
            eprintln!("note: {note}");
        }
        Ok(loaded)
    }
}

impl Loaded {
    /// Reads the one setting in a file, to run it on a namespace.
    pub(crate) fn read_for(
        namespace: &ResourceId,
        path: &Path,
        parameters: &Parameters,
    ) -> anyhow::Result<Self> {
        let (source, mut found) = find(path, parameters, None)?;
        found.fill_target(namespace);
        let parsed = found.draft.finish().map_err(|error| source.refusal(&error))?;
        let notifications =
            found.draft.document.at(&format!("{}notifications", found.draft.prefix));
        if let Some(open) = notifications.and_then(Node::first_unknown)
            && let Some(gap) = open.unknown().map(|unknown| &unknown.gap)
        {
            if let Some(name) = gap.input() {
                return Err(source.error(open.span, format!("{gap}; give it with -p {name}=VALUE")));
            }
            eprintln!("note: {gap}, so part of the setting's notifications is left out");
        }
        Ok(Self { found, setting: parsed.setting })
    }

    fn target_note(&self) -> Option<&'static str> {
        let target = self.found.draft.target.as_ref().map(Sketch::is_id);
        Some(match (target, self.found.ladder) {
            (None, Ladder::ServiceBus { .. }) => {
                "the setting has no target; it is taken to be for Service Bus"
            }
            (Some(_), Ladder::ServiceBus { .. }) => return None,
            (Some(true), Ladder::Any) => {
                "the target is not a Service Bus namespace, so any whole number is a size"
            }
            (_, Ladder::Any) => {
                "the target is unknown and the rules do not point to Service Bus, so any whole number is a size"
            }
        })
    }

    fn sizes_note(&self) -> Option<&'static str> {
        let mut capacities = self.setting.profiles.iter().map(|profile| profile.capacity);
        capacities.any(|capacity| capacity.on(self.found.ladder) != capacity).then_some(
            "a profile names a size that the namespace cannot have, which is rounded here; see `autobus check`",
        )
    }
}

impl Source {
    /// Why a setting in this file cannot be run, and what to do.
    fn refusal(&self, error: &autoscale::Error) -> anyhow::Error {
        match &error.kind {
            ErrorKind::Unknown(gap) if let Some(name) = gap.input() => {
                self.error(error.span, format!("{error}; give it with -p {name}=VALUE"))
            }
            _ => self.error(error.span, error),
        }
    }

    /// Finds the settings in the text.
    pub(crate) fn survey(&self, arguments: &Arguments) -> anyhow::Result<Survey> {
        autoscale::find(&self.text, arguments)
            .map_err(|error| self.error(error.span, error.message))
    }
}

/// Refuses a value for a parameter that is not `declared`: a slip there would quietly leave the default
/// in force. Where no template was read, there is nothing to declare.
pub(crate) fn check_names(
    arguments: &Arguments,
    declared: Option<&[Parameter]>,
) -> anyhow::Result<()> {
    let names = || declared.into_iter().flatten().map(|parameter| parameter.name.as_str());
    match (
        arguments.names().find(|given| !names().any(|name| name.eq_ignore_ascii_case(given))),
        declared,
    ) {
        (Some(stray), Some(_)) => bail!(
            "a value is given for `{stray}`, but the template has no such parameter{}",
            did_you_mean(stray, names())
        ),
        (Some(_), None) => eprintln!("note: parameters are not used, since no template was read"),
        (None, _) => {}
    }
    Ok(())
}

/// Parses a count of partitions.
pub(crate) fn partitions(text: &str) -> Result<u8, &'static str> {
    text.parse()
        .ok()
        .filter(|count| [1, 2, 4].contains(count))
        .ok_or("a namespace has 1, 2 or 4 partitions")
}

fn find(
    path: &Path,
    parameters: &Parameters,
    name: Option<&str>,
) -> anyhow::Result<(Source, Found)> {
    let (source, arguments) = (Source::read(path)?, parameters.arguments()?);
    let survey = source.survey(&arguments)?;
    check_names(&arguments, survey.parameters.as_deref())?;
    let found = choose(survey, &source, name)?;
    Ok((source, found))
}

fn choose(mut survey: Survey, source: &Source, name: Option<&str>) -> anyhow::Result<Found> {
    let (path, settings) = (source.path.display(), &survey.settings);
    let index = match (name, &survey.remarks[..]) {
        (_, [remark, ..]) if settings.is_empty() => {
            return Err(source
                .error(remark.span, format!("found no autoscale setting: {}", remark.message)));
        }
        _ if settings.is_empty() => bail!("{path} has no autoscale setting"),
        (None, _) => (settings.len() == 1).then_some(0),
        (Some(name), _) => {
            let by_name = settings
                .iter()
                .position(|found| found.name().is_some_and(|own| own.eq_ignore_ascii_case(name)));
            by_name.or_else(|| (0..settings.len()).find(|index| name.parse() == Ok(index + 1)))
        }
    };
    let Some(index) = index else {
        let names =
            settings.iter().zip(1..).map(|(found, number)| format!("{number} ({})", found.label()));
        bail!("choose one of the settings in {path} with --setting-name: {}", list(names, "or"));
    };
    Ok(survey.settings.swap_remove(index))
}
