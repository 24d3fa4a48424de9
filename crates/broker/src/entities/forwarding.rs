//! Passing on messages that were stored first: dead letters, scheduled messages whose time has
//! come, and a backlog from before an entity forwarded. All others are routed as they arrive.

use std::borrow::Cow;

use super::routing::{Copies, Journey, Plan, Planner};
use super::{Entities, Kind};
use crate::amqp::Message;
use crate::queue::{Cause, Lane};
use crate::refusal::Refusal;
use crate::store::{EntityKey, Space};
use crate::time::{Millis, NEVER};

/// How long forwarding waits after a want of memory or disk.
const PAUSE: Millis = 250;

/// Adds a message's way to a plan, or gives what stands in it.
type Route<'a> = &'a dyn Fn(&mut Planner, &mut Copies) -> Result<Option<Cause>, Refusal>;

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
        let obstacle = match self.plan_onward(key, lane, &message, journey)? {
            Ok(mut plan) => {
                plan.space += Space::changes(1);
                self.carry_out(&mut plan)?;
                None
            }
            Err(cause) => Some(cause),
        };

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

    /// Where a stored message goes from here, or why it cannot. The only refusal is a passing one.
    fn plan_onward<'m>(
        &self,
        key: EntityKey,
        lane: Lane,
        message: &Message<'m>,
        journey: Journey,
    ) -> Result<Result<Plan<'m>, Cause>, Refusal> {
        let plan = |route: Route| {
            let (mut planner, mut copies) = (Planner::new(self), Copies::default());
            let outcome = route(&mut planner, &mut copies).and_then(|obstacle| {
                planner.add_record(message, journey, copies, || Cow::Borrowed(message.encoded))?;
                Ok(obstacle)
            });
            match outcome {
                Ok(obstacle) => Ok(obstacle.map_or(Ok(planner.plan), Err)),
                Err(Refusal::Busy) => Err(Refusal::Busy),
                Err(_) => Ok(Err(Cause::Destination)),
            }
        };
        let entity = &self.table[&key];
        let Kind::Topic(topic) = &entity.kind else {
            let config = entity.queue.config();
            let to = if lane == Lane::MAIN {
                &config.forward_to
            } else {
                &config.forward_dead_letters_to
            };
            let to = to.as_ref().expect("the lane is one that is passed on");
            return plan(&|planner, copies| planner.forward(to, message, journey, copies));
        };
        match plan(&|it, copies| it.fan_out(topic, message, journey, copies).map(|()| None))? {
            // A topic has no dead letters that anybody could read.
            Err(_) => plan(&|it, copies| {
                it.fail_to_fan_out(topic, message, journey, copies).map(|()| None)
            }),
            planned => Ok(planned),
        }
    }
}
