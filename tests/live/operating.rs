//! The commands for a namespace that is running, and what Azure Monitor's routes then show.

use serde_json::{Value, json};

use crate::documents::{namespace, orders, queue, template};
use crate::harness::{Serve, eventually};

#[test]
fn messages_that_are_loaded_come_back_and_are_counted() {
    let serve = Serve::start();
    serve.deploy(&template(&[
        namespace("orders"),
        queue("orders", "new"),
        queue("orders", "idle"),
    ]));
    assert!(serve.run(&["load", "orders"]).failed(2).contains("--queue: idle, new"));
    assert!(serve.run(&["load", "orders", "--queue", "none"]).failed(1).contains("none"));
    let load = serve.json(&["load", "orders", "--queue", "new", "--rate", "50", "--for", "1s"]);
    assert!(load["sent"].as_u64().unwrap() > 0);
    assert_eq!(load["sent"], load["received"]);

    let api = serve.api();
    let query =
        "metricnames=incomingmessages&aggregation=total&interval=FULL&$filter=EntityName eq '*'";
    let metrics =
        format!("{}/providers/Microsoft.Insights/metrics?{query}", api.namespace("orders"));
    let series = eventually("every message to be counted", || {
        let series = api.get(&metrics)["value"][0]["timeseries"].take();
        (series[0]["data"][0]["total"].as_f64() == load["sent"].as_f64()).then_some(series)
    });
    assert_eq!(series[0]["metadatavalues"][0]["value"], "new");
    eventually("the queue to be seen empty", || {
        let queue = api.get(&format!("{}/queues/new", api.namespace("orders")));
        (queue["properties"]["countDetails"]["activeMessageCount"] == 0).then_some(())
    });
}

#[test]
fn orders_outrank_the_setting_until_they_are_lifted() {
    let serve = Serve::start();
    serve.deploy(&orders([2, 2]));
    serve.await_units("orders", 2);
    let order = |words: &[&str]| serve.json(words)["namespaces"][0].take();

    assert!(serve.run(&["scale", "orders", "3"]).failed(1).contains("1, 2, 4, 8 or 16"));
    let manual = order(&["scale", "orders", "8"]);
    assert_eq!((&manual["units"], &manual["mode"]), (&json!(8), &json!("manual")));
    assert_eq!(order(&["scale", "ORDERS", "auto"])["mode"], "acting");
    serve.await_units("orders", 2);

    order(&["pin", "orders", "4", "--for", "10m"]);
    serve.await_units("orders", 4);
    assert_eq!(
        order(&["pause", "orders", "in"])["pause"],
        json!({"scaleIn": true, "scaleOut": false})
    );
    assert_eq!(order(&["pin", "orders", "off"])["pin"], Value::Null);
    order(&["pause", "orders", "off"]);
    serve.await_units("orders", 2);

    assert_eq!(serve.changes("orders"), [(1, 2), (2, 8), (8, 2), (2, 4), (4, 2)]);
    assert_eq!(serve.json(&["history", "orders", "--last", "1"])["changes"][0]["from"], 4);
    let text = serve.run(&["history", "orders", "--all"]).ok();
    assert!(text.contains("2 -> 8") && text.contains("Scale-in was paused."), "{text}");
    assert_eq!(serve.json(&["forecast", "orders"]), json!({"points": []}));
}

#[test]
fn the_activity_log_pages_through_every_change() {
    const CHANGES: usize = 210;
    let serve = Serve::start();
    serve.deploy(&template(&[namespace("orders")]));
    let api = serve.api();
    for change in 0..CHANGES {
        let units = 2 - change % 2;
        api.send("PUT", "/autobus/v1/namespaces/orders/scale", &json!({"units": units})).ok();
    }
    let log =
        format!("{}/providers/Microsoft.Insights/eventtypes/management/values", api.subscription);
    let read = |filter: &str| {
        let first = api.get(&format!(
            "{log}?$select=properties&$filter=eventTimestamp ge 2020-01-01T00:00:00{filter}"
        ));
        let follow = |page: &Value| {
            Some(api.get(page["nextLink"].as_str()?.strip_prefix(&api.origin).unwrap()))
        };
        let pages = std::iter::successors(Some(first), follow);
        pages.flat_map(|page| page["value"].as_array().unwrap().clone()).collect::<Vec<_>>()
    };
    let sizes: Vec<_> =
        read("").iter().map(|entry| entry["properties"]["NewInstancesCount"].clone()).collect();
    assert_eq!(sizes, ["1", "2"].repeat(CHANGES / 2));
    assert!(read(" and resourceGroupName eq 'other'").is_empty());
}
