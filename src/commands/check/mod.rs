//! `autobus check`: finds the mistakes in settings before they are deployed.

mod bicep;
mod checker;
mod discover;
mod github;
mod place;
mod report;
mod sarif;
mod suppress;
mod text;

use std::collections::HashSet;
use std::path::PathBuf;

use autobus_advisor::lint::{self, Severity};
use autobus_arm::template::Arguments;
use autobus_arm::words::did_you_mean;
use autobus_terraform::{Library, STACK_BYTES, Variables};

use self::checker::Checker;
use self::discover::{Kind, Subject};
use self::report::{File, Report};
use crate::input::{self, Declared, Parameters};
use crate::output::{self, Format, Status};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Folders to search, or files: Terraform, its plan or state as JSON, Bicep, ARM templates, resources
    /// or `az` output (- for standard input)
    #[arg(value_name = "PATH", required_unless_present = "list")]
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

pub(crate) fn run(args: Args, format: Format) -> anyhow::Result<Status> {
    if args.list {
        return list(format).map(|()| Status::Fine);
    }
    let threads = rayon::ThreadPoolBuilder::new().stack_size(STACK_BYTES).build()?;
    let report = threads.install(|| check(&args))?;
    match format {
        Format::Sarif => output::print(&serde_json::to_string_pretty(&sarif::document(&report))?)?,
        Format::Github => output::print(&github::render(&report))?,
        _ => format.print(&report, text::render)?,
    }
    for file in report.files.iter().filter(|file| file.is_unreadable) {
        eprintln!("{}", text::unreadable(file));
    }
    Ok(match report.worst() {
        _ if report.is_unreadable() => Status::Unusable,
        Some(Severity::Warning | Severity::Error) => Status::Refused,
        Some(Severity::Note) | None => Status::Fine,
    })
}

fn check(args: &Args) -> anyhow::Result<Report> {
    let mut library = Library::default();
    let subjects = discover::subjects(&args.files, &mut library);
    let (arguments, variables) = values(&args.parameters, &subjects, &mut library)?;
    let checker = Checker {
        library: &library,
        variables: &variables,
        arguments: &arguments,
        ignored: &args.ignore,
        partitions: args.partitions,
    };
    let mut report = Report { files: Vec::new() };
    let mut fruitful = HashSet::new();
    for (file, subject) in checker.run(&subjects).into_iter().zip(&subjects) {
        let Some(file) = file else { continue };
        fruitful.insert(subject.argument);
        report.files.push(file);
    }
    for (_, folder) in
        args.files.iter().enumerate().filter(|(number, _)| !fruitful.contains(number))
    {
        report.files.push(File { path: folder.display().to_string(), ..File::default() });
    }
    // Where there is no setting, it does not matter what the values were for.
    if !report.is_unreadable() && !fruitful.is_empty() {
        let declared = |is_terraform| {
            let files = report.files.iter().filter(|file| file.is_terraform == is_terraform);
            files.filter_map(|file| file.parameters.clone()).reduce(|mut all, more| {
                all.extend(more);
                all
            })
        };
        Declared { parameters: declared(false), variables: declared(true) }
            .check(&args.parameters, &arguments)?;
    }
    // Freeing every syntax tree takes a good part of the time, and the process is about to end.
    std::mem::forget(library);
    Ok(report)
}

/// The values for templates and for Terraform. Where there are both, each gets its own kind of file.
fn values(
    given: &Parameters,
    subjects: &[Subject],
    library: &mut Library,
) -> anyhow::Result<(Arguments, Variables)> {
    let has_documents = subjects.iter().any(|it| matches!(it.kind, Kind::Document));
    let has_modules = subjects.iter().any(|it| matches!(it.kind, Kind::Module(..)));
    Ok(match (has_documents, has_modules) {
        (true, true) => {
            (given.without("tfvars").arguments()?, given.without("bicepparam").variables(library)?)
        }
        (true, false) => (given.arguments()?, Variables::default()),
        (false, _) => (Arguments::default(), given.variables(library)?),
    })
}

fn list(format: Format) -> anyhow::Result<()> {
    let entry = |check: &lint::Check| serde_json::json!({"code": check.code, "severity": check.severity, "title": check.title, "about": check.about});
    let line =
        |check: &lint::Check| format!("{:<29}{:<9}{}\n", check.code, check.severity, check.title);
    let document = serde_json::json!({"checks": lint::checks().map(entry).collect::<Vec<_>>()});
    format.print(&document, |_| lint::checks().map(line).collect())
}
