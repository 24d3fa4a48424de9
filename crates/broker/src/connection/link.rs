//! A link, and the part that the client plays on it.

use std::collections::VecDeque;

use super::outgoing::Outgoing;
use super::produce::Arrival;
use super::wire::Wire;
use crate::access::{Grants, Right};
use crate::address::Address;
use crate::amqp::{Descriptor, Item};
use crate::entities::Entities;
use crate::ids::LinkId;
use crate::queue::{Lane, Mode};
use crate::refusal::Refusal;
use crate::store::QueueKey;
use crate::time::Millis;

pub(super) struct Link {
    pub(super) id: LinkId,
    /// Its queue and the right that it needs there. `None` on the `$cbs` node.
    pub(super) node: Option<Node>,
    pub(super) delivery_count: u32,
    pub(super) credit: u32,
    /// Whether a request to drain awaits its answer.
    pub(super) draining: bool,
    /// Whether it is in line at [`Entities`].
    pub(super) enlisted: bool,
    pub(super) role: Role,
}

#[derive(Clone)]
pub(super) struct Node {
    pub(super) address: Address,
    pub(super) queue: QueueKey,
    pub(super) right: Right,
}

pub(super) enum Role {
    /// The client sends messages or requests. One of them may be partly here.
    Producer(Option<Arrival>),
    /// The client receives messages.
    Consumer { lane: Lane, mode: Mode },
    /// The client will receive messages once a session is free. Its attach is not yet answered.
    AwaitingSession { attach: Vec<u8>, until: Millis },
    /// The client receives the replies to requests that name one of these, or nothing.
    Replies { names: [String; 2], pending: VecDeque<Outgoing> },
    /// We have detached, and the client has yet to.
    Detached,
}

impl Node {
    /// Whether the client may use it, as the keys and the queues now stand.
    pub(super) fn check(&self, grants: &Grants, entities: &mut Entities) -> Result<(), Refusal> {
        grants.check(&self.address, self.right)?;
        if entities.find(&self.address)? != self.queue {
            return Err(self.address.not_found());
        }
        let config = entities.desk(self.queue).queue.config();
        match self.right {
            Right::Send if !config.can_send => Err(Refusal::Disabled),
            Right::Listen if !config.can_receive => Err(Refusal::Disabled),
            _ => Ok(()),
        }
    }
}

impl Link {
    /// Whether the client has been told that it is attached, and not that it is detached.
    pub(super) fn is_attached(&self) -> bool {
        !matches!(self.role, Role::AwaitingSession { .. } | Role::Detached)
    }

    /// The queue and lane that it takes messages or a session from.
    pub(super) fn source(&self) -> Option<(QueueKey, Lane)> {
        let lane = match self.role {
            Role::Consumer { lane, .. } => lane,
            Role::AwaitingSession { .. } => Lane::FREE_SESSIONS,
            _ => return None,
        };
        Some((self.node.as_ref()?.queue, lane))
    }

    pub(super) fn enlist(&mut self, entities: &mut Entities) {
        if let Some((queue, lane)) = self.source()
            && !self.enlisted
            && (self.credit > 0 || lane == Lane::FREE_SESSIONS)
        {
            self.enlisted = true;
            entities.enlist(queue, lane, self.id);
        }
    }

    /// Lets go of its place in line and its session. Gives the role that it had.
    pub(super) fn retire(&mut self, entities: &mut Entities) -> Role {
        if let Some((queue, lane)) = self.source() {
            entities.dismiss(queue, lane, self.id);
            let desk = entities.desk(queue);
            desk.queue.release_session(lane, self.id, desk.now, desk.store);
        }
        self.node = None;
        std::mem::replace(&mut self.role, Role::Detached)
    }

    pub(super) fn write_detach(&self, refusal: Option<&Refusal>, wire: &mut Wire) {
        let error = refusal.map(Refusal::encode);
        let fields = [
            Item::Uint(self.id.handle),
            Item::Bool(true),
            error.as_deref().map_or(Item::Null, Item::Raw),
        ];
        wire.frame(self.id.channel, Descriptor::Detach, &fields);
    }
}
