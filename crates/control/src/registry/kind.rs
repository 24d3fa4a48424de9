//! The types of resource that are hosted, and the names that each may have.

use autobus_arm::ResourceId;

use crate::error::{Error, Result};

/// A type of resource that is hosted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// A resource group.
    Group,
    /// A local Service Bus namespace.
    Namespace,
    /// A queue.
    Queue,
    /// A topic.
    Topic,
    /// A topic's subscription.
    Subscription,
    /// A subscription's rule, which selects its messages.
    SubscriptionRule,
    /// A shared access authorization rule of a namespace.
    NamespaceRule,
    /// A shared access authorization rule of a queue.
    QueueRule,
    /// A shared access authorization rule of a topic.
    TopicRule,
    /// The network rules of a namespace, of which it has one set.
    NetworkRules,
    /// An autoscale setting.
    Setting,
    /// The record of a deployment.
    Deployment,
}

impl Kind {
    /// Every kind, each after those that it can depend on.
    pub const ALL: [Self; 12] = [
        Self::Group,
        Self::Namespace,
        Self::Queue,
        Self::Topic,
        Self::Subscription,
        Self::SubscriptionRule,
        Self::NamespaceRule,
        Self::QueueRule,
        Self::TopicRule,
        Self::NetworkRules,
        Self::Setting,
        Self::Deployment,
    ];

    /// The kind that a type names, in any letter case.
    pub fn named(resource_type: &str) -> Result<Self> {
        let is_named = |kind: &Self| kind.resource_type().eq_ignore_ascii_case(resource_type);
        Self::ALL.into_iter().find(is_named).ok_or_else(|| {
            let message = format!(
                "the resource type `{resource_type}` is not hosted here: autobus hosts Service Bus \
                 namespaces, their entities and authorization rules, and autoscale settings"
            );
            Error::invalid("InvalidResourceType", message).at("type")
        })
    }

    /// The kind of a resource.
    pub fn of(id: &ResourceId) -> Result<Self> {
        Self::named(&id.resource_type())
    }

    /// The type, as Azure spells it in ids.
    pub fn resource_type(self) -> &'static str {
        match self {
            Self::Group => "Microsoft.Resources/resourceGroups",
            Self::Namespace => "Microsoft.ServiceBus/namespaces",
            Self::Queue => "Microsoft.ServiceBus/namespaces/queues",
            Self::Topic => "Microsoft.ServiceBus/namespaces/topics",
            Self::Subscription => "Microsoft.ServiceBus/namespaces/topics/subscriptions",
            Self::SubscriptionRule => "Microsoft.ServiceBus/namespaces/topics/subscriptions/rules",
            Self::NamespaceRule => "Microsoft.ServiceBus/namespaces/authorizationRules",
            Self::QueueRule => "Microsoft.ServiceBus/namespaces/queues/authorizationRules",
            Self::TopicRule => "Microsoft.ServiceBus/namespaces/topics/authorizationRules",
            Self::NetworkRules => "Microsoft.ServiceBus/namespaces/networkRuleSets",
            Self::Setting => "Microsoft.Insights/autoscaleSettings",
            Self::Deployment => "Microsoft.Resources/deployments",
        }
    }

    /// What people call it.
    pub fn noun(self) -> &'static str {
        match self {
            Self::Group => "resource group",
            Self::Namespace => "namespace",
            Self::Queue => "queue",
            Self::Topic => "topic",
            Self::Subscription => "subscription",
            Self::SubscriptionRule => "rule",
            Self::NamespaceRule | Self::QueueRule | Self::TopicRule => "authorization rule",
            Self::NetworkRules => "network rule set",
            Self::Setting => "autoscale setting",
            Self::Deployment => "deployment",
        }
    }

    /// Whether it lies directly in a resource group.
    pub fn is_top_level(self) -> bool {
        matches!(self, Self::Namespace | Self::Setting | Self::Deployment)
    }

    /// Whether it is a queue, a topic, a subscription or a subscription's rule.
    pub fn is_entity(self) -> bool {
        self.holds_messages() || self == Self::SubscriptionRule
    }

    /// Whether it is a queue, a topic or a subscription.
    pub fn holds_messages(self) -> bool {
        matches!(self, Self::Queue | Self::Topic | Self::Subscription)
    }

    /// Whether it is an authorization rule.
    pub(crate) fn has_keys(self) -> bool {
        matches!(self, Self::NamespaceRule | Self::QueueRule | Self::TopicRule)
    }

    /// The id of a resource of this kind, with the fixed words in the case that Terraform demands.
    pub fn id(self, parent: &ResourceId, name: &str) -> ResourceId {
        let (provider, path) = self.resource_type().split_once('/').unwrap_or_default();
        match (self, path.rsplit_once('/')) {
            (Self::Group, _) => parent.child(path, name),
            (_, Some((_, collection))) => parent.child(collection, name),
            (_, None) => parent.child("providers", provider).child(path, name),
        }
    }

    /// Checks a name against "Naming rules and restrictions for Azure resources".
    pub(crate) fn check_name(self, name: &str) -> Result<()> {
        let made_of =
            |others: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || others.contains(c));
        let plain_ends =
            name.starts_with(char::is_alphanumeric) && name.ends_with(char::is_alphanumeric);
        let (longest, fits, rule) = match self {
            Self::Group | Self::Deployment => (
                90,
                name.chars().all(|c| c.is_alphanumeric() || "-_.()".contains(c))
                    && !name.ends_with('.'),
                "letters, digits, `-`, `_`, `.` and brackets, and does not end with `.`",
            ),
            Self::Namespace => (
                50,
                made_of("-") && plain_ends && name.starts_with(char::is_alphabetic),
                "letters, digits and `-`, starts with a letter and does not end with `-`",
            ),
            Self::Queue | Self::Topic => (
                260,
                made_of("-_.~") && plain_ends,
                "letters, digits, `-`, `_`, `.` and `/`, with a letter or digit at each end",
            ),
            Self::Subscription => (
                50,
                made_of("-_.") && plain_ends,
                "letters, digits, `-`, `_` and `.`, with a letter or digit at each end",
            ),
            // The SDKs allow more than ARM's page does, and frameworks name rules after types.
            Self::SubscriptionRule => (
                50,
                !name.contains(|c: char| c.is_control() || "/\\@?#*%".contains(c))
                    && !name.ends_with([' ', '.']),
                "characters other than `/\\@?#*%`, and does not end with a space or `.`",
            ),
            Self::NamespaceRule | Self::QueueRule | Self::TopicRule => (
                256,
                made_of("-_.") && plain_ends,
                "letters, digits, `-`, `_` and `.`, with a letter or digit at each end",
            ),
            Self::NetworkRules => {
                (7, name.eq_ignore_ascii_case("default"), "letters that spell `default`")
            }
            Self::Setting => (
                260,
                !name.contains(|c: char| c.is_control() || "<>%&\\?#".contains(c))
                    && !name.ends_with([' ', '.']),
                "characters other than `<>%&\\?#`, and does not end with a space or `.`",
            ),
        };
        if fits && (1..=longest).contains(&name.chars().count()) {
            return Ok(());
        }
        let (name, noun) = (name.escape_debug(), self.noun());
        let message = format!("`{name}` is no valid {noun} name: one has 1 to {longest} {rule}");
        Err(Error::invalid("InvalidResourceName", message).at("name"))
    }

    /// The error for a resource of this kind that does not exist.
    pub(crate) fn missing(self, id: &ResourceId) -> Error {
        let code = match self {
            Self::Group => "ResourceGroupNotFound",
            Self::Deployment => "DeploymentNotFound",
            _ => "ResourceNotFound",
        };
        let holder = |parent: ResourceId| {
            Some(format!(" in {} `{}`", Self::of(&parent).ok()?.noun(), parent.name()))
        };
        let place = id.parent().and_then(holder).unwrap_or_default();
        Error::not_found(code, format!("there is no {} `{}`{place}", self.noun(), id.name()))
    }
}

