//! The one tenant, its one subscription, and the resource providers in it.

use autobus_arm::ResourceId;
use autobus_control::{Control, Kind};
use axum::http::StatusCode;
use serde_json::{Value, json};

use crate::api::error::{Error, Result};

/// Each provider, with the API versions that it lists. Any other version is answered alike.
const PROVIDERS: [(&str, [&str; 2]); 3] = [
    ("Microsoft.Insights", ["2022-10-01", "2021-05-01-preview"]),
    ("Microsoft.Resources", ["2025-04-01", "2024-11-01"]),
    ("Microsoft.ServiceBus", ["2024-01-01", "2021-11-01"]),
];

pub(super) fn tenant(control: &Control) -> Value {
    let tenant = control.tenant_id();
    json!({"id": format!("/tenants/{tenant}"), "tenantId": tenant, "displayName": "autobus"})
}

pub(super) fn own(control: &Control) -> Value {
    json!({
        "id": ResourceId::of_subscription(control.subscription_id()),
        "subscriptionId": control.subscription_id(),
        "tenantId": control.tenant_id(),
        "displayName": "autobus",
        "state": "Enabled",
    })
}

pub(super) fn providers(subscription: &ResourceId) -> Vec<Value> {
    let describe = |(name, versions): (&str, [&str; 2])| {
        let types = Kind::ALL
            .iter()
            .filter_map(|kind| kind.resource_type().strip_prefix(name)?.strip_prefix('/'));
        let types: Vec<_> = types
            .map(|kind| json!({"resourceType": kind, "apiVersions": versions, "locations": []}))
            .collect();
        json!({
            "id": format!("{subscription}/providers/{name}"),
            "namespace": name,
            "registrationState": "Registered",
            "registrationPolicy": "RegistrationFree",
            "resourceTypes": types,
        })
    };
    PROVIDERS.map(describe).into()
}

pub(super) fn provider(subscription: &ResourceId, name: &str) -> Result<Value> {
    let index = PROVIDERS.iter().position(|(known, _)| known.eq_ignore_ascii_case(name));
    index.map(|index| providers(subscription).swap_remove(index)).ok_or_else(|| {
        let message = format!("the resource provider `{name}` is not hosted here");
        Error::new(StatusCode::NOT_FOUND, "InvalidResourceNamespace", message)
    })
}
