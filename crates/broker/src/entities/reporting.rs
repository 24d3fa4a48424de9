//! What entities count, and what their owner is shown of them.

use std::collections::BTreeMap;
use std::time::Duration;

use super::Entities;
use crate::address::Address;
use crate::metrics::{Latency, Tally};
use crate::queue::Depth;
use crate::refusal::Refusal;
use crate::store::{EntityKey, Incident};
use crate::{Counts, Damage, Metric, PeekedMessage, Report};

/// An owner sees no more messages than this at a time.
const MAX_PEEKED: usize = 100;

impl Entities {
    /// Counts a request and its outcome.
    pub(crate) fn count_request<T>(&mut self, key: EntityKey, outcome: &Result<T, Refusal>) {
        let tally = &mut self.change(key).tally;
        tally[Metric::IncomingRequests] += 1.0;
        tally[outcome.as_ref().map_or_else(Refusal::metric, |_| Metric::SuccessfulRequests)] += 1.0;
    }

    /// Adds to a metric of the namespace that belongs to no entity.
    pub(crate) fn count(&mut self, metric: Metric, amount: f64) {
        self.tally[metric] += amount;
    }

    /// Takes note of how long the turn that has just ended took, which is how long its sends did.
    pub(crate) fn note_turn(&mut self, length: Duration) {
        for key in self.sent_to.drain(..) {
            if let Some(entity) = self.table.get_mut(&key) {
                entity.latency.note_turn(length);
            }
        }
    }

    /// Takes what has been counted since the last report.
    pub(crate) fn report(&mut self, second: i64, held_memory_percent: f64) -> Report {
        self.review_changes();
        let mut overall_latency = Latency::default();
        let mut tallies = BTreeMap::<EntityKey, Tally>::new();
        self.active.retain(|key| {
            let entity = self.table.get_mut(key).expect("an active entity exists");
            let (mut tally, depth) = (std::mem::take(&mut entity.tally), entity.queue.depth());
            tally[Metric::ServerSendLatency] = entity.latency.take_into(&mut overall_latency);
            if entity.is_served {
                add_levels(&mut tally, depth);
                tallies.entry(entity.topic().unwrap_or(*key)).or_default().add(&tally);
            }
            depth != Depth::default()
        });

        let mut total = std::mem::take(&mut self.tally);
        tallies.values().for_each(|tally| total.add(tally));
        total[Metric::ServerSendLatency] = overall_latency.mean();
        let of_entities =
            tallies.iter().flat_map(|(key, tally)| tally.samples(Some(&self.config(*key).name)));
        Report {
            second,
            samples: total.samples(None).chain(of_entities).collect(),
            held_memory_percent,
            idle: self.idle.iter().cloned().collect(),
            store: self.store.id(),
            damage: self.store.incidents().iter().map(|it| self.describe(it)).collect(),
        }
    }

    fn describe(&self, incident: &Incident) -> Damage {
        let name = |key| match self.table.get(&key).map(|entity| &entity.queue.config().name) {
            Some(name) if !name.is_empty() => name.clone(),
            _ => "a deleted entity".to_owned(),
        };
        let folder = self.store.path();
        Damage {
            id: incident.id,
            missing: incident.missing.iter().map(|name| folder.join(name)).collect(),
            kept: incident.kept.iter().map(|name| folder.join(name)).collect(),
            losses: incident.losses.iter().map(|&(key, loss)| (key.map(name), loss)).collect(),
        }
    }

    pub(crate) fn acknowledge(&mut self, damage: u64) {
        self.store.acknowledge(damage);
    }

    pub(crate) fn counts(&mut self, path: &str) -> Option<Counts> {
        self.review_changes();
        let entity = &self.table[self.paths.get(&path.to_lowercase())?];
        let Depth { active, scheduled, dead_letters, transfer_dead_letters, .. } =
            entity.queue.depth();
        // On Azure a subscription has been accessed from the moment that it is made.
        let was_accessed = entity.topic().is_some() || !entity.queue.is_unused();
        let accessed_at = was_accessed.then(|| entity.queue.last_used());
        Some(Counts {
            size_bytes: entity.size(),
            active,
            scheduled,
            dead_letters,
            transfer_dead_letters,
            accessed_at,
        })
    }

    /// Messages at an address from a sequence number on. It does not count as use of the entity.
    pub(crate) fn inspect(
        &mut self,
        address: &str,
        mut from: u64,
        count: usize,
    ) -> Result<Vec<PeekedMessage>, Refusal> {
        let Address { entity, lane, .. } = Address::parse(address)?;
        let key = *self.paths.get(&entity).ok_or(Refusal::NotFound(entity))?;
        let (mut queue, mut found) = (self.queue(key), Vec::new());
        while found.len() < count.min(MAX_PEEKED)
            && let Some(delivery) = queue.peek(lane, from)?
        {
            from = delivery.stamp.sequence + 1;
            found.push(PeekedMessage::of(&delivery));
        }
        Ok(found)
    }
}

fn add_levels(tally: &mut Tally, depth: Depth) {
    let dead_letters = depth.dead_letters + depth.transfer_dead_letters;
    let levels = [
        (Metric::Size, depth.bytes),
        (Metric::Messages, depth.active + depth.scheduled + dead_letters),
        (Metric::ActiveMessages, depth.active),
        (Metric::DeadletteredMessages, dead_letters),
        (Metric::ScheduledMessages, depth.scheduled),
    ];
    for (metric, level) in levels {
        tally[metric] = level as f64;
    }
}
