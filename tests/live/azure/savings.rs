//! `autobus savings`, while watching and after a handover.

use std::sync::Arc;

use autobus_control::Month;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::assert_says;
use super::stand_in::{Namespace, StandIn};
use crate::harness::{Serve, eventually};

/// This month's figures of `orders`, once they are of this kind.
fn await_figures(serve: &Serve, acting: bool) -> Value {
    eventually("figures", || {
        let row = serve.json(&["savings", "orders"])["namespaces"][0].take();
        (row["acting"] == acting).then_some(row)
    })
}

/// The figures of the past that was loaded. In a month's first minutes, they are the last month's.
fn await_past(serve: &Serve) -> Value {
    let month =
        Timestamp::from_second(Timestamp::now().as_second() - 600).unwrap().strftime("%Y-%m");
    eventually("figures", || {
        let this = serve.json(&["savings", "orders"])["namespaces"][0].clone();
        let last = serve.json(&["savings", "--month", &month.to_string()])["namespaces"][0].clone();
        [this, last].into_iter().find(|row| row["acting"] == false)
    })
}

#[test]
fn watching_shows_what_would_have_been_saved_and_acting_what_was() {
    let azure = StandIn::start();
    // A fixed 8 units, and a setting that has not run for a long time.
    let id = azure.add(Namespace { age: 600, observed: false, ..Namespace::idle(8) });
    let serve = azure.serve().args(&["--azure-lag=0s", "--price=2"]).started();
    assert_says(serve.run(&["savings"]).ok(), "no figures");
    serve.run(&["azure", "attach", &id]).ok();

    let watched = await_past(&serve);
    let hours = watched["hours"].as_f64().unwrap();
    assert_eq!(watched["baseline_cost"], 8.0 * 2.0 * hours);
    assert!(watched["cost"].as_f64().unwrap() < 0.5 * 8.0 * 2.0 * hours, "{watched}");
    assert_says(serve.run(&["savings", "nobody"]).failed(1), "nobody");
    assert_says(serve.run(&["savings", "--month", "soon"]).failed(2), "YYYY-MM");

    // The first minutes of an hour have no metrics yet, and the next try is a minute away.
    if Timestamp::now().as_second() % 3_600 < 120 || Timestamp::now().as_second() % 3_600 > 3_480 {
        return;
    }
    assert_says(serve.run(&["savings"]).ok(), "would have saved");
    serve.apply(&id);
    let acted = await_figures(&serve, true);
    assert_eq!((&acted["hours"], &acted["baseline_cost"]), (&1.into(), &16.0.into()));
    assert_says(serve.run(&["savings"]).ok(), "against a simulated baseline");
    eventually("the gauge", || {
        let metrics = serve.api().get("/metrics");
        metrics
            .as_str()?
            .lines()
            .find(|it| {
                it.contains("month_baseline_cost{") && it.contains(r#"simulated="baseline"} 16"#)
            })
            .map(drop)
    });

    // A second handover goes on from the first one's baseline, which is marked here to tell it.
    serve.sql(r#"UPDATE accounts SET body = replace(body, '"units":8', '"units":16')"#);
    serve.run(&["azure", "attach", &id, "--watch"]).ok();
    await_figures(&serve, false);
    serve.apply(&id);
    assert_eq!(await_figures(&serve, true)["baseline_cost"], 32.0);
}

#[test]
fn throttling_with_cpu_to_spare_and_every_region_count() {
    let azure = StandIn::start();
    let demand = Some(Arc::new(|_| 2.0) as _);
    let mut orders = Namespace { age: 600, demand, throttles_above: 1.5, ..Namespace::idle(8) };
    orders.settable["geoDataReplication"] = json!({"locations": [{}, {}]});
    let id = azure.add(orders);
    let serve = azure.serve().args(&["--azure-lag=0s", "--price=1"]).started();
    serve.run(&["azure", "attach", &id]).ok();

    let watched = await_past(&serve);
    assert_eq!(watched["baseline_cost"], 2.0 * 8.0 * watched["hours"].as_f64().unwrap());
    assert!(watched["baseline_overload_minutes"].as_u64().unwrap() > 0, "{watched}");
}

#[test]
fn hours_that_are_vouched_for_later_are_added() {
    let azure = StandIn::start();
    let orders = Namespace { age: 600, written: vec![150], setting: None, ..Namespace::idle(8) };
    let id = azure.add(orders);
    let serve = azure.serve().args(&["--azure-lag=0s"]).started();
    serve.run(&["azure", "attach", &id]).ok();
    await_past(&serve);
    assert!(hours(&serve) <= 4);

    serve.run(&["azure", "attach", &id, "--recorded-units=8"]).ok();
    eventually("ten hours", || (hours(&serve) >= 10).then_some(()));
}

/// Those of this month and the last.
fn hours(serve: &Serve) -> u64 {
    let this = Month::of(Timestamp::now());
    let of = |month: Month| serve.json(&["savings", "--month", &month.to_string()]);
    [this, this.previous()]
        .map(of)
        .iter()
        .flat_map(|it| it["namespaces"][0]["hours"].as_u64())
        .sum()
}
