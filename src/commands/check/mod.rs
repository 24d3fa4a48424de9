//! `autobus check`: finds the mistakes in settings before they are deployed.

mod bicep;
mod place;
mod sarif;
mod text;

use std::path::{Path, PathBuf};

use autobus_advisor::lint::{self, Finding, Severity};
use autobus_arm::autoscale::{self, Survey};
use autobus_arm::json::Span;
use autobus_arm::template::{Arguments, Parameter};
use autobus_arm::words::did_you_mean;
use serde::Serialize;

use self::place::Place;
use crate::input::{self, Parameters, Source};
use crate::output::{self, Format, Status};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Templates, resources, list replies, `az` output or bare properties (JSON or Bicep; - for standard input)
    #[arg(value_name = "FILE", required_unless_present = "list")]
    files: Vec<PathBuf>,

    #[command(flatten)]
    parameters: Parameters,

    /// Switch off the checks with these codes
    #[arg(long, aliases = ["allow", "disable"], value_name = "CODE,...", value_delimiter = ',', value_parser = code)]
    ignore: Vec<&'static str>,

    /// The partitions of a namespace that is not in the file, which multiply its sizes
    #[arg(long, value_name = "N", value_parser = input::partitions)]
    partitions: Option<u8>,

    /// List the checks
    #[arg(long, conflicts_with = "files")]
    list: bool,
}

fn code(text: &str) -> Result<&'static str, String> {
    let codes = || lint::checks().map(|check| check.code);
    let found = codes().find(|code| code.eq_ignore_ascii_case(text.trim()));
    found.ok_or_else(|| {
        format!(
            "no check has this code (`autobus check --list` shows them){}",
            did_you_mean(text, codes())
        )
    })
}

#[derive(Serialize)]
struct Report {
    files: Vec<File>,
}

#[derive(Default, Serialize)]
struct File {
    path: String,
    settings: usize,
    profiles: usize,
    rules: usize,
    findings: Vec<Located>,
    #[serde(skip)]
    is_unreadable: bool,
    #[serde(skip)]
    parameters: Option<Vec<Parameter>>,
}

/// A finding with its place in the user's file.
struct Located {
    finding: Finding,
    place: Place,
}

impl Serialize for Located {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { finding, place } = self;
        let document = serde_json::json!({
            "code": finding.code,
            "severity": finding.severity,
            "message": finding.message,
            "line": place.line,
            "column": place.column,
            "property": finding.path,
            "replacement": place.replacement,
        });
        document.serialize(serializer)
    }
}

pub(crate) fn run(args: Args, format: Format) -> anyhow::Result<Status> {
    if args.list {
        return list(format).map(|()| Status::Fine);
    }
    let arguments = args.parameters.arguments()?;
    let report =
        Report { files: args.files.iter().map(|path| check(path, &arguments, &args)).collect() };
    let is_unreadable = report.files.iter().any(|file| file.is_unreadable);
    if !is_unreadable {
        let declared = report
            .files
            .iter()
            .filter_map(|file| file.parameters.clone())
            .reduce(|all, more| [all, more].concat());
        input::check_names(&arguments, declared.as_deref())?;
    }
    match format {
        Format::Sarif => output::print(&serde_json::to_string_pretty(&sarif::document(&report))?)?,
        _ => format.print(&report, text::render)?,
    }
    for file in report.files.iter().filter(|file| file.is_unreadable) {
        eprintln!("{}", text::unreadable(file));
    }
    let worst = report
        .files
        .iter()
        .flat_map(|file| &file.findings)
        .map(|located| located.finding.severity)
        .max();
    Ok(match worst {
        _ if is_unreadable => Status::Unusable,
        Some(Severity::Warning | Severity::Error) => Status::Refused,
        Some(Severity::Note) | None => Status::Fine,
    })
}

fn check(path: &Path, arguments: &Arguments, args: &Args) -> File {
    let file = File { path: path.display().to_string(), ..File::default() };
    let source = match Source::read(path) {
        Ok(source) => source,
        Err(error) => {
            let finding = Finding::unreadable(Span::default(), &format!("{error:#}"));
            return File {
                findings: vec![Located { finding, place: Place::top() }],
                is_unreadable: true,
                ..file
            };
        }
    };
    let mut survey: Survey = match autoscale::find(&source.text, arguments) {
        Ok(survey) => survey,
        Err(error) => {
            let findings =
                place::locate(&source, vec![Finding::unreadable(error.span, &error.message)]);
            return File { findings, is_unreadable: true, ..file };
        }
    };
    if let Some(partitions) = args.partitions {
        survey
            .settings
            .iter_mut()
            .filter(|found| found.namespace.is_none())
            .for_each(|found| found.set_partitions(partitions));
    }
    let mut findings = lint::check_all(&survey);
    findings.retain(|finding| !args.ignore.contains(&finding.code));
    let (profiles, rules) = survey
        .settings
        .iter()
        .map(|found| found.draft.counts())
        .fold((0, 0), |sum, more| (sum.0 + more.0, sum.1 + more.1));
    File {
        settings: survey.settings.len(),
        profiles,
        rules,
        findings: place::locate(&source, findings),
        parameters: survey.parameters,
        ..file
    }
}

fn list(format: Format) -> anyhow::Result<()> {
    let entry = |check: &lint::Check| serde_json::json!({"code": check.code, "severity": check.severity, "title": check.title, "about": check.about});
    let line =
        |check: &lint::Check| format!("{:<29}{:<9}{}\n", check.code, check.severity, check.title);
    let document = serde_json::json!({"checks": lint::checks().map(entry).collect::<Vec<_>>()});
    format.print(&document, |_| lint::checks().map(line).collect())
}
