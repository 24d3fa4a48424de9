//! `azure scan` on an estate of three subscriptions. The loads are synthetic, and no server runs.

use std::collections::HashMap;
use std::fs;
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::assert_says;
use super::stand_in::{Fault, Namespace, StandIn};

const DAY: i64 = 1_440;
/// A unit for a month of 730 hours, at the list price.
const UNIT_MONTH: f64 = 0.928 * 730.0;

fn loaded(subscription: usize, name: &str, units: u32, demand: fn(i64) -> f64) -> Namespace {
    let demand = Some(Arc::new(demand) as _);
    Namespace { units, demand, age: 8 * DAY, ..Namespace::new(subscription, name) }
}

/// From 0 at midnight to 1 at noon, in steps of ten minutes.
fn daily(minute: i64) -> f64 {
    1.0 - ((minute % DAY / 10 * 10 - DAY / 2).abs() as f64) / (DAY / 2) as f64
}

fn estate() -> StandIn {
    let azure = StandIn::start();
    azure.add(loaded(1, "fixed", 8, |minute| 2.25 + daily(minute)));
    azure.add(Namespace { queues: 2_500, ..loaded(1, "crowded", 8, |_| 0.9) });
    azure.add(Namespace { tier: "Standard", ..Namespace::new(1, "standard") });

    let mut autoscaled =
        loaded(2, "autoscaled", 8, |minute| 0.3 + 5.0 * daily(minute).powi(3)).handed_over();
    autoscaled.enable(true);
    autoscaled.scaled = Some((DAY, 16));
    autoscaled.setting.as_mut().unwrap()["properties"]["profiles"][0]["rules"][1]["metricTrigger"]
        ["threshold"] = 60.into();
    azure.add(autoscaled);
    azure.add(Namespace { partitions: 4, ..loaded(2, "partitioned", 16, |_| 2.0) });

    azure.add(loaded(3, "idle", 1, |_| 0.005));
    let throttled = loaded(3, "throttled", 4, |minute| if minute % 60 < 20 { 1.8 } else { 1.0 });
    azure.add(Namespace { throttles_above: 1.5, ..throttled });
    azure.add(Namespace { forbidden: true, ..loaded(3, "forbidden", 2, |_| 1.0) });
    azure.add(Namespace { geo_role: Some("Secondary"), ..loaded(3, "standby", 4, |_| 0.02) });
    azure
}

fn by_name(scan: &Value) -> HashMap<&str, &Value> {
    let rows = scan["namespaces"].as_array().unwrap().iter();
    rows.map(|row| (row["name"].as_str().unwrap(), row)).collect()
}

fn flags(row: &Value) -> Vec<&str> {
    row["flags"].as_array().unwrap().iter().map(|flag| flag["kind"].as_str().unwrap()).collect()
}

#[track_caller]
fn assert_near(figure: &Value, expected: f64, share: f64) {
    assert!(
        (figure.as_f64().unwrap() - expected).abs() <= share * expected + 0.01,
        "{figure} is not {expected}"
    );
}

#[test]
fn the_totals_agree_with_a_calculation_by_hand_and_a_second_scan_reuses_the_files() {
    let azure = estate();
    azure.world().page = 2;
    let folder = azure.serve();
    let command =
        ["azure", "scan", "--days=4", "--out=kept", "--report=page.html", "--csv=table.csv"];
    let scan = folder.json(&command);
    let rows = by_name(&scan);
    assert_eq!(rows.len(), 8);

    // Three days at 16 units and one at 8. Its advice is checked by a backtest of the files.
    let autoscaled = rows["autoscaled"];
    assert_near(&autoscaled["monthly_cost"], 14.0 * UNIT_MONTH, 0.01);
    let kept = "kept/00000000-0000-0000-0000-000000000002/autoscaled";
    let backtest = |setting: &str| {
        folder.json(&["backtest", &format!("{kept}/{setting}"), &format!("{kept}/metrics.csv")])
    };
    let monthly = |backtest: &Value, policy: &str| {
        let bill = |figures: &Value| figures["cost"].as_f64().unwrap();
        bill(&backtest["policies"][policy]) / bill(&backtest["recorded"])
            * autoscaled["monthly_cost"].as_f64().unwrap()
    };
    let options = &autoscaled["options"];
    assert_near(
        &options["autobus"]["monthly_cost"],
        monthly(&backtest("setting.json"), "predictive"),
        0.001,
    );
    assert_near(&options["azure"]["monthly_cost"], monthly(&backtest("tuned.json"), "azure"), 0.1);
    let kind = autoscaled["advice"]["kind"].as_str().unwrap();
    assert!(["azure", "autobus"].contains(&kind), "{autoscaled}");
    assert!(autoscaled["advice"]["overload_minutes"].as_u64().unwrap() <= 3);
    assert!(flags(autoscaled).contains(&"setting"), "{autoscaled}");

    let (mut cost, mut after) = (
        autoscaled["monthly_cost"].as_f64().unwrap(),
        options[kind]["monthly_cost"].as_f64().unwrap(),
    );
    for (name, today, advised, kind, flag) in [
        ("fixed", 8.0, 4.0, "fixed", None),
        ("crowded", 8.0, 4.0, "fixed", None),
        ("partitioned", 16.0, 4.0, "fixed", None),
        ("idle", 1.0, 1.0, "keep", Some("idle")),
        ("throttled", 4.0, 4.0, "keep", Some("throttled")),
        ("standby", 4.0, 4.0, "keep", Some("Geo-DR")),
    ] {
        let row = rows[name];
        assert_eq!(row["advice"]["kind"], kind, "{row}");
        assert_near(&row["monthly_cost"], today * UNIT_MONTH, 0.0);
        assert_near(&row["advice"]["monthly_cost"], advised * UNIT_MONTH, 0.0);
        assert_eq!(row["overload_minutes"], if name == "throttled" { 4 * 24 * 20 } else { 0 });
        assert_eq!(row["advice"]["overload_minutes"], row["overload_minutes"]);
        assert!(flag.is_none_or(|flag| flags(row).contains(&flag)), "{row}");
        (cost, after) = (cost + today * UNIT_MONTH, after + advised * UNIT_MONTH);
    }
    assert_near(&scan["monthly_cost"], cost, 0.0);
    assert_near(&scan["monthly_saving"], cost - after, 0.0);
    assert_says(&rows["fixed"]["advice"]["command"], "/namespaces/fixed --capacity 4");
    assert_says(&rows["forbidden"]["problem"], "AuthorizationFailed");
    assert_eq!(scan["namespaces"][0]["name"], "partitioned");
    assert_eq!(scan["namespaces"][7]["name"], "forbidden");

    assert_eq!(fs::read_to_string(folder.path("table.csv")).unwrap().lines().count(), 9);
    let page = fs::read_to_string(folder.path("page.html")).unwrap();
    assert!(page.contains("fix at 4 units") && !page.contains("<script"));
    assert_eq!(azure.world().writes, []);
    assert_eq!(azure.world().throttled, 0);

    azure.world().namespaces.values_mut().for_each(|each| each.measured.clear());
    assert_eq!(folder.json(&command), scan);
    assert!(azure.world().namespaces.values().all(|each| each.measured.is_empty()));
}

