//! Plain requests to a server's API, with TLS checked as any client would check it.

use reqwest::header::HeaderMap;
use reqwest::{Certificate, Client, RequestBuilder};
use serde_json::Value;

use crate::harness::{RUNTIME, Serve};

/// A client of one run of a server.
#[derive(Clone)]
pub(crate) struct Api {
    pub(crate) http: Client,
    pub(crate) origin: String,
    pub(crate) token: Option<String>,
    /// The subscription's id, as a path.
    pub(crate) subscription: String,
}

#[derive(Debug)]
pub(crate) struct Reply {
    pub(crate) status: u16,
    pub(crate) headers: HeaderMap,
    /// What is not JSON is here as a string.
    pub(crate) body: Value,
}

impl Reply {
    pub(crate) fn to(request: RequestBuilder) -> Self {
        RUNTIME.block_on(async {
            let response = request.send().await.unwrap();
            let (status, headers) = (response.status().as_u16(), response.headers().clone());
            let text = response.text().await.unwrap();
            Self { status, headers, body: serde_json::from_str(&text).unwrap_or(text.into()) }
        })
    }

    /// The body, given that the request succeeded.
    #[track_caller]
    pub(crate) fn ok(self) -> Value {
        assert!((200..300).contains(&self.status), "{}: {:#}", self.status, self.body);
        self.body
    }

    /// The status and Azure's code for the error.
    pub(crate) fn error(&self) -> (u16, &str) {
        (self.status, self.body["error"]["code"].as_str().unwrap_or_default())
    }
}

pub(crate) fn install_crypto() {
    #[expect(
        deprecated,
        reason = "ring has no post-quantum key exchange, but needs only a C compiler"
    )]
    let provider = rustls::crypto::ring::default_provider();
    _ = provider.install_default();
}

impl Serve {
    /// A client that is signed in as the owner.
    pub(crate) fn api(&self) -> Api {
        install_crypto();
        let connection = self.connection();
        let trust =
            Certificate::from_pem_bundle(&std::fs::read(&connection.ca_file).unwrap()).unwrap();
        let api = Api {
            http: Client::builder().tls_certs_only(trust).no_proxy().build().unwrap(),
            origin: connection.api_url,
            token: None,
            subscription: format!("/subscriptions/{}", connection.subscription_id),
        };
        api.granted(api.sign_in(&connection.client_id, &connection.client_secret, &[]))
    }
}

impl Api {
    /// Asks for a token, with `more` fields in the form.
    pub(crate) fn sign_in(&self, id: &str, secret: &str, more: &[(&str, &str)]) -> Reply {
        let form =
            [("grant_type", "client_credentials"), ("client_id", id), ("client_secret", secret)];
        let url = format!("{}/tenant/oauth2/v2.0/token", self.origin);
        Reply::to(self.http.post(url).form(&[&form, more].concat()))
    }

    /// This client with the token that a sign-in gave.
    #[track_caller]
    pub(crate) fn granted(&self, sign_in: Reply) -> Self {
        Self { token: sign_in.ok()["access_token"].as_str().map(str::to_owned), ..self.clone() }
    }

    /// The id of a resource group.
    pub(crate) fn group(&self, name: &str) -> String {
        format!("{}/resourceGroups/{name}", self.subscription)
    }

    /// The id of a namespace in the group `default`.
    pub(crate) fn namespace(&self, name: &str) -> String {
        format!("{}/providers/Microsoft.ServiceBus/namespaces/{name}", self.group("default"))
    }

    /// The id of an autoscale setting in the group `default`.
    pub(crate) fn setting(&self, name: &str) -> String {
        format!("{}/providers/Microsoft.Insights/autoscaleSettings/{name}", self.group("default"))
    }

    pub(crate) fn request(&self, method: &str, path: &str) -> RequestBuilder {
        let request = self.http.request(method.parse().unwrap(), format!("{}{path}", self.origin));
        let request = request.query(&[("api-version", "2024-01-01")]);
        self.token.iter().fold(request, RequestBuilder::bearer_auth)
    }

    pub(crate) fn call(&self, method: &str, path: &str) -> Reply {
        Reply::to(self.request(method, path))
    }

    pub(crate) fn send(&self, method: &str, path: &str, body: &Value) -> Reply {
        Reply::to(self.request(method, path).json(body))
    }

    /// The body of a GET that must succeed.
    #[track_caller]
    pub(crate) fn get(&self, path: &str) -> Value {
        self.call("GET", path).ok()
    }
}
