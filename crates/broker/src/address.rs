//! What a link's address or a token's audience points at.

use crate::refusal::Refusal;

pub(crate) const CBS: &str = "$cbs";
/// A queue's name is 260 characters at most, and the suffixes are short.
const MAX_BYTES: usize = 2048;

/// A queue, its dead letters, or the management node of either.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Address {
    /// All of it after the host, in lower case.
    pub(crate) path: String,
    /// The queue's name, in lower case.
    pub(crate) queue: String,
    pub(crate) dead_letters: bool,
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
        let mut queue = path.as_str();
        let mut strip = |suffix| queue.strip_suffix(suffix).map(|rest| queue = rest).is_some();
        let management = strip("/$management");
        let dead_letters = strip("/$deadletterqueue");
        Ok(Self { queue: queue.to_owned(), dead_letters, management, path })
    }

    /// Whether it is `scope` or lies under it. The empty scope is the whole namespace.
    pub(crate) fn is_within(&self, scope: &str) -> bool {
        (self.path.strip_prefix(scope))
            .is_some_and(|rest| scope.is_empty() || rest.is_empty() || rest.starts_with('/'))
    }

    /// What to tell a client when no queue has this name.
    pub(crate) fn not_found(&self) -> Refusal {
        if self.queue.ends_with("/$transfer") {
            Refusal::Unsupported("forwarding, so it has no transfer dead-letter queue".into())
        } else if self.queue.contains("/subscriptions/") {
            Refusal::Unsupported("topics and subscriptions".into())
        } else {
            Refusal::NotFound(self.queue.clone())
        }
    }
}
