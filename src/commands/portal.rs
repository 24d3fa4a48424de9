//! `autobus portal`: a link that signs in to the portal, once.

use serde::{Deserialize, Serialize};

use crate::client::{Data, Method};
use crate::output::{Format, Status};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Link {
    portal_url: String,
}

pub(crate) fn run(data: Data, format: Format) -> anyhow::Result<Status> {
    let link: Link = data.connect()?.own(Method::POST, &["links"]).send()?;
    format.print(&link, |link| link.portal_url.clone())?;
    Ok(Status::Fine)
}
