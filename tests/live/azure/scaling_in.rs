//! What must be so before units are taken away.

use std::sync::Arc;

use serde_json::json;

use super::stand_in::{Fault, Namespace, StandIn};
use super::{asked, assert_says};

#[test]
fn it_goes_no_further_than_the_queues_allow() {
    let azure = StandIn::start();
    let id = azure.add(Namespace { queues: 1_001, ..Namespace::idle(2) });
    let serve = azure.serve().started();
    serve.apply(&id);
    assert_says(&serve.await_event("orders", "held")["reason"], "too many entities");
    assert_says(serve.run(&["scale", "orders", "1"]).failed(1), "1001 queues and topics");
    assert_eq!(azure.world().writes, []);

    azure.edit(&id, |orders| orders.queues = 1_000);
    serve.evaluate("orders");
    serve.await_units("orders", 1);
}

#[test]
fn a_list_of_queues_that_breaks_off_is_not_a_short_one() {
    let azure = StandIn::start();
    let id = azure.add(Namespace { queues: 1_500, ..Namespace::idle(2) });
    azure.world().faults = vec![("skip=1000", Fault(400, "BadRequest", "Too far.", None)); 9];
    let serve = azure.serve().started();
    serve.apply(&id);
    assert_says(&serve.await_event("orders", "failed")["reason"], "cannot count its queues");
    assert_eq!(azure.world().writes, []);
}

#[test]
fn a_size_that_someone_wrote_while_the_queues_were_counted_is_seen() {
    let azure = StandIn::start();
    let id = azure.add(Namespace { overtaken: Some(16), ..Namespace::idle(4) });
    let serve = azure.serve().started();
    serve.apply(&id);
    serve.await_units("orders", 8);
    assert_eq!(serve.changes("orders"), [(4, 16), (16, 8)]);
}

#[test]
fn one_that_was_refused_does_not_hold_back_a_scale_out() {
    let azure = StandIn::start();
    let faults = [Fault(400, "BadRequest", "Not now.", None)].into();
    let id = azure.add(Namespace { faults, ..Namespace::idle(4) });
    let mut serve = azure.serve().started();
    serve.apply(&id);
    serve.await_event("orders", "failed");

    // A start evaluates at once, and unlike an order it leaves the back-off standing.
    azure.edit(&id, |orders| orders.cpu = |_| Some(90.0));
    serve.restart();
    serve.await_units("orders", 8);
    assert_eq!(asked(&azure, &id), [2, 8]);
}

#[test]
fn a_load_of_the_last_hour_forbids_a_size_that_it_would_have_overloaded() {
    let azure = StandIn::start();
    let cpu = |ago| Some(if ago == 40 { 60.0 } else { 5.0 });
    let id = azure.add(Namespace { cpu, ..Namespace::idle(4) });
    let serve = azure.serve().started();
    serve.apply(&id);
    assert_says(&serve.await_event("orders", "held")["reason"], "would have overloaded 2 units");
    assert_eq!(asked(&azure, &id), [0; 0]);
}

#[test]
fn a_rule_on_one_queue_scales_nothing_in_while_the_guards_cannot_see() {
    let azure = StandIn::start();
    let mut orders = Namespace { demand: Some(Arc::new(|_| 0.2)), ..Namespace::idle(4) };
    let rules = &mut orders.setting.as_mut().unwrap()["properties"]["profiles"][0]["rules"];
    let mut when_empty = rules[1].take();
    when_empty["metricTrigger"]["metricName"] = "ActiveMessages".into();
    when_empty["metricTrigger"]["threshold"] = 1e9.into();
    when_empty["metricTrigger"]["dimensions"] =
        json!([{"DimensionName": "EntityName", "Operator": "Equals", "Values": ["new"]}]);
    *rules = json!([when_empty]);
    let id = azure.add(orders);
    azure.world().faults = vec![("namespacecpuusage", Fault(400, "BadRequest", "No.", None)); 99];
    let serve = azure.serve().started();
    serve.apply(&id);
    serve.await_event("orders", "failed");
    assert_eq!(azure.world().writes, []);

    azure.world().faults.clear();
    serve.evaluate("orders");
    serve.await_units("orders", 2);
}

#[test]
fn bounds_that_hold_no_size_are_refused_after_attaching_too() {
    let azure = StandIn::start();
    let id = azure.add(Namespace::orders());
    let serve = azure.serve().started();
    serve.apply(&id);
    let (api, copy) = (serve.api(), serve.status("orders")["setting"].take());
    let mut setting = api.get(copy.as_str().unwrap());
    setting["properties"]["profiles"][0]["capacity"] =
        json!({"minimum": "5", "maximum": "7", "default": "5"});
    assert_says(api.send("PUT", copy.as_str().unwrap(), &setting).body, "no size from 5 to 7");
}
