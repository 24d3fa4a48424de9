//! Each mistake beside its near miss. The published lint cases run through the command line.

use autobus_advisor::lint::{self, Finding};
use autobus_arm::autoscale;
use autobus_arm::template::Arguments;
use serde_json::{Value, json};

const NAMESPACE: &str =
    "/subscriptions/s/resourceGroups/g/providers/Microsoft.ServiceBus/namespaces/orders";
const CPU: &str = "NamespaceCpuUsage";

fn rule(direction: &str, metric: &str, threshold: u32) -> Value {
    let operator = if direction == "Increase" { "GreaterThan" } else { "LessThan" };
    json!({
        "metricTrigger": {
            "metricName": metric, "metricResourceUri": NAMESPACE, "timeGrain": "PT1M", "statistic": "Average",
            "timeWindow": "PT10M", "timeAggregation": "Average", "operator": operator, "threshold": threshold,
        },
        "scaleAction": {"direction": direction, "type": "ServiceAllowedNextValue", "value": "1", "cooldown": "PT20M"},
    })
}

fn profile(name: &str, minimum: u32, maximum: u32) -> Value {
    let rules = [rule("Increase", CPU, 75), rule("Decrease", CPU, 25)];
    json!({"name": name, "capacity": {"minimum": minimum, "maximum": maximum, "default": minimum}, "rules": rules})
}

fn weekly(mut profile: Value, day: &str, hours: &[u8]) -> Value {
    profile["recurrence"] = json!({"frequency": "Week", "schedule": {"timeZone": "UTC", "days": [day], "hours": hours, "minutes": [0]}});
    profile
}

fn dated(mut profile: Value, first: u8, last: u8) -> Value {
    profile["fixedDate"] = json!({"start": format!("2099-01-{first:02}T00:00:00"), "end": format!("2099-01-{last:02}T00:00:00")});
    profile
}

fn setting(profiles: &[Value]) -> Value {
    json!({"enabled": true, "targetResourceUri": NAMESPACE, "profiles": profiles})
}

fn usual() -> Value {
    profile("usual", 1, 8)
}

/// A clean setting with some values changed. `out/` and `in/` stand for its two rules.
fn changed(changes: &[(&str, Value)]) -> Value {
    let mut setting = setting(&[usual()]);
    for (path, value) in changes {
        let pointer =
            path.replace("out/", "/profiles/0/rules/0/").replace("in/", "/profiles/0/rules/1/");
        let (holder, key) = pointer.rsplit_once('/').unwrap();
        setting.pointer_mut(holder).unwrap()[key] = value.clone();
    }
    setting
}

fn template(sku: Value, maximum: &str) -> Value {
    let id = json!("[resourceId('Microsoft.ServiceBus/namespaces', 'orders')]");
    let properties = changed(&[("/profiles/0/capacity/maximum", json!(maximum))])
        .to_string()
        .replace(&json!(NAMESPACE).to_string(), &id.to_string());
    json!({
        "parameters": {"most": {"type": "string"}},
        "resources": [
            {"type": "Microsoft.ServiceBus/namespaces", "name": "orders", "sku": sku},
            {"type": "Microsoft.Insights/autoscaleSettings", "name": "s", "properties": properties.parse::<Value>().unwrap()},
        ],
    })
}

fn findings(document: &Value) -> Vec<Finding> {
    lint::check_all(&autoscale::find(&format!("{document:#}"), &Arguments::default()).unwrap())
}

