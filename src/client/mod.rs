//! How commands talk to a running `serve`: over its HTTPS API, like any other client.

mod pinning;

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, anyhow};
use autobus_arm::ResourceId;
use autobus_server::Connection;
use autobus_server::wire::{ErrorReply, Namespace};
use etcetera::BaseStrategy;
pub(crate) use reqwest::Method;
use reqwest::{RequestBuilder, StatusCode, Url, header};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::runtime::Runtime;

use crate::output::Refusal;

/// The server answers every version alike.
const API_VERSION: &str = "2024-01-01";
/// Long enough for an attach that loads weeks of history from Azure.
const PATIENCE: Duration = Duration::from_secs(300);

/// The data folder, which is also where clients find their server.
#[derive(clap::Args)]
pub(crate) struct Data {
    /// The server's data folder [default: `autobus` in the platform's data folder]
    #[arg(long, env = "AUTOBUS_DATA", value_name = "DIR")]
    data: Option<PathBuf>,
}

impl Data {
    pub(crate) fn folder(&self) -> anyhow::Result<PathBuf> {
        match &self.data {
            Some(folder) => Ok(std::path::absolute(folder)?),
            None => etcetera::base_strategy::choose_native_strategy()
                .map(|platform| platform.data_dir().join("autobus"))
                .context("this user has no home folder; name a data folder with --data"),
        }
    }

    /// Finds the server and signs in as its owner.
    pub(crate) fn connect(&self) -> anyhow::Result<Client> {
        let folder = self.folder()?;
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
        Client::sign_in(connection).map_err(|error| match error.downcast_ref::<reqwest::Error>() {
            Some(cause) if cause.is_connect() => {
                anyhow!("{}", error.root_cause()).context(absent())
            }
            _ => error,
        })
    }
}

/// A signed-in connection to the API.
pub(crate) struct Client {
    pub(crate) connection: Connection,
    origin: Url,
    http: reqwest::Client,
    pub(crate) runtime: Runtime,
    token: String,
}

impl Client {
    fn sign_in(connection: Connection) -> anyhow::Result<Self> {
        #[derive(Deserialize)]
        struct Grant {
            access_token: String,
        }

        let tls = pinning::to_certificate(&connection.ca_file)
            .with_context(|| format!("cannot read {}", connection.ca_file.display()))?;
        let http =
            reqwest::Client::builder().tls_backend_preconfigured(tls).no_proxy().timeout(PATIENCE);
        let mut client = Self {
            origin: connection.api_url.parse().context("connection.json has no usable apiUrl")?,
            http: http.build()?,
            runtime: tokio::runtime::Builder::new_current_thread().enable_all().build()?,
            token: String::new(),
            connection,
        };
        let Connection { tenant_id, client_id, client_secret, .. } = &client.connection;
        let form = [
            ("grant_type", "client_credentials"),
            ("client_id", client_id),
            ("client_secret", client_secret),
        ];
        let url = client.url([tenant_id, "oauth2", "v2.0", "token"]);
        let request = || client.http.post(url.clone()).form(&form).send();
        let grant: Grant = client.runtime.block_on(async {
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
                let refusal = format!(
                    "the server refused the credentials in connection.json ({})",
                    response.status()
                );
                return Err(Refusal(refusal).into());
            }
            anyhow::Ok(response.json().await?)
        })?;
        client.token = grant.access_token;
        Ok(client)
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
                _ => refusal(&error.code, error.message),
            })
        })
    }
}

/// The controller's answer as an error with the right exit status.
pub(crate) fn refusal(code: &str, message: String) -> anyhow::Error {
    if code == autobus_control::UNREADABLE { anyhow!(message) } else { Refusal(message).into() }
}
