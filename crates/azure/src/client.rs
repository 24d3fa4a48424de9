//! Requests to ARM: signed, paced, paged, and only ever to the configured host.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use autobus_arm::ResourceId;
use azure_core::credentials::Secret;
use jiff::SignedDuration;
use reqwest::header::RETRY_AFTER;
use reqwest::{Method, RequestBuilder};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::Semaphore;
use url::Url;

use crate::cache::{ClientCache, SubscriptionCache};
use crate::failure::{Failure, FailureKind};
use crate::options::{AzureOptions, SetupError};
use crate::pace::Pace;
use crate::refusal::classify;
use crate::sign_in::SignIn;
use crate::transcript::Transcript;
use crate::trust;

/// How long one request may take, from connecting to its last byte.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(20);
/// The same for a reply of megabytes, which must also come through a slow line.
const BULKY_TIMEOUT: Duration = Duration::from_secs(120);
/// Reads in flight for one subscription. It bounds the connections, and so the memory.
const READS_AT_ONCE: usize = 8;
/// A read that takes longer gives up its place, so that hung targets delay no others.
const SLOW_READ: Duration = Duration::from_millis(500);
const REPLY_BYTES: usize = 64 << 20;
const PAGES: usize = 1_000;
const LONGEST_RETRY_AFTER_SECS: i64 = 3_600;
/// How often [`patiently`] tries.
const TRIES: u32 = 4;

/// A client of Azure Resource Manager.
pub struct Azure {
    http: reqwest::Client,
    endpoint: Url,
    sign_in: SignIn,
    subscriptions: Mutex<HashMap<String, Arc<Subscription>>>,
    pub(crate) cache: ClientCache,
    pub(crate) transcript: Transcript,
}

/// What the targets in one subscription share.
pub(crate) struct Subscription {
    reads: Pace,
    writes: Pace,
    reading: Semaphore,
    pub(crate) cache: SubscriptionCache,
}

/// A read: a path under a resource, and its query.
#[derive(Clone, Copy)]
pub(crate) struct Read<'a> {
    /// `None` for what lies above all subscriptions.
    pub(crate) id: Option<&'a ResourceId>,
    /// The rest of the path. It also names the action, for a limit that holds for only one.
    pub(crate) under: &'static str,
    pub(crate) api_version: &'a str,
    pub(crate) query: &'a [(&'a str, &'a str)],
    /// Whether the reply may run to megabytes.
    pub(crate) is_bulky: bool,
}

impl<'a> Read<'a> {
    pub(crate) fn new(id: &'a ResourceId, under: &'static str, api_version: &'a str) -> Self {
        Self { id: Some(id), under, api_version, query: &[], is_bulky: false }
    }
}

/// One page of a list.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Page<T> {
    pub(crate) value: Vec<T>,
    next_link: Option<String>,
}

impl<T> Page<T> {
    pub(crate) fn next_link(&self) -> Option<&str> {
        self.next_link.as_deref().filter(|link| !link.is_empty())
    }
}

impl Azure {
    /// Makes a client. It signs in when it is first used.
    pub fn new(options: &AzureOptions) -> Result<Self, SetupError> {
        let endpoint = options.endpoint.clone();
        if endpoint.scheme() != "https" {
            let message = format!("the Azure endpoint must be HTTPS, and {endpoint} is not");
            return Err(SetupError(message));
        }
        let builder = || reqwest::Client::builder().timeout(REQUEST_TIMEOUT);
        let http = trust::http_client(builder().pool_max_idle_per_host(64))?;
        // "Azure Instance Metadata Service": it must not be reached through a proxy.
        let for_tokens = match options.managed_identity {
            true => trust::http_client(builder().no_proxy())?,
            false => http.clone(),
        };
        Ok(Self {
            http,
            sign_in: SignIn::new(for_tokens, &endpoint, options.managed_identity),
            endpoint,
            subscriptions: Mutex::default(),
            cache: ClientCache::default(),
            transcript: Transcript::default(),
        })
    }

    pub(crate) fn subscription(&self, id: &ResourceId) -> Arc<Subscription> {
        self.subscription_of(Some(id))
    }

    /// Requests above all subscriptions have limits of their own, and so count as one more.
    fn subscription_of(&self, id: Option<&ResourceId>) -> Arc<Subscription> {
        let key = id.map_or("", ResourceId::subscription).to_lowercase();
        let mut subscriptions = self.subscriptions.lock().unwrap();
        let subscription = subscriptions.entry(key).or_insert_with(|| {
            Arc::new(Subscription {
                reads: Pace::reads(),
                writes: Pace::writes(),
                reading: Semaphore::new(READS_AT_ONCE),
                cache: SubscriptionCache::default(),
            })
        });
        Arc::clone(subscription)
    }

    pub(crate) async fn get<T: DeserializeOwned>(&self, read: Read<'_>) -> Result<T, Failure> {
        self.get_url(&read, self.url(&read)).await
    }

    /// Reads every page of a list.
    pub(crate) async fn list<T: DeserializeOwned>(
        &self,
        read: Read<'_>,
    ) -> Result<Vec<T>, Failure> {
        let mut url = self.url(&read);
        let mut items = Vec::new();
        for number in 0..PAGES {
            let mut page: Page<T> = match self.get_url(&read, url).await {
                Err(failure) if number > 0 => return Err(failure.in_mid_list()),
                page => page?,
            };
            items.append(&mut page.value);
            let Some(next) = page.next_link() else { return Ok(items) };
            let next = self.endpoint.join(next).ok();
            url = next.filter(|next| next.origin() == self.endpoint.origin()).ok_or_else(|| {
                let detail = "a list goes on at another host, which must not see the token";
                Failure::new(FailureKind::Transient, detail)
            })?;
        }
        Err(Failure::new(FailureKind::Transient, format!("a list runs past {PAGES} pages")))
    }

