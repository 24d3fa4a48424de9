//! The descriptions of entities, to and from the properties that the registry keeps. An element has
//! the name of its property, with a capital.

use autobus_arm::{ResourceId, duration};
use autobus_control::{
    AccessKey, DEFAULT_RULE, EntityWrite, KeyWrite, Kind, Resource, destination_name,
};
use serde_json::Value;

use super::error::{Error, Result};
use super::rule;
use super::xml::Element;

const COUNTS: &str = "http://schemas.microsoft.com/netservices/2011/06/servicebus";

// Each kind's elements, in Azure's order.
const QUEUE: &str = "LockDuration MaxSizeInMegabytes RequiresDuplicateDetection RequiresSession \
    DefaultMessageTimeToLive DeadLetteringOnMessageExpiration DuplicateDetectionHistoryTimeWindow \
    MaxDeliveryCount EnableBatchedOperations SizeInBytes MessageCount IsAnonymousAccessible \
    AuthorizationRules Status ForwardTo CreatedAt UpdatedAt AccessedAt UserMetadata CountDetails \
    AutoDeleteOnIdle EnablePartitioning EntityAvailabilityStatus ForwardDeadLetteredMessagesTo \
    EnableExpress MaxMessageSizeInKilobytes";
const TOPIC: &str = "DefaultMessageTimeToLive MaxSizeInMegabytes RequiresDuplicateDetection \
    DuplicateDetectionHistoryTimeWindow EnableBatchedOperations SizeInBytes \
    FilteringMessagesBeforePublishing IsAnonymousAccessible AuthorizationRules Status CreatedAt \
    UpdatedAt AccessedAt UserMetadata SupportOrdering CountDetails SubscriptionCount \
    AutoDeleteOnIdle EnablePartitioning EntityAvailabilityStatus EnableSubscriptionPartitioning \
    EnableExpress MaxMessageSizeInKilobytes";
const SUBSCRIPTION: &str = "LockDuration RequiresSession DefaultMessageTimeToLive \
    DeadLetteringOnMessageExpiration DeadLetteringOnFilterEvaluationExceptions MessageCount \
    MaxDeliveryCount EnableBatchedOperations Status ForwardTo CreatedAt UpdatedAt AccessedAt \
    UserMetadata ForwardDeadLetteredMessagesTo CountDetails AutoDeleteOnIdle EntityAvailabilityStatus";

/// The name of a kind's description, and its elements.
fn layout(kind: Kind) -> (&'static str, impl Iterator<Item = &'static str>) {
    let (name, elements) = match kind {
        Kind::Queue => ("QueueDescription", QUEUE),
        Kind::Topic => ("TopicDescription", TOPIC),
        Kind::Subscription => ("SubscriptionDescription", SUBSCRIPTION),
        _ => ("RuleDescription", ""),
    };
    (name, elements.split_whitespace())
}

/// The value of an element that is the same for every entity here.
fn constant(element: &str) -> Option<&'static str> {
    match element {
        "EntityAvailabilityStatus" => Some("Available"),
        "IsAnonymousAccessible"
        | "FilteringMessagesBeforePublishing"
        | "EnableSubscriptionPartitioning" => Some("false"),
        _ => None,
    }
}

fn property(element: &str) -> String {
    element[..1].to_lowercase() + &element[1..]
}

/// The write that a description asks for, to the one of `ids` that is of its kind.
pub(super) fn read(
    description: &Element,
    ids: Vec<ResourceId>,
    is_update: bool,
) -> Result<EntityWrite> {
    let is_described =
        |id: &ResourceId| Kind::of(id).is_ok_and(|it| layout(it).0 == description.name);
    let id = ids.into_iter().find(is_described).ok_or_else(|| {
        Error::bad_request(format!("a `{}` does not belong at this path", description.name))
    })?;
    let kind = Kind::of(&id)?;
    let properties = if kind == Kind::SubscriptionRule {
        rule::read(description)?
    } else {
        let text = |element| Some(description.text_of(element)?).filter(|it| !it.trim().is_empty());
        let given = layout(kind).1.filter(|element| constant(element).is_none());
        given.filter_map(|element| Some((property(element), text(element)?))).collect()
    };
    let first_rule = match description.child("DefaultRuleDescription") {
        Some(first) if kind == Kind::Subscription => {
            Some((first.text_of("Name").unwrap_or(DEFAULT_RULE).to_owned(), rule::read(first)?))
        }
        _ => None,
    };
    let keys = description.child("AuthorizationRules");
    let keys = keys.map(|keys| keys.children.iter().map(read_key).collect());
    Ok(EntityWrite { id, properties, is_update, first_rule, keys })
}