/// What clients call an entity, such as `orders/Subscriptions/audit`. In an id, `~` stands for `/`.
pub fn entity_path(id: &ResourceId) -> String {
    match (Kind::of(id), id.parent()) {
        (Ok(Kind::Subscription), Some(topic)) => {
            format!("{}/Subscriptions/{}", entity_path(&topic), id.name())
        }
        (Ok(Kind::SubscriptionRule), Some(subscription)) => {
            format!("{}/Rules/{}", entity_path(&subscription), id.name())
        }
        (Ok(Kind::Queue | Kind::Topic), _) => id.name().replace('~', "/"),
        _ => id.name().to_owned(),
    }
}

/// The namespace that this is, or is in.
pub(crate) fn namespace_of(id: &ResourceId) -> Option<ResourceId> {
    std::iter::successors(Some(id.clone()), ResourceId::parent)
        .find(|id| id.is_type(Kind::Namespace.resource_type()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_makes_ids_of_its_own_type() {
        let group = Kind::Group.id(&ResourceId::of_subscription("s"), "g");
        let namespace = Kind::Namespace.id(&group, "n");
        let queue = Kind::Queue.id(&namespace, "q");
        let topic = Kind::Topic.id(&namespace, "eu~t");
        let subscription = Kind::Subscription.id(&topic, "s");
        assert_eq!(entity_path(&subscription), "eu/t/Subscriptions/s");
        let ids = [
            group.clone(),
            namespace.clone(),
            queue.clone(),
            topic.clone(),
            subscription.clone(),
            Kind::SubscriptionRule.id(&subscription, "r"),
            Kind::NamespaceRule.id(&namespace, "r"),
            Kind::QueueRule.id(&queue, "r"),
            Kind::TopicRule.id(&topic, "r"),
            Kind::NetworkRules.id(&namespace, "default"),
            Kind::Setting.id(&group, "a"),
            Kind::Deployment.id(&group, "d"),
        ];
        assert_eq!(ids.map(|id| id.resource_type()), Kind::ALL.map(Kind::resource_type));
    }

    #[test]
    fn names_that_could_leave_a_path_or_a_connection_string_are_refused() {
        for kind in Kind::ALL {
            let good = if kind == Kind::NetworkRules { "default" } else { "orders-1" };
            assert!(kind.check_name(good).is_ok());
            for name in ["", "..", "a\nb", "a?b", &"a".repeat(261)] {
                assert!(kind.check_name(name).is_err(), "{kind:?} {name}");
            }
        }
        assert!(Kind::NamespaceRule.check_name("a;SharedAccessKey=b").is_err());
    }
}
