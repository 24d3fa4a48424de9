//! `autobus portal`: a link that signs in to the portal.

use serde_json::json;

use crate::client::Data;
use crate::output::{Format, Status};

pub(crate) fn run(data: Data, format: Format) -> anyhow::Result<Status> {
    let link = data.connect()?.connection.portal_url;
    format.print(&json!({"portalUrl": link}), |_| link.clone())?;
    Ok(Status::Fine)
}
