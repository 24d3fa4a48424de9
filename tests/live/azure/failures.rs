//! Azure says no, says nothing, or says what is not so.

use std::time::{Duration, Instant};

use super::stand_in::{Fault, Namespace, Resize, StandIn};
use super::{UNAVAILABLE, asked, assert_says};
use crate::harness::eventually;

/// A busy namespace whose first resize meets `fault`, in a subscription of its own.
fn refusing(number: usize, fault: Fault) -> Namespace {
    let namespace = Namespace::new(number, &format!("orders{number}")).handed_over();
    Namespace { cpu: |_| Some(90.0), faults: [fault].into(), ..namespace }
}

#[test]
fn trouble_that_passes_is_tried_again() {
    let rows = [
        (Fault(429, "429", "SubCode=50004. Throttled.", Some(1)), "namespace is throttled"),
        (Fault(429, "429", "SubCode=40900. Conflict.", None), "decide afresh"),
        (Fault(429, "429", "SubCode=40901. Another operation.", None), "decide afresh"),
        (Fault(429, "429", "Namespace provisioning in transition", None), "decide afresh"),
        (Fault(409, "Conflict", "The namespace is busy.", None), "decide afresh"),
        (Fault(429, "TooManyRequests", "Too many writes.", Some(1)), "as long as asked"),
        (UNAVAILABLE, "will try again"),
    ];
    let azure = StandIn::start();
    let serve = azure.serve().started();
    let ids: Vec<_> =
        (0..).zip(rows).map(|(n, (fault, _))| azure.add(refusing(n, fault))).collect();
    ids.iter().for_each(|id| serve.apply(id));
    for (id, (fault, advice)) in ids.iter().zip(rows) {
        serve.await_units(id, 2);
        assert_eq!(asked(&azure, id), [2, 2], "{fault:?}");
        assert_says(&serve.await_event(id, "failed")["reason"], advice);
        assert!(serve.status(id)["trouble"].is_null(), "{fault:?}");
    }
}

#[test]
fn trouble_that_needs_a_person_says_what_to_do_and_waits() {
    let rows = [
        (Fault(401, "Unauthorized", "The secondary is read-only.", None), "attach the primary"),
        (Fault(503, "", "No messaging units are available.", None), "no messaging units to spare"),
        (Fault(400, "BadRequest", "The request is not valid.", None), "is not valid"),
        (Fault(403, "AuthorizationFailed", "No access.", None), "namespaces/write"),
        (Fault(404, "ResourceNotFound", "It is gone.", None), "detach it"),
        (Fault(409, "ScopeLocked", "The scope is locked.", None), "az lock list"),
    ];
    let azure = StandIn::start();
    let mut serve = azure.serve().started();
    let ids: Vec<_> =
        (0..).zip(rows).map(|(n, (fault, _))| azure.add(refusing(n, fault))).collect();
    for (id, (_, advice)) in ids.iter().zip(rows) {
        serve.apply(id);
        assert_says(&serve.await_event(id, "failed")["reason"], advice);
    }

    // A start evaluates at once, and still the wait stands. Attaching again ends it.
    serve.stop();
    ids.iter().for_each(|id| azure.edit(id, |namespace| namespace.measured.clear()));
    serve.restart();
    eventually("evaluations", || {
        azure.world().namespaces.values().all(|each| !each.measured.is_empty()).then_some(())
    });
    for (id, (fault, advice)) in ids.iter().zip(rows) {
        assert_says(&serve.status(id)["trouble"], advice);
        assert_eq!(asked(&azure, id), [2], "{fault:?}");
        serve.apply(id);
    }
    ids.iter().for_each(|id| serve.await_units(id, 2));
}

#[test]
fn no_retry_comes_before_retry_after_has_passed() {
    let azure = StandIn::start();
    let id = azure.add(refusing(1, Fault(429, "TooManyRequests", "Too many writes.", Some(4))));
    let serve = azure.serve().started();
    let began = Instant::now();
    serve.apply(&id);
    serve.evaluate(&id);
    eventually("a second try", || (asked(&azure, &id).len() == 2).then_some(()));
    assert!(began.elapsed() >= Duration::from_secs(4));
}

