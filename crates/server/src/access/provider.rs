//! An OpenID Connect provider, such as Entra ID: the authorization code flow, with PKCE.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use openidconnect::core::{
    CoreAuthenticationFlow, CoreClient, CoreGenderClaim, CoreIdTokenVerifier,
    CoreJweContentEncryptionAlgorithm, CoreJwsSigningAlgorithm, CoreProviderMetadata,
};
use openidconnect::{
    AdditionalClaims, AuthorizationCode, ClientId, ClientSecret, CsrfToken, EndpointMaybeSet,
    EndpointNotSet, EndpointSet, HttpRequest, HttpResponse, IdToken, IssuerUrl, Nonce,
    PkceCodeChallenge, PkceCodeVerifier, RedirectUrl, Scope, TokenResponse, http,
};
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use url::{Host, Url};

use super::{Role, lock};

const PATIENCE: Duration = Duration::from_secs(15);
/// How long the provider's addresses are remembered, so that strangers cannot make us ask it at will.
const REMEMBERED: Duration = Duration::from_secs(300);

/// A provider, and which of its people get which role.
#[derive(Clone, Debug)]
pub struct ProviderOptions {
    /// The issuer, exactly as its tokens name it.
    pub issuer: String,
    /// What the provider knows this server by.
    pub client_id: String,
    /// Absent for a public client.
    pub client_secret: Option<SecretString>,
    /// What to ask for besides `openid`, `profile` and `email`.
    pub scopes: Vec<String>,
    /// Each app role or group that has a role here.
    pub roles: Vec<(String, Role)>,
}

/// Someone whom the provider has vouched for.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Person {
    pub(crate) name: String,
    issuer: String,
    /// Those of their app roles and groups that had a role here.
    memberships: Vec<String>,
}

/// What a browser keeps while it is away at the provider.
#[derive(Serialize, Deserialize)]
pub(crate) struct Attempt {
    state: String,
    nonce: String,
    verifier: String,
    /// Where the provider sends it back to.
    callback: String,
}

/// Why nobody was signed in.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    #[error("the identity provider cannot be used: {0}")]
    Unavailable(String),
    #[error("the sign-in was refused: {0}")]
    Refused(String),
}

/// The claims in which Entra ID, and most others, list app roles and groups.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Memberships {
    #[serde(default)]
    roles: Vec<String>,
    #[serde(default)]
    groups: Vec<String>,
}

impl AdditionalClaims for Memberships {}

type Token = IdToken<
    Memberships,
    CoreGenderClaim,
    CoreJweContentEncryptionAlgorithm,
    CoreJwsSigningAlgorithm,
>;
type Client = CoreClient<
    EndpointSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointMaybeSet,
    EndpointMaybeSet,
>;

pub(crate) struct Provider {
    options: ProviderOptions,
    issuer: IssuerUrl,
    http: reqwest::Client,
    known: Mutex<Option<(Instant, CoreProviderMetadata)>>,
}

impl Provider {
    /// Asks the provider nothing yet: scaling must start whether or not it answers.
    pub(crate) fn new(options: ProviderOptions) -> Result<Self, String> {
        let issuer = IssuerUrl::new(options.issuer.clone()).ok().filter(|it| is_private(it.url()));
        let issuer = issuer.ok_or("its issuer must be an https:// URL, or one on loopback")?;
        let http = autobus_azure::trust::http_client(reqwest::Client::builder().timeout(PATIENCE));
        let http = http.map_err(|error| error.to_string())?;
        Ok(Self { options, issuer, http, known: Mutex::default() })
    }

    /// The highest role that any of a person's app roles and groups has.
    pub(super) fn role_of(&self, person: &Person) -> Option<Role> {
        let held = self.options.roles.iter().filter(|(name, _)| person.memberships.contains(name));
        held.map(|&(_, role)| role).max().filter(|_| person.issuer == self.options.issuer)
    }

    /// Where to send a browser, and what it must bring back to `callback`.
    pub(crate) async fn begin(&self, callback: String) -> Result<(Url, Attempt), Failure> {
        let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
        let scopes = ["profile", "email"].map(str::to_owned).into_iter();
        let (url, state, nonce) = self
            .client(&callback)
            .await?
            .authorize_url(
                CoreAuthenticationFlow::AuthorizationCode,
                CsrfToken::new_random,
                Nonce::new_random,
            )
            .add_scopes(scopes.chain(self.options.scopes.clone()).map(Scope::new))
            .set_pkce_challenge(challenge)
            .url();
        let (state, nonce) = (state.into_secret(), nonce.secret().clone());
        Ok((url, Attempt { state, nonce, verifier: verifier.into_secret(), callback }))
    }

