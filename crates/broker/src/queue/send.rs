//! How messages enter a queue, now or at a scheduled time.

use super::record::{Details, Envelope, Phase, State};
use super::{Fingerprint, Queue};
use crate::amqp::Message;
use crate::refusal::Refusal;
use crate::store::{Holder, Location, Store};
use crate::time::Millis;

/// Limits from Microsoft's page "Service Bus quotas".
pub(super) const MAX_ID_CHARACTERS: usize = 128;
pub(super) const MAX_HEAD_BYTES: usize = 64 << 10;
const MAX_PROPERTY_BYTES: usize = 32 << 10;
/// Activating a scheduled message copies it, and the copies are in memory until the next commit.
const MAX_ACTIVATED_BYTES: u64 = 8 << 20;

/// Holds a message to the limits that are the same for every entity.
pub(crate) fn check_limits(message: &Message) -> Result<(), Refusal> {
    if message.properties.body().len() > MAX_ID_CHARACTERS
        && [message.id().text(), message.session_id()].into_iter().flatten().any(is_too_long)
    {
        return Err(Refusal::Argument("a message id or session id is 128 characters at most"));
    }
    if message.head_bytes() > MAX_HEAD_BYTES {
        return Err(Refusal::Limit("a message's properties are 64 KB at most"));
    }
    if message.head_bytes() > MAX_PROPERTY_BYTES
        && message.application_properties.items().any(|it| it.body().len() > MAX_PROPERTY_BYTES)
    {
        return Err(Refusal::Limit("each of a message's properties is 32 KB at most"));
    }
    Ok(())
}

impl Queue {
    /// Gives out the number for a message that is to be [admitted](Self::admit).
    pub(crate) fn take_sequence(&mut self) -> u64 {
        self.last_sequence += 1;
        self.last_sequence
    }

    pub(crate) fn has_seen(&self, id: Fingerprint, now: Millis) -> bool {
        self.history.contains(id, now)
    }

    pub(crate) fn remember(&mut self, id: Fingerprint, until: Millis) {
        self.history.remember(id, until);
    }

    /// Stores the ids that have been [remembered](Self::remember). Call it before each commit.
    pub(crate) fn store_remembered(&mut self, store: &mut Store) {
        self.history.record(self.key, store);
    }

    /// Whether a message waits for its time, and so can be cancelled by [discarding](Self::discard) it.
    pub(crate) fn check_scheduled(&self, sequence: u64) -> Result<(), Refusal> {
        match self.messages.get(sequence) {
            Some(entry) if entry.state.phase == Phase::Scheduled => Ok(()),
            _ => Err(Refusal::MessageNotFound(sequence)),
        }
    }

    pub(super) fn activate_scheduled(&mut self, now: Millis, store: &mut Store) {
        let mut copied = 0;
        while let Some(&(due, sequence)) = self.scheduled.first()
            && due <= now
            && copied < MAX_ACTIVATED_BYTES
        {
            // On a full disk it stays scheduled until there is room.
            let Ok(location) = self.activate(sequence, store) else { break };
            copied += location.bytes();
            self.scheduled.pop_first();
            self.touch(now);
        }
    }

    /// Moves a scheduled message to the back of the queue, under a new sequence number.
    fn activate(&mut self, scheduled_as: u64, store: &mut Store) -> Result<Location, Refusal> {
        let old = *self.entry(scheduled_as);
        let payload = store.read(old.location)?.to_vec();
        let (envelope, message) = Envelope::decode(&payload)?;
        let envelope = Envelope { scheduled_as: Some(scheduled_as), ..envelope };
        let mark = State::new(Phase::Active).to_mark(old.lane.is_session());
        let holder = Holder { mark, ..self.holder(self.last_sequence + 1, &old) };
        let location = store.append(&[holder], [&Details::Message(envelope).encode(), message])?;
        store.free(old.location);
        self.last_sequence = holder.sequence;
        self.admit(holder, &envelope, location);
        self.remove(scheduled_as);
        Ok(location)
    }
}

/// Whether a message id or a session id is past its limit.
pub(crate) fn is_too_long(id: &str) -> bool {
    id.len() > MAX_ID_CHARACTERS && id.chars().count() > MAX_ID_CHARACTERS
}
