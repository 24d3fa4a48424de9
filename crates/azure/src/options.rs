//! How the client is set up.

use jiff::SignedDuration;
use url::Url;

/// How Azure is reached.
#[derive(Clone, Debug)]
pub struct AzureOptions {
    /// The cloud's ARM endpoint. Tokens go to this host and no other.
    pub endpoint: Url,
    /// Sign in with the machine's managed identity. It is never tried unasked.
    pub managed_identity: bool,
    /// How far back windows end. Azure's newest buckets read zero and change later.
    pub lag: SignedDuration,
    /// How long a resize is expected to take, which the predictive policy plans around.
    pub delay: SignedDuration,
}

impl Default for AzureOptions {
    fn default() -> Self {
        Self {
            endpoint: Url::parse("https://management.azure.com").expect("a valid URL"),
            managed_identity: false,
            lag: SignedDuration::from_mins(3),
            delay: SignedDuration::from_mins(2),
        }
    }
}

/// Why a client could not be made: its options or its environment are wrong.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct SetupError(pub(crate) String);
