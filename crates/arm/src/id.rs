//! Resource ids.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// The id of a subscription, a resource group or a resource.
///
/// Azure and its clients change the letter case of ids freely, so two ids are equal when they differ
/// only in case. Each keeps its own spelling for display.
///
/// ```
/// # use autobus_arm::ResourceId;
/// let queue: ResourceId =
///     "/subscriptions/s/resourcegroups/g/providers/Microsoft.ServiceBus//namespaces/n/queues/q".parse()?;
/// assert_eq!(queue.resource_type(), "Microsoft.ServiceBus/namespaces/queues");
/// assert_eq!(queue.parent(), Some(ResourceId::resource("S", "G", "microsoft.servicebus/namespaces", "N")));
/// # Ok::<(), autobus_arm::IdError>(())
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct ResourceId(String);

/// Text that is not a resource id.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "`{0}` is not a resource id; one looks like \
     /subscriptions/ID/resourceGroups/GROUP/providers/Microsoft.ServiceBus/namespaces/NAME"
)]
pub struct IdError(String);

impl ResourceId {
    /// The id of a subscription.
    pub fn of_subscription(subscription: &str) -> Self {
        Self(String::new()).child("subscriptions", subscription)
    }

    /// The id of a resource group.
    pub fn group(subscription: &str, group: &str) -> Self {
        Self::of_subscription(subscription).child("resourceGroups", group)
    }

    /// The id of a top-level resource, of a type such as `Microsoft.ServiceBus/namespaces`.
    pub fn resource(subscription: &str, group: &str, resource_type: &str, name: &str) -> Self {
        let (provider, kind) = resource_type.split_once('/').unwrap_or((resource_type, ""));
        Self::group(subscription, group).child("providers", provider).child(kind, name)
    }

    /// The id of a child, such as `child("queues", "orders")`.
    ///
    /// A slash in the name is written `~`, as Service Bus does, so that a name is always one segment.
    pub fn child(&self, kind: &str, name: &str) -> Self {
        Self(format!("{}/{kind}/{}", self.0, name.replace('/', "~")))
    }

    /// The id as it was spelled.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The one form that all spellings share, for use as a key in a store.
    pub fn key(&self) -> String {
        self.folded().collect()
    }

    /// The subscription's id.
    pub fn subscription(&self) -> &str {
        self.pairs().next().map_or("", |(_, subscription)| subscription)
    }

    /// The resource group's name, unless this is a subscription or lies directly in one.
    pub fn resource_group(&self) -> Option<&str> {
        let (kind, name) = self.pairs().nth(1)?;
        kind.eq_ignore_ascii_case("resourceGroups").then_some(name)
    }

    /// The whole type, such as `Microsoft.ServiceBus/namespaces/queues`.
    pub fn resource_type(&self) -> String {
        let mut parts = Vec::new();
        for (kind, name) in self.pairs() {
            if is_providers(kind) {
                parts = vec![name];
            } else if !parts.is_empty() {
                parts.push(kind);
            }
        }
        match (parts.is_empty(), self.resource_group()) {
            (false, _) => parts.join("/"),
            (true, Some(_)) => "Microsoft.Resources/resourceGroups".to_owned(),
            (true, None) => "Microsoft.Resources/subscriptions".to_owned(),
        }
    }

    /// Whether the type is `resource_type`, in any letter case.
    pub fn is_type(&self, resource_type: &str) -> bool {
        self.resource_type().eq_ignore_ascii_case(resource_type)
    }

    /// The last name in the id: the queue's, for a queue.
    pub fn name(&self) -> &str {
        self.0.rsplit('/').next().unwrap_or_default()
    }

    /// What holds this: a queue's namespace, a namespace's group, a group's subscription.
    pub fn parent(&self) -> Option<Self> {
        let mut pairs: Vec<_> = self.pairs().collect();
        pairs.pop();
        pairs.pop_if(|(kind, _)| is_providers(kind));
        let id: String = pairs.iter().flat_map(|&(kind, name)| ["/", kind, "/", name]).collect();
        (!id.is_empty()).then_some(Self(id))
    }

    /// Whether this is `ancestor` or lies anywhere below it.
    pub fn is_within(&self, ancestor: &Self) -> bool {
        let mut own = self.folded();
        ancestor.folded().all(|c| own.next() == Some(c)) && matches!(own.next(), None | Some('/'))
    }

