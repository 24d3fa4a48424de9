//! `autobus savings`, while watching and after a handover.

use jiff::Timestamp;
use serde_json::Value;

use super::assert_says;
use super::stand_in::{Namespace, StandIn};
use crate::harness::{Serve, eventually};

/// The figures of `orders` for the month of ten minutes ago, once they are of this kind.
fn await_figures(serve: &Serve, acting: bool) -> Value {
    let month =
        Timestamp::from_second(Timestamp::now().as_second() - 600).unwrap().strftime("%Y-%m");
    eventually("figures", || {
        let this = serve.json(&["savings", "orders"])["namespaces"][0].clone();
        let last = serve.json(&["savings", "--month", &month.to_string()])["namespaces"][0].clone();
        [this, last].into_iter().find(|row| row["acting"] == acting)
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

    let watched = await_figures(&serve, false);
    let hours = watched["hours"].as_f64().unwrap();
    assert_eq!(watched["baseline_cost"], 8.0 * 2.0 * hours);
    assert!(watched["cost"].as_f64().unwrap() < 0.5 * 8.0 * 2.0 * hours, "{watched}");
    assert_says(serve.run(&["savings", "nobody"]).failed(1), "nobody");
    assert_says(serve.run(&["savings", "--month", "soon"]).failed(2), "YYYY-MM");

    // The first minutes of an hour have no metrics yet, and the next try is a minute away.
    if Timestamp::now().as_second() % 3_600 < 120 || Timestamp::now().as_second() % 3_600 > 3_540 {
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
}