    /// Trades the code that a browser came back with for the person that it stands for.
    pub(crate) async fn finish(
        &self,
        attempt: Attempt,
        state: &str,
        code: String,
    ) -> Result<Person, Failure> {
        if state != attempt.state {
            return Err(Failure::Refused("it was started in another window".to_owned()));
        }
        let client = self.client(&attempt.callback).await?;
        let exchange = client.exchange_code(AuthorizationCode::new(code)).map_err(unavailable)?;
        let exchange = exchange.set_pkce_verifier(PkceCodeVerifier::new(attempt.verifier));
        let http = self.http.clone();
        let send = move |request| send(http.clone(), request);
        let tokens = exchange.request_async(&send).await.map_err(refused)?;
        let token = tokens.id_token().ok_or(Failure::Refused("there is no ID token".to_owned()))?;
        let token: Token = token.to_string().parse().map_err(refused)?;

        // The keys are read for each sign-in, so a new one works, and a withdrawn one fails, at once.
        let keys = self.discover().await?.jwks().clone();
        let id = ClientId::new(self.options.client_id.clone());
        let verifier = CoreIdTokenVerifier::new_public_client(id, self.issuer.clone(), keys);
        let claims = token.claims(&verifier, &Nonce::new(attempt.nonce)).map_err(refused)?;

        let name = claims.preferred_username().map(|name| name.as_str());
        let name = name.or(claims.email().map(|email| email.as_str())).unwrap_or(claims.subject());
        let Memberships { roles, groups } = claims.additional_claims();
        let is_held = |name: &&String| roles.iter().chain(groups).any(|held| held == *name);
        let memberships = self.options.roles.iter().map(|(name, _)| name).filter(is_held);
        Ok(Person {
            name: name.to_owned(),
            issuer: self.options.issuer.clone(),
            memberships: memberships.cloned().collect(),
        })
    }

    async fn client(&self, callback: &str) -> Result<Client, Failure> {
        let known = lock(&self.known).clone().filter(|(read, _)| read.elapsed() < REMEMBERED);
        let metadata = match known {
            Some((_, metadata)) => metadata,
            None => self.discover().await?,
        };
        let ProviderOptions { client_id, client_secret, .. } = &self.options;
        let secret = client_secret.as_ref().map(|it| ClientSecret::new(it.expose_secret().into()));
        Ok(CoreClient::from_provider_metadata(metadata, ClientId::new(client_id.clone()), secret)
            .set_redirect_uri(RedirectUrl::new(callback.to_owned()).map_err(unavailable)?))
    }

    async fn discover(&self) -> Result<CoreProviderMetadata, Failure> {
        let http = self.http.clone();
        let send = move |request| send(http.clone(), request);
        let found = CoreProviderMetadata::discover_async(self.issuer.clone(), &send).await;
        let metadata = found.map_err(unavailable)?;
        *lock(&self.known) = Some((Instant::now(), metadata.clone()));
        Ok(metadata)
    }
}

/// The library's own client would bring a second reqwest, with roots of its own.
async fn send(http: reqwest::Client, request: HttpRequest) -> reqwest::Result<HttpResponse> {
    let reply = http.execute(request.try_into()?).await?;
    let (status, headers) = (reply.status(), reply.headers().clone());
    let mut response = http::Response::new(reply.bytes().await?.into());
    (*response.status_mut(), *response.headers_mut()) = (status, headers);
    Ok(response)
}

/// Whether nobody on the network can read what is sent to `url`.
pub fn is_private(url: &Url) -> bool {
    let is_loopback = match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    };
    url.scheme() == "https" || url.scheme() == "http" && is_loopback
}

fn unavailable(error: impl std::error::Error) -> Failure {
    Failure::Unavailable(with_causes(&error))
}

fn refused(error: impl std::error::Error) -> Failure {
    Failure::Refused(with_causes(&error))
}

fn with_causes(error: &dyn std::error::Error) -> String {
    let chain = std::iter::successors(Some(error), |error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

#[cfg(test)]
mod tests {
    use super::is_private;

    #[test]
    fn plain_http_is_private_only_on_loopback() {
        let judge = |url: &str| is_private(&url.parse().unwrap());
        for url in
            ["https://login.example", "http://localhost:1", "http://[::1]", "http://127.0.0.1"]
        {
            assert!(judge(url), "{url}");
        }
        for url in ["http://login.example", "http://localhost.example", "ftp://localhost"] {
            assert!(!judge(url), "{url}");
        }
    }
}
