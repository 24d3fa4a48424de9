//! Reaching a server on another machine, and the logins that are kept for that.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::Context;
use autobus_server::wire::{Code, Login, Standing, WaysIn};
use autobus_server::{Credentials, is_private, write_private};
use jiff::Timestamp;
use reqwest::{Method, Url};
use serde::de::IgnoredAny;

use super::{Client, PATIENCE};
use crate::output::Refusal;

const CLIENT_ID: &str = "AUTOBUS_CLIENT_ID";
const CLIENT_SECRET: &str = "AUTOBUS_CLIENT_SECRET";

/// Reads `--server`. A name alone means HTTPS.
pub(crate) fn address(text: &str) -> Result<Url, &'static str> {
    let whole = if text.contains("://") { text.to_owned() } else { format!("https://{text}") };
    let url = whole.parse().ok().filter(is_private);
    url.ok_or("expected an https:// URL, such as https://autobus.example.com:7443")
}

/// Signs in as the shared identity in the environment, or else as whoever has logged in.
pub(super) fn connect(server: &Url, folder: &Path) -> anyhow::Result<Client> {
    let mut client = anonymous(server)?;
    if let (Ok(client_id), Ok(client_secret)) =
        (std::env::var(CLIENT_ID), std::env::var(CLIENT_SECRET))
    {
        let tenant = ways_in(&client)?.tenant_id;
        client.sign_in(&tenant, &Credentials { client_id, client_secret }, CLIENT_SECRET)?;
    } else {
        let login = Logins::read(folder)?.take(server);
        let absent = || Refusal(format!("you are not signed in; {}", advice(server)));
        client.token = login.ok_or_else(absent)?.token;
    }
    Ok(client)
}

/// Starts a person's session. `ask` is given the page that shows a code, and answers with that code.
pub(crate) fn login(
    server: &Url,
    folder: &Path,
    ask: impl FnOnce(&str) -> anyhow::Result<String>,
) -> anyhow::Result<(Standing, Timestamp)> {
    let mut client = anonymous(server)?;
    let page = ways_in(&client)?.code_url.ok_or_else(|| {
        Refusal(format!(
            "this server has no identity provider; set {CLIENT_ID} and {CLIENT_SECRET} to what \
             `autobus identity` prints on its machine"
        ))
    })?;
    let code = Code { code: ask(Url::parse(&page)?.as_str())? };
    let login: Login = client.own(Method::POST, &["sign-in"]).body(&code).send()?;
    let mut logins = Logins::read(folder)?;
    logins.by_server.insert(key(server), login.clone());
    logins.write()?;
    client.token = login.token;
    Ok((client.standing()?, login.expires))
}

/// Forgets a person's session and ends it on the server, and says whether there was one.
pub(crate) fn logout(server: &Url, folder: &Path) -> anyhow::Result<bool> {
    let mut logins = Logins::read(folder)?;
    let Some(login) = logins.take(server) else { return Ok(false) };
    logins.write()?;
    let client = Client { token: login.token, ..anonymous(server)? };
    match client.own(Method::DELETE, &["session"]).send::<IgnoredAny>() {
        Err(error) if error.is::<reqwest::Error>() => {
            Err(error.context("the login is gone from this machine, but its session was not ended"))
        }
        // A refusal means that the session had ended already.
        _ => Ok(true),
    }
}

/// What to do when a server does not know the caller.
pub(super) fn advice(server: &Url) -> String {
    format!("run `autobus login --server {}`", key(server))
}

fn anonymous(server: &Url) -> anyhow::Result<Client> {
    let http = autobus_azure::trust::http_client(reqwest::Client::builder().timeout(PATIENCE))?;
    Client::new(server.clone(), http)
}

fn ways_in(client: &Client) -> anyhow::Result<WaysIn> {
    let asked = client.own(Method::GET, &["sign-in"]).send();
    asked.with_context(|| format!("cannot reach autobus's API at {}", key(&client.origin)))
}

fn key(server: &Url) -> String {
    server.origin().ascii_serialization()
}

/// `logins.json`, which only this user can read. It holds none that has expired.
struct Logins {
    path: PathBuf,
    by_server: BTreeMap<String, Login>,
}

impl Logins {
    fn read(folder: &Path) -> anyhow::Result<Self> {
        let path = folder.join("logins.json");
        let read = std::fs::read(&path).and_then(|bytes| Ok(serde_json::from_slice(&bytes)?));
        let mut by_server: BTreeMap<String, Login> = match read {
            Err(error) if error.kind() == io::ErrorKind::NotFound => BTreeMap::new(),
            read => read.with_context(|| format!("cannot read {}", path.display()))?,
        };
        by_server.retain(|_, login| login.expires > Timestamp::now());
        Ok(Self { path, by_server })
    }

    fn take(&mut self, server: &Url) -> Option<Login> {
        self.by_server.remove(&key(server))
    }

    fn write(&self) -> anyhow::Result<()> {
        let write = || {
            self.path.parent().map(std::fs::create_dir_all).transpose()?;
            write_private(&self.path, &serde_json::to_vec_pretty(&self.by_server)?)
        };
        write().with_context(|| format!("cannot write {}", self.path.display()))
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_token_is_never_sent_over_the_network_in_the_clear() {
        assert_eq!(
            super::address("scale.example:7443").unwrap().as_str(),
            "https://scale.example:7443/"
        );
        assert!(super::address("http://scale.example").is_err());
    }
}
