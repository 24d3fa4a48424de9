//! What is written is accepted by the language's own tools, and reads back as the same setting.

use std::fs;
use std::path::Path;

use autobus_arm::autoscale::{self, Found, Parsed};
use autobus_arm::json::Node;
use autobus_arm::template::Arguments;
use autobus_engine::{Aggregation, Operator, ScaleType, Units};
use autobus_terraform::{ExportError, FileFormat, export};
use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde_json::{Value, json};

use crate::{Files, modules, succeed, tool, tools};

const GROUP: &str = "/subscriptions/00000000-0000-0000-0000-000000000000/resourceGroups/shop";

/// Text with whatever means something to one of the languages.
fn text() -> impl Strategy<Value = String> {
    let pieces = [
        "a", " ", "é", "\"", "'", "\\", "$", "%", "${a}", "%{a}", "{", "]", "\n", "#", "//", "[a]",
    ];
    vec(select(pieces.to_vec()), 0..5).prop_map(|pieces| format!("x{}", pieces.concat()))
}

fn rule(target: String) -> impl Strategy<Value = Value> {
    let queue = format!(
        "{GROUP}/providers/Microsoft.Storage/storageAccounts/jobs/services/queue/queues/new"
    );
    let trigger = (
        select(vec![target.clone(), target, queue]),
        select(&["Average", "Min", "Max", "Sum"][..]),
        select(Aggregation::ALL),
        select(Operator::ALL),
        -50..4000,
        any::<bool>(),
        vec(text(), 0..3),
    );
    let action = (select(&["Increase", "Decrease"][..]), select(ScaleType::ALL), 1..5, 5..90);
    (trigger, action).prop_map(|((source, statistic, aggregation, operator, quarters, divide, queues), (direction, kind, value, minutes))| {
        let filter = json!({"DimensionName": "EntityName", "Operator": "Equals", "Values": queues});
        json!({
            "metricTrigger": {
                "metricName": "ActiveMessages", "metricResourceUri": source, "timeGrain": "PT1M", "statistic": statistic,
                "timeWindow": format!("PT{minutes}M"), "timeAggregation": aggregation, "operator": operator,
                "threshold": f64::from(quarters) / 4.0, "dividePerInstance": divide,
                "dimensions": if queues.is_empty() { json!([]) } else { json!([filter]) },
            },
            "scaleAction": {"direction": direction, "type": kind, "value": value, "cooldown": format!("PT{minutes}M")},
        })
    })
}

fn schedule() -> impl Strategy<Value = (&'static str, Value)> {
    let zone = || select(&["UTC", "W. Europe Standard Time", "Pacific Standard Time"][..]);
    let days = subsequence(vec!["Monday", "Wednesday", "Saturday", "Sunday"], 1..4);
    prop_oneof![
        (zone(), days, 0..24, 0..60).prop_map(|(zone, days, hour, minute)| {
            let schedule =
                json!({"timeZone": zone, "days": days, "hours": [hour], "minutes": [minute]});
            ("recurrence", json!({"frequency": "Week", "schedule": schedule}))
        }),
        (zone(), 1..10).prop_map(|(zone, month)| {
            let [start, end] = [10, 12].map(|day| format!("2031-0{month}-{day}T06:30:00"));
            ("fixedDate", json!({"timeZone": zone, "start": start, "end": end}))
        }),
    ]
}

fn resource(number: usize) -> impl Strategy<Value = Value> {
    let target = format!("{GROUP}/providers/Microsoft.ServiceBus/namespaces/orders-{number}");
    let profile =
        (text(), subsequence(vec![1, 2, 4, 8, 16], 3), vec(rule(target.clone()), 0..4), schedule());
    let extras =
        (any::<bool>(), option::of(text()), option::of(select(&["Enabled", "ForecastOnly"][..])));
    (vec(profile, 1..4), extras).prop_map(move |(profiles, (enabled, note, predictive))| {
        let profiles = profiles.into_iter().enumerate().map(|(index, (name, sizes, rules, (key, schedule)))| {
            let capacity = json!({"minimum": sizes[0], "default": sizes[1], "maximum": sizes[2]});
            json!({"name": name, "capacity": capacity, "rules": rules, key: (index > 0).then_some(schedule)})
        });
        let webhook = json!({"serviceUri": "https://example.com/hook?a=1", "properties": {"for": note}});
        let notification = json!({"operation": "Scale", "email": {"customEmails": ["ops@example.com"]}, "webhooks": [webhook]});
        json!({
            "name": "scale", "location": "westeurope", "tags": note.as_ref().map(|note| json!({note: "a", "cost-centre": note})),
            "properties": {
                "enabled": enabled, "targetResourceUri": target, "profiles": profiles.collect::<Value>(),
                "notifications": note.as_ref().map(|_| [notification]),
                "predictiveAutoscalePolicy": predictive.map(|mode| json!({"scaleMode": mode, "scaleLookAheadTime": "PT10M"})),
            },
        })
    })
}

