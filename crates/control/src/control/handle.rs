//! The handle through which a running controller is used.

use std::sync::{Arc, Mutex};

use autobus_arm::ResourceId;
use jiff::Timestamp;

use super::declaration::Declared;
use crate::error::{Error, Result};
use crate::fleet::Fleet;
use crate::folder::DataFolder;
use crate::model::{Author, Happening, Target};
use crate::notify::Audience;
use crate::options::Options;
use crate::registry::Subscription;
use crate::savings::Saving;
use crate::store::{Edit, Store};
use crate::supervisor::Supervisor;

/// A running controller. Clones share it; [`Control::close`] ends it.
#[derive(Clone)]
pub struct Control {
    pub(super) store: Store,
    pub(super) subscription: Arc<Subscription>,
    pub(super) fleet: Arc<Fleet>,
    pub(super) folder: Arc<DataFolder>,
    pub(super) supervisor: Arc<Supervisor>,
    pub(super) declared: Arc<Declared>,
    /// This month's, for Prometheus.
    pub(super) latest_savings: Arc<Mutex<Vec<Saving>>>,
    pub(super) author: Option<Author>,
}

impl Control {
    /// The same controller, with `author` recorded for every change made through it.
    pub fn by(&self, mut author: Author) -> Self {
        author.reason =
            author.reason.map(|reason| reason.chars().take(Author::LONGEST_REASON).collect());
        Self { author: Some(author), ..self.clone() }
    }

    /// The options that it was opened with.
    pub fn options(&self) -> &Options {
        &self.subscription.options
    }

    /// Says where the portal is, for the links in notifications.
    pub fn set_portal_origin(&self, origin: String) {
        self.options().directory.set_portal_origin(origin);
    }

    /// The subscription that local namespaces are in. A target in any other is on Azure.
    pub fn subscription_id(&self) -> &str {
        &self.subscription.id
    }

    /// The tenant that clients sign in to.
    pub fn tenant_id(&self) -> &str {
        &self.subscription.tenant
    }

    /// Refuses an id outside the subscription that is hosted here.
    pub fn check_subscription(&self, id: &ResourceId) -> Result<()> {
        self.subscription.check(id)
    }

    /// A value that all replicas share, if it is set.
    pub async fn property(&self, name: &str) -> Result<Option<String>> {
        Ok(self.store.property(name).await?)
    }

    /// A shared value, which is first set to `initial` unless some replica already set it.
    pub async fn property_or(&self, name: &str, initial: &str) -> Result<String> {
        Ok(self.store.property_or(name, initial).await?)
    }

    /// Replaces a shared value.
    pub async fn set_property(&self, name: &str, value: &str) -> Result<()> {
        Ok(self.store.set_property(name, value).await?)
    }

    pub(super) async fn edit(&self) -> Result<Edit> {
        Ok(self.store.edit(self.author.clone()).await?)
    }

    /// Makes an edit last, and waits until local namespaces have it in force.
    pub(super) async fn commit(&self, edit: Edit) -> Result<()> {
        edit.commit().await?;
        self.fleet.applied().await;
        Ok(())
    }

    /// Adds to the controller's own history, and tells those who hear of every namespace. Says
    /// whether that could be stored.
    pub(super) async fn announce(&self, what: Happening) -> bool {
        let letters =
            Audience::new(&[], self.options()).alert_of_controller(&what, Timestamp::now());
        let store = async {
            let mut edit = self.store.edit(None).await?;
            edit.tell_of_controller(what, letters).await?;
            edit.commit().await
        };
        store.await.inspect_err(|error| tracing::warn!(%error, "cannot save what happened")).is_ok()
    }

    pub(super) async fn target(&self, id: &ResourceId) -> Result<Target> {
        self.store.target(id).await?.ok_or_else(|| Error::no_namespace(id.name()))
    }
}
