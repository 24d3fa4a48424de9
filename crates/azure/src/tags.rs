//! Finds namespaces by a tag.

use std::collections::HashMap;

use autobus_arm::ResourceId;
use serde::Deserialize;

use crate::client::{Azure, Read};
use crate::failure::Failure;
use crate::namespaces::API_VERSION;

#[derive(Deserialize)]
struct Tagged {
    id: ResourceId,
    sku: Option<Sku>,
    tags: Option<HashMap<String, String>>,
}

#[derive(Deserialize)]
struct Sku {
    name: String,
}

impl Azure {
    /// The Premium namespaces in a subscription that have the tag `name`, with `value` if one is
    /// given. Both are matched in any letter case.
    pub async fn tagged(
        &self,
        subscription: &ResourceId,
        name: &str,
        value: Option<&str>,
    ) -> Result<Vec<ResourceId>, Failure> {
        let read = Read {
            id: Some(subscription),
            under: "providers/Microsoft.ServiceBus/namespaces",
            api_version: API_VERSION,
            query: &[],
            is_bulky: false,
        };
        let is_wanted = |(own_name, own_value): (&String, &String)| {
            own_name.eq_ignore_ascii_case(name)
                && value.is_none_or(|value| own_value.eq_ignore_ascii_case(value))
        };
        let mut all = self.list::<Tagged>(read).await?;
        all.retain(|each| {
            each.sku.as_ref().is_some_and(|sku| sku.name.eq_ignore_ascii_case("Premium"))
        });
        all.retain(|each| each.tags.iter().flatten().any(is_wanted));
        Ok(all.into_iter().map(|each| each.id).collect())
    }
}