/// The same random settings on every run, each with its text in a format.
fn written(count: usize, format: FileFormat) -> Vec<(Parsed, String)> {
    let mut runner = TestRunner::deterministic();
    let one = |number| {
        let resource = resource(number).new_tree(&mut runner).unwrap().current();
        (
            autoscale::parse(&resource).unwrap(),
            export(&Node::from(&resource), format, None).unwrap(),
        )
    };
    (0..count).map(one).collect()
}

fn in_json(text: &str) -> Vec<Found> {
    autoscale::find(text, &Arguments::default()).unwrap().settings
}

#[test]
fn random_settings_read_back_the_same() {
    for (original, text) in written(200, FileFormat::Terraform) {
        assert_eq!(Files::of(&text).settings()[0].draft.finish(), Ok(original), "{text}");
    }
    for (original, text) in written(200, FileFormat::Json) {
        assert_eq!(in_json(&text)[0].draft.finish(), Ok(original), "{text}");
    }
}

/// The settings of a template that leaves its ids open, and one of bare profiles at several times of day.
fn open_settings() -> Vec<Found> {
    let mut resource = resource(0).new_tree(&mut TestRunner::deterministic()).unwrap().current();
    let schedule =
        json!({"timeZone": "Europe/Berlin", "days": ["Monday"], "hours": [6, 18], "minutes": [0]});
    let mut profile = resource["properties"]["profiles"][0].clone();
    profile["recurrence"] = json!({"frequency": "Week", "schedule": schedule});
    profile["rules"] = json!([]);
    resource["type"] = "Microsoft.Insights/autoscaleSettings".into();
    resource["name"] =
        "[concat(parameters('bus-name'), '-', uniqueString(resourceGroup().id))]".into();
    resource["location"] = "[resourceGroup().location]".into();
    resource["properties"]["notifications"] =
        json!([{"operation": "Scale", "webhooks": [{"serviceUri": "[parameters('hook')]"}]}]);
    let id = format!("{GROUP}/providers/Microsoft.ServiceBus/namespaces/orders-0");
    let open = resource
        .to_string()
        .replace(&id, "[resourceId('Microsoft.ServiceBus/namespaces', parameters('bus-name'))]");
    [open, json!([profile]).to_string()].iter().flat_map(|text| in_json(text)).collect()
}

fn rewritten(found: &Found, format: FileFormat) -> String {
    export(&found.revised(&found.draft.finish().unwrap().setting), format, None).unwrap()
}

#[test]
#[ignore = "second tier: needs OpenTofu"]
fn opentofu_takes_what_is_written_and_would_not_reformat_it() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    };
    for (number, (_, text)) in written(100, FileFormat::Terraform).iter().enumerate() {
        write(&format!("{number}.tf"), text);
    }
    let providers = "terraform {\n  required_providers {\n    azurerm = {\n      source = \"registry.terraform.io/hashicorp/azurerm\"\n    }\n  }\n}\n";
    let [template, bare] = &open_settings()[..] else { panic!() };
    write("template/main.tf", &rewritten(template, FileFormat::Terraform));
    write("bare/main.tf", &rewritten(bare, FileFormat::Terraform));
    write("revised/main.tf", &[&CASE[..CASE.find(BLOCK).unwrap()], &revised(CASE)].concat());
    write("revised/variables.tf", VARIABLES);
    for module in [".", "template", "bare", "revised"] {
        write(&format!("{module}/providers.tf"), providers);
        let tofu = || tool("tofu", &folder.path().join(module));
        succeed(tofu().args(["init", "-plugin-dir"]).arg(tools().join("iac/plugins")));
        succeed(tofu().args(["validate", "-no-color"]));
    }
    write("azapi/main.tf", &revised(modules::AZAPI));
    succeed(tool("tofu", folder.path()).args(["fmt", "-check", "-diff", "-recursive"]));
}

