//! Namespaces that a configuration file declares.

use std::fs;

use serde_json::{Value, json};

use super::assert_says;
use super::notifications::Receiver;
use super::stand_in::{Fault, Namespace, StandIn};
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

fn by_tag(tag: &str) -> String {
    format!("[[namespace]]\nsubscription = \"{SUBSCRIPTION}\"\ntag = \"{tag}\"\nmode = \"apply\"\n")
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
    let serve = configured(&azure, &by_tag("Team=Shop")).started();
    serve.await_modes(&[("bare", "watching"), ("orders", "acting")]);
    serve.await_problem("a tag alone applies no starter");

    serve.write("autobus.toml", by_tag("team") + "minimum = 2\nmaximum = 4\n");
    serve.await_units("bare", 4);

    azure.world().namespaces.remove(&bare.to_lowercase());
    azure.add(Namespace::new(1, "billing").handed_over());
    serve.await_modes(&[("billing", "acting"), ("orders", "acting")]);
}

#[test]
fn a_blank_file_detaches_nothing_and_a_cut_one_tells_those_that_it_lost() {
    let (azure, hook) = (StandIn::start(), Receiver::start(&[]));
    let id = azure.add(Namespace::orders());
    let notify = format!("[[notify]]\nwebhook = \"{}\"\n", hook.url);
    let serve = configured(&azure, &(applying(&id) + &notify)).started();
    serve.await_modes(&[("orders", "acting")]);

    serve.write("autobus.toml", "");
    serve.await_problem("it is blank");
    serve.write("autobus.toml", "notify = [\"https://hooks.example/hunter2\"]\n");
    serve.await_problem("line 1");
    assert!(!serve.run(&["history", "--all"]).ok().contains("hunter2"));
    serve.await_modes(&[("orders", "acting")]);

    serve.write("autobus.toml", "# The rest was not written.\n");
    serve.await_modes(&[]);
    eventually("the news", || {
        json!(hook.await_bodies(1)).to_string().contains("Nobody is scaling it").then_some(())
    });
}

#[test]
fn watch_stops_the_resizing_though_the_rest_of_its_table_is_refused() {
    let azure = StandIn::start();
    let id = azure.add(Namespace::orders());
    let serve = configured(&azure, &applying(&id)).started();
    serve.await_modes(&[("orders", "acting")]);
    serve.write("autobus.toml", applying(&id).replace("apply", "watch") + "recorded-units = 3\n");
    serve.await_problem("cannot have had 3 units");
    serve.await_modes(&[("orders", "watching")]);
}

#[test]
fn a_setting_that_is_deleted_on_azure_goes_on_as_our_copy() {
    let azure = StandIn::start();
    let id = azure.add(Namespace::orders());
    let mut serve = configured(&azure, &applying(&id)).started();
    serve.await_modes(&[("orders", "acting")]);
    let profiles = |serve: &Serve| {
        let copy = serve.api().get(serve.status("orders")["setting"].as_str().unwrap());
        copy["properties"]["profiles"].clone()
    };
    let before = profiles(&serve);

    azure.edit(&id, |orders| orders.setting = None);
    serve.restart();
    serve.await_problem("no longer on Azure");
    assert_eq!((profiles(&serve), &serve.status("orders")["mode"]), (before, &json!("acting")));
}

#[test]
fn a_list_that_fails_gives_nothing_to_a_later_table_and_holds_back_no_other_subscription() {
    let azure = StandIn::start();
    azure.add(Namespace::busy());
    let elsewhere = azure.add(Namespace::new(2, "elsewhere").handed_over());
    let serve = configured(&azure, &applying(&elsewhere)).started();
    serve.await_modes(&[("elsewhere", "acting")]);

    let refusal = Fault(403, "AuthorizationFailed", "No.", None);
    azure.world().faults.push(("0001/providers/microsoft.servicebus/namespaces", refusal));
    serve.write("autobus.toml", by_tag("team").replace("apply", "watch") + &by_tag("team=shop"));
    serve.await_problem("cannot be listed");
    assert_eq!(serve.json(&["status"])["namespaces"], json!([]));
}

#[test]
fn another_file_of_a_terraform_module_is_followed_too() {
    let azure = StandIn::start();
    let id = azure.add(Namespace::orders());
    let serve = configured(&azure, &(applying(&id) + "setting = \"orders.tf\"\n"));
    let module = format!(
        r#"resource "azurerm_monitor_autoscale_setting" "orders" {{
             name = "orders"
             resource_group_name = "shop"
             location = "eastus"
             target_resource_id = "{id}"
             profile {{
               name = "fixed"
               capacity {{
                 minimum = local.units
                 maximum = local.units
                 default = local.units
               }}
             }}
           }}"#
    );
    serve.write("orders.tf", module);
    serve.write("locals.tf", "locals { units = 2 }");
    let serve = serve.started();
    serve.await_modes(&[("orders", "acting")]);
    serve.await_units("orders", 2);
    serve.write("locals.tf", "locals {");
    serve.await_problem("was refused");
    serve.write("locals.tf", "locals { units = 4 }");
    serve.await_units("orders", 4);
}