fn read_key(rule: &Element) -> KeyWrite {
    let rights = rule.child("Rights").into_iter().flat_map(|rights| &rights.children);
    KeyWrite {
        name: rule.text_of("KeyName").unwrap_or_default().to_owned(),
        rights: rights.map(|right| right.text.clone()).collect(),
        primary: rule.text_of("PrimaryKey").map(str::to_owned),
        secondary: rule.text_of("SecondaryKey").map(str::to_owned),
    }
}

/// Describes an entity that has these `keys`, to a client that knows its namespace as `host`.
pub(super) fn describe(kind: Kind, entity: &Resource, keys: &[&AccessKey], host: &str) -> Element {
    let properties = &entity.body["properties"];
    if kind == Kind::SubscriptionRule {
        return rule::describe(entity.id.name(), properties);
    }
    let (name, elements) = layout(kind);
    let element = |element: &str| {
        let text = match (element, &properties[property(element)]) {
            ("AuthorizationRules", _) => {
                let described = keys.iter().map(|key| describe_key(key));
                return Some(Element::new(element).with(described));
            }
            ("CountDetails", Value::Object(counts)) => {
                let count = |(name, count): (&String, _)| {
                    Element::leaf(format!("d2p1:{}{}", name[..1].to_uppercase(), &name[1..]), count)
                };
                let details = Element::new(element).attribute("xmlns:d2p1", COUNTS);
                return Some(details.with(counts.iter().map(count)));
            }
            ("ForwardTo" | "ForwardDeadLetteredMessagesTo", Value::String(name))
                if !name.contains("://") =>
            {
                format!("sb://{host}/{}", destination_name(name))
            }
            (
                "LockDuration"
                | "DefaultMessageTimeToLive"
                | "DuplicateDetectionHistoryTimeWindow"
                | "AutoDeleteOnIdle",
                Value::String(text),
            ) => duration::format(duration::parse(text).ok()?),
            (_, Value::Null) => constant(element)?.to_owned(),
            (_, Value::String(text)) => text.clone(),
            (_, value) => value.to_string(),
        };
        Some(Element::leaf(element, text))
    };
    Element::new(name).with(elements.filter_map(element))
}

/// It has no times, like a rule on Azure that was made without them.
fn describe_key(key: &AccessKey) -> Element {
    let held =
        [("Manage", key.rights.manage), ("Listen", key.rights.listen), ("Send", key.rights.send)];
    let rights = held.into_iter().filter(|&(_, is_held)| is_held);
    Element::new("AuthorizationRule").attribute("i:type", "SharedAccessAuthorizationRule").with([
        Element::leaf("ClaimType", "SharedAccessKey"),
        Element::leaf("ClaimValue", "None"),
        Element::new("Rights").with(rights.map(|(right, _)| Element::leaf("AccessRights", right))),
        Element::leaf("KeyName", &key.name),
        Element::leaf("PrimaryKey", &key.primary),
        Element::leaf("SecondaryKey", &key.secondary),
    ])
}

pub(super) fn describe_namespace(namespace: &Resource) -> Element {
    let time = |key: &str| namespace.body["properties"][key].as_str().unwrap_or_default();
    Element::new("NamespaceInfo").with([
        Element::leaf("CreatedTime", time("createdAt")),
        Element::leaf("MessagingSKU", "Premium"),
        Element::leaf("MessagingUnits", &namespace.body["sku"]["capacity"]),
        Element::leaf("ModifiedTime", time("updatedAt")),
        Element::leaf("Name", namespace.id.name()),
        Element::leaf("NamespaceType", "Messaging"),
    ])
}
