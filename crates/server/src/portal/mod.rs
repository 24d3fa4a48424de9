//! The portal.

use std::sync::Arc;

use axum::Router;

use crate::Shared;

pub(crate) fn router(shared: Arc<Shared>) -> Router {
    Router::new().with_state(shared)
}

/// A link that signs the owner in.
pub(crate) fn sign_in_link(shared: &Shared) -> String {
    format!("{}/", shared.portal_origin)
}