/// The code, what its message must say, a document with just that mistake, and one just short of it.
fn cases() -> Vec<(&'static str, &'static str, Value, Value)> {
    let one = |path, value| changed(&[(path, value)]);
    let with_rule = |extra| {
        one(
            "/profiles/0/rules",
            json!([rule("Increase", CPU, 75), rule("Decrease", CPU, 25), extra]),
        )
    };
    let week = |first: Value, second: Value| {
        setting(&[weekly(first, "Monday", &[6]), weekly(second, "Saturday", &[6])])
    };
    let premium = || json!({"name": "Premium"});
    let zoned = |zone: &str| {
        let mut sale = dated(profile("sale", 1, 8), 1, 2);
        sale["fixedDate"]["timeZone"] = json!(zone);
        setting(&[usual(), sale])
    };
    let step = |value: u32| {
        changed(&[
            ("/profiles/0/capacity/maximum", json!(2)),
            ("out/scaleAction/type", json!("ChangeCount")),
            ("out/scaleAction/value", json!(value)),
        ])
    };
    let mail =
        |flag| one("/notifications", json!([{"email": {"sendToSubscriptionAdministrator": flag}}]));
    let forecast = |mode| one("/predictiveAutoscalePolicy", json!({"scaleMode": mode}));
    let ending = |name: &str| profile(&json!({"name": "usual", "for": name}).to_string(), 1, 8);
    let scale_set = |below| {
        let text = changed(&[
            ("/profiles/0/capacity", json!({"minimum": 3, "maximum": 9, "default": 3})),
            ("in/metricTrigger/threshold", json!(below)),
        ]);
        text.to_string()
            .replace("ServiceBus/namespaces", "Compute/virtualMachineScaleSets")
            .parse()
            .unwrap()
    };
    let aimed = |target: &str| {
        setting(&[usual()]).to_string().replace(NAMESPACE, target).parse::<Value>().unwrap()
    };
    let reading = |uri: &str| {
        let mut extra = rule("Increase", CPU, 90);
        extra["metricTrigger"]["metricResourceUri"] = json!(uri);
        with_rule(extra)
    };
    let filtered = |dimension| {
        let mut extra = rule("Increase", "ActiveMessages", 100);
        extra["metricTrigger"]["dimensions"] =
            json!([{"DimensionName": dimension, "Operator": "Equals", "Values": ["a"]}]);
        with_rule(extra)
    };
    let exactly = |count: u32| {
        changed(&[
            ("in/scaleAction/type", json!("ExactCount")),
            ("in/scaleAction/value", json!(count)),
        ])
    };
    let total = |threshold: u32| {
        changed(&[
            ("out/metricTrigger/timeAggregation", json!("Total")),
            ("out/metricTrigger/threshold", json!(threshold)),
        ])
    };
    let beside = |other: Value| {
        let named = |name, properties| json!({"name": name, "properties": properties});
        json!([named("one", setting(&[usual()])), named("two", other)])
    };
    let only_in = || {
        let mut night = usual();
        night["rules"] = json!([rule("Decrease", CPU, 25)]);
        night
    };
    // Two conditions with end times, in the order in which the portal writes them.
    let hours = |[a_start, a_end]: [u8; 2], [b_start, b_end]: [u8; 2]| {
        setting(&[
            weekly(profile("a", 1, 8), "Monday", &[a_start]),
            weekly(profile("b", 1, 8), "Monday", &[b_start]),
            weekly(ending("a"), "Monday", &[a_end]),
            weekly(ending("b"), "Monday", &[b_end]),
        ])
    };
    let rules = |rules: &[Value]| one("/profiles/0/rules", json!(rules));
    let throttled = |direction, threshold| {
        let mut rule = rule(direction, "ThrottledRequests", threshold);
        rule["metricTrigger"]["timeAggregation"] = json!("Total");
        rule
    };
    let cpu_and = |extra: [Value; 2]| {
        rules(&[[rule("Increase", CPU, 75), rule("Decrease", CPU, 25)], extra].concat())
    };
    let from_zero = |operator| {
        let mut extra = rule("Increase", "ActiveMessages", 0);
        extra["metricTrigger"]["operator"] = json!(operator);
        with_rule(extra)
    };
    let on_entity = |entity| {
        let mut setting = filtered("EntityName");
        setting["profiles"][0]["rules"][2]["metricTrigger"]["dimensions"][0]["Values"][0] = entity;
        setting
    };
    let namespace = |tier| json!({"type": "Microsoft.ServiceBus/Namespaces", "id": NAMESPACE, "name": "orders", "sku": {"name": tier}});
    vec![
        (
            "unpaired-metrics",
            "Add an Increase rule on `NamespaceCpuUsage`",
            rules(&[rule("Increase", "ActiveMessages", 500), rule("Decrease", CPU, 25)]),
            with_rule(rule("Increase", "ActiveMessages", 500)),
        ),
        (
            "scales-in-until-throttled",
            "shrinks until requests fail",
            rules(&[throttled("Increase", 10), throttled("Decrease", 5)]),
            cpu_and([throttled("Increase", 10), throttled("Decrease", 5)]),
        ),
        (
            "flapping-thresholds",
            "Raise the threshold that scales out to 10 or more",
            cpu_and([throttled("Increase", 0), throttled("Decrease", 5)]),
            cpu_and([throttled("Increase", 0), throttled("Decrease", 1)]),
        ),
        (
            "rule-always-fires",
            "GreaterThanOrEqual 0, which it always is",
            from_zero("GreaterThanOrEqual"),
            from_zero("GreaterThan"),
        ),
        (
            "subscription-has-no-metrics",
            "with the topic as its `EntityName`",
            on_entity(json!("events/Subscriptions/audit")),
            on_entity(json!("events")),
        ),
        (
            "profile-never-ends",
            "such as at 18:00 on the same days",
            setting(&[weekly(usual(), "Monday", &[9])]),
            week(usual(), usual()),
        ),
        (
            "default-profile-unreachable",
            "such as at 06:00 on the following days",
            setting(&[usual(), weekly(profile("night", 1, 8), "Monday", &[22])]),
            week(usual(), usual()),
        ),
        (
            "no-autoscale-setting",
            "`autobus init /subscriptions/s/resourceGroups/g/providers/",
            namespace("Premium"),
            namespace("Standard"),
        ),
        ("wrong-target", "`orders` is not a resource id", aimed("orders"), aimed(NAMESPACE)),
        (
            "wrong-target",
            "is a `Microsoft.ServiceBus/namespace`",
            aimed(&NAMESPACE.replace("namespaces", "namespace")),
            aimed(&NAMESPACE.to_uppercase()),
        ),
        (
            "wrong-target",
            "a Standard namespace",
            template(json!({"name": "Standard"}), "8"),
            template(premium(), "8"),
        ),
        (
            "several-settings",
            "has the setting `one` already, and can have only one. This is in setting 2 (two). Put",
            beside(aimed(NAMESPACE)),
            beside(aimed(&format!("{NAMESPACE}-test"))),
        ),
        (
            "load-of-another-namespace",
            "of `orders-test`",
            reading(&format!("{NAMESPACE}-test")),
            reading(NAMESPACE),
        ),
        ("unknown-dimension", "Use `EntityName`", filtered("QueueName"), filtered("entityname")),
        (
            "implied-value",
            "has no `statistic`",
            one("out/metricTrigger/statistic", Value::Null),
            one("out/metricTrigger/statistic", json!("Max")),
        ),
        (
            "rule-never-acts",
            "never below 0, so the profile never scales in",
            with_rule(rule("Decrease", "ActiveMessages", 0)),
            with_rule(rule("Decrease", "ActiveMessages", 1)),
        ),
        (
            "rule-never-acts",
            "never above 100%",
            one("out/metricTrigger/threshold", json!(100)),
            one("out/metricTrigger/threshold", json!(99)),
        ),
        ("rule-never-acts", "not below the maximum of 8", exactly(8), exactly(4)),
        (
            "percentage-misread",
            "write 75",
            changed(&[
                ("out/metricTrigger/threshold", json!(0.75)),
                ("in/metricTrigger/threshold", json!(0)),
                ("in/metricTrigger/operator", json!("LessThanOrEqual")),
            ]),
            one("in/metricTrigger/threshold", json!(0.5)),
        ),
        ("percentage-misread", "a steady 7.5%", total(75), total(750)),
        (
            "percentage-misread",
            "on 2 units its threshold of 75% stands for 150%",
            one("out/metricTrigger/dividePerInstance", json!(true)),
            one("out/metricTrigger/dividePerInstance", json!(false)),
        ),
        (
            "no-scale-out-rule",
            "can sink to 1 unit",
            setting(&[only_in()]),
            week(profile("day", 8, 8), only_in()),
        ),
        (
            "no-scale-out-rule",
            "has no rules",
            one("/profiles/0/rules", json!([])),
            changed(&[
                ("/profiles/0/rules", json!([])),
                ("/profiles/0/capacity/maximum", json!(1)),
            ]),
        ),
        (
            "flapping-thresholds",
            "scales in below 60%",
            one("in/metricTrigger/threshold", json!(60)),
            with_rule(rule("Decrease", CPU, 60)),
        ),
        (
            "duration-refused",
            "whole minutes",
            one("out/metricTrigger/timeGrain", json!("PT90S")),
            one("out/metricTrigger/timeGrain", json!("PT2M")),
        ),
        (
            "profile-cut-short",
            "`a` stops at 12:00, when `b` starts, and does not resume: the default runs from 13:00 to 17:00",
            hours([9, 17], [12, 13]),
            hours([9, 17], [12, 17]),
        ),
        (
            "profile-cut-short",
            "`b` stops at 17:00, when `a` ends",
            hours([9, 17], [16, 22]),
            hours([9, 17], [17, 22]),
        ),
        (
            "invalid-setting",
            "\"GreaterThan\" was probably meant",
            one("out/metricTrigger/operator", json!("GreaterThen")),
            one("out/metricTrigger/operator", json!("greaterthan")),
        ),
        (
            "invalid-setting",
            "one default profile at most",
            setting(&[usual(), usual()]),
            setting(&[usual()]),
        ),
        (
            "template-error",
            "did you mean `most`",
            template(premium(), "[parameters('must')]"),
            template(premium(), "[string(8)]"),
        ),
        (
            "not-judged",
            "-p most=VALUE",
            template(premium(), "[parameters('most')]"),
            template(premium(), "8"),
        ),
        (
            "capacity-in-template",
            "back to 2 units",
            template(json!({"capacity": 2}), "8"),
            template(premium(), "8"),
        ),
        (
            "no-target",
            "as if it were for Service Bus",
            json!({"profiles": [usual()]}),
            setting(&[usual()]),
        ),
        ("predictive-mode", "scale sets only", forecast("ForecastOnly"), forecast("Disabled")),
        ("administrator-mail", "customEmails", mail(true), mail(false)),
        ("step-exceeds-range", "only spans 1 to 2", step(2), step(1)),
        (
            "flapping-thresholds",
            "works is 37.5",
            one("in/metricTrigger/threshold", json!(38)),
            one("in/metricTrigger/threshold", json!(37.5)),
        ),
        ("flapping-thresholds", "from 4 instances to 3", scale_set(57), scale_set(56)),
        (
            "duration-refused",
            "less than 1 minute",
            one("out/scaleAction/cooldown", json!("PT30S")),
            one("out/scaleAction/cooldown", json!("PT1M")),
        ),
        (
            "duration-refused",
            "Azure takes \"PT5M\"",
            one("out/metricTrigger/timeWindow", json!("P5M")),
            one("out/metricTrigger/timeWindow", json!("PT12H")),
        ),
        (
            "short-window",
            "4 minutes",
            one("out/metricTrigger/timeWindow", json!("PT4M")),
            one("out/metricTrigger/timeWindow", json!("PT5M")),
        ),
        (
            "memory-flapping-estimate",
            "above 45%",
            with_rule(rule("Increase", "NamespaceMemoryUsage", 90)),
            with_rule(rule("Decrease", "NamespaceMemoryUsage", 90)),
        ),
        (
            "dead-letters-block-scale-in",
            "100 of them",
            with_rule(rule("Decrease", "Messages", 100)),
            with_rule(rule("Decrease", "ActiveMessages", 100)),
        ),
        (
            "lag-oscillation",
            "constant load of 80% of one unit",
            changed(&[
                ("in/scaleAction/cooldown", json!("PT5M")),
                ("out/scaleAction/cooldown", json!("PT5M")),
            ]),
            one("out/scaleAction/cooldown", json!("PT5M")),
        ),
        (
            "iana-time-zone",
            "`W. Europe Standard Time`",
            zoned("Europe/Berlin"),
            zoned("w. europe standard time"),
        ),
        (
            "uncovered-time",
            "ends on 2099-01-02 00:00",
            setting(&[dated(usual(), 1, 2)]),
            zoned("UTC"),
        ),
        (
            "overlapping-fixed-dates",
            "from 2099-01-02 00:00 to 2099-01-03 00:00",
            setting(&[usual(), dated(usual(), 1, 3), dated(usual(), 2, 4)]),
            setting(&[usual(), dated(usual(), 1, 2), dated(usual(), 2, 4)]),
        ),
        (
            "several-start-times",
            "09:00 and 17:00",
            setting(&[weekly(usual(), "Monday", &[9, 17])]),
            week(usual(), usual()),
        ),
        (
            "simultaneous-starts",
            "Monday at 06:00",
            setting(&[weekly(usual(), "Monday", &[6]), weekly(usual(), "Monday", &[6])]),
            week(usual(), usual()),
        ),
        (
            "dangling-for-label",
            "`office` was probably meant",
            week(profile("office", 1, 8), ending("offices")),
            week(profile("office", 1, 8), ending("office")),
        ),
        (
            "maximum-cuts-capacity",
            "At 06:00 on Saturday",
            week(usual(), profile("weekend", 2, 2)),
            week(usual(), profile("weekend", 4, 4)),
        ),
        (
            "maximum-cuts-capacity",
            "On 2099-01-02 00:00",
            setting(&[profile("usual", 1, 4), dated(profile("sale", 2, 16), 1, 2)]),
            setting(&[usual(), dated(profile("sale", 2, 16), 1, 2)]),
        ),
    ]
}

