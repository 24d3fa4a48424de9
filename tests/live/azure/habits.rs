//! The control loop against the habits that users have reported of Azure.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::notifications::{Receiver, notifying};
use super::stand_in::{Fault, Namespace, Patch, Sight, StandIn};
use super::{asked, assert_says};
use crate::harness::eventually;

/// A busy namespace with a webhook that asks for alerts.
fn alerting(hook: &Receiver) -> Namespace {
    let webhook = json!({"serviceUri": hook.url, "properties": {"autobus.alerts": "true"}});
    notifying(json!({"webhooks": [webhook]}))
}

fn await_alert(hook: &Receiver, operation: &str) -> Value {
    eventually(operation, || {
        hook.await_bodies(1).into_iter().find(|it| it["operation"] == operation)
    })
}

#[test]
fn apply_is_refused_while_a_rival_could_be_hidden_but_watching_is_not() {
    let azure = StandIn::start();
    let id = azure.add(Namespace { setting_group: "Monitoring", ..Namespace::busy() });
    azure.edit(&id, |orders| orders.enable(true));
    let serve = azure.serve().started();
    for sight in [Sight::Nothing, Sight::Group] {
        azure.world().sight = sight;
        let refusal = serve.run(&["azure", "attach", &id, "--apply"]).failed(1);
        assert_says(refusal, "autoscalesettings/read on the subscription");
    }
    serve.run(&["azure", "attach", &id]).ok();
    serve.await_event("orders", "watched");
    assert_eq!(serve.troubles("orders"), [""; 0]);

    // A target can have only one setting, so one that is seen to be off leaves no room for another.
    azure.edit(&id, |orders| orders.setting_group = "Shop");
    azure.edit(&id, |orders| orders.enable(false));
    assert_eq!(azure.world().writes, []);
    serve.apply(&id);
    serve.await_units("orders", 2);
}

#[test]
fn losing_sight_of_the_settings_stops_the_writes_and_is_told() {
    let (azure, hook) = (StandIn::start(), Receiver::start(&[]));
    let id = azure.add(Namespace { cpu: |_| Some(50.0), ..alerting(&hook) });
    let serve = azure.serve().started();
    serve.apply(&id);
    serve.await_event("orders", "held");
    azure.world().sight = Sight::Nothing;
    azure.edit(&id, |orders| orders.cpu = |_| Some(90.0));
    serve.evaluate("orders");
    assert_says(await_alert(&hook, "Scale Failed"), "cannot tell whether");
    assert_eq!(azure.world().writes, []);
}

#[test]
fn a_patch_that_is_refused_or_ignored_is_followed_by_a_put_of_everything() {
    for patch in [Patch::NotAllowed, Patch::IgnoresTheCapacity] {
        let azure = StandIn::start();
        let id = azure.add(Namespace { patch, ..Namespace::busy() });
        let settable =
            |azure: &StandIn| azure.world().namespaces[&id.to_lowercase()].settable.clone();
        let (before, serve) = (settable(&azure), azure.serve().started());
        serve.apply(&id);
        serve.await_units("orders", 2);

        assert_eq!(asked(&azure, &id), [2, 2]);
        assert_eq!(azure.writes(&id)[1]["tags"], json!({"team": "shop"}));
        assert_eq!(settable(&azure), before);
        assert_eq!(serve.changes("orders"), [(1, 2)]);
        assert!(serve.events("orders", "failed").is_empty());
        assert_eq!(serve.troubles("orders"), [""; 0]);
    }
}

#[test]
fn what_a_put_changed_besides_the_capacity_is_told() {
    let (azure, hook) = (StandIn::start(), Receiver::start(&[]));
    let put_drops = Some("disableLocalAuth");
    let id = azure.add(Namespace { patch: Patch::NotAllowed, put_drops, ..alerting(&hook) });
    let serve = azure.serve().started();
    serve.apply(&id);
    let told = await_alert(&hook, "Properties Changed");
    assert_says(told, "properties.disableLocalAuth went from true to nothing");
    assert_eq!(serve.status("orders")["units"], 2);
}

