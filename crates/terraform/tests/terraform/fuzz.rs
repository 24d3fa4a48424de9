//! No input panics. The seed is fixed; `PROPTEST_CASES` and `PROPTEST_RNG_SEED` go further.

use autobus_arm::json::Node;
use autobus_terraform::{FileFormat, export, read_plan};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::{Files, module_with, modules, plans};

const CASE: &str = include_str!("../../../../tests/offline/fixtures/terraform/service-bus/main.tf");
const VARIABLES: &str =
    include_str!("../../../../tests/offline/fixtures/terraform/service-bus/variables.tf");

const BESIDE: &str = r#"
variable "open" {}
variable "blank" { default = null }
locals { it = { a = [1, "b"], b = { c = null } } }
resource "azurerm_servicebus_namespace" "some" { for_each = var.open }
resource "azurerm_servicebus_queue" "two" { count = 2 }
module "inner" { source = "./inner" }
"#;

const LEAVES: &str = r#"0 1 2 -1 1.5 1e300 -9223372036854775808 18446744073709551615 true false null "" "a" "é" "3" "/(a*)/"
    "%s%[9]d%" "%-09.200f" "%[" "(" [] {} var.open var.blank local.it local.it.a local.absent each.key it key module.inner
    azurerm_servicebus_namespace.some azurerm_servicebus_queue.two azurerm_servicebus_queue.two[0].id data.a.b path.module"#;

const FUNCTIONS: &str = "abs alltrue anytrue basename can ceil chomp chunklist coalesce coalescelist compact concat contains
    distinct element endswith flatten floor format formatlist index join jsondecode jsonencode keys length list log lookup
    lower map max merge min one parseint pow range regex regexall replace reverse setintersection setproduct setsubtract
    setunion signum slice sort split startswith strcontains strrev substr sum title tobool tolist tomap tonumber toset
    tostring trim trimprefix trimspace trimsuffix try upper values zipmap unheard";

const FORMS: &[&str] = &[
    "(A + B)",
    "(A / B)",
    "(A % B)",
    "(A == B)",
    "(A < B)",
    "(A && B)",
    "(A || !B)",
    "(-A)",
    "(A ? B : C)",
    "[A, B, C]",
    "{ a = A, (B) = C }",
    "(A)[B]",
    "(A).a",
    "(A).id",
    "(A)[*].id",
    "(A).*.a[B]",
    "\"x${A}${~B}\"",
    "\"%{ if A }${B}%{ else }c%{ endif ~}\"",
    "\"%{ for key, it in A }${B}%{ endfor }\"",
    "[for key, it in A : B if C]",
    "{ for it in A : B => C... }",
    "{ for key, it in A : key => B }",
];

fn expression() -> impl Strategy<Value = String> {
    let words = |text: &'static str| select(Vec::from_iter(text.split_whitespace()));
    words(LEAVES).prop_map(str::to_owned).prop_recursive(4, 32, 3, move |inner| {
        let call = (
            words(FUNCTIONS),
            prop::collection::vec(inner.clone(), 1..4),
            select(&["", "", "", " ..."][..]),
        )
            .prop_map(|(name, arguments, dots)| format!("{name}({}{dots})", arguments.join(", ")));
        let form =
            (select(FORMS), [inner.clone(), inner.clone(), inner]).prop_map(|(form, parts)| {
                let part = |letter: char| {
                    "ABC".find(letter).map_or(letter.to_string(), |index| parts[index].clone())
                };
                form.chars().map(part).collect()
            });
        prop_oneof![call, form]
    })
}

/// Reads a module and writes what it finds. Every error has a place in the files.
fn exercise(main: &str) {
    let files = Files::new(&[
        ("main.tf", main),
        ("variables.tf", VARIABLES),
        ("inner/main.tf", "output \"a\" { value = 1 }"),
    ]);
    let reading = match files.read(&[]) {
        Ok(reading) => reading,
        Err(error) => {
            return assert!(error.span.line > 0 && files.place(error.span).contains(".tf:"));
        }
    };
    for (found, origin) in reading.survey.settings.iter().zip(&reading.origins) {
        for problem in &found.draft.problems {
            assert!(
                problem.span.line > 0 && files.place(problem.span).contains(".tf:"),
                "{problem}"
            );
        }
        let Ok(parsed) = found.draft.finish_for_replay() else { continue };
        for format in FileFormat::ALL {
            if let (Ok(text), FileFormat::Terraform) =
                (export(&found.revised(&parsed.setting), format, Some(origin)), format)
            {
                assert!(Files::of(&text).read(&[]).is_ok(), "{text}");
            }
        }
    }
}

fn pointers(value: &Value) -> Vec<String> {
    let children: Vec<_> = match value {
        Value::Array(elements) => {
            elements.iter().enumerate().map(|(index, it)| (index.to_string(), it)).collect()
        }
        Value::Object(members) => members.iter().map(|(key, it)| (key.clone(), it)).collect(),
        _ => Vec::new(),
    };
    let below =
        |(step, child)| pointers(child).into_iter().map(move |rest| format!("/{step}{rest}"));
    children.into_iter().flat_map(below).chain([String::new()]).collect()
}

fn config() -> ProptestConfig {
    let config = ProptestConfig { failure_persistence: None, ..ProptestConfig::default() };
    let rng_seed =
        if config.rng_seed == RngSeed::Random { RngSeed::Fixed(17) } else { config.rng_seed };
    ProptestConfig { rng_seed, ..config }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn any_expression_has_a_value_or_a_placed_error(expression in expression()) {
        exercise(&module_with(&expression, BESIDE));
    }

    #[test]
    fn any_expression_can_stand_for_any_argument(line in any::<Index>(), expression in expression()) {
        let text = [CASE, modules::AZAPI].concat();
        let arguments = Vec::from_iter(text.lines().filter(|line| line.contains(" = ") && !line.ends_with('{')));
        let line = *line.get(&arguments);
        let name = line.split(" = ").next().unwrap();
        exercise(&(text.replacen(line, &format!("{name} = {expression}"), 1) + BESIDE));
    }

    #[test]
    fn a_damaged_file_is_read_or_refused(start in any::<Index>(), length in 0..20_usize, damage in r#"[\]\[{}()"$%~=.,:#<*\n\r\\ aé1-]{0,4}"#) {
        let start = start.index(CASE.len());
        exercise(&[&CASE[..start], &damage, &CASE[CASE.len().min(start + length)..]].concat());
    }

    #[test]
    fn a_damaged_plan_is_read(place in any::<Index>(), damage in select(vec![json!(null), json!(true), json!([]), json!({}), json!("module.é[\"]."), json!("var.target"), json!(-1)])) {
        let mut plan = plans::plan();
        *plan.pointer_mut(place.get::<String>(&pointers(&plan))).unwrap() = damage;
        prop_assert!(read_plan(&Node::from(&plan), None).settings.len() <= 2);
    }
}
