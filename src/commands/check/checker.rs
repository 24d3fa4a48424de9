//! Checks the subjects, side by side.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::Path;

use autobus_advisor::lint::{self, Finding};
use autobus_arm::autoscale::Survey;
use autobus_arm::json::Span;
use autobus_arm::template::{Arguments, ErrorKind};
use autobus_terraform::{FileId, Library, ModuleId, Variables};
use rayon::prelude::*;

use super::discover::{Kind, Subject};
use super::place::{Place, Text};
use super::report::{File, Located};
use crate::input::Source;

pub(super) struct Checker<'a> {
    pub(super) library: &'a Library,
    pub(super) variables: &'a Variables,
    pub(super) arguments: &'a Arguments,
    pub(super) ignored: &'a [&'a str],
    pub(super) partitions: Option<u8>,
}

/// What checking one subject came to.
#[derive(Default)]
struct Checked {
    /// Nothing, for a file found in a folder that only looked like a setting.
    file: Option<File>,
    /// The Terraform modules that were covered with it.
    modules: BTreeSet<ModuleId>,
}

impl Checker<'_> {
    /// The result for each subject, in order. A module that was found in a folder is checked as its
    /// callers there use it, and by itself only if none of them does.
    pub(super) fn run(&self, subjects: &[Subject]) -> Vec<Option<File>> {
        let found_module = |number: usize| match subjects[number] {
            Subject { kind: Kind::Module(module, _), was_found: true, .. } => Some(module),
            _ => None,
        };
        let mut files: Vec<_> = subjects.iter().map(|_| None).collect();
        let mut waiting: Vec<_> = (0..subjects.len()).collect();
        while !waiting.is_empty() {
            let callers = waiting.iter().filter_map(|&number| found_module(number));
            let called: HashSet<_> = callers.flat_map(|it| self.library.called_by(it)).collect();
            let is_ready =
                |number: &mut usize| found_module(*number).is_none_or(|it| !called.contains(&it));
            let mut ready: Vec<_> = waiting.extract_if(.., is_ready).collect();
            if ready.is_empty() {
                // They call each other in a circle.
                ready.push(waiting.remove(0));
            }
            let results: Vec<_> =
                ready.par_iter().map(|&number| self.check(&subjects[number])).collect();
            let mut covered = BTreeSet::new();
            for (number, Checked { file, modules }) in ready.into_iter().zip(results) {
                files[number] = file;
                covered.extend(modules);
            }
            waiting.retain(|&number| found_module(number).is_none_or(|it| !covered.contains(&it)));
        }
        drop_repeats_of_bicep_modules(&mut files);
        files
    }

    fn check(&self, Subject { path, kind, was_found, .. }: &Subject) -> Checked {
        let mut checked = match kind {
            Kind::Document => {
                Checked { file: self.document(path, *was_found), ..Checked::default() }
            }
            Kind::Module(module, file) => self.module(path, *module, *file),
            Kind::Unreadable(error) => {
                Checked { file: Some(unreadable(path, error)), ..Checked::default() }
            }
        };
        checked.file.take_if(|file| {
            *was_found
                && file.settings == 0
                && file.findings.is_empty()
                && file.suppressed.is_empty()
        });
        checked
    }

    fn document(&self, path: &Path, was_found: bool) -> Option<File> {
        let source = match Source::read(path) {
            Ok(source) => source,
            Err(error) => return Some(unreadable(path, &error)),
        };
        let survey = source.survey(self.arguments);
        let is_something_else = survey.as_ref().is_err_and(|it| it.kind == ErrorKind::Template)
            && !source.text.contains("deploymentTemplate.json");
        if was_found && is_something_else {
            return None;
        }
        let bicep = source.is_compiled.then(|| std::fs::read_to_string(path).unwrap_or_default());
        let survey = survey.map_err(|error| Finding::unreadable(error.span, &error.message));
        Some(self.judge(path, survey, |_| Some(Text::of_source(&source, bicep.as_deref()))))
    }

    fn module(&self, path: &Path, module: ModuleId, file: Option<FileId>) -> Checked {
        let (survey, modules) = match self.library.read(module, file, self.variables) {
            Ok(reading) => (Ok(reading.survey), reading.modules),
            Err(error) => (Err(Finding::unreadable(error.span, &error.message)), BTreeSet::new()),
        };
        let text = |file| self.library.file(file).map(|file| Text::plain(&file.path, &file.text));
        Checked {
            file: Some(File { is_terraform: true, ..self.judge(path, survey, text) }),
            modules,
        }
    }

    /// Runs the checks, and places each finding in the text that its span names.
    fn judge<'a>(
        &self,
        path: &Path,
        survey: Result<Survey, Finding>,
        text: impl Fn(FileId) -> Option<Text<'a>>,
    ) -> File {
        let mut file = File { path: path.display().to_string(), ..File::default() };
        let findings = match survey {
            Ok(mut survey) => {
                for found in &mut survey.settings {
                    if let Some(partitions) = self.partitions.filter(|_| found.namespace.is_none())
                    {
                        found.set_partitions(partitions);
                    }
                    let (profiles, rules) = found.draft.counts();
                    file.settings += 1;
                    file.profiles += profiles;
                    file.rules += rules;
                }
                let mut findings = lint::check_all(&survey);
                findings.retain(|finding| !self.ignored.contains(&finding.code));
                file.parameters = survey.parameters;
                findings
            }
            Err(finding) => {
                file.is_unreadable = true;
                vec![finding]
            }
        };
        let mut texts = HashMap::new();
        for finding in findings {
            let id = finding.span.file;
            let text = texts.entry(id).or_insert_with(|| text(id)).as_ref();
            match text.and_then(|text| Some((text, text.place(&finding)?))) {
                Some((text, place))
                    if text.suppresses(&place, finding.code) && !file.is_unreadable =>
                {
                    file.suppressed.push(finding);
                }
                Some((_, place)) => file.findings.push(Located { finding, place }),
                None => file.findings.push(Located { finding, place: Place::top(path) }),
            }
        }
        file
    }
}

fn unreadable(path: &Path, error: &anyhow::Error) -> File {
    let finding = Finding::unreadable(Span::default(), &format!("{error:#}"));
    File {
        path: path.display().to_string(),
        findings: vec![Located { finding, place: Place::top(path) }],
        is_unreadable: true,
        ..File::default()
    }
}

/// A Bicep file that uses a module has the module's findings too, with no place to show them at. Where
/// the module was checked as well, its own report of them is enough, and its comments decide.
fn drop_repeats_of_bicep_modules(files: &mut [Option<File>]) {
    let is_bicep = |file: &File| file.path.ends_with(".bicep") && !file.is_unreadable;
    let key = |finding: &Finding| (finding.code, finding.path.clone());
    let mut placed = HashSet::new();
    for file in files.iter().flatten().filter(|file| is_bicep(file)) {
        let findings = file.findings.iter().filter(|located| located.place.is_known());
        placed.extend(findings.map(|located| &located.finding).chain(&file.suppressed).map(key));
    }
    for file in files.iter_mut().flatten().filter(|file| is_bicep(file)) {
        file.findings.retain(|it| it.place.is_known() || !placed.contains(&key(&it.finding)));
    }
}
