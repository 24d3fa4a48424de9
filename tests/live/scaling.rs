//! The whole loop on a local namespace: real load in, units out.

use std::net::TcpStream;

use serde_json::{Value, json};

use crate::documents::orders;
use crate::harness::{Run, Serve, autobus, eventually, repository};

/// The `host:port` of a namespace.
fn address(serve: &Serve, namespace: &str) -> String {
    let keys = serve.run(&["keys", namespace]).ok();
    keys.trim_start_matches("Endpoint=sb://").split([';', '/']).next().unwrap().to_owned()
}

fn kinds(serve: &Serve) -> Vec<String> {
    let history = serve.json(&["history", "orders", "--all"]);
    let kind = |event: &Value| event["kind"].as_str().unwrap().to_owned();
    history["events"].as_array().unwrap().iter().map(kind).collect()
}

#[test]
fn load_takes_a_namespace_up_and_its_end_brings_it_back() {
    let serve = Serve::new().args(&["--policy", "azure"]).started();
    serve.deploy(&orders([1, 2]));
    let load = serve.json(&["load", "orders", "--queue", "new", "--rate", "max", "--for", "6s"]);
    assert!(load["sent"].as_u64().unwrap() > 0);
    assert_eq!(load["sent"], load["received"]);

    eventually("the way back", || (serve.changes("orders").last() == Some(&(2, 1))).then_some(()));
    let history = serve.json(&["history", "orders"]);
    let reason = history["changes"][0]["reason"].as_str().unwrap();
    assert!(
        reason.starts_with("Scale out from 1 to 2 units") && reason.contains("75%"),
        "{reason}"
    );
}

#[test]
fn an_overload_skips_the_cooldown_and_the_last_minute_forbids_the_way_back() {
    let serve = Serve::new().args(&["--unit-cores", "0.005"]).started();
    let mut template = orders([1, 4]);
    let rule = &mut template["resources"][2]["properties"]["profiles"][0]["rules"][0];
    rule["metricTrigger"]["threshold"] = json!(1000);
    serve.deploy(&template);
    serve.run(&["load", "orders", "--queue", "new", "--rate", "max", "--for", "5s"]).ok();
    serve.await_units("orders", 4);
    let first = &serve.json(&["history", "orders"])["changes"][0]["reason"];
    assert!(first.as_str().unwrap().contains("units: overloaded for"), "{first}");

    let is_held =
        || serve.status("orders")["reason"].as_str().unwrap().contains("have overloaded 2");
    eventually("the recent load to hold it", || is_held().then_some(()));
}

#[test]
#[ignore = "second tier: needs the machine to itself for half a minute"]
fn the_demo_climbs_the_ladder_and_comes_back() {
    let output = Run::of(autobus().args(["demo", "--format", "json"])).ok();
    let summary: Value = serde_json::from_str(&output).unwrap();
    let sizes: Vec<_> = summary["changes"].as_array().unwrap().iter().map(|c| &c["to"]).collect();
    assert_eq!(sizes, [2, 4, 8, 4, 2, 1]);
    assert_eq!(summary["sent"], summary["received"]);
}

#[test]
fn an_idle_namespace_holds_and_history_says_so_once() {
    let serve = Serve::start();
    serve.deploy(&orders([1, 8]));
    let first = serve.status("orders");
    assert_eq!((&first["units"], &first["profile"]), (&json!(1), &json!("always")));
    std::thread::sleep(std::time::Duration::from_secs(4));
    assert!(serve.status("orders")["reason"].as_str().unwrap().contains("1 is the minimum"));
    // The deployment itself noted each of its three resources.
    let kinds = kinds(&serve).split_off(3);
    assert!(kinds.len() <= 2 && kinds.iter().all(|kind| kind == "held"), "{kinds:?}");
}

#[test]
fn a_manual_scale_stays_until_autoscale_is_switched_back_on() {
    let serve = Serve::start();
    serve.deploy(&orders([1, 2]));
    serve.run(&["scale", "orders", "8"]).ok();
    let status = serve.status("orders");
    assert_eq!((&status["units"], &status["mode"]), (&json!(8), &json!("manual")));
    assert!(serve.run(&["scale", "orders", "3"]).failed(1).contains("1, 2, 4, 8"));
    assert!(serve.run(&["scale", "orders", "off"]).failed(2).contains("`auto`"));
    assert!(serve.run(&["pin", "orders", "16"]).failed(1).contains("nothing would end a pin"));
    let slip = serve.api().send("PUT", "/autobus/v1/namespaces/orders/scale", &json!({"Units": 8}));
    assert_eq!(slip.status, 400);

    serve.run(&["scale", "orders", "auto"]).ok();
    serve.await_units("orders", 1);
    assert_eq!(serve.changes("orders"), [(1, 8), (8, 2), (2, 1)]);
    let history = serve.run(&["history", "orders", "--all"]).ok();
    assert!(history.contains("switched off") && history.contains("switched on"), "{history}");
}

