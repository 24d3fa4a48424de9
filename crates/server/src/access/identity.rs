//! The shared identities, one for each role, that tools and scripts sign in as.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use ring::hmac;
use ring::rand::{self, SystemRandom};
use serde::{Deserialize, Serialize};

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

    /// Tells this secret from those before and after it, and gives neither away.
    pub(super) fn fingerprint(&self) -> String {
        BASE64_URL_SAFE_NO_PAD.encode(hmac::sign(&self.key(), b"fingerprint"))
    }

    pub(super) fn key(&self) -> hmac::Key {
        hmac::Key::new(hmac::HMAC_SHA256, self.signing_key.as_bytes())
    }
}

/// 256 random bits. The prefix lets secret scanners know one, and keeps a leading `-` from
/// being read as an option by `az login -p`.
pub(super) fn random_secret() -> String {
    let bytes =
        rand::generate::<[u8; 32]>(&SystemRandom::new()).expect("the system has randomness");
    format!("autobus_{}", BASE64_URL_SAFE_NO_PAD.encode(bytes.expose()))
}