#[test]
fn what_cannot_be_known_is_a_problem_and_not_a_guess() {
    let azure = StandIn::start();
    azure.add(Namespace { written: vec![600], ..loaded(1, "retagged", 8, |_| 2.5) });
    azure.add(Namespace::new(2, "unlisted"));
    let refusal = (
        "000000000002/providers/microsoft.servicebus",
        Fault(403, "AuthorizationFailed", "No.", None),
    );
    azure.world().faults.push(refusal);
    let folder = azure.serve();

    let text = folder.run(&["azure", "scan", "--days=3"]).ok();
    for words in [
        "Advice needs 2 days",
        "give --recorded-units",
        "Cannot list its namespaces",
        "2 rows have a problem",
    ] {
        assert_says(&text, words);
    }
    let vouched =
        ["azure", "scan", "--days=3", "--namespace=retagged", "--recorded-units=retagged=present"];
    let scan = folder
        .json(&[&vouched[..], &["--price=0.5", "--price=eastus=2", "--currency=eur"]].concat());
    assert_eq!(
        (&scan["monthly_saving"], &scan["currency"]),
        (&json!(4.0 * 2.0 * 730.0), &json!("EUR"))
    );
    assert_says(folder.run(&["azure", "scan", "--currency=EUR"]).failed(2), "give --price in EUR");
    assert_says(folder.run(&["azure", "scan", "--namespace=typo"]).failed(2), "named `typo`");
}

#[test]
fn an_invoice_gives_the_price_and_tells_how_a_part_of_an_hour_is_billed() {
    let azure = StandIn::start();
    // At 12:40 two days ago it went from 2 units to 8. Just after midnight, yesterday is not whole.
    let now = Timestamp::now().as_second() / 60;
    let resized = now / DAY - 2;
    let scaled = Some((now - (resized * DAY + 12 * 60 + 40), 2));
    let id = azure.add(Namespace { scaled, ..loaded(1, "orders", 8, |_| 1.0).handed_over() });
    let day =
        |day: i64| Timestamp::from_second(day * DAY * 60).unwrap().strftime("%m/%d/%Y").to_string();
    let folder = azure.serve();
    let scan = |day: String, unit_hours: f64| {
        let row = format!(
            "{day},{id},Premium Messaging Unit,1/Hour,{unit_hours},{},EUR",
            0.75 * unit_hours
        );
        folder.write(
            "bill.csv",
            format!(
                "Date,ResourceId,MeterName,UnitOfMeasure,Quantity,Cost,BillingCurrency\n{row}\n"
            ),
        );
        folder.json(&["azure", "scan", "--days=5", "--out=kept", "--invoice=bill.csv"])
    };

    let at_peak = scan(day(resized), 12.0 * 2.0 + 12.0 * 8.0);
    assert_eq!(at_peak["invoice"]["billed_by"], "hourly-peak");
    assert_eq!(
        (&at_peak["namespaces"][0]["price"], &at_peak["currency"]),
        (&json!(0.75), &json!("EUR"))
    );
    let by_minute = scan(day(resized), 116.0);
    assert_says(&by_minute["invoice"]["text"], "by the minute, on 1 of the 1");
    assert_says(&scan(day(resized - 1), 48.0)["invoice"]["text"], "no size changed within an hour");
    assert_says(&scan(day(resized - 40), 48.0)["invoice"]["text"], "no whole day");
}

#[test]
fn a_read_that_fails_gives_no_command_and_is_not_kept() {
    let azure = StandIn::start();
    azure.add(Namespace { geo_role: Some("Secondary"), ..loaded(1, "standby", 4, |_| 0.02) });
    let refusal = Fault(403, "AuthorizationFailed", "No.", None);
    azure.world().faults = vec![("autoscalesettings", refusal), ("disasterrecovery", refusal)];
    let folder = azure.serve();
    let scan = || folder.json(&["azure", "scan", "--days=3", "--out=kept"])["namespaces"][0].take();

    let blind = scan();
    assert_eq!(blind["advice"]["command"], Value::Null);
    assert_says(&blind["flags"], "No command is given");
    assert_eq!(flags(&scan()), ["idle", "short history", "Geo-DR"]);
}
