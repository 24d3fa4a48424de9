//! Terraform in and out, and `check` as a gate on a repository.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{FIXTURES, Run, autobus, command};

const CASE: &str = "terraform/service-bus";
const HISTORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/orders-synthetic.csv");

/// Each finding as `code file:line`.
fn places(run: &Run) -> Vec<String> {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let place = |it: &Value| format!("{} {}:{}", text(&it["code"]), text(&it["file"]), it["line"]);
    let report = run.json();
    let files = report["files"].as_array().unwrap();
    files.iter().flat_map(|file| file["findings"].as_array().unwrap()).map(place).collect()
}

fn fixture(path: &str) -> String {
    fs::read_to_string(format!("{FIXTURES}/{path}")).unwrap()
}

/// A folder with the case in `bus/`, and these files besides.
fn repository(files: &[(&str, &str)]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let write = |path: &str, text: &str| {
        let path = folder.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    };
    for name in ["main.tf", "variables.tf", "prod.tfvars"] {
        write(&format!("bus/{name}"), &fixture(&format!("{CASE}/{name}")));
    }
    files.iter().for_each(|(path, text)| write(path, text));
    folder
}

fn run_in(folder: impl AsRef<Path>, arguments: &[&str]) -> Run {
    Run::of(command().current_dir(folder).args(arguments))
}

#[test]
fn findings_point_at_the_literal_in_whichever_file() {
    let folder = repository(&[]);
    for path in ["bus", "bus/main.tf", "bus/variables.tf", "."] {
        let run = run_in(&folder, &["check", path, "--format=json"]);
        let file = &run.json()["files"][0];
        assert_eq!(json!([file["settings"], file["profiles"], file["rules"]]), json!([1, 1, 2]));
        assert_eq!(
            (run.status, places(&run)),
            (1, vec!["capacity-in-template bus/main.tf:14".to_owned()])
        );
    }
    let run = autobus(&["check", CASE, "--parameters", &format!("{CASE}/prod.tfvars")]);
    insta::assert_snapshot!(run.stdout);
}

#[test]
fn files_from_windows_read_the_same() {
    let windows = |name: &str| {
        format!("\u{feff}{}", fixture(&format!("{CASE}/{name}")).replace('\n', "\r\n"))
    };
    let folder = repository(&[
        ("bus/main.tf", &windows("main.tf")),
        (
            "bus/prod.auto.tfvars.json",
            r#"{"environment": "prod",
            "thresholds": {"in": 50}}"#,
        ),
    ]);
    let expected = [
        "capacity-in-template bus/main.tf:14",
        "flapping-thresholds bus/prod.auto.tfvars.json:2",
        "invalid-messaging-units bus/variables.tf:9",
    ];
    assert_eq!(places(&run_in(&folder, &["check", "bus", "--format=json"])), expected);
}

#[test]
fn what_cannot_be_read_or_run_is_refused_with_its_cause() {
    let variables =
        fixture(&format!("{CASE}/variables.tf")).replace("{ default = \"test\" }", "{}");
    let folder = repository(&[
        ("bus/variables.tf", &variables),
        ("plan.out", "PK\u{3}\u{4}"),
        ("bad/main.tf", "resource \"azurerm_monitor_autoscale_setting\" \"a\" {\n  name =\n}"),
    ]);
    for (arguments, cause) in [
        (
            &["explain", "bus"][..],
            "variable `environment` has no value; give it with -p environment=VALUE",
        ),
        (&["explain", "bad"], "bad/main.tf:2:9: this is not valid HCL"),
        (&["check", "bus", "-p", "enviroment=prod"], "did you mean `environment`?"),
        (&["check", "plan.out"], "it is an archive"),
        (&["tune", "bus", HISTORY, "--out", "tuned.yaml"], "end its name in .tf, .bicep or .json"),
        (
            &["tune", "bus", HISTORY, "-p", "environment=a", "--out", "bus/main.tf"],
            "is already an input",
        ),
    ] {
        let run = run_in(&folder, arguments);
        assert!(run.status == 2 && run.stderr.contains(cause), "{arguments:?}: {}", run.stderr);
    }
}

#[test]
fn a_tuned_block_takes_the_place_of_the_old_one() {
    let folder = repository(&[]);
    let run = |arguments: &[&str]| {
        run_in(&folder, &[arguments, &["-p", "maximum_units={test=16}"]].concat())
    };
    let tuning = run(&["tune", "bus", HISTORY, "--out=tuned.tf", "--format=json"]).json();
    let main = fixture(&format!("{CASE}/main.tf"));
    let rest = main.split("resource \"azurerm_monitor").next().unwrap();
    let tuned = fs::read_to_string(folder.path().join("tuned.tf")).unwrap();
    fs::write(folder.path().join("bus/main.tf"), [rest, &tuned].concat()).unwrap();

    let replayed = run(&["backtest", "bus", HISTORY, "--policy=azure", "--format=json"]).json();
    assert_eq!(replayed["policies"]["azure"], tuning["after"]);
    assert!(tuned.contains("metric_resource_id = azurerm_servicebus_namespace.this.id"), "{tuned}");
}

