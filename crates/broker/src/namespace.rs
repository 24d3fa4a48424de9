//! A whole namespace, without sockets or a clock.
//!
//! A turn is: [`begin_turn`](Namespace::begin_turn), any number of `handle_*` calls, and
//! [`end_turn`](Namespace::end_turn), which commits and only then offers output to be written.
//! So no client hears of a change that a crash could undo.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;
use std::time::Duration;

use foldhash::HashMap;

use crate::connection::Connection;
use crate::entities::Entities;
use crate::ids::ConnectionId;
use crate::refusal::Refusal;
use crate::store::QueueKey;
use crate::time::Millis;
use crate::{AccessKey, Metric, QueueConfig, Report};

/// Where a connection's output goes.
pub(crate) trait Outlet {
    /// Takes as much as it can without waiting, and says how much that was.
    fn write(&mut self, connection: ConnectionId, bytes: &[u8]) -> io::Result<usize>;

    /// The connection is over, and its id will not be used again.
    fn close(&mut self, connection: ConnectionId);
}

pub(crate) struct Namespace {
    entities: Entities,
    connections: HashMap<ConnectionId, Connection>,
    /// Connections that may have output, or have closed.
    touched: BTreeSet<ConnectionId>,
    next_connection: usize,
}

impl Namespace {
    pub(crate) fn open(directory: &Path, now: Millis) -> io::Result<Self> {
        Ok(Self {
            entities: Entities::open(directory, now)?,
            connections: HashMap::default(),
            touched: BTreeSet::new(),
            next_connection: 0,
        })
    }

    /// `throttled` says that this turn had to wait for the CPU budget.
    pub(crate) fn begin_turn(&mut self, now: Millis, throttled: bool) {
        self.entities.now = now;
        self.entities.throttled = throttled;
    }

    /// Drops cache until the process is under `comfortable` bytes, and from now on refuses what
    /// would take it past `limit`.
    pub(crate) fn handle_memory(&mut self, resident: usize, comfortable: usize, limit: usize) {
        let cache = self.entities.store.shed(resident.saturating_sub(comfortable));
        self.entities.room = limit.saturating_sub(resident.saturating_sub(cache));
        self.entities.capacity = comfortable;
    }

    pub(crate) fn handle_configuration(&mut self, queues: &[QueueConfig], keys: &[AccessKey]) {
        self.entities.configure(queues, keys);
        self.review_connections();
    }

    pub(crate) fn handle_queue_deletion(&mut self, id: &str) {
        let key = QueueKey::of(id);
        self.entities.stop_serving(key);
        self.review_connections();
        self.entities.delete(key);
    }

    /// Admits a connection if there are fewer than `limit`, or if one that
    /// has not authenticated can make way.
    pub(crate) fn handle_connection(&mut self, limit: usize) -> Option<ConnectionId> {
        if self.connections.len() >= limit {
            let strangers =
                self.connections.iter().filter(|(_, connection)| connection.is_stranger());
            let oldest = strangers.map(|(id, _)| *id).min()?;
            let refusal = Refusal::Limit("there are too many connections");
            self.with(oldest, |connection, entities| connection.close(Some(refusal), entities));
        }
        let id = ConnectionId(self.next_connection);
        self.next_connection += 1;
        self.connections.insert(id, Connection::new(id, self.entities.now));
        self.entities.tally[Metric::ConnectionsOpened] += 1.0;
        Some(id)
    }

    /// False while a client has not read what it was sent, and so must not be read from either.
    pub(crate) fn wants_input(&self, id: ConnectionId) -> bool {
        self.connections.get(&id).is_some_and(Connection::wants_input)
    }

    pub(crate) fn handle_input(&mut self, id: ConnectionId, bytes: &[u8]) {
        self.with(id, |connection, entities| connection.handle_input(bytes, entities));
    }

    pub(crate) fn handle_writable(&mut self, id: ConnectionId) {
        self.touched.insert(id);
    }

    pub(crate) fn handle_disconnection(&mut self, id: ConnectionId) {
        self.with(id, Connection::handle_disconnection);
    }

    /// Acts on every deadline that has passed. Call it a few times a second.
    pub(crate) fn handle_tick(&mut self) {
        for link in self.entities.advance() {
            self.with(link.connection, |connection, entities| {
                connection.detach(link, Refusal::SessionLockLost, entities);
            });
        }
        let is_short = self.entities.memory_is_short();
        for (id, connection) in &mut self.connections {
            if connection.handle_tick(is_short, &mut self.entities) {
                self.touched.insert(*id);
            }
        }
    }

    /// Hands ready messages to waiting receivers, until `may_go_on`, which is told the bytes
    /// delivered so far, says to stop.
    pub(crate) fn deliver(&mut self, mut may_go_on: impl FnMut(usize) -> bool) {
        self.entities.collect_woken();
        let mut bytes = 0;
        while may_go_on(bytes)
            && let Some(link) = self.entities.next_receiver()
        {
            self.with(link.connection, |connection, entities| {
                bytes += connection.serve(link, entities);
            });
        }
    }

    /// Commits, then writes. After an error nothing more may be written to any client.
    pub(crate) fn end_turn(&mut self, outlet: &mut impl Outlet) -> io::Result<()> {
        self.entities.commit()?;
        for id in std::mem::take(&mut self.touched) {
            let Some(connection) = self.connections.get_mut(&id) else { continue };
            match outlet.write(id, connection.output()) {
                Ok(bytes) if !connection.is_closed() => {
                    if connection.handle_written(bytes, &mut self.entities) {
                        self.touched.insert(id);
                    }
                }
                _ => {
                    connection.handle_disconnection(&mut self.entities);
                    self.connections.remove(&id);
                    self.entities.tally[Metric::ConnectionsClosed] += 1.0;
                    outlet.close(id);
                }
            }
        }
        self.entities.collect_woken();
        Ok(())
    }

    /// Takes note of how long the turn that has just ended took, which is how long its sends did.
    pub(crate) fn note_turn(&mut self, length: Duration) {
        self.entities.note_turn(length);
    }

    /// Whether another turn is needed even if nothing comes in.
    pub(crate) fn has_work(&self) -> bool {
        !self.touched.is_empty() || self.entities.may_have_deliveries()
    }

    /// Takes the metrics of the second that has ended, given those that the process measured.
    pub(crate) fn report(&mut self, second: i64, cpu_percent: f64, memory_percent: f64) -> Report {
        let tally = &mut self.entities.tally;
        tally[Metric::NamespaceCpuUsage] = cpu_percent;
        tally[Metric::NamespaceMemoryUsage] = memory_percent;
        tally[Metric::ActiveConnections] = self.connections.len() as f64;
        self.entities.report(second)
    }

    fn review_connections(&mut self) {
        for (id, connection) in &mut self.connections {
            connection.review(&mut self.entities);
            if !connection.output().is_empty() {
                self.touched.insert(*id);
            }
        }
    }

    fn with(&mut self, id: ConnectionId, action: impl FnOnce(&mut Connection, &mut Entities)) {
        if let Some(connection) = self.connections.get_mut(&id) {
            action(connection, &mut self.entities);
            self.touched.insert(id);
        }
    }
}