#[test]
fn a_pin_holds_until_it_expires_and_a_pause_until_it_is_lifted() {
    let serve = Serve::start();
    serve.deploy(&orders([1, 2]));
    serve.run(&["pause", "orders", "in"]).ok();
    assert!(serve.run(&["pause", "orders", "out"]).ok().contains("acting, paused"));
    serve.run(&["pin", "orders", "4", "--for", "2s"]).ok();
    let paused = || serve.status("orders")["reason"].as_str().unwrap().contains("paused");
    eventually("the pin to expire", || paused().then_some(()));
    assert_eq!(serve.changes("orders"), [(1, 4)]);

    serve.run(&["pause", "orders", "off"]).ok();
    serve.await_units("orders", 1);
}

#[test]
fn a_cooldown_the_port_and_the_history_outlive_a_kill() {
    let mut serve = Serve::start();
    let slow = orders([1, 8]).to_string().replace(r#""cooldown":"PT3S""#, r#""cooldown":"PT1H""#);
    serve.deploy(&serde_json::from_str(&slow).unwrap());
    serve.run(&["scale", "orders", "8"]).ok();
    serve.run(&["scale", "orders", "auto"]).ok();
    serve.await_units("orders", 4);
    let before = address(&serve, "orders");

    serve.kill();
    eventually("the namespace to end with serve", || TcpStream::connect(&before).err());
    serve.restart();
    let cooling = || serve.status("orders")["reason"].as_str().unwrap().contains("cooldown");
    eventually("the cooldown to be the reason", || cooling().then_some(()));
    assert_eq!(serve.changes("orders"), [(1, 8), (8, 4)]);
    assert_eq!(address(&serve, "orders"), before);
}

#[test]
#[cfg(target_os = "linux")]
fn history_tells_of_a_namespace_that_died_and_was_restarted() {
    let serve = Serve::start();
    serve.deploy(&orders([1, 1]));
    let threads = std::fs::read_dir(format!("/proc/{}/task", serve.pid())).unwrap();
    let children = threads.map(|it| std::fs::read_to_string(it.unwrap().path().join("children")));
    let child: String = children.flatten().collect();
    Run::of(std::process::Command::new("sh").args(["-c", &format!("kill -KILL {child}")])).ok();

    let history = || serve.run(&["history", "orders", "--all"]).ok();
    eventually("word of the restart", || history().contains("was restarted").then_some(()));
    assert_eq!(history().matches("was restarted").count(), 1);
}

#[test]
fn a_rule_on_an_empty_queue_reads_zero_and_not_missing() {
    let serve = Serve::start();
    let mut template = orders([1, 2]);
    let trigger =
        &mut template["resources"][2]["properties"]["profiles"][0]["rules"][1]["metricTrigger"];
    trigger["metricName"] = json!("ActiveMessages");
    trigger["dimensions"] =
        json!([{"DimensionName": "EntityName", "Operator": "Equals", "Values": ["NEW"]}]);
    serve.deploy(&template);
    serve.run(&["scale", "orders", "2"]).ok();
    serve.run(&["scale", "orders", "auto"]).ok();
    serve.await_units("orders", 1);
    assert!(!kinds(&serve).contains(&"metricsMissing".to_owned()));
}

#[test]
#[ignore = "second tier: needs ../shared"]
fn the_guides_template_deploys_unchanged() {
    let serve = Serve::start();
    let template = repository("../shared/corpus/arm-servicebus-autoscale-docs.json");
    let parameters =
        ["serviceBusNamespaceName=guide-ns", "serviceBusQueueName=q", "autoScaleSettingName=s"];
    let mut deploy = vec!["deploy", template.to_str().unwrap()];
    deploy.extend(parameters.iter().flat_map(|parameter| ["-p", parameter]));
    serve.run(&deploy).ok();
    assert!(serve.status("guide-ns")["profile"].is_string());

    let load = serve.json(&["load", "guide-ns", "--queue", "q", "--rate", "100", "--for", "1s"]);
    assert_eq!(load["sent"], load["received"]);
    let again = serve.json(&deploy);
    assert!(again["changes"].as_array().unwrap().iter().all(|c| c["changeType"] == "NoChange"));
}
