//! What a queue writes in the store. A payload is an AMQP list of details, then raw bytes.

use super::Lane;
use crate::amqp::{Item, Malformed, Property, Value};
use crate::store::Mark;
use crate::time::Millis;

const MESSAGE: u8 = 0;
const SESSION_STATE: u8 = 1;
const FINGERPRINTS: u8 = 2;

/// The bits of a mark's first byte. The first keeps it apart from the store's own marks.
const IS_MESSAGE: u8 = 0x80;
const IN_SESSION: u8 = 0x40;
const PHASE: u8 = 0x0f;

/// What the bytes after the details are.
#[derive(Clone, Copy)]
pub(crate) enum Details<'a> {
    /// A message as it was sent.
    Message(Envelope<'a>),
    /// The state of this session, as set at this time.
    SessionState(&'a str, Millis),
    /// Fingerprints of message ids, to be remembered until this time.
    Fingerprints(Millis),
}

/// What was decided about a message when it arrived.
#[derive(Clone, Copy)]
pub(crate) struct Envelope<'a> {
    pub(crate) enqueued_at: Millis,
    pub(crate) session: Option<&'a str>,
    /// The sequence number that it had while it was scheduled.
    pub(crate) scheduled_as: Option<u64>,
    /// How many times it has been forwarded.
    pub(crate) hops: u8,
}

impl<'a> Details<'a> {
    pub(crate) fn encode(&self) -> Vec<u8> {
        let fields: &[Item] = match *self {
            Self::Message(envelope) => &[
                Item::Ubyte(MESSAGE),
                Item::Timestamp(envelope.enqueued_at),
                Item::Ubyte(envelope.hops),
                envelope.session.map_or(Item::Null, Item::Str),
                envelope.scheduled_as.map_or(Item::Null, Item::Ulong),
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
    pub(crate) fn decode(mut payload: &'a [u8]) -> Result<(Self, &'a [u8]), Malformed> {
        let [kind, time, hops, session, scheduled_as] = Value::skim(&mut payload)?.fields();
        let time = time.integer().ok_or(Malformed)?;
        let details = match kind.integer() {
            Some(MESSAGE) => Self::Message(Envelope {
                enqueued_at: time,
                hops: hops.integer().ok_or(Malformed)?,
                session: session.text(),
                scheduled_as: scheduled_as.integer(),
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
    pub(crate) fn decode(payload: &'a [u8]) -> Result<(Self, &'a [u8]), Malformed> {
        match Details::decode(payload)? {
            (Details::Message(envelope), message) => Ok((envelope, message)),
            _ => Err(Malformed),
        }
    }
}

/// The part of a message that changes, which is kept in its record's mark.
#[derive(Clone, Copy, Debug)]
pub(crate) struct State {
    pub(crate) phase: Phase,
    pub(crate) dead: Option<Cause>,
    pub(crate) delivery_count: u16,
}

/// The numbers are those of the `x-opt-message-state` annotation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Phase {
    Active = 0,
    Deferred = 1,
    Scheduled = 2,
}

/// Why a message is in the dead-letter queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cause {
    Receiver = 1,
    DeliveryCount = 2,
    Expiry = 3,
    /// It has no session id, and the entity that it was passed to needs one.
    NoSession = 4,
    /// It was not forwarded, having been so too often.
    Hops = 5,
    /// It was not forwarded, because the destination is missing, disabled or full.
    Destination = 6,
    /// It was a dead letter already, and then was not forwarded for one of those two reasons.
    TransferHops = 7,
    TransferDestination = 8,
}

impl Cause {
    const ALL: [Self; 8] = [
        Self::Receiver,
        Self::DeliveryCount,
        Self::Expiry,
        Self::NoSession,
        Self::Hops,
        Self::Destination,
        Self::TransferHops,
        Self::TransferDestination,
    ];

    pub(crate) fn lane(self) -> Lane {
        match self {
            Self::TransferHops | Self::TransferDestination => Lane::TRANSFER_DEAD_LETTERS,
            _ => Lane::DEAD_LETTERS,
        }
    }
}

impl State {
    pub(crate) fn new(phase: Phase) -> Self {
        Self { phase, dead: None, delivery_count: 0 }
    }

    pub(crate) fn dead(cause: Cause) -> Self {
        Self { dead: Some(cause), ..Self::new(Phase::Active) }
    }

    /// `in_session` says that it waits in its session's lane. One record may serve subscriptions
    /// that have sessions and others that have not.
    pub(crate) fn to_mark(self, in_session: bool) -> Mark {
        let flags = IS_MESSAGE | if in_session { IN_SESSION } else { 0 };
        let cause = self.dead.map_or(0, |cause| cause as u8);
        let [low, high] = self.delivery_count.to_le_bytes();
        Mark::from_le_bytes([flags | (self.phase as u8 + 1), cause, low, high])
    }

    pub(crate) fn is_in_session(mark: Mark) -> bool {
        mark.to_le_bytes()[0] & IN_SESSION != 0
    }

    pub(crate) fn from_mark(mark: Mark) -> Self {
        let [first, cause, low, high] = mark.to_le_bytes();
        let later_phases = [Phase::Deferred, Phase::Scheduled];
        Self {
            phase: (later_phases.into_iter().find(|&it| it as u8 + 1 == first & PHASE))
                .unwrap_or(Phase::Active),
            dead: Cause::ALL.into_iter().find(|&it| it as u8 == cause),
            delivery_count: u16::from_le_bytes([low, high]),
        }
    }

    /// The properties that explain a dead letter, unless its receiver gave its own. Microsoft's
    /// page "Service Bus dead-letter queues" gives all the reasons but the last.
    pub(crate) fn explanation(self) -> &'static [Property<'static>] {
        macro_rules! because {
            ($reason:literal, $description:literal) => {
                &[(REASON, Item::Str($reason)), (DESCRIPTION, Item::Str($description))]
            };
        }
        match self.dead {
            None | Some(Cause::Receiver) => &[],
            Some(Cause::DeliveryCount) => because!(
                "MaxDeliveryCountExceeded",
                "Message could not be consumed after maximum delivery attempts."
            ),
            Some(Cause::Expiry) => {
                because!("TTLExpiredException", "The message expired and was dead lettered.")
            }
            Some(Cause::NoSession) => because!(
                "Session id is null.",
                "The message has no session id, and was passed to an entity that requires one."
            ),
            Some(Cause::Hops | Cause::TransferHops) => because!(
                "MaxTransferHopCountExceeded",
                "The message has been forwarded 4 times, which is the most allowed."
            ),
            Some(Cause::Destination | Cause::TransferDestination) => because!(
                "ForwardingFailed",
                "The entity that the message was to be forwarded to is missing, disabled or full, or cannot take it."
            ),
        }
    }
}

/// The application properties of a dead letter.
pub(crate) const REASON: &str = "DeadLetterReason";
pub(crate) const DESCRIPTION: &str = "DeadLetterErrorDescription";
