//! The identities that can sign in.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use ring::hmac;
use ring::rand::{self, SystemRandom};
use serde::{Deserialize, Serialize};

/// What an identity may do. There is one identity for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    /// Everything.
    Owner,
    /// Reading, short of keys, webhook URLs and what went into or came out of a deployment.
    Reader,
}

impl Role {
    pub(super) const ALL: [Self; 2] = [Self::Owner, Self::Reader];

    pub(crate) fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|role| role.name() == name)
    }

    /// The name that routes and the store use.
    pub fn name(self) -> &'static str {
        match self {
            Self::Owner => "owner",
            Self::Reader => "reader",
        }
    }
}

/// What a client signs in with. It has no `Debug`, to stay out of logs.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Credentials {
    /// Says which identity this is.
    pub client_id: String,
    /// Proves it.
    pub client_secret: String,
}

/// An identity as it is stored.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Identity {
    pub(super) client_id: String,
    secret: String,
    /// Signs this identity's tokens. Clients never see it, so they cannot prolong one.
    signing_key: String,
}

impl Identity {
    pub(super) fn generate() -> Self {
        Self::new(uuid::Uuid::new_v4().to_string())
    }

    /// The same identity with a new secret, for which no earlier token holds.
    pub(super) fn rotated(&self) -> Self {
        Self::new(self.client_id.clone())
    }

    fn new(client_id: String) -> Self {
        Self { client_id, secret: random_secret(), signing_key: random_secret() }
    }

    pub(super) fn credentials(&self) -> Credentials {
        Credentials { client_id: self.client_id.clone(), client_secret: self.secret.clone() }
    }

    /// Compares in constant time, by comparing the two secrets' signatures.
    pub(super) fn has_secret(&self, offered: &str) -> bool {
        let expected = hmac::sign(&self.key(), self.secret.as_bytes());
        hmac::verify(&self.key(), offered.as_bytes(), expected.as_ref()).is_ok()
    }

    pub(super) fn key(&self) -> hmac::Key {
        hmac::Key::new(hmac::HMAC_SHA256, self.signing_key.as_bytes())
    }
}

/// 256 random bits. The prefix lets secret scanners know one, and keeps a leading `-` from
/// being read as an option by `az login -p`.
fn random_secret() -> String {
    let bytes =
        rand::generate::<[u8; 32]>(&SystemRandom::new()).expect("the system has randomness");
    format!("autobus_{}", BASE64_URL_SAFE_NO_PAD.encode(bytes.expose()))
}
