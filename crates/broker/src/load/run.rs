//! One run of load: what to send next, and what each answer means.

use std::io::{self, ErrorKind};
use std::time::{Duration, Instant};

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::time::{MissedTickBehavior, interval, timeout};

use super::client::{Client, Receiving};
use super::dial::Dial;
use super::endpoint::Endpoint;
use super::{Error, Outcome, Plan};
use crate::amqp::frame::Frame;
use crate::amqp::{Descriptor, Item, Value};
use crate::refusal::Refusal;

const SENDER: u32 = 0;
const RECEIVER: u32 = 1;
const SESSION_RECEIVER: u32 = 2;
const REQUESTS: u32 = 3;
const REPLIES: u32 = 4;
const SESSION: &str = "autobus-load";

const PACE: Duration = Duration::from_millis(5);
const CLOSE_PATIENCE: Duration = Duration::from_secs(2);
/// The messages under way are as many as come back in this time, so the end of a run is prompt.
const PIPELINE: Duration = Duration::from_millis(200);
const WINDOW_MESSAGES: (u64, u64) = (128, 32_768);
const WINDOW_BYTES: usize = 16 << 20;
const CREDIT: u32 = 1 << 16;
/// After this long without an answer, the queue is asked whether it has anything left.
const QUIET: Duration = Duration::from_millis(300);
const SILENCE: Duration = Duration::from_secs(30);
const BUSY_PAUSE: Duration = Duration::from_millis(100);
const RENEWAL: Duration = Duration::from_secs(1);

pub(super) struct Run<'a> {
    plan: &'a Plan,
    dial: Option<&'a Dial>,
    client: Client,
    /// The next message. Its id is at `id_at`, and `footer` ends it.
    message: Vec<u8>,
    id_at: usize,
    next_id: u128,
    footer: Vec<u8>,
    receiver: u32,
    /// The last bytes of a delivery that spans frames, and its id.
    arriving: Option<(u32, Vec<u8>)>,
    /// Consecutive deliveries that are about to be completed.
    completable: Option<(u32, u32)>,
    delivery_count: u32,
    granted_at: u32,
    /// While a drain is unanswered: the delivery count when it was asked for.
    probe: Option<u32>,
    /// When sending began, which is once the queue has been found empty.
    started: Option<Instant>,
    found_foreign: bool,
    counts: Counts,
    window: u64,
    window_set: (Instant, u64),
    paused_until: Instant,
    last_input: Instant,
    last_renewal: Instant,
}

#[derive(Default)]
struct Counts {
    offered: u64,
    unacknowledged: u64,
    sent: u64,
    /// Messages that were offered and have not come back.
    away: u64,
    unconfirmed: u64,
    received: u64,
}

impl<'a> Run<'a> {
    pub(super) fn new(plan: &'a Plan, dial: Option<&'a Dial>, endpoint: &Endpoint) -> Self {
        let mut client = Client::open(Some((endpoint.key_name, endpoint.key)));
        client.attach(SENDER, &plan.queue, None);
        client.attach(RECEIVER, &plan.queue, Some(Receiving::default()));

        // The mark is in the footer because that is where it can be seen without decoding.
        let mark = [(Item::Symbol("x-opt-sent-by"), Item::Str("autobus load"))];
        let footer = Item::Described(Descriptor::Footer, &Item::Map(&mark)).to_vec();
        let mut properties = [Item::Null; 11];
        (properties[0], properties[10]) = (Item::Uuid([0xff; 16]), Item::Str(SESSION));
        let mut message = Item::Composite(Descriptor::Properties, &properties).to_vec();
        let id_at = message.iter().position(|&byte| byte == 0xff).expect("the id is in it");
        let mut body = vec![0; plan.message_bytes];
        fastrand::fill(&mut body);
        Item::Described(Descriptor::Data, &Item::Binary(&body)).write(&mut message);
        message.extend(&footer);

        let now = Instant::now();
        let mut run = Self {
            plan,
            dial,
            client,
            message,
            id_at,
            next_id: fastrand::u128(..) >> 1,
            footer,
            receiver: RECEIVER,
            arriving: None,
            completable: None,
            delivery_count: 0,
            granted_at: 0,
            probe: None,
            started: None,
            found_foreign: false,
            counts: Counts::default(),
            window: WINDOW_MESSAGES.0,
            window_set: (now, 0),
            paused_until: now,
            last_input: now,
            last_renewal: now,
        };
        run.ask_if_empty();
        run
    }

