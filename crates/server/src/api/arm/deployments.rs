//! Deployments. Each is over by the time it is answered, so there is nothing to poll.

use autobus_arm::ResourceId;
use autobus_arm::json::{self, Lookup, Node};
use autobus_arm::template::Arguments;
use autobus_control::{Deployed, Deployment, ResourceChange};
use axum::body::Body;
use axum::http::StatusCode;
use serde_json::{Value, json};

use super::Call;
use crate::api::error::{Error, Result};
use crate::api::request::{self, MAX_BODY_BYTES};

/// The member of a request, and of its reply, that holds what ARM has no shape for.
const EXTENSION: &str = "autobus";

/// What the `deploy` command shows. Losses come first among the notes.
fn extension(changes: &[ResourceChange], notes: Vec<String>) -> Value {
    let notes: Vec<_> = changes.iter().flat_map(ResourceChange::losses).chain(notes).collect();
    json!({"changes": changes, "notes": notes})
}

pub(super) async fn create(call: &Call<'_>, id: &ResourceId, body: Body) -> Result<Value> {
    let (deployment, extended) = read(id, body).await?;
    let Deployed { changes, notes, mut record } = call.control.deploy(&deployment).await?;
    if extended {
        record[EXTENSION] = extension(&changes, notes);
    }
    Ok(record)
}

pub(super) async fn validate(call: &Call<'_>, id: &ResourceId, body: Body) -> Result<Value> {
    let mut record = call.control.what_if(&read(id, body).await?.0).await?.record;
    if let Some(properties) = record["properties"].as_object_mut() {
        // They would hold keys that are never made.
        properties.shift_remove("outputs");
        let resources = properties.shift_remove("outputResources");
        properties.insert("validatedResources".to_owned(), resources.into());
    }
    Ok(record)
}

pub(super) async fn what_if(call: &Call<'_>, id: &ResourceId, body: Body) -> Result<Value> {
    let (deployment, extended) = read(id, body).await?;
    let Deployed { changes, notes, .. } = match call.control.what_if(&deployment).await {
        // On Azure the operation is accepted and then fails, and `az` crashes on anything else.
        Err(error) if !extended => {
            return Ok(
                json!({"status": "Failed", "error": {"code": error.code, "message": error.message}}),
            );
        }
        outcome => outcome?,
    };
    let mut reply = json!({"status": "Succeeded", "properties": {"changes": changes}});
    if extended {
        reply[EXTENSION] = extension(&changes, notes);
    }
    Ok(reply)
}

/// One finished operation for each resource that a deployment wrote.
pub(super) async fn operations(call: &Call<'_>, id: &ResourceId) -> Result<Value> {
    let record = call.control.get(id).await?;
    let properties = &record.body["properties"];
    let resources = properties["outputResources"].as_array().into_iter().flatten();
    let resources = resources.filter_map(|resource| resource["id"].as_str()?.parse().ok());
    let operation = |(index, resource): (usize, ResourceId)| {
        json!({
            "id": record.id.child("operations", &index.to_string()),
            "operationId": index.to_string(),
            "properties": {
                "provisioningOperation": "Create",
                "provisioningState": "Succeeded",
                "statusCode": "OK",
                "timestamp": properties["timestamp"],
                "targetResource": {"id": resource, "resourceName": resource.name(), "resourceType": resource.resource_type()},
            },
        })
    };
    Ok(call.page(resources.enumerate().map(operation).collect(), None))
}

/// The deployment in a request, and whether the request uses [`EXTENSION`].
async fn read(id: &ResourceId, body: Body) -> Result<(Deployment, bool)> {
    let text = request::text(body, MAX_BODY_BYTES).await?;
    let request = json::parse(&text).map_err(Error::content)?;
    let refuse = |message| Err(Error::new(StatusCode::BAD_REQUEST, "InvalidDeployment", message));
    let Some(group) = id.resource_group() else {
        return refuse("deploy to a resource group; a subscription takes no deployments here");
    };
    let mode = request.at("properties.mode").and_then(Node::as_str);
    if mode.is_some_and(|mode| !mode.eq_ignore_ascii_case("Incremental")) {
        return refuse(
            "only the Incremental mode is offered: Complete deletes queues, and their messages, unasked",
        );
    }
    if request.at("properties.templateLink").or(request.at("properties.parametersLink")).is_some() {
        return refuse("links are not followed; send the template and its parameters themselves");
    }
    let Some(template) = request.at("properties.template") else {
        return refuse("`properties.template` is required");
    };
    let options =
        request.member(EXTENSION).map(|options| serde_json::from_value(options.to_value()));
    let options = options.transpose().map_err(Error::content)?;
    let extended = options.is_some();
    let parameters = request.at("properties.parameters").map(Node::to_value);
    let deployment = Deployment {
        group: group.to_owned(),
        name: id.name().to_owned(),
        // `az` splices the file in as written and `autobus deploy` sends it as a string, so either
        // way the lines that an error names are the user's own.
        text: template.as_str().unwrap_or_else(|| template.raw(&text)).to_owned(),
        arguments: parameters.as_ref().map(Arguments::from_json).unwrap_or_default(),
        options: options.unwrap_or_default(),
    };
    Ok((deployment, extended))
}
