//! The operations of a queue's `$management` node, after Microsoft's page "AMQP 1.0 in Microsoft
//! Azure Service Bus: request-response-based operations".

use std::rc::Rc;

use super::Peer;
use super::consume::{properties, settle, write_delivery};
use super::link::Node;
use super::produce::{enqueue, read_batch};
use super::requests::Reply;
use crate::access::Right;
use crate::amqp::{Item, Message, Value};
use crate::entities::{Desk, Entities};
use crate::ids::ConnectionId;
use crate::queue::{DESCRIPTION, Lane, LockToken, Mode, REASON, Settlement};
use crate::refusal::Refusal;
use crate::time::{Millis, NEVER};

/// A peek stops once it has this much.
const MAX_PEEK_BYTES: usize = 1 << 20;
/// A reply is copied this many times on its way out.
const REPLY_COPIES: usize = 3;
/// A reply this small is given even when memory is short, so that a queue can be worked off.
const SMALL_REPLY_BYTES: usize = 64 << 10;
/// The sequence number of a scheduled message that was dropped as a duplicate. No message has it.
const DUPLICATE: u64 = 0;

pub(super) fn handle(
    request: &Message,
    node: &Node,
    peer: &Peer,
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
        Some("add-rule" | "remove-rule" | "enumerate-rules") => {
            return Err(Refusal::Unsupported("topics and their rules".into()));
        }
        _ => return Err(Refusal::Unsupported(format!("the operation '{name:.100}'"))),
    };
    Node { right, ..node.clone() }.check(&peer.grants, entities)?;
    let desk = entities.desk(node.queue);
    desk.queue.touch(desk.now);
    let dead_letters = node.address.dead_letters;
    let (body, connection) = (request.value(), peer.id);
    let mut request = Request { body, dead_letters, connection, desk, overdraft: None };
    let mut reply = operation(&mut request)?;
    reply.overdraft = request.overdraft;
    Ok(reply)
}

struct Request<'a> {
    body: Value<'a>,
    dead_letters: bool,
    connection: ConnectionId,
    desk: Desk<'a>,
    overdraft: Option<Rc<()>>,
}

impl Request<'_> {
    fn sequence_numbers(&self) -> Result<Vec<u64>, Refusal> {
        let numbers = self.body.get("sequence-numbers").items().map(Value::integer);
        numbers.collect::<Option<_>>().ok_or(Refusal::Argument("a sequence number is not valid"))
    }

    fn lock_tokens(&self) -> Result<Vec<LockToken>, Refusal> {
        let tokens =
            self.body.get("lock-tokens").items().map(|it| it.uuid().map(LockToken::from_uuid));
        tokens.collect::<Option<_>>().ok_or(Refusal::Argument("a lock token is not valid"))
    }

    /// The session that the request names, which its connection must hold.
    fn session(&self) -> Result<Lane, Refusal> {
        let id = self
            .body
            .get("session-id")
            .text()
            .ok_or(Refusal::Argument("a session id is needed"))?;
        self.desk.queue.held_session(id, self.connection, self.desk.now)
    }

    /// Finds the memory for a reply that the client cannot make smaller.
    fn claim_whole_reply(&mut self, bytes: usize) -> Result<(), Refusal> {
        self.overdraft = self.desk.claim_or_overdraw(reply_memory(bytes))?;
        Ok(())
    }
}

fn schedule(request: &mut Request) -> Result<Reply, Refusal> {
    if request.dead_letters {
        return Err(Refusal::NotAllowed("a dead-letter queue takes no sends"));
    }
    let messages = request.body.get("messages").items().map(|entry| entry.get("message").binary());
    let sequences = enqueue(&read_batch(messages)?, &mut request.desk)?;
    let numbers = sequences.iter().map(|it| Item::Long(it.unwrap_or(DUPLICATE).cast_signed()));
    Ok(Reply::with("sequence-numbers", Item::Array(&numbers.collect::<Vec<_>>())))
}

fn cancel(request: &mut Request) -> Result<Reply, Refusal> {
    let mut sequences = request.sequence_numbers()?;
    sequences.retain(|&sequence| sequence != DUPLICATE);
    request.desk.queue.cancel(&sequences, request.desk.store)?;
    Ok(Reply::empty(200))
}

