//! Pins and manual scales that Azure refuses, or is slow about.

use super::stand_in::{Fault, Namespace, StandIn};
use super::{asked, assert_says};
use crate::harness::eventually;

const LOCKED: Fault = Fault(409, "ScopeLocked", "The scope is locked.", None);

#[test]
fn a_refused_manual_scale_ends_when_autoscale_is_switched_on() {
    let azure = StandIn::start();
    let id = azure.add(Namespace { faults: [LOCKED].into(), ..Namespace::orders() });
    let serve = azure.serve().started();
    serve.apply(&id);
    let refusal = serve.run(&["scale", "orders", "8"]).failed(1);
    assert_says(&refusal, "The scope is locked");
    assert_says(&refusal, "stays in force");

    azure.edit(&id, |orders| orders.cpu = |_| Some(90.0));
    serve.switch_setting("orders", true);
    serve.await_units("orders", 2);
    serve.run(&["pin", "orders", "4"]).ok();
    serve.await_units("orders", 4);
    assert_eq!(asked(&azure, &id), [8, 2, 4]);
}

#[test]
fn an_order_that_can_never_succeed_is_taken_back() {
    let azure = StandIn::start();
    let wrong = Fault(400, "BadRequest", "The request is not valid.", None);
    let id = azure.add(Namespace { faults: [wrong; 2].into(), ..Namespace::orders() });
    let serve = azure.serve().started();
    serve.apply(&id);
    for order in ["pin", "scale"] {
        assert_says(serve.run(&[order, "orders", "8"]).failed(1), "taken back");
        let status = serve.status("orders");
        assert!(status["mode"] == "acting" && status["pin"].is_null(), "{status:#}");
    }
    assert_eq!(asked(&azure, &id), [8, 8]);
}

#[test]
fn an_order_does_not_wait_for_metrics_that_hang() {
    let azure = StandIn::start();
    let id = azure.add(Namespace::orders());
    let mut serve = azure.serve().started();
    serve.apply(&id);
    serve.stop();
    azure.edit(&id, |orders| (orders.hangs, orders.measured) = (true, Vec::new()));
    serve.restart();
    eventually("the query that hangs", || {
        azure.world().namespaces[&id.to_lowercase()].measured.first().copied()
    });

    // The command itself waits for ten seconds at most, and the query for much longer.
    serve.run(&["pin", "orders", "16"]).ok();
    assert_eq!(asked(&azure, &id), [16]);
}

#[test]
fn the_end_of_a_pin_is_in_history() {
    let azure = StandIn::start();
    let id = azure.add(Namespace::orders());
    let serve = azure.serve().started();
    serve.apply(&id);
    serve.run(&["pin", "orders", "1", "--for", "3s"]).ok();
    eventually("the pin to end", || {
        serve
            .run(&["history", "orders", "--all"])
            .ok()
            .contains("The pin at 1 unit ended.")
            .then_some(())
    });
}
