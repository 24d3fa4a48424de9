//! `autobus rehearse`, which needs no server but runs a real namespace.

use std::fs;

use serde_json::Value;

use crate::documents::{azure_rules, setting};
use crate::harness::Serve;

const ORDERS: &str =
    "/subscriptions/1/resourceGroups/shop/providers/Microsoft.ServiceBus/namespaces/orders";

/// A setting from 1 to 2 units, and a synthetic hour: quiet until 00:40, and then far above 2 units.
fn folder() -> Serve {
    let folder = Serve::new();
    folder.write("setting.json", setting("autoscale", ORDERS, [1, 2], &azure_rules(ORDERS)));
    let row =
        |minute| format!("2030-01-01T00:{minute:02}:00Z,{}\n", if minute < 40 { 0.1 } else { 5.0 });
    folder.write("load.csv", format!("timestamp,demand\n{}", (0..60).map(row).collect::<String>()));
    fs::create_dir(folder.path("tmp")).unwrap();
    let temporary = folder.path("tmp");
    folder.env("TMPDIR", temporary)
}

#[test]
fn a_surge_overloads_the_real_broker_and_scales_it_out_as_the_backtest_says() {
    let folder = folder();
    // Small units, so that the surge fits on a machine that runs other tests too.
    let line = "rehearse setting.json load.csv --from 2030-01-01T00:38Z --for 14m --lag 1m \
                --delay 1m --unit-cores 0.01 --report report.html --timeline units.csv";
    let rehearsal = folder.json(&line.split_whitespace().collect::<Vec<_>>());

    let minutes = rehearsal["minutes"].as_array().unwrap();
    assert_eq!((minutes.len(), &minutes[0]["time"]), (14, &"2030-01-01T00:38:00Z".into()));
    assert_eq!((&minutes[0]["units"], &minutes[13]["units"]), (&1.into(), &2.into()));
    assert!(rehearsal["messages"].as_u64().unwrap() > 100, "{rehearsal:#}");
    let figure = |run: &str, name: &str| Value::as_f64(&rehearsal[run][name]).unwrap();
    assert_eq!(
        [figure("measured", "billed_unit_hours"), figure("simulated", "billed_unit_hours")],
        [2.0; 2]
    );
    assert_eq!(figure("simulated", "overload_minutes"), 12.0);
    assert!(figure("measured", "overload_minutes") >= 6.0, "{rehearsal:#}");

    let read = |name| fs::read_to_string(folder.path(name)).unwrap();
    assert!(read("report.html").contains("On a real broker, the rules policy cost $1.86"));
    assert!(read("units.csv").ends_with(",2\n"));
    assert_eq!(fs::read_dir(folder.path("tmp")).unwrap().count(), 0);
}

#[test]
fn what_cannot_be_played_is_refused_before_a_broker_starts() {
    let folder = folder();
    folder.write("gap.csv", "timestamp,demand\n2030-01-01T00:00Z,1\n2030-01-01T00:01Z,1\n2030-01-01T00:02Z,1\n2030-01-01T00:50Z,1\n");
    for (line, cause) in [
        ("load.csv --speed 7", "divides"),
        ("load.csv --speed 0", "divides"),
        ("load.csv --for 30s", "at least a minute"),
        ("load.csv --unit-cores 1", "0.0625"),
        ("load.csv --from 2030-01-01T01:00Z", "outside the history"),
        ("load.csv --warmup 2h", "nothing is left"),
        ("gap.csv --from 2030-01-01T00:20Z --for 10m", "no load to play"),
    ] {
        let arguments: Vec<_> =
            ["rehearse", "setting.json"].into_iter().chain(line.split(' ')).collect();
        let refusal = folder.run(&arguments).failed(2);
        assert!(refusal.contains(cause) && !refusal.contains("Measuring"), "{line}: {refusal}");
    }
}
