//! A link, and the part that the client plays on it.

use std::collections::VecDeque;

use super::Peer;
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
use crate::store::EntityKey;
use crate::time::Millis;

pub(super) struct Link {
    pub(super) id: LinkId,
    /// Its entity and the right that it needs there. `None` for `$cbs` and for a coordinator.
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
    pub(super) entity: EntityKey,
    pub(super) right: Right,
}

pub(super) enum Role {
    /// The client sends messages or requests. One of them may be partly here.
    Producer { arrival: Option<Arrival>, is_coordinator: bool },
    /// The client receives messages. If it holds a session, the link's name is kept.
    Consumer { lane: Lane, mode: Mode, name: Option<String> },
    /// The client will receive messages once a session is free. Its attach is not yet answered.
    AwaitingSession { attach: Vec<u8>, until: Millis },
    /// The client receives the replies to requests that name one of these, or nothing.
    Replies { names: [String; 2], pending: VecDeque<Outgoing> },
    /// We have detached, and the client has yet to.
    Detached,
}

impl Node {
    /// The entity at an address, if the client may use it so. Rights come first, so that a stranger
    /// cannot learn which entities there are.
    pub(super) fn find(
        address: Address,
        right: Right,
        grants: &Grants,
        entities: &Entities,
    ) -> Result<Self, Refusal> {
        grants.check(&address, right)?;
        Ok(Self { entity: entities.find(&address, right)?, address, right })
    }

    /// Whether the client may use it with a right, as the keys and the entities now stand.
    pub(super) fn check(
        &self,
        right: Right,
        grants: &Grants,
        entities: &Entities,
    ) -> Result<(), Refusal> {
        grants.check(&self.address, right)?;
        if entities.find(&self.address, right)? != self.entity {
            return Err(Refusal::NotFound(self.address.entity.clone()));
        }
        Ok(())
    }
}

impl Link {
    /// Whether the client has been told that it is attached, and not that it is detached.
    pub(super) fn is_attached(&self) -> bool {
        !matches!(self.role, Role::AwaitingSession { .. } | Role::Detached)
    }

    /// The entity and lane that it takes messages or a session from.
    pub(super) fn source(&self) -> Option<(EntityKey, Lane)> {
        let lane = match self.role {
            Role::Consumer { lane, .. } => lane,
            Role::AwaitingSession { .. } => Lane::FREE_SESSIONS,
            _ => return None,
        };
        Some((self.node.as_ref()?.entity, lane))
    }

    pub(super) fn enlist(&mut self, entities: &mut Entities) {
        if let Some((entity, lane)) = self.source()
            && !self.enlisted
            && (self.credit > 0 || lane == Lane::FREE_SESSIONS)
        {
            self.enlisted = true;
            entities.enlist(entity, lane, self.id);
        }
    }

    /// Lets go of its place in line, its session and its transactions. Gives the role that it had.
    pub(super) fn retire(&mut self, peer: &mut Peer, entities: &mut Entities) -> Role {
        if let Some((entity, lane)) = self.source() {
            entities.dismiss(entity, lane, self.id);
            entities.queue(entity).release_session(lane, self.id);
        }
        match &self.role {
            Role::Consumer { name: Some(name), .. } => drop(peer.sessions.remove(name)),
            Role::Producer { is_coordinator: true, .. } => peer.coordinator.end_link(self.id),
            _ => {}
        }
        peer.token_link.take_if(|link| *link == self.id);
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
