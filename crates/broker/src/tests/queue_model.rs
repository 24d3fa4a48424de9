//! Seeded runs of a queue beside a reference that is nothing but a list, on a fake clock.
//!
//! After every step the two must show the same messages. Steps include restarts, and commits that
//! make the store move records.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use fastrand::Rng;

use super::World;
use crate::amqp::{Descriptor, Item, Message};
use crate::entities::QueueHandle;
use crate::ids::{ConnectionId, LinkId};
use crate::queue::{Lane, LockToken, Mode, Settlement};
use crate::store::EntityKey;
use crate::time::{Millis, NEVER};
use crate::{Metric, QueueConfig};

const LOCK: Millis = 30;
const WINDOW: Millis = 60;
const MAX_DELIVERIES: u32 = 3;
const HOLDER: ConnectionId = ConnectionId(0);
const LINK: LinkId = LinkId { connection: HOLDER, channel: 0, handle: 0 };
const SESSIONS: [&str; 3] = ["a", "b", "c"];
const ACTIVE: i32 = 0;
const DEFERRED: i32 = 1;
const SCHEDULED: i32 = 2;

#[derive(Clone, Debug)]
struct Letter {
    id: u64,
    session: &'static str,
    state: i32,
    dead: bool,
    failures: u32,
    due: Millis,
    expires_at: Millis,
    lock: Option<(LockToken, Millis)>,
}

#[derive(Default)]
struct Model {
    letters: BTreeMap<u64, Letter>,
    last_sequence: u64,
    seen: HashMap<u64, Millis>,
    session_locks: BTreeMap<&'static str, Millis>,
    session_states: HashMap<&'static str, u8>,
}

impl Model {
    fn add(&mut self, letter: Letter) -> u64 {
        self.last_sequence += 1;
        self.letters.insert(self.last_sequence, letter);
        self.last_sequence
    }

    fn settle(&mut self, sequence: u64, settlement: Settlement) {
        let letter = self.letters.get_mut(&sequence).unwrap();
        letter.lock = None;
        let has_failed = settlement == Settlement::Abandon && !letter.dead;
        letter.failures += u32::from(has_failed || settlement == Settlement::Defer);
        let is_poison = has_failed && letter.failures >= MAX_DELIVERIES;
        if settlement == Settlement::DeadLetter || is_poison {
            (letter.dead, letter.state) = (true, ACTIVE);
        } else if settlement == Settlement::Defer {
            letter.state = DEFERRED;
        } else if settlement == Settlement::Complete {
            self.letters.remove(&sequence);
        }
    }

    fn settle_locked(
        &mut self,
        settlement: Settlement,
        condition: impl Fn(&Letter, Millis) -> bool,
    ) {
        for (sequence, letter) in self.letters.clone() {
            if letter.lock.is_some_and(|(_, until)| condition(&letter, until)) {
                self.settle(sequence, settlement);
            }
        }
    }

    fn advance(&mut self, now: Millis, config: &QueueConfig) {
        let lapsed: Vec<_> =
            self.session_locks.extract_if(.., |_, until| *until <= now).map(|(id, _)| id).collect();
        self.settle_locked(Settlement::Abandon, |letter, until| {
            until <= now || (!letter.dead && lapsed.contains(&letter.session))
        });
        let is_due = |_: &u64, letter: &mut Letter| letter.state == SCHEDULED && letter.due <= now;
        let mut due: Vec<_> =
            self.letters.extract_if(.., is_due).map(|(_, letter)| letter).collect();
        due.sort_by_key(|letter| letter.due);
        for letter in due {
            self.add(Letter { state: ACTIVE, ..letter });
        }
        self.letters.retain(|_, letter| {
            let expires = letter.is_ready() && !letter.dead && letter.expires_at <= now;
            letter.dead |= expires;
            !expires || config.dead_letter_on_expiry
        });
    }
}

impl Letter {
    fn is_ready(&self) -> bool {
        self.state == ACTIVE && self.lock.is_none()
    }
}

struct Run {
    world: World,
    config: QueueConfig,
    model: Model,
    random: Rng,
    /// Every token ever handed out, so that stale ones are tried too.
    tokens: Vec<LockToken>,
}

#[test]
fn a_queue_agrees_with_the_model() {
    for seed in 0..8_u64 {
        let config = QueueConfig {
            lock_duration: Duration::from_millis(LOCK as u64),
            max_delivery_count: MAX_DELIVERIES,
            requires_session: seed & 1 == 1,
            dead_letter_on_expiry: seed & 2 == 2,
            duplicate_window: (seed & 4 == 4).then_some(Duration::from_millis(WINDOW as u64)),
            ..QueueConfig::new("q")
        };
        let world = World::new(std::slice::from_ref(&config));
        let (model, random) = (Model::default(), Rng::with_seed(seed));
        let mut run = Run { world, config, model, random, tokens: Vec::new() };
        for step in 0..1000 {
            run = run.step();
            run.world.namespace.entities.now = run.world.now;
            run.world.namespace.entities.advance();
            run.model.advance(run.world.now, &run.config);
            assert_eq!(run.shown(), run.expected(), "seed {seed}, step {step}");
        }
    }
}

