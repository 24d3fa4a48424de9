//! Somebody is always scaling, or people are told.

use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

use super::assert_says;
use super::notifications::{Receiver, notifying};
use super::stand_in::{Fault, Namespace, StandIn};
use crate::harness::Serve;

/// A namespace at half load that autobus scales, with a webhook that asks for alerts.
fn applied(azure: &StandIn, hook: &Receiver) -> (Serve, String) {
    let webhook = json!({"serviceUri": hook.url, "properties": {"autobus.alerts": "true"}});
    let id =
        azure.add(Namespace { cpu: |_| Some(50.0), ..notifying(json!({"webhooks": [webhook]})) });
    let serve = azure.serve().started();
    serve.apply(&id);
    (serve, id)
}

fn headings(bodies: &[Value]) -> Vec<String> {
    let heading =
        |body: &Value| format!("{} {}", body["operation"], body["status"]).replace('"', "");
    bodies.iter().map(heading).collect()
}

#[test]
fn attaching_again_neither_stops_the_scaling_nor_drops_the_policy() {
    let azure = StandIn::start();
    let id = azure.add(Namespace::orders());
    let serve = azure.serve().started();
    serve.run(&["azure", "attach", &id, "--policy", "azure"]).ok();
    serve.apply(&id);

    assert_says(serve.run(&["azure", "attach", &id]).failed(1), "--watch");
    let status = serve.status("orders");
    assert_eq!((&status["mode"], &status["policy"]), (&json!("acting"), &json!("azure")));
}

#[test]
fn going_back_to_watching_with_azures_setting_off_is_told_until_somebody_scales() {
    let (azure, hook) = (StandIn::start(), Receiver::start(&[]));
    let (serve, id) = applied(&azure, &hook);
    serve.run(&["azure", "attach", &id, "--watch"]).ok();
    assert_eq!(serve.troubles("orders"), ["unattended"]);
    assert_says(serve.run(&["status"]).ok().replace('\n', " "), "Nobody is scaling it");

    azure.edit(&id, |orders| orders.enable(true));
    serve.evaluate("orders");
    assert_eq!(serve.troubles("orders"), [""; 0]);
    assert_eq!(headings(&hook.await_bodies(2)), ["Unattended Activated", "Unattended Resolved"]);
}

#[test]
#[ignore = "takes over a minute"]
fn a_lease_that_nobody_holds_is_told_though_nothing_can_be_stored() {
    let (azure, hook) = (StandIn::start(), Receiver::start(&[]));
    let (serve, _) = applied(&azure, &hook);
    serve.refuse_the_lease();
    // It waits this long for a database's failover to end.
    thread::sleep(Duration::from_secs(60));
    hook.await_bodies(1);

    serve.allow_the_lease();
    assert_eq!(headings(&hook.await_bodies(2)), ["No Leader Activated", "No Leader Resolved"]);
}

#[test]
fn a_setting_that_is_switched_off_or_a_scale_out_that_is_paused_is_told() {
    let (azure, hook) = (StandIn::start(), Receiver::start(&[]));
    let (serve, _) = applied(&azure, &hook);
    serve.switch_setting("orders", false);
    hook.await_bodies(1);
    assert_eq!(serve.troubles("orders"), ["unattended"]);
    serve.switch_setting("orders", true);
    hook.await_bodies(2);

    serve.run(&["pause", "orders", "out"]).ok();
    let bodies = hook.await_bodies(3);
    assert_eq!(
        headings(&bodies),
        ["Unattended Activated", "Unattended Resolved", "Unattended Activated"]
    );
    assert_says(&bodies[2]["context"]["details"], "paused");
}

#[test]
fn a_manual_scale_is_told_to_everyone() {
    let (azure, hook) = (StandIn::start(), Receiver::start(&[]));
    let (serve, _) = applied(&azure, &hook);
    serve.run(&["scale", "orders", "4"]).ok();
    assert_eq!(headings(&hook.await_bodies(2)), ["Unattended Activated", "Scale Out Activated"]);
}

#[test]
fn detaching_is_told_unless_azure_has_taken_over() {
    let (azure, hook) = (StandIn::start(), Receiver::start(&[]));
    let (serve, id) = applied(&azure, &hook);
    azure.edit(&id, |orders| orders.enable(true));
    serve.run(&["azure", "detach", "orders"]).ok();

    azure.edit(&id, |orders| orders.enable(false));
    serve.apply(&id);
    assert_eq!(serve.events("orders", "unattended").len(), 0);
    serve.run(&["azure", "detach", "orders"]).ok();
    assert_says(json!(hook.await_bodies(1)), "no longer has a setting");
}

#[test]
fn an_overload_that_cannot_grow_is_told_once_and_so_is_its_end() {
    let (azure, hook) = (StandIn::start(), Receiver::start(&[]));
    let webhook = json!({"serviceUri": hook.url, "properties": {"autobus.alerts": "true"}});
    let full =
        Namespace { cpu: |_| Some(100.0), units: 16, ..notifying(json!({"webhooks": [webhook]})) };
    let id = azure.add(full);
    let mut serve = azure.serve().started();
    serve.apply(&id);
    assert_says(&hook.await_bodies(1)[0], "cannot grow past 16 units");
    assert_eq!(serve.troubles("orders"), ["overloaded"]);
    assert!(serve.status("orders")["reason"].as_str().unwrap().starts_with("Overloaded for"));

    serve.restart();
    serve.evaluate("orders");
    azure.edit(&id, |orders| orders.cpu = |_| Some(50.0));
    serve.evaluate("orders");
    assert_eq!(headings(&hook.await_bodies(2)), ["Overloaded Activated", "Overloaded Resolved"]);
    assert_eq!(serve.troubles("orders"), [""; 0]);
}

#[test]
fn throttling_that_no_rule_names_scales_out() {
    let azure = StandIn::start();
    let demand = Some(std::sync::Arc::new(|_| 1.44) as _);
    let id = azure.add(Namespace { demand, throttles_above: 1.0, units: 2, ..Namespace::orders() });
    let serve = azure.serve().started();
    serve.apply(&id);
    let reason = &serve.await_event("orders", "changed")["reason"];
    assert_says(reason, "(CPU 72%, 20% of requests throttled); the load needs about 2.5 units");
}

#[test]
fn a_saturated_namespace_skips_a_step_unless_that_is_forbidden() {
    for (options, first) in [(&["--billing", "prorated"][..], 4), (&["--single-steps"], 2)] {
        let azure = StandIn::start();
        let id = azure.add(Namespace { cpu: |_| Some(100.0), ..Namespace::orders() });
        let serve = azure.serve().args(options).started();
        serve.apply(&id);
        serve.await_event("orders", "changed");
        assert_eq!(serve.changes("orders")[0], (1, first));
    }
}

#[test]
fn the_end_of_a_trouble_is_told_after_a_hand_back_too() {
    let (azure, hook) = (StandIn::start(), Receiver::start(&[]));
    let (serve, id) = applied(&azure, &hook);
    let refusal = Fault(403, "AuthorizationFailed", "No.", None);
    azure.edit(&id, |orders| orders.faults = vec![refusal; 10].into());
    serve.run(&["pin", "orders", "4"]).failed(1);
    hook.await_bodies(1);

    azure.edit(&id, |orders| orders.enable(true));
    serve.run(&["azure", "attach", &id, "--watch"]).ok();
    assert_eq!(
        headings(&hook.await_bodies(2)),
        ["Scale Failed Activated", "Scale Recovered Resolved"]
    );
}
