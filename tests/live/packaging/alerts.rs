//! Prometheus's alerts, on series that are made up.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::clients::{confined, tool};
use crate::harness::{Run, Serve, repository};

pub(super) fn file() -> PathBuf {
    repository("packaging/prometheus/alerts.yml")
}

/// A test for promtool: beside a leader, `series` stays at 1. Then `alert` alone fires, or nothing.
fn case(series: &str, alert: Option<&str>) -> Value {
    let steady = |series| json!({"series": series, "values": "1x20"});
    let firing = |minutes: u32, alert: Option<&str>| {
        let sample = |name| json!({"labels": format!(r#"{{alertname="{name}"}}"#), "value": 1});
        json!({
            "expr": r#"count by (alertname) (ALERTS{alertstate="firing"})"#,
            "eval_time": format!("{minutes}m"),
            "exp_samples": Vec::from_iter(alert.map(sample)),
        })
    };
    json!({
        "name": series,
        "interval": "1m",
        "input_series": [steady(r#"autobus_leader{job="autobus"}"#), steady(series)],
        "promql_expr_test": [firing(1, None), firing(20, alert)],
    })
}

#[test]
#[ignore = "second tier: needs promtool"]
fn trouble_that_lasts_raises_one_alert() {
    let replica = |kind| format!(r#"autobus_trouble{{job="autobus", kind="{kind}"}}"#);
    let namespace = |kind| format!(r#"autobus_namespace_trouble{{job="autobus", kind="{kind}"}}"#);
    let cases = [
        case(&replica("diskFull"), Some("AutobusReplicaInTrouble")),
        case(&replica("configuration"), Some("AutobusConfigurationNotInForce")),
        case(&namespace("stale"), Some("AutobusNamespaceNotScaled")),
        case(&namespace("unattended"), Some("AutobusNamespaceNotScaled")),
        case(&namespace("overloaded"), Some("AutobusNamespaceOverloaded")),
        case(&namespace("altered"), Some("AutobusNamespaceNeedsAttention")),
        // These have alerts of their own, on other series.
        case(&replica("noLeader"), None),
        case(&namespace("failing"), None),
        case(r#"autobus_trouble{job="another", kind="diskFull"}"#, None),
    ];
    let folder = Serve::new();
    folder.write("cases.json", json!({"rule_files": [file()], "tests": cases}));
    let mut promtool = confined(&folder, tool("prometheus/usr/bin/promtool"));
    Run::of(promtool.args(["test", "rules", "cases.json"])).ok();
}
