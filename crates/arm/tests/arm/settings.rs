//! Reading, finding, respelling and writing settings.

use autobus_arm::autoscale::{self, ErrorKind, Survey};
use autobus_arm::json::Gap;
use autobus_arm::template::Arguments;
use autobus_engine::{Ladder, Schedule, Units};
use serde_json::{Value, json};

use crate::NAMESPACE;

/// Properties with one of everything, in Azure's own spelling.
pub(crate) fn properties() -> Value {
    let rule = json!({
        "metricTrigger": {
            "metricName": "ActiveMessages",
            "metricNamespace": "microsoft.servicebus/namespaces",
            "metricResourceUri": NAMESPACE,
            "timeGrain": "PT1M",
            "statistic": "Max",
            "timeWindow": "PT10M",
            "timeAggregation": "Average",
            "operator": "GreaterThan",
            "threshold": 75.5,
            "dimensions": [{"DimensionName": "EntityName", "Operator": "Equals", "Values": ["new"]}],
            "dividePerInstance": true,
        },
        "scaleAction": {"direction": "Increase", "type": "ChangeCount", "value": "2", "cooldown": "PT5M"},
    });
    let capacity = json!({"minimum": "1", "maximum": "8", "default": "2"});
    let schedule = json!({"timeZone": "UTC", "days": ["Sunday"], "hours": [6], "minutes": [30]});
    let dates = json!({"timeZone": "Tokyo Standard Time", "start": "2030-01-01T09:00:00", "end": "2030-01-02T09:00:00"});
    json!({
        "enabled": true,
        "targetResourceUri": NAMESPACE,
        "profiles": [
            {"name": "weekly", "capacity": capacity, "rules": [rule], "recurrence": {"frequency": "Week", "schedule": schedule}},
            {"name": "sale", "capacity": capacity, "rules": [], "fixedDate": dates},
        ],
        "predictiveAutoscalePolicy": {"scaleMode": "Enabled", "scaleLookAheadTime": "PT10M"},
    })
}

fn with(pointer: &str, value: Value) -> Value {
    let mut properties = properties();
    *properties.pointer_mut(pointer).unwrap() = value;
    properties
}

fn find(document: &Value) -> Survey {
    autoscale::find(&format!("{document:#}"), &Arguments::default()).unwrap()
}

#[test]
fn writing_gives_back_what_was_read() {
    let parsed = autoscale::parse(&properties()).unwrap();
    assert_eq!(parsed.setting.profiles[0].rules[0].trigger.metric.resource, None);
    assert_eq!(autoscale::write(&parsed.setting, NAMESPACE), properties());
}

#[test]
fn loose_spellings_read_the_same_and_are_respelled() {
    let mut text = properties().to_string();
    for (strict, loose) in [
        ("\"profiles\"", "\"Profiles\""),
        ("\"DimensionName\"", "\"dimensionName\""),
        ("\"GreaterThan\"", "\"greaterthan\""),
        ("\"8\"", "8"),
        ("75.5", "\"75.5\""),
        ("[6]", "[\"6\"]"),
        ("\"Sunday\"", "\"0\""),
        ("\"PT5M\"", "\"00:05:00\""),
        ("true", "\"True\""),
    ] {
        text = text.replace(strict, loose);
    }
    let mut loose: Value = serde_json::from_str(&text).unwrap();
    assert_eq!(autoscale::parse(&loose), autoscale::parse(&properties()));

    (loose["Location"], loose["Extra"]) = (json!("East US"), json!({"Kept": 1}));
    let mut expected = json!({"location": "East US", "properties": properties()});
    expected["properties"]["Extra"] = json!({"Kept": 1});
    assert_eq!(autoscale::normalize(&loose), expected);
}

#[test]
fn a_zero_offset_on_a_fixed_date_is_wall_clock_time() {
    for (written, instant) in [
        ("2030-01-01T09:00:00.000Z", "2030-01-01T00:00:00Z"),
        ("2030-01-01T09:00:00+01:00", "2030-01-01T08:00:00Z"),
    ] {
        let setting =
            autoscale::parse(&with("/profiles/1/fixedDate/start", json!(written))).unwrap().setting;
        assert!(
            matches!(&setting.profiles[1].schedule, Schedule::FixedDate(date) if date.start.to_string() == instant)
        );
    }
}

#[test]
fn an_error_has_its_path_and_cause() {
    for (pointer, value, message) in [
        ("/profiles", json!([]), "profiles: a setting has 1 to 20 profiles, not 0"),
        (
            "/profiles/0/capacity",
            json!(null),
            "profiles[0].capacity: `capacity` is missing; it must be an object",
        ),
        (
            "/profiles/0/rules/0/metricTrigger/statistic",
            json!("Maximum"),
            "profiles[0].rules[0].metricTrigger.statistic: `statistic` must be Average, Min, Max, Sum or Count, not \"Maximum\"",
        ),
        (
            "/profiles/0/rules/0/metricTrigger/timeGrain",
            json!("PT1H"),
            "profiles[0].rules[0].metricTrigger.timeWindow: `timeWindow` is 10 minutes, but it must hold a `timeGrain` of 1 hour",
        ),
        (
            "/profiles/0/recurrence/schedule/hours/0",
            json!(24),
            "profiles[0].recurrence.schedule.hours[0]: `hours[0]` must be a whole number from 0 to 23, not 24",
        ),
    ] {
        assert_eq!(autoscale::parse(&with(pointer, value)).unwrap_err().to_string(), message);
    }
}

