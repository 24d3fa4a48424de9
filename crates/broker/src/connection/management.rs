//! The operations of an entity's `$management` node, after Microsoft's page "AMQP 1.0 in Microsoft
//! Azure Service Bus: request-response-based operations".

use super::consume::properties;
use super::link::Node;
use super::produce::read_batch;
use super::requests::Reply;
use super::{Peer, rules};
use crate::access::Right;
use crate::amqp::{Item, Message, Value};
use crate::entities::{Entities, QueueHandle, Transaction};
use crate::ids::ConnectionId;
use crate::queue::{DESCRIPTION, Lane, LockToken, Mode, REASON, Settlement};
use crate::refusal::Refusal;
use crate::store::EntityKey;
use crate::time::{Millis, NEVER};

/// A peek stops once it has this much.
const MAX_PEEK_BYTES: usize = 1 << 20;
/// The sequence number of a scheduled message that was dropped as a duplicate. No message has it.
const DUPLICATE: u64 = 0;

pub(super) fn handle(
    request: &Message,
    node: &Node,
    transaction: Option<&[u8]>,
    peer: &mut Peer,
    entities: &mut Entities,
) -> Result<Reply, Refusal> {
    let name = request.application_properties.get("operation").text().unwrap_or_default();
    type Operation = fn(&mut Request) -> Result<Reply, Refusal>;
    let (right, operation): (_, Operation) = match name.strip_prefix("com.microsoft:") {
        Some("schedule-message") => (Right::Send, schedule),
        Some("cancel-scheduled-message") => (Right::Send, cancel),
        Some("peek-message") => (Right::Listen, peek),
        Some("receive-by-sequence-number") => (Right::Listen, receive_deferred),
        Some("renew-lock") => (Right::Listen, renew_locks),
        Some("update-disposition") => (Right::Listen, update_disposition),
        Some("renew-session-lock") => (Right::Listen, renew_session),
        Some("get-session-state") => (Right::Listen, get_session_state),
        Some("set-session-state") => (Right::Listen, set_session_state),
        Some("get-message-sessions") => (Right::Listen, list_sessions),
        Some("enumerate-rules") => (Right::Listen, list_rules),
        _ => return Err(Refusal::Unsupported(format!("the operation '{name:.100}'"))),
    };
    node.check(right, &peer.grants, entities)?;
    entities.queue(node.entity).touch();
    let body = request.value();
    let link = request.application_properties.get("associated-link-name").text();
    let of_link = || peer.sessions.get(link?).map(String::as_str);
    operation(&mut Request {
        body,
        entity: node.entity,
        lane: node.address.lane,
        session: body.get("session-id").text().or_else(of_link),
        connection: peer.id,
        transaction: peer.coordinator.find(transaction, entities.now)?,
        entities,
    })
}

struct Request<'a> {
    body: Value<'a>,
    entity: EntityKey,
    /// The main lane, or one of dead letters.
    lane: Lane,
    /// The session that it names, or else that its receiver holds.
    session: Option<&'a str>,
    connection: ConnectionId,
    transaction: Option<&'a mut Transaction>,
    entities: &'a mut Entities,
}

impl<'a> Request<'a> {
    fn queue(&mut self) -> QueueHandle<'_> {
        self.entities.queue(self.entity)
    }

    fn sequence_numbers(&self) -> Result<Vec<u64>, Refusal> {
        let numbers = self.body.get("sequence-numbers").items().map(Value::integer);
        numbers.collect::<Option<_>>().ok_or(Refusal::Argument("a sequence number is not valid"))
    }

    /// The locks that it names. An SDK asks here once it has lost the link that they came on.
    fn locks(&mut self) -> Result<Vec<LockToken>, Refusal> {
        let tokens =
            self.body.get("lock-tokens").items().map(|it| it.uuid().map(LockToken::from_uuid));
        let tokens: Vec<_> =
            tokens.collect::<Option<_>>().ok_or(Refusal::Argument("a lock token is not valid"))?;
        for &token in &tokens {
            self.entities.queue(self.entity).adopt_lock(token, self.connection);
        }
        Ok(tokens)
    }

    fn session_id(&self) -> Result<&'a str, Refusal> {
        self.session.ok_or(Refusal::Argument("a session id is needed"))
    }

    /// The lane of the request's session, which its connection must hold.
    fn held_session(&mut self) -> Result<Lane, Refusal> {
        let (id, connection) = (self.session_id()?, self.connection);
        self.queue().held_session(id, connection)
    }
}

