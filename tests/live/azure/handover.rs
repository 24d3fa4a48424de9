//! From watching to scaling and back, and what is taken care of on the way.

use serde_json::json;

use super::stand_in::{Namespace, StandIn};
use super::{asked, assert_says};
use crate::documents::{azure_rules, setting};
use crate::harness::eventually;

#[test]
fn it_watches_until_azures_setting_is_off_and_then_scales() {
    let azure = StandIn::start();
    let id = azure.add(Namespace::busy());
    azure.edit(&id, |orders| orders.enable(true));
    let serve = azure.serve().started();

    serve.run(&["azure", "attach", &id]).ok();
    let watched = serve.await_event("orders", "watched");
    assert_eq!((&watched["from"], &watched["to"]), (&json!(1), &json!(2)));
    assert_says(serve.run(&["scale", "orders", "4"]).failed(1), "only watched");
    assert_says(serve.run(&["pin", "orders", "8"]).failed(1), "only watched");
    let refusal = serve.run(&["azure", "attach", &id, "--apply"]).failed(1);
    assert_says(&refusal, "az monitor autoscale update --ids");
    assert_says(&refusal, "autoscalesettings/orders' --enabled false");
    assert_eq!(azure.world().writes, []);

    // What was only watched has started no cooldown, and Azure's `enabled` is not taken over.
    azure.edit(&id, |orders| orders.enable(false));
    serve.apply(&id);
    serve.await_units("orders", 2);
    let sku = json!({"name": "Premium", "tier": "Premium", "capacity": 2});
    assert_eq!(azure.writes(&id), [json!({"location": "East US", "sku": sku})]);
    assert_eq!(serve.changes("orders"), [(1, 2)]);

    serve.run(&["azure", "detach", "orders"]).ok();
    assert_eq!(serve.json(&["status"])["namespaces"], json!([]));
    assert_eq!(azure.world().writes.len(), 1);
}

#[test]
fn attaching_again_copies_azures_setting_unless_another_was_given() {
    let azure = StandIn::start();
    let id = azure.add(Namespace::orders());
    let serve = azure.serve().started();
    serve.apply(&id);
    // Switching our copy off and on is no edit of it.
    serve.run(&["scale", "orders", "1"]).ok();
    serve.run(&["scale", "orders", "auto"]).ok();
    azure.edit(&id, |orders| {
        orders.setting = Some(setting("autoscale", &id, [2, 2], &[]));
        orders.enable(false);
    });
    serve.apply(&id);
    serve.await_units("orders", 2);

    serve.write("tuned.json", setting("tuned", &id, [4, 4], &[]));
    serve.run(&["azure", "attach", &id, "--setting", "tuned.json", "--watch"]).ok();
    serve.await_event("orders", "watched");
    serve.apply(&id);
    serve.await_units("orders", 4);
    assert_eq!(asked(&azure, &id), [2, 4]);

    serve.write("bare.json", &setting("bare", &id, [1, 1], &[])["properties"]);
    assert_says(serve.run(&["deploy", "bare.json"]).failed(1), "--namespace");
    serve.write("sizeless.json", setting("sizeless", &id, [5, 7], &[]));
    let sizeless = serve.run(&["azure", "attach", &id, "--setting", "sizeless.json", "--apply"]);
    assert_says(sizeless.failed(1), "no size from 5 to 7");
}

#[test]
fn a_deployed_setting_starts_out_watching() {
    let azure = StandIn::start();
    let id = azure.add(Namespace::busy());
    let serve = azure.serve().started();
    serve.deploy(&setting("autoscale", &id, [1, 16], &azure_rules(&id)));
    serve.await_event("orders", "watched");
    assert_eq!(serve.status("orders")["mode"], "watching");
    assert_eq!(azure.world().writes, []);
}

#[test]
fn it_gives_way_when_azures_setting_is_switched_on_again() {
    let azure = StandIn::start();
    let id = azure.add(Namespace::orders());
    let serve = azure.serve().started();
    serve.apply(&id);
    serve.await_event("orders", "held");

    azure.edit(&id, |orders| {
        orders.enable(true);
        orders.cpu = |_| Some(90.0);
    });
    serve.evaluate("orders");
    serve.await_event("orders", "watched");
    assert_says(&serve.await_event("orders", "yielded")["reason"], "Back to watching");

    // Only a person's word makes it act again.
    azure.edit(&id, |orders| orders.enable(false));
    serve.evaluate("orders");
    assert_eq!(serve.status("orders")["mode"], "watching");
    assert_eq!(azure.world().writes, []);
    serve.apply(&id);
    serve.await_units("orders", 2);
}

