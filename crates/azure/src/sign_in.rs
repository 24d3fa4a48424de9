//! Tokens for ARM, by Azure's conventions.

use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use azure_core::credentials::{AccessToken, Secret, TokenCredential};
use azure_core::http::{ClientOptions, RetryOptions, Transport};
use azure_core::time::OffsetDateTime;
use azure_identity as identity;
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout};
use url::Url;

use crate::failure::{Failure, FailureKind};

/// A token is replaced this long before it expires.
const MARGIN: Duration = Duration::from_secs(120);
/// A failed sign-in answers everyone who asks within this time, so that ten thousand targets do
/// not each try.
const FAILURE_STANDS: Duration = Duration::from_secs(2);
const TIMEOUT: Duration = Duration::from_secs(30);

pub(crate) struct SignIn {
    http: reqwest::Client,
    scope: String,
    managed_identity: bool,
    latest: Mutex<Latest>,
}

#[derive(Default)]
struct Latest {
    token: Option<AccessToken>,
    failure: Option<(Failure, Instant)>,
}

impl SignIn {
    pub(crate) fn new(http: reqwest::Client, endpoint: &Url, managed_identity: bool) -> Self {
        let scope = format!("{}/.default", endpoint.origin().ascii_serialization());
        Self { http, scope, managed_identity, latest: Mutex::default() }
    }

    /// A token that is not the one that Azure just `refused`, nor about to expire if that can be helped.
    pub(crate) async fn token(&self, refused: Option<&Secret>) -> Result<Secret, Failure> {
        let mut latest = self.latest.lock().await;
        latest.token.take_if(|held| Some(&held.token) == refused);
        let lasting = |latest: &Latest, margin| {
            let held = latest.token.as_ref()?;
            (held.expires_on > OffsetDateTime::now_utc() + margin).then(|| held.token.clone())
        };
        if let Some(token) = lasting(&latest, MARGIN) {
            return Ok(token);
        }
        let failure = match &latest.failure {
            Some((failure, at)) if at.elapsed() < FAILURE_STANDS => failure.clone(),
            _ => match self.fetch().await {
                Ok(fresh) => return Ok(latest.token.insert(fresh).token.clone()),
                Err(failure) => latest.failure.insert((failure, Instant::now())).0.clone(),
            },
        };
        lasting(&latest, Duration::ZERO).ok_or(failure)
    }

    async fn fetch(&self) -> Result<AccessToken, Failure> {
        // Credentials cache their token and cannot be told that it was refused; a new one asks.
        let ask = async { self.credential()?.get_token(&[&self.scope], None).await };
        match timeout(TIMEOUT, ask).await {
            Ok(Ok(token)) => Ok(token),
            Ok(Err(error)) => Err(failure(&error)),
            Err(_) => Err(Failure::new(FailureKind::Transient, "signing in to Azure timed out")),
        }
    }

    fn credential(&self) -> azure_core::Result<Arc<dyn TokenCredential>> {
        let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        let client_options = ClientOptions {
            transport: Some(Transport::new(Arc::new(self.http.clone()))),
            retry: RetryOptions::none(),
            ..ClientOptions::default()
        };
        let client_id = variable("AZURE_CLIENT_ID");
        Ok(if self.managed_identity {
            identity::ManagedIdentityCredential::new(Some(
                identity::ManagedIdentityCredentialOptions {
                    user_assigned_id: client_id.map(identity::UserAssignedId::ClientId),
                    client_options,
                },
            ))?
        } else if let Some(secret) = variable("AZURE_CLIENT_SECRET") {
            identity::ClientSecretCredential::new(
                &variable("AZURE_TENANT_ID").unwrap_or_default(),
                client_id.unwrap_or_default(),
                Secret::new(secret),
                Some(identity::ClientSecretCredentialOptions { client_options }),
            )?
        } else if variable("AZURE_FEDERATED_TOKEN_FILE").is_some() {
            identity::WorkloadIdentityCredential::new(Some(
                identity::WorkloadIdentityCredentialOptions {
                    credential_options: identity::ClientAssertionCredentialOptions {
                        client_options,
                    },
                    ..Default::default()
                },
            ))?
        } else {
            identity::AzureCliCredential::new(Some(identity::AzureCliCredentialOptions {
                tenant_id: variable("AZURE_TENANT_ID"),
                ..Default::default()
            }))?
        })
    }
}

/// A network or a service that fails is no fault of the credentials, and should wake nobody at once.
fn failure(error: &azure_core::Error) -> Failure {
    const DOING: &str = "cannot sign in to Azure";
    let causes = || std::iter::successors(Some(error as &dyn Error), |&cause| cause.source());
    if let Some(network) = causes().find(|cause| cause.is::<reqwest::Error>()) {
        return Failure::caused_by(FailureKind::Transient, DOING, network);
    }
    let status =
        causes().find_map(|cause| cause.downcast_ref::<azure_core::Error>()?.http_status());
    let kind = match status.map(u16::from) {
        Some(429 | 500..) => FailureKind::Transient,
        _ => FailureKind::SignIn,
    };
    Failure::new(kind, error.to_string().lines().next().unwrap_or_default()).during(DOING)
}