fn schedule(request: &mut Request) -> Result<Reply, Refusal> {
    let messages = request.body.get("messages").items().map(|entry| entry.get("message").binary());
    let (messages, transaction) = (read_batch(messages)?, request.transaction.take());
    let sequences = request.entities.schedule(request.entity, &messages, transaction)?;
    let numbers = sequences.iter().map(|it| Item::Long(it.unwrap_or(DUPLICATE).cast_signed()));
    Ok(Reply::with("sequence-numbers", Item::Array(&numbers.collect::<Vec<_>>())))
}

fn cancel(request: &mut Request) -> Result<Reply, Refusal> {
    let (mut sequences, transaction) = (request.sequence_numbers()?, request.transaction.take());
    sequences.retain(|&sequence| sequence != DUPLICATE);
    request.queue().cancel(&sequences, transaction)?;
    Ok(Reply::empty(200))
}

fn peek(request: &mut Request) -> Result<Reply, Refusal> {
    let Request { body, lane, session, .. } = *request;
    let mut queue = request.queue();
    let lane = match session {
        Some(session) if lane == Lane::MAIN => queue.find_session(session),
        _ => Some(lane),
    };
    let mut from = body.get("from-sequence-number").integer().unwrap_or(0);
    let count = body.get("message-count").integer().unwrap_or(1);
    let (mut found, mut bytes) = (Vec::new(), 0);
    while let Some(lane) = lane
        && found.len() < count
        && bytes < MAX_PEEK_BYTES
        && let Some(mut delivery) = queue.peek(lane, from)?
    {
        if body.get("omit-message-body").is_true() {
            delivery.message = delivery.message.without_body();
        }
        let mut message = Vec::new();
        delivery.write(&mut message);
        from = delivery.stamp.sequence + 1;
        bytes += message.len();
        found.push(Item::Map(&[(Item::Str("message"), Item::Binary(&message))]).to_vec());
    }
    let mut reply = if found.is_empty() { Reply::empty(204) } else { messages(&found) };
    reply.overdraft = queue.claim_reply(bytes, true)?;
    Ok(reply)
}

fn receive_deferred(request: &mut Request) -> Result<Reply, Refusal> {
    let has_sessions = request.entities.config(request.entity).requires_session;
    let lane = match request.lane {
        Lane::MAIN if has_sessions => request.held_session()?,
        lane => lane,
    };
    let mode = match request.body.get("receiver-settle-mode").integer() {
        Some(0_u8) => Mode::ReceiveAndDelete,
        _ => Mode::PeekLock(request.connection),
    };
    let mut sequences = request.sequence_numbers()?;
    let mut named = std::collections::HashSet::new();
    sequences.retain(|sequence| named.insert(*sequence));

    // All are looked for first, so that a refusal takes none.
    let mut queue = request.queue();
    let bytes = queue.find_deferred(lane, &sequences)?;
    let overdraft = queue.claim_reply(bytes, sequences.len() == 1)?;
    let (mut found, mut all_unsent) = (Vec::new(), Vec::new());
    for sequence in sequences {
        let (delivery, unsent) = queue.take_deferred(sequence, mode)?;
        all_unsent.extend(unsent);
        let mut message = Vec::new();
        delivery.write(&mut message);
        let token = delivery.token().map_or(Item::Null, |token| Item::Uuid(token.to_uuid()));
        let entry =
            [(Item::Str("message"), Item::Binary(&message)), (Item::Str("lock-token"), token)];
        found.push(Item::Map(&entry).to_vec());
    }
    let mut reply = messages(&found);
    (reply.unsent, reply.overdraft) = (all_unsent, overdraft);
    Ok(reply)
}

