//! Where a message comes to rest: in the queue that it was sent to, in subscriptions, or further on.
//!
//! The whole way is worked out first, as a [`Plan`], which changes nothing and may be refused.
//! Carrying it out cannot fail, and is in one commit. So no refusal and no crash leaves a message in
//! some of its places and not in others, and it is stored once for each count of hops.

use std::borrow::Cow;
use std::collections::BTreeMap;

use foldhash::HashMap;

use super::{Entities, Kind, Topic, Transaction};
use crate::Metric;
use crate::amqp::{Item, Message};
use crate::filter::Selection;
use crate::queue::{
    self, Cause, DESCRIPTION, Details, Envelope, Fingerprint, Phase, REASON, State,
};
use crate::refusal::Refusal;
use crate::store::{EntityKey, Holder, Space};
use crate::time::{Millis, NEVER, millis};

/// Azure's limit on how often one message is forwarded.
const MAX_HOPS: u8 = 4;
/// Topics that forward to topics multiply their subscriptions, so one request's work is bounded.
const MAX_STEPS: usize = 1_000_000;
/// The memory of one copy while it is being stored, which is more than it takes afterwards.
const COPY_BYTES: usize = 128;

/// What is to be stored.
#[derive(Default)]
pub(super) struct Plan<'m> {
    records: Vec<PlannedRecord<'m>>,
    /// The message ids that entities are to remember, and until when.
    ids: BTreeMap<(EntityKey, Fingerprint), Millis>,
    /// What it adds to the size of each queue and topic.
    growth: HashMap<EntityKey, u64>,
    /// The entities that it forwards to, which counts as use even of one that keeps nothing.
    destinations: Vec<EntityKey>,
    steps: usize,
    memory: usize,
    pub(super) space: Space,
}

struct PlannedRecord<'m> {
    details: Vec<u8>,
    message: Cow<'m, [u8]>,
    /// A sequence number of zero is yet to be given.
    holders: Vec<Holder>,
}

/// What a message brings from the entities that it has come through.
#[derive(Clone, Copy)]
pub(super) struct Journey {
    pub(super) enqueued_at: Millis,
    /// The ceiling that they put on its life.
    pub(super) expires_at: Millis,
    pub(super) hops: u8,
}

/// The entities that keep one version of a message, by the hops that it took to them.
#[derive(Default)]
pub(super) struct Copies([Vec<Holder>; MAX_HOPS as usize + 1]);

/// Works out a [`Plan`].
pub(super) struct Planner<'e, 'm> {
    entities: &'e Entities,
    pub(super) plan: Plan<'m>,
}

impl Entities {
    /// Stores all of the messages or none.
    pub(crate) fn send(
        &mut self,
        key: EntityKey,
        messages: &[Message],
        transaction: Option<&mut Transaction>,
    ) -> Result<(), Refusal> {
        match transaction {
            Some(transaction) => self.stage_sends(key, messages, false, transaction).map(drop),
            None => self.send_now(key, messages).map(drop),
        }
    }

    /// Like [`send`](Self::send), and gives the number by which each message can be cancelled. One
    /// that does not stay in this entity, such as a duplicate, has none.
    pub(crate) fn schedule(
        &mut self,
        key: EntityKey,
        messages: &[Message],
        transaction: Option<&mut Transaction>,
    ) -> Result<Vec<Option<u64>>, Refusal> {
        if let Some(transaction) = transaction {
            return self.stage_sends(key, messages, true, transaction);
        }
        let (plan, places) = self.send_now(key, messages)?;
        let sequence = |at: usize| plan.records[at].holders[0].sequence;
        Ok(places.into_iter().map(|place| place.map(sequence)).collect())
    }

