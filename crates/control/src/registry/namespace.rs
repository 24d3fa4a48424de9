//! Local Service Bus namespaces.

use autobus_arm::ResourceId;
use autobus_arm::documents::NamespaceDocument;
use autobus_engine::{Ladder, Units};
use serde_json::{Value, json};

use super::draft::Draft;
use super::kind::Kind;
use super::members::Members;
use super::quota;
use crate::error::{Error, Result};
use crate::store::{Edit, Filter, Store, Stored};

/// Each is a process, so a slip in a template's `copy` must not start hundreds.
const MAX_NAMESPACES: usize = 100;

pub(super) async fn draft(edit: &mut Edit, draft: &mut Draft) -> Result<()> {
    if draft.stored.is_none() {
        check_new(edit, &draft.id).await?;
    }
    let stored = draft.stored.as_ref().map(|stored| NamespaceDocument::read(stored.body.clone()));
    let properties = &mut draft.properties;

    // Older API versions cannot state the partitions, so leaving them out must not mean one.
    let before = stored.as_ref().map(|stored| u32::from(stored.partitions()));
    let partitions = properties.count("premiumMessagingPartitions", before.unwrap_or(1), 1..=4)?;
    if partitions == 3 {
        return Err(properties.wrong("premiumMessagingPartitions", "must be 1, 2 or 4, not 3"));
    }
    if let Some(before) = before.filter(|&before| before != partitions) {
        let problem = format!("is fixed when a namespace is made, and this one has {before}");
        return Err(properties.wrong("premiumMessagingPartitions", problem));
    }
    properties.flag("disableLocalAuth", false)?;
    properties.flag("zoneRedundant", false)?;
    properties.word("minimumTlsVersion", &["1.2", "1.0", "1.1", "1.3"])?;
    properties.word("publicNetworkAccess", &["Enabled", "Disabled", "SecuredByPerimeter"])?;
    properties.set("provisioningState", "Succeeded");
    properties.set("status", "Active");
    let name = draft.id.name().to_lowercase();
    properties.set("metricId", format!("{}:{name}", draft.id.subscription()));
    // Never Azure's host of that name, which may be someone's production namespace.
    properties.set("serviceBusEndpoint", format!("https://{name}.servicebus.localhost:443/"));

    let current = stored.map_or(partitions, |stored| stored.units().0);
    let sku = sku(draft.given.object("sku")?, current, partitions)?;
    if let Some(units) = sku["capacity"].as_u64().filter(|&units| units < current.into()) {
        quota::check_scale_in(edit, &draft.id, Units(units as u32)).await?;
    }
    draft.body.insert("sku".to_owned(), sku);
    draft.keep(&["identity"]);
    if name.len() < 6 {
        draft
            .notes
            .push("Azure would refuse a namespace name of fewer than 6 characters".to_owned());
    }
    Ok(())
}

/// Reads the SKU. A capacity that is not stated stays at `current`, where autoscale has put it.
fn sku(mut sku: Members, current: u32, partitions: u32) -> Result<Value> {
    // Azure makes a Standard namespace when no SKU is named.
    let name = sku.text("name")?.unwrap_or_else(|| "Standard".to_owned());
    for (key, tier) in [("name", Some(name)), ("tier", sku.text("tier")?)] {
        if let Some(tier) = tier.filter(|tier| !tier.eq_ignore_ascii_case("Premium")) {
            let message =
                format!("the {tier} tier has no messaging units; `sku.{key}` must be Premium");
            return Err(Error::invalid("InvalidSku", message).at(format!("sku.{key}")));
        }
    }
    let ladder = Ladder::ServiceBus { partitions: partitions as u8 };
    match sku.count("capacity", current, 1..=u32::MAX) {
        Ok(units) if ladder.allows(Units(units)) => {
            Ok(json!({"name": "Premium", "tier": "Premium", "capacity": units}))
        }
        _ => Err(sku.wrong("capacity", format!("must be {}", sizes(ladder)))),
    }
}

/// A namespace's sizes, in words.
pub(crate) fn sizes(ladder: Ladder) -> String {
    let [a, b, c, d, e] = ladder.sizes().unwrap_or_default();
    format!("{a}, {b}, {c}, {d} or {e} messaging units")
}

/// Checks that there is room for a new namespace, and that its name, which is its address, is free.
async fn check_new(edit: &mut Edit, id: &ResourceId) -> Result<()> {
    let others = all(edit).await?;
    if let Some(other) = others.iter().find(|other| other.id.name().eq_ignore_ascii_case(id.name()))
    {
        let group = other.id.resource_group().unwrap_or_default();
        let message =
            format!("there is a namespace `{}` already, in resource group `{group}`", id.name());
        return Err(Error::conflict("NamespaceUnavailable", message).at("name"));
    }
    if others.len() >= MAX_NAMESPACES {
        let message = format!("there are {MAX_NAMESPACES} local namespaces, which is the limit");
        return Err(Error::conflict("QuotaExceeded", message));
    }
    Ok(())
}

/// The local namespace with this name, in whichever group.
pub(crate) async fn find(store: &Store, name: &str) -> Result<Option<ResourceId>> {
    let resource_type = Some(Kind::Namespace.resource_type());
    let all = store.resources(Filter { resource_type, ..Filter::default() }).await?;
    Ok(all.into_iter().map(|stored| stored.id).find(|id| id.name().eq_ignore_ascii_case(name)))
}

async fn all(edit: &mut Edit) -> Result<Vec<Stored>> {
    let resource_type = Some(Kind::Namespace.resource_type());
    Ok(edit.resources(Filter { resource_type, ..Filter::default() }).await?)
}
