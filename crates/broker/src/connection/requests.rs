//! Requests to the `$cbs` and `$management` nodes, and the way back for their replies.

use super::channel::Channel;
use super::link::{Link, Node, Role};
use super::outgoing::Outgoing;
use super::{Peer, management, rules};
use crate::access::Right;
use crate::address::Address;
use crate::amqp::{Descriptor, Item, Message};
use crate::entities::{Entities, Overdraft, Unsent};
use crate::refusal::Refusal;

const MAX_PENDING_REPLIES: usize = 10_000;

/// A request that succeeded.
pub(super) struct Reply {
    status: i32,
    body: Vec<u8>,
    /// These two are held until the reply has been written.
    pub(super) unsent: Vec<Unsent>,
    pub(super) overdraft: Option<Overdraft>,
}

impl Reply {
    pub(super) fn empty(status: i32) -> Self {
        Self { status, body: Item::Null.to_vec(), unsent: Vec::new(), overdraft: None }
    }

    pub(super) fn with(name: &str, value: Item) -> Self {
        Self { body: Item::Map(&[(Item::Str(name), value)]).to_vec(), ..Self::empty(200) }
    }
}

impl Channel {
    /// Carries out a request to an entity's management node, or to `$cbs` if there is no `node`.
    pub(super) fn handle_request(
        &mut self,
        node: Option<Node>,
        request: &Message,
        transaction: Option<&[u8]>,
        peer: &mut Peer,
        entities: &mut Entities,
    ) -> Result<(), Refusal> {
        let outcome = match &node {
            None => put_token(request, peer, entities),
            Some(node) => {
                match rules::ask_owner(request, node, self.window.channel, peer, entities) {
                    Some(Ok(())) => return Ok(()),
                    Some(Err(refusal)) => Err(refusal),
                    None => management::handle(request, node, transaction, peer, entities),
                }
            }
        };
        self.reply(node.as_ref(), request, outcome, peer, entities)
    }

    /// Sends what came of a request, on the link that is there for its reply.
    pub(super) fn reply(
        &mut self,
        node: Option<&Node>,
        request: &Message,
        outcome: Result<Reply, Refusal>,
        peer: &mut Peer,
        entities: &mut Entities,
    ) -> Result<(), Refusal> {
        let names = match node {
            None => ["status-code", "status-description", "error-condition"],
            Some(node) => {
                entities.count_request(node.entity, &outcome);
                ["statusCode", "statusDescription", "errorCondition"]
            }
        };

        // The SDKs give as `reply-to` the link's name, its target, or nothing.
        let address = node.map(|node| &node.address);
        let rank = |link: &Link| match &link.role {
            Role::Replies { names, .. }
                if link.node.as_ref().map(|node| &node.address) == address =>
            {
                Some(names.iter().all(|name| Some(name.as_str()) != request.reply_to()))
            }
            _ => None,
        };
        let best = self.links.values_mut().filter_map(|link| Some((rank(link)?, link)));
        let Some((_, Link { id, role: Role::Replies { pending, .. }, .. })) =
            best.min_by_key(|(rank, _)| *rank)
        else {
            return Err(Refusal::Protocol(
                "a request needs a link for its reply, in the same session",
            ));
        };
        if pending.len() == MAX_PENDING_REPLIES {
            return Err(Refusal::Limit("too many replies have been left unread"));
        }
        let written = encode(request, &outcome, names);
        let (unsent, overdraft) = outcome.map(|it| (it.unsent, it.overdraft)).unwrap_or_default();
        pending.push_back(Outgoing::reply(written, unsent, overdraft));
        let handle = id.handle;
        self.pump(handle, peer, entities);
        Ok(())
    }
}

fn put_token(request: &Message, peer: &mut Peer, entities: &Entities) -> Result<Reply, Refusal> {
    let property = |name| request.application_properties.get(name).text().unwrap_or_default();
    if property("operation") != "put-token" {
        return Err(Refusal::NotAllowed("the only operation of $cbs is put-token"));
    }
    // The `type` property is no guide: the Python SDK calls its signatures `jwt`.
    let token = request.value().text().unwrap_or_default();
    let audience = Address::parse(property("name"))?;
    peer.grants.add_token(&entities.keys, token, &audience, entities.now)?;
    peer.review_at = peer.review_at.min(peer.grants.next_expiry());
    // Azure says here that an entity is missing, and the Go SDK gives `CodeNotFound` only for this.
    if !audience.path.is_empty() {
        entities.find(&audience, Right::Any)?;
    }
    Ok(Reply::empty(202))
}

fn encode(request: &Message, outcome: &Result<Reply, Refusal>, names: [&str; 3]) -> Vec<u8> {
    let [status, description, condition] = names.map(Item::Str);
    let text;
    let (properties, body): (&[_], _) = match outcome {
        Ok(Reply { status: code, body, .. }) => {
            (&[(status, Item::Int(*code)), (description, Item::Str("OK"))], Item::Raw(body))
        }
        Err(refusal) => {
            text = refusal.to_string();
            let status = (status, Item::Int(refusal.status()));
            (
                &[
                    status,
                    (description, Item::Str(&text)),
                    (condition, Item::Symbol(refusal.condition())),
                ],
                Item::Null,
            )
        }
    };
    let mut correlation = [Item::Null; 6];
    correlation[5] = request.id().raw();
    let mut out = Item::Composite(Descriptor::Properties, &correlation).to_vec();
    Item::Described(Descriptor::ApplicationProperties, &Item::Map(properties)).write(&mut out);
    Item::Described(Descriptor::AmqpValue, &body).write(&mut out);
    out
}