#[test]
fn a_second_namespace_can_be_handed_over_right_after_the_first() {
    let azure = StandIn::start();
    let first = azure.add(Namespace::new(1, "billing").handed_over());
    let id = azure.add(Namespace::busy());
    azure.edit(&id, |orders| orders.enable(true));
    let serve = azure.serve().started();
    serve.apply(&first);
    serve.await_event("billing", "held");
    azure.edit(&id, |orders| orders.enable(false));
    serve.apply(&id);
    serve.await_units("orders", 2);
}

#[test]
fn a_change_by_someone_else_is_recorded() {
    let azure = StandIn::start();
    let id = azure.add(Namespace::orders());
    let serve = azure.serve().started();
    serve.run(&["azure", "attach", &id]).ok();
    serve.await_event("orders", "held");
    azure.edit(&id, |orders| orders.units = 8);
    serve.evaluate("orders");
    assert_says(&serve.await_event("orders", "changed")["reason"], "from outside");
    assert_eq!(serve.changes("orders"), [(1, 8)]);
}

#[test]
fn a_partitioned_namespace_has_its_own_sizes() {
    let azure = StandIn::start();
    let mut orders = Namespace { partitions: 4, units: 16, ..Namespace::busy() };
    orders.setting = Some(setting("autoscale", &orders.id, [4, 64], &azure_rules(&orders.id)));
    orders.enable(false);
    let id = azure.add(orders);
    let serve = azure.serve().started();
    serve.apply(&id);
    serve.await_units("orders", 32);
    assert_says(serve.run(&["scale", "orders", "2"]).failed(1), "4, 8, 16, 32");
    assert_eq!(asked(&azure, &id), [32]);
}

#[test]
fn lists_are_followed_but_never_to_another_host() {
    let (azure, stranger) = (StandIn::start(), StandIn::start());
    stranger.world().exchanges = Some(Vec::new());
    azure.world().page = 1;
    azure.add(Namespace::new(1, "billing").handed_over());
    let id = azure.add(Namespace::busy());
    azure.edit(&id, |orders| orders.enable(true));
    // Both are trusted, so that only the guard stands between the token and the stranger.
    let serve = azure.serve();
    let pem = |of: &StandIn| std::fs::read_to_string(&of.certificate).unwrap();
    serve.write("both.pem", pem(&azure) + &pem(&stranger));
    let both = serve.path("both.pem");
    let serve = serve.env("SSL_CERT_FILE", both).started();

    let apply = || serve.run(&["azure", "attach", &id, "--apply"]).failed(1);
    assert_says(apply(), "Azure's own autoscale is enabled");
    azure.world().next_origin.clone_from(&stranger.origin);
    assert_says(apply(), "another host");
    assert_eq!(stranger.world().exchanges, Some(Vec::new()));
}

#[test]
fn what_cannot_be_scaled_is_refused() {
    let azure = StandIn::start();
    let standard = azure.add(Namespace { tier: "Standard", ..Namespace::orders() });
    let serve = azure.serve().started();
    for (id, why) in [
        (standard, "only Premium has messaging units, and this namespace is Standard"),
        (Namespace::new(1, "missing").id, "ResourceNotFound"),
    ] {
        assert_says(serve.run(&["azure", "attach", &id]).failed(1), why);
    }
    assert_eq!(serve.json(&["status"])["namespaces"], json!([]));
}

#[test]
fn a_namespace_with_no_setting_gets_a_starter() {
    let azure = StandIn::start();
    let id = azure.add(Namespace { cpu: |_| Some(90.0), ..Namespace::new(1, "bare") });
    let serve = azure.serve().started();
    assert_says(serve.run(&["azure", "attach", &id]).stderr, "starter");
    assert_eq!(serve.await_event("bare", "watched")["to"], 2);
    assert_eq!(serve.troubles("bare"), [""; 0]);
}

#[test]
fn the_forecast_works_as_soon_as_it_is_attached() {
    let azure = StandIn::start();
    let id = azure.add(Namespace { age: 8 * 1_440, ..Namespace::busy() });
    let serve = azure.serve().started();
    serve.run(&["azure", "attach", &id, "--policy", "predictive"]).ok();
    eventually("a decision by the forecast", || {
        serve.status("orders")["reasons"].to_string().contains("forecast alone asks").then_some(())
    });
    assert_says(json!(serve.events("orders", "noted")), "Loaded 8.0 days");
    let expected = serve.json(&["forecast", "orders"])["points"][0]["expected"].as_f64().unwrap();
    assert!((expected - 0.9).abs() < 0.05, "{expected}");
}
