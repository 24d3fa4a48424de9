//! Mistakes that users have reported in public, each retold as a small setting.

use crate::autobus;

#[test]
fn each_reported_mistake_gets_its_findings() {
    let mut transcript = String::new();
    for (name, expected) in [
        ("out-on-backlog-in-on-cpu", &["warning unpaired-metrics"][..]),
        ("throttling-only", &["warning scales-in-until-throttled"]),
        ("negative-threshold", &["error rule-always-fires"]),
        ("incoming-bytes", &[]),
        ("plan-with-capacity", &["warning capacity-in-template"]),
        ("subscription-as-source", &["warning subscription-has-no-metrics"; 2]),
        ("namespace-only", &["note no-autoscale-setting"]),
        ("morning-only", &["warning no-scale-in-rule", "note profile-never-ends"]),
    ] {
        let path = format!("reported/{name}.json");
        let findings =
            autobus(&["check", &path, "--format=json"]).json()["files"][0]["findings"].take();
        let findings = findings.as_array().unwrap().iter();
        let found =
            findings.map(|it| format!("{} {}", it["severity"], it["code"]).replace('"', ""));
        assert_eq!(found.collect::<Vec<_>>(), expected, "{name}");
        transcript += &(autobus(&["check", &path]).stdout + "\n");
    }
    insta::assert_snapshot!(transcript);
}