#[test]
fn a_pin_that_finds_no_room_takes_what_there_is_and_soon_asks_again() {
    let azure = StandIn::start();
    let id = azure.add(Namespace { room: 4, ..Namespace::orders() });
    let serve = azure.serve().started();
    serve.apply(&id);
    let began = Instant::now();
    serve.run(&["pin", "orders", "8"]);
    serve.await_units("orders", 4);
    assert_eq!(asked(&azure, &id), [8, 4]);
    assert_says(&serve.status("orders")["trouble"], "no messaging units to spare");

    azure.edit(&id, |orders| orders.room = 16);
    serve.await_units("orders", 8);
    assert!(began.elapsed() >= Duration::from_secs(30));
    assert_eq!(asked(&azure, &id), [8, 4, 8]);
}

#[test]
fn a_geo_dr_secondary_is_known_by_azures_real_words() {
    let azure = StandIn::start();
    let id = azure.add(Namespace { geo_role: Some("Secondary"), ..Namespace::busy() });
    let serve = azure.serve().started();
    serve.apply(&id);
    assert_says(&serve.await_event("orders", "failed")["reason"], "attach the primary");
}

#[test]
fn queues_that_a_next_link_would_skip_still_count() {
    let azure = StandIn::start();
    let id = azure.add(Namespace { queues: 2_001, ..Namespace::idle(4) });
    let serve = azure.serve().started();
    serve.apply(&id);
    assert_says(&serve.await_event("orders", "held")["reason"], "too many entities");
    assert_eq!(azure.world().writes, []);
}

#[test]
fn a_pin_works_while_azure_monitor_asks_for_minutes_of_patience() {
    let azure = StandIn::start();
    let id = azure.add(Namespace::orders());
    let serve = azure.serve().started();
    serve.apply(&id);
    let throttled = Fault(429, "ResourceRequestsThrottled", "Too many requests.", Some(600));
    azure.world().faults.push(("insights/metrics", throttled));
    serve.evaluate("orders");
    eventually("the refusal", || azure.world().faults.is_empty().then_some(()));
    serve.run(&["pin", "orders", "16"]).ok();
    serve.await_units("orders", 16);
}

#[test]
fn a_namespace_with_no_setting_gets_the_starter_until_azure_has_one() {
    let azure = StandIn::start();
    let id = azure.add(Namespace { cpu: |_| Some(90.0), ..Namespace::new(1, "orders") });
    let serve = azure.serve().started();
    let attach = || serve.run(&["azure", "attach", &id]).stderr;
    assert_says(attach(), "the starter");
    serve.await_event("orders", "watched");
    assert_says(attach(), "the starter");
    azure.edit(&id, |orders| orders.setting = Namespace::orders().setting);
    assert_says(attach(), "a copy of Azure's own");
}

#[test]
fn a_forecast_learns_nothing_from_minutes_whose_units_are_not_on_record() {
    let azure = StandIn::start();
    let bare = Namespace { age: 4 * 1_440, written: vec![1_443], ..Namespace::new(1, "orders") };
    let id = azure.add(bare);
    let serve = azure.serve().started();
    let loaded = |days: &str| {
        eventually(days, || {
            json!(serve.events("orders", "noted")).to_string().contains(days).then_some(())
        });
    };
    serve.run(&["azure", "attach", &id]).ok();
    loaded("Loaded 1.0 days");
    serve.run(&["azure", "attach", &id, "--recorded-units", "2"]).ok();
    loaded("Loaded 4.0 days");
}

#[test]
#[ignore = "second tier: waits for a minute of metrics to end"]
fn after_a_handover_fetch_takes_past_units_from_autobuss_own_history() {
    let azure = StandIn::start();
    // Azure has no record from before the last write.
    let id = azure.add(Namespace { written: vec![0], observed: false, ..Namespace::orders() });
    let serve = azure.serve().env("AUTOBUS_AZURE_LAG", "0s").started();
    serve.apply(&id);
    serve.await_event("orders", "held");
    let fetch = ["azure", "fetch", &id, "--out=past", "--days=1", "--format=json"];
    let deadline = Instant::now() + Duration::from_secs(150);
    while !serve.run(&fetch).stdout.contains(r#""unitsSource": "autobus""#) {
        assert!(Instant::now() < deadline, "no minute came from autobus's history");
        std::thread::sleep(Duration::from_secs(2));
    }
}
