//! Reading templates and their parameters from files.

use std::fs;

use serde_json::{Value, json};

use crate::{FIXTURES, Run, autobus, command};

/// The code, line and column of each finding.
fn places(run: &Run) -> Value {
    let findings = run.json()["files"][0]["findings"].take();
    findings
        .as_array()
        .unwrap()
        .iter()
        .map(|finding| json!([finding["code"], finding["line"], finding["column"]]))
        .collect()
}

fn check(arguments: &[&str]) -> Run {
    Run::of(
        command().args(["check", "--format=json", "--ignore=no-scale-out-rule"]).args(arguments),
    )
}

#[test]
fn a_value_on_the_command_line_wins_over_a_file_which_wins_over_the_default() {
    let file = ["parameters/template.json", "--parameters", "parameters/values.json"];
    assert_eq!(
        places(&check(&file[..1])),
        json!([["invalid-messaging-units", 4, 46], ["not-judged", 18, 38]])
    );
    assert_eq!(places(&check(&file)), json!([]));
    assert_eq!(
        places(&check(&[&file[..], &["-p", "MOST=12"]].concat())),
        json!([["invalid-messaging-units", 19, 38]])
    );
}

#[test]
fn a_value_that_no_parameter_takes_is_refused() {
    for (value, message) in [
        ("mots=8", "did you mean `most`?"),
        ("most=many", "must be of type int"),
        ("hunter2", "has no `=`"),
    ] {
        let run = check(&["parameters/template.json", "-p", value]);
        assert_eq!(run.status, 2);
        assert!(run.stderr.contains(message) && !run.stderr.contains("hunter2"), "{}", run.stderr);
    }
}

#[test]
fn running_a_setting_needs_only_the_parameters_that_decide() {
    let text = fs::read_to_string(format!("{FIXTURES}/parameters/template.json")).unwrap();
    let file = tempfile::NamedTempFile::new().unwrap();
    let text = text
        .replace("true", "\"[parameters('on')]\"")
        .replace("\"least\":", "\"on\": {}, \"least\":");
    fs::write(&file, text).unwrap();
    let explain = |value| autobus(&["explain", file.path().to_str().unwrap(), "-p", value]);
    assert!(explain("most=8").stderr.contains("give it with -p least=VALUE"));
    assert_eq!(explain("least=2").status, 0);
}

#[test]
fn a_file_from_powershell_reads_like_any_other() {
    let text = fs::read_to_string(format!("{FIXTURES}/lint/inverted-rule.json")).unwrap();
    let file = tempfile::NamedTempFile::new().unwrap();
    let utf16 = format!("\u{feff}{}", text.replace('\n', "\r\n"))
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect::<Vec<_>>();
    fs::write(&file, utf16).unwrap();
    let piped =
        Run::of(command().args(["check", "-", "--format", "json"]).stdin(file.reopen().unwrap()));
    assert_eq!(places(&piped), places(&check(&["lint/inverted-rule.json"])));
}

#[test]
fn a_file_past_the_limit_is_refused() {
    let file = tempfile::NamedTempFile::new().unwrap();
    file.as_file().set_len(9 << 20).unwrap();
    let run = autobus(&["check", file.path().to_str().unwrap()]);
    assert!(run.status == 2 && run.stderr.contains("MiB"), "{}", run.stderr);
}

#[test]
fn without_bicep_the_error_says_what_to_install() {
    let empty = tempfile::tempdir().unwrap();
    let run = Run::of(
        command()
            .args(["check", "parameters/main.bicep"])
            .envs([("PATH", empty.path()), ("HOME", empty.path())]),
    );
    assert!(run.status == 2 && run.stderr.contains("aka.ms/bicep-install"), "{}", run.stderr);
}

#[test]
#[ignore = "second tier: needs bicep"]
fn findings_in_bicep_point_into_the_bicep_file() {
    let arguments = ["parameters/main.bicep", "--parameters", "parameters/main.bicepparam"];
    let run =
        Run::of(crate::with_bicep(&mut command()).args(["check", "--format=json"]).args(arguments));
    assert_eq!(
        places(&run),
        json!([
            ["capacity-in-template", 9, 15],
            ["invalid-messaging-units", 24, 20],
            ["lag-oscillation", 27, 16]
        ])
    );
}

#[test]
fn an_unset_parameter_is_never_run_as_text() {
    const FILE: &str = "unset-queue-parameter.json";
    let history = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/orders-synthetic.csv");
    let id =
        "/subscriptions/s/resourceGroups/shop/providers/Microsoft.ServiceBus/namespaces/orders";
    let data = tempfile::tempdir().unwrap();
    let data = data.path().to_str().unwrap();
    for arguments in [
        &["explain", FILE][..],
        &["backtest", FILE, history],
        &["azure", "attach", id, "--setting", FILE, "--data", data],
    ] {
        let run = autobus(arguments);
        assert!(run.status == 2 && run.stderr.contains("-p queue=VALUE"), "{}", run.stderr);
    }
    let notes = |arguments: &[&str]| {
        let report = autobus(&[&["check", FILE, "--format=json"], arguments].concat()).json();
        let findings = report["files"][0]["findings"].as_array().unwrap().clone();
        Vec::from_iter(findings.into_iter().filter(|finding| finding["code"] == "not-judged"))
    };
    assert!(notes(&[])[0]["message"].as_str().unwrap().contains("Parameter `queue` has no value"));
    assert!(notes(&["-p", "queue=new"]).is_empty());
}
