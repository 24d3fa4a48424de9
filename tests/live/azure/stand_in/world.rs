//! What the stand-in holds, and the ways in which a test can make it misbehave.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::namespace::{Fault, Namespace};

#[derive(Default)]
pub(crate) struct World {
    /// By their ids in lower case.
    pub(crate) namespaces: BTreeMap<String, Namespace>,
    /// The number of the one token that is good. Raising it makes the last one expire.
    pub(crate) token: u32,
    /// The form of each request for a token.
    pub(crate) sign_ins: Vec<String>,
    /// Each refuses one request: the next whose address, in lower case, holds the text.
    pub(crate) faults: Vec<(&'static str, Fault)>,
    /// How many items a page of a list has.
    pub(crate) page: usize,
    /// The origin that `nextLink` names.
    pub(crate) next_origin: String,
    /// Whose autoscale settings the identity may read. A list leaves the others out, and says 200.
    pub(crate) sight: Sight,
    /// The path and body of each request to ARM that was not a read.
    pub(crate) writes: Vec<(String, Value)>,
    /// Each request and reply, if they are being kept.
    pub(crate) exchanges: Option<Vec<Value>>,
    /// How many reads there were, and how many of them went over ARM's limit.
    pub(crate) reads: u64,
    pub(crate) throttled: u64,
    /// For each subscription, when its bucket of reads will be full again.
    pub(super) full_at: HashMap<String, Instant>,
    /// Long series by their timespan, if every namespace has the same and they are being kept.
    pub(crate) series: Option<HashMap<String, Arc<str>>>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Sight {
    #[default]
    Subscription,
    /// Only those in the resource group `Shop`, where the namespaces are.
    Group,
    Nothing,
}

impl Sight {
    pub(super) fn reaches(self, id: &str) -> bool {
        match self {
            Self::Subscription => true,
            Self::Group => id.to_lowercase().contains("/resourcegroups/shop/"),
            Self::Nothing => false,
        }
    }
}

impl World {
    pub(super) fn new(origin: &str) -> Self {
        Self { page: 100, next_origin: origin.to_owned(), ..Self::default() }
    }

    /// Counts a read against a bucket of 250 that refills at 25 a second, as ARM does.
    pub(super) fn admits_read(&mut self, subscription: &str) -> bool {
        const REFILL: Duration = Duration::from_millis(40);
        let now = Instant::now();
        let full_at = self.full_at.entry(subscription.to_owned()).or_insert(now);
        let after = now.max(*full_at) + REFILL;
        let admitted = after - now <= REFILL * 250;
        if admitted {
            *full_at = after;
        }
        self.reads += 1;
        self.throttled += u64::from(!admitted);
        admitted
    }
}
