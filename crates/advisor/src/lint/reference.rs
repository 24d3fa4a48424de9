//! The page that documents the checks.

use super::check::Check;
use super::checks::{self, GROUPS};

/// The reference for every check, in Markdown.
pub fn reference() -> String {
    let row = |check: &Check| {
        format!("| [`{0}`](#{0}) | {1} | {2} |\n", check.code, check.severity, check.title)
    };
    let entry = |check: &Check| {
        format!(
            "\n### {}\n\n{} ({}).\n\n{}\n",
            check.code, check.title, check.severity, check.about
        )
    };
    let group = |(name, checks): &(&str, &[Check])| {
        format!("\n## {name}\n{}", checks.iter().map(entry).collect::<String>())
    };
    let (rows, groups): (String, String) =
        (checks::all().map(row).collect(), GROUPS.iter().map(group).collect());
    format!("| Code | Severity | Finds |\n|---|---|---|\n{rows}{groups}")
}