#[test]
fn an_expired_token_is_renewed_once() {
    let azure = StandIn::start();
    let id = azure.add(Namespace::orders());
    let serve = azure.serve().started();
    serve.apply(&id);
    serve.await_event("orders", "held");
    azure.world().token += 1;
    azure.edit(&id, |orders| orders.cpu = |_| Some(90.0));
    serve.evaluate("orders");
    serve.await_units("orders", 2);
    assert_eq!(azure.world().sign_ins.len(), 2);
    assert!(serve.events("orders", "failed").is_empty());
    assert!(!serve.log().contains("token-"));
}

#[test]
fn a_sign_in_that_cannot_connect_blames_the_connection() {
    let azure = StandIn::start();
    let id = azure.add(Namespace::orders());
    let untrusting = azure.serve().env("SSL_CERT_FILE", "").started();
    let error = untrusting.run(&["azure", "attach", &id]).failed(1);
    assert_says(&error, "certificate");
    assert!(!error.contains("az login"), "{error}");
}

#[test]
fn a_200_is_not_taken_for_done() {
    let azure = StandIn::start();
    let id = azure.add(Namespace { resize: Resize::Lasts, ..Namespace::busy() });
    let serve = azure.serve().started();
    serve.apply(&id);
    serve.await_event("orders", "started");
    serve.evaluate("orders");
    let status = serve.status("orders");
    assert_eq!((status["units"].as_u64(), status["resizingTo"].as_u64()), (Some(1), Some(2)));
    // Brackets would say that it was only watched.
    assert_says(serve.run(&["history", "orders", "--all"]).ok(), " 1 -> 2...");

    azure.edit(&id, |orders| orders.resize = Resize::ComesToNothing);
    assert_says(&serve.await_event("orders", "failed")["reason"], "capacity did not change");
    assert_eq!(asked(&azure, &id), [2, 2], "a PATCH, and then a PUT");
    assert_eq!(serve.changes("orders"), []);
}

#[test]
fn a_crash_between_request_and_reply_neither_repeats_nor_forgets_a_resize() {
    for (resize, requests) in [(Resize::LosesTheReply, 1), (Resize::LosesTheRequest, 2)] {
        let azure = StandIn::start();
        let id = azure.add(Namespace::orders());
        let mut serve = azure.serve().args(&["--policy", "azure"]).started();
        serve.apply(&id);
        serve.stop();
        azure.edit(&id, |orders| (orders.resize, orders.cpu) = (resize, |_| Some(100.0)));
        serve.restart();
        eventually("the request", || asked(&azure, &id).pop());
        serve.kill();

        azure.edit(&id, |orders| orders.resize = Resize::Works);
        serve.restart();
        serve.await_units("orders", 2);
        assert_says(&serve.await_event("orders", "changed")["reason"], "Scale out");
        serve.evaluate("orders");
        assert_says(&serve.status("orders")["reason"], "cool");
        assert_eq!(asked(&azure, &id), vec![2; requests]);
    }
}

#[test]
fn a_resize_that_lands_after_it_was_written_off_is_still_ours() {
    let azure = StandIn::start();
    let id = azure.add(Namespace { resize: Resize::ComesToNothing, ..Namespace::busy() });
    let serve = azure.serve().started();
    serve.apply(&id);
    serve.await_event("orders", "failed");

    azure.edit(&id, |orders| orders.units = 2);
    serve.evaluate("orders");
    assert_says(&serve.await_event("orders", "changed")["reason"], "Scale out");
    assert!(serve.status("orders")["trouble"].is_null());
    assert_eq!(asked(&azure, &id), [2, 2], "a PATCH, and then a PUT");
}

