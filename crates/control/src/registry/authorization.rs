//! Shared access authorization rules and their keys.

use std::net::IpAddr;

use autobus_arm::ResourceId;
use autobus_broker::{AccessKey, Rights};
use base64::prelude::{BASE64_STANDARD, Engine};
use ring::rand::{self, SystemRandom};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::draft::Draft;
use super::kind::{Kind, entity_path, namespace_of};
use super::members::Members;
use super::orders;
use crate::error::{Error, Result};
use crate::options::BrokerOptions;
use crate::store::{Edit, Stored};

/// The rule that every namespace is made with.
pub const ROOT_RULE: &str = "RootManageSharedAccessKey";

/// A rule's secrets, in the shape of ARM's `listKeys`. It has no `Debug`, to stay out of logs.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Keys {
    /// The rule's name.
    pub key_name: String,
    /// The first key.
    pub primary_key: String,
    /// The second key.
    pub secondary_key: String,
    /// What an SDK connects with, using the first key.
    pub primary_connection_string: String,
    /// The same, using the second key.
    pub secondary_connection_string: String,
}

impl Keys {
    /// Those of a stored rule, in a namespace that listens on `port`.
    pub(crate) fn of(rule: &Stored, broker: &BrokerOptions, port: u16) -> Result<Self> {
        let key = access_key(rule)?;
        let host = match (&broker.name, broker.host) {
            (Some(name), _) => name.clone(),
            (None, address) if address.is_unspecified() => "localhost".to_owned(),
            (None, IpAddr::V6(address)) => format!("[{address}]"),
            (None, address) => address.to_string(),
        };
        let is_plain = namespace_of(&rule.id).is_some_and(|id| broker.tls_of(&id).is_none());
        let connection_string = |secret: &str| {
            let name = &key.name;
            let mut text = format!(
                "Endpoint=sb://{host}:{port};SharedAccessKeyName={name};SharedAccessKey={secret}"
            );
            text.extend(key.queue.iter().flat_map(|queue| [";EntityPath=", queue]));
            // This is how the SDKs are told to do without TLS.
            text.extend(is_plain.then_some(";UseDevelopmentEmulator=true"));
            text
        };
        Ok(Self {
            primary_connection_string: connection_string(&key.primary),
            secondary_connection_string: connection_string(&key.secondary),
            key_name: key.name,
            primary_key: key.primary,
            secondary_key: key.secondary,
        })
    }
}

/// Replaces a key, given the body of ARM's `regenerateKeys`: a `keyType`, and perhaps a `key`.
pub(crate) async fn regenerate_key(
    edit: &mut Edit,
    rule: &ResourceId,
    request: Value,
) -> Result<()> {
    rule_kind(rule)?;
    let mut request = Members::of(request)?;
    let which = match request.text("keyType")?.unwrap_or_default().to_lowercase().as_str() {
        "primarykey" => "primary",
        "secondarykey" => "secondary",
        _ => return Err(request.wrong("keyType", "must be PrimaryKey or SecondaryKey")),
    };
    let key = request.text("key")?.unwrap_or_else(random_key);
    set_key(edit, rule, which, key).await
}

/// Sets a rule's `primary` or `secondary` key.
pub(super) async fn set_key(
    edit: &mut Edit,
    rule: &ResourceId,
    which: &str,
    key: String,
) -> Result<()> {
    let kind = rule_kind(rule)?;
    // Azure also takes 44 characters with no padding, which hold a byte more.
    if !BASE64_STANDARD.decode(&key).is_ok_and(|bytes| matches!(bytes.len(), 32 | 33)) {
        let message = format!("the {which} key must be 256 bits in base64");
        return Err(Error::invalid("InvalidRequestContent", message).at("key"));
    }
    let mut stored = edit.resource(rule).await?.ok_or_else(|| kind.missing(rule))?;
    if stored.private[which] == key {
        return Ok(());
    }
    stored.private[which] = key.into();
    edit.put(&stored.id, &stored.body, &stored.private).await?;
    let target =
        orders::target(edit, &namespace_of(rule).ok_or_else(|| kind.missing(rule))?).await?;
    edit.put_target(&target).await?;
    let note = format!("The {which} key of `{}` was replaced.", stored.id.name());
    Ok(edit.note(&target, note, Vec::new()).await?)
}

pub(crate) fn rule_kind(id: &ResourceId) -> Result<Kind> {
    match Kind::of(id)? {
        kind if kind.has_keys() => Ok(kind),
        _ => Err(Error::invalid("BadRequest", "only an authorization rule has keys")),
    }
}

/// The body of [`ROOT_RULE`].
pub(super) fn root_rule() -> Value {
    json!({"properties": {"rights": ["Listen", "Manage", "Send"]}})
}

/// The key that every copy of Microsoft's emulator takes. It is never stored.
pub(super) fn emulator_key() -> AccessKey {
    AccessKey {
        name: ROOT_RULE.to_owned(),
        queue: None,
        primary: AccessKey::WELL_KNOWN.to_owned(),
        secondary: AccessKey::WELL_KNOWN.to_owned(),
        rights: Rights { send: true, listen: true, manage: true },
    }
}

/// A stored rule, as its namespace's process takes it.
pub(super) fn access_key(stored: &Stored) -> Result<AccessKey> {
    let secret = |which: &str| match stored.private[which].as_str() {
        Some(secret) => Ok(secret.to_owned()),
        None => Err(Error::unavailable(format!("the keys of `{}` are unreadable", stored.id))),
    };
    let entity = stored.id.parent().filter(|parent| Kind::of(parent).is_ok_and(Kind::is_entity));
    Ok(AccessKey {
        name: stored.id.name().to_owned(),
        queue: entity.as_ref().map(entity_path),
        primary: secret("primary")?,
        secondary: secret("secondary")?,
        rights: rights(&mut Members::of(stored.body.clone())?.object("properties")?)?,
    })
}

pub(super) fn draft(draft: &mut Draft) -> Result<()> {
    rights(&mut draft.properties)?;
    if draft.stored.is_none() {
        draft.private = json!({"primary": random_key(), "secondary": random_key()});
    }
    Ok(())
}

fn rights(properties: &mut Members) -> Result<Rights> {
    let given = properties.take("rights").unwrap_or_default();
    let known = |right: &Value| {
        let right = right.as_str()?;
        ["Listen", "Send", "Manage"].into_iter().find(|known| known.eq_ignore_ascii_case(right))
    };
    let names =
        given.as_array().and_then(|given| given.iter().map(known).collect::<Option<Vec<_>>>());
    let Some(names) = names.filter(|names| !names.is_empty()) else {
        return Err(properties.wrong("rights", "must list one or more of Listen, Send and Manage"));
    };
    let [listen, send, manage] = ["Listen", "Send", "Manage"].map(|right| names.contains(&right));
    if manage && !(listen && send) {
        return Err(properties.wrong("rights", "must have Listen and Send where it has Manage"));
    }
    properties.set("rights", names);
    Ok(Rights { send, listen, manage })
}

fn random_key() -> String {
    let bytes =
        rand::generate::<[u8; 32]>(&SystemRandom::new()).expect("the system has randomness");
    BASE64_STANDARD.encode(bytes.expose())
}