    /// Gives the plan that was carried out, and for each message its record if it stays here.
    fn send_now<'m>(
        &mut self,
        key: EntityKey,
        messages: &[Message<'m>],
    ) -> Result<(Plan<'m>, Vec<Option<usize>>), Refusal> {
        let bytes = self.check_sends(key, messages)?;
        let mut planner = Planner::new(self);
        let places = (messages.iter().map(|message| planner.add_sent(key, message, None)))
            .collect::<Result<_, _>>()?;
        let mut plan = planner.plan;
        self.allowance.claim_disk(bytes)?;
        self.carry_out(&mut plan)?;
        self.count_sends(key, messages.len(), bytes);
        Ok((plan, places))
    }

    /// Holds a request to the limits that do not depend on what is stored. Gives its bytes.
    pub(super) fn check_sends(
        &mut self,
        key: EntityKey,
        messages: &[Message],
    ) -> Result<usize, Refusal> {
        let now = self.now;
        let queue = &mut self.change(key).queue;
        queue.touch(now);
        let config = queue.config();
        let bytes: usize = messages.iter().map(|message| message.encoded.len()).sum();
        if bytes as u64 > config.max_message_bytes {
            return Err(Refusal::TooLarge(config.max_message_bytes));
        }
        for message in messages {
            queue::check_limits(message)?;
            if config.requires_session && message.session_id().is_none() {
                return Err(Refusal::NotAllowed(
                    "the queue requires a session id on every message",
                ));
            }
        }
        Ok(bytes)
    }

    pub(super) fn count_sends(&mut self, key: EntityKey, messages: usize, bytes: usize) {
        let throttled = self.allowance.throttled;
        let entity = self.change(key);
        entity.tally[Metric::IncomingMessages] += messages as f64;
        entity.tally[Metric::IncomingBytes] += bytes as f64;
        entity.tally[Metric::ThrottledRequests] += f64::from(throttled);
        if entity.latency.note_send() {
            self.sent_to.push(key);
        }
    }

    /// Stores what a plan says, if there is memory and disk for all of it, and fills in its
    /// sequence numbers. Whatever else its `space` was raised for can then be done too.
    pub(super) fn carry_out(&mut self, plan: &mut Plan) -> Result<(), Refusal> {
        self.allowance.claim(plan.memory, &mut self.store)?;
        self.store.reserve(plan.space)?;
        for (&(key, id), &until) in &plan.ids {
            self.change(key).queue.remember(id, until);
        }
        for &key in &plan.destinations {
            let now = self.now;
            self.change(key).queue.touch(now);
        }
        for PlannedRecord { details, message, holders } in &mut plan.records {
            for holder in holders.iter_mut().filter(|holder| holder.sequence == 0) {
                holder.sequence = self.change(holder.entity).queue.take_sequence();
            }
            let first = self.store.append(holders, [details, message]).expect("it was reserved");
            let (envelope, _) = Envelope::decode(details).expect("it has just been encoded");
            for (later, &holder) in holders.iter().enumerate() {
                let now = self.now;
                let entity = self.change(holder.entity);
                entity.queue.admit(holder, &envelope, first.for_holder(later));
                match entity.topic() {
                    Some(_) => self.recount(holder.entity),
                    None => entity.queue.touch(now),
                }
            }
        }
        Ok(())
    }
}

impl<'e, 'm> Planner<'e, 'm> {
    pub(super) fn new(entities: &'e Entities) -> Self {
        Self { entities, plan: Plan::default() }
    }

    /// Adds a message that a client has sent. If it stays in the entity that it was sent to, it gets
    /// `sequence` if that is given, and its place among the plan's records is returned.
    pub(super) fn add_sent(
        &mut self,
        key: EntityKey,
        message: &Message<'m>,
        sequence: Option<u64>,
    ) -> Result<Option<usize>, Refusal> {
        self.check_room(key, message)?;
        let now = self.entities.now;
        let enqueued_at = message.scheduled_for().map_or(now, |time| time.clamp(now, NEVER));
        let journey = Journey { enqueued_at, expires_at: NEVER, hops: 0 };
        let mut copies = Copies::default();
        self.enter(key, message, journey, &mut copies)?;
        let own = copies.0[0].first_mut().filter(|holder| holder.entity == key);
        let place = own.map(|holder| {
            holder.sequence = sequence.unwrap_or(0);
            self.plan.records.len()
        });
        self.add_record(message, journey, copies, || Cow::Borrowed(message.encoded))?;
        Ok(place)
    }

