//! Reading, listing and writing stored resources.

use autobus_arm::ResourceId;
use autobus_control::{ErrorKind, Kind, Listing, Page, Resource, hide_webhooks};
use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use super::Call;
use super::filter::Filter;
use crate::access::Role;
use crate::api::error::{Error, Result};
use crate::api::request::SKIP_TOKEN;

/// The most resources on one page.
const PAGE: u32 = 500;

pub(super) async fn get(call: &Call<'_>, kind: Kind, id: &ResourceId) -> Result<Value> {
    Ok(show(call, kind, vec![call.control.get(id).await?]).await?.swap_remove(0))
}

/// Resources of one kind and one list, as this caller may see them.
async fn show(call: &Call<'_>, kind: Kind, mut resources: Vec<Resource>) -> Result<Vec<Value>> {
    if kind.holds_messages() {
        call.control.add_counts(&mut resources).await?;
    }
    let mut bodies: Vec<_> = resources.into_iter().map(|resource| resource.body).collect();
    for body in bodies.iter_mut().filter(|_| call.role < Role::Owner) {
        match kind {
            Kind::Setting => hide_webhooks(body),
            // A webhook's URL can go in as a parameter, and a key can come out as an output.
            Kind::Deployment => {
                body["properties"]["parameters"] = json!({});
                body["properties"]["outputs"] = json!({});
            }
            _ => {}
        }
    }
    Ok(bodies)
}

pub(super) async fn put(
    call: &Call<'_>,
    kind: Kind,
    id: &ResourceId,
    body: Value,
) -> Result<Response> {
    let written = call.control.put(id, body, None).await?;
    // Clients take a 201 for a queue or a rule as an error.
    let created =
        written.before.is_none() && matches!(kind, Kind::Group | Kind::Namespace | Kind::Setting);
    let status = if created { StatusCode::CREATED } else { StatusCode::OK };
    Ok((status, Json(written.resource.body)).into_response())
}

pub(super) async fn delete(call: &Call<'_>, kind: Kind, id: &ResourceId) -> Result<StatusCode> {
    if kind == Kind::Group {
        // Of all kinds, only a group is missed when it is not there.
        call.control.get(id).await?;
    }
    let existed = call.control.delete(id).await?;
    Ok(if existed && kind != Kind::Deployment { StatusCode::OK } else { StatusCode::NO_CONTENT })
}

pub(super) async fn list(call: &Call<'_>, kind: Kind, scope: &ResourceId) -> Result<Value> {
    let filter = Filter::of(&call.address, &["tagName", "tagValue", "provisioningState"])?;
    let Page { mut resources, next } = page(call, &[kind], scope).await?;
    resources.retain(|Resource { body, .. }| {
        let state = body["properties"]["provisioningState"].as_str().unwrap_or_default();
        has_tag(&filter, body) && filter.admits("provisioningState", state)
    });
    Ok(call.page(show(call, kind, resources).await?, next))
}

/// The top-level resources of every type, without their properties.
pub(super) async fn summaries(call: &Call<'_>, scope: &ResourceId) -> Result<Value> {
    let fields = ["resourceGroup", "resourceType", "name", "location", "tagName", "tagValue"];
    let filter = Filter::of(&call.address, &fields)?;
    let page = page(call, &[Kind::Namespace, Kind::Setting], scope).await?;
    let wanted = |Resource { id, body, .. }: &Resource| {
        let location = body["location"].as_str().unwrap_or_default();
        filter.admits("resourceGroup", id.resource_group().unwrap_or_default())
            && filter.admits("resourceType", &id.resource_type())
            && filter.admits("name", id.name())
            && (filter.admits("location", location)
                || filter.admits("location", &location.replace(' ', "")))
            && has_tag(&filter, body)
    };
    let summary = |Resource { mut body, .. }| {
        body.as_object_mut().map(|members| members.shift_remove("properties"));
        body["provisioningState"] = "Succeeded".into();
        body
    };
    Ok(call.page(page.resources.into_iter().filter(wanted).map(summary).collect(), page.next))
}

fn has_tag(filter: &Filter, body: &Value) -> bool {
    let mut tags = body["tags"].as_object().into_iter().flatten();
    filter.values("tagName", "eq").next().is_none()
        || tags.any(|(name, value)| {
            filter.admits("tagName", name)
                && filter.admits("tagValue", value.as_str().unwrap_or_default())
        })
}

async fn page(call: &Call<'_>, kinds: &[Kind], scope: &ResourceId) -> Result<Page> {
    let limit = call.address.parsed("$top")?.unwrap_or(PAGE).clamp(1, PAGE);
    let mut after = call.address.parameter(SKIP_TOKEN);
    // Service Bus's own way to page. The next link keeps it, by when the token has taken over.
    if let Some(limit) = call.address.parsed("$skip")?.filter(|&skip| skip > 0 && after.is_none()) {
        after = call.control.list(Listing { kinds, scope, after: None, limit }).await?.next;
        if after.is_none() {
            return Ok(Page { resources: Vec::new(), next: None });
        }
    }
    Ok(call.control.list(Listing { kinds, scope, after: after.as_deref(), limit }).await?)
}

/// A namespace's network rules, which Terraform always reads. Until some are written, it allows all.
pub(super) async fn network_rules(call: &Call<'_>, namespace: &ResourceId) -> Result<Value> {
    if Kind::of(namespace)? != Kind::Namespace {
        return Err(Error::no_route());
    }
    let namespace = call.control.get(namespace).await?;
    let id = Kind::NetworkRules.id(&namespace.id, "default");
    match call.control.get(&id).await {
        Err(error) if error.kind == ErrorKind::NotFound => {}
        stored => return Ok(stored?.body),
    }
    Ok(json!({
        "id": id,
        "name": "default",
        "type": Kind::NetworkRules.resource_type(),
        "properties": {
            "defaultAction": "Allow",
            "publicNetworkAccess": namespace.body["properties"]["publicNetworkAccess"],
            "trustedServiceAccessEnabled": false,
            "ipRules": [],
            "virtualNetworkRules": [],
        },
    }))
}
