//! What to check, from the files and folders that were named.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::Context;
use autobus_arm::json;
use autobus_terraform::{FileId, Library, ModuleId};
use rayon::prelude::*;

use crate::input::{has_extension, read_text, terraform};

/// Folders that hold what was fetched or built, and not what the user wrote. Hidden ones are skipped too.
const NOT_SOURCES: [&str; 4] = ["node_modules", "target", "bin", "obj"];

/// One thing to check, which gets a line of its own in the summary.
pub(super) struct Subject {
    pub(super) path: PathBuf,
    pub(super) kind: Kind,
    /// The number of the path on the command line that led to it.
    pub(super) argument: usize,
    /// Whether it was found in a folder, and not named itself.
    pub(super) was_found: bool,
}

pub(super) enum Kind {
    /// JSON or Bicep.
    Document,
    /// A Terraform module, or what one of its files declares.
    Module(ModuleId, Option<FileId>),
    Unreadable(anyhow::Error),
}

/// The subjects for the paths on the command line, in their order. Terraform goes into `library`.
pub(super) fn subjects(paths: &[PathBuf], library: &mut Library) -> Vec<Subject> {
    let mut subjects = Vec::new();
    for (argument, path) in paths.iter().enumerate() {
        let named = |kind| Subject { path: path.clone(), kind, argument, was_found: false };
        if path.is_dir() {
            match in_folder(path, library) {
                Ok(found) => subjects.extend(found.into_iter().map(|(path, kind)| Subject {
                    path,
                    kind,
                    argument,
                    was_found: true,
                })),
                Err(error) => subjects.push(named(Kind::Unreadable(error))),
            }
        } else if terraform::is_terraform(path) {
            subjects.push(named(module(library, path)));
        } else {
            subjects.push(named(Kind::Document));
        }
    }
    widen_lone_files(&mut subjects, library);
    subjects
}

fn module(library: &mut Library, path: &Path) -> Kind {
    match terraform::load(library, path) {
        Ok((module, file)) => Kind::Module(module, file),
        Err(error) => Kind::Unreadable(error),
    }
}

/// Somebody who names only `variables.tf` wants to know what it does to the setting beside it. So if no
/// named file of a module may have a setting, the first of them stands for the whole module.
fn widen_lone_files(subjects: &mut [Subject], library: &Library) {
    let mut covered = HashSet::new();
    for subject in subjects.iter() {
        if let Kind::Module(module, file) = subject.kind
            && file.is_none_or(|file| library.may_declare_settings(module, file))
        {
            covered.insert(module);
        }
    }
    for subject in subjects {
        if let Kind::Module(module, file) = &mut subject.kind
            && library.may_hold_settings(*module)
            && covered.insert(*module)
        {
            *file = None;
        }
    }
}

/// Whatever in a folder and below it may have a setting, in the order of the paths.
fn in_folder(root: &Path, library: &mut Library) -> anyhow::Result<Vec<(PathBuf, Kind)>> {
    let files = files_below(root)?;
    let mut modules: Vec<_> = files
        .iter()
        .filter(|path| has_extension(path, "tf"))
        .filter_map(|path| path.parent())
        .collect();
    modules.sort();
    modules.dedup();
    let mut found = Vec::new();
    for folder in modules {
        let folder = if folder == Path::new("") { Path::new(".") } else { folder };
        match module(library, folder) {
            Kind::Module(module, _) if !library.may_hold_settings(module) && folder != root => {}
            kind => found.push((folder.to_owned(), kind)),
        }
    }
    let documents = json_with_settings(&files).into_iter().chain(bicep_with_settings(&files));
    found.extend(documents.map(|path| (path.clone(), Kind::Document)));
    found.sort_by(|one, other| one.0.cmp(&other.0));
    Ok(found)
}

/// Links to folders are not followed, so there is no circle to run in.
fn files_below(root: &Path) -> anyhow::Result<Vec<PathBuf>> {
    let (mut files, mut folders) = (Vec::new(), vec![root.to_owned()]);
    while let Some(folder) = folders.pop() {
        let entries = fs::read_dir(&folder).and_then(Iterator::collect::<io::Result<Vec<_>>>);
        for entry in entries.with_context(|| format!("cannot read {}", folder.display()))? {
            let name = entry.file_name();
            let path = if folder == Path::new(".") { name.clone().into() } else { entry.path() };
            if name.as_encoded_bytes().starts_with(b".") {
                continue;
            }
            if !entry.file_type()?.is_dir() {
                files.push(path);
            } else if !NOT_SOURCES.iter().any(|skipped| name == *skipped) {
                folders.push(path);
            }
        }
    }
    Ok(files)
}

/// The text of a regular file, in lower case. One that cannot be read is taken to hold no setting.
fn lower_case_text(path: &Path) -> String {
    let text = path.is_file().then(|| read_text(path, json::MAX_BYTES).ok()).flatten();
    text.unwrap_or_default().to_ascii_lowercase()
}

/// Plans, states and what Bicep compiled only repeat their sources, so they are left out.
fn json_with_settings(files: &[PathBuf]) -> Vec<&PathBuf> {
    let has_setting = |path: &&PathBuf| {
        let text = lower_case_text(path);
        let has = |word| text.contains(word);
        let is_derived = has("\"terraform_version\"")
            || has("\"_generator\"") && path.with_extension("bicep").exists();
        (has("/autoscalesettings\"") || has("\"metrictrigger\"")) && !is_derived
    };
    let is_json = |path: &&PathBuf| has_extension(path, "json") || has_extension(path, "jsonc");
    files.par_iter().filter(is_json).filter(has_setting).collect()
}

/// The Bicep files that declare a setting, and those that use one of them as a module.
fn bicep_with_settings(files: &[PathBuf]) -> Vec<&PathBuf> {
    let files = files.par_iter().filter(|path| has_extension(path, "bicep"));
    let texts: Vec<_> =
        files.filter_map(|path| Some((path, read_text(path, json::MAX_BYTES).ok()?))).collect();
    let mut users = HashMap::<PathBuf, Vec<&PathBuf>>::new();
    let mut unexplored = Vec::new();
    for (path, text) in &texts {
        if text.to_ascii_lowercase().contains("/autoscalesettings@") {
            unexplored.push(*path);
        }
        let calls = text.lines().filter(|line| line.starts_with("module "));
        for used in calls.filter_map(|line| line.split('\'').nth(1)) {
            if let Ok(used) = fs::canonicalize(path.with_file_name(used)) {
                users.entry(used).or_default().push(path);
            }
        }
    }
    let mut found = HashSet::new();
    while let Some(path) = unexplored.pop() {
        if found.insert(path) {
            unexplored.extend(
                fs::canonicalize(path).ok().and_then(|it| users.get(&it)).into_iter().flatten(),
            );
        }
    }
    found.into_iter().collect()
}