    /// Adds the records for one version of a message: none if no entity keeps it.
    pub(super) fn add_record(
        &mut self,
        message: &Message,
        journey: Journey,
        copies: Copies,
        bytes: impl Fn() -> Cow<'m, [u8]>,
    ) -> Result<(), Refusal> {
        let records = copies.0.into_iter().zip(0..).filter(|(holders, _)| !holders.is_empty());
        for (later, (holders, hops)) in records.enumerate() {
            let is_in_session = holders.iter().any(|holder| State::is_in_session(holder.mark));
            let session = if is_in_session { message.session_id() } else { None };
            let enqueued_at = journey.enqueued_at;
            let envelope = Envelope { enqueued_at, session, scheduled_as: None, hops };
            let details = Details::Message(envelope).encode();
            self.plan.space += Space::record(holders.len(), details.len() + message.encoded.len());
            self.plan.memory += message.encoded.len();
            // One record of any message can wait for room. More might never find it.
            if later > 0 {
                self.check_memory()?;
            }
            self.plan.records.push(PlannedRecord { details, message: bytes(), holders });
        }
        Ok(())
    }

    /// A plan that takes over half of the memory might wait for it for ever.
    fn check_memory(&self) -> Result<(), Refusal> {
        let allowance = &self.entities.allowance;
        if self.plan.memory > allowance.capacity() / 2 {
            return Err(Refusal::TooFewUnits);
        }
        if self.plan.memory >= allowance.room() {
            return Err(Refusal::Busy);
        }
        Ok(())
    }

    fn check_room(&self, key: EntityKey, message: &Message) -> Result<(), Refusal> {
        let entity = &self.entities.table[&key];
        let planned = self.plan.growth.get(&key).unwrap_or(&0);
        let limit = entity.queue.config().max_size_bytes;
        if entity.size() + planned + message.encoded.len() as u64 > limit {
            return Err(Refusal::QueueFull(limit));
        }
        Ok(())
    }

    /// Takes a message into an entity, which drops it, keeps it or passes it on.
    fn enter(
        &mut self,
        key: EntityKey,
        message: &Message,
        mut journey: Journey,
        copies: &mut Copies,
    ) -> Result<(), Refusal> {
        self.plan.steps += 1;
        if self.plan.steps > MAX_STEPS {
            return Err(Refusal::Limit("one request may lead to a million copies at most"));
        }
        self.check_memory()?;
        let (entity, now) = (&self.entities.table[&key], self.entities.now);
        let config = entity.queue.config();
        if let Some(window) = config.duplicate_window
            && !message.id().is_null()
        {
            let id = queue::fingerprint(message.id().body());
            if entity.queue.has_seen(id, now)
                || self.plan.ids.insert((key, id), now + millis(window)).is_some()
            {
                return Ok(());
            }
        }
        if let Some(limit) = config.time_to_live {
            journey.expires_at = journey.expires_at.min(journey.enqueued_at + millis(limit));
        }
        let state = if journey.enqueued_at > now {
            State::new(Phase::Scheduled)
        } else if let Kind::Topic(topic) = &entity.kind {
            return self.fan_out(topic, message, journey, copies);
        } else if let Some(destination) = &config.forward_to {
            match self.forward(destination, message, journey, copies)? {
                Some(obstacle) => State::dead(obstacle),
                None => return Ok(()),
            }
        } else if config.requires_session && message.session_id().is_none() {
            State::dead(Cause::NoSession)
        } else {
            State::new(Phase::Active)
        };
        self.keep(key, state, message, journey, copies);
        Ok(())
    }