    pub(super) async fn over(
        mut self,
        stream: impl AsyncRead + AsyncWrite,
    ) -> Result<Outcome, Error> {
        let (mut reader, mut writer) = tokio::io::split(stream);
        let mut input = Vec::with_capacity(1 << 20);
        let mut pace = interval(PACE);
        pace.set_missed_tick_behavior(MissedTickBehavior::Skip);
        let outcome = loop {
            tokio::select! {
                read = reader.read_buf(&mut input) => {
                    if read? == 0 {
                        return Err(io::Error::from(ErrorKind::UnexpectedEof).into());
                    }
                    let consumed = self.handle_input(&input)?;
                    input.drain(..consumed);
                }
                written = writer.write(&self.client.output), if !self.client.output.is_empty() => {
                    self.client.output.drain(..written?);
                    writer.flush().await?;
                }
                _ = pace.tick() => {}
            }
            if let Some(outcome) = self.advance(Instant::now()).transpose() {
                break outcome;
            }
        };

        // Without a close, what is still locked would count as a failed delivery.
        self.client.frame(Descriptor::Close, &[]);
        let close = async {
            writer.write_all(&self.client.output).await?;
            writer.flush().await?;
            tokio::io::copy(&mut reader, &mut tokio::io::sink()).await
        };
        // The outcome stands whether or not this gets through.
        let _ = timeout(CLOSE_PATIENCE, close).await;
        outcome
    }

    /// Sends what is due. Gives the outcome once the run is over.
    fn advance(&mut self, now: Instant) -> Result<Option<Outcome>, Error> {
        let quiet_for = now - self.last_input;
        let is_waiting = self.counts.away + self.counts.unconfirmed > 0 || self.probe.is_some();
        if !is_waiting {
            self.last_input = now;
        } else if quiet_for > SILENCE {
            return Err(io::Error::from(ErrorKind::TimedOut).into());
        } else if quiet_for > QUIET && self.counts.unacknowledged == 0 && self.probe.is_none() {
            self.ask_if_empty();
        }
        if now - self.last_renewal >= RENEWAL {
            self.last_renewal = now;
            self.keep_alive();
        }

        let elapsed = self.started.map_or(Duration::ZERO, |started| now - started);
        let is_over =
            self.found_foreign || (self.started.is_some() && elapsed >= self.plan.duration);
        if self.started.is_some() && !self.found_foreign && now >= self.paused_until {
            match self.dial {
                Some(_) if is_over => {}
                Some(dial) => (0..dial.poll_burst(now, self.counts.away)).for_each(|_| self.send()),
                None => self.offer(elapsed, now),
            }
        }
        if !is_over || self.counts.away + self.counts.unacknowledged + self.counts.unconfirmed > 0 {
            return Ok(None);
        }
        if self.found_foreign {
            return Err(Error::ForeignMessages);
        }
        let Counts { sent, received, .. } = self.counts;
        Ok(Some(Outcome {
            sent,
            received,
            per_second: received as f64 / elapsed.as_secs_f64().max(1e-3),
        }))
    }

