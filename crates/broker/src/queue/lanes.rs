//! The lines in which messages wait: the queue's own, the dead letters', and one for each session.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::num::NonZeroU64;
use std::ops::{Index, IndexMut};
use std::rc::Rc;

use slab::Slab;

use super::sequence_map::SequenceSet;
use crate::ids::LinkId;
use crate::store::Location;
use crate::time::Millis;

/// Something that a receiver takes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Lane(u32);

impl Lane {
    pub(crate) const MAIN: Self = Self(0);
    pub(crate) const DEAD_LETTERS: Self = Self(1);
    /// Dead letters that could not be forwarded.
    pub(crate) const TRANSFER_DEAD_LETTERS: Self = Self(2);
    /// Where receivers wait for a session rather than for a message.
    pub(crate) const FREE_SESSIONS: Self = Self(3);

    pub(crate) fn holds_dead_letters(self) -> bool {
        matches!(self, Self::DEAD_LETTERS | Self::TRANSFER_DEAD_LETTERS)
    }

    pub(crate) fn is_session(self) -> bool {
        self > Self::FREE_SESSIONS
    }
}

/// A queue may have a session for every message, so this is kept small.
#[derive(Default)]
pub(super) struct Line {
    /// A session's id.
    pub(super) name: Option<Rc<str>>,
    /// The record of a session's state.
    pub(super) state: Option<Location>,
    pub(super) state_set_at: Millis,
    /// Its messages in any phase, ready or not.
    pub(super) messages: u32,
    ready: SequenceSet,
    /// Its key in `Lanes::free`.
    offered_at: Option<NonZeroU64>,
}

#[derive(Clone, Copy)]
pub(super) struct SessionLock {
    pub(super) holder: LinkId,
    pub(super) until: Millis,
}

pub(super) struct Lanes {
    lines: Slab<Line>,
    by_name: HashMap<Rc<str>, Lane>,
    pub(super) locks: BTreeMap<Lane, SessionLock>,
    /// Unlocked sessions with messages ready, by the oldest of those.
    free: BTreeSet<(NonZeroU64, Lane)>,
    /// Lanes that have something ready and had nothing before.
    pub(super) woken: Vec<Lane>,
}

impl Default for Lanes {
    fn default() -> Self {
        Self {
            lines: (0..=Lane::FREE_SESSIONS.0 as usize).map(|at| (at, Line::default())).collect(),
            by_name: HashMap::new(),
            locks: BTreeMap::new(),
            free: BTreeSet::new(),
            woken: Vec::new(),
        }
    }
}

impl Lanes {
    pub(super) fn find(&self, session: &str) -> Option<Lane> {
        self.by_name.get(session).copied()
    }

    /// A session's lane. A new one lasts until it is reviewed with nothing in it.
    pub(super) fn open(&mut self, session: &str) -> Lane {
        self.find(session).unwrap_or_else(|| {
            let name = Rc::<str>::from(session);
            let line = Line { name: Some(name.clone()), ..Line::default() };
            let lane = Lane(self.lines.insert(line) as u32);
            self.by_name.insert(name, lane);
            lane
        })
    }

    pub(super) fn lines(&self) -> impl Iterator<Item = &Line> {
        self.lines.iter().map(|(_, line)| line)
    }

    /// The oldest message that is ready.
    pub(super) fn front(&self, lane: Lane) -> Option<u64> {
        match lane {
            Lane::FREE_SESSIONS => self.free.first().map(|(sequence, _)| sequence.get()),
            _ => self.lines.get(lane.0 as usize)?.ready.first(),
        }
    }

    pub(super) fn next_free_session(&self) -> Option<Lane> {
        self.free.first().map(|&(_, lane)| lane)
    }

    pub(super) fn push(&mut self, lane: Lane, sequence: u64) {
        // No receiver waits on a session that none has locked.
        if self[lane].ready.is_empty() && (!lane.is_session() || self.locks.contains_key(&lane)) {
            self.woken.push(lane);
        }
        self[lane].ready.insert(sequence);
        self.review(lane);
    }

    /// Takes a message out of the ready ones, if it is among them.
    pub(super) fn pull(&mut self, lane: Lane, sequence: u64) {
        self[lane].ready.remove(sequence);
    }

    /// Offers a session to receivers, withdraws it or forgets it, as befits what it now holds.
    pub(super) fn review(&mut self, lane: Lane) {
        if !lane.is_session() {
            return;
        }
        let locked = self.locks.contains_key(&lane);
        let line = &mut self.lines[lane.0 as usize];
        let offer = line.ready.first().filter(|_| !locked).and_then(NonZeroU64::new);
        if offer != line.offered_at {
            if let Some(sequence) = std::mem::replace(&mut line.offered_at, offer) {
                self.free.remove(&(sequence, lane));
            }
            if let Some(sequence) = offer {
                if self.free.is_empty() {
                    self.woken.push(Lane::FREE_SESSIONS);
                }
                self.free.insert((sequence, lane));
            }
        }
        if !locked && line.messages == 0 && line.state.is_none() {
            let name = self.lines.remove(lane.0 as usize).name.expect("a session has an id");
            self.by_name.remove(&name);
        }
    }
}

impl Index<Lane> for Lanes {
    type Output = Line;

    fn index(&self, lane: Lane) -> &Line {
        &self.lines[lane.0 as usize]
    }
}

impl IndexMut<Lane> for Lanes {
    fn index_mut(&mut self, lane: Lane) -> &mut Line {
        &mut self.lines[lane.0 as usize]
    }
}
