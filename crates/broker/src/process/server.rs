//! The loop that takes turns: wait, read, deliver, commit, write, and pay for it.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender};
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use mio::{Events, Poll};

use super::WAKER;
use super::budget::{Meter, Reading, disk_room, release_free_memory, resident_bytes};
use super::relay::{MAX_RELAYED, Relays};
use super::sockets::{LISTENER, Sockets, load_identity};
use crate::ids::ConnectionId;
use crate::namespace::{Namespace, Usage};
use crate::pipe::{Answer, Command, Event, Failure};
use crate::store::{Limits, MAX_OPEN_FILES, Store};
use crate::time::{Millis, millis};
use crate::{Config, Expected, Relay, RuleRefusal, migration};

/// Deadlines are looked at this often. It divides a second, so reports come on time.
const TICK: Millis = 250;
/// A commit that no client is waiting for is put off for this long, in the hope of company.
const COMMIT_PATIENCE: Duration = Duration::from_millis(2);
/// How long to wait for a predecessor to let go of the directory.
const HANDOVER_PATIENCE: Duration = Duration::from_secs(5);
/// A copy of a store is over once no file has been written for this long.
const COPY_PATIENCE: Duration = Duration::from_secs(5);
/// Twice Azure's limit.
const MAX_CONNECTIONS: u64 = 10_000;
const RESERVED_FILES: u64 = MAX_OPEN_FILES as u64 + 128 + 3 * MAX_RELAYED as u64;
const ACCEPTS_PER_TURN: usize = 64;
const READ_BYTES: usize = 256 << 10;
/// A turn reads no more than the first, and delivers no more than the second, which bounds the memory
/// that it takes. If they were equal, a receiver that had once fallen behind would never catch up.
const TURN_INPUT_BYTES: usize = 1536 << 10;
const TURN_OUTPUT_BYTES: usize = 4 << 20;
/// Memory is measured again once this much has been read or delivered.
const MEASURE_BYTES: usize = 512 << 10;
/// Reading the clock for each small message would cost more than it is worth.
const CLOCK_BYTES: usize = 16 << 10;

pub(super) struct Server {
    /// Dropped before the namespace, so that a successor which has the directory can have the port.
    sockets: Sockets,
    namespace: Namespace,
    relay: Option<Relay>,
    relays: Relays,
    directory: PathBuf,
    poll: Poll,
    events: Events,
    meter: Meter,
    buffer: Vec<u8>,
    max_connections: u64,
    may_accept: bool,
    /// The last tick that was handled, counted from the epoch.
    tick: Millis,
    unmeasured_bytes: usize,
    /// Since when there has been something to commit.
    uncommitted_since: Option<Instant>,
}

/// Where the process stands with its CPU budget as a turn begins.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Pace {
    Free,
    /// It is in debt, and has woken only for a tick or a command.
    Resting,
    /// It has waited off a debt, and clients have waited with it.
    Rested,
}

impl Server {
    /// Recovers the store and listens.
    pub(super) fn start(config: &Config, poll: Poll) -> Result<Self, Failure> {
        config.check()?;
        if !holds(&config.directory, config.expected) {
            return Err(Failure::StoreMissing);
        }
        let namespace = open_patiently(&config.directory)
            .map_err(|error| format!("cannot use {}: {error}", config.directory.display()))?;
        let sockets = Sockets::listen(config.listen, poll.registry())
            .map_err(|error| format!("cannot listen on {}: {error}", config.listen))?;
        let files = rlimit::increase_nofile_limit(MAX_CONNECTIONS + RESERVED_FILES).unwrap_or(1024);
        let now = wall_clock();
        Ok(Self {
            sockets,
            namespace,
            relay: None,
            relays: Relays::default(),
            directory: config.directory.clone(),
            poll,
            events: Events::with_capacity(1024),
            meter: Meter::new(
                config.budget,
                Reading::now(),
                Duration::from_millis(now as u64 % 1000),
            ),
            buffer: vec![0; READ_BYTES],
            max_connections: files.saturating_sub(RESERVED_FILES).min(MAX_CONNECTIONS),
            may_accept: true,
            tick: now / TICK,
            unmeasured_bytes: 0,
            uncommitted_since: None,
        })
    }

