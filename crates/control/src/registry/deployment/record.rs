//! The record that a deployment leaves: its parameters, its resources and its outputs.

use std::cell::RefCell;
use std::collections::HashMap;

use autobus_arm::json::Lookup;
use autobus_arm::template::{self, Arguments, Parameter, Request, Template};
use autobus_arm::{ResourceId, duration};
use jiff::Timestamp;
use serde_json::{Map, Value, json};

use super::change::ResourceChange;
use super::plan::Plan;
use crate::error::Result;
use crate::model::ChangeType;
use crate::registry::authorization::Keys;
use crate::registry::kind::{Kind, namespace_of};
use crate::registry::subscription::Subscription;
use crate::store::{Edit, Filter};

/// The most records in a resource group, as on Azure. The oldest make room.
const MAX_RECORDS: usize = 800;

/// The record, less its outputs.
pub(super) fn describe(plan: &Plan<'_>, changes: &[ResourceChange]) -> Value {
    let (id, started) = (&plan.record, plan.scope.now.unwrap_or_else(Timestamp::now));
    let declared = plan.template.as_ref().map(Template::parameters).unwrap_or_default();
    let deployed = changes.iter().filter(|change| change.change_type != ChangeType::Ignore);
    let resources: Vec<_> = deployed.map(|change| json!({"id": change.resource_id})).collect();
    json!({
        "id": id,
        "name": id.name(),
        "type": Kind::Deployment.resource_type(),
        "properties": {
            "provisioningState": "Succeeded",
            "mode": "Incremental",
            "timestamp": format!("{started:.6}"),
            "duration": duration::format(Timestamp::now().duration_since(started).abs()),
            "correlationId": uuid::Uuid::new_v4(),
            "parameters": parameters(declared, &plan.deployment.arguments),
            "outputResources": resources,
        },
    })
}

/// Each parameter with its type and, unless it is secure or left to an expression, its value.
fn parameters(declared: Vec<Parameter>, arguments: &Arguments) -> Value {
    let given = arguments.to_json();
    let entry = |parameter: Parameter| {
        let is_literal =
            |default: &Value| !default.as_str().is_some_and(|text| text.starts_with('['));
        let value = given.member(&parameter.name).and_then(|entry| entry.member("value")).cloned();
        let mut entry = json!({"type": parameter.kind.to_string()});
        if let Some(value) =
            value.or(parameter.default.filter(is_literal)).filter(|_| !parameter.kind.is_secure())
        {
            entry["value"] = value;
        }
        (parameter.name, entry)
    };
    declared.into_iter().map(entry).collect()
}

pub(super) async fn store(edit: &mut Edit, id: &ResourceId, record: &Value) -> Result<()> {
    if edit.resource(id).await?.is_none() {
        let (resource_type, group) = (Some(Kind::Deployment.resource_type()), id.parent());
        let mut records = edit
            .resources(Filter { resource_type, within: group.as_ref(), ..Filter::default() })
            .await?;
        records.sort_by_key(|record| std::cmp::Reverse(record.revision));
        for old in records.iter().skip(MAX_RECORDS - 1) {
            edit.remove(&old.id).await?;
        }
    }
    Ok(edit.put(id, record, &Value::Null).await?)
}

/// A template's outputs, or what is wrong with them, given the resources as they are in `edit`.
///
/// The evaluator cannot wait for the store, so it runs again once what it asked for has been read.
pub(super) async fn outputs(
    subscription: &Subscription,
    edit: &mut Edit,
    plan: &Plan<'_>,
) -> Result<Result<Map<String, Value>, template::Error>> {
    /// One answer can lead to another question, but real templates stop at two or three.
    const MAX_ROUNDS: usize = 8;
    let Some(template) = &plan.template else { return Ok(Ok(Map::new())) };
    let mut answers: HashMap<(ResourceId, Option<String>), Option<Value>> = HashMap::new();
    let mut rounds = 0;
    loop {
        let (outputs, asked) = {
            let asked = RefCell::new(Vec::new());
            let outputs = template.outputs(&plan.deployment.arguments, &plan.scope, &|request| {
                let question = match request {
                    Request::Resource(id) => (id.clone(), None),
                    Request::Action(id, action) => (id.clone(), Some(action.to_lowercase())),
                };
                answers.get(&question).cloned().unwrap_or_else(|| {
                    asked.borrow_mut().push(question);
                    None
                })
            });
            (outputs, asked.into_inner())
        };
        rounds += 1;
        if asked.is_empty() || rounds == MAX_ROUNDS {
            return Ok(outputs);
        }
        for (id, action) in asked {
            let answer = match (edit.resource(&id).await?, action.as_deref()) {
                (Some(stored), None) => Some(stored.body),
                (Some(stored), Some("listkeys")) => {
                    let target = match namespace_of(&id) {
                        Some(namespace) => edit.target(&namespace).await?,
                        None => None,
                    };
                    Keys::of(
                        &stored,
                        &subscription.options.broker,
                        target.map_or(0, |target| target.port),
                    )
                    .ok()
                    .map(|keys| json!(keys))
                }
                _ => None,
            };
            answers.insert((id, action), answer);
        }
    }
}
