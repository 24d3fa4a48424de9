//! What a path names. A router cannot tell: its case is free, and a name may hold slashes.

use autobus_arm::ResourceId;
use autobus_control::{Kind, entity_path};
use percent_encoding::percent_decode_str;

#[derive(Debug, PartialEq)]
pub(super) enum Route {
    Namespace,
    /// The entities of one kind that a namespace, a topic or a subscription holds.
    List(Kind, ResourceId),
    /// The ids that an entity may have. A name alone may be a queue's or a topic's.
    Entity(Vec<ResourceId>),
}

impl Route {
    pub(super) fn parse(namespace: &ResourceId, path: &str) -> Self {
        let path = percent_decode_str(path).decode_utf8_lossy();
        let parts: Vec<_> = path.split('/').filter(|part| !part.is_empty()).collect();
        let lower: Vec<_> = parts.iter().map(|part| part.to_lowercase()).collect();
        let lower: Vec<_> = lower.iter().map(String::as_str).collect();
        let from_end = |count: usize| parts[parts.len() - count];
        let topic = |tail: usize| Kind::Topic.id(namespace, &parts[..parts.len() - tail].join("~"));
        let subscription =
            |tail: usize| Kind::Subscription.id(&topic(tail + 2), from_end(tail + 1));
        match lower[..] {
            [] | ["$namespaceinfo"] => Self::Namespace,
            ["$resources", "queues"] => Self::List(Kind::Queue, namespace.clone()),
            ["$resources", "topics"] => Self::List(Kind::Topic, namespace.clone()),
            [_, .., "subscriptions", _, "rules", _] => {
                Self::Entity(vec![Kind::SubscriptionRule.id(&subscription(2), from_end(1))])
            }
            [_, .., "subscriptions", _, "rules"] => {
                Self::List(Kind::SubscriptionRule, subscription(1))
            }
            [_, .., "subscriptions", _] => Self::Entity(vec![subscription(0)]),
            [_, .., "subscriptions"] => Self::List(Kind::Subscription, topic(1)),
            _ => Self::Entity(vec![Kind::Queue.id(namespace, &parts.join("~")), topic(0)]),
        }
    }

    /// The path over which a caller needs the Manage right. No entity's name starts with `$`, so
    /// only a key of the namespace has it over one that does.
    pub(super) fn scope(&self) -> String {
        match self {
            Self::Namespace => "$namespaceinfo".to_owned(),
            Self::List(Kind::Queue, _) => "$Resources/Queues".to_owned(),
            Self::List(Kind::Topic, _) => "$Resources/Topics".to_owned(),
            Self::List(Kind::Subscription, topic) => entity_path(topic) + "/Subscriptions/",
            Self::List(_, subscription) => entity_path(subscription) + "/Rules",
            Self::Entity(ids) => entity_path(&ids[0]),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_keep_their_case_and_may_hold_slashes_or_be_fixed_words() {
        let namespace = Kind::Namespace.id(&ResourceId::group("s", "g"), "n");
        for (path, scope) in [
            ("/$resources/queues", "$Resources/Queues"),
            ("/eu%2FNew/", "eu/New"),
            ("/subscriptions", "subscriptions"),
            ("/eu/t/subscriptions/", "eu/t/Subscriptions/"),
            ("/t/SUBSCRIPTIONS/rules", "t/Subscriptions/rules"),
            ("/t/subscriptions/s/rules", "t/Subscriptions/s/Rules"),
            ("/t/subscriptions/s/rules/%24Default", "t/Subscriptions/s/Rules/$Default"),
        ] {
            assert_eq!(Route::parse(&namespace, path).scope(), scope);
        }
    }
}
