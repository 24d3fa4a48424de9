//! What connections share: the queues, the store, the keys, and the receivers that are waiting.

use std::collections::VecDeque;
use std::io;
use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use foldhash::HashMap;

use crate::address::Address;
use crate::ids::{ConnectionId, LinkId};
use crate::metrics::{Latency, Tally};
use crate::queue::{Lane, Queue, Settlement};
use crate::refusal::Refusal;
use crate::store::{QueueKey, Store};
use crate::time::Millis;
use crate::{AccessKey, Metric, QueueConfig, Report};

pub(crate) struct Entities {
    pub(crate) now: Millis,
    pub(crate) keys: Vec<Rc<AccessKey>>,
    /// The memory that may still be taken, counting cache that can be dropped.
    pub(crate) room: usize,
    /// The memory that its units give it to work in.
    pub(crate) capacity: usize,
    /// A reply that was given without room for it holds a clone.
    overdraft: Rc<()>,
    /// Whether the input now being handled was held back for want of CPU.
    pub(crate) throttled: bool,
    /// What belongs to no queue.
    pub(crate) tally: Tally,
    pub(crate) store: Store,
    /// Every queue that has records, served or not.
    entities: HashMap<QueueKey, Entity>,
    /// The served ones, by their names in lower case.
    served: HashMap<String, QueueKey>,
    /// Receivers with credit, in the order in which they are to be served.
    waiting: HashMap<(QueueKey, Lane), VecDeque<LinkId>>,
    /// Lanes that may have both a message and a receiver.
    promising: VecDeque<(QueueKey, Lane)>,
}

struct Entity {
    queue: Queue,
    tally: Tally,
    latency: Latency,
}

/// A queue, with all that it takes to work on it.
pub(crate) struct Desk<'a> {
    pub(crate) queue: &'a mut Queue,
    pub(crate) store: &'a mut Store,
    pub(crate) tally: &'a mut Tally,
    pub(crate) latency: &'a mut Latency,
    pub(crate) now: Millis,
    room: &'a mut usize,
    overdraft: &'a Rc<()>,
    pub(crate) throttled: bool,
}

impl Entities {
    pub(crate) fn open(directory: &Path, now: Millis) -> io::Result<Self> {
        let mut entities = HashMap::default();
        let store = Store::open(directory, |store, record| {
            entity(&mut entities, record.key.queue).queue.recover(record, now, store);
        })?;
        Ok(Self {
            now,
            keys: Vec::new(),
            room: 0,
            capacity: 0,
            overdraft: Rc::default(),
            throttled: false,
            tally: Tally::default(),
            store,
            entities,
            served: HashMap::default(),
            waiting: HashMap::default(),
            promising: VecDeque::new(),
        })
    }

    pub(crate) fn configure(&mut self, queues: &[QueueConfig], keys: &[AccessKey]) {
        self.keys = keys.iter().cloned().map(Rc::new).collect();
        self.served.clear();
        for config in queues {
            let key = QueueKey::of(&config.id);
            entity(&mut self.entities, key).queue.configure(config, self.now, &self.store);
            self.served.insert(config.name.to_lowercase(), key);
        }
    }

    pub(crate) fn stop_serving(&mut self, key: QueueKey) {
        self.served.retain(|_, served| *served != key);
    }

    /// Deletes a queue that is no longer served, and has no links.
    pub(crate) fn delete(&mut self, key: QueueKey) {
        if let Some(entity) = self.entities.remove(&key) {
            entity.queue.delete(&mut self.store);
        }
    }

    pub(crate) fn find(&self, address: &Address) -> Result<QueueKey, Refusal> {
        self.served.get(&address.queue).copied().ok_or_else(|| address.not_found())
    }

