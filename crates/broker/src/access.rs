//! Who may do what: shared access keys, and the tokens that are signed with them.

use std::rc::Rc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use percent_encoding::percent_decode_str;
use ring::hmac;

use crate::AccessKey;
use crate::address::Address;
use crate::refusal::Refusal;
use crate::time::{Millis, NEVER};

/// More than one for each queue that a namespace can hold on a few units.
const MAX_GRANTS: usize = 4096;
const WRONG_KEY: Refusal = Refusal::Unauthorized("the key's name or the key is wrong");
const OTHER_ENTITY: Refusal = Refusal::Unauthorized("the token or its key is for another entity");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Right {
    Send,
    Listen,
    /// Either, which is enough to reach a management node.
    Any,
}

/// What a connection has proved.
#[derive(Default)]
pub(crate) struct Grants(Vec<Grant>);

struct Grant {
    key: Rc<AccessKey>,
    /// Which of the key's two secrets was used.
    secret: String,
    scope: String,
    expires_at: Millis,
}

impl Grants {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Checks a key that is given in the clear, by SASL PLAIN.
    pub(crate) fn add_key(
        &mut self,
        keys: &[Rc<AccessKey>],
        name: &str,
        secret: &[u8],
    ) -> Result<(), Refusal> {
        // Comparing signatures takes the same time however much of the secret is right.
        let signature = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, secret), b"");
        for (key, secret) in signers(keys, name, b"", signature.as_ref())? {
            self.add(Grant { key, secret, scope: String::new(), expires_at: NEVER })?;
        }
        Ok(())
    }

    /// Checks a shared access signature, as Microsoft's page "Service Bus access control with
    /// Shared Access Signatures" describes it.
    pub(crate) fn add_token(
        &mut self,
        keys: &[Rc<AccessKey>],
        token: &str,
        audience: &Address,
        now: Millis,
    ) -> Result<(), Refusal> {
        let fields = token.strip_prefix("SharedAccessSignature ").ok_or(Refusal::Unauthorized(
            "a local namespace takes shared access signatures, not Microsoft Entra tokens",
        ))?;
        let field = |name: &str| {
            (fields.split('&').find_map(|field| field.strip_prefix(name)?.strip_prefix('=')))
                .ok_or(Refusal::Unauthorized("the token lacks one of sr, sig, se and skn"))
        };
        let decode = |text| percent_decode_str(text).decode_utf8_lossy();
        let (resource, expiry) = (field("sr")?, field("se")?);
        let signature = BASE64.decode(&*decode(field("sig")?)).map_err(|_| WRONG_KEY)?;
        let signed = format!("{resource}\n{expiry}");
        let signers = signers(keys, &decode(field("skn")?), signed.as_bytes(), &signature)?;

        let expires_at = expiry.parse::<Millis>().map_or(0, |seconds| seconds.saturating_mul(1000));
        if expires_at <= now {
            return Err(Refusal::TokenExpired(expires_at / 1000));
        }
        // Some clients leave the scheme out, and the host must not be taken for a queue.
        let resource = decode(resource);
        // Administration clients sign a whole URL, with its query and its own escapes.
        let resource = percent_decode_str(resource.split('?').next().unwrap_or_default());
        let resource = resource.decode_utf8_lossy();
        let host_and_path = resource.split_once("://").map_or(&*resource, |(_, rest)| rest);
        let scope = Address::parse(&format!("sb://{host_and_path}"))?.path;
        let grant = |(key, secret)| Grant { key, secret, scope: scope.clone(), expires_at };
        let mut grants: Vec<_> = signers.into_iter().map(grant).collect();
        grants.retain(|grant| audience.path.is_empty() || grant.covers(audience));
        if grants.is_empty() {
            return Err(OTHER_ENTITY);
        }
        grants.into_iter().try_for_each(|grant| self.add(grant))
    }

    fn add(&mut self, grant: Grant) -> Result<(), Refusal> {
        self.0.retain(|old| (&old.scope, &old.key) != (&grant.scope, &grant.key));
        if self.0.len() == MAX_GRANTS {
            return Err(Refusal::Limit("too many tokens on one connection"));
        }
        self.0.push(grant);
        Ok(())
    }

    pub(crate) fn check(&self, address: &Address, right: Right) -> Result<(), Refusal> {
        let mut covering = self.0.iter().filter(|grant| grant.covers(address)).peekable();
        if covering.peek().is_none() {
            return Err(Refusal::Unauthorized("there is no valid token for this entity"));
        }
        let allows = |grant: &Grant| {
            let rights = grant.key.rights;
            rights.manage
                || (rights.send && right != Right::Listen)
                || (rights.listen && right != Right::Send)
        };
        covering.any(allows).then_some(()).ok_or(Refusal::LacksRight(match right {
            Right::Send => "Send",
            Right::Listen | Right::Any => "Listen",
        }))
    }

    /// Drops what has expired or was proved with a secret that has been replaced, and takes up
    /// changed rights. Gives the time of the next expiry.
    pub(crate) fn review(&mut self, keys: &[Rc<AccessKey>], now: Millis) -> Millis {
        self.0.retain_mut(|grant| {
            let same = |key: &&Rc<AccessKey>| {
                (&key.name, &key.queue) == (&grant.key.name, &grant.key.queue)
                    && [&key.primary, &key.secondary].contains(&&grant.secret)
            };
            let Some(key) = keys.iter().find(same) else { return false };
            grant.key = key.clone();
            now < grant.expires_at
        });
        self.next_expiry()
    }

    pub(crate) fn next_expiry(&self) -> Millis {
        self.0.iter().map(|grant| grant.expires_at).min().unwrap_or(NEVER)
    }
}

/// The name of the key by which a token has the Manage right over a path in the namespace, or
/// `None` if the token is good and its key lacks that right. `now` is in milliseconds since 1970.
/// The error is for the client.
pub fn check_manage_right(
    keys: &[AccessKey],
    token: &str,
    path: &str,
    now: i64,
) -> Result<Option<String>, String> {
    let check = || {
        let keys: Vec<_> = keys.iter().cloned().map(Rc::new).collect();
        let (address, mut grants) =
            (Address::parse(&format!("sb://host/{path}"))?, Grants::default());
        grants.add_token(&keys, token, &address, now)?;
        let covering = grants.0.iter().filter(|grant| grant.covers(&address));
        match covering.max_by_key(|grant| grant.key.rights.manage) {
            Some(grant) => Ok(grant.key.rights.manage.then(|| grant.key.name.clone())),
            None => Err(OTHER_ENTITY),
        }
    };
    check().map_err(|refusal| refusal.to_string())
}

impl Grant {
    fn covers(&self, address: &Address) -> bool {
        address.is_within(&self.scope)
            && self.key.queue.as_ref().is_none_or(|name| address.belongs_to(name))
    }
}

/// The keys of this name, with their secrets, that made a signature. Several entities may use one
/// name, and one secret too.
fn signers(
    keys: &[Rc<AccessKey>],
    name: &str,
    signed: &[u8],
    signature: &[u8],
) -> Result<Vec<(Rc<AccessKey>, String)>, Refusal> {
    let signers: Vec<_> = (keys.iter().filter(|key| key.name.eq_ignore_ascii_case(name)))
        .flat_map(|key| [(key, &key.primary), (key, &key.secondary)])
        .filter(|(_, secret)| {
            let secret_key = hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes());
            !secret.is_empty() && hmac::verify(&secret_key, signed, signature).is_ok()
        })
        .map(|(key, secret)| (key.clone(), secret.clone()))
        .collect();
    if signers.is_empty() { Err(WRONG_KEY) } else { Ok(signers) }
}