    fn offer(&mut self, elapsed: Duration, now: Instant) {
        let (since, received_then) = self.window_set;
        if now - since >= PIPELINE {
            let rate = (self.counts.received - received_then) as f64 / (now - since).as_secs_f64();
            // Halfway to the new figure, because answers come in bursts.
            let window = self.window.midpoint((rate * PIPELINE.as_secs_f64()) as u64);
            self.window = window.clamp(WINDOW_MESSAGES.0, WINDOW_MESSAGES.1);
            self.window_set = (now, self.counts.received);
        }
        let due = match self.plan.rate {
            // The last messages of a run that keeps up fall due as it ends.
            Some(rate) if elapsed < self.plan.duration + QUIET => {
                (elapsed.min(self.plan.duration).as_secs_f64() * f64::from(rate)).ceil() as u64
            }
            None if elapsed < self.plan.duration => u64::MAX,
            _ => 0,
        };
        let window = self.window.min((WINDOW_BYTES / self.message.len()).max(1) as u64);
        while self.counts.offered < due
            && self.counts.away.max(self.counts.unacknowledged) < window
            && self.client.output.len() < WINDOW_BYTES / 32
        {
            self.send();
        }
    }

    fn send(&mut self) {
        self.next_id += 1;
        self.message[self.id_at..][..16].copy_from_slice(&self.next_id.to_be_bytes());
        self.client.send(SENDER, &self.message, false);
        self.counts.offered += 1;
        self.counts.unacknowledged += 1;
        self.counts.away += 1;
    }

    fn keep_alive(&mut self) {
        if self.receiver == SESSION_RECEIVER {
            let operation =
                [(Item::Str("operation"), Item::Str("com.microsoft:renew-session-lock"))];
            self.client.request(
                REQUESTS,
                &operation,
                Item::Map(&[(Item::Str("session-id"), Item::Str(SESSION))]),
            );
        } else {
            self.client.output.extend(crate::amqp::frame::HEARTBEAT);
        }
    }

    /// Drains a little credit. If none of it is used, the queue has nothing ready.
    fn ask_if_empty(&mut self) {
        self.probe = Some(self.delivery_count);
        self.client.grant(self.receiver, self.delivery_count, WINDOW_MESSAGES.0 as u32, true);
    }

    fn grant(&mut self) {
        self.granted_at = self.delivery_count;
        self.client.grant(self.receiver, self.delivery_count, CREDIT, false);
    }

    /// Returns how many bytes it has used.
    fn handle_input(&mut self, input: &[u8]) -> Result<usize, Error> {
        let mut rest = input;
        let garbled = |_| io::Error::new(ErrorKind::InvalidData, "it does not speak AMQP");
        while let Some(frame) = self.client.read(&mut rest).map_err(garbled)? {
            match frame.performative.descriptor() {
                Some(Descriptor::Transfer) => self.handle_transfer(&frame),
                Some(Descriptor::Disposition) => self.handle_disposition(frame.performative)?,
                Some(Descriptor::Flow) => self.handle_flow(frame.performative),
                Some(Descriptor::Detach) => self.handle_detach(frame.performative)?,
                Some(Descriptor::Close) => {
                    return Err(refused(frame.performative.fields::<1>()[0]));
                }
                Some(Descriptor::SaslOutcome)
                    if frame.performative.fields::<1>()[0].integer() != Some(0) =>
                {
                    return Err(Error::Refused("the key's name or the key is wrong".into()));
                }
                _ => {}
            }
        }
        self.complete();
        if self.probe.is_none() && self.delivery_count.wrapping_sub(self.granted_at) > CREDIT / 2 {
            self.grant();
        }
        self.last_input = Instant::now();
        Ok(input.len() - rest.len())
    }

