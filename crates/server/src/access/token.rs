//! Access tokens. They are JWTs because Terraform's provider reads its own identity out of one.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use jiff::{SignedDuration, Timestamp};
use ring::hmac;
use serde::{Deserialize, Serialize};

use super::identity::Identity;

/// The only header that is written. A token's own header is signed but never consulted, so it
/// cannot choose the algorithm.
const HEADER: &str = r#"{"alg":"HS256","typ":"JWT"}"#;

/// Why a token lets nobody in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Rejected {
    #[error("the access token is not one that this server signed, or its secret was rotated")]
    Invalid,
    #[error("the access token has expired")]
    Expired,
}

#[derive(Serialize, Deserialize)]
struct Claims {
    appid: String,
    oid: String,
    tid: String,
    exp: i64,
}

pub(super) fn issue(identity: &Identity, tenant: &str, life: SignedDuration) -> String {
    let claims = Claims {
        appid: identity.client_id.clone(),
        oid: identity.client_id.clone(),
        tid: tenant.to_owned(),
        exp: Timestamp::now().as_second().saturating_add(life.as_secs()),
    };
    let claims = serde_json::to_vec(&claims).expect("claims are strings and numbers");
    let signed = format!("{}.{}", BASE64.encode(HEADER), BASE64.encode(claims));
    let signature = hmac::sign(&identity.key(), signed.as_bytes());
    format!("{signed}.{}", BASE64.encode(signature))
}

/// Checks that `identity` was given this token, and that it still holds at `now`.
pub(super) fn verify(token: &str, identity: &Identity, now: Timestamp) -> Result<(), Rejected> {
    let claims = || {
        let (signed, signature) = token.rsplit_once('.')?;
        hmac::verify(&identity.key(), signed.as_bytes(), &BASE64.decode(signature).ok()?).ok()?;
        serde_json::from_slice::<Claims>(&BASE64.decode(signed.split_once('.')?.1).ok()?).ok()
    };
    match claims() {
        None => Err(Rejected::Invalid),
        Some(claims) if claims.exp <= now.as_second() => Err(Rejected::Expired),
        Some(_) => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOUR: SignedDuration = SignedDuration::from_hours(1);

    #[test]
    fn a_token_holds_until_it_expires() {
        let identity = Identity::generate();
        let token = issue(&identity, "tenant", HOUR);
        assert_eq!(verify(&token, &identity, Timestamp::now()), Ok(()));
        assert_eq!(verify(&token, &identity, Timestamp::now() + HOUR), Err(Rejected::Expired));
    }

    #[test]
    fn rotation_ends_the_tokens_given_before() {
        let identity = Identity::generate();
        let token = issue(&identity, "tenant", HOUR);
        assert_eq!(verify(&token, &identity.rotated(), Timestamp::now()), Err(Rejected::Invalid));
    }

    #[test]
    fn no_part_of_a_token_can_be_changed() {
        let identity = Identity::generate();
        let (short, long) = (issue(&identity, "t", HOUR), issue(&identity, "t", HOUR * 2));
        let short: Vec<_> = short.split('.').collect();
        let long: Vec<_> = long.split('.').collect();
        let unsigned = BASE64.encode(r#"{"alg":"none"}"#);
        for parts in [[short[0], long[1], short[2]], [&unsigned, short[1], ""], ["", "", ""]] {
            let verdict = verify(&parts.join("."), &identity, Timestamp::now());
            assert_eq!(verdict, Err(Rejected::Invalid), "{parts:?}");
        }
    }
}
