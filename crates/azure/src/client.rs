//! Requests to ARM: signed, paced, paged, and only ever to the configured host.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use autobus_arm::ResourceId;
use azure_core::credentials::Secret;
use jiff::SignedDuration;
use reqwest::header::RETRY_AFTER;
use reqwest::{Method, StatusCode};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep};
use url::Url;

use crate::directory::Directory;
use crate::failure::{Failure, FailureKind};
use crate::options::{AzureOptions, SetupError};
use crate::pace::Pace;
use crate::recall::Recalled;
use crate::refusal::classify;
use crate::sign_in::SignIn;
use crate::trust;

/// How long one request may take, from connecting to its last byte.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(20);
/// Reads in flight for one subscription. It bounds the connections, and so the memory.
const READS_AT_ONCE: usize = 8;
/// A read that takes longer gives up its place, so that hung targets delay no others.
const SLOW_READ: Duration = Duration::from_millis(500);
const REPLY_BYTES: usize = 64 << 20;
const PAGES: usize = 1_000;
const LONGEST_RETRY_AFTER_SECS: i64 = 3_600;

/// A client of Azure Resource Manager.
pub struct Azure {
    http: reqwest::Client,
    endpoint: Url,
    sign_in: SignIn,
    subscriptions: Mutex<HashMap<String, Arc<Subscription>>>,
    pub(crate) recalled: Recalled,
}

/// What the targets in one subscription share.
pub(crate) struct Subscription {
    reads: Pace,
    writes: Pace,
    reading: Semaphore,
    pub(crate) directory: Directory,
}

/// A read: a path under a resource, and its query.
pub(crate) struct Read<'a> {
    pub(crate) id: &'a ResourceId,
    pub(crate) under: &'a str,
    pub(crate) api_version: &'a str,
    pub(crate) query: &'a [(&'a str, &'a str)],
}

impl Azure {
    /// Makes a client. It signs in when it is first used.
    pub fn new(options: &AzureOptions) -> Result<Self, SetupError> {
        let endpoint = options.endpoint.clone();
        if endpoint.scheme() != "https" {
            let message = format!("the Azure endpoint must be HTTPS, and {endpoint} is not");
            return Err(SetupError(message));
        }
        let builder = reqwest::Client::builder().timeout(REQUEST_TIMEOUT);
        let http = trust::http_client(builder.pool_max_idle_per_host(64))?;
        let sign_in = SignIn::new(http.clone(), &endpoint, options.managed_identity);
        Ok(Self {
            http,
            endpoint,
            sign_in,
            subscriptions: Mutex::default(),
            recalled: Recalled::default(),
        })
    }

    pub(crate) fn subscription(&self, id: &ResourceId) -> Arc<Subscription> {
        let mut subscriptions = self.subscriptions.lock().unwrap();
        let subscription =
            subscriptions.entry(id.subscription().to_lowercase()).or_insert_with(|| {
                Arc::new(Subscription {
                    reads: Pace::reads(),
                    writes: Pace::writes(),
                    reading: Semaphore::new(READS_AT_ONCE),
                    directory: Directory::default(),
                })
            });
        Arc::clone(subscription)
    }

    pub(crate) async fn get<T: DeserializeOwned>(&self, read: Read<'_>) -> Result<T, Failure> {
        self.get_url(&self.subscription(read.id), self.url(&read)).await
    }

    /// Reads every page of a list.
    pub(crate) async fn list<T: DeserializeOwned>(
        &self,
        read: Read<'_>,
    ) -> Result<Vec<T>, Failure> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Page<T> {
            value: Vec<T>,
            next_link: Option<String>,
        }

        let subscription = self.subscription(read.id);
        let mut url = self.url(&read);
        let mut items = Vec::new();
        for number in 0..PAGES {
            let page: Page<T> = match self.get_url(&subscription, url).await {
                // A list that breaks off must not pass for one that does not exist.
                Err(failure) if number > 0 && failure.kind.is_absence() => {
                    return Err(Failure { kind: FailureKind::Transient, ..failure });
                }
                page => page?,
            };
            items.extend(page.value);
            let Some(next) = page.next_link.filter(|next| !next.is_empty()) else {
                return Ok(items);
            };
            let next = self.endpoint.join(&next).ok();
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
        turn(&self.subscription(id).writes).await?;
        self.sign_in.token(None).await.map(drop)
    }