#[test]
fn each_mistake_is_found_alone_and_its_near_miss_is_not() {
    for (code, words, mistake, near_miss) in cases() {
        let found = findings(&mistake);
        assert!(
            matches!(&found[..], [only] if only.code == code && only.message.contains(words)),
            "{code}: {found:#?}"
        );
        assert_eq!(findings(&near_miss), [], "{code}");
    }
}

#[test]
fn an_unknown_value_leaves_the_other_checks_running() {
    let mut template = template(json!({}), "[parameters('most')]");
    template["resources"][1]["properties"]["profiles"][0]["capacity"]["default"] = json!(3);
    assert_eq!(
        findings(&template).iter().map(|finding| finding.code).collect::<Vec<_>>(),
        ["not-judged", "invalid-messaging-units"]
    );
}

#[test]
fn a_finding_on_plain_json_has_its_path() {
    let found = lint::check_json(
        &json!({"properties": changed(&[("/profiles/0/capacity/maximum", json!("10"))])}),
    );
    assert_eq!(
        (&*found[0].path, found[0].replacement.as_deref()),
        ("properties.profiles[0].capacity.maximum", Some("\"8\""))
    );
}

#[test]
fn a_finding_in_a_loop_names_its_settings_once() {
    let mut template = template(json!({}), "10");
    let setting = &mut template["resources"][1];
    setting["copy"] = json!({"name": "settings", "count": 5});
    setting["name"] = json!("[format('{0}-{1}', uniqueString(resourceGroup().id), copyIndex())]");
    let found = findings(&template);
    let sizes: Vec<_> = found.iter().filter(|it| it.code == "invalid-messaging-units").collect();
    let names = "settings 1 (…-0 for orders), 2 (…-1 for orders), 3 (…-2 for orders) and 2 more.";
    assert!(matches!(sizes[..], [only] if only.problem().ends_with(names)), "{sizes:#?}");
}
