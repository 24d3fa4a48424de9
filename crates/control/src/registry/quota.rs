//! Each messaging unit holds 1,000 queues and topics, as on Azure.

use autobus_arm::ResourceId;
use autobus_arm::documents::NamespaceDocument;
use autobus_azure::floor_for;
use autobus_engine::Units;

use super::kind::Kind;
use crate::error::{Error, Result};
use crate::store::{Edit, Stored};

/// Refuses one more queue or topic in a namespace that has no room for it.
pub(super) async fn check_room(edit: &mut Edit, namespace: &Stored) -> Result<()> {
    let (count, units) = (
        entities(edit, &namespace.id).await?,
        NamespaceDocument::read(namespace.body.clone()).units(),
    );
    if floor_for(count + 1) <= units {
        return Ok(());
    }
    let message = format!(
        "`{}` has {count} queues and topics on {units:#}, and each unit holds 1,000",
        namespace.id.name()
    );
    Err(Error::conflict("QuotaExceeded", message))
}

/// Refuses to make a local namespace too small for the queues and topics that it has.
pub(crate) async fn check_scale_in(
    edit: &mut Edit,
    namespace: &ResourceId,
    to: Units,
) -> Result<()> {
    let count = entities(edit, namespace).await?;
    if floor_for(count) <= to {
        return Ok(());
    }
    let message =
        format!("`{}` has {count} queues and topics, and each unit holds 1,000", namespace.name());
    Err(Error::conflict("QuotaExceeded", message))
}

async fn entities(edit: &mut Edit, namespace: &ResourceId) -> Result<usize> {
    let mut count = 0;
    for kind in [Kind::Queue, Kind::Topic] {
        count += edit.count(kind.resource_type(), namespace).await?;
    }
    Ok(count)
}
