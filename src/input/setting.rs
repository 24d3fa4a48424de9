//! The one setting that a command runs.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{anyhow, bail, ensure};
use autobus_arm::ResourceId;
use autobus_arm::autoscale::{self, ErrorKind, Found, Survey};
use autobus_arm::json::{Lookup, Node, Sketch, Span};
use autobus_arm::template::Arguments;
use autobus_arm::words::list;
use autobus_engine::{Ladder, Setting};

use autobus_terraform::{FileFormat, Library, Origin};

use super::{Declared, Parameters, Source, terraform};

/// A file with a setting, and what it takes to get the setting out.
#[derive(clap::Args)]
pub(crate) struct SettingArgs {
    /// A Terraform file, folder, plan or state; Bicep; or an ARM template, a resource or `az` output (- for standard input)
    #[arg(value_name = "SETTING")]
    pub(crate) setting: PathBuf,

    #[command(flatten)]
    parameters: Parameters,

    /// Which setting, if the file has several: its name, its address in Terraform, or its number from 1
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
    origin: Option<FromTerraform>,
}

/// Where in Terraform's code a setting came from.
struct FromTerraform {
    block: Origin,
    /// Every file that was read for it.
    files: Vec<PathBuf>,
}

impl SettingArgs {
    /// Reads the setting to try it out: enabled whatever it says. Notes on standard error say what
    /// is assumed.
    pub(crate) fn load_to_run(&self) -> anyhow::Result<Loaded> {
        let (source, mut found, origin) =
            find(&self.setting, &self.parameters, self.setting_name.as_deref())?;
        found.draft.problems.retain(|problem| {
            !(matches!(problem.kind, ErrorKind::Unknown(_)) && problem.path.ends_with("enabled"))
        });
        let parsed = found.draft.finish_for_replay().map_err(|error| source.refusal(&error))?;
        let mut loaded = Loaded { found, setting: parsed.setting, origin };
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
    /// A setting that came from no file.
    pub(crate) fn new(found: Found, setting: Setting) -> Self {
        Self { found, setting, origin: None }
    }

    /// Reads the one setting in a file, to run it on a namespace.
    pub(crate) fn read_for(
        namespace: &ResourceId,
        path: &Path,
        parameters: &Parameters,
    ) -> anyhow::Result<Self> {
        let (source, mut found, origin) = find(path, parameters, None)?;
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
        Ok(Self { found, setting: parsed.setting, origin })
    }

    /// Every file that was read for it, if it came from Terraform's code.
    pub(crate) fn terraform_files(&self) -> impl Iterator<Item = &PathBuf> {
        self.origin.iter().flat_map(|origin| &origin.files)
    }

    /// Refuses to write to a file that was read: a module has more of them than the one that was named.
    pub(crate) fn ensure_not_input(&self, output: &Path) -> anyhow::Result<()> {
        let Ok(file) = fs::canonicalize(output) else { return Ok(()) };
        let is_input =
            self.terraform_files().any(|it| fs::canonicalize(it).is_ok_and(|it| it == file));
        ensure!(!is_input, "{} is already an input; choose another file", output.display());
        Ok(())
    }

    /// The text of a file for `resource`, which is a new version of this setting.
    pub(crate) fn export(&self, resource: &Node, format: FileFormat) -> anyhow::Result<String> {
        let text =
            autobus_terraform::export(resource, format, self.origin.as_ref().map(|it| &it.block))?;
        if format == FileFormat::Terraform && self.origin.is_some() {
            eprintln!(
                "note: what is written is the setting's own block, to take the old one's place. \
                 Its new rules suit the values that the variables have in this run"
            );
        }
        Ok(text)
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

/// The files that a setting was read from.
enum Files {
    One(Source),
    Terraform(Library),
}

impl Files {
    fn paths(&self) -> Vec<PathBuf> {
        match self {
            Self::One(source) => vec![source.path.clone()],
            Self::Terraform(library) => library.files().iter().map(|it| it.path.clone()).collect(),
        }
    }

    /// An error at a place in them, as editors understand it: `main.tf:12:9: message`.
    fn error(&self, span: Span, message: impl std::fmt::Display) -> anyhow::Error {
        match self {
            Self::One(source) => source.error(span, message),
            Self::Terraform(library) => match library.file(span.file).filter(|_| span.line > 0) {
                Some(file) => {
                    anyhow!("{}:{}:{}: {message}", file.path.display(), span.line, span.column)
                }
                None => anyhow!("{message}"),
            },
        }
    }

    /// Why a setting in this file cannot be run, and what to do.
    fn refusal(&self, error: &autoscale::Error) -> anyhow::Error {
        match &error.kind {
            ErrorKind::Unknown(gap) if let Some(name) = gap.input() => {
                self.error(error.span, format!("{error}; give it with -p {name}=VALUE"))
            }
            _ => self.error(error.span, error),
        }
    }
}

/// The one Service Bus setting in a Terraform module, a plan or a state, as an ARM resource.
pub(crate) fn resource_from_terraform(
    path: &Path,
    parameters: &Parameters,
) -> anyhow::Result<String> {
    let (files, mut survey, _) = survey(path, parameters)?;
    survey.settings.retain(|found| found.ladder != Ladder::Any);
    let (name, count) = (path.display(), survey.settings.len());
    ensure!(
        count <= 1,
        "{name} holds {count} autoscale settings, and a namespace can have only one"
    );
    let found = &survey.settings[choose(&survey, &files, path, None)?];
    found.draft.finish().map_err(|error| files.refusal(&error))?;
    Ok(autoscale::export::json(&found.draft.document))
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
) -> anyhow::Result<(Files, Found, Option<FromTerraform>)> {
    let (files, mut survey, origins) = survey(path, parameters)?;
    let index = choose(&survey, &files, path, name)?;
    let origin =
        origins.into_iter().nth(index).map(|block| FromTerraform { block, files: files.paths() });
    Ok((files, survey.settings.swap_remove(index), origin))
}

fn survey(path: &Path, given: &Parameters) -> anyhow::Result<(Files, Survey, Vec<Origin>)> {
    if terraform::is_terraform(path) { in_module(path, given) } else { in_document(path, given) }
}

fn in_document(path: &Path, given: &Parameters) -> anyhow::Result<(Files, Survey, Vec<Origin>)> {
    let (source, arguments) = (Source::read(path)?, given.arguments()?);
    let mut survey =
        source.survey(&arguments).map_err(|error| source.error(error.span, error.message))?;
    Declared { parameters: survey.parameters.take(), variables: None }.check(given, &arguments)?;
    Ok((Files::One(source), survey, Vec::new()))
}

fn in_module(path: &Path, given: &Parameters) -> anyhow::Result<(Files, Survey, Vec<Origin>)> {
    let mut library = Library::default();
    let (module, file) = terraform::load(&mut library, path)?;
    let file = file.filter(|&file| library.may_declare_settings(module, file));
    let variables = given.variables(&mut library)?;
    let reading = library.read(module, file, &variables);
    let files = Files::Terraform(library);
    let mut reading = reading.map_err(|error| files.error(error.span, error.message))?;
    Declared { parameters: None, variables: reading.survey.parameters.take() }
        .check(given, &Arguments::default())?;
    Ok((files, reading.survey, reading.origins))
}

/// The index of the one setting, or of the one with this name or number.
fn choose(
    survey: &Survey,
    source: &Files,
    path: &Path,
    name: Option<&str>,
) -> anyhow::Result<usize> {
    let (path, settings) = (path.display(), &survey.settings);
    let index = match (name, &survey.remarks[..]) {
        (_, [remark, ..]) if settings.is_empty() => {
            return Err(source
                .error(remark.span, format!("found no autoscale setting: {}", remark.message)));
        }
        _ if settings.is_empty() => bail!("{path} has no autoscale setting"),
        (None, _) => (settings.len() == 1).then_some(0),
        (Some(name), _) => {
            let by_name = settings.iter().position(|found| {
                found.name().is_some_and(|own| own.eq_ignore_ascii_case(name))
                    || found.address.as_deref() == Some(name)
            });
            by_name.or_else(|| (0..settings.len()).find(|index| name.parse() == Ok(index + 1)))
        }
    };
    let Some(index) = index else {
        let names =
            settings.iter().zip(1..).map(|(found, number)| format!("{number} ({})", found.label()));
        bail!("choose one of the settings in {path} with --setting-name: {}", list(names, "or"));
    };
    Ok(index)
}
