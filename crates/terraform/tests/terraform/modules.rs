//! Settings in modules: how many there are, what they are for, and where their values stand.

use autobus_arm::autoscale::{Dialect, ErrorKind, Found};
use autobus_arm::json::{Gap, Lookup};
use autobus_engine::{Ladder, Schedule, Units};

use crate::Files;

/// A setting with these lines in it, and one profile with this maximum.
pub(crate) fn setting(lines: &str, maximum: &str) -> String {
    format!(
        r#"resource "azurerm_monitor_autoscale_setting" "this" {{
  {lines}
  profile {{
    name = "usual"
    capacity {{
      minimum = 1
      default = 1
      maximum = {maximum}
    }}
  }}
}}
"#
    )
}

const AIMED: &str = "target_resource_id = azurerm_servicebus_namespace.bus.id";

fn namespace(lines: &str) -> String {
    format!(
        "resource \"azurerm_servicebus_namespace\" \"bus\" {{\n  sku = \"Premium\"\n  capacity = 2\n  {lines}\n}}\n"
    )
}

fn maximum(found: &Found) -> Option<u32> {
    found.draft.profiles[0].maximum.map(|units| units.0)
}

fn place_of_maximum(files: &Files, found: &Found) -> String {
    files.place(found.draft.document.locate("properties.profiles[0].capacity.maximum"))
}

#[test]
fn the_providers_defaults_are_filled_in() {
    let text = setting(AIMED, "4").replace(
        "name = \"usual\"",
        "recurrence {\n days = [\"Monday\"]\n hours = [8]\n minutes = [0]\n }",
    );
    let found = &Files::of(&text).settings()[0];
    let read = found.draft.finish().unwrap().setting;
    assert!(read.enabled && read.profiles[0].rules.is_empty());
    assert!(
        matches!(&read.profiles[0].schedule, Schedule::Recurrence(it) if it.zone.name() == "UTC")
    );
    assert_eq!((found.dialect, found.ladder), (Dialect::Azurerm, Ladder::SERVICE_BUS));
}

#[test]
fn a_value_points_at_its_literal_through_modules_and_functions() {
    let files = Files::new(&[
        (
            "main.tf",
            "module \"bus\" {\n  source = \"./modules/bus\"\n  for_each = var.regions\n  sizes = each.value\n}",
        ),
        ("variables.tf", "variable \"regions\" {\n  type = map(map(string))\n}"),
        ("terraform.tfvars", "regions = {}"),
        ("eu.auto.tfvars", "regions = {\n  eu = { most = 12 }\n  us = {}\n}"),
        ("modules/bus/main.tf", &setting(AIMED, "tonumber(lookup(local.sizes, \"most\", 2))")),
        (
            "modules/bus/more.tf",
            "variable \"sizes\" {}\nlocals {\n  sizes = merge({ most = 4 }, var.sizes)\n}",
        ),
    ]);
    let settings = files.settings();
    let places = Vec::from_iter(settings.iter().map(|found| place_of_maximum(&files, found)));
    assert_eq!(places, ["eu.auto.tfvars:2 12", "modules/bus/more.tf:3 4"]);
    assert_eq!(settings[1].label(), "module.bus[\"us\"].azurerm_monitor_autoscale_setting.this");
}

#[test]
fn a_value_given_by_name_is_read_as_its_type_and_refused_if_it_is_none() {
    let variables = "variable \"sizes\" {\n type = list(number)\n default = [1]\n}\n";
    let files = Files::of(&(setting(AIMED, "var.sizes[0] * var.undeclared") + variables));
    let reading = files.read(&[("sizes", "[2]"), ("undeclared", "4")]).unwrap();
    assert_eq!(maximum(&reading.survey.settings[0]), Some(8));
    let error = files.read(&[("sizes", "[\"hunter2\"]")]).unwrap_err();
    assert_eq!(error.message, "variable `sizes` takes a number here, not a string");
}

#[test]
fn an_override_file_wins() {
    let files = Files::new(&[
        ("a_override.tf", "variable \"most\" { default = 8 }"),
        ("main.tf", &(setting(AIMED, "var.most") + "variable \"most\" { default = 2 }")),
    ]);
    assert_eq!(place_of_maximum(&files, &files.settings()[0]), "a_override.tf:1 8");
}