fn peek(request: &mut Request) -> Result<Reply, Refusal> {
    let Request { body, dead_letters, desk, .. } = request;
    let lane = match body.get("session-id").text() {
        _ if *dead_letters => Some(Lane::DEAD_LETTERS),
        Some(session) => desk.queue.find_session(session),
        None => Some(Lane::MAIN),
    };
    let mut from = body.get("from-sequence-number").integer().unwrap_or(0);
    let count = body.get("message-count").integer().unwrap_or(1);
    let (mut found, mut bytes) = (Vec::new(), 0);
    while let Some(lane) = lane
        && found.len() < count
        && bytes < MAX_PEEK_BYTES
        && let Some(mut delivery) = desk.queue.peek(lane, from, desk.now, desk.store)?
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
    request.claim_whole_reply(bytes)?;
    Ok(if found.is_empty() { Reply::empty(204) } else { messages(&found) })
}

fn receive_deferred(request: &mut Request) -> Result<Reply, Refusal> {
    let lane = match request.desk.queue.config().requires_session {
        _ if request.dead_letters => Lane::DEAD_LETTERS,
        true => request.session()?,
        false => Lane::MAIN,
    };
    let mode = match request.body.get("receiver-settle-mode").integer() {
        Some(0_u8) => Mode::ReceiveAndDelete,
        _ => Mode::PeekLock(request.connection),
    };
    let mut sequences = request.sequence_numbers()?;
    let mut named = std::collections::HashSet::new();
    sequences.retain(|sequence| named.insert(*sequence));

    // All are looked for first, so that a refusal takes none.
    let desk = &mut request.desk;
    let sizes =
        sequences.iter().map(|&it| desk.queue.find_deferred(lane, it, desk.now, desk.store));
    let bytes = sizes.sum::<Result<u64, _>>()? as usize;
    match sequences.len() {
        1 => request.claim_whole_reply(bytes)?,
        _ => desk.claim(reply_memory(bytes))?,
    }
    let desk = &mut request.desk;
    let mut found = Vec::new();
    for sequence in sequences {
        let delivery = desk.queue.hand_out(sequence, mode, desk.now, desk.store)?;
        let mut message = Vec::new();
        write_delivery(&delivery, &mut message, desk.tally);
        let token = delivery.token().map_or(Item::Null, |token| Item::Uuid(token.to_uuid()));
        let entry =
            [(Item::Str("message"), Item::Binary(&message)), (Item::Str("lock-token"), token)];
        found.push(Item::Map(&entry).to_vec());
    }
    Ok(messages(&found))
}

fn reply_memory(bytes: usize) -> usize {
    bytes.saturating_sub(SMALL_REPLY_BYTES) * REPLY_COPIES
}

fn messages(entries: &[Vec<u8>]) -> Reply {
    let entries: Vec<_> = entries.iter().map(|entry| Item::Raw(entry)).collect();
    Reply::with("messages", Item::List(&entries))
}

fn renew_locks(request: &mut Request) -> Result<Reply, Refusal> {
    let expirations = (request.lock_tokens()?.into_iter())
        .map(|token| request.desk.queue.renew(token, request.desk.now).map(Item::Timestamp))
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
    for token in request.lock_tokens()? {
        settle(token, settlement, &changes, &mut request.desk)?;
    }
    Ok(Reply::empty(200))
}

fn renew_session(request: &mut Request) -> Result<Reply, Refusal> {
    let lane = request.session()?;
    let until = request.desk.queue.renew_session(lane, request.desk.now);
    Ok(Reply::with("expiration", Item::Timestamp(until)))
}

fn get_session_state(request: &mut Request) -> Result<Reply, Refusal> {
    let lane = request.session()?;
    let state = request.desk.queue.session_state(lane, request.desk.store)?;
    let (reply, bytes) = (
        Reply::with("session-state", state.map_or(Item::Null, Item::Binary)),
        state.map_or(0, <[u8]>::len),
    );
    request.claim_whole_reply(bytes)?;
    Ok(reply)
}

fn set_session_state(request: &mut Request) -> Result<Reply, Refusal> {
    let lane = request.session()?;
    let state = request.body.get("session-state");
    let state = (!state.is_null()).then(|| state.body());
    let desk = &mut request.desk;
    desk.claim(state.map_or(0, <[u8]>::len))?;
    desk.queue.set_session_state(lane, state, desk.now, desk.store)?;
    Ok(Reply::empty(200))
}

fn list_sessions(request: &mut Request) -> Result<Reply, Refusal> {
    let body = request.body;
    // The end of time asks for every session in use.
    let set_after = body.get("last-updated-time").integer::<Millis>().filter(|&time| time < NEVER);
    let page: Vec<_> = (request.desk.queue.sessions(set_after).into_iter())
        .skip(body.get("skip").integer().unwrap_or(0))
        .take(body.get("top").integer().unwrap_or(100).min(10_000))
        .map(Item::Str)
        .collect();
    Ok(if page.is_empty() {
        Reply::empty(204)
    } else {
        Reply::with("sessions-ids", Item::List(&page))
    })
}
