//! Reading and writing one resource at a time.

use autobus_arm::ResourceId;
use serde_json::Value;

use super::handle::Control;
use crate::error::{Error, ErrorKind, Result};
use crate::registry::{self, Kind, Resource, Written};
use crate::store::{Edit, Filter};

/// Which resources to list.
#[derive(Clone, Copy, Debug)]
pub struct Listing<'a> {
    /// The kinds that are wanted.
    pub kinds: &'a [Kind],
    /// The subscription, the group or the parent that holds them.
    pub scope: &'a ResourceId,
    /// The [`Page::next`] of the page before.
    pub after: Option<&'a str>,
    /// The most to return.
    pub limit: u32,
}

/// Part of a list, in the order of the ids.
#[derive(Clone, Debug)]
pub struct Page {
    /// The resources on this page.
    pub resources: Vec<Resource>,
    /// Where the next page starts, if there is one.
    pub next: Option<String>,
}

impl Control {
    /// Reads a resource.
    pub async fn get(&self, id: &ResourceId) -> Result<Resource> {
        let kind = Kind::of(id)?;
        self.check_subscription(id)?;
        if let Some(stored) = self.store.resource(id).await? {
            return Ok(stored.into());
        }
        let group = ResourceId::group(id.subscription(), id.resource_group().unwrap_or_default());
        Err(match self.store.resource(&group).await? {
            Some(_) => kind.missing(id),
            None => Kind::Group.missing(&group),
        })
    }

    /// Lists resources.
    pub async fn list(&self, Listing { kinds, scope, after, limit }: Listing<'_>) -> Result<Page> {
        self.check_subscription(scope)?;
        if scope.parent().is_some() {
            self.get(scope).await?;
        }
        let mut found = Vec::new();
        for kind in kinds {
            let resource_type = Some(kind.resource_type());
            let limit = Some(limit.saturating_add(1));
            let filter = Filter { resource_type, within: Some(scope), after, limit };
            found.extend(self.store.resources(filter).await?.into_iter().map(Resource::from));
        }
        found.sort_by_cached_key(|resource| resource.id.key());
        let more = found.len() > limit as usize;
        found.truncate(limit as usize);
        let next = found.last().filter(|_| more).map(|last| last.id.key());
        Ok(Page { resources: found, next })
    }

    /// Creates or replaces a resource, and returns once local namespaces have the change in force.
    ///
    /// With `expected`, it is refused as [stale](ErrorKind::Stale) unless the resource still has that
    /// [revision](Resource::revision); 0 expects that there is none yet.
    pub async fn put(
        &self,
        id: &ResourceId,
        body: Value,
        expected: Option<i64>,
    ) -> Result<Written> {
        let mut edit = self.edit().await?;
        if let Some(expected) = expected
            && edit.resource(id).await?.map_or(0, |stored| stored.revision) != expected
        {
            let message = format!("`{}` was changed by someone else in the meantime", id.name());
            return Err(Error::new(ErrorKind::Stale, "PreconditionFailed", message));
        }
        self.write(edit, id, body).await
    }

    /// Changes the members of a resource that `patch` names.
    pub async fn patch(&self, id: &ResourceId, patch: Value) -> Result<Written> {
        let kind = Kind::of(id)?;
        self.check_subscription(id)?;
        let mut edit = self.edit().await?;
        let mut body = edit.resource(id).await?.ok_or_else(|| kind.missing(id))?.body;
        registry::merge(&mut body, patch);
        self.write(edit, id, body).await
    }

    /// Deletes a resource and all that is in it, messages too. Returns whether it was there.
    pub async fn delete(&self, id: &ResourceId) -> Result<bool> {
        let mut edit = self.edit().await?;
        let existed = registry::delete(&self.subscription, &mut edit, id).await?;
        if existed {
            self.commit(edit).await?;
        }
        Ok(existed)
    }

    async fn write(&self, mut edit: Edit, id: &ResourceId, body: Value) -> Result<Written> {
        let written = registry::put(&self.subscription, &mut edit, id, body).await?;
        if written.changed() {
            registry::record_write(&mut edit, &written, &Default::default()).await?;
            self.commit(edit).await?;
        }
        Ok(written)
    }
}
