use autobus_arm::autoscale;
use autobus_engine::{Ladder, Units};
use serde_json::{Value, json};

use super::document::{get, list};
use super::draft::{Draft, PROFILES};
use super::scaling::{Basis, is_fixed};
use super::{conditions, export, notify};

const TARGET: &str =
    "/subscriptions/s/resourceGroups/g/providers/Microsoft.ServiceBus/namespaces/n";
const BASIS: Basis<'_> = Basis { target: TARGET, ladder: Ladder::SERVICE_BUS, units: Units(1) };

fn draft(profiles: Value) -> Draft {
    let properties = json!({"enabled": true, "targetResourceUri": TARGET, "profiles": profiles});
    Draft {
        document: json!({"name": "s", "location": "here", "properties": properties}),
        ..Draft::default()
    }
}

/// Makes an edit to the condition with this name.
fn edit(draft: &mut Draft, condition: &str, field: &str, value: &str) {
    let is_named =
        |it: &conditions::Condition| conditions::name(&draft.profiles()[it.index()]) == condition;
    let position = conditions::read(draft.profiles()).iter().position(is_named).unwrap();
    draft.edit(&format!("condition/{position}/{field}"), value, &BASIS).unwrap();
}

/// A default, and `Office` from Monday to Friday, 09:00 to 17:00.
fn office() -> Draft {
    let mut draft = draft(json!([BASIS.blank_profile()]));
    draft.edit("add-condition", "", &BASIS).unwrap();
    edit(&mut draft, "Condition 1", "name", "Office");
    draft
}

/// The condition that the engine runs at a time in the week of Monday 1 March 2027.
fn running(draft: &Draft, day_and_time: &str) -> String {
    let setting = autoscale::parse(&draft.setting()).unwrap().setting;
    let index = setting.profile_at(format!("2027-03-0{day_and_time}:00Z").parse().unwrap());
    setting.profiles[index.unwrap()].label().to_owned()
}

fn weekly(name: &str, units: &str, hour: u8) -> Value {
    let schedule =
        json!({"timeZone": "UTC", "days": ["Saturday"], "hours": [hour], "minutes": [0]});
    json!({
        "name": name,
        "capacity": {"minimum": units, "maximum": units, "default": units},
        "recurrence": {"frequency": "Week", "schedule": schedule},
    })
}