    /// Waits until a write could leave at once, so that nothing slow stands between the decision
    /// to send one and its sending.
    pub async fn await_write_turn(&self, id: &ResourceId) -> Result<(), Failure> {
        self.subscription(id).writes.await_turn("").await?;
        self.sign_in.token(None).await.map(drop)
    }

    /// Sends a write, after [`Self::await_write_turn`]. `allowed` has the last word before each
    /// attempt leaves.
    pub(crate) async fn write(
        &self,
        method: Method,
        id: &ResourceId,
        api_version: &str,
        body: &Value,
        allowed: impl Fn() -> bool,
    ) -> Result<Vec<u8>, Failure> {
        let url = self.url(&Read::new(id, "", api_version));
        let request = || match allowed() {
            true => Ok(self.http.request(method.clone(), url.clone()).json(body)),
            false => Err(Failure::new(FailureKind::Busy, "this replica no longer holds the lease")),
        };
        let reply = self.signed(request).await;
        reply.inspect_err(|failure| self.subscription(id).writes.heed(failure, ""))
    }

    async fn get_url<T: DeserializeOwned>(&self, read: &Read<'_>, url: Url) -> Result<T, Failure> {
        let subscription = self.subscription_of(read.id);
        subscription.reads.await_turn(read.under).await?;
        let place = subscription.reading.acquire().await;
        let timeout = if read.is_bulky { BULKY_TIMEOUT } else { REQUEST_TIMEOUT };
        let mut reply = Box::pin(self.signed(|| Ok(self.http.get(url.clone()).timeout(timeout))));
        let body = match tokio::time::timeout(SLOW_READ, &mut reply).await {
            Ok(body) => body,
            Err(_) => {
                drop(place);
                reply.await
            }
        };
        let body = body.inspect_err(|failure| subscription.reads.heed(failure, read.under))?;
        serde_json::from_slice(&body).map_err(|error| {
            Failure::caused_by(FailureKind::Transient, "Azure's reply is unreadable", &error)
        })
    }

    /// Sends a request with a token, and once more with a new one if that is refused.
    async fn signed(
        &self,
        request: impl Fn() -> Result<RequestBuilder, Failure>,
    ) -> Result<Vec<u8>, Failure> {
        let token = self.sign_in.token(None).await?;
        match self.exchange(request()?, &token).await {
            Err(failure) if failure.kind == FailureKind::SignIn => {
                let token = self.sign_in.token(Some(&token)).await?;
                self.exchange(request()?, &token).await
            }
            reply => reply,
        }
    }

    async fn exchange(&self, request: RequestBuilder, token: &Secret) -> Result<Vec<u8>, Failure> {
        let lost = |error: reqwest::Error| {
            Failure::caused_by(FailureKind::Transient, "no answer from Azure", &error.without_url())
        };
        let request = request.bearer_auth(token.secret()).build().map_err(lost)?;
        let entry = self.transcript.sent(&request);
        let mut response = self.http.execute(request).await.map_err(lost)?;
        let expected = response.content_length().unwrap_or(0) as usize;
        let mut body = Vec::with_capacity(expected.min(REPLY_BYTES));
        while let Some(chunk) = response.chunk().await.map_err(lost)? {
            body.extend_from_slice(&chunk);
            if body.len() > REPLY_BYTES {
                return Err(Failure::new(FailureKind::Transient, "Azure's reply is over 64 MiB"));
            }
        }
        self.transcript.answered(entry, &response, &body);
        if response.status().is_success() {
            return Ok(body);
        }

        let retry_after = response.headers().get(RETRY_AFTER);
        let retry_after = retry_after
            .and_then(|seconds| seconds.to_str().ok()?.trim().parse::<i64>().ok())
            .map(|seconds| SignedDuration::from_secs(seconds.clamp(1, LONGEST_RETRY_AFTER_SECS)));
        Err(classify(response.status(), retry_after, &body))
    }

    fn url(&self, read: &Read<'_>) -> Url {
        let mut url = self.endpoint.clone();
        let path = format!("{}/{}", read.id.map_or("", ResourceId::as_str), read.under);
        // Pushing segments escapes them, so a name cannot become a query or climb the path.
        let mut segments = url.path_segments_mut().expect("an HTTPS URL has a path");
        segments.pop_if_empty().extend(path.split('/').filter(|segment| !segment.is_empty()));
        drop(segments);
        url.query_pairs_mut().append_pair("api-version", read.api_version).extend_pairs(read.query);
        url
    }
}

/// Tries a few times while the trouble is of a kind that passes.
pub async fn patiently<T, F>(read: impl Fn() -> F) -> Result<T, Failure>
where
    F: Future<Output = Result<T, Failure>>,
{
    for streak in 1..TRIES {
        match read().await {
            Err(failure) if failure.kind.passes() => {
                tokio::time::sleep(failure.backoff(streak, 0.0).unsigned_abs()).await;
            }
            outcome => return outcome,
        }
    }
    read().await
}
