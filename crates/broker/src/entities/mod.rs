//! A namespace's queues, topics and subscriptions, and the commands that links give them.
//!
//! This layer knows nothing of frames or links' state. It routes messages, counts what happens and
//! holds it to the budget. Its work follows what has changed and what is due, so an entity that
//! nobody uses costs nothing.

mod allowance;
mod configure;
mod forwarding;
mod handle;
mod reporting;
mod routing;
mod schedule;
mod transaction;

use std::collections::{BTreeSet, VecDeque};
use std::io;
use std::path::Path;
use std::rc::Rc;

use foldhash::{HashMap, HashSet};

pub(crate) use allowance::{Allowance, Overdraft};
pub(crate) use handle::{QueueHandle, Unsent};
pub(crate) use schedule::Work;
pub(crate) use transaction::Transaction;

use crate::access::Right;
use crate::address::Address;
use crate::filter::Router;
use crate::ids::{ConnectionId, LinkId};
use crate::metrics::{Latency, Tally};
use crate::queue::{Lane, Queue, Settlement};
use crate::refusal::Refusal;
use crate::store::{EntityKey, Limits, Store};
use crate::time::{Millis, NEVER};
use crate::{AccessKey, QueueConfig, RuleRequest, TopicConfig, migration};

pub(crate) struct Entities {
    pub(crate) now: Millis,
    pub(crate) keys: Vec<Rc<AccessKey>>,
    pub(crate) allowance: Allowance,
    /// What clients have asked of the namespace's owner, until it is passed on.
    pub(crate) rule_requests: Vec<RuleRequest>,
    store: Store,
    /// Every entity that is configured or has records.
    table: HashMap<EntityKey, Entity>,
    /// The served ones, by their paths in lower case.
    paths: HashMap<String, EntityKey>,
    /// The ids of those that are configured, but were closed for being idle.
    idle: BTreeSet<String>,
    /// What belongs to no entity.
    tally: Tally,
    /// Entities that commands have reached since they were last reviewed.
    changed: Vec<EntityKey>,
    /// Entities that hold something, or have counted something since the last report.
    active: HashSet<EntityKey>,
    /// Entities that have taken a send in this turn.
    sent_to: Vec<EntityKey>,
    deadlines: BTreeSet<(Millis, EntityKey)>,
    /// Lanes that may have both a message and a receiver.
    promising: VecDeque<(EntityKey, Lane)>,
    /// Entities that have messages to pass on.
    forwarding: VecDeque<EntityKey>,
    returned: handle::Returned,
}

struct Entity {
    queue: Queue,
    kind: Kind,
    is_served: bool,
    /// Receivers with credit, in the order in which they are to be served. No line is empty.
    waiting: HashMap<Lane, VecDeque<LinkId>>,
    tally: Tally,
    latency: Latency,
    /// Whether it is in `Entities::changed`, and in `Entities::forwarding`.
    is_changed: bool,
    is_forwarding: bool,
    /// Its key in `Entities::deadlines`, or never.
    due: Millis,
    /// After a want of memory or disk, it passes nothing on until this.
    forward_after: Millis,
    /// For a subscription, its bytes as they are counted in its topic's.
    counted_bytes: u64,
    /// For a topic, the bytes of its subscriptions.
    subscribed_bytes: u64,
}

enum Kind {
    Queue,
    Topic(Rc<Topic>),
    Subscription { topic: EntityKey },
}

struct Topic {
    config: TopicConfig,
    router: Router,
    /// In the order of the configuration, which is how the router names them.
    subscriptions: Vec<EntityKey>,
}

impl Entity {
    fn new(key: EntityKey) -> Self {
        Self {
            queue: Queue::new(key),
            kind: Kind::Queue,
            is_served: false,
            waiting: HashMap::default(),
            tally: Tally::default(),
            latency: Latency::default(),
            is_changed: false,
            is_forwarding: false,
            due: NEVER,
            forward_after: 0,
            counted_bytes: 0,
            subscribed_bytes: 0,
        }
    }

    /// The topic of a subscription.
    fn topic(&self) -> Option<EntityKey> {
        match self.kind {
            Kind::Subscription { topic } => Some(topic),
            _ => None,
        }
    }

    /// What counts towards its maximum size.
    fn size(&self) -> u64 {
        self.queue.bytes() + self.subscribed_bytes
    }

    /// Whether what is in a lane is passed on, and so is not for receivers.
    fn passes_on(&self, lane: Lane) -> bool {
        let config = self.queue.config();
        match lane {
            Lane::MAIN => matches!(self.kind, Kind::Topic(_)) || config.forward_to.is_some(),
            Lane::DEAD_LETTERS => config.forward_dead_letters_to.is_some(),
            _ => false,
        }
    }
}