fn queue(world: &mut World) -> QueueHandle<'_> {
    world.namespace.entities.queue(EntityKey::of("q"))
}

/// A message's sequence number, id, state, failed deliveries, and whether it is a dead letter.
type Shown = (u64, u64, i32, u32, bool);

impl Run {
    fn step(mut self) -> Self {
        match self.random.u32(..200) {
            // Below 100 messages, the sweep for expired ones is exact.
            0..45 if self.model.letters.len() < 60 => self.send(),
            0..100 => self.receive(),
            100..150 => self.settle(),
            150..160 => self.by_number(),
            160..175 if self.config.requires_session => self.use_session(),
            160..194 => self.world.now += self.random.i64(1..15),
            194..196 => {
                let settlement = [Settlement::Release, Settlement::Abandon][self.random.usize(..2)];
                self.world.namespace.entities.end_locks(HOLDER, settlement);
                self.model.settle_locked(settlement, |_, _| true);
            }
            196..199 => self.world.turn(|_| {}),
            _ => return self.restart(),
        }
        self
    }

    fn send(&mut self) {
        let Self { random, world: World { now, namespace, .. }, .. } = self;
        let (id, session) = (random.u64(..30), SESSIONS[random.usize(..3)]);
        let (due, life) = (*now + random.i64(-200..50).max(0), random.u32(1..400));
        let mut properties = [Item::Null; 11];
        (properties[0], properties[10]) = (Item::Ulong(id), Item::Str(session));
        let schedule = [(Item::Symbol("x-opt-scheduled-enqueue-time"), Item::Timestamp(due))];
        let sections = [
            Item::Composite(Descriptor::Header, &[Item::Null, Item::Null, Item::Uint(life)]),
            Item::Described(Descriptor::MessageAnnotations, &Item::Map(&schedule)),
            Item::Composite(Descriptor::Properties, &properties),
        ];
        let bytes = sections.map(Item::to_vec).concat();
        let messages = [Message::read(&bytes).unwrap()];
        let sent = namespace.entities.schedule(EntityKey::of("q"), &messages, None).unwrap();

        let is_repeat = self.config.duplicate_window.is_some()
            && self.model.seen.get(&id).is_some_and(|until| *now < *until);
        let expected = (!is_repeat).then(|| {
            self.model.seen.insert(id, *now + WINDOW);
            let state = if due > *now { SCHEDULED } else { ACTIVE };
            let expires_at = due + Millis::from(life);
            self.model.add(Letter {
                id,
                session,
                state,
                dead: false,
                failures: 0,
                due,
                expires_at,
                lock: None,
            })
        });
        assert_eq!(sent, [expected]);
    }

    /// A lane that may be received from, and the session that it stands for.
    fn pick_lane(&mut self) -> (Lane, Option<&'static str>) {
        let held = self.random.choice(self.model.session_locks.keys().copied());
        match held {
            _ if self.random.u32(..4) == 0 => (Lane::DEAD_LETTERS, None),
            Some(session) => (queue(&mut self.world).held_session(session, HOLDER).unwrap(), held),
            None if self.config.requires_session => (Lane::DEAD_LETTERS, None),
            None => (Lane::MAIN, None),
        }
    }

    fn receive(&mut self) {
        let (lane, session) = self.pick_lane();
        let mode =
            if self.random.u32(..8) == 0 { Mode::ReceiveAndDelete } else { Mode::PeekLock(HOLDER) };
        let taken = queue(&mut self.world).take(lane, mode).map(|(delivery, unsent)| {
            unsent.into_iter().for_each(|message| message.sent());
            (delivery.stamp.sequence, delivery.token())
        });
        let expected = self
            .model
            .letters
            .iter()
            .find(|(_, letter)| letter.is_ready() && is_in(letter, lane, session));
        assert_eq!(taken.map(|(sequence, _)| sequence), expected.map(|(sequence, _)| *sequence));
        if let Some((sequence, token)) = taken {
            self.note_taken(sequence, token, lane);
        }
    }

    fn note_taken(&mut self, sequence: u64, token: Option<LockToken>, lane: Lane) {
        let Some(token) = token else { return self.model.settle(sequence, Settlement::Complete) };
        let until = if lane.is_session() { NEVER } else { self.world.now + LOCK };
        self.model.letters.get_mut(&sequence).unwrap().lock = Some((token, until));
        self.tokens.push(token);
    }