#[test]
fn seconds_run_here_but_not_on_azure() {
    let parsed =
        autoscale::parse(&with("/profiles/0/rules/0/scaleAction/cooldown", json!("PT3S"))).unwrap();
    assert_eq!(
        parsed.refused_by_azure.iter().map(|error| &error.kind).collect::<Vec<_>>(),
        [&ErrorKind::Duration]
    );
}

#[test]
fn every_kind_of_document_gives_the_same_setting() {
    let resource = json!({"type": "microsoft.insights/AutoscaleSettings", "name": "s", "properties": properties()});
    let template = json!({"resources": [resource]});
    for document in [
        properties(),
        json!([properties()]),
        json!({"value": [{"type": "Microsoft.Web/sites"}, resource]}),
        json!({"properties": {"template": template}}),
        resource,
        template,
    ] {
        let settings = find(&document).settings;
        assert_eq!(settings.len(), 1, "{document}");
        assert_eq!(settings[0].draft.finish(), autoscale::parse(&properties()));
    }
    assert!(autoscale::find(r#"{"name": "package"}"#, &Arguments::default()).is_err());
}

#[test]
fn a_parameter_with_no_value_blocks_only_what_depends_on_it() {
    let name = "format('{0}-{1}', parameters('name'), uniqueString(resourceGroup().id))";
    let mut properties =
        with("/profiles/0/capacity/maximum", json!("[string(mul(2, parameters('size')))]"));
    properties["targetResourceUri"] =
        json!(format!("[resourceId('Microsoft.ServiceBus/namespaces', {name})]"));
    properties["profiles"][0]["rules"][0]["metricTrigger"]["metricResourceUri"] = json!(format!(
        "[concat(resourceGroup().id, '/providers/Microsoft.ServiceBus/namespaces/', {name})]"
    ));
    let survey = find(&json!({
        "parameters": {"name": {"type": "string"}, "size": {"type": "int"}},
        "resources": [
            {"type": "Microsoft.ServiceBus/namespaces", "name": format!("[{name}]"), "properties": {"premiumMessagingPartitions": 2}},
            {"type": "Microsoft.Web/sites", "name": "[noSuchFunction()]"},
            {"type": "Microsoft.Insights/autoscaleSettings", "name": "[parameters('name')]", "properties": properties},
        ],
    }));
    let found = &survey.settings[0];
    let profile = &found.draft.profiles[0];
    assert_eq!(found.ladder, Ladder::ServiceBus { partitions: 2 });
    assert_eq!((profile.minimum, profile.maximum), (Some(Units(1)), None));
    assert_eq!(profile.rules[0].complete().unwrap().trigger.metric.resource, None);
    let kinds: Vec<_> = found.draft.problems.iter().map(|problem| &problem.kind).collect();
    assert_eq!(kinds, [&ErrorKind::Unknown(Gap::Parameter("size".to_owned()))]);
}

/// A template whose setting is for an unknown namespace, and reads an unknown other one.
fn open_template() -> Value {
    let id = |name| json!(format!("[resourceId('Microsoft.ServiceBus/namespaces', {name})]"));
    let mut properties = with("/targetResourceUri", id("parameters('name')"));
    let own = &mut properties["profiles"][0]["rules"][0];
    own["metricTrigger"]["metricResourceUri"] = id("parameters('name')");
    let mut other = own.clone();
    other["metricTrigger"]["metricResourceUri"] = id("parameters('other')");
    properties["profiles"][0]["rules"].as_array_mut().unwrap().push(other);
    json!({
        "parameters": {"name": {"type": "string"}, "other": {"type": "string"}},
        "resources": [{"type": "Microsoft.Insights/autoscaleSettings", "name": "s", "properties": properties}],
    })
}

#[test]
fn a_rule_on_an_unknown_resource_can_be_replayed_but_not_run() {
    let draft = &find(&open_template()).settings[0].draft;
    assert!(draft.finish_for_replay().is_ok());
    assert_eq!(
        draft.finish().unwrap_err().path,
        "properties.profiles[0].rules[1].metricTrigger.metricResourceUri"
    );
}

#[test]
fn unknowns_are_written_as_expressions_and_read_back() {
    let found = &find(&open_template()).settings[0];
    let setting = found.draft.finish_for_replay().unwrap().setting;
    let text = autoscale::export::json(&found.revised(&setting));
    assert!(text.contains("[resourceId('Microsoft.ServiceBus/namespaces', parameters('other'))]"));
    let again = &autoscale::find(&text, &Arguments::default()).unwrap().settings[0];
    assert_eq!(again.draft.target, found.draft.target);
    assert_eq!(again.draft.finish_for_replay().unwrap().setting, setting);
}
