//! `autobus login` and `autobus logout`: a person's session with a server elsewhere.
//!
//! The person signs in to the portal, in any browser, and brings a code back. So the provider needs to
//! know only the server, and this works over SSH too.

use anyhow::Context;
use autobus_server::wire::Standing;
use reqwest::Url;
use serde_json::json;

use crate::client::{DataFolder, remote};
use crate::output::{Format, Refusal, Status};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The server's API
    #[arg(long, env = "AUTOBUS_SERVER", value_name = "URL", value_parser = remote::address)]
    server: Url,

    #[command(flatten)]
    data: DataFolder,
}

pub(crate) fn login(Args { server, data }: Args, format: Format) -> anyhow::Result<Status> {
    let ask = |page: &str| {
        eprint!("Sign in at {page}\nand paste the code here: ");
        let line = std::io::stdin().lines().next().transpose().context("cannot read the code")?;
        let code = line.map(|line| line.trim().to_owned()).filter(|code| !code.is_empty());
        Ok(code.ok_or_else(|| Refusal("no code was given".to_owned()))?)
    };
    let (Standing { name, role, .. }, expires) = remote::login(&server, &data.folder()?, ask)?;
    format.print(&json!({"name": name, "role": role, "expires": expires}), |_| {
        let (name, origin) = (name.escape_debug(), server.origin().ascii_serialization());
        format!(
            "Signed in as {name} ({}) until {}.\nGive commands `--server {origin}`, or set AUTOBUS_SERVER.",
            role.name(),
            expires.strftime("%F %R UTC"),
        )
    })?;
    Ok(Status::Fine)
}

pub(crate) fn logout(Args { server, data }: Args, format: Format) -> anyhow::Result<Status> {
    let ended = remote::logout(&server, &data.folder()?)?;
    let said = if ended { "Signed out." } else { "You were not signed in." };
    format.print(&json!({"signedOut": ended}), |_| said.to_owned())?;
    Ok(Status::Fine)
}
