//! Public templates, deployed whole.

use std::fs;

use autobus_arm::template::{Arguments, ErrorKind, Parameter, ParameterType, Template};
use serde_json::{Value, json};

use crate::scope;

fn stand_in(parameter: &Parameter) -> Option<Value> {
    parameter.allowed.first().cloned().or(match parameter.kind {
        ParameterType::String | ParameterType::SecureString => Some(json!(parameter.name)),
        ParameterType::Int => Some(json!(2)),
        ParameterType::Bool => Some(json!(true)),
        ParameterType::Array | ParameterType::Object | ParameterType::SecureObject => None,
    })
}

#[test]
#[ignore = "second tier: needs ../shared"]
fn public_templates_expand_with_no_wrong_expression() {
    let mut faults = Vec::new();
    let mut expanded = 0;
    for entry in
        fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../../shared/corpus")).unwrap()
    {
        let path = entry.unwrap().path();
        let Ok(template) = Template::parse(&fs::read_to_string(&path).unwrap()) else { continue };
        let required = template.parameters().into_iter().filter(|parameter| parameter.required);
        let values =
            required.map(|parameter| Some((parameter.name.clone(), stand_in(&parameter)?)));
        let Some(values) = values.collect::<Option<Value>>() else { continue };
        let errors = match template.expand(&Arguments::from_json(&values), &scope()) {
            Ok(resources) => {
                resources.iter().filter_map(|resource| resource.body().err()).collect()
            }
            // The stand-in does not suit its parameter.
            Err(error) if error.kind == ErrorKind::Argument => continue,
            Err(error) => vec![error],
        };
        let wrong = errors
            .iter()
            .filter(|error| !error.message.ends_with("known only once resources are deployed"));
        faults
            .extend(wrong.map(|error| format!("{}: {error}", path.file_name().unwrap().display())));
        expanded += 1;
    }
    // That template really does leave the network's name out of a subnet's id.
    faults.retain(|fault| !fault.starts_with("arm-vmss-iis-two-tier.json: line 23"));
    assert!(faults.is_empty() && expanded >= 30, "{expanded} {faults:#?}");
}
