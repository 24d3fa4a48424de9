//! `azure fetch`, and a backtest of what it saved. No server runs.

use std::fs;

use serde_json::json;

use super::assert_says;
use super::stand_in::{Namespace, StandIn};
use crate::harness::Serve;

/// The units in the first and in the last row that were saved.
fn first_and_last_units(folder: &Serve) -> [String; 2] {
    let csv = fs::read_to_string(folder.path("past/metrics.csv")).unwrap();
    let rows = [csv.lines().nth(1), csv.lines().last()];
    rows.map(|row| row.unwrap().split(',').nth(2).unwrap().to_owned())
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
    assert_eq!(first_and_last_units(&folder), ["2", "4"]);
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
    let id = azure.add(Namespace { units: 4, scaled: Some((60, 2)), ..Namespace::new(1, "bare") });
    let folder = azure.serve();
    let fetch = || folder.run(&["azure", "fetch", &id, "--out", "past", "--days", "1"]);

    let run = fetch();
    assert_says(&run.stderr, "activity log");
    assert_says(&run.stderr, "has no autoscale setting");
    assert_says(run.ok(), "autobus backtest SETTING past/metrics.csv");
    assert_eq!(first_and_last_units(&folder), ["2", "4"]);

    azure.edit(&id, |bare| bare.scaled = None);
    assert_says(fetch().stderr, "the present units are assumed");
    assert_eq!(first_and_last_units(&folder), ["4", "4"]);

    azure.edit(&id, |bare| bare.cpu = |_| None);
    assert_says(fetch().failed(1), "no CPU metrics of `bare` for the last 1 day");
    assert_eq!(first_and_last_units(&folder), ["4", "4"]);
}
