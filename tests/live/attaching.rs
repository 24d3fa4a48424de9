//! One autobus takes another for Azure.

use std::process::Stdio;

use jiff::Timestamp;
use serde_json::json;

use crate::documents::{namespace, queue, quick_rules, setting, template};
use crate::harness::{Serve, eventually};

#[test]
#[ignore = "second tier: waits for a minute of metrics to end"]
fn one_server_scales_anothers_namespace_under_load() {
    let cloud = Serve::start();
    cloud.deploy(&template(&[namespace("orders"), queue("orders", "new")]));
    let (there, id) = (cloud.connection(), cloud.api().namespace("orders"));
    let scaler = Serve::new()
        .args(&["--azure-lag", "0s"])
        .env("AUTOBUS_AZURE_ENDPOINT", &there.api_url)
        .env("AZURE_AUTHORITY_HOST", &there.api_url)
        .env("AZURE_TENANT_ID", &there.tenant_id)
        .env("AZURE_CLIENT_ID", &there.client_id)
        .env("AZURE_CLIENT_SECRET", &there.client_secret)
        .env("SSL_CERT_FILE", &there.ca_file)
        .started();
    let [mut out, _] = quick_rules(&id);
    for (member, value) in [
        ("timeGrain", "PT1M"),
        ("timeWindow", "PT5M"),
        ("statistic", "Max"),
        ("timeAggregation", "Maximum"),
    ] {
        out["metricTrigger"][member] = json!(value);
    }
    out["scaleAction"]["cooldown"] = json!("PT5M");
    // With room for more, the size would depend on whether the guards had seen two minutes.
    scaler.write("setting.json", setting("autoscale", &id, [1, 2], &[out]));

    // It ends with the namespace if the test fails first.
    let mut load =
        cloud.command(&["load", "orders", "--for", "3m"]).stderr(Stdio::null()).spawn().unwrap();
    eventually("full load", || (cloud.status("orders")["cpu"].as_f64()? > 80.0).then_some(()));
    std::thread::sleep(std::time::Duration::from_secs(
        62 - Timestamp::now().as_second() as u64 % 60,
    ));

    let attach = ["azure", "attach", &id, "--setting", "setting.json"];
    scaler.run(&attach).ok();
    eventually("a watched decision", || {
        scaler.json(&["history", "orders"]).to_string().contains("\"watched\"").then_some(())
    });
    assert_eq!(cloud.status("orders")["units"], 1);
    scaler.run(&[&attach[..], &["--apply"]].concat()).ok();
    cloud.await_units("orders", 2);
    scaler.await_units("orders", 2);
    assert_eq!(scaler.changes("orders"), [(1, 2)]);

    assert_eq!(load.try_wait().unwrap(), None, "the resize ended the load");
    load.kill().unwrap();
    load.wait().unwrap();
    scaler.run(&["azure", "detach", "orders"]).ok();
    assert_eq!(scaler.json(&["status"])["namespaces"], json!([]));
}
