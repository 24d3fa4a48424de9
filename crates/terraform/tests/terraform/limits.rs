//! Small modules that would cost a lot are refused quickly.

use crate::{Files, evaluate};

/// Locals of which each is `step` of the one before, `X`. The last is `local.last`.
fn chain(first: &str, step: &str, length: usize) -> String {
    let link = |number| {
        format!("  l{} = {}\n", number + 1, step.replace('X', &format!("local.l{number}")))
    };
    let links: String = (0..length).map(link).collect();
    format!("locals {{\n  l0 = {first}\n{links}  last = local.l{length}\n}}")
}

#[test]
fn each_limit_is_named() {
    let thousand = "range(1000)";
    for (expression, beside, limit) in [
        ("local.last".to_owned(), chain("\"ab\"", "\"${X}${X}\"", 40), "a value grows past"),
        ("local.last".to_owned(), chain("1", "[X, X]", 40), "a value grows past"),
        ("local.last".to_owned(), chain("var.open", "\"${X}-${X}\"", 40), "a value grows past"),
        ("local.last".to_owned(), chain("1", "X + 1", 1000), "nested deeper"),
        ("local.last".to_owned(), chain("1", "[[[[[X]]]]]", 30), "nested deeper"),
        (
            format!("setproduct({thousand}, {thousand}, {thousand})"),
            String::new(),
            "a value grows past",
        ),
        (
            format!(
                "[for a in {thousand} : length([for b in {thousand} : length([for c in {thousand} : 1])])]"
            ),
            String::new(),
            "work through more than",
        ),
        (
            "null_resource.many[0].id".to_owned(),
            "resource \"null_resource\" \"many\" { count = 1e9 }".to_owned(),
            "instances",
        ),
        (
            format!("{{ {} }}", String::from_iter((0..10_001).map(|key| format!("k{key} = 1, ")))),
            String::new(),
            "more than 10000 members",
        ),
        ("[".repeat(1000) + &"]".repeat(1000), String::new(), "not valid HCL"),
    ] {
        let error = evaluate(&expression, &beside).unwrap_err();
        assert!(
            error.message.contains(limit) && error.span.line > 0,
            "{beside:.60}{expression:.60}: {error}"
        );
    }
}

#[test]
fn a_module_that_calls_itself_is_refused() {
    let text = "module \"again\" { source = \"./\" }\nresource \"azurerm_monitor_autoscale_setting\" \"a\" {}";
    let error = Files::of(text).read(&[]).unwrap_err();
    assert!(error.message.contains("modules call each other"), "{error}");
}

#[test]
fn a_local_that_depends_on_itself_is_a_mistake() {
    let value = evaluate("local.a", "locals {\n a = local.b\n b = [local.a]\n}").unwrap();
    assert!(value.unknown().unwrap().gap.to_string().contains("depends on itself"));
}
