//! No input panics. Seeded; set `PROPTEST_CASES` for a longer run.

use autobus_arm::template::Arguments;
use autobus_arm::{ResourceId, autoscale, duration, json};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::{evaluate, functions, settings};

fn value() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        (-2..70).prop_map(Value::from),
        any::<String>().prop_map(Value::from),
        select(
            &[
                "",
                "PT0S",
                "P9999999D",
                "9999-12-31T23:59:59-23:00",
                "-009999-01-01",
                "[x()]",
                "1e308"
            ][..]
        )
        .prop_map(Value::from),
    ];
    leaf.prop_recursive(3, 12, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec(("\\PC{0,3}", inner), 0..4).prop_map(Value::from_iter),
        ]
    })
}

/// Calls of real functions with arguments of any kind and number.
fn expression() -> impl Strategy<Value = String> {
    let calls = functions::examples().flat_map(|(expression, _)| expression.split_inclusive('('));
    let names = calls.filter_map(|call| call.strip_suffix('(')?.rsplit(' ').next());
    let names: Vec<_> = names
        .chain(["reference", "references", "listKeys", "copyIndex", "parameters", "resourceInfo"])
        .collect();
    let literal = select(
        &[
            "0",
            "1",
            "-1",
            "9223372036854775807",
            "-9223372036854775808",
            "''",
            "'a'",
            "'é/İ'",
            "'A.B/c'",
            "'{0:N9}{0,-3:é}'",
            "'9999-12-31T23:59:59Z'",
            "'P9999Y'",
            "'//'",
            "null()",
            "true()",
            "json('1e308')",
            "variables('dogs')",
            "variables('one')",
            "deployer()",
            "lambda('a', lambdaVariables('a'))",
            "lambda('a', 'b', true())",
        ][..],
    );
    literal.prop_map(str::to_owned).prop_recursive(3, 12, 4, move |inner| {
        prop_oneof![
            5 => (select(names.clone()), prop::collection::vec(inner.clone(), 0..4))
                .prop_map(|(name, arguments)| format!("{name}({})", arguments.join(","))),
            1 => (inner.clone(), inner).prop_map(|(value, key)| format!("{value}[{key}]")),
        ]
    })
}

/// The JSON pointer of every value in a document.
fn pointers(value: &Value) -> Vec<String> {
    let elements = value
        .as_array()
        .into_iter()
        .flatten()
        .enumerate()
        .map(|(index, inner)| (index.to_string(), inner));
    let members = value.as_object().into_iter().flatten().map(|(key, inner)| (key.clone(), inner));
    let below = elements.chain(members).flat_map(|(key, inner)| {
        pointers(inner).into_iter().map(move |rest| format!("/{key}{rest}"))
    });
    below.chain([String::new()]).collect()
}

#[test]
fn found_an_unknown_inside_a_computed_array_has_a_place() {
    assert!(evaluate("createArray(deployer())").unwrap_err().span.line > 0);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn strict_json_reads_as_serde_reads_it(value in value()) {
        prop_assert_eq!(json::parse_value(&format!("{value:#}")), Ok(value));
    }

    #[test]
    fn a_json_error_lies_within_the_text(text in r#"([\[\]{},:"'\\/*u\r\n é0-9-]|null|\\ud83d|\u{feff}){0,24}"#) {
        let span = json::parse(&text).map_or_else(|error| error.span, |node| node.span);
        prop_assert!(text.get(span.range()).is_some() && span.line > 0);
    }

    #[test]
    fn durations_come_back_the_same(text in "P([0-9]{1,20}[YMWD.]){0,2}(T([0-9.]{1,12}[HMS]){0,3})?|[0-9.:é]{0,12}") {
        if let Ok(period) = duration::parse(&text) {
            prop_assert_eq!(duration::parse(&duration::format(period)), Ok(period));
        }
    }

    #[test]
    fn an_id_lies_within_its_parent(text in "/subscriptions/s(/(providers|resourceGroups|İ|x|)){0,8}") {
        if let Some((id, parent)) = text.parse::<ResourceId>().ok().and_then(|id| Some((id.clone(), id.parent()?))) {
            prop_assert!(id.is_within(&parent) && id != parent);
        }
    }

    #[test]
    fn any_expression_has_a_value_or_a_placed_error(expression in expression(), cut in any::<Index>()) {
        let start = &expression[..expression.floor_char_boundary(cut.index(expression.len()))];
        for expression in [&expression, start] {
            prop_assert!(evaluate(expression).err().is_none_or(|error| error.span.line > 0));
        }
    }

    #[test]
    fn a_damaged_template_gives_whole_settings_or_placed_errors(place in any::<Index>(), damage in value()) {
        let setting = json!({
            "type": "Microsoft.Insights/autoscaleSettings",
            "name": "[parameters('p')]",
            "copy": {"name": "c", "count": 1},
            "condition": true,
            "dependsOn": ["c"],
            "properties": settings::properties(),
        });
        let mut template = json!({"parameters": {"p": {"type": "string", "defaultValue": "s"}}, "resources": [setting]});
        *template.pointer_mut(place.get::<String>(&pointers(&template))).unwrap() = damage;
        for found in autoscale::find(&template.to_string(), &Arguments::default()).unwrap_or_default().settings {
            prop_assert!(found.to_json().is_object());
            match found.draft.finish() {
                Ok(parsed) => prop_assert_eq!((parsed.setting.profiles.len(), parsed.setting.rules().count()), found.draft.counts()),
                Err(error) => prop_assert!(error.span.line > 0),
            }
        }
    }
}