    /// Serves until `commands` closes, or the disk fails.
    pub(super) fn run(
        mut self,
        config: Box<Config>,
        commands: &Receiver<Command>,
        events: &SyncSender<Event>,
    ) -> io::Result<()> {
        let mut command = Some(Command::Configure(config));
        let mut pace = Pace::Free;
        loop {
            let (now, began) = (wall_clock(), Instant::now());
            self.namespace.begin_turn(now, pace == Pace::Rested);
            let answer = command.take().map(|command| self.obey(command)).transpose()?;
            let ticked = self.keep_time(now);
            if pace != Pace::Resting {
                self.work();
            }
            self.end_turn(began, answer.is_some() || ticked.is_some())?;
            if let Some(answer) = answer {
                events.send(Event::Answer(answer)).map_err(io::Error::other)?;
            }
            self.pass_on_rule_requests(events);
            if let Some((true, usage)) = ticked {
                let cpu = self.meter.take_cpu_percent(Reading::now());
                let report = self.namespace.report(now / 1000 - 1, Usage { cpu, ..usage });
                // A host that is this far behind has no use for it.
                let _ = events.try_send(Event::Report(report));
            }

            let is_uncommitted = self.uncommitted_since.is_some();
            self.wait(if is_uncommitted { COMMIT_PATIENCE } else { until_tick() })?;
            let (debt, until_tick) = (self.meter.charge(Reading::now()), until_tick());
            match commands.recv_timeout(debt.min(until_tick)) {
                Ok(next) => command = Some(next),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => {
                    drop(self.sockets);
                    return self.namespace.close();
                }
            }
            pace = if debt.is_zero() {
                Pace::Free
            } else if command.is_some() || debt > until_tick {
                Pace::Resting
            } else {
                Pace::Rested
            };
        }
    }

    fn end_turn(&mut self, began: Instant, must_commit: bool) -> io::Result<()> {
        let is_overdue = self.uncommitted_since.is_some_and(|it| began - it >= COMMIT_PATIENCE);
        self.namespace.end_turn(!must_commit && !is_overdue, &mut self.sockets)?;
        self.namespace.entities.note_turn(began.elapsed());
        let has_changes = self.namespace.entities.has_changes();
        self.uncommitted_since = has_changes.then(|| self.uncommitted_since.unwrap_or(began));
        if self.unmeasured_bytes >= MEASURE_BYTES {
            self.measure();
        }
        Ok(())
    }

    fn pass_on_rule_requests(&mut self, events: &SyncSender<Event>) {
        for request in std::mem::take(&mut self.namespace.entities.rule_requests) {
            let ticket = request.ticket;
            if events.try_send(Event::RuleRequest(request.into())).is_err() {
                self.namespace.handle_rule_answer(ticket, Err(RuleRefusal::Unavailable));
            }
        }
    }

    fn obey(&mut self, command: Command) -> io::Result<Result<Answer, Failure>> {
        let (done, entities) =
            (Answer::Done { port: self.sockets.port()? }, &mut self.namespace.entities);
        Ok(match command {
            Command::Configure(config) => {
                self.configure(&config).map(|()| done).map_err(Into::into)
            }
            Command::Delete { ids } => {
                self.namespace.handle_deletion(&ids);
                // A send in the same commit would need room in the log for every freed record.
                self.namespace.entities.commit()?;
                Ok(done)
            }
            Command::Acknowledge { damage } => {
                entities.acknowledge(damage);
                Ok(done)
            }
            Command::AnswerRule { ticket, outcome } => {
                self.namespace.handle_rule_answer(ticket, outcome);
                Ok(done)
            }
            Command::Count { paths } => {
                Ok(Answer::Counts(paths.iter().map(|path| entities.counts(path)).collect()))
            }
            Command::Peek { address, from, count } => (entities.inspect(&address, from, count))
                .map(Answer::Messages)
                .map_err(|refusal| refusal.to_string().into()),
        })
    }

    fn configure(&mut self, config: &Config) -> Result<(), String> {
        config.check()?;
        let identity = config.tls.as_ref().map(load_identity).transpose()?;
        self.namespace.handle_configuration(&config.queues, &config.topics, &config.keys)?;
        self.relay.clone_from(&config.relay);
        self.sockets.tls = identity;
        self.sockets.has_public_key = config.has_public_key();
        self.meter.resize(config.budget, Reading::now());
        self.measure();
        Ok(())
    }

    /// At a new tick, acts on deadlines. Says whether it begins a second, and what memory is in use.
    fn keep_time(&mut self, now: Millis) -> Option<(bool, Usage)> {
        let last = std::mem::replace(&mut self.tick, now / TICK);
        if self.tick == last {
            return None;
        }
        self.may_accept = true;
        let is_new_second = now / 1000 != last * TICK / 1000;
        if is_new_second {
            release_free_memory();
        }
        let usage = self.measure();
        self.namespace.handle_tick();
        Some((is_new_second, usage))
    }

