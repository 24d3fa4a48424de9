//! Prometheus's answers to range queries.

use autobus_advisor::import::{Error, Options};
use serde_json::{Value, json};

use super::{for_orders, on_two_units, read};

/// A reply with these labels and one value throughout for each series, at `step` seconds for 5 minutes.
fn reply(step: usize, series: &[(Value, f64)]) -> String {
    let series = series.iter().map(|(labels, value)| {
        let point = |second: usize| json!([1_894_525_200 + second, value.to_string()]);
        json!({"metric": labels, "values": (0..300).step_by(step).map(point).collect::<Vec<_>>()})
    });
    let data = json!({"resultType": "matrix", "result": series.collect::<Vec<_>>()});
    json!({"status": "success", "data": data}).to_string()
}

#[test]
fn a_counter_is_the_same_at_any_step() {
    let name = "azure_microsoft_servicebus_namespaces_incomingmessages_total_count";
    for step in [15, 60, 120] {
        let labels = json!({"__name__": name, "interval": "PT5M", "dimensionEntityName": "jobs"});
        let series = read(&reply(step, &[(labels, 500.0)]), &on_two_units()).unwrap().series;
        assert_eq!(series[0].label(), "IncomingMessages (EntityName jobs)");
        assert_eq!(series[0].values[..4], [Some(100.0); 4], "{step}");
    }
}

#[test]
fn the_series_of_the_target_are_chosen() {
    let cpu =
        |resource| json!({"__name__": "azure_namespacecpuusage_average", "resource_uri": resource});
    let text = reply(60, &[(cpu("/namespaces/billing"), 5.0), (cpu("/namespaces/orders"), 50.0)]);
    assert_eq!(read(&text, &for_orders()).unwrap().demand, [Some(1.0); 5]);
}

#[test]
fn a_series_with_no_name_or_an_unknown_one_is_named_by_the_option() {
    for labels in [json!({}), json!({"__name__": "node_cpu_seconds_total"})] {
        let text = reply(60, &[(labels, 50.0)]);
        assert!(read(&text, &for_orders()).unwrap_err().to_string().contains("--columns"));
        let named = Options { columns: vec!["CPU".to_owned()], ..for_orders() };
        assert_eq!(read(&text, &named).unwrap().demand, [Some(1.0); 5]);
    }
}

#[test]
fn another_kind_of_answer_is_explained() {
    let error = |reply: Value| read(&reply.to_string(), &for_orders()).unwrap_err().to_string();
    let failed = json!({"status": "error", "errorType": "bad_data", "error": "too many points"});
    assert_eq!(error(failed), "Prometheus refused the query: too many points");
    let instant = json!({"resultType": "vector", "result": [{"metric": {}, "value": [1, "1"]}]});
    assert!(error(json!({"data": instant})).ends_with("ask /api/v1/query_range"));
    assert_eq!(read(&reply(60, &[]), &for_orders()), Err(Error::Empty));
}
