//! `azure fetch`, and a backtest of what it saved. No server runs.

use std::fs;
use std::sync::Arc;

use serde_json::json;

use super::assert_says;
use super::stand_in::{Namespace, StandIn};
use crate::harness::Serve;

/// The units that were saved, each once for as long as it lasted.
fn sizes(folder: &Serve) -> Vec<String> {
    let csv = fs::read_to_string(folder.path("past/metrics.csv")).unwrap();
    let units = |row: &str| row.split(',').nth(2).unwrap().to_owned();
    let mut sizes: Vec<_> = csv.lines().skip(1).map(units).collect();
    sizes.dedup();
    sizes
}

#[test]
fn what_is_fetched_can_be_backtested_as_it_is() {
    let azure = StandIn::start();
    let mut orders = Namespace { units: 4, scaled: Some((600, 2)), ..Namespace::orders() };
    // A gap of ten minutes, and a rule on a counter that is idle and so gives nothing.
    (orders.age, orders.cpu) = (2 * 1_440, |ago| (!(100..110).contains(&ago)).then_some(10.0));
    let rules = &mut orders.setting.as_mut().unwrap()["properties"]["profiles"][0]["rules"];
    let mut throttled = rules[0].clone();
    throttled["metricTrigger"]["metricName"] = json!("ThrottledRequests");
    throttled["metricTrigger"]["dimensions"] =
        json!([{"DimensionName": "EntityName", "Operator": "Equals", "Values": ["new", "old"]}]);
    rules.as_array_mut().unwrap().push(throttled);
    let id = azure.add(orders);

    let folder = azure.serve();
    let fetched = folder.json(&["azure", "fetch", &id, "--out", "past"]);
    assert_eq!(fetched["unitsSource"], "observedCapacity");
    let minutes = fetched["minutes"].as_i64().unwrap();
    assert!((minutes - (2 * 1_440 - 10 - 3)).abs() <= 1, "{minutes}");
    assert_eq!(sizes(&folder), ["2", "4", "", "4"]);
    let csv = fs::read_to_string(folder.path("past/metrics.csv")).unwrap();
    assert_says(csv.lines().next().unwrap(), "NamespaceCpuUsage (Max)");
    assert_eq!(azure.world().writes, []);
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        assert_eq!(fs::metadata(folder.path("past/setting.json")).unwrap().mode() & 0o777, 0o600);
    }

    let next: Vec<_> = fetched["next"].as_str().unwrap().split(' ').skip(1).collect();
    assert_eq!(next[..3], ["backtest", "past/setting.json", "past/metrics.csv"]);
    // It can scale in only if the idle counter reads as zero, and not as missing.
    assert_eq!(folder.json(&next)["policies"]["rules"]["scale_actions"], 1);
}

#[test]
fn past_units_come_from_the_activity_log_or_else_from_the_present() {
    let azure = StandIn::start();
    let bare = Namespace { units: 4, scaled: Some((60, 2)), ..Namespace::new(1, "bare") };
    let id = azure.add(Namespace { failed_scale: Some(90), ..bare });
    let folder = azure.serve();
    let fetch = || folder.run(&["azure", "fetch", &id, "--out", "past", "--days", "1"]);

    let run = fetch();
    assert_says(&run.stderr, "activity log");
    assert_says(&run.stderr, "has no autoscale setting, so past/setting.json is the starter");
    assert_says(run.ok(), "autobus backtest past/setting.json past/metrics.csv");
    assert_eq!(sizes(&folder), ["2", "4"]);
    let header = fs::read_to_string(folder.path("past/metrics.csv")).unwrap();
    for metric in ["NamespaceMemoryUsage", "ThrottledRequests", "IncomingRequests", "Messages"] {
        assert_says(header.lines().next().unwrap(), metric);
    }
    folder.run(&["backtest", "past/setting.json", "past/metrics.csv"]).ok();

    azure.edit(&id, |bare| (bare.scaled, bare.failed_scale) = (None, None));
    assert_says(fetch().stderr, "the present size, back to the namespace's last write");
    assert_eq!(sizes(&folder), ["4"]);

    azure.edit(&id, |bare| bare.cpu = |_| None);
    assert_says(fetch().failed(1), "no CPU metrics of `bare` for the last 1 day");
    assert_eq!(sizes(&folder), ["4"]);
}

#[test]
fn minutes_before_the_last_write_are_left_out_unless_the_user_vouches_for_them() {
    let azure = StandIn::start();
    let id = azure.add(Namespace { units: 8, written: vec![40], ..Namespace::new(1, "bare") });
    let folder = azure.serve();
    let fetch = ["azure", "fetch", &id, "--out", "past"];

    let fetched = folder.json(&fetch);
    assert!(fetched["minutesLeftOut"].as_i64().unwrap().abs_diff(80) <= 1, "{fetched}");
    assert_eq!(sizes(&folder), ["8"]);
    assert_says(folder.run(&fetch).stderr, "give --recorded-units");

    let vouched = folder.json(&[&fetch[..], &["--recorded-units", "2"]].concat());
    assert_eq!(vouched["minutesLeftOut"], 0);
    assert_eq!(sizes(&folder), ["2", "8"]);
    let impossible = folder.run(&[&fetch[..], &["--recorded-units", "3"]].concat());
    assert_says(impossible.failed(2), "cannot have had 3 units");
}

#[test]
fn the_time_after_a_handover_is_not_taken_for_the_size_before_it() {
    let azure = StandIn::start();
    // Its setting was switched off at 4 units. It has been resized twice, and is back at 4.
    let handed_over =
        Namespace { observed_until: 400, written: vec![300, 100], ..Namespace::orders() };
    let id = azure.add(Namespace { units: 4, age: 600, ..handed_over });
    let folder = azure.serve();
    let fetched = folder.json(&["azure", "fetch", &id, "--out", "past", "--days", "1"]);
    assert!(fetched["minutesLeftOut"].as_i64().unwrap().abs_diff(200) <= 1, "{fetched}");
    assert_eq!(sizes(&folder), ["4", "", "4"]);
}

#[test]
fn a_reply_too_large_for_arm_is_asked_for_in_pieces() {
    let azure = StandIn::start();
    let mut orders = Namespace { queues: 80, age: 2_000, ..Namespace::orders() };
    orders.demand = Some(Arc::new(|_| 0.5));
    let rules = &mut orders.setting.as_mut().unwrap()["properties"]["profiles"][0]["rules"];
    rules[0]["metricTrigger"]["metricName"] = json!("ActiveMessages");
    rules[0]["metricTrigger"]["dimensions"] =
        json!([{"DimensionName": "EntityName", "Operator": "NotEquals", "Values": ["0"]}]);
    let id = azure.add(orders);
    let folder = azure.serve();
    folder.run(&["azure", "fetch", &id, "--out", "past", "--days", "1"]).ok();

    let csv = fs::read_to_string(folder.path("past/metrics.csv")).unwrap();
    let mut rows = csv.lines().map(|row| row.split(',').collect::<Vec<_>>());
    let column =
        rows.next().unwrap().iter().position(|it| it.starts_with("ActiveMessages")).unwrap();
    assert_eq!(rows.filter(|row| row[column] != "12").count(), 0);
}
