//! What a link's address or a token's audience points at.

use crate::queue::Lane;
use crate::refusal::Refusal;

pub(crate) const CBS: &str = "$cbs";
/// A queue's name is 260 characters at most, and the suffixes are short.
const MAX_BYTES: usize = 2048;

/// An entity, its dead letters, or the management node of either.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Address {
    /// All of it after the host, in lower case.
    pub(crate) path: String,
    /// The entity's own path: a name, or `topic/subscriptions/name`.
    pub(crate) entity: String,
    /// The main lane, or one of dead letters.
    pub(crate) lane: Lane,
    pub(crate) management: bool,
}

impl Address {
    /// Reads `queue` or `scheme://host/queue`. Any host is this one.
    pub(crate) fn parse(text: &str) -> Result<Self, Refusal> {
        if text.len() > MAX_BYTES {
            return Err(Refusal::Argument("the address is too long"));
        }
        let path = match text.split_once("://") {
            Some((_, rest)) => rest.split_once('/').map_or("", |(_, path)| path),
            None => text,
        };
        let path = path.trim_matches('/').to_lowercase();
        let mut entity = path.as_str();
        let mut strip = |suffix| entity.strip_suffix(suffix).map(|rest| entity = rest).is_some();
        let management = strip("/$management");
        let lane = if strip("/$transfer/$deadletterqueue") {
            Lane::TRANSFER_DEAD_LETTERS
        } else if strip("/$deadletterqueue") {
            Lane::DEAD_LETTERS
        } else {
            Lane::MAIN
        };
        Ok(Self { entity: entity.to_owned(), lane, management, path })
    }

    /// Whether it points at the queue or topic of this name, or at a subscription of the topic.
    pub(crate) fn belongs_to(&self, name: &str) -> bool {
        (self.entity.strip_prefix(&name.to_lowercase()))
            .is_some_and(|rest| rest.is_empty() || rest.starts_with("/subscriptions/"))
    }

    /// Whether it is `scope` or lies under it. The empty scope is the whole namespace.
    pub(crate) fn is_within(&self, scope: &str) -> bool {
        (self.path.strip_prefix(scope))
            .is_some_and(|rest| scope.is_empty() || rest.is_empty() || rest.starts_with('/'))
    }
}
