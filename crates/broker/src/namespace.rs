//! A whole namespace, without sockets or a clock.
//!
//! A turn is: [`begin_turn`](Namespace::begin_turn), any number of `handle_*` calls, and
//! [`end_turn`](Namespace::end_turn), which commits and only then offers output to be written.
//! So no client hears of a change that a crash could undo.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;

use foldhash::HashMap;

use crate::connection::Connection;
use crate::entities::{Entities, Work};
use crate::ids::ConnectionId;
use crate::refusal::Refusal;
use crate::store::{EntityKey, Limits};
use crate::time::Millis;
use crate::{AccessKey, Metric, QueueConfig, Report, RuleRefusal, Ticket, TopicConfig};

/// Where a connection's output goes.
pub(crate) trait Outlet {
    /// Takes as much as it can without waiting, and says how much that was.
    fn write(&mut self, connection: ConnectionId, bytes: &[u8]) -> io::Result<usize>;

    /// The connection is over, and its id will not be used again.
    fn close(&mut self, connection: ConnectionId);
}

/// What the process has measured, in percent of its allowance.
#[derive(Clone, Copy, Default)]
pub(crate) struct Usage {
    pub(crate) cpu: f64,
    pub(crate) memory: f64,
    /// The memory that is not cache.
    pub(crate) held_memory: f64,
}

pub(crate) struct Namespace {
    pub(crate) entities: Entities,
    connections: HashMap<ConnectionId, Connection>,
    /// Connections that may have output, or have closed.
    touched: BTreeSet<ConnectionId>,
    next_connection: usize,
}

impl Namespace {
    pub(crate) fn open(directory: &Path, limits: Limits, now: Millis) -> io::Result<Self> {
        Ok(Self {
            entities: Entities::open(directory, limits, now)?,
            connections: HashMap::default(),
            touched: BTreeSet::new(),
            next_connection: 0,
        })
    }

    /// `throttled` says that this turn had to wait for the CPU budget.
    pub(crate) fn begin_turn(&mut self, now: Millis, throttled: bool) {
        self.entities.now = now;
        self.entities.allowance.throttled = throttled;
    }

    /// On an error, which is for the user, nothing changes.
    pub(crate) fn handle_configuration(
        &mut self,
        queues: &[QueueConfig],
        topics: &[TopicConfig],
        keys: &[AccessKey],
    ) -> Result<(), String> {
        self.entities.configure(queues, topics, keys)?;
        self.review_connections();
        Ok(())
    }

    pub(crate) fn handle_deletion(&mut self, ids: &[String]) {
        let keys: Vec<_> = ids.iter().map(|id| EntityKey::of(id)).collect();
        keys.iter().for_each(|&key| self.entities.stop_serving(key));
        self.review_connections();
        keys.iter().for_each(|&key| self.entities.delete(key));
    }

    pub(crate) fn handle_rule_answer(&mut self, ticket: Ticket, outcome: Result<(), RuleRefusal>) {
        self.with(ConnectionId(ticket.connection), |connection, entities| {
            connection.handle_rule_answer(ticket, outcome, entities);
        });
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
        self.entities.count(Metric::ConnectionsOpened, 1.0);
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
        let lapses = self.entities.advance();
        if lapses.has_closed {
            self.review_connections();
        }
        for link in lapses.sessions {
            self.with(link.connection, |connection, entities| {
                connection.detach(link, Refusal::SessionLockLost, entities);
            });
        }
        for (id, connection) in &mut self.connections {
            if connection.handle_tick(&mut self.entities) {
                self.touched.insert(*id);
            }
        }
    }

    /// Hands ready messages to waiting receivers, and passes on those that are forwarded, until
    /// `may_go_on`, which is told the bytes moved so far, says to stop.
    pub(crate) fn deliver(&mut self, mut may_go_on: impl FnMut(usize) -> bool) {
        self.entities.review_changes();
        let mut bytes = 0;
        while may_go_on(bytes) {
            match self.entities.next_work() {
                Some(Work::Serve(link)) => self.with(link.connection, |connection, entities| {
                    bytes += connection.serve(link, entities);
                }),
                Some(Work::Forwarded(moved)) => bytes += moved,
                None => break,
            }
        }
    }

    /// Whether any client is about to be told something that a crash could undo. To be lent one
    /// message tells nothing of the removal of others.
    fn has_news(&self) -> bool {
        let mut touched = self.touched.iter().filter_map(|id| self.connections.get(id));
        let may_lend = self.entities.has_only_removed();
        touched.any(|it| !(it.output().is_empty() || (may_lend && it.only_lends())))
    }

    /// Commits, then writes. After an error nothing more may be written to any client.
    ///
    /// If there is no news and `may_put_off` is true, the commit is left to a later turn.
    /// A settlement that asks for no answer then shares the sync of the next send.
    pub(crate) fn end_turn(
        &mut self,
        may_put_off: bool,
        outlet: &mut impl Outlet,
    ) -> io::Result<()> {
        if !may_put_off || self.has_news() {
            self.entities.commit()?;
        }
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
                    self.entities.count(Metric::ConnectionsClosed, 1.0);
                    outlet.close(id);
                }
            }
        }
        self.entities.review_changes();
        Ok(())
    }

    /// Whether another turn is needed even if nothing comes in.
    pub(crate) fn has_work(&self) -> bool {
        !self.touched.is_empty() || self.entities.has_work()
    }

    /// Takes the metrics of the second that has ended. Call it between turns.
    pub(crate) fn report(&mut self, second: i64, usage: Usage) -> Report {
        self.entities.count(Metric::NamespaceCpuUsage, usage.cpu);
        self.entities.count(Metric::NamespaceMemoryUsage, usage.memory);
        self.entities.count(Metric::ActiveConnections, self.connections.len() as f64);
        self.entities.report(second, usage.held_memory)
    }

    /// Ends every connection, which gives back the deleted messages that had not yet left.
    pub(crate) fn close(self) -> io::Result<()> {
        drop(self.connections);
        self.entities.close()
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
