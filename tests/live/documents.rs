//! Templates and settings for tests to deploy.

use serde_json::{Value, json};

pub(crate) fn template(resources: &[Value]) -> Value {
    json!({
        "$schema": "https://schema.management.azure.com/schemas/2019-04-01/deploymentTemplate.json#",
        "contentVersion": "1.0.0.0",
        "resources": resources,
    })
}

pub(crate) fn namespace(name: &str) -> Value {
    json!({
        "type": "Microsoft.ServiceBus/namespaces",
        "apiVersion": "2024-01-01",
        "name": name,
        "location": "eastus",
        "sku": {"name": "Premium"},
    })
}

pub(crate) fn queue(namespace: &str, name: &str) -> Value {
    json!({
        "type": "Microsoft.ServiceBus/namespaces/queues",
        "apiVersion": "2024-01-01",
        "name": format!("{namespace}/{name}"),
        "dependsOn": [namespace],
    })
}

/// The expression that stands for a namespace's id in a template.
pub(crate) fn id_of(namespace: &str) -> String {
    format!("[resourceId('Microsoft.ServiceBus/namespaces', '{namespace}')]")
}

/// An enabled setting with one profile.
pub(crate) fn setting(
    name: &str,
    target: &str,
    [minimum, maximum]: [u32; 2],
    rules: &[Value],
) -> Value {
    let (minimum, maximum) = (minimum.to_string(), maximum.to_string());
    json!({
        "type": "Microsoft.Insights/autoscaleSettings",
        "apiVersion": "2022-10-01",
        "name": name,
        "location": "eastus",
        "properties": {
            "enabled": true,
            "targetResourceUri": target,
            "profiles": [{
                "name": "always",
                "capacity": {"minimum": minimum, "maximum": maximum, "default": minimum},
                "rules": rules,
            }],
        },
    })
}

/// Out above 75% CPU and in below 25%, with a grain of a second and a window and cooldown of three.
pub(crate) fn quick_rules(target: &str) -> [Value; 2] {
    [("GreaterThan", 75, "Increase"), ("LessThan", 25, "Decrease")].map(|(operator, threshold, direction)| {
        json!({
            "metricTrigger": {
                "metricName": "NamespaceCpuUsage",
                "metricResourceUri": target,
                "timeGrain": "PT1S",
                "statistic": "Average",
                "timeWindow": "PT3S",
                "timeAggregation": "Average",
                "operator": operator,
                "threshold": threshold,
            },
            "scaleAction": {"direction": direction, "type": "ServiceAllowedNextValue", "value": "1", "cooldown": "PT3S"},
        })
    })
}

/// The same with the least that Azure allows: a grain of a minute, and a window and cooldown of five.
pub(crate) fn azure_rules(target: &str) -> [Value; 2] {
    quick_rules(target).map(|mut rule| {
        rule["metricTrigger"]["timeGrain"] = json!("PT1M");
        rule["metricTrigger"]["timeWindow"] = json!("PT5M");
        rule["scaleAction"]["cooldown"] = json!("PT5M");
        rule
    })
}

/// The namespace `orders` with a queue `new`, scaled within `bounds` by [`quick_rules`].
pub(crate) fn orders(bounds: [u32; 2]) -> Value {
    let target = id_of("orders");
    let autoscale = setting("autoscale", &target, bounds, &quick_rules(&target));
    template(&[namespace("orders"), queue("orders", "new"), autoscale])
}
