//! What a queue writes in the store. A payload is an AMQP list of details, then raw bytes.

use super::duplicates::Fingerprint;
use crate::amqp::{Item, Malformed, Property, Value};
use crate::store::Mark;
use crate::time::Millis;

/// The mark of a record that has no states.
pub(super) const PLAIN: Mark = 1;

const MESSAGE: u8 = 0;
const SESSION_STATE: u8 = 1;
const FINGERPRINTS: u8 = 2;

/// What the bytes after the details are.
#[derive(Clone, Copy)]
pub(super) enum Details<'a> {
    /// A message as it was sent.
    Message(Envelope<'a>),
    /// The state of this session, as set at this time.
    SessionState(&'a str, Millis),
    /// Fingerprints of message ids, to be remembered until this time.
    Fingerprints(Millis),
}

/// What was decided about a message when it arrived.
#[derive(Clone, Copy)]
pub(super) struct Envelope<'a> {
    pub(super) enqueued_at: Millis,
    pub(super) expires_at: Millis,
    pub(super) session: Option<&'a str>,
    /// The sequence number that it had while it was scheduled.
    pub(super) scheduled_as: Option<u64>,
    /// Its id's fingerprint and how long to remember it, in case a crash comes before the
    /// record of fingerprints is written.
    pub(super) remember: Option<(Fingerprint, Millis)>,
}

impl<'a> Details<'a> {
    pub(super) fn encode(&self) -> Vec<u8> {
        let fields: &[Item] = match *self {
            Self::Message(envelope) => &[
                Item::Ubyte(MESSAGE),
                Item::Timestamp(envelope.enqueued_at),
                Item::Timestamp(envelope.expires_at),
                envelope.session.map_or(Item::Null, Item::Str),
                envelope.scheduled_as.map_or(Item::Null, Item::Ulong),
                envelope.remember.map_or(Item::Null, |(id, _)| Item::Uuid(id.to_le_bytes())),
                envelope.remember.map_or(Item::Null, |(_, until)| Item::Timestamp(until)),
            ],
            Self::SessionState(session, time) => {
                &[Item::Ubyte(SESSION_STATE), Item::Timestamp(time), Item::Null, Item::Str(session)]
            }
            Self::Fingerprints(until) => &[Item::Ubyte(FINGERPRINTS), Item::Timestamp(until)],
        };
        let mut out = Vec::with_capacity(128);
        Item::List(fields).write(&mut out);
        out
    }

    /// Splits a payload into its details and the bytes after them.
    pub(super) fn decode(mut payload: &'a [u8]) -> Result<(Self, &'a [u8]), Malformed> {
        let [kind, time, expires_at, session, scheduled_as, fingerprint, until] =
            Value::skim(&mut payload)?.fields();
        let time = time.integer().ok_or(Malformed)?;
        let details = match kind.integer() {
            Some(MESSAGE) => Self::Message(Envelope {
                enqueued_at: time,
                expires_at: expires_at.integer().ok_or(Malformed)?,
                session: session.text(),
                scheduled_as: scheduled_as.integer(),
                remember: fingerprint.uuid().map(Fingerprint::from_le_bytes).zip(until.integer()),
            }),
            Some(SESSION_STATE) => Self::SessionState(session.text().ok_or(Malformed)?, time),
            Some(FINGERPRINTS) => Self::Fingerprints(time),
            _ => return Err(Malformed),
        };
        Ok((details, payload))
    }
}

impl<'a> Envelope<'a> {
    /// Splits a message's payload into its envelope and the message.
    pub(super) fn decode(payload: &'a [u8]) -> Result<(Self, &'a [u8]), Malformed> {
        match Details::decode(payload)? {
            (Details::Message(envelope), message) => Ok((envelope, message)),
            _ => Err(Malformed),
        }
    }
}

/// The part of a message that changes, which is kept in its record's mark.
#[derive(Clone, Copy, Debug)]
pub(super) struct State {
    pub(super) phase: Phase,
    pub(super) dead: Option<Cause>,
    pub(super) delivery_count: u16,
}

/// The numbers are those of the `x-opt-message-state` annotation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Phase {
    Active = 0,
    Deferred = 1,
    Scheduled = 2,
}

/// Why a message is in the dead-letter queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Cause {
    Receiver = 1,
    DeliveryCount = 2,
    Expiry = 3,
}

impl State {
    pub(super) fn new(phase: Phase) -> Self {
        Self { phase, dead: None, delivery_count: 0 }
    }

    pub(super) fn to_mark(self) -> Mark {
        let [low, high] = self.delivery_count.to_le_bytes();
        Mark::from_le_bytes([
            self.phase as u8 + 1,
            self.dead.map_or(0, |cause| cause as u8),
            low,
            high,
        ])
    }

    pub(super) fn from_mark(mark: Mark) -> Self {
        let [phase, dead, low, high] = mark.to_le_bytes();
        let later_phases = [Phase::Deferred, Phase::Scheduled];
        let causes = [Cause::Receiver, Cause::DeliveryCount, Cause::Expiry];
        Self {
            phase: later_phases
                .into_iter()
                .find(|&it| it as u8 + 1 == phase)
                .unwrap_or(Phase::Active),
            dead: causes.into_iter().find(|&it| it as u8 == dead),
            delivery_count: u16::from_le_bytes([low, high]),
        }
    }

    /// The properties that explain a dead letter, unless its receiver gave its own.
    pub(super) fn explanation(self) -> &'static [Property<'static>] {
        match self.dead {
            None | Some(Cause::Receiver) => &[],
            Some(Cause::DeliveryCount) => &[
                (REASON, Item::Str("MaxDeliveryCountExceeded")),
                (
                    DESCRIPTION,
                    Item::Str("Message could not be consumed after maximum delivery attempts."),
                ),
            ],
            Some(Cause::Expiry) => &[
                (REASON, Item::Str("TTLExpiredException")),
                (DESCRIPTION, Item::Str("The message expired and was dead lettered.")),
            ],
        }
    }
}

/// The application properties of a dead letter.
pub(crate) const REASON: &str = "DeadLetterReason";
pub(crate) const DESCRIPTION: &str = "DeadLetterErrorDescription";