    fn handle_transfer(&mut self, frame: &Frame) {
        let [handle, id, _, _, _, more] = frame.performative.fields();
        if handle.integer() != Some(self.receiver) {
            return;
        }
        let mut id = id.integer().unwrap_or_default();
        let mut tail = &frame.payload[frame.payload.len().saturating_sub(self.footer.len())..];
        let joined;
        if let Some((first_id, earlier)) = self.arriving.take() {
            joined = [&earlier[earlier.len().saturating_sub(self.footer.len())..], tail].concat();
            (id, tail) = (first_id, &joined);
        }
        if more.is_true() {
            self.arriving = Some((id, tail.to_vec()));
            return;
        }
        self.delivery_count = self.delivery_count.wrapping_add(1);
        if !tail.ends_with(&self.footer) {
            // It stays locked until the connection closes, which does not count against it.
            self.found_foreign = true;
            return;
        }
        self.counts.away = self.counts.away.saturating_sub(1);
        self.counts.unconfirmed += 1;
        match &mut self.completable {
            Some((_, last)) if last.checked_add(1) == Some(id) => *last = id,
            _ => {
                self.complete();
                self.completable = Some((id, id));
            }
        }
    }

    fn complete(&mut self) {
        if let Some(range) = self.completable.take() {
            self.client.settle(range, Item::Composite(Descriptor::Accepted, &[]));
        }
    }

    fn handle_disposition(&mut self, disposition: Value) -> Result<(), Error> {
        let [is_of_sends, first, last, _, state] = disposition.fields();
        let first: u32 = first.integer().unwrap_or_default();
        let count = u64::from(last.integer().unwrap_or(first).wrapping_sub(first)) + 1;
        let accepted = if state.descriptor() == Some(Descriptor::Accepted) { count } else { 0 };
        let counts = &mut self.counts;
        if !is_of_sends.is_true() {
            counts.unconfirmed = counts.unconfirmed.saturating_sub(count);
            // What an interrupted run left behind is completed, but is not this run's.
            counts.received += if self.started.is_some() { accepted } else { 0 };
            // A message whose lock was lost comes again.
            counts.away += count - accepted;
            return Ok(());
        }
        counts.unacknowledged = counts.unacknowledged.saturating_sub(count);
        counts.sent += accepted;
        if accepted == 0 {
            let [error] = state.fields();
            if error.fields::<1>()[0].text() != Some(Refusal::Busy.condition()) {
                return Err(refused(error));
            }
            counts.away = counts.away.saturating_sub(count);
            self.paused_until = Instant::now() + BUSY_PAUSE;
        }
        Ok(())
    }

    fn handle_flow(&mut self, flow: Value) {
        let [.., handle, delivery_count, _, _, drained] = flow.fields::<9>();
        if handle.integer() != Some(self.receiver) || !drained.is_true() {
            return;
        }
        let was_empty = self.probe.take() == Some(self.delivery_count);
        self.delivery_count = delivery_count.integer().unwrap_or(self.delivery_count);
        if was_empty {
            // Whatever is still away has expired, or has gone to another receiver.
            self.counts.away = self.counts.unacknowledged;
            self.started.get_or_insert_with(Instant::now);
        }
        if self.started.is_some() {
            self.grant();
        } else if !self.found_foreign {
            self.complete();
            self.ask_if_empty();
        }
    }

    /// A plain receiver that is not allowed means that the queue has sessions.
    fn handle_detach(&mut self, detach: Value) -> Result<(), Error> {
        let [handle, _, error] = detach.fields();
        let is_not_allowed =
            error.fields::<1>()[0].text() == Some(Refusal::NotAllowed("").condition());
        if handle.integer() != Some(RECEIVER) || !is_not_allowed {
            return Err(refused(error));
        }
        let session = Receiving { session: Some(Item::Str(SESSION)), and_delete: false };
        self.client.attach(SESSION_RECEIVER, &self.plan.queue, Some(session));
        let management = format!("{}/$management", self.plan.queue);
        self.client.attach(REQUESTS, &management, None);
        self.client.attach(REPLIES, &management, Some(Receiving::default()));
        self.client.grant(REPLIES, 0, u32::MAX, false);
        self.receiver = SESSION_RECEIVER;
        self.ask_if_empty();
        Ok(())
    }
}

fn refused(error: Value) -> Error {
    let [condition, description] = error.fields();
    Error::Refused(description.text().or(condition.text()).unwrap_or("it gave no reason").into())
}
