//! Findings as SARIF 2.1.0, which code scanning shows beside the lines of a pull request.

use autobus_advisor::lint;
use serde_json::{Value, json};

use super::report::{Located, Report};

pub(super) fn document(report: &Report) -> Value {
    let rule = |check: &lint::Check| {
        json!({
            "id": check.code,
            "shortDescription": {"text": check.title},
            "fullDescription": {"text": check.about},
            "help": {"text": check.about, "markdown": check.about},
            "defaultConfiguration": {"level": check.severity},
        })
    };
    let results = report.distinct().map(|(_, located)| result(located));
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {
                "name": "autobus",
                "version": env!("CARGO_PKG_VERSION"),
                "rules": lint::checks().map(rule).collect::<Value>(),
            }},
            "columnKind": "unicodeCodePoints",
            "results": results.collect::<Value>(),
        }],
    })
}

fn result(Located { finding, place }: &Located) -> Value {
    let artifact = json!({"uri": uri(&place.file)});
    let width = place.excerpt[place.marked.clone()].chars().count();
    let region = json!({"startLine": place.line, "startColumn": place.column, "endColumn": place.column + width});
    let mut result = json!({
        "ruleId": finding.code,
        "level": finding.severity,
        "message": {"text": finding.message},
        "locations": [{"physicalLocation": {"artifactLocation": artifact, "region": region}}],
    });
    if let Some(replacement) = &place.replacement {
        result["fixes"] = json!([{
            "description": {"text": format!("Write {replacement}")},
            "artifactChanges": [{
                "artifactLocation": artifact,
                "replacements": [{"deletedRegion": region, "insertedContent": {"text": replacement}}],
            }],
        }]);
    }
    result
}

/// A path as a URI: relative if the path is, so that it resolves in the repository.
fn uri(path: &str) -> String {
    if let Ok(url) = url::Url::from_file_path(path) {
        return url.into();
    }
    let segments = path.split(std::path::is_separator).filter(|segment| *segment != ".");
    let encode = |segment: &str| {
        url::form_urlencoded::byte_serialize(segment.as_bytes())
            .collect::<String>()
            .replace('+', "%20")
    };
    segments.map(encode).collect::<Vec<_>>().join("/")
}
