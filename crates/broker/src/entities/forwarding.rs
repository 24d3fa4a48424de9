//! Passing on messages that were stored first: dead letters, scheduled messages whose time has
//! come, and a backlog from before an entity forwarded. All others are routed as they arrive.

use std::borrow::Cow;

use super::routing::{Copies, Journey, Planner};
use super::{Entities, Kind};
use crate::amqp::Message;
use crate::queue::{Cause, Lane};
use crate::refusal::Refusal;
use crate::store::{EntityKey, Space};
use crate::time::{Millis, NEVER};

/// How long forwarding waits after a want of memory or disk.
const PAUSE: Millis = 250;

impl Entities {
    /// Passes on one message, if any entity has one. Gives its size.
    pub(super) fn forward_next(&mut self) -> Option<usize> {
        while let Some(key) = self.forwarding.pop_front() {
            let Some(entity) = self.table.get_mut(&key) else { continue };
            let lane = entity.lane_to_pass_on().filter(|_| entity.is_served);
            let outcome = lane.map(|lane| self.pass_on(key, lane));
            let now = self.now;
            let entity = self.change(key);
            match outcome {
                Some(Ok(bytes)) => {
                    self.forwarding.push_back(key);
                    return Some(bytes);
                }
                Some(Err(_)) => entity.forward_after = now + PAUSE,
                None => {}
            }
            entity.is_forwarding = false;
        }
        None
    }

    /// Moves the first message of a lane in one commit, or dead-letters it if it cannot go on.
    fn pass_on(&mut self, key: EntityKey, lane: Lane) -> Result<usize, Refusal> {
        let queue = &mut self.table.get_mut(&key).expect("it is forwarding").queue;
        let Some(sequence) = queue.next_ready(lane, self.now, &mut self.store) else {
            return Ok(0);
        };
        let stored = queue.show(sequence, &mut self.store)?;
        let (mut bytes, hops) = (Vec::new(), stored.hops);
        let journey = if lane == Lane::MAIN {
            bytes.extend(stored.message.encoded);
            let expires_at = stored.stamp.expires_at.unwrap_or(NEVER);
            Journey { enqueued_at: stored.stamp.enqueued_at.min(self.now), expires_at, hops }
        } else {
            let source = &queue.config().name;
            stored.message.write_forwarded(source, &stored.stamp, stored.explanation, &mut bytes);
            Journey { enqueued_at: self.now, expires_at: NEVER, hops }
        };

        let message = Message::skim(&bytes)?;
        let (entity, mut copies) = (&self.table[&key], Copies::default());
        let config = entity.queue.config();
        let destination =
            if lane == Lane::MAIN { &config.forward_to } else { &config.forward_dead_letters_to };
        let mut planner = Planner::new(self);
        let outcome = match (&entity.kind, destination) {
            (Kind::Topic(topic), _) => {
                match planner.fan_out(topic, &message, journey, &mut copies) {
                    // A topic has no dead letters that anybody could read.
                    Err(refusal) if !matches!(refusal, Refusal::Busy) => {
                        (planner, copies) = (Planner::new(self), Copies::default());
                        planner.fail_to_fan_out(topic, &message, journey, &mut copies)
                    }
                    outcome => outcome,
                }
                .map(|()| None)
            }
            (_, Some(destination)) => planner.forward(destination, &message, journey, &mut copies),
            (_, None) => unreachable!("the lane is one that is passed on"),
        };
        let obstacle = match outcome {
            Err(Refusal::Busy) => return Err(Refusal::Busy),
            Err(_) => Some(Cause::Destination),
            Ok(obstacle) => obstacle,
        };
        if obstacle.is_none() {
            planner.add_record(&message, journey, copies, || Cow::Borrowed(&bytes));
            let mut plan = planner.plan;
            plan.space += Space::changes(1);
            self.carry_out(&mut plan)?;
        }

        let queue = &mut self.table.get_mut(&key).expect("it is forwarding").queue;
        match obstacle {
            None => queue.discard(sequence, &mut self.store),
            Some(cause) if lane == Lane::MAIN => {
                queue.dead_letter(sequence, cause, &mut self.store)
            }
            Some(Cause::Hops) => queue.dead_letter(sequence, Cause::TransferHops, &mut self.store),
            Some(_) => queue.dead_letter(sequence, Cause::TransferDestination, &mut self.store),
        }
        Ok(bytes.len())
    }
}
