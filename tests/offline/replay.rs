//! `autobus backtest` and `autobus tune`, on the example that the README uses.

use std::fs;

use serde_json::{Value, json};

use crate::explain::ORDERS;
use crate::{Run, autobus, command};

const HISTORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/orders-synthetic.csv");

#[test]
fn a_backtest_compares_every_policy_with_the_yardsticks() {
    let policies = &autobus(&["backtest", ORDERS, HISTORY, "--format=json"]).json()["policies"];
    for key in ["billed_unit_hours", "overload_minutes", "cost"] {
        assert!(policies["predictive"][key].as_f64() < policies["azure"][key].as_f64(), "{key}");
    }
    insta::assert_snapshot!(
        autobus(&["backtest", ORDERS, HISTORY, "--policy=azure", "--warmup=7d"]).stdout
    );
}

#[test]
fn the_timeline_has_a_row_for_the_start_and_for_each_change() {
    let folder = tempfile::tempdir().unwrap();
    let options =
        ["--policy=rules", "--start-units=8", "--price=2", "--timeline=t.csv", "--report=r.html"];
    let run = Run::of(
        command()
            .current_dir(&folder)
            .args(["backtest", ORDERS, HISTORY, "--format=json"])
            .args(options),
    );
    let figures = &run.json()["policies"]["rules"];
    assert_eq!(figures["cost"], 2.0 * figures["billed_unit_hours"].as_f64().unwrap());

    let timeline = fs::read_to_string(folder.path().join("t.csv")).unwrap();
    assert!(timeline.starts_with("timestamp,units\n2026-09-07T00:00:00Z,8\n"));
    assert_eq!(figures["scale_actions"], timeline.lines().count() - 2);
    let report = fs::read_to_string(folder.path().join("r.html")).unwrap();
    assert!(report.contains("Scale in from 8 to 4 units") && report.contains("plotly.js v"));
}

#[test]
fn what_cannot_be_replayed_is_refused_with_its_cause() {
    for (option, cause) in [
        ("--lag=90s", "the lag must be a whole number of minutes"),
        ("--delay=2", "with its unit"),
        ("--warmup=2w", "nothing is left to score"),
        ("--start-units=3", "cannot have 3 units"),
        ("--recorded-units=3", "cannot have 3 units"),
        ("--price=-1", "write a number"),
    ] {
        let run = autobus(&["backtest", ORDERS, HISTORY, option]);
        assert!(run.status == 2 && run.stderr.contains(cause), "{option}: {}", run.stderr);
    }
}

#[test]
fn a_history_past_the_limit_is_refused() {
    let file = tempfile::NamedTempFile::new().unwrap();
    file.as_file().set_len((256 << 20) + 1).unwrap();
    let run = autobus(&["backtest", ORDERS, file.path().to_str().unwrap()]);
    assert!(run.status == 2 && run.stderr.contains("larger than 256 MiB"), "{}", run.stderr);
}

#[test]
fn tuning_writes_a_setting_that_passes_check_and_keeps_the_rest() {
    let folder = tempfile::tempdir().unwrap();
    let run = |arguments: &[&str]| {
        Run::of(command().current_dir(&folder).args(arguments).arg("--format=json"))
    };
    let read = |path| serde_json::from_slice::<Value>(&fs::read(path).unwrap()).unwrap();
    let mut original = read(ORDERS.into());
    let email = json!({"customEmails": ["ops@example.com"]});
    original["properties"]["notifications"] = json!([{"operation": "Scale", "email": email}]);
    let mut mine = original.clone();
    mine["properties"]["predictiveAutoscalePolicy"] = json!({"scaleMode": "ForecastOnly"});
    fs::write(folder.path().join("mine.json"), mine.to_string()).unwrap();

    assert_eq!(run(&["tune", "mine.json", HISTORY, "--out=./mine.json"]).status, 2);
    let nowhere = run(&["tune", "mine.json", HISTORY, "--out=missing/tuned.json"]);
    assert!(nowhere.stderr.contains("a folder that exists"), "{}", nowhere.stderr);
    let tuning = run(&["tune", "mine.json", HISTORY, "--out=tuned.json"]).json();
    assert_eq!(tuning["improved"], true);
    assert_eq!(run(&["check", "tuned.json"]).status, 0);
    let replayed = run(&["backtest", "tuned.json", HISTORY, "--policy=azure"]).json();
    assert_eq!(replayed["policies"]["azure"], tuning["after"]);

    let mut tuned = read(folder.path().join("tuned.json"));
    tuned["properties"]["profiles"] = original["properties"]["profiles"].clone();
    assert_eq!(tuned, original);
}
