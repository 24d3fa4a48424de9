//! `autobus check`.

use std::collections::BTreeMap;
use std::fs;

use serde_json::{Value, json};

use crate::{FIXTURES, SHARED, autobus};

fn expectations(folder: &str) -> BTreeMap<String, Value> {
    serde_json::from_str(&fs::read_to_string(format!("{folder}/expected.json")).unwrap()).unwrap()
}

#[test]
fn every_lint_case_gives_its_code_and_no_other() {
    let mut transcript = String::new();
    for (name, code) in expectations(&format!("{FIXTURES}/lint")) {
        let path = format!("lint/{name}");
        let run = autobus(&["check", &path, "--format", "json"]);
        let findings = run.json()["files"][0]["findings"].take();
        let serious =
            findings.as_array().unwrap().iter().filter(|finding| finding["severity"] != "note");
        let mut codes: Vec<_> = serious.map(|finding| &finding["code"]).collect();
        codes.dedup();
        assert_eq!(codes, Vec::from_iter(Some(&code).filter(|code| !code.is_null())), "{name}");
        assert_eq!(run.status, i32::from(!code.is_null()), "{name}");
        transcript += &(autobus(&["check", &path]).stdout + "\n");
    }
    insta::assert_snapshot!(transcript);
}

#[test]
fn the_fixes_in_sarif_mend_their_cases() {
    let folder = tempfile::tempdir().unwrap();
    let mut mended = 0;
    for name in expectations(&format!("{FIXTURES}/lint")).keys() {
        let mut sarif = autobus(&["check", &format!("lint/{name}"), "--format", "sarif"]).json();
        let results = sarif["runs"][0]["results"].take();
        let text = fs::read_to_string(format!("{FIXTURES}/lint/{name}")).unwrap();
        let mut lines: Vec<_> = text.lines().map(str::to_owned).collect();
        let fixes = results
            .as_array()
            .unwrap()
            .iter()
            .filter_map(|result| result.pointer("/fixes/0/artifactChanges/0/replacements/0"));
        for fix in fixes.clone() {
            let [line, start, end] = ["startLine", "startColumn", "endColumn"]
                .map(|key| fix["deletedRegion"][key].as_u64().unwrap() as usize - 1);
            lines[line].replace_range(start..end, fix["insertedContent"]["text"].as_str().unwrap());
        }
        if fixes.count() > 0 {
            let path = folder.path().join(name);
            fs::write(&path, lines.join("\n")).unwrap();
            let run = autobus(&["check", path.to_str().unwrap()]);
            assert_eq!(run.status, 0, "{}", run.stdout);
            mended += 1;
        }
    }
    assert_eq!(mended, 11);
}

#[test]
fn a_finding_can_be_switched_off_by_its_code() {
    assert_eq!(
        autobus(&["check", "lint/not-enabled.json", "--ignore", "short-window,not-enabled"]).status,
        0
    );
    let slip = autobus(&["check", "lint/not-enabled.json", "--ignore", "not-enable"]);
    assert_eq!(slip.status, 2);
    assert!(slip.stderr.contains("did you mean `not-enabled`?"), "{}", slip.stderr);
}

#[test]
fn an_unreadable_file_does_not_hide_the_others() {
    let run = autobus(&["check", "absent.json", "lint/clean-sale-event.json", "--format", "json"]);
    let files = run.json()["files"].take();
    assert_eq!((run.status, &files[0]["findings"][0]["code"]), (2, &json!("unreadable-file")));
    assert_eq!(
        files[1],
        json!({"path": "lint/clean-sale-event.json", "settings": 1, "profiles": 2, "rules": 5, "findings": []})
    );
    assert!(run.stderr.contains("absent.json"));
}

#[test]
fn the_reference_page_is_built_from_the_checks() {
    const MARK: &str =
        "<!-- Built from the checks: UPDATE_DOCS=1 cargo test --test offline -->\n\n";
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/checks.md");
    let page = fs::read_to_string(path).unwrap();
    let built =
        format!("{}{MARK}{}", page.split(MARK).next().unwrap(), autobus_advisor::lint::reference());
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(path, &built).unwrap();
    } else {
        assert!(page == built, "docs/checks.md is out of date; run this test with UPDATE_DOCS=1");
    }
}

#[test]
#[ignore = "second tier: needs ../shared"]
fn the_corpus_is_read_with_no_parameters() {
    let expected = expectations(&format!("{SHARED}/corpus"));
    assert_eq!(expected.len(), 55);
    for (name, counts) in expected {
        let file = autobus(&["check", &format!("{SHARED}/corpus/{name}"), "--format", "json"])
            .json()["files"][0]
            .take();
        for key in ["settings", "profiles", "rules"] {
            assert_eq!(file[key], counts[key], "{key} of {name}");
        }
        assert!(
            file["findings"]
                .as_array()
                .unwrap()
                .iter()
                .all(|finding| finding["severity"] != "error"),
            "{file:#}"
        );
    }
}
