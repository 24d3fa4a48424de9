//! The loop that takes turns: wait, read, deliver, commit, write, and pay for it.

use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender};
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use mio::{Events, Poll};

use super::WAKER;
use super::budget::{Meter, Reading, release_free_memory, resident_bytes};
use super::sockets::{LISTENER, Sockets, load_identity};
use crate::Config;
use crate::ids::ConnectionId;
use crate::namespace::Namespace;
use crate::pipe::{Command, Event};
use crate::store::MAX_OPEN_FILES;
use crate::time::{Millis, millis};

/// Deadlines are looked at this often. It divides a second, so reports come on time.
const TICK: Millis = 250;
/// How long to wait for a predecessor to let go of the directory.
const HANDOVER_PATIENCE: Duration = Duration::from_secs(5);
/// Twice Azure's limit.
const MAX_CONNECTIONS: u64 = 10_000;
const RESERVED_FILES: u64 = MAX_OPEN_FILES as u64 + 128;
const ACCEPTS_PER_TURN: usize = 64;
const READ_BYTES: usize = 64 << 10;
/// A turn reads no more than this, and delivers no more, which bounds the memory that it takes.
const TURN_BYTES: usize = 4 << 20;
/// Memory is measured again once this much has been read or delivered.
const MEASURE_BYTES: usize = 512 << 10;
/// Reading the clock for each small message would cost more than it is worth.
const CLOCK_BYTES: usize = 16 << 10;

pub(super) struct Server {
    /// Dropped before the namespace, so that a successor which has the directory can have the port.
    sockets: Sockets,
    namespace: Namespace,
    poll: Poll,
    events: Events,
    meter: Meter,
    buffer: Vec<u8>,
    max_connections: u64,
    may_accept: bool,
    /// The last tick that was handled, counted from the epoch.
    tick: Millis,
    unmeasured_bytes: usize,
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
    /// Recovers the store and listens. The error is for the user.
    pub(super) fn start(config: &Config, poll: Poll) -> Result<Self, String> {
        config.check()?;
        let namespace = open_patiently(&config.directory)
            .map_err(|error| format!("cannot use {}: {error}", config.directory.display()))?;
        let sockets = Sockets::listen(config.listen, poll.registry())
            .map_err(|error| format!("cannot listen on {}: {error}", config.listen))?;
        let files = rlimit::increase_nofile_limit(MAX_CONNECTIONS + RESERVED_FILES).unwrap_or(1024);
        let now = wall_clock();
        Ok(Self {
            sockets,
            namespace,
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
        })
    }

    /// Serves until `commands` closes, or the disk fails.
    pub(super) fn run(
        mut self,
        config: Config,
        commands: &Receiver<Command>,
        events: &SyncSender<Event>,
    ) -> io::Result<()> {
        let mut command = Some(Command::Configure(config));
        let mut pace = Pace::Free;
        loop {
            let (now, began) = (wall_clock(), Instant::now());
            self.namespace.begin_turn(now, pace == Pace::Rested);
            let answer = command.take().map(|command| self.obey(command));
            self.keep_time(now, events);
            if pace != Pace::Resting {
                self.work();
            }
            self.namespace.end_turn(&mut self.sockets)?;
            self.namespace.note_turn(began.elapsed());
            if self.unmeasured_bytes >= MEASURE_BYTES {
                self.measure_memory();
            }
            if let Some(answer) = answer {
                let port = self.sockets.port()?;
                events.send(Event::Answer(answer.map(|()| port))).map_err(io::Error::other)?;
            }

            self.wait(until_tick())?;
            let (debt, until_tick) = (self.meter.charge(Reading::now()), until_tick());
            match commands.recv_timeout(debt.min(until_tick)) {
                Ok(next) => command = Some(next),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return Ok(()),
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

    fn obey(&mut self, command: Command) -> Result<(), String> {
        match command {
            Command::Configure(config) => {
                config.check()?;
                self.sockets.tls = config.tls.as_ref().map(load_identity).transpose()?;
                self.meter.resize(config.budget, Reading::now());
                self.namespace.handle_configuration(&config.queues, &config.keys);
            }
            Command::DeleteQueue { id } => self.namespace.handle_queue_deletion(&id),
        }
        self.measure_memory();
        Ok(())
    }

    fn keep_time(&mut self, now: Millis, events: &SyncSender<Event>) {
        let last = std::mem::replace(&mut self.tick, now / TICK);
        if self.tick == last {
            return;
        }
        self.may_accept = true;
        let second = now / 1000;
        let is_new_second = second != last * TICK / 1000;
        if is_new_second {
            release_free_memory();
        }
        let memory_percent = self.measure_memory();
        self.namespace.handle_tick();
        if is_new_second {
            let cpu_percent = self.meter.take_cpu_percent(Reading::now());
            let report = self.namespace.report(second - 1, cpu_percent, memory_percent);
            // A host that is this far behind has no use for it.
            let _ = events.try_send(Event::Report(report));
        }
    }

    /// Gives the percentage of the allowance that was in use.
    fn measure_memory(&mut self) -> f64 {
        let (resident, [comfortable, limit]) = (resident_bytes(), self.meter.memory_limits());
        self.namespace.handle_memory(resident, comfortable, limit);
        self.unmeasured_bytes = 0;
        self.meter.memory_percent(resident)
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
                Ok(bytes) => {
                    self.namespace.handle_input(id, bytes);
                    read += bytes.len();
                }
                Err(_) => self.namespace.handle_disconnection(id),
            }
            if read >= TURN_BYTES || Instant::now() >= deadline {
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
            bytes < look_at.min(TURN_BYTES)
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

/// Tries again for a while if the directory is still held by the process that this one replaces.
fn open_patiently(directory: &Path) -> io::Result<Namespace> {
    let deadline = Instant::now() + HANDOVER_PATIENCE;
    loop {
        match Namespace::open(directory, wall_clock()) {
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
