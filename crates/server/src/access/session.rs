//! Sessions: secrets that stand for someone for a while. They are stored, so they can be ended, and
//! every replica honours them.

use autobus_control::Result;
use axum::extract::FromRequestParts;
use axum::http::StatusCode;
use axum::http::request::Parts;
use jiff::{SignedDuration, Timestamp};
use ring::hmac;
use serde::{Deserialize, Serialize};

use super::identity::random_secret;
use super::provider::Person;
use super::{Access, Role};

/// Long enough to carry a link or a code from one window to another.
const ONE_TIME_LIFE: SignedDuration = SignedDuration::from_mins(10);
/// A working day. It is also how long a person keeps a role that the provider has taken away.
const SESSION_LIFE: SignedDuration = SignedDuration::from_hours(12);

/// What a secret is for. It is worth nothing anywhere else: a browser sends a cookie to every port
/// of a host, and so to other programs on it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// In a link, to be traded once for a cookie.
    Link,
    /// A browser's, for the portal.
    Cookie,
    /// Shown in the portal, to be traded once for a token.
    Code,
    /// The command line's, for the API.
    Token,
}

impl Purpose {
    fn is_one_time(self) -> bool {
        matches!(self, Self::Link | Self::Code)
    }

    fn name(self) -> &'static str {
        match self {
            Self::Link => "link",
            Self::Cookie => "cookie",
            Self::Code => "code",
            Self::Token => "token",
        }
    }
}

/// Someone who has signed in.
#[derive(Clone)]
pub(crate) struct Caller {
    /// A person's sign-in name, or the role of a shared identity.
    pub(crate) name: String,
    pub(crate) role: Role,
    holder: Holder,
}

/// Whom a session stands for, as it is stored.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Holder {
    /// A shared identity, for as long as its secret is the one with this fingerprint.
    Identity { role: Role, fingerprint: String },
    /// No session that is made from this one lasts past `until`, so the provider is asked again.
    Person { person: Person, until: Timestamp },
}

/// A new session.
pub(crate) struct Granted {
    pub(crate) secret: String,
    pub(crate) expires: Timestamp,
}

impl Caller {
    /// Why they may not do what takes `role`.
    pub(crate) fn refusal(&self, role: Role) -> String {
        format!("this takes the role of {}, and yours is {}", role.name(), self.role.name())
    }

    pub(crate) fn is_person(&self) -> bool {
        matches!(self.holder, Holder::Person { .. })
    }
}

/// The guards of the API and of the portal put the caller among a request's extensions.
impl<S: Sync> FromRequestParts<S> for Caller {
    type Rejection = StatusCode;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, StatusCode> {
        parts.extensions.get().cloned().ok_or(StatusCode::UNAUTHORIZED)
    }
}

impl Access {
    /// Whoever has the secret of the shared identity with this role.
    pub(crate) fn shared(&self, role: Role) -> Caller {
        let holder = Holder::Identity { role, fingerprint: self.identity(role).fingerprint() };
        Caller { name: role.name().to_owned(), role, holder }
    }

    /// A person whom the provider has just vouched for, if they have a role.
    pub(crate) fn admit(&self, person: Person) -> Option<Caller> {
        self.recognise(Holder::Person { person, until: Timestamp::now() + SESSION_LIFE })
    }

    pub(crate) async fn grant(&self, purpose: Purpose, caller: &Caller) -> Result<Granted> {
        let life = if purpose.is_one_time() { ONE_TIME_LIFE } else { SESSION_LIFE };
        let mut expires = Timestamp::now() + life;
        if let Holder::Person { until, .. } = caller.holder {
            expires = expires.min(until);
        }
        let secret = random_secret();
        let body = serde_json::to_string(&caller.holder).expect("a holder has only text for keys");
        self.control.put_session(self.key(purpose, &secret).as_ref(), &body, expires).await?;
        Ok(Granted { secret, expires })
    }

    /// Whom a secret stands for. That uses up a link or a code.
    pub(crate) async fn redeem(&self, purpose: Purpose, secret: &str) -> Result<Option<Caller>> {
        let key = self.key(purpose, secret);
        let body = if purpose.is_one_time() {
            self.control.take_session(key.as_ref()).await?
        } else {
            self.control.session(key.as_ref()).await?
        };
        Ok(body.and_then(|body| self.recognise(serde_json::from_str(&body).ok()?)))
    }

    pub(crate) async fn revoke(&self, purpose: Purpose, secret: &str) -> Result<()> {
        self.control.take_session(self.key(purpose, secret).as_ref()).await.map(drop)
    }

    /// The role is worked out anew each time, so that a change to the options holds at once.
    fn recognise(&self, holder: Holder) -> Option<Caller> {
        match &holder {
            Holder::Identity { role, fingerprint } => {
                (*fingerprint == self.identity(*role).fingerprint()).then(|| self.shared(*role))
            }
            Holder::Person { person, .. } => {
                let role = self.provider()?.role_of(person)?;
                Some(Caller { name: person.name.clone(), role, holder })
            }
        }
    }

    /// Keyed by the owner's identity, so that rotating it ends every session.
    fn key(&self, purpose: Purpose, secret: &str) -> hmac::Tag {
        let text = format!("{} {secret}", purpose.name());
        hmac::sign(&self.identity(Role::Owner).key(), text.as_bytes())
    }
}