    /// Tells the namespace how much memory and disk it has left.
    fn measure(&mut self) -> Usage {
        let (resident, [comfortable, limit]) = (resident_bytes(), self.meter.memory_limits());
        let held = self.namespace.entities.handle_memory(resident, comfortable, limit);
        self.namespace.entities.allowance.disk_room = disk_room(&self.directory);
        self.unmeasured_bytes = 0;
        let [memory, held_memory] = [resident, held].map(|bytes| self.meter.memory_percent(bytes));
        Usage { cpu: 0.0, memory, held_memory }
    }

    /// Notes which sockets are ready, and waits for one only if there is nothing else to do.
    fn wait(&mut self, longest: Duration) -> io::Result<()> {
        let is_busy = self.may_accept || self.sockets.has_input() || self.namespace.has_work();
        match self.poll.poll(&mut self.events, Some(if is_busy { Duration::ZERO } else { longest }))
        {
            Err(error) if error.kind() != ErrorKind::Interrupted => return Err(error),
            _ => {}
        }
        for event in self.events.iter().filter(|event| event.token() != WAKER) {
            if event.token() == LISTENER {
                self.may_accept = true;
                continue;
            }
            let id = ConnectionId(event.token().0);
            let hung_up = event.is_read_closed() || event.is_error();
            if event.is_readable() || hung_up {
                self.sockets.handle_readable(id, hung_up);
            }
            self.namespace.handle_writable(id);
        }
        Ok(())
    }

    fn work(&mut self) {
        self.accept();
        let (mut read, deadline) = (0, Instant::now() + self.meter.turn());
        while let Some((id, input)) =
            self.sockets.read_next(&mut self.buffer, |id| self.namespace.wants_input(id))
        {
            match input {
                Ok(bytes)
                    if let Some(relay) = &self.relay
                        && let Some(socket) = self.sockets.take_foreign(id) =>
                {
                    self.relays.start(relay, socket, bytes);
                    self.namespace.handle_disconnection(id);
                }
                Ok(bytes) => {
                    self.namespace.handle_input(id, bytes);
                    read += bytes.len();
                }
                Err(_) => self.namespace.handle_disconnection(id),
            }
            if read >= TURN_INPUT_BYTES || Instant::now() >= deadline {
                break;
            }
        }

        // Receivers get at least as much as senders brought, so that no backlog is of our making.
        let (mut delivered, deadline) = (0, Instant::now() + self.meter.turn());
        let mut look_at = 2 * read + CLOCK_BYTES;
        self.namespace.deliver(|bytes| {
            delivered = bytes;
            if bytes >= look_at && Instant::now() < deadline {
                look_at = bytes + CLOCK_BYTES;
            }
            bytes < look_at.min(TURN_OUTPUT_BYTES)
        });
        self.unmeasured_bytes += read + delivered;
    }

    fn accept(&mut self) {
        let limit = self.max_connections.min(self.meter.max_connections()) as usize;
        for _ in 0..ACCEPTS_PER_TURN {
            // Whatever the error, the listener is tried again at the next tick.
            let Some(Ok(stream)) = self.may_accept.then(|| self.sockets.accept()) else {
                self.may_accept = false;
                return;
            };
            if let Some(id) = self.namespace.handle_connection(limit)
                && self.sockets.add(id, stream).is_err()
            {
                self.namespace.handle_disconnection(id);
            }
        }
    }
}

fn holds(directory: &Path, expected: Expected) -> bool {
    match expected {
        Expected::Anything => true,
        Expected::Store => Store::exists(directory) || migration::is_due(directory),
        Expected::WholeStore => {
            (Store::has_every_file(directory) || migration::is_due(directory))
                && !is_being_written(directory)
        }
    }
}

fn is_being_written(directory: &Path) -> bool {
    let files = directory.read_dir().into_iter().flatten().flatten();
    let mut ages = files.filter_map(|file| file.metadata().ok()?.modified().ok()?.elapsed().ok());
    ages.any(|age| age < COPY_PATIENCE)
}

/// Tries again for a while if the directory is still held by the process that this one replaces.
fn open_patiently(directory: &Path) -> io::Result<Namespace> {
    let deadline = Instant::now() + HANDOVER_PATIENCE;
    loop {
        match Namespace::open(directory, Limits::default(), wall_clock()) {
            Err(error) if error.kind() == ErrorKind::WouldBlock && Instant::now() < deadline => {
                thread::sleep(Duration::from_millis(20));
            }
            outcome => return outcome,
        }
    }
}

fn until_tick() -> Duration {
    Duration::from_millis((TICK - wall_clock() % TICK) as u64)
}

fn wall_clock() -> Millis {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, millis)
}
