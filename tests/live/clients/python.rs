//! The Python management SDKs, and Microsoft's OpenAPI files.

use serde_json::{Value, json};

use super::{confined, tool};
use crate::documents::{orders, setting};
use crate::harness::{Run, Serve, eventually, repository};

pub(crate) fn python(serve: &Serve, script: &str, arguments: &[std::path::PathBuf]) -> String {
    let mut command = confined(serve, tool("management/bin/python"));
    Run::of(command.arg(repository("tests/live/clients").join(script)).args(arguments)).ok()
}

#[test]
#[ignore = "second tier: needs the Python management SDKs"]
fn the_management_sdks_work() {
    let serve = Serve::start();
    let api = serve.api();
    api.send("PUT", &api.group("shop"), &json!({"location": "eastus"})).ok();
    python(&serve, "management.py", &[serve.data().join("connection.json")]);
    assert_eq!(serve.changes("orders"), [(1, 2), (2, 8)]);
}

#[test]
#[ignore = "second tier: needs Python's jsonschema and ../shared"]
fn replies_follow_the_openapi_files() {
    let serve = Serve::start();
    serve.deploy(&orders([2, 2]));
    serve.await_units("orders", 2);
    let api = serve.api();
    let (subscription, group) = (&api.subscription, api.group("default"));
    let (namespace, autoscale) = (api.namespace("orders"), api.setting("autoscale"));
    let metrics = format!(
        "{namespace}/providers/Microsoft.Insights/metrics?metricnames=NamespaceMemoryUsage,Size"
    );
    eventually("a measurement", || api.get(&metrics).to_string().contains("maximum").then_some(()));
    let sku = json!({"location": "eastus", "sku": {"name": "Premium"}});
    let mut loose = setting("autoscale", &namespace, [2, 4], &[]);
    loose["properties"]["Notifications"] =
        json!([{"operation": "scale", "email": {"customEmails": null}}]);
    let since = "$filter=eventTimestamp ge '2020-01-01T00:00:00Z'";

    let reads = [
        namespace.clone(),
        api.namespace("missing"),
        format!("{subscription}/providers/Microsoft.ServiceBus/namespaces"),
        format!("{group}/providers/Microsoft.ServiceBus/namespaces"),
        format!("{namespace}/queues"),
        format!("{namespace}/queues/new"),
        autoscale.clone(),
        api.setting("missing"),
        format!("{subscription}/providers/Microsoft.Insights/autoscalesettings"),
        format!("{group}/providers/Microsoft.Insights/autoscalesettings"),
        format!(
            "{autoscale}/predictiveMetrics?timespan=PT1H&interval=PT5M&metricName=PercentageCPU"
        ),
        format!("{autoscale}/providers/Microsoft.Insights/metrics?metricnames=ObservedCapacity"),
        format!("{autoscale}/providers/Microsoft.Insights/metricDefinitions"),
        format!("{namespace}/providers/Microsoft.Insights/metricDefinitions"),
        format!("{subscription}/providers/Microsoft.Insights/eventtypes/management/values?{since}"),
        metrics,
    ];
    let writes = [
        ("PUT", api.namespace("second"), sku.clone()),
        ("PATCH", api.namespace("second"), sku),
        ("PUT", format!("{namespace}/queues/old"), json!({})),
        ("PUT", autoscale.clone(), loose),
        ("PATCH", autoscale.clone(), json!({"tags": {"team": "shop"}})),
        ("DELETE", format!("{namespace}/queues/old"), Value::Null),
        ("DELETE", autoscale, Value::Null),
        ("DELETE", api.namespace("second"), Value::Null),
    ];
    let exchange = |(method, path, body): (&str, String, Value)| {
        let reply = api.send(method, &path, &body);
        assert_eq!(
            reply.status >= 400,
            path.ends_with("missing"),
            "{method} {path}: {}",
            reply.body
        );
        json!({"method": method, "path": path, "status": reply.status, "body": reply.body})
    };
    let exchanges: Vec<_> = reads
        .map(|path| ("GET", path, Value::Null))
        .into_iter()
        .chain(writes)
        .map(exchange)
        .collect();
    serve.write("exchanges.json", json!(exchanges));
    let checked = python(
        &serve,
        "openapi.py",
        &[repository("../shared/specs"), serve.path("exchanges.json")],
    );
    assert_eq!(checked.trim(), exchanges.len().to_string());
}
