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
        ("--throttle-at=120", "a percentage from 0 to 100"),
        ("--idle-cpu=100", "the idle CPU must be below"),
    ] {
        let run = autobus(&["backtest", ORDERS, HISTORY, option]);
        assert!(run.status == 2 && run.stderr.contains(cause), "{option}: {}", run.stderr);
    }
}

#[test]
fn the_model_can_be_changed_and_every_figure_carries_it() {
    let backtest = |more: &[&str]| {
        autobus(&[&["backtest", ORDERS, HISTORY, "--format=json", "--policy=azure"], more].concat())
            .json()
    };
    let (kind, early) = (backtest(&["--stress"]), backtest(&["--throttle-at=85%"]));
    assert_eq!(
        (&kind["baseline"], &early["assumptions"]["throttle_at"]),
        (&json!("azure"), &json!(85.0))
    );
    assert_ne!(kind["policies"], early["policies"]);
    assert_eq!(kind["stress"][0]["policies"], early["policies"]);
    assert_eq!(kind["stress"][1]["policies"], backtest(&["--idle-cpu=15"])["policies"]);
    assert_eq!(kind["stress"][2]["policies"], backtest(&["--backlog"])["policies"]);
}

#[test]
fn a_limit_is_judged_on_the_named_policy_or_else_the_settings_own() {
    let backtest =
        |more: &[&str]| autobus(&[&["backtest", ORDERS, HISTORY, "--format=json"], more].concat());
    let rules = &backtest(&[]).json()["policies"]["rules"];
    let (minutes, cost) = (rules["overload_minutes"].as_u64().unwrap(), &rules["cost"]);
    let exact = [format!("--max-overload={minutes}m"), format!("--max-cost={cost}")];
    assert_eq!(backtest(&[&exact[0], &exact[1]]).status, 0);
    assert_eq!(backtest(&[&exact[0], "--policy=azure"]).status, 1);
    let run = backtest(&[&format!("--max-overload={}m", minutes - 1), "--max-cost=100"]);
    assert_eq!(run.status, 1);
    assert!(run.stderr.contains("the rules policy is overloaded for"), "{}", run.stderr);
    assert!(run.stderr.contains("--max-cost is $100"), "{}", run.stderr);
}

#[test]
#[cfg(unix)]
fn a_tuned_setting_with_a_webhook_is_for_its_owner_alone() {
    use std::os::unix::fs::PermissionsExt;

    let folder = tempfile::tempdir().unwrap();
    let mut setting: Value = serde_json::from_slice(&fs::read(ORDERS).unwrap()).unwrap();
    let webhook = json!({"serviceUri": "https://hooks.example.com/?code=secret"});
    setting["properties"]["notifications"] = json!([{"operation": "Scale", "webhooks": [webhook]}]);
    fs::write(folder.path().join("mine.json"), setting.to_string()).unwrap();
    let out = folder.path().join("tuned.json");
    fs::write(&out, "an earlier one").unwrap();
    fs::set_permissions(&out, fs::Permissions::from_mode(0o644)).unwrap();

    let arguments = ["tune", "mine.json", HISTORY, "--out=tuned.json", "--warmup=11d"];
    assert_eq!(Run::of(command().current_dir(&folder).args(arguments)).status, 0);
    assert!(fs::read_to_string(&out).unwrap().contains("code=secret"));
    assert_eq!(fs::metadata(&out).unwrap().permissions().mode() & 0o777, 0o600);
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