    fn settle(&mut self) {
        use Settlement::{Abandon, Complete, DeadLetter, Defer, Release};

        let Some(&token) = self.random.choice(self.tokens.iter().rev().take(6)) else { return };
        let held = self
            .model
            .letters
            .iter_mut()
            .find(|(_, letter)| letter.lock.is_some_and(|(it, _)| it == token));
        let choices = [
            Some(Complete),
            Some(Abandon),
            Some(Abandon),
            Some(Release),
            Some(Defer),
            Some(DeadLetter),
            None,
        ];
        let Some(settlement) = self.random.choice(choices).unwrap() else {
            let renewable = held.filter(|(_, letter)| letter.dead || !self.config.requires_session);
            let until =
                renewable.map(|(_, letter)| letter.lock.insert((token, self.world.now + LOCK)).1);
            return assert_eq!(queue(&mut self.world).renew(token).ok(), until);
        };
        let changes = [("changed", Item::Int(1))];
        let changes = &changes[..self.random.usize(..2)];
        let outcome = queue(&mut self.world).settle(token, settlement, changes, None);
        let allowed = held
            .filter(|(_, letter)| !(letter.dead && settlement == DeadLetter))
            .map(|(sequence, _)| *sequence);
        assert_eq!(outcome.is_ok(), allowed.is_some());
        if let Some(sequence) = allowed {
            self.model.settle(sequence, settlement);
        }
    }

    /// Cancels a scheduled message, or receives a deferred one.
    fn by_number(&mut self) {
        let waiting: Vec<_> =
            self.model.letters.iter().filter(|(_, letter)| letter.state != ACTIVE).collect();
        let Some((sequence, letter)) =
            self.random.choice(waiting).map(|(sequence, letter)| (*sequence, letter.clone()))
        else {
            return;
        };
        if self.random.bool() {
            assert_eq!(
                queue(&mut self.world).cancel(&[sequence], None).is_ok(),
                letter.state == SCHEDULED
            );
            self.model
                .letters
                .retain(|number, letter| *number != sequence || letter.state != SCHEDULED);
            return;
        }
        let (lane, session) = self.pick_lane();
        let is_there =
            letter.state == DEFERRED && letter.lock.is_none() && is_in(&letter, lane, session);
        let has_expired = !letter.dead && letter.expires_at <= self.world.now;
        let found = queue(&mut self.world).find_deferred(lane, &[sequence]);
        assert_eq!(found.is_ok(), is_there && !has_expired);
        if found.is_ok() {
            let mut queue = queue(&mut self.world);
            let token = queue.take_deferred(sequence, Mode::PeekLock(HOLDER)).unwrap().0.token();
            self.note_taken(sequence, token, lane);
        } else if is_there {
            // Asking for it has made it expire, as an active message does.
            self.model.letters.insert(sequence, Letter { state: ACTIVE, ..letter });
        }
    }

    fn use_session(&mut self) {
        let Self { world, model, random, .. } = self;
        let mut queue = queue(world);
        let is_free = |letter: &&Letter| {
            letter.is_ready() && !letter.dead && !model.session_locks.contains_key(letter.session)
        };
        let next = model.letters.values().find(is_free).map(|letter| letter.session);
        assert_eq!(queue.next_free_session().as_deref(), next);

        let session = SESSIONS[random.usize(..3)];
        let accepted = queue.accept_session(session, LINK);
        assert_eq!(accepted.is_err(), model.session_locks.contains_key(session));
        let lane = queue.held_session(session, HOLDER).unwrap();
        model.session_locks.insert(session, queue.renew_session(lane));
        assert_eq!(
            queue.session_state(lane).unwrap().map(|state| &state[0]),
            model.session_states.get(session)
        );
        let state = random.u8(..);
        queue.set_session_state(session, HOLDER, Some(&[state]), None).unwrap();
        model.session_states.insert(session, state);
        if random.u32(..4) == 0 {
            queue.release_session(lane, LINK);
            model.session_locks.remove(session);
            model.settle_locked(Settlement::Release, |letter, _| {
                !letter.dead && letter.session == session
            });
        }
    }

    /// Each restart leaves a segment that is mostly empty, so compaction soon has work.
    fn restart(mut self) -> Self {
        self.world.turn(|_| {});
        self.world = self.world.restart();
        self.model.session_locks.clear();
        self.model.settle_locked(Settlement::Release, |_, _| true);
        self
    }

    fn shown(&mut self) -> Vec<Shown> {
        let mut shown = Vec::new();
        for lane in [Lane::MAIN, Lane::DEAD_LETTERS] {
            let mut from = 0;
            while let Some(delivery) = queue(&mut self.world).peek(lane, from).unwrap() {
                let (stamp, id) = (delivery.stamp, delivery.message.id().integer().unwrap());
                shown.push((
                    stamp.sequence,
                    id,
                    stamp.state,
                    stamp.delivery_count,
                    lane == Lane::DEAD_LETTERS,
                ));
                from = stamp.sequence + 1;
            }
        }
        assert_eq!(self.world.measure(Metric::Messages), shown.len() as f64);
        shown.sort_unstable();
        shown
    }

    fn expected(&self) -> Vec<Shown> {
        let show = |(&sequence, letter): (_, &Letter)| {
            (sequence, letter.id, letter.state, letter.failures, letter.dead)
        };
        self.model.letters.iter().map(show).collect()
    }
}

fn is_in(letter: &Letter, lane: Lane, session: Option<&str>) -> bool {
    letter.dead == (lane == Lane::DEAD_LETTERS)
        && session.is_none_or(|session| session == letter.session)
}
