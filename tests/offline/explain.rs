//! `autobus explain`.

use std::fs;

use serde_json::{Value, json};

use crate::{FIXTURES, autobus};

pub(crate) const ORDERS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/orders.json");

fn decide(more: &[&str]) -> crate::Run {
    autobus(&[&["explain", ORDERS, "--at", "2030-01-14T12:00", "--format", "json"], more].concat())
}

#[test]
fn a_week_lists_its_periods_in_local_time() {
    let run = autobus(&["explain", "office-hours.json", "--week", "2030-03-27"]);
    insta::assert_snapshot!(run.stdout);
}

#[test]
fn values_are_per_minute_and_end_at_the_decision() {
    let units = |values: &str| {
        let metric = format!("namespacecpuusage={values}");
        decide(&["--units", "2", "--metric", &metric]).json()["units"].clone()
    };
    assert_eq!(units("80"), 4);
    assert_eq!(units("100,100,100,100,100,60,60,60,60,60,60,60,60,60,60"), 2);
    assert_eq!(units("90,,90"), 4);
}

#[test]
fn samples_from_before_the_last_change_are_restated() {
    let reasons = |policy| {
        let scaled = ["--units", "4", "--previous-units", "2", "--last-scale", "2030-01-14T11:55Z"];
        let rest = ["--metric", "NamespaceCpuUsage=80", "--policy", policy];
        decide(&[&scaled[..], &rest].concat()).json()["reasons"][0].to_string()
    };
    assert!(reasons("rules").contains("is 60%"));
    assert!(reasons("azure").contains("is 80%, above 70%, but the cooldown runs until 12:15 UTC"));
}

#[test]
fn a_slip_is_pointed_out() {
    let run = decide(&["--units", "1", "--metric", "NamespaceCpuUsge=5"]);
    assert!(run.stderr.contains("`NamespaceCpuUsage`"), "{}", run.stderr);
    assert_eq!(run.json()["units"], 2, "the metric is missing, so the default applies");
    assert_eq!(decide(&["--metric", "NamespaceCpuUsage=NaN"]).status, 2);
    assert_eq!(decide(&["--last-scale", "2031-01-01"]).status, 2);
}

/// Explains a setting in New York with a rule for each of two queues.
fn two_queues(more: &[&str]) -> crate::Run {
    let rule = |queue: &str| {
        json!({
            "metricTrigger": {
                "metricName": "ActiveMessages", "timeGrain": "PT1M", "timeWindow": "PT10M",
                "operator": "GreaterThan", "threshold": 100,
                "dimensions": [{"DimensionName": "EntityName", "Operator": "Equals", "Values": [queue]}],
            },
            "scaleAction": {"direction": "Increase", "type": "ExactCount", "value": "2", "cooldown": "PT5M"},
        })
    };
    let schedule = json!({"timeZone": "Eastern Standard Time", "days": ["Monday"], "hours": [9], "minutes": [0]});
    let profile = json!({
        "capacity": {"minimum": 1, "maximum": 8, "default": 1},
        "rules": [rule("a"), rule("b")],
        "recurrence": {"frequency": "Week", "schedule": schedule},
    });
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, json!([profile]).to_string()).unwrap();
    autobus(&[&["explain", file.path().to_str().unwrap()], more].concat())
}

#[test]
fn times_are_told_in_the_zone_of_the_schedule() {
    let week = two_queues(&["--week", "2030-01-14"]).stdout;
    assert!(week.starts_with("The week of 14 January 2030"), "{week}");
    let decision = two_queues(&["--at", "2030-01-14T03:00Z"]).stdout;
    assert!(decision.contains("Sunday 13 January 2030, 22:00"), "{decision}");
}

#[test]
fn each_queue_can_have_its_own_value() {
    let metrics = ["--metric=ActiveMessages (EntityName a)=500", "--metric=ActiveMessages=7"];
    let run = two_queues(&[&["--at=now", "--units=4"][..], &metrics].concat());
    for words in [
        "(EntityName a) over 10 minutes is 500, above 100, but the rule's exact count of 2 is not above 4",
        "(EntityName b) over 10 minutes is 7,",
    ] {
        assert!(run.stdout.contains(words), "{}", run.stdout);
    }
    assert!(!run.stderr.contains("no guard reads"), "{}", run.stderr);
}

/// Explains a bare profile of 1 to 3, whose rule reads a resource of this type.
fn bare_profile_on(resource_type: &str) -> crate::Run {
    let rule = json!({
        "metricTrigger": {
            "metricName": "Size", "timeGrain": "PT1M", "timeWindow": "PT10M", "operator": "GreaterThan", "threshold": 9,
            "metricResourceUri": format!("/subscriptions/s/resourceGroups/g/providers/{resource_type}/jobs"),
        },
        "scaleAction": {"direction": "Increase", "type": "ChangeCount", "cooldown": "PT5M"},
    });
    let profile = json!({"capacity": {"minimum": 1, "maximum": 3, "default": 1}, "rules": [rule]});
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, json!([profile]).to_string()).unwrap();
    autobus(&["explain", file.path().to_str().unwrap()])
}

#[test]
fn with_no_target_the_rules_say_which_sizes_exist() {
    let namespace = bare_profile_on("Microsoft.ServiceBus/namespaces");
    assert!(namespace.stderr.contains("cannot have"), "{}", namespace.stderr);
    assert!(namespace.stdout.contains("average Size over"), "{}", namespace.stdout);

    let other = bare_profile_on("Microsoft.Compute/virtualMachineScaleSets");
    assert!(other.stderr.contains("any whole number is a size"), "{}", other.stderr);
    assert!(other.stdout.contains("average Size (Resource jobs) over"), "{}", other.stdout);
}

#[test]
fn azures_documented_decisions_are_reproduced() {
    let cases = fs::read(format!("{FIXTURES}/engine-cases.json")).unwrap();
    let cases: Vec<Value> = serde_json::from_slice(&cases).unwrap();
    assert_eq!(cases.len(), 89);
    let file = tempfile::NamedTempFile::new().unwrap();
    for case in cases {
        fs::write(&file, case["setting"].to_string()).unwrap();
        let mut arguments = vec![
            format!("--at={}", case["now"].as_str().unwrap()),
            format!("--units={}", case["capacity"]),
        ];
        arguments.extend(case["lastScale"].as_str().map(|time| format!("--last-scale={time}")));
        for (name, values) in
            case["metrics"].as_object().unwrap().iter().filter(|it| !it.1.is_null())
        {
            arguments
                .push(format!("--metric={name}={}", values.to_string().trim_matches(['[', ']'])));
        }
        let fixed = ["explain", file.path().to_str().unwrap(), "--policy=azure", "--format=json"];
        let all: Vec<_> = fixed.into_iter().chain(arguments.iter().map(String::as_str)).collect();
        let answer = autobus(&all).json();
        let outcome = json!({"profile": answer["profile"], "capacity": answer["units"]});
        assert_eq!(outcome, case["expect"], "{}: {}", case["name"], answer["reasons"]);
    }
}
