//! What `check` has found, as its JSON has it.

use std::collections::HashSet;

use autobus_advisor::lint::{Finding, Severity};
use autobus_arm::template::Parameter;
use serde::Serialize;

use super::place::Place;

#[derive(Serialize)]
pub(super) struct Report {
    pub(super) files: Vec<File>,
}

/// A file, or the folder of a Terraform module.
#[derive(Default, Serialize)]
pub(super) struct File {
    pub(super) path: String,
    pub(super) settings: usize,
    pub(super) profiles: usize,
    pub(super) rules: usize,
    pub(super) findings: Vec<Located>,
    /// The findings that a comment has switched off.
    #[serde(serialize_with = "count", skip_serializing_if = "Vec::is_empty")]
    pub(super) suppressed: Vec<Finding>,
    #[serde(skip)]
    pub(super) is_unreadable: bool,
    #[serde(skip)]
    pub(super) is_terraform: bool,
    /// What it takes values for, if it is a template or a module.
    #[serde(skip)]
    pub(super) parameters: Option<Vec<Parameter>>,
}

fn count<S: serde::Serializer>(findings: &[Finding], serializer: S) -> Result<S::Ok, S::Error> {
    findings.len().serialize(serializer)
}

/// A finding with its place in the user's files.
pub(super) struct Located {
    pub(super) finding: Finding,
    pub(super) place: Place,
}

impl Serialize for Located {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { finding, place } = self;
        let document = serde_json::json!({
            "code": finding.code,
            "severity": finding.severity,
            "message": finding.message,
            "file": place.file,
            "line": place.line,
            "column": place.column,
            "property": finding.path,
            "replacement": place.replacement,
        });
        document.serialize(serializer)
    }
}

impl Report {
    pub(super) fn is_unreadable(&self) -> bool {
        self.files.iter().any(|file| file.is_unreadable)
    }

    pub(super) fn worst(&self) -> Option<Severity> {
        self.files.iter().flat_map(|file| &file.findings).map(|it| it.finding.severity).max()
    }

    /// Each finding once, though several modules may call the one that it is in.
    pub(super) fn distinct(&self) -> impl Iterator<Item = (&File, &Located)> {
        let mut seen = HashSet::new();
        let all = self.files.iter().flat_map(|file| file.findings.iter().map(move |it| (file, it)));
        all.filter(move |(_, Located { finding, place })| {
            seen.insert((&place.file, place.line, place.column, &finding.message))
        })
    }
}
