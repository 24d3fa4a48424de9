//! `autobus identity`: the credentials that other tools sign in with, and their rotation.

use autobus_server::{Credentials, Role};
use serde_json::json;

use crate::client::{Client, Data, Method};
use crate::output::{Format, Status};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    who: Who,

    /// Replace the secret first. The old one, and every token made with it, stops working
    #[arg(long)]
    rotate: bool,

    #[command(flatten)]
    data: Data,
}

/// The choice between the shared identities.
#[derive(clap::Args)]
pub(super) struct Who {
    /// Use the identity that can only read, and sees no keys or webhook URLs
    #[arg(long)]
    reader: bool,

    /// Use the identity that can also pin, pause and scale by hand
    #[arg(long, conflicts_with = "reader")]
    operator: bool,
}

impl Who {
    pub(super) fn role(&self) -> Role {
        match self {
            Self { reader: true, .. } => Role::Reader,
            Self { operator: true, .. } => Role::Operator,
            _ => Role::Owner,
        }
    }

    pub(super) fn credentials(&self, client: &Client) -> anyhow::Result<Credentials> {
        client.own(Method::POST, &["identities", self.role().name(), "listSecret"]).send()
    }
}

pub(crate) fn run(args: Args, format: Format) -> anyhow::Result<Status> {
    let client = args.data.connect()?;
    // Rotating may end the token that this is asked with.
    let tenant = client.standing()?.tenant_id;
    let Credentials { client_id, client_secret } = if args.rotate {
        client.own(Method::POST, &["identities", args.who.role().name(), "rotate"]).send()?
    } else {
        args.who.credentials(&client)?
    };
    let document =
        json!({"tenantId": tenant, "clientId": client_id, "clientSecret": client_secret});
    format.print(&document, |_| {
        format!("Tenant     {tenant}\nClient id  {client_id}\nSecret     {client_secret}")
    })?;
    Ok(Status::Fine)
}
