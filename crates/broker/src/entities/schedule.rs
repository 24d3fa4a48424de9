//! What to do next: the entities that have changed, the receivers that wait, and the deadlines.

use super::{Entities, Entity, Kind};
use crate::ids::LinkId;
use crate::queue::Lane;
use crate::store::EntityKey;
use crate::time::{Millis, NEVER, millis};

/// One step in getting messages to where they are going.
pub(crate) enum Work {
    /// Something is ready for this receiver, which has left its line.
    Serve(LinkId),
    /// This many bytes were passed on from one entity to others.
    Forwarded(usize),
}

/// What the passing of time has done that links must be told.
#[derive(Default)]
pub(crate) struct Lapses {
    /// The links that have lost their sessions.
    pub(crate) sessions: Vec<LinkId>,
    /// Whether an entity was closed for being idle.
    pub(crate) has_closed: bool,
}

impl Entities {
    /// Puts a receiver at the back of the line for a lane.
    pub(crate) fn enlist(&mut self, key: EntityKey, lane: Lane, link: LinkId) {
        let line = self.change(key).waiting.entry(lane).or_default();
        line.push_back(link);
        if line.len() == 1 {
            self.promising.push_back((key, lane));
        }
    }

    pub(crate) fn dismiss(&mut self, key: EntityKey, lane: Lane, link: LinkId) {
        let now = self.now;
        let entity = self.change(key);
        let Some(line) = entity.waiting.get_mut(&lane) else { return };
        line.retain(|waiting| *waiting != link);
        if line.is_empty() {
            entity.waiting.remove(&lane);
        }
        entity.queue.touch(now);
    }

    /// Works out what follows from the commands since the last call.
    pub(crate) fn review_changes(&mut self) {
        self.put_back_returned();
        while let Some(key) = self.changed.pop() {
            let Some(entity) = self.table.get_mut(&key) else { continue };
            entity.is_changed = false;
            entity.queue.store_remembered(&mut self.store);
            let woken = entity.queue.poll_woken().filter(|lane| entity.waiting.contains_key(lane));
            self.promising.extend(woken.map(|lane| (key, lane)));
            if !entity.is_served {
                continue;
            }

            let mut due = entity.queue.next_deadline().min(entity.idle_at());
            if !entity.is_forwarding && entity.lane_to_pass_on().is_some() {
                if entity.forward_after <= self.now {
                    entity.is_forwarding = true;
                    self.forwarding.push_back(key);
                } else {
                    due = due.min(entity.forward_after);
                }
            }
            // A deadline that has moved away is left to come, which is cheaper than moving it.
            if due < entity.due {
                self.deadlines.remove(&(std::mem::replace(&mut entity.due, due), key));
                self.deadlines.insert((due, key));
            }
            self.recount(key);
        }
    }

    pub(crate) fn has_work(&self) -> bool {
        !self.promising.is_empty() || !self.forwarding.is_empty()
    }

    /// Receivers come before forwarding, since each has only so much credit.
    pub(crate) fn next_work(&mut self) -> Option<Work> {
        self.next_receiver().map(Work::Serve).or_else(|| self.forward_next().map(Work::Forwarded))
    }

    fn next_receiver(&mut self) -> Option<LinkId> {
        while let Some((key, lane)) = self.promising.pop_front() {
            if let Some(entity) = self.table.get_mut(&key)
                && entity.queue.has_ready(lane)
                && let Some(line) = entity.waiting.get_mut(&lane)
            {
                let link = line.pop_front();
                if line.is_empty() {
                    entity.waiting.remove(&lane);
                } else {
                    self.promising.push_back((key, lane));
                }
                return link;
            }
        }
        None
    }

    /// Acts on the deadlines that have passed. Call it a few times a second.
    pub(crate) fn advance(&mut self) -> Lapses {
        self.review_changes();
        self.store.tidy();
        let (now, mut lapses) = (self.now, Lapses::default());
        while let Some(&(due, key)) = self.deadlines.first()
            && due <= now
        {
            self.deadlines.pop_first();
            self.change(key).due = NEVER;
            let entity = self.table.get_mut(&key).expect("it has just changed");
            if entity.is_served {
                lapses.sessions.extend(entity.queue.advance(now, &mut self.store));
                lapses.has_closed |= entity.idle_at() <= now && self.close_if_idle(key);
            }
        }
        lapses
    }

    /// Closes an entity before anybody is told that it is idle, so that it cannot take a message
    /// between then and its deletion.
    fn close_if_idle(&mut self, key: EntityKey) -> bool {
        let entity = &self.table[&key];
        let mut last_used = entity.last_used(self.now);
        if let Kind::Topic(topic) = &entity.kind {
            let subscriptions = topic.subscriptions.iter().filter_map(|it| self.table.get(it));
            last_used = subscriptions.map(|it| it.last_used(self.now)).fold(last_used, Millis::max);
        }
        let now = self.now;
        let entity = self.change(key);
        entity.queue.touch(last_used);
        if entity.idle_at() > now {
            return false;
        }
        let id = entity.queue.config().id.clone();
        self.idle.insert(id);
        self.store.retire(key);
        self.stop_serving(key);
        true
    }
}

impl Entity {
    /// When it will have been idle for too long, unless it turns out to be in use.
    fn idle_at(&self) -> Millis {
        let limit = self.queue.config().auto_delete_on_idle;
        limit.map_or(NEVER, |limit| (self.queue.last_used() + millis(limit)).min(NEVER))
    }

    /// A waiting receiver, a scheduled message and forwarding are each use for as long as they last.
    fn last_used(&self, now: Millis) -> Millis {
        let is_in_use = !self.waiting.is_empty()
            || self.queue.depth().scheduled > 0
            || self.queue.config().forward_to.is_some();
        if is_in_use { now } else { self.queue.last_used() }
    }

    pub(super) fn lane_to_pass_on(&self) -> Option<Lane> {
        let has_some = |&lane: &Lane| self.passes_on(lane) && self.queue.has_ready(lane);
        [Lane::MAIN, Lane::DEAD_LETTERS].into_iter().find(has_some)
    }
}
