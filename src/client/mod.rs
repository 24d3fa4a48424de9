//! How commands talk to a running `serve`: over its HTTPS API, like any other client.

mod pinning;
pub(crate) mod remote;

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, anyhow};
use autobus_arm::ResourceId;
use autobus_server::wire::{ErrorReply, Namespace, Standing};
use autobus_server::{Connection, Credentials};
use etcetera::BaseStrategy;
pub(crate) use reqwest::Method;
use reqwest::{RequestBuilder, StatusCode, Url, header};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::runtime::Runtime;

use crate::output::Refusal;

/// The server answers every version alike.
const API_VERSION: &str = "2024-01-01";
/// By this the server knows that a change came through the command line.
const USER_AGENT: &str = concat!("autobus/", env!("CARGO_PKG_VERSION"));
/// Long enough for an attach that loads weeks of history from Azure.
const PATIENCE: Duration = Duration::from_secs(300);

/// The data folder, which is also where clients find their server and keep their logins.
#[derive(clap::Args)]
pub(crate) struct DataFolder {
    /// The server's data folder [default: `autobus` in the platform's data folder]
    #[arg(long, env = "AUTOBUS_DATA", value_name = "DIR")]
    data: Option<PathBuf>,
}

impl DataFolder {
    pub(crate) fn folder(&self) -> anyhow::Result<PathBuf> {
        match &self.data {
            Some(folder) => Ok(std::path::absolute(folder)?),
            None => etcetera::base_strategy::choose_native_strategy()
                .map(|platform| platform.data_dir().join("autobus"))
                .context("this user has no home folder; name a data folder with --data"),
        }
    }
}

/// The server that a command talks to.
#[derive(clap::Args)]
pub(crate) struct Data {
    #[command(flatten)]
    folder: DataFolder,

    /// The API of a server elsewhere, after `autobus login` [env, unless --data is given: AUTOBUS_SERVER]
    #[arg(long, value_name = "URL", value_parser = remote::address)]
    server: Option<Url>,
}

impl Data {
    pub(crate) fn folder(&self) -> anyhow::Result<PathBuf> {
        self.folder.folder()
    }

    /// A variable left in a shell must not send to production what `--data` aims at a rehearsal.
    fn server(&self) -> anyhow::Result<Option<Url>> {
        let has_data_flag = self.folder.data != std::env::var_os("AUTOBUS_DATA").map(PathBuf::from);
        match std::env::var("AUTOBUS_SERVER") {
            Ok(text) if self.server.is_none() && !has_data_flag && !text.is_empty() => {
                remote::address(&text)
                    .map(Some)
                    .map_err(|problem| anyhow!("AUTOBUS_SERVER: {problem}"))
            }
            _ => Ok(self.server.clone()),
        }
    }

    /// Finds the server and signs in: to one elsewhere as whoever logged in, and else as the owner.
    pub(crate) fn connect(&self) -> anyhow::Result<Client> {
        let folder = self.folder()?;
        if let Some(server) = self.server()? {
            return remote::connect(&server, &folder);
        }
        let absent = || {
            Refusal(format!(
                "no server is running on {}; start one with `autobus serve`",
                folder.display()
            ))
        };
        let connection = match Connection::read(&folder) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Err(absent().into()),
            read => read
                .with_context(|| format!("cannot read {}", Connection::path(&folder).display()))?,
        };
        Client::beside(connection).map_err(|error| match error.downcast_ref::<reqwest::Error>() {
            Some(cause) if cause.is_connect() => {
                anyhow!("{}", error.root_cause()).context(absent())
            }
            _ => error,
        })
    }
}

/// A connection to the API.
pub(crate) struct Client {
    pub(crate) origin: Url,
    /// The server's certificate, if the server is on this machine.
    pub(crate) ca_file: Option<PathBuf>,
    http: reqwest::Client,
    pub(crate) runtime: Runtime,
    /// Empty until it has signed in.
    token: String,
}