#[test]
#[ignore = "second tier: needs Bicep"]
fn bicep_builds_what_is_written_to_the_same_settings() {
    let folder = tempfile::tempdir().unwrap();
    let (originals, mut texts): (Vec<_>, Vec<_>) =
        written(100, FileFormat::Bicep).into_iter().unzip();
    // One run of `bicep` takes seconds, so the files are the modules of one more.
    let mut main = String::new();
    let open = open_settings();
    texts.extend(open.iter().map(|found| rewritten(found, FileFormat::Bicep)));
    for (number, text) in texts.iter().enumerate() {
        fs::write(folder.path().join(format!("{number}.bicep")), text).unwrap();
        let names = text.lines().filter_map(|line| line.strip_prefix("param ")?.split(' ').next());
        let parameters = Vec::from_iter(names.map(|name| format!("{name}: 'a'"))).join(", ");
        main += &format!(
            "module m{number} '{number}.bicep' = {{ name: 'm{number}', params: {{ {parameters} }} }}\n"
        );
    }
    fs::write(folder.path().join("main.bicep"), main).unwrap();
    let built =
        tool("bicep", folder.path()).args(["build", "main.bicep", "--stdout"]).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&built.stderr), "", "no error and no warning");
    let settings = in_json(&String::from_utf8(built.stdout).unwrap());
    let read = Vec::from_iter(settings.iter().map(|found| found.draft.finish().unwrap()));
    assert_eq!(read[..originals.len()], originals);
    for (read, found) in read[originals.len()..].iter().zip(&open) {
        assert_eq!(read.setting, found.draft.finish().unwrap().setting);
    }
}

const CASE: &str = include_str!("../../../../tests/offline/fixtures/terraform/service-bus/main.tf");
const VARIABLES: &str =
    include_str!("../../../../tests/offline/fixtures/terraform/service-bus/variables.tf");
const BLOCK: &str = "resource \"azurerm_monitor_autoscale_setting\"";

/// The setting of a module, written back with a default of 2 units.
fn revised(main: &str) -> String {
    let reading = Files::new(&[("main.tf", main), ("variables.tf", VARIABLES)]).read(&[]).unwrap();
    let found = &reading.survey.settings[0];
    let mut setting = found.draft.finish().unwrap().setting;
    setting.enabled = true;
    setting.profiles[0].capacity.default = Units(2);
    export(&found.revised(&setting), FileFormat::Terraform, reading.origins.first()).unwrap()
}

#[test]
fn a_block_keeps_its_references_and_all_but_its_profiles() {
    let original = CASE.replace("  profile {", "  enabled = false # For now.\n\n  profile {");
    let text = revised(&original);
    let head = &CASE[CASE.find(BLOCK).unwrap()..CASE.find("  profile {").unwrap()];
    assert!(
        text.starts_with(&format!("{head}  enabled = true # For now.\n\n  profile {{")),
        "{text}"
    );
    assert!(text.contains("maximum = lookup(var.maximum_units, var.environment, 2)"), "{text}");
    assert_eq!(text.matches("= azurerm_servicebus_namespace.this.id").count(), 3, "{text}");

    let read = |main: &str| {
        let files = Files::new(&[("main.tf", main), ("variables.tf", VARIABLES)]);
        files.settings()[0].draft.finish().unwrap().setting
    };
    let mut expected = read(CASE);
    expected.profiles[0].capacity.default = Units(2);
    assert_eq!(read(&[&CASE[..CASE.find(BLOCK).unwrap()], &text].concat()), expected);

    let azapi = revised(modules::AZAPI);
    for kept in
        ["jsonencode({", "= azapi_resource.bus.id", "= tostring(var.most)", "default = \"2\""]
    {
        assert!(azapi.contains(kept), "{azapi}");
    }
}

#[test]
fn what_the_provider_cannot_say_is_said_another_way_or_refused() {
    let text = rewritten(&open_settings()[1], FileFormat::Terraform);
    assert_eq!(text.matches("timezone = \"W. Europe Standard Time\"").count(), 2, "{text}");
    let mut resource = resource(0).new_tree(&mut TestRunner::deterministic()).unwrap().current();
    let mut rule =
        rule(String::new()).new_tree(&mut TestRunner::deterministic()).unwrap().current();
    rule["metricTrigger"]["statistic"] = "Count".into();
    resource["properties"]["profiles"][0]["rules"] = json!([rule]);
    let refusal = export(&Node::from(&resource), FileFormat::Terraform, None);
    assert!(matches!(refusal, Err(ExportError::Inexpressible(_))));
}

#[test]
fn the_extension_chooses_the_format() {
    let of = |name| FileFormat::of_path(Path::new(name)).ok();
    assert_eq!(["a.tf", "a.Bicep", "a.b/c.json"].map(of), FileFormat::ALL.map(Some));
    assert_eq!(["a", "a.yaml", "a.tf.json"].map(of), [None; 3]);
}