impl Entities {
    pub(crate) fn open(directory: &Path, limits: Limits, now: Millis) -> io::Result<Self> {
        migration::run(directory, limits)?;
        let mut table = HashMap::default();
        let store = Store::open(directory, limits, |store, record| {
            let key = record.holder.entity;
            table.entry(key).or_insert_with(|| Entity::new(key)).queue.recover(record, now, store);
        })?;
        Ok(Self {
            now,
            keys: Vec::new(),
            allowance: Allowance::default(),
            rule_requests: Vec::new(),
            store,
            table,
            paths: HashMap::default(),
            idle: BTreeSet::new(),
            tally: Tally::default(),
            changed: Vec::new(),
            active: HashSet::default(),
            sent_to: Vec::new(),
            deadlines: BTreeSet::new(),
            promising: VecDeque::new(),
            forwarding: VecDeque::new(),
            returned: handle::Returned::default(),
        })
    }

    /// The entity at an address, if it can be used there in this way.
    pub(crate) fn find(&self, address: &Address, right: Right) -> Result<EntityKey, Refusal> {
        let not_found = || Refusal::NotFound(address.entity.clone());
        let key = *self.paths.get(&address.entity).ok_or_else(not_found)?;
        let entity = &self.table[&key];
        let config = entity.queue.config();
        let is_topic = matches!(entity.kind, Kind::Topic(_));
        let problem = match right {
            _ if is_topic && address.lane != Lane::MAIN => "a topic has no dead letters of its own",
            Right::Send if address.lane != Lane::MAIN => "a dead-letter queue takes no sends",
            Right::Send if entity.topic().is_some() => "send to a subscription's topic instead",
            Right::Send if !config.can_send => return Err(Refusal::Disabled),
            Right::Listen if !config.can_receive => return Err(Refusal::Disabled),
            _ if address.management || right != Right::Listen => return Ok(key),
            _ if is_topic => "receive from one of a topic's subscriptions instead",
            _ if entity.passes_on(address.lane) => "what is forwarded cannot be received here",
            _ => return Ok(key),
        };
        Err(Refusal::NotAllowed(problem))
    }

    /// The properties of an entity that has been [found](Self::find).
    pub(crate) fn config(&self, key: EntityKey) -> &QueueConfig {
        self.table[&key].queue.config()
    }

    /// Ends every lock that a connection holds on a message.
    pub(crate) fn end_locks(&mut self, holder: ConnectionId, settlement: Settlement) {
        let has_locks = |key: &&EntityKey| self.table[key].queue.has_locks();
        for key in self.active.iter().filter(has_locks).copied().collect::<Vec<_>>() {
            self.queue(key).settle_all(holder, settlement);
        }
    }

    /// Whether there is anything to [commit](Self::commit).
    pub(crate) fn has_changes(&self) -> bool {
        self.store.has_changes()
    }

    /// Whether every message that is left would come back from a crash as it now is.
    pub(crate) fn has_only_removed(&self) -> bool {
        self.store.has_only_freed()
    }

    /// Makes all that has been done durable, or none of it.
    pub(crate) fn commit(&mut self) -> io::Result<()> {
        self.review_changes();
        self.store.commit()?;
        self.store.compact(|record, location| {
            let entity = self.table.get_mut(&record.holder.entity);
            entity.expect("a live record has an entity").queue.relocate(record, location);
        })
    }

    pub(crate) fn close(mut self) -> io::Result<()> {
        self.review_changes();
        self.store.close()
    }

    /// An entity that is about to change, and so will be reviewed.
    fn change(&mut self, key: EntityKey) -> &mut Entity {
        let entity = self.table.get_mut(&key).expect("an entity outlives its links");
        if !std::mem::replace(&mut entity.is_changed, true) {
            self.changed.push(key);
            self.active.insert(key);
        }
        entity
    }

    /// Brings a topic's size up to date with that of one of its subscriptions.
    fn recount(&mut self, key: EntityKey) {
        let Some(entity) = self.table.get_mut(&key) else { return };
        let Some(topic) = entity.topic() else { return };
        let bytes = if entity.is_served { entity.queue.bytes() } else { 0 };
        let before = std::mem::replace(&mut entity.counted_bytes, bytes);
        if let Some(topic) = self.table.get_mut(&topic) {
            topic.subscribed_bytes = topic.subscribed_bytes + bytes - before;
        }
    }
}
