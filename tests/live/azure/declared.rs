//! Namespaces that a configuration file declares.

use std::fs;

use serde_json::{Value, json};

use super::assert_says;
use super::notifications::Receiver;
use super::stand_in::{Namespace, StandIn};
use crate::documents::setting;
use crate::harness::{Serve, eventually};

const SUBSCRIPTION: &str = "00000000-0000-0000-0000-000000000001";

pub(super) fn configured(azure: &StandIn, configuration: &str) -> Serve {
    let serve = azure.serve().args(&["--config", "autobus.toml"]);
    serve.write("autobus.toml", configuration);
    serve
}

pub(super) fn applying(id: &str) -> String {
    format!("[[namespace]]\nid = \"{id}\"\nmode = \"apply\"\n")
}

impl Serve {
    /// Waits until the namespaces are just these, each with its mode.
    #[track_caller]
    pub(super) fn await_modes(&self, expected: &[(&str, &str)]) {
        eventually(&format!("{expected:?}"), || {
            let status = self.json(&["status"]);
            let mode = |each: &Value| json!([each["name"], each["mode"]]);
            let found: Value = status["namespaces"].as_array()?.iter().map(mode).collect();
            (found == json!(expected)).then_some(())
        });
    }

    #[track_caller]
    fn await_problem(&self, words: &str) {
        eventually(words, || {
            self.json(&["status"])["troubles"].to_string().contains(words).then_some(())
        });
    }
}

#[test]
fn it_goes_on_from_the_file_after_its_data_folder_is_lost() {
    let (azure, hook) = (StandIn::start(), Receiver::start(&[]));
    let id = azure.add(Namespace { age: 3 * 1_440, ..Namespace::orders() });
    let configuration =
        applying(&id) + "policy = \"azure\"\n[[notify]]\nwebhook = { env = \"HOOK\" }\n";
    let mut serve = configured(&azure, &configuration).env("HOOK", &hook.url).started();
    serve.await_modes(&[("orders", "acting")]);
    serve.run(&["pause", "orders", "in"]).ok();
    hook.await_bodies(1);

    serve.stop();
    fs::remove_dir_all(serve.data()).unwrap();
    azure.edit(&id, |orders| orders.cpu = |_| Some(90.0));
    serve.restart();
    eventually("a resize", || azure.writes(&id).pop());
    serve.await_units("orders", 2);
    assert_eq!(serve.status("orders")["policy"], "azure");
    assert_says(json!(serve.events("orders", "noted")), "Loaded 3.0 days");
    let since_the_loss = json!(hook.await_bodies(3)[1..]);
    assert_says(&since_the_loss, "pins and pauses are gone");
    assert_says(&since_the_loss, "Scale Out");
}

#[test]
fn only_a_pin_or_a_pause_comes_through_another_door() {
    let azure = StandIn::start();
    let id = azure.add(Namespace::orders());
    let serve = configured(&azure, &applying(&id)).started();
    serve.await_modes(&[("orders", "acting")]);

    for order in [
        &["scale", "orders", "4"][..],
        &["azure", "detach", "orders"],
        &["azure", "attach", &id, "--watch"],
    ] {
        assert_says(serve.run(order).failed(1), "declared in the configuration file");
    }
    let (api, status) = (serve.api(), serve.status("orders"));
    let copy = status["setting"].as_str().unwrap();
    assert_eq!(
        api.send("PATCH", copy, &json!({"properties": {"enabled": false}})).error(),
        (409, "Declared")
    );
    assert_eq!(api.call("DELETE", copy).error(), (409, "Declared"));

    serve.run(&["pin", "orders", "4", "--reason", "sale at noon"]).ok();
    serve.await_units("orders", 4);
    let history = serve.run(&["history", "--all"]).ok();
    assert_says(&history, "through the configuration");
    assert_says(&history, "By owner, through the command line: sale at noon");
    assert_says(&history, "pin.units: none -> 4");
    assert_says(serve.log(), "sale at noon");
}

#[test]
fn an_edit_is_taken_up_and_a_bad_one_is_refused_whole() {
    let azure = StandIn::start();
    let (orders, billing) =
        (azure.add(Namespace::orders()), azure.add(Namespace::new(1, "billing").handed_over()));
    let serve = configured(&azure, &(applying(&orders) + "setting = \"orders.json\"\n"));
    serve.write("orders.json", setting("fixed", &orders, [2, 2], &[]));
    let mut serve = serve.started();
    serve.await_modes(&[("orders", "acting")]);
    serve.await_units("orders", 2);
    serve.write("orders.json", format!("{:#}", setting("fixed", &orders, [4, 4], &[])));
    serve.await_units("orders", 4);

    serve.write("autobus.toml", applying(&billing) + "policy = \"wishful\"\n");
    serve.await_problem("line 4");
    serve.await_modes(&[("orders", "acting")]);
    serve.write("autobus.toml", applying(&billing));
    serve.await_modes(&[("billing", "acting")]);
    assert_eq!(serve.json(&["status"])["troubles"], Value::Null);

    serve.stop();
    serve.write("autobus.toml", "\n[[notify]]\nslack = \"hunter2\"\n");
    let refusal = serve.run(&["serve", "--config", "autobus.toml"]).failed(2);
    assert!(refusal.contains("line 2") && !refusal.contains("hunter2"), "{refusal}");
}

#[test]
fn azures_own_setting_is_still_the_way_back() {
    let azure = StandIn::start();
    let id = azure.add(Namespace::busy());
    azure.edit(&id, |orders| orders.enable(true));
    let serve = configured(&azure, &applying(&id)).started();
    serve.await_modes(&[("orders", "watching")]);
    serve.await_event("orders", "watched");
    assert_eq!(azure.world().writes, []);

    azure.edit(&id, |orders| orders.enable(false));
    serve.await_units("orders", 2);
    azure.edit(&id, |orders| orders.enable(true));
    serve.evaluate("orders");
    serve.await_modes(&[("orders", "watching")]);
}

#[test]
fn tagged_namespaces_come_and_go_and_a_tag_alone_applies_no_starter() {
    let azure = StandIn::start();
    azure.add(Namespace::orders());
    azure.add(Namespace::new(2, "elsewhere").handed_over());
    azure.add(Namespace { tier: "Standard", ..Namespace::new(1, "standard") });
    let bare = azure.add(Namespace { units: 8, ..Namespace::new(1, "bare") });
    let by_tag = |tag: &str| {
        format!(
            "[[namespace]]\nsubscription = \"{SUBSCRIPTION}\"\ntag = \"{tag}\"\nmode = \"apply\"\n"
        )
    };
    let serve = configured(&azure, &by_tag("Team=Shop")).started();
    serve.await_modes(&[("bare", "watching"), ("orders", "acting")]);
    serve.await_problem("a tag alone applies no starter");

    serve.write("autobus.toml", by_tag("team") + "minimum = 2\nmaximum = 4\n");
    serve.await_units("bare", 4);

    azure.world().namespaces.remove(&bare.to_lowercase());
    azure.add(Namespace::new(1, "billing").handed_over());
    serve.await_modes(&[("billing", "acting"), ("orders", "acting")]);
}
