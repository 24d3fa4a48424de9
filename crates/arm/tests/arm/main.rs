//! Templates and settings, through the crate's public face.

mod corpus;
mod functions;
mod fuzz;
mod limits;
mod settings;
mod templates;

use autobus_arm::template::{Arguments, Error, Resource, Scope, Template};
use serde_json::{Value, json};

const NAMESPACE: &str =
    "/subscriptions/sub/resourceGroups/shop/providers/Microsoft.ServiceBus/namespaces/orders";

fn scope() -> Scope {
    Scope {
        subscription: "sub".to_owned(),
        tenant: "tenant".to_owned(),
        group: "shop".to_owned(),
        location: "westeurope".to_owned(),
        deployment: "main".to_owned(),
        now: "2030-01-31T09:05:00Z".parse().ok(),
    }
}

/// Expands a template that is laid out with one value to a line.
fn expand(template: &Value, arguments: &Value) -> Result<Vec<Resource>, Error> {
    Template::parse(&format!("{template:#}"))?.expand(&Arguments::from_json(arguments), &scope())
}

/// The value of an expression in a template with these variables.
fn evaluate_with(variables: Value, expression: &str) -> Result<Value, Error> {
    let resource = json!({"type": "A.B/c", "name": "n", "value": format!("[{expression}]")});
    let resources = expand(&json!({"variables": variables, "resources": [resource]}), &json!({}))?;
    Ok(resources[0].body()?["value"].take())
}

fn evaluate(expression: &str) -> Result<Value, Error> {
    let variables = json!({
        "dogs": [{"name": "Evie", "age": 5}, {"name": "Casper", "age": 3}, {"name": "Indy", "age": 3}],
        "one": {"a": 1, "inner": {"x": 1}, "list": [1]},
        "two": {"A": 2, "b": null, "inner": {"y": 2}, "list": [2]},
    });
    evaluate_with(variables, expression)
}
