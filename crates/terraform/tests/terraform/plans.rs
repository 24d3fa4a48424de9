//! Plans and states, in the layouts that Terraform documents. Real ones are tried in `tests/live`.

use autobus_arm::json::{Lookup, Node};
use autobus_engine::Ladder;
use autobus_terraform::{is_plan, read_plan};
use serde_json::{Value, json};

use crate::Files;

const NAMESPACE: &str = "azurerm_servicebus_namespace";
const SETTING: &str = "azurerm_monitor_autoscale_setting";

fn namespace() -> Value {
    json!({"name": "orders", "resource_group_name": "shop", "sku": "Premium", "capacity": 2, "premium_messaging_partitions": 2})
}

fn setting(id: Option<&str>) -> Value {
    let trigger = json!({
        "metric_name": "ActiveMessages", "metric_namespace": "", "metric_resource_id": id, "dimensions": [],
        "time_grain": "PT1M", "statistic": "Max", "time_window": "PT5M", "time_aggregation": "Maximum",
        "operator": "GreaterThan", "threshold": 100,
    });
    let action =
        json!({"direction": "Increase", "type": "ChangeCount", "value": 2, "cooldown": "PT5M"});
    let profile = json!({
        "name": "usual", "capacity": [{"minimum": 2, "maximum": 8, "default": 2}], "fixed_date": [], "recurrence": [],
        "rule": [{"metric_trigger": [trigger], "scale_action": [action]}],
    });
    json!({"name": "scale", "enabled": true, "target_resource_id": id, "profile": [profile], "predictive": [], "notification": []})
}

/// A plan that makes a namespace in one module, and its setting in another.
pub(crate) fn plan() -> Value {
    let open = json!({
        "id": true, "target_resource_id": true,
        "profile": [{"rule": [{"metric_trigger": [{"metric_resource_id": true}]}]}],
    });
    json!({
        "format_version": "1.2", "terraform_version": "1.11.5",
        "resource_changes": [
            {"module_address": "module.bus", "type": NAMESPACE, "name": "this", "index": 0, "change": {"after": namespace(), "after_unknown": {"id": true}}},
            {"module_address": "module.scale[\"eu\"]", "type": SETTING, "name": "this", "change": {"after": setting(None), "after_unknown": open}},
            {"type": SETTING, "name": "deleted", "change": {"before": setting(None), "after": null}},
        ],
        "configuration": {"root_module": {"module_calls": {
            "bus": {"module": {"outputs": {"id": {"expression": {"references": [format!("{NAMESPACE}.this[0].id")]}}}}},
            "scale": {
                "expressions": {"target": {"references": ["module.bus.id", "module.bus"]}},
                "module": {"resources": [{"address": format!("{SETTING}.this"), "expressions": {"target_resource_id": {"references": ["var.target"]}}}]},
            },
        }}},
    })
}

#[test]
fn a_plan_and_both_kinds_of_state_give_the_same_setting() {
    let id =
        "/subscriptions/s/resourceGroups/shop/providers/Microsoft.ServiceBus/namespaces/orders";
    let mut made = namespace();
    made["id"] = id.into();
    let resources = [(NAMESPACE, made), (SETTING, setting(Some(id)))];
    let shown = resources
        .each_ref()
        .map(|(kind, values)| json!({"type": kind, "name": "this", "values": values}));
    let stored = resources.each_ref().map(|(kind, values)| json!({"type": kind, "name": "this", "instances": [{"attributes": values}]}));
    let documents = [
        plan(),
        json!({"terraform_version": "1", "values": {"root_module": {"child_modules": [{"address": "module.a", "resources": shown}]}}}),
        json!({"terraform_version": "1", "version": 4, "resources": stored}),
    ];
    let settings = documents.map(|document| {
        let document = Node::from(&document);
        assert!(is_plan(&document));
        let [found] = &read_plan(&document, None).settings[..] else { panic!() };
        assert_eq!(
            (found.ladder, found.may_keep_size),
            (Ladder::ServiceBus { partitions: 2 }, true)
        );
        found.draft.finish().unwrap().setting
    });
    assert_eq!(settings[0].profiles[0].rules[0].trigger.metric.resource, None);
    assert!(settings.iter().all(|setting| *setting == settings[0]));
}

#[test]
fn whether_the_size_is_ignored_comes_from_the_files_or_from_a_change_of_it() {
    let verdict = |plan: &Value, lifecycle: Option<&str>| {
        let block =
            format!("resource \"{NAMESPACE}\" \"this\" {{\n{}\n}}", lifecycle.unwrap_or_default());
        let files = Files::new(&[
            ("main.tf", "module \"bus\" { source = \"./bus\" }"),
            ("bus/main.tf", &block),
        ]);
        let survey = read_plan(&Node::from(plan), lifecycle.map(|_| (&files.library, files.root)));
        let found = &survey.settings[0];
        found.namespace.as_ref().unwrap().at("sku.capacity").map(|_| !found.may_keep_size)
    };
    assert_eq!(verdict(&plan(), None), Some(false));
    assert_eq!(verdict(&plan(), Some("")), Some(true));
    assert_eq!(verdict(&plan(), Some("lifecycle { ignore_changes = [capacity] }")), None);
    let mut shrinking = plan();
    shrinking["resource_changes"][0]["change"]["before"] = json!({"capacity": 8});
    assert_eq!(verdict(&shrinking, None), Some(true));
}