impl Client {
    fn new(origin: Url, http: reqwest::Client) -> anyhow::Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        Ok(Self { origin, ca_file: None, http, runtime, token: String::new() })
    }

    /// Signs in as the owner of the server on this machine.
    fn beside(connection: Connection) -> anyhow::Result<Self> {
        let Connection { api_url, ca_file, tenant_id, client_id, client_secret, .. } = connection;
        let tls = pinning::to_certificate(&ca_file)
            .with_context(|| format!("cannot read {}", ca_file.display()))?;
        let http = reqwest::Client::builder()
            .tls_backend_preconfigured(tls)
            .no_proxy()
            .timeout(PATIENCE)
            .user_agent(USER_AGENT);
        let origin = api_url.parse().context("connection.json has no usable apiUrl")?;
        let mut client = Self { ca_file: Some(ca_file), ..Self::new(origin, http.build()?)? };
        client.sign_in(&tenant_id, &Credentials { client_id, client_secret }, "connection.json")?;
        Ok(client)
    }

    /// Signs in as a shared identity, whose credentials were found in `source`.
    fn sign_in(&mut self, tenant: &str, offered: &Credentials, source: &str) -> anyhow::Result<()> {
        #[derive(Deserialize)]
        struct Grant {
            access_token: String,
        }

        let form = [
            ("grant_type", "client_credentials"),
            ("client_id", &offered.client_id),
            ("client_secret", &offered.client_secret),
        ];
        let url = self.url([tenant, "oauth2", "v2.0", "token"]);
        let request = || self.http.post(url.clone()).form(&form).send();
        let grant: Grant = self.runtime.block_on(async {
            let mut response = request().await?;
            // Another client's failures on this machine must not lock the operator out.
            let wait = response
                .headers()
                .get(header::RETRY_AFTER)
                .and_then(|wait| wait.to_str().ok()?.parse().ok());
            if let Some(seconds) = wait {
                tokio::time::sleep(Duration::from_secs(seconds)).await;
                response = request().await?;
            }
            if !response.status().is_success() {
                let status = response.status();
                let refusal = format!("the server refused the credentials in {source} ({status})");
                return Err(Refusal(refusal).into());
            }
            anyhow::Ok(response.json().await?)
        })?;
        self.token = grant.access_token;
        Ok(())
    }

    /// Who is signed in, and the server's tenant and subscription.
    pub(crate) fn standing(&self) -> anyhow::Result<Standing> {
        self.own(Method::GET, &["session"]).send()
    }

    /// The namespace with this name or id.
    pub(crate) fn namespace(&self, name: &str) -> anyhow::Result<Namespace> {
        self.own(Method::GET, &["namespaces", name]).send()
    }

    /// The id of a namespace, which must be hosted by the server.
    pub(crate) fn local_namespace(&self, name: &str) -> anyhow::Result<ResourceId> {
        match self.namespace(name)? {
            Namespace { id, local: true, .. } => Ok(id),
            _ => {
                Err(Refusal(format!("`{name}` is on Azure, and autobus has no keys to it")).into())
            }
        }
    }

    /// A request to ARM's route for a resource, or for what follows its id.
    pub(crate) fn arm(&self, method: Method, id: &ResourceId, rest: &[&str]) -> Request<'_> {
        let segments = id.as_str().split('/').skip(1).chain(rest.iter().copied());
        self.request(method, segments).query(&[("api-version", API_VERSION)])
    }

    /// A request to one of the routes that ARM has no shape for.
    pub(crate) fn own(&self, method: Method, path: &[&str]) -> Request<'_> {
        self.request(method, ["autobus", "v1"].into_iter().chain(path.iter().copied()))
    }

    fn request<'a>(
        &self,
        method: Method,
        segments: impl IntoIterator<Item = &'a str>,
    ) -> Request<'_> {
        Request {
            client: self,
            builder: self.http.request(method, self.url(segments)).bearer_auth(&self.token),
        }
    }

    /// Each segment is escaped, so that a name stays a name.
    fn url<'a>(&self, segments: impl IntoIterator<Item = &'a str>) -> Url {
        let mut url = self.origin.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.clear().extend(segments);
        }
        url
    }
}

/// A request that is not sent yet.
pub(crate) struct Request<'a> {
    client: &'a Client,
    builder: RequestBuilder,
}

impl Request<'_> {
    pub(crate) fn query(self, query: &impl Serialize) -> Self {
        Self { builder: self.builder.query(query), ..self }
    }

    pub(crate) fn body(self, body: &impl Serialize) -> Self {
        Self { builder: self.builder.json(body), ..self }
    }

    /// Sends it. What the server turns down is a [`Refusal`], unless it could not even read it.
    pub(crate) fn send<T: DeserializeOwned>(self) -> anyhow::Result<T> {
        self.client.runtime.block_on(async {
            let response = self.builder.send().await.context("the server did not answer")?;
            let status = response.status();
            if status.is_success() {
                return response.json().await.context("the server's answer is unreadable");
            }
            let ErrorReply { error } =
                response.json().await.with_context(|| format!("the server answered {status}"))?;
            Err(match status {
                StatusCode::PAYLOAD_TOO_LARGE => anyhow!(error.message),
                StatusCode::UNAUTHORIZED if self.client.ca_file.is_none() => {
                    Refusal(format!("{}; {}", error.message, remote::advice(&self.client.origin)))
                        .into()
                }
                _ => refusal(&error.code, error.message),
            })
        })
    }
}

/// The controller's answer as an error with the right exit status.
pub(crate) fn refusal(code: &str, message: String) -> anyhow::Error {
    if code == autobus_control::UNREADABLE { anyhow!(message) } else { Refusal(message).into() }
}