    /// An id is a run of `/kind/name` pairs, among which `/providers/Microsoft.X` is one.
    fn pairs(&self) -> impl Iterator<Item = (&str, &str)> {
        let mut segments = self.0.split('/').skip(1);
        std::iter::from_fn(move || segments.next().zip(segments.next()))
    }

    fn folded(&self) -> impl Iterator<Item = char> {
        self.0.chars().flat_map(char::to_lowercase)
    }
}

fn is_providers(kind: &str) -> bool {
    kind.eq_ignore_ascii_case("providers")
}

impl FromStr for ResourceId {
    type Err = IdError;

    fn from_str(text: &str) -> Result<Self, IdError> {
        // `az resource show` sends a double slash.
        let segments: Vec<_> = text.trim().split('/').filter(|part| !part.is_empty()).collect();
        let (pairs, odd) = segments.as_chunks::<2>();
        let is = |[kind, _]: &[&str; 2], word: &str| kind.eq_ignore_ascii_case(word);
        let well_formed = match pairs {
            [subscription, rest @ ..] if odd.is_empty() && is(subscription, "subscriptions") => {
                let grouped = rest.first().is_some_and(|pair| is(pair, "resourceGroups"));
                let rest = &rest[usize::from(grouped)..];
                rest.first().is_none_or(|pair| is(pair, "providers"))
                    && rest.last().is_none_or(|pair| !is(pair, "providers"))
            }
            _ => false,
        };
        if well_formed {
            Ok(Self(format!("/{}", segments.join("/"))))
        } else {
            Err(IdError(text.to_owned()))
        }
    }
}

impl TryFrom<String> for ResourceId {
    type Error = IdError;

    fn try_from(text: String) -> Result<Self, IdError> {
        text.parse()
    }
}

impl From<ResourceId> for String {
    fn from(id: ResourceId) -> Self {
        id.0
    }
}

impl fmt::Display for ResourceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

impl PartialEq for ResourceId {
    fn eq(&self, other: &Self) -> bool {
        self.folded().eq(other.folded())
    }
}

impl Eq for ResourceId {}

impl Ord for ResourceId {
    fn cmp(&self, other: &Self) -> Ordering {
        self.folded().cmp(other.folded())
    }
}

impl PartialOrd for ResourceId {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Hash for ResourceId {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.key().hash(state);
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    fn namespace() -> ResourceId {
        ResourceId::resource("sub", "Shop", "Microsoft.ServiceBus/namespaces", "Orders")
    }

    #[test]
    fn spellings_are_equal_and_each_is_kept() {
        let text = "/SUBSCRIPTIONS/sub/resourcegroups/shop/providers/microsoft.servicebus/Namespaces/orders";
        let id: ResourceId = text.parse().unwrap();
        assert_eq!(id.to_string(), text);
        assert_eq!(id.key(), namespace().key());
        assert_eq!(HashSet::from([id, namespace()]).len(), 1);
    }

    #[test]
    fn parents_lead_to_the_subscription() {
        let queue = namespace().child("queues", "eu/new");
        assert_eq!((queue.name(), queue.resource_group()), ("eu~new", Some("Shop")));
        let types: Vec<_> = std::iter::successors(Some(queue), ResourceId::parent)
            .map(|id| id.resource_type())
            .collect();
        assert_eq!(
            types,
            [
                "Microsoft.ServiceBus/namespaces/queues",
                "Microsoft.ServiceBus/namespaces",
                "Microsoft.Resources/resourceGroups",
                "Microsoft.Resources/subscriptions"
            ]
        );
    }

    #[test]
    fn an_extension_has_its_own_type() {
        let lock = namespace().child("providers", "Microsoft.Authorization").child("locks", "keep");
        assert!(lock.is_type("microsoft.authorization/locks"));
        assert_eq!(lock.parent(), Some(namespace()));
    }

    #[test]
    fn containment_goes_by_whole_segments() {
        assert!(namespace().is_within(&ResourceId::group("SUB", "shop")));
        assert!(!namespace().is_within(&ResourceId::group("sub", "sho")));
    }

    #[test]
    fn other_paths_are_refused() {
        for text in [
            "",
            "orders",
            "/subscriptions",
            "/subscriptions/s/locations/x",
            "/subscriptions/s/resourceGroups/g/providers/Microsoft.ServiceBus",
            "/subscriptions/s/resourceGroups/g/providers/Microsoft.ServiceBus/namespaces",
        ] {
            assert!(text.parse::<ResourceId>().is_err(), "{text}");
        }
    }
}
