//! How messages enter a queue, now or at a scheduled time.

use super::Queue;
use super::duplicates::fingerprint;
use super::record::{Details, Envelope, Phase, State};
use crate::amqp::Message;
use crate::refusal::Refusal;
use crate::store::{Location, Store};
use crate::time::{Millis, NEVER, millis};

/// Limits from Microsoft's page "Service Bus quotas".
pub(super) const MAX_ID_CHARACTERS: usize = 128;
pub(super) const MAX_HEAD_BYTES: usize = 64 << 10;
const MAX_PROPERTY_BYTES: usize = 32 << 10;
/// Activating a scheduled message copies it, and the copies are in memory until the next commit.
const MAX_ACTIVATED_BYTES: u64 = 8 << 20;

impl Queue {
    /// Stores all of the messages or none. Gives each one's sequence number, or `None` for a
    /// duplicate, which is dropped.
    pub(crate) fn send(
        &mut self,
        messages: &[Message],
        now: Millis,
        store: &mut Store,
    ) -> Result<Vec<Option<u64>>, Refusal> {
        self.touch(now);
        let bytes: u64 = messages.iter().map(|message| message.encoded.len() as u64).sum();
        if bytes > self.config.max_message_bytes {
            return Err(Refusal::TooLarge(self.config.max_message_bytes));
        }
        if self.bytes + bytes > self.config.max_size_bytes {
            return Err(Refusal::QueueFull(self.config.max_size_bytes));
        }

        let mut sequences = Vec::with_capacity(messages.len());
        let mut stored = Vec::with_capacity(messages.len());
        for message in messages {
            let sequence = self.last_sequence + 1 + stored.len() as u64;
            match self.store(message, sequence, now, store) {
                Ok(outcome) => {
                    sequences.push(outcome.is_some().then_some(sequence));
                    stored.extend(outcome);
                }
                Err(refusal) => {
                    for (envelope, _, location) in stored {
                        store.free(location);
                        envelope.remember.inspect(|&(id, _)| self.history.retract(id));
                    }
                    return Err(refusal);
                }
            }
        }
        for (envelope, state, location) in stored {
            self.last_sequence += 1;
            self.admit(self.last_sequence, &envelope, state, location);
        }
        Ok(sequences)
    }

    /// Appends a message unless it is a duplicate.
    fn store<'m>(
        &mut self,
        message: &Message<'m>,
        sequence: u64,
        now: Millis,
        store: &mut Store,
    ) -> Result<Option<(Envelope<'m>, State, Location)>, Refusal> {
        let envelope = self.envelope(message, now)?;
        if envelope.remember.is_some_and(|(id, _)| self.history.contains(id, now)) {
            return Ok(None);
        }
        let phase = if envelope.enqueued_at > now { Phase::Scheduled } else { Phase::Active };
        let state = State::new(phase);
        let payload = [&Details::Message(envelope).encode(), message.encoded];
        let location = store.append(self.key(sequence), state.to_mark(), payload)?;
        if let Some((id, until)) = envelope.remember {
            self.history.remember(id, until);
        }
        Ok(Some((envelope, state, location)))
    }

    fn envelope<'m>(&self, message: &Message<'m>, now: Millis) -> Result<Envelope<'m>, Refusal> {
        let (id, session) = (message.id(), message.session_id());
        if [id.text(), session].into_iter().flatten().any(is_too_long) {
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
        if self.config.requires_session && session.is_none() {
            return Err(Refusal::NotAllowed("the queue requires a session id on every message"));
        }
        let enqueued_at = message.scheduled_for().map_or(now, |time| time.clamp(now, NEVER));
        let limits = [message.time_to_live(), self.config.time_to_live.map(millis)];
        let time_to_live = limits.into_iter().flatten().min().unwrap_or(NEVER);
        Ok(Envelope {
            enqueued_at,
            expires_at: enqueued_at.saturating_add(time_to_live).min(NEVER),
            session: session.filter(|_| self.config.requires_session),
            scheduled_as: None,
            remember: (self.config.duplicate_window.filter(|_| !id.is_null()))
                .map(|window| (fingerprint(id.body()), now + millis(window))),
        })
    }

    /// Cancels all of these scheduled messages or none.
    pub(crate) fn cancel(&mut self, sequences: &[u64], store: &mut Store) -> Result<(), Refusal> {
        for &sequence in sequences {
            (self.messages.get(sequence).filter(|entry| entry.state.phase == Phase::Scheduled))
                .ok_or(Refusal::MessageNotFound(sequence))?;
        }
        for &sequence in sequences {
            self.discard(sequence, store);
        }
        Ok(())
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
        let old = self.entry(scheduled_as).location;
        let payload = store.read(old)?.to_vec();
        let (envelope, message) = Envelope::decode(&payload)?;
        let envelope = Envelope { scheduled_as: Some(scheduled_as), ..envelope };
        let (key, state) = (self.key(self.last_sequence + 1), State::new(Phase::Active));
        let payload = [&Details::Message(envelope).encode(), message];
        let location = store.replace(old, key, state.to_mark(), payload)?;
        self.last_sequence = key.sequence;
        self.admit(key.sequence, &envelope, state, location);
        self.remove(scheduled_as);
        Ok(location)
    }
}

pub(super) fn is_too_long(id: &str) -> bool {
    id.len() > MAX_ID_CHARACTERS && id.chars().count() > MAX_ID_CHARACTERS
}