    fn keep(
        &mut self,
        key: EntityKey,
        state: State,
        message: &Message,
        journey: Journey,
        copies: &mut Copies,
    ) {
        let entity = &self.entities.table[&key];
        let config = entity.queue.config();
        let mark = state.to_mark(config.requires_session && config.forward_to.is_none());
        let own_end = journey.enqueued_at.saturating_add(message.time_to_live().unwrap_or(NEVER));
        let expires_at = journey.expires_at.min(own_end);
        copies.0[usize::from(journey.hops)].push(Holder {
            entity: key,
            sequence: 0,
            expires_at,
            mark,
        });
        let growth = self.plan.growth.entry(entity.topic().unwrap_or(key)).or_default();
        *growth += message.encoded.len() as u64;
        self.plan.memory += COPY_BYTES;
    }

    /// Passes a message on to a queue or a topic, or else says why it must be dead-lettered.
    pub(super) fn forward(
        &mut self,
        destination: &str,
        message: &Message,
        journey: Journey,
        copies: &mut Copies,
    ) -> Result<Option<Cause>, Refusal> {
        if journey.hops >= MAX_HOPS {
            return Ok(Some(Cause::Hops));
        }
        let Some(&key) = self.entities.paths.get(&destination.to_lowercase()) else {
            return Ok(Some(Cause::Destination));
        };
        let entity = &self.entities.table[&key];
        let config = entity.queue.config();
        if !config.can_send || entity.topic().is_some() || self.check_room(key, message).is_err() {
            return Ok(Some(Cause::Destination));
        }
        if config.requires_session && message.session_id().is_none() {
            return Ok(Some(Cause::NoSession));
        }
        self.plan.destinations.push(key);
        self.enter(key, message, Journey { hops: journey.hops + 1, ..journey }, copies)?;
        Ok(None)
    }

    /// Passes a message to the subscriptions whose rules select it.
    pub(super) fn fan_out(
        &mut self,
        topic: &Topic,
        message: &Message,
        journey: Journey,
        copies: &mut Copies,
    ) -> Result<(), Refusal> {
        // Actions get no body, so that the copies of a large one are made and counted one by one.
        topic.router.route(&message.head(), journey.enqueued_at, |at, selection| {
            let Some(key) = self.open_subscription(topic, at) else { return Ok(()) };
            let config = &topic.config.subscriptions[at];
            let mut own = Copies::default();
            match selection {
                Selection::Unchanged => self.enter(key, message, journey, copies)?,
                Selection::Changed(mut bytes) => {
                    bytes.extend(message.body());
                    let changed = Message::skim(&bytes)?;
                    self.enter(key, &changed, journey, &mut own)?;
                    self.add_record(&changed, journey, own, || Cow::Owned(bytes.clone()))?;
                }
                Selection::Failed(problem) if config.dead_letter_on_filter_error => {
                    let reason = Item::Str("FilterException");
                    let reasons = [(REASON, reason), (DESCRIPTION, Item::Str(&problem))];
                    let mut bytes = Vec::new();
                    message.write_changed(&reasons, &mut bytes);
                    let explained = Message::skim(&bytes)?;
                    self.keep(key, State::dead(Cause::Receiver), &explained, journey, &mut own);
                    self.add_record(&explained, journey, own, || Cow::Owned(bytes.clone()))?;
                }
                Selection::Failed(_) => {}
            }
            self.check_memory()
        })
    }

    /// Dead-letters a message in the subscriptions that select it, when their copies cannot be made.
    pub(super) fn fail_to_fan_out(
        &mut self,
        topic: &Topic,
        message: &Message,
        journey: Journey,
        copies: &mut Copies,
    ) -> Result<(), Refusal> {
        let mut last = None;
        topic.router.route(&message.head(), journey.enqueued_at, |at, _| {
            if last.replace(at) != Some(at)
                && let Some(key) = self.open_subscription(topic, at)
            {
                self.keep(key, State::dead(Cause::Destination), message, journey, copies);
            }
            Ok(())
        })
    }

    fn open_subscription(&self, topic: &Topic, at: usize) -> Option<EntityKey> {
        let key = topic.subscriptions[at];
        let is_served = self.entities.table.get(&key).is_some_and(|it| it.is_served);
        (is_served && topic.config.subscriptions[at].can_send).then_some(key)
    }
}