    /// Sends a PATCH, after [`Self::await_write_turn`]. `allowed` has the last word before each
    /// attempt leaves.
    pub(crate) async fn patch(
        &self,
        id: &ResourceId,
        api_version: &str,
        body: &Value,
        allowed: impl Fn() -> bool,
    ) -> Result<Vec<u8>, Failure> {
        let url = self.url(&Read { id, under: "", api_version, query: &[] });
        let request = || match allowed() {
            true => Ok(self.http.request(Method::PATCH, url.clone()).json(body)),
            false => Err(Failure::new(FailureKind::Busy, "this replica no longer holds the lease")),
        };
        self.signed(&self.subscription(id).writes, request).await
    }

    async fn get_url<T: DeserializeOwned>(
        &self,
        subscription: &Subscription,
        url: Url,
    ) -> Result<T, Failure> {
        turn(&subscription.reads).await?;
        let place = subscription.reading.acquire().await;
        let request = || Ok(self.http.get(url.clone()));
        let mut reply = Box::pin(self.signed(&subscription.reads, request));
        let body = match tokio::time::timeout(SLOW_READ, &mut reply).await {
            Ok(body) => body?,
            Err(_) => {
                drop(place);
                reply.await?
            }
        };
        serde_json::from_slice(&body).map_err(|error| {
            Failure::caused_by(FailureKind::Transient, "Azure's reply is unreadable", &error)
        })
    }

    /// Sends a request with a token, and once more with a new one if that is refused.
    async fn signed(
        &self,
        pace: &Pace,
        request: impl Fn() -> Result<reqwest::RequestBuilder, Failure>,
    ) -> Result<Vec<u8>, Failure> {
        let token = self.sign_in.token(None).await?;
        match exchange(pace, request()?, &token).await {
            Err(failure) if failure.kind == FailureKind::SignIn => {
                let token = self.sign_in.token(Some(&token)).await?;
                exchange(pace, request()?, &token).await
            }
            reply => reply,
        }
    }

    fn url(&self, read: &Read<'_>) -> Url {
        let mut url = self.endpoint.clone();
        let path = format!("{}/{}", read.id, read.under);
        // Pushing segments escapes them, so a name cannot become a query or climb the path.
        let mut segments = url.path_segments_mut().expect("an HTTPS URL has a path");
        segments.pop_if_empty().extend(path.split('/').filter(|segment| !segment.is_empty()));
        drop(segments);
        url.query_pairs_mut().append_pair("api-version", read.api_version).extend_pairs(read.query);
        url
    }
}

/// Tries a few times while the trouble is of a kind that passes.
pub(crate) async fn patiently<T, F>(read: impl Fn() -> F) -> Result<T, Failure>
where
    F: Future<Output = Result<T, Failure>>,
{
    for streak in 1..4 {
        match read().await {
            Err(failure) if failure.kind.passes() => {
                tokio::time::sleep(failure.backoff(streak, 0.0).unsigned_abs()).await;
            }
            outcome => return outcome,
        }
    }
    read().await
}

async fn turn(pace: &Pace) -> Result<(), Failure> {
    if pace.closed_for(Instant::now()).is_none() {
        let wait = pace.book(Instant::now());
        if !wait.is_zero() {
            sleep(wait).await;
        }
    }
    match pace.closed_for(Instant::now()) {
        None => Ok(()),
        Some(left) => Err(Failure {
            retry_after: left.try_into().ok(),
            ..Failure::new(FailureKind::RateLimited, "Azure answered 429 for this subscription")
        }),
    }
}

async fn exchange(
    pace: &Pace,
    request: reqwest::RequestBuilder,
    token: &Secret,
) -> Result<Vec<u8>, Failure> {
    let lost = |error: reqwest::Error| {
        Failure::caused_by(FailureKind::Transient, "no answer from Azure", &error.without_url())
    };
    let mut response = request.bearer_auth(token.secret()).send().await.map_err(lost)?;
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(lost)? {
        body.extend_from_slice(&chunk);
        if body.len() > REPLY_BYTES {
            return Err(Failure::new(FailureKind::Transient, "Azure's reply is over 64 MiB"));
        }
    }
    let status: StatusCode = response.status();
    if status.is_success() {
        return Ok(body);
    }

    let retry_after = response.headers().get(RETRY_AFTER);
    let retry_after = retry_after
        .and_then(|seconds| seconds.to_str().ok()?.trim().parse::<i64>().ok())
        .map(|seconds| SignedDuration::from_secs(seconds.clamp(1, LONGEST_RETRY_AFTER_SECS)));
    let failure = classify(status, retry_after, &body);
    if let (FailureKind::RateLimited, Some(wait)) = (failure.kind, retry_after) {
        pace.close_until(Instant::now() + wait.unsigned_abs());
    }
    Err(failure)
}