#[test]
fn a_folder_is_searched_and_a_module_is_checked_as_it_is_called() {
    let caller =
        |lines: &str| format!("module \"bus\" {{\n  source = \"../../bus\"\n  {lines}\n}}\n");
    let flapping = fixture("lint/flapping-thresholds.json");
    let folder = repository(&[
        ("envs/prod/main.tf", &caller("thresholds = { in = 60 }")),
        ("envs/test/main.tf", &caller("")),
        ("network/main.tf", "this is not even HCL"),
        ("arm/setting.json", &flapping),
        ("arm/package.json", "{\"name\": \"app\"}"),
        ("arm/spec.json", "{\"definitions\": {\"MetricTrigger\": {}}}"),
        (".terraform/setting.json", &flapping),
        ("node_modules/setting.json", &flapping),
    ]);
    let run = run_in(&folder, &["check", ".", "--format=json"]);
    let report = run.json();
    let paths =
        Vec::from_iter(report["files"].as_array().unwrap().iter().map(|file| &file["path"]));
    assert_eq!(paths, ["arm/setting.json", "envs/prod", "envs/test"]);
    assert!(places(&run).contains(&"flapping-thresholds envs/prod/main.tf:3".to_owned()));
    assert_eq!(run_in(&folder, &["check", "."]).stdout.matches("bus/main.tf:14").count(), 1);

    fs::create_dir(folder.path().join("empty")).unwrap();
    let empty = run_in(&folder, &["check", "empty"]);
    assert_eq!((empty.status, empty.stdout.trim()), (0, "empty: no autoscale setting"));
}

#[test]
fn a_comment_switches_off_one_finding_at_its_place() {
    let main = fixture(&format!("{CASE}/main.tf")).replace(
        "  capacity      ",
        "  # autobus:ignore capacity-in-template We deploy at night.\n  capacity      ",
    );
    let json = fixture("lint/flapping-thresholds.json")
        .replace("\"threshold\"", "/* autobus:ignore flapping-thresholds */ \"threshold\"");
    let values = "environment = \"prod\" # autobus:ignore invalid-messaging-units\nthresholds = { in = 50 } // autobus:ignore flapping-thresholds\n";
    let folder =
        repository(&[("bus/main.tf", &main), ("bus/prod.tfvars", values), ("setting.json", &json)]);
    let quiet = run_in(&folder, &["check", "."]);
    assert!(
        quiet.status == 0 && quiet.stdout.matches(": 1 switched off").count() == 2,
        "{}",
        quiet.stdout
    );
    let run = run_in(&folder, &["check", ".", "--parameters=bus/prod.tfvars", "--format=json"]);
    assert_eq!(places(&run), ["invalid-messaging-units bus/variables.tf:9"]);
}

#[test]
fn a_setting_that_autobus_took_over_may_be_off() {
    let severities = |lines: &str| {
        let main = fixture(&format!("{CASE}/main.tf"))
            .replace("  profile {", &format!("{lines}\n  profile {{"));
        let report = run_in(
            repository(&[("bus/main.tf", &main)]).path(),
            &["check", "bus", "--format=json"],
        )
        .json();
        let findings = report["files"][0]["findings"].as_array().unwrap().iter();
        Value::from_iter(findings.map(|it| json!([it["code"], it["severity"]])))
    };
    assert_eq!(severities("enabled = false"), json!([["not-enabled", "warning"]]));
    assert_eq!(
        severities("enabled = false\ntags = { autobus = \"on\" }"),
        json!([["capacity-in-template", "warning"], ["not-enabled", "note"]])
    );
}

#[test]
fn the_action_annotates_the_lines_and_fails_the_job() {
    let folder = repository(&[(
        "a,b/main.tf",
        "resource \"azurerm_monitor_autoscale_setting\" \"a\" {\n profile {\n name = \"x\\n::error::\"\n }\n}",
    )]);
    let programs = Path::new(env!("CARGO_BIN_EXE_autobus")).parent().unwrap().display();
    let run = Run::of(
        Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/packaging/action/check.sh"))
            .current_dir(&folder)
            .envs([
                ("PATH", &*format!("{programs}:{}", std::env::var("PATH").unwrap())),
                ("INPUT_PATHS", "bus\na,b\n"),
                ("INPUT_PARAMETERS", "bus/prod.tfvars"),
                ("INPUT_IGNORE", "flapping-thresholds,capacity-in-template"),
                ("INPUT_SARIF", "found.sarif"),
            ]),
    );
    assert_eq!(run.status, 1, "{}", run.stderr);
    assert!(
        run.stdout.starts_with("::error file=bus/variables.tf,line=9,col=22,title="),
        "{}",
        run.stdout
    );
    let is_ours = |line: &str| {
        ["::error file=bus/", "::error file=a%2Cb/", "Checked "]
            .iter()
            .any(|it| line.starts_with(it))
    };
    assert!(
        run.stdout.lines().all(is_ours) && run.stdout.contains("x%0A::error::"),
        "{}",
        run.stdout
    );
    let sarif: Value =
        serde_json::from_slice(&fs::read(folder.path().join("found.sarif")).unwrap()).unwrap();
    let location = &sarif["runs"][0]["results"][0]["locations"][0]["physicalLocation"];
    assert_eq!(location["artifactLocation"]["uri"], "bus/variables.tf");
}

#[test]
#[ignore = "second tier: needs Bicep"]
fn bicep_files_in_a_folder_are_compiled_and_a_modules_finding_shows_once() {
    let setting: Value = serde_json::from_str(&fixture("lint/flapping-thresholds.json")).unwrap();
    let module = autobus_arm::autoscale::export::bicep(&(&setting).into());
    let line = module.lines().position(|line| line.trim() == "threshold: 50").unwrap() + 1;
    let folder = repository(&[
        ("bicep/main.bicep", "module scale 'modules/scale.bicep' = { name: 'scale' }\n"),
        ("bicep/modules/scale.bicep", &module),
        ("bicep/other.bicep", "this is not even Bicep"),
    ]);
    let run = Run::of(crate::with_bicep(command().current_dir(&folder)).args([
        "check",
        "bicep",
        "--format=json",
    ]));
    assert_eq!(run.json()["files"].as_array().unwrap().len(), 2);
    assert_eq!(places(&run), [format!("flapping-thresholds bicep/modules/scale.bicep:{line}")]);
}
