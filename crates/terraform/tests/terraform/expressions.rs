//! The language, by a table of expressions that OpenTofu confirms.

use autobus_arm::json::{Gap, Node};
use serde_json::Value;

use crate::{evaluate, succeed, tool};

const BESIDE: &str = r#"
locals {
  sizes   = { prod = 8, dev = 1 }
  nothing = null
  people = [
    { name = "Ann", age = 30, pets = ["cat"] },
    { name = "Bob", age = 40, pets = ["dog"] },
    { name = "Cy", age = 40, pets = ["eel"] },
  ]
}

variable "typed" {
  type = object({
    on     = bool
    name   = optional(string)
    days   = set(string)
    limits = optional(object({ high = optional(number, 70), low = optional(number, "25") }), {})
  })
  default = { on = "true", days = [2, 1, 2], extra = 1 }
}

variable "not_null" {
  default  = 3
  nullable = false
}
"#;

/// Each expression, with its value unless it is wrong.
fn table() -> impl Iterator<Item = (&'static str, Option<Value>)> {
    include_str!("expressions.txt").lines().map(|line| {
        let (expression, value) = line.split_once(" ==> ").unwrap();
        (expression, (value != "ERROR").then(|| serde_json::from_str(value).unwrap()))
    })
}

fn gap(value: &Node) -> Option<&Gap> {
    Some(&value.first_unknown()?.unknown()?.gap)
}

#[test]
fn expressions_have_their_values() {
    for (expression, expected) in table() {
        let value = evaluate(expression, BESIDE).unwrap();
        match expected {
            Some(expected) => {
                assert_eq!((value.to_value(), gap(&value)), (expected, None), "{expression}")
            }
            None => assert!(gap(&value).is_some_and(Gap::is_mistake), "{expression}"),
        }
    }
}

#[test]
#[ignore = "second tier: needs OpenTofu"]
fn opentofu_agrees_with_the_table() {
    let folder = tempfile::tempdir().unwrap();
    let rows = table().map(|(expression, _)| format!("    try({expression}, \"ERROR\"),\n"));
    let output = format!("output \"all\" {{\n  value = [\n{}  ]\n}}\n", rows.collect::<String>());
    std::fs::write(folder.path().join("main.tf"), [BESIDE, &output].concat()).unwrap();
    succeed(tool("tofu", folder.path()).args(["apply", "-auto-approve", "-no-color"]));
    let values = succeed(tool("tofu", folder.path()).args(["output", "-json", "all"]));
    let values: Vec<Value> = serde_json::from_str(&values).unwrap();
    assert_eq!(values.len(), table().count());
    for ((expression, expected), value) in table().zip(values) {
        assert_eq!(value, expected.unwrap_or("ERROR".into()), "{expression}");
    }
}

#[test]
fn a_heredoc_loses_its_indent() {
    let value = evaluate("<<-END\n    a ${1 + 1}\n      b\n    END", "").unwrap();
    assert_eq!(value.as_str(), Some("a 2\n  b\n"));
}

#[test]
fn an_unknown_blocks_only_what_depends_on_it() {
    let beside = "variable \"open\" {}\ndata \"azurerm_client_config\" \"me\" {}";
    for (expression, expected) in [
        ("merge({ a = var.open }, { b = 2 }).b", "2"),
        ("length([var.open, data.azurerm_client_config.me.tenant_id])", "2"),
        ("var.open && false", "false"),
        ("var.open ? 4 : 4", "4"),
        ("lookup({ a = 1, b = module.remote.size }, \"a\", local.absent)", "1"),
        ("azurerm_servicebus_namespace.absent.id != null", "true"),
        ("anytrue([var.open, true])", "true"),
    ] {
        assert_eq!(
            evaluate(expression, beside).unwrap().to_value().to_string(),
            expected,
            "{expression}"
        );
    }
    for (expression, cause) in [
        ("var.open.a[0] + 1", "variable `open` has no value"),
        ("try(var.open.a, 1)", "variable `open` has no value"),
        ("var.open != null && local.absent[0].x.y", "variable `open` has no value"),
        ("data.azurerm_client_config.me.tenant_id", "comes from a data source"),
        ("local.absent", "`local.absent` is not declared"),
        ("file(\"main.tf\")", "`file()` is left to Terraform"),
        ("provider::azurerm::normalise_resource_id(\"a\")", "is left to Terraform"),
    ] {
        let value = evaluate(expression, beside).unwrap();
        let gap = gap(&value).unwrap();
        assert!(!gap.is_mistake() && gap.to_string().contains(cause), "{expression}: {gap}");
    }
}

#[test]
fn text_around_an_unknown_is_kept() {
    let expression = r#"lower(join("/", ["A", format("%s-%s", var.open, "${var.open}B")]))"#;
    let sketch = evaluate(expression, "").unwrap().sketch().unwrap();
    assert_eq!(sketch.to_string(), "a/<open>-<open>b");
}

#[test]
fn an_unknown_that_is_only_passed_along_is_still_the_same_one() {
    let sketch = |expression| evaluate(expression, "").unwrap().sketch();
    for expression in ["coalesce(null, var.id)", "try({}.id, var.id)", "lookup({}, \"id\", var.id)"]
    {
        assert_eq!(sketch(expression), sketch("var.id"), "{expression}");
    }
    assert_ne!(sketch("coalesce(var.id, \"other\")"), sketch("var.id"));
}
