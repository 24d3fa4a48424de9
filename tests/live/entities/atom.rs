//! Plain requests to the administration API, signed as an SDK signs them.

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::{Client, RequestBuilder};
use ring::hmac;
use url::form_urlencoded::byte_serialize;

use crate::harness::Serve;
use crate::http::Reply;

#[derive(Clone)]
pub(super) struct Admin {
    pub(super) http: Client,
    pub(super) origin: String,
    pub(super) key_name: String,
    pub(super) key: String,
}

impl Admin {
    /// A client with the connection string that `autobus keys` prints, given these arguments.
    pub(super) fn of(serve: &Serve, arguments: &[&str]) -> Self {
        let text = serve.run(&[&["keys"], arguments].concat()).ok();
        let field = |name| text.trim().split(';').find_map(|it| it.strip_prefix(name)).unwrap();
        Self {
            http: serve.api().http,
            origin: format!("http://{}", field("Endpoint=sb://")),
            key_name: field("SharedAccessKeyName=").to_owned(),
            key: field("SharedAccessKey=").to_owned(),
        }
    }

    /// A token for everything under `path`, until a Unix second.
    pub(super) fn token(&self, path: &str, expiry: u64) -> String {
        let encode = |text: &str| byte_serialize(text.as_bytes()).collect::<String>();
        let resource = encode(&format!("{}/{path}", self.origin));
        let key = hmac::Key::new(hmac::HMAC_SHA256, self.key.as_bytes());
        let signature = hmac::sign(&key, format!("{resource}\n{expiry}").as_bytes());
        let (signature, name) = (encode(&BASE64_STANDARD.encode(signature)), &self.key_name);
        format!("SharedAccessSignature sr={resource}&sig={signature}&se={expiry}&skn={name}")
    }

    pub(super) fn unsigned(&self, method: &str, path: &str) -> RequestBuilder {
        self.http.request(method.parse().unwrap(), format!("{}/{path}", self.origin))
    }

    pub(super) fn request(&self, method: &str, path: &str) -> RequestBuilder {
        let [own, for_forwarding] = [path, ""].map(|path| self.token(path, u32::MAX.into()));
        let request = self.unsigned(method, path).header("authorization", own);
        request.header("ServiceBusSupplementaryAuthorization", for_forwarding)
    }

    pub(super) fn call(&self, method: &str, path: &str) -> Reply {
        Reply::to(self.request(method, path))
    }

    /// The XML of a GET that must succeed.
    #[track_caller]
    pub(super) fn get(&self, path: &str) -> String {
        self.call("GET", path).ok().as_str().unwrap().to_owned()
    }

    /// Creates an entity of a kind such as `Queue`, described by `elements`.
    pub(super) fn create(&self, path: &str, kind: &str, elements: &str) -> Reply {
        Reply::to(self.request("PUT", path).body(entry(kind, elements)))
    }

    pub(super) fn update(&self, path: &str, kind: &str, elements: &str) -> Reply {
        Reply::to(self.request("PUT", path).header("if-match", "*").body(entry(kind, elements)))
    }
}

fn entry(kind: &str, elements: &str) -> String {
    format!("<entry><content><{kind}Description>{elements}</{kind}Description></content></entry>")
}

/// The text of each element with this name.
pub(super) fn texts<'a>(xml: &'a str, name: &str) -> Vec<&'a str> {
    let closing = format!("</{name}>");
    xml.match_indices(&closing).map(|(end, _)| xml[..end].rsplit('>').next().unwrap()).collect()
}