fn messages(entries: &[Vec<u8>]) -> Reply {
    let entries: Vec<_> = entries.iter().map(|entry| Item::Raw(entry)).collect();
    Reply::with("messages", Item::List(&entries))
}

fn renew_locks(request: &mut Request) -> Result<Reply, Refusal> {
    let expirations = (request.locks()?.into_iter())
        .map(|token| request.queue().renew(token).map(Item::Timestamp))
        .collect::<Result<Vec<_>, _>>()?;
    Ok(Reply::with("expirations", Item::Array(&expirations)))
}

fn update_disposition(request: &mut Request) -> Result<Reply, Refusal> {
    let body = request.body;
    let settlement = match body.get("disposition-status").text() {
        Some("completed") => Settlement::Complete,
        Some("abandoned") => Settlement::Abandon,
        // The service spells it so.
        Some("defered") => Settlement::Defer,
        Some("suspended") => Settlement::DeadLetter,
        _ => return Err(Refusal::Argument("the disposition status is not known")),
    };
    let mut changes: Vec<_> = properties(body.get("properties-to-modify")).collect();
    for (property, field) in
        [(REASON, "deadletter-reason"), (DESCRIPTION, "deadletter-description")]
    {
        if let Some(text) = body.get(field).text() {
            changes.retain(|(name, _)| *name != property);
            changes.push((property, Item::Str(text)));
        }
    }
    for token in request.locks()? {
        let transaction = request.transaction.as_deref_mut();
        request.entities.queue(request.entity).settle(token, settlement, &changes, transaction)?;
    }
    Ok(Reply::empty(200))
}

fn renew_session(request: &mut Request) -> Result<Reply, Refusal> {
    let lane = request.held_session()?;
    Ok(Reply::with("expiration", Item::Timestamp(request.queue().renew_session(lane))))
}

fn get_session_state(request: &mut Request) -> Result<Reply, Refusal> {
    let lane = request.held_session()?;
    let mut queue = request.queue();
    let state = queue.session_state(lane)?;
    let mut reply = Reply::with("session-state", state.map_or(Item::Null, Item::Binary));
    let bytes = state.map_or(0, <[u8]>::len);
    reply.overdraft = queue.claim_reply(bytes, true)?;
    Ok(reply)
}

fn set_session_state(request: &mut Request) -> Result<Reply, Refusal> {
    let (id, holder) = (request.session_id()?, request.connection);
    let (state, transaction) = (request.body.get("session-state"), request.transaction.take());
    // An empty state clears it, as on Azure. The Go SDK has no other way to say so.
    let state = Some(state.body()).filter(|state| !state.is_empty());
    request.queue().set_session_state(id, holder, state, transaction)?;
    Ok(Reply::empty(200))
}

fn list_sessions(request: &mut Request) -> Result<Reply, Refusal> {
    const LONG_STRING: u8 = 0xb1;
    let body = request.body;
    // The end of time asks for every session in use.
    let set_after = body.get("last-updated-time").integer::<Millis>().filter(|&time| time < NEVER);
    // The .NET SDK needs an array, whose elements must all have the same constructor.
    let page: Vec<_> = (request.queue().sessions(set_after).into_iter())
        .skip(body.get("skip").integer().unwrap_or(0))
        .take(body.get("top").integer().unwrap_or(100).min(10_000))
        .map(|id| [&[LONG_STRING][..], &(id.len() as u32).to_be_bytes(), id.as_bytes()].concat())
        .collect();
    if page.is_empty() {
        return Ok(Reply::empty(204));
    }
    let page: Vec<_> = page.iter().map(|id| Item::Raw(id)).collect();
    Ok(Reply::with("sessions-ids", Item::Array(&page)))
}

fn list_rules(request: &mut Request) -> Result<Reply, Refusal> {
    let all = &request.entities.subscription(request.entity)?.1.rules;
    let rest = all.get(request.body.get("skip").integer().unwrap_or(0)..).unwrap_or_default();
    let count = request.body.get("top").integer().unwrap_or(100);
    Ok(rules::listing(&rest[..rest.len().min(count)]))
}