#[test]
fn an_end_time_is_written_as_azures_portal_writes_it() {
    let draft = office();
    let names: Vec<_> = draft.profiles().iter().map(|it| &it["name"]).collect();
    assert_eq!(names, ["Office", r#"{"name":"Default","for":"Office"}"#]);
    let times = ["1T08:59", "1T09:00", "1T17:00", "6T12:00"];
    assert_eq!(
        times.map(|time| running(&draft, time)),
        ["Default", "Office", "Default", "Default"]
    );
}

#[test]
fn an_end_past_midnight_falls_on_the_next_day() {
    let mut draft = office();
    edit(&mut draft, "Office", "weekly/start", "22:00");
    edit(&mut draft, "Office", "weekly/end", "06:00");
    let times = ["1T05:00", "1T23:00", "6T05:59", "6T06:00", "7T23:00"];
    let expected = ["Default", "Office", "Office", "Default", "Default"];
    assert_eq!(times.map(|time| running(&draft, time)), expected);
    assert_eq!(conditions::read(draft.profiles()).len(), 2);
}

#[test]
fn a_condition_that_starts_as_another_ends_runs() {
    let mut draft = office();
    draft.edit("add-condition", "", &BASIS).unwrap();
    edit(&mut draft, "Condition 1", "weekly/start", "17:00");
    edit(&mut draft, "Condition 1", "weekly/end", "20:00");
    assert_eq!(running(&draft, "1T18:00"), "Condition 1");
}

#[test]
fn every_copy_of_the_default_follows_its_edits() {
    let mut draft = office();
    draft.edit("add-condition", "", &BASIS).unwrap();
    edit(&mut draft, "Default", "add-rule", "");
    edit(&mut draft, "Default", "name", "The \"rest\"");
    let default = &conditions::read(draft.profiles())[0];
    assert_eq!(default.profiles.len(), 2);
    for profile in default.profiles.iter().map(|&index| &draft.profiles()[index]) {
        assert_eq!(
            (conditions::name(profile).as_str(), list(profile, "rules").len()),
            ("The \"rest\"", 1)
        );
    }
}

#[test]
fn deleting_the_last_weekly_condition_leaves_the_default_as_it_was() {
    let mut draft = office();
    edit(&mut draft, "Office", "remove", "");
    assert_eq!(draft.profiles(), [BASIS.blank_profile()]);
}

#[test]
fn endings_are_read_as_az_and_the_guide_write_them() {
    let mut plain = weekly("default", "1", 0);
    plain["recurrence"].take();
    // `az` keeps a plain default and writes spaces; the guide's `for` names no profile.
    for (name, end) in [("night", 6), ("renamed since", 23)] {
        let ending = weekly(&format!(r#"{{"name": "default", "for": "{name}"}}"#), "1", end);
        let read = conditions::read(&[plain.clone(), weekly("night", "2", 22), ending]);
        assert_eq!((&read[0].profiles[..], read[1].ending, read.len()), (&[0, 2][..], Some(2), 2));
    }
}

#[test]
fn an_ending_that_differs_from_the_default_is_a_condition_of_its_own() {
    let ending =
        |name, units| weekly(&json!({"name": "default", "for": name}).to_string(), units, 23);
    let profiles = [weekly("a", "2", 1), ending("a", "1"), weekly("b", "2", 2), ending("b", "4")];
    let endings: Vec<_> =
        conditions::read(&profiles).iter().map(|it| (it.index(), it.ending)).collect();
    assert_eq!(endings, [(1, None), (0, Some(1)), (2, None), (3, None)]);
}

#[test]
fn an_edit_changes_only_its_own_value() {
    let mut draft = office();
    edit(&mut draft, "Default", "add-rule", "");
    draft.document["properties"]["profiles"][1]["rules"][0]["metricTrigger"]["unheardOf"] =
        1.into();
    let mut expected = draft.setting();
    expected["properties"]["profiles"][1]["rules"][0]["metricTrigger"]["timeWindow"] =
        "PT30S".into();
    edit(&mut draft, "Default", "rule/0/metricTrigger.timeWindow", "30s");
    assert_eq!(draft.setting(), expected);
}

#[test]
fn a_look_at_the_other_mode_or_schedule_loses_nothing() {
    let mut draft = office();
    edit(&mut draft, "Default", "add-rule", "");
    edit(&mut draft, "Default", "capacity/maximum", "16");
    edit(&mut draft, "Office", "weekly/end", "19:30");
    edit(&mut draft, "Office", "weekly/Sunday", "true");
    let before = draft.setting();

    edit(&mut draft, "Default", "mode", "fixed");
    edit(&mut draft, "Default", "name", "Base");
    edit(&mut draft, "Office", "schedule", "dates");
    let shown = autoscale::parse(&draft.setting()).unwrap().setting.profiles;
    assert_eq!((shown.len(), shown[1].rules.len(), shown[1].capacity.maximum), (2, 0, Units(1)));

    edit(&mut draft, "Office", "schedule", "weekly");
    edit(&mut draft, "Base", "mode", "metric");
    edit(&mut draft, "Base", "name", "Default");
    assert_eq!(draft.setting(), before);
}

#[test]
fn equal_bounds_leave_the_mode_as_it_was_chosen() {
    let mut draft = draft(json!([BASIS.blank_profile()]));
    edit(&mut draft, "Default", "capacity/minimum", "4");
    assert!(!is_fixed(&draft.profiles()[0]));
}

#[test]
fn a_new_condition_is_no_mistake_beside_any_default() {
    for maximum in ["1", "2", "4", "8", "16"] {
        let mut draft = draft(json!([BASIS.blank_profile()]));
        edit(&mut draft, "Default", "capacity/maximum", maximum);
        draft.edit("add-condition", "", &BASIS).unwrap();
        let findings = autobus_advisor::lint::check_json(&draft.setting());
        let is_handover = |code| matches!(code, "abrupt-capacity-jump" | "maximum-cuts-capacity");
        assert!(!findings.iter().any(|it| is_handover(it.code)), "{maximum}");
    }
}

#[test]
fn a_dimension_keeps_its_operator_while_its_values_are_retyped() {
    let mut draft = draft(json!([BASIS.blank_profile()]));
    edit(&mut draft, "Default", "add-rule", "");
    let mut saved_after = |key: &str, value| {
        edit(&mut draft, "Default", &format!("rule/0/dimension/EntityName/{key}"), value);
        list(&draft.setting(), PROFILES)[0]["rules"][0]["metricTrigger"]["dimensions"].clone()
    };
    saved_after("Values", "a");
    saved_after("Operator", "NotEquals");
    assert_eq!(saved_after("Values", ""), json!([]));
    assert_eq!(
        saved_after("Values", "b, c"),
        json!([{"DimensionName": "EntityName", "Operator": "NotEquals", "Values": ["b", "c"]}])
    );
}

#[test]
fn addresses_are_split_and_an_empty_webhook_is_left_out() {
    let mut draft = office();
    notify::edit(&mut draft, "0/addresses", "a@example.com b@example.com,\tc@example.com;")
        .unwrap();
    notify::edit(&mut draft, "0/add", "").unwrap();
    let addresses = ["a@example.com", "b@example.com", "c@example.com"];
    assert_eq!(
        draft.setting()["properties"]["notifications"],
        json!([{"operation": "Scale", "email": {"customEmails": addresses}, "webhooks": []}])
    );
}

#[test]
fn typed_json_is_applied_or_refused_and_never_dropped() {
    let mut tagged = office().setting();
    tagged["tags"] = json!({"team": "shop"});
    let typing = |typed: Value| {
        let mut draft = Draft { document: tagged.clone(), ..Draft::default() };
        super::json::edit(&mut draft, &typed.to_string());
        super::json::problem(&draft).map_or_else(|| Ok(draft.setting()["tags"].clone()), Err)
    };
    let (properties, tags) = (&tagged["properties"], json!({"team": "other"}));
    assert_eq!(typing(json!({"tags": tags, "properties": properties})), Ok(tags));
    assert_eq!(typing(json!({"name": "s", "properties": properties})), Ok(Value::Null));
    assert_eq!(typing(properties.clone()).unwrap(), tagged["tags"]);
    assert_eq!(
        typing(json!({"name": "t", "properties": properties})).unwrap_err(),
        "a setting cannot be renamed, so `name` must be `s`."
    );

    let mut template = export::template(export::resource(&tagged));
    assert_eq!(typing(template.clone()).unwrap(), tagged["tags"]);
    template["resources"][0]["tags"]["team"] = "[parameters('team')]".into();
    assert!(
        typing(template.clone()).unwrap_err().contains("the expression `[parameters('team')]`")
    );
    template["resources"].as_array_mut().unwrap().push(json!({}));
    assert!(typing(template).unwrap_err().contains("other resources"));
}

#[test]
fn no_edit_panics_whatever_was_typed_as_json() {
    let fields = "name remove schedule weekly/end weekly/start weekly/Monday dates/end mode units \
                  add-rule rule/0/remove rule/0/operation rule/0/dimension/EntityName/Values";
    let odd = json!({"recurrence": {"schedule": 1}, "capacity": [], "rules": [3]});
    for profiles in
        [json!(7), json!([1, "a"]), json!([odd]), get(&office().setting(), PROFILES).clone()]
    {
        for (field, value) in
            fields.split_whitespace().flat_map(|it| ["", "weekly", "10:00"].map(|v| (it, v)))
        {
            let mut draft = draft(profiles.clone());
            for position in 0..2 {
                draft.edit(&format!("condition/{position}/{field}"), value, &BASIS);
            }
            draft.edit("add-condition", "", &BASIS);
            assert_eq!(get(&draft.setting(), "properties.targetResourceUri"), TARGET);
        }
    }
}

#[test]
fn a_name_in_brackets_is_quoted_for_templates_and_read_back() {
    let mut draft = office();
    edit(&mut draft, "Office", "name", "[eu]");
    let (before, exported) = (draft.setting(), export::resource(&draft.setting()));
    assert_eq!(exported["properties"]["profiles"][0]["name"], "[[eu]");
    super::json::edit(&mut draft, &exported.to_string());
    assert_eq!(draft.setting(), before);
}

#[test]
fn the_version_for_azure_names_what_it_changed() {
    let mut draft = draft(json!([BASIS.blank_profile()]));
    edit(&mut draft, "Default", "add-rule", "");
    assert!(export::for_azure(&draft.setting(), None).is_none());

    draft.edit("predictive", "Enabled", &BASIS).unwrap();
    for field in ["metricTrigger.timeGrain", "metricTrigger.timeWindow", "scaleAction.cooldown"] {
        edit(&mut draft, "Default", &format!("rule/0/{field}"), "5s");
    }
    let azure = export::for_azure(&draft.setting(), None).unwrap();
    let parsed = autoscale::parse(&azure.resource).unwrap();
    assert_eq!((parsed.refused_by_azure.len(), parsed.setting.predictive), (0, Default::default()));
    assert_eq!(azure.changes.len(), 4);
    assert_eq!(
        azure.changes[2],
        "`profiles[0].rules[0].metricTrigger.timeWindow` is PT5M, not PT5S."
    );
}