#[test]
fn one_failed_query_is_not_missing_metrics() {
    let azure = StandIn::start();
    let mut orders = Namespace::idle(1);
    orders.setting.as_mut().unwrap()["properties"]["profiles"][0]["capacity"]["default"] =
        "8".into();
    let id = azure.add(orders);
    let serve = azure.serve().started();
    serve.apply(&id);
    azure.world().faults.push(("insights/metrics", UNAVAILABLE));
    serve.evaluate("orders");
    serve.await_event("orders", "failed");
    eventually("another try", || serve.status("orders")["trouble"].is_null().then_some(()));
    assert!(serve.events("orders", "metricsMissing").is_empty());
    assert_eq!(azure.world().writes, []);
}

#[test]
fn a_pin_works_while_azure_monitor_is_down() {
    let azure = StandIn::start();
    let id = azure.add(Namespace::orders());
    let serve = azure.serve().started();
    serve.apply(&id);
    azure.world().faults = vec![("microsoft.insights", UNAVAILABLE); 100];
    serve.run(&["pin", "orders", "16"]).ok();
    serve.await_units("orders", 16);
}

#[test]
fn a_forecast_with_no_rules_misses_its_metrics_too() {
    let azure = StandIn::start();
    let cpu = |ago| (ago > 30).then_some(50.0);
    let id = azure.add(Namespace { cpu, age: 3 * 1_440, ..Namespace::new(1, "orders") });
    let serve = azure.serve().started();
    serve.write("bounds.json", crate::documents::setting("bounds", &id, [1, 16], &[]));
    serve.run(&["azure", "attach", &id, "--setting=bounds.json", "--policy=predictive"]).ok();
    assert_says(&serve.await_event("orders", "metricsMissing")["reason"], "no scale-in");
}

#[test]
fn the_false_zeros_of_the_newest_minutes_scale_nothing_in() {
    let azure = StandIn::start();
    // With those zeros, the last five minutes would average under 25.
    let cpu = |ago| Some(if ago <= 2 { 0.0 } else { 30.0 });
    let id = azure.add(Namespace { cpu, units: 4, ..Namespace::orders() });
    let serve = azure.serve().started();
    serve.apply(&id);
    assert_says(&serve.await_event("orders", "held")["reasons"], "30");
    assert_eq!(azure.world().writes, []);
}

#[test]
fn late_metrics_scale_nothing_in_until_they_have_come() {
    let azure = StandIn::start();
    let cpu = |ago| (ago > 15).then_some(5.0);
    let id = azure.add(Namespace { cpu, units: 4, ..Namespace::orders() });
    let serve = azure.serve().started();
    serve.apply(&id);
    serve.await_event("orders", "metricsMissing");
    assert_eq!(azure.world().writes, []);

    azure.edit(&id, |orders| orders.cpu = |_| Some(5.0));
    serve.evaluate("orders");
    serve.await_units("orders", 2);
    assert_eq!(serve.events("orders", "metricsMissing").len(), 1);
    assert_eq!(serve.events("orders", "metricsBack").len(), 1);
}

#[test]
fn a_counter_that_has_fallen_silent_reads_as_zero() {
    let azure = StandIn::start();
    let mut orders = Namespace { units: 2, throttled: Some(11), ..Namespace::orders() };
    let rules = &mut orders.setting.as_mut().unwrap()["properties"]["profiles"][0]["rules"];
    rules[1]["metricTrigger"]["metricName"] = "ThrottledRequests".into();
    orders.cpu = |_| Some(5.0);
    let id = azure.add(orders);
    let serve = azure.serve().started();
    serve.apply(&id);
    serve.await_units("orders", 1);
    assert!(serve.events("orders", "metricsMissing").is_empty());
}

#[test]
fn a_namespace_that_hangs_holds_up_no_other() {
    let azure = StandIn::start();
    let hung = Namespace { hangs: true, ..Namespace::new(1, "hung").handed_over() };
    let setting = hung.setting.clone().map(|mut setting| {
        setting["properties"]["enabled"] = true.into();
        setting
    });
    let (hung, id) = (azure.add(hung), azure.add(Namespace::busy()));
    let serve = azure.serve().started();
    serve.deploy(&setting.unwrap());
    eventually("the query that hangs", || {
        azure.world().namespaces[&hung.to_lowercase()].measured.first().copied()
    });
    serve.apply(&id);
    serve.await_units("orders", 2);
}