#[test]
fn any_reference_to_a_namespaces_id_makes_a_service_bus_target() {
    let beside = [
        namespace("count = var.open"),
        "data \"azurerm_servicebus_namespace\" \"bus\" { name = \"a\" }\n".to_owned(),
        "module \"inner\" { source = \"./inner\" }\n".to_owned(),
    ];
    for target in [
        "azurerm_servicebus_namespace.bus[0].id",
        "one(azurerm_servicebus_namespace.bus[*].id)",
        "element(concat(azurerm_servicebus_namespace.bus.*.id, [\"\"]), 0)",
        "data.azurerm_servicebus_namespace.bus.id",
        "azurerm_servicebus_namespace.undeclared.id",
        "azurerm_servicebus_namespace.undeclared[\"eu\"].id",
        "module.inner.all[var.open].id",
        "coalesce(null, module.inner.all.a.id)",
        "\"${var.group_id}/x\" == \"\" ? null : module.inner.all.a.id",
    ] {
        let main = beside.concat() + &setting(&format!("target_resource_id = {target}"), "4");
        let inner = namespace("for_each = toset([\"a\", \"b\"])")
            + "output \"all\" { value = azurerm_servicebus_namespace.bus }";
        let found = &Files::new(&[("main.tf", &main), ("inner/main.tf", &inner)]).settings()[0];
        assert_eq!(found.ladder, Ladder::SERVICE_BUS, "{target}");
    }
    let other = setting("target_resource_id = azurerm_service_plan.web.id", "3");
    assert_eq!(Files::of(&other).settings()[0].ladder, Ladder::Any);
}

#[test]
fn a_namespace_gives_its_partitions_and_its_size_unless_that_is_ignored() {
    for (ignored, has_size) in [
        ("[tags]", true),
        ("[tags[\"capacity\"]]", true),
        ("[tags, capacity]", false),
        ("all", false),
    ] {
        let lines = format!(
            "premium_messaging_partitions = 2\n  lifecycle {{ ignore_changes = {ignored} }}"
        );
        let found = &Files::of(&(namespace(&lines) + &setting(AIMED, "4"))).settings()[0];
        assert_eq!(found.ladder, Ladder::ServiceBus { partitions: 2 });
        assert_eq!(
            found.namespace.as_ref().unwrap().at("sku.capacity").is_some(),
            has_size,
            "{ignored}"
        );
    }
}

#[test]
fn what_cannot_be_counted_is_read_once_and_what_is_not_deployed_is_remarked_on() {
    let files = Files::new(&[
        ("main.tf", "module \"bus\" {\n source = \"./bus\"\n count = var.copies\n}"),
        ("bus/main.tf", &setting(AIMED, "4")),
    ]);
    let survey = |values| files.read(values).unwrap().survey;
    let open = survey(&[]).settings;
    assert_eq!(open.len(), 1);
    assert_eq!(
        open[0].doubt.as_ref().unwrap().unknown().unwrap().gap,
        Gap::Variable("copies".into())
    );
    assert_eq!(survey(&[("copies", "3")]).settings.len(), 3);
    let none = survey(&[("copies", "0")]);
    assert!(none.settings.is_empty() && none.remarks[0].message.contains("`count` is 0"));
}

#[test]
fn a_blank_default_that_a_setting_cannot_use_is_a_missing_value_and_no_mistake() {
    let variables =
        "variable \"sizes\" { default = null }\nvariable \"target\" { default = \"\" }\n";
    let text = setting("target_resource_id = var.target", "var.sizes.most") + variables;
    let draft = &Files::of(&text).settings()[0].draft;
    let kinds = Vec::from_iter(draft.problems.iter().map(|problem| &problem.kind));
    assert_eq!(kinds, [&ErrorKind::Unknown(Gap::Variable("sizes".into()))]);
    assert_eq!(draft.target.as_ref().unwrap().to_string(), "<target>");
}

#[test]
fn a_broken_file_stops_the_reading_only_if_a_setting_may_be_in_it() {
    let good = setting(AIMED, "4");
    let survey =
        Files::new(&[("main.tf", &good), ("other.tf", "a = = 1")]).read(&[]).unwrap().survey;
    assert_eq!((survey.settings.len(), survey.remarks.len()), (1, 1));
    let error = Files::of(&good.replace("= 4", "= = 4")).read(&[]).unwrap_err();
    assert_eq!((error.span.line, error.span.column), (8, 17));
}

pub(crate) const AZAPI: &str = r#"resource "azapi_resource" "bus" {
  type      = "Microsoft.ServiceBus/namespaces@2024-01-01"
  name      = "orders"
  parent_id = var.group_id
  body      = { sku = { name = "Premium", capacity = 1 } }
}

variable "most" {
  default = 8
}

resource "azapi_resource" "scale" {
  type      = "Microsoft.Insights/autoscaleSettings@2022-10-01"
  name      = "scale"
  parent_id = var.group_id
  body = jsonencode({
    properties = {
      enabled           = true
      targetResourceUri = azapi_resource.bus.id
      profiles = [{
        name     = "usual"
        capacity = { minimum = "1", default = "1", maximum = tostring(var.most) }
        rules    = []
      }]
    }
  })
}
"#;

#[test]
fn azapi_is_read_with_its_body_encoded_or_not() {
    for text in [AZAPI.to_owned(), AZAPI.replace("jsonencode", "")] {
        let files = Files::of(&text);
        let found = &files.settings()[0];
        assert_eq!(found.draft.finish().unwrap().setting.profiles[0].capacity.maximum, Units(8));
        assert_eq!(place_of_maximum(&files, found), "main.tf:9 8");
        assert_eq!((found.dialect, found.ladder), (Dialect::Azapi, Ladder::SERVICE_BUS));
        assert!(found.namespace.as_ref().unwrap().at("sku.capacity").is_some());
    }
}