    pub(crate) fn desk(&mut self, key: QueueKey) -> Desk<'_> {
        let Entity { queue, tally, latency } =
            self.entities.get_mut(&key).expect("a link's queue exists");
        let Self { store, room, overdraft, now, throttled, .. } = self;
        Desk { queue, store, tally, latency, now: *now, room, overdraft, throttled: *throttled }
    }

    pub(crate) fn memory_is_short(&self) -> bool {
        self.room == 0 || Rc::strong_count(&self.overdraft) > 1
    }

    /// Puts a receiver at the back of the line for a lane.
    pub(crate) fn enlist(&mut self, key: QueueKey, lane: Lane, link: LinkId) {
        let line = self.waiting.entry((key, lane)).or_default();
        if line.is_empty() {
            self.promising.push_back((key, lane));
        }
        line.push_back(link);
    }

    pub(crate) fn dismiss(&mut self, key: QueueKey, lane: Lane, link: LinkId) {
        if let Some(line) = self.waiting.get_mut(&(key, lane)) {
            line.retain(|waiting| *waiting != link);
            if line.is_empty() {
                self.waiting.remove(&(key, lane));
            }
        }
    }

    /// Notes the lanes in which something has become ready.
    pub(crate) fn collect_woken(&mut self) {
        for (key, entity) in &mut self.entities {
            self.promising.extend(entity.queue.poll_woken().map(|lane| (*key, lane)));
        }
    }

    /// Takes out of its line the next receiver for which something is ready.
    pub(crate) fn next_receiver(&mut self) -> Option<LinkId> {
        while let Some((key, lane)) = self.promising.pop_front() {
            if let Some(line) = self.waiting.get_mut(&(key, lane))
                && self.entities[&key].queue.has_ready(lane)
                && let Some(link) = line.pop_front()
            {
                if !line.is_empty() {
                    self.promising.push_back((key, lane));
                }
                return Some(link);
            }
        }
        None
    }

    pub(crate) fn may_have_deliveries(&self) -> bool {
        !self.promising.is_empty()
    }

    pub(crate) fn end_locks(&mut self, holder: ConnectionId, settlement: Settlement) {
        for entity in self.entities.values_mut() {
            entity.queue.settle_all(holder, settlement, self.now, &mut self.store);
        }
    }

    /// Lets time pass in the served queues. Returns the links that have lost their sessions.
    pub(crate) fn advance(&mut self) -> Vec<LinkId> {
        // A receiver that is waiting for a message is using its queue.
        for ((key, _), _) in self.waiting.iter().filter(|(_, line)| !line.is_empty()) {
            entity(&mut self.entities, *key).queue.touch(self.now);
        }
        self.store.tidy();
        (self.served.values())
            .flat_map(|key| {
                entity(&mut self.entities, *key).queue.advance(self.now, &mut self.store)
            })
            .collect()
    }

    pub(crate) fn commit(&mut self) -> io::Result<()> {
        self.store.commit()?;
        self.store.compact(|record, location| {
            entity(&mut self.entities, record.key.queue).queue.relocate(record, location);
        })?;
        for entity in self.entities.values_mut() {
            entity.queue.handle_commit(&mut self.store);
        }
        self.store.write_records()
    }

    pub(crate) fn note_turn(&mut self, length: Duration) {
        for entity in self.entities.values_mut() {
            entity.latency.note_turn(length);
        }
    }

    /// Takes what has been counted since the last report.
    pub(crate) fn report(&mut self, second: i64) -> Report {
        let mut total = std::mem::take(&mut self.tally);
        let mut overall_latency = Latency::default();
        let mut report = Report { second, samples: Vec::new(), idle_queues: Vec::new() };
        for key in self.served.values() {
            let Entity { queue, tally, latency } = entity(&mut self.entities, *key);
            let mut tally = std::mem::take(tally);
            for (metric, level) in queue.levels() {
                tally[metric] = level as f64;
            }
            for metric in Metric::ALL {
                total[metric] += tally[metric];
            }
            tally[Metric::ServerSendLatency] = latency.take_into(&mut overall_latency);
            let name = &queue.config().name;
            report.samples.extend(tally.samples(Some(name)));
            report.idle_queues.extend(queue.is_idle(self.now).then(|| name.clone()));
        }
        total[Metric::ServerSendLatency] = overall_latency.mean();
        report.samples.splice(0..0, total.samples(None));
        report
    }
}

impl Desk<'_> {
    /// Counts a request and its outcome.
    pub(crate) fn count<T>(&mut self, outcome: Result<T, Refusal>) -> Result<T, Refusal> {
        self.tally[Metric::IncomingRequests] += 1.0;
        self.tally
            [outcome.as_ref().map_or_else(Refusal::metric, |_| Metric::SuccessfulRequests)] += 1.0;
        outcome
    }

    /// Sets memory aside, until it is next measured.
    pub(crate) fn claim(&mut self, bytes: usize) -> Result<(), Refusal> {
        *self.room = self.room.checked_sub(bytes).ok_or(Refusal::Busy)?;
        self.store.make_room(bytes);
        Ok(())
    }

    /// Like [`claim`](Self::claim), but one at a time may go past the limit, so that any queue can
    /// be worked off after a scale-in. That one gets a ticket to hold while it has the memory.
    pub(crate) fn claim_or_overdraw(&mut self, bytes: usize) -> Result<Option<Rc<()>>, Refusal> {
        if bytes <= *self.room || Rc::strong_count(self.overdraft) > 1 {
            return self.claim(bytes).map(|()| None);
        }
        *self.room = 0;
        self.store.make_room(bytes);
        Ok(Some(self.overdraft.clone()))
    }
}

fn entity(entities: &mut HashMap<QueueKey, Entity>, key: QueueKey) -> &mut Entity {
    entities.entry(key).or_insert_with(|| Entity {
        queue: Queue::new(key),
        tally: Tally::default(),
        latency: Latency::default(),
    })
}
