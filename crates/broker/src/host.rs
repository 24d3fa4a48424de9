//! The parent's side of a namespace: starts its process and keeps it running.

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdin, ChildStdout};
use tokio::sync::{mpsc, oneshot, watch};
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use crate::pipe::{Answer, Command, Event, Failure};
use crate::{Config, Counts, Expected, PeekedMessage, Report, RuleRefusal, RuleRequest, Ticket};

/// Reports that wait to be read. Later ones are dropped, so a slow reader stalls nothing.
const REPORT_BACKLOG: usize = 300;
/// Likewise requests to change rules, whose clients then time out.
const RULE_BACKLOG: usize = 256;
const FIRST_RESTART_DELAY: Duration = Duration::from_millis(50);
const LONGEST_RESTART_DELAY: Duration = Duration::from_secs(5);
/// How long a process gets to exit by itself. Killing it loses nothing.
const EXIT_PATIENCE: Duration = Duration::from_secs(5);

/// How to start a program that calls [`run_process`](crate::run_process).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Launcher {
    /// The executable.
    pub program: PathBuf,
    /// Its arguments.
    pub arguments: Vec<OsString>,
}

/// Why a namespace did not do what its host asked.
#[derive(Debug, thiserror::Error)]
pub enum HostError {
    /// The program could not be run.
    #[error("could not start the namespace's process")]
    Launch(#[source] io::Error),
    /// The configuration cannot be put in force, for this reason.
    #[error("{0}")]
    Refused(String),
    /// The directory is not as [expected](Config::expected). Starting
    /// would hide that its messages are gone, when its volume may only not be mounted.
    #[error("the folder of its messages, {}, is missing, empty or not whole", .0.display())]
    StoreMissing(PathBuf),
    /// The process ended before it answered.
    #[error("the namespace's process ended unexpectedly")]
    Ended,
}

/// A running namespace. Its process is restarted if it dies, and ends when this is dropped.
#[derive(Debug)]
pub struct Host {
    requests: mpsc::Sender<Request>,
    status: watch::Receiver<Status>,
    rule_requests: mpsc::Receiver<RuleRequest>,
    supervisor: JoinHandle<()>,
}

type Request = (Command, oneshot::Sender<Result<Answer, HostError>>);

#[derive(Clone, Copy, Debug, Default)]
struct Status {
    port: u16,
    process_id: Option<u32>,
}

impl Host {
    /// Starts a namespace, and returns once it accepts connections.
    pub async fn start(
        launcher: Launcher,
        config: Config,
    ) -> Result<(Self, mpsc::Receiver<Report>), HostError> {
        config.check().map_err(HostError::Refused)?;
        let (reports, report_receiver) = mpsc::channel(REPORT_BACKLOG);
        let (rule_sender, rule_requests) = mpsc::channel(RULE_BACKLOG);
        let outbox = Outbox { reports, rule_requests: rule_sender };
        let (requests, request_receiver) = mpsc::channel(1);
        let (status_sender, status) = watch::channel(Status::default());
        let mut supervisor =
            Supervisor { launcher, config, process: None, outbox, status: status_sender };
        supervisor.running().await?;
        let supervisor = tokio::spawn(supervisor.run(request_receiver));
        Ok((Self { requests, status, rule_requests, supervisor }, report_receiver))
    }

    /// The port that clients connect to. It stays the same across restarts.
    pub fn port(&self) -> u16 {
        self.status.borrow().port
    }

    /// The id of the process, or `None` while it is being restarted.
    pub fn process_id(&self) -> Option<u32> {
        self.status.borrow().process_id
    }

    /// Returns once `config` is in force. On an error the previous one still is.
    ///
    /// Connections are dropped only if the directory or the address changes. Port 0 keeps the port.
    pub async fn configure(&self, config: Config) -> Result<(), HostError> {
        config.check().map_err(HostError::Refused)?;
        self.request(Command::Configure(Box::new(config))).await.map(drop)
    }

    /// Drops, for good, everything stored for the queues, topics and subscriptions with these ids.
    /// If there is nothing, nothing is written, so it is cheap to repeat.
    pub async fn delete(&self, ids: Vec<String>) -> Result<(), HostError> {
        self.request(Command::Delete { ids }).await.map(drop)
    }

    /// Says that the [`Damage`](crate::Damage) with this id is on record, so that reports leave it out.
    pub async fn acknowledge(&self, damage: u64) -> Result<(), HostError> {
        self.request(Command::Acknowledge { damage }).await.map(drop)
    }

    /// Waits until a client asks for a rule to be added or removed. It may be cancelled.
    pub async fn next_rule_request(&mut self) -> Option<RuleRequest> {
        self.rule_requests.recv().await
    }

    /// Tells a client what came of its request. If it was granted, [configure](Self::configure) first.
    pub async fn answer(
        &self,
        ticket: Ticket,
        outcome: Result<(), RuleRefusal>,
    ) -> Result<(), HostError> {
        self.request(Command::AnswerRule { ticket, outcome }).await.map(drop)
    }

    /// A handle for looking into the namespace, which does not keep it running.
    pub fn inspector(&self) -> Inspector {
        Inspector { requests: self.requests.downgrade(), status: self.status.clone() }
    }

    /// Ends the process, and returns once it has let go of its port and directory.
    pub async fn stop(self) {
        drop(self.requests);
        // A supervisor that panicked has already killed its process, by dropping it.
        let _ = self.supervisor.await;
    }

    async fn request(&self, command: Command) -> Result<Answer, HostError> {
        request(&self.requests, command).await
    }
}

/// Looks into a running namespace. It fails at once while the process is being restarted.
#[derive(Clone, Debug)]
pub struct Inspector {
    requests: mpsc::WeakSender<Request>,
    status: watch::Receiver<Status>,
}

impl Inspector {
    /// What the entities at these paths hold now, with `None` for one that is not served. A
    /// subscription's path is `TOPIC/Subscriptions/NAME`.
    pub async fn counts(&self, paths: Vec<String>) -> Result<Vec<Option<Counts>>, HostError> {
        match self.request(Command::Count { paths }).await? {
            Answer::Counts(counts) => Ok(counts),
            _ => Err(HostError::Ended),
        }
    }

    /// Up to 100 messages from a sequence number on, which stay as they are. The address is an
    /// entity's path, with `/$DeadLetterQueue` after it for its dead letters.
    pub async fn peek(
        &self,
        address: &str,
        from: u64,
        count: usize,
    ) -> Result<Vec<PeekedMessage>, HostError> {
        match self.request(Command::Peek { address: address.to_owned(), from, count }).await? {
            Answer::Messages(messages) => Ok(messages),
            _ => Err(HostError::Ended),
        }
    }

    async fn request(&self, command: Command) -> Result<Answer, HostError> {
        let is_running = self.status.borrow().process_id.is_some();
        match self.requests.upgrade() {
            Some(requests) if is_running => request(&requests, command).await,
            _ => Err(HostError::Ended),
        }
    }
}

async fn request(requests: &mpsc::Sender<Request>, command: Command) -> Result<Answer, HostError> {
    let (answer, answered) = oneshot::channel();
    requests.send((command, answer)).await.map_err(|_| HostError::Ended)?;
    answered.await.map_err(|_| HostError::Ended)?
}

/// Where what a process says unasked is left for the host's owner.
#[derive(Clone)]
struct Outbox {
    reports: mpsc::Sender<Report>,
    rule_requests: mpsc::Sender<RuleRequest>,
}

struct Supervisor {
    launcher: Launcher,
    /// The latest configuration that a process accepted, with the port that it picked.
    config: Config,
    process: Option<Process>,
    outbox: Outbox,
    status: watch::Sender<Status>,
}

impl Supervisor {
    async fn run(mut self, mut requests: mpsc::Receiver<Request>) {
        let mut delay = FIRST_RESTART_DELAY;
        loop {
            let down = async {
                match &mut self.process {
                    Some(process) => drop(process.next_answer().await),
                    None => sleep(delay).await,
                }
            };
            tokio::select! {
                request = requests.recv() => {
                    let Some((command, answer)) = request else { break };
                    // The caller may have stopped waiting.
                    let _ = answer.send(self.carry_out(command).await);
                }
                () = down => {
                    if self.process.is_some() {
                        let directory = self.config.directory.display();
                        tracing::warn!(%directory, "a namespace's process ended; restarting it");
                        self.stop().await;
                    } else if let Err(error) = self.running().await {
                        tracing::error!(%error, "could not restart a namespace");
                        delay = (delay * 2).min(LONGEST_RESTART_DELAY);
                    } else {
                        delay = FIRST_RESTART_DELAY;
                    }
                }
            }
        }
        self.stop().await;
    }

    async fn carry_out(&mut self, mut command: Command) -> Result<Answer, HostError> {
        let previous = self.config.clone();
        if let Command::Configure(config) = &mut command {
            if config.listen.port() == 0 {
                config.listen.set_port(previous.listen.port());
            }
            if (config.listen, &config.directory) != (previous.listen, &previous.directory) {
                self.stop().await;
            }
            self.config = *config.clone();
        }
        // Commands are idempotent, so one that met a dying process is simply given to the next.
        let mut outcome = self.ask(&command).await;
        if matches!(outcome, Err(HostError::Ended)) {
            self.stop().await;
            outcome = self.ask(&command).await;
        }
        self.config.expected = Expected::Store;
        outcome.inspect_err(|_| self.config = previous)
    }

    async fn ask(&mut self, command: &Command) -> Result<Answer, HostError> {
        self.running().await?.ask(command).await
    }

    /// The process, started first if there is none.
    async fn running(&mut self) -> Result<&mut Process, HostError> {
        let process = match self.process.take() {
            Some(process) => process,
            None => {
                let (directory, outbox) = (self.config.directory.clone(), self.outbox.clone());
                let mut process = Process::launch(&self.launcher, directory, outbox)?;
                let configure = Command::Configure(Box::new(self.config.clone()));
                let Answer::Done { port } = process.ask(&configure).await? else {
                    return Err(HostError::Ended);
                };
                self.config.listen.set_port(port);
                self.config.expected = Expected::Store;
                self.status.send_replace(Status { port, process_id: process.child.id() });
                process
            }
        };
        Ok(self.process.insert(process))
    }

    async fn stop(&mut self) {
        let Some(Process { mut child, commands, .. }) = self.process.take() else { return };
        self.status.send_modify(|status| status.process_id = None);
        drop(commands);
        if timeout(EXIT_PATIENCE, child.wait()).await.is_err() {
            // It fails only if the process has exited after all.
            let _ = child.kill().await;
        }
    }
}

struct Process {
    child: Child,
    directory: PathBuf,
    commands: ChildStdin,
    events: Lines<BufReader<ChildStdout>>,
    outbox: Outbox,
}

impl Process {
    fn launch(launcher: &Launcher, directory: PathBuf, outbox: Outbox) -> Result<Self, HostError> {
        let mut command = tokio::process::Command::new(&launcher.program);
        command.args(&launcher.arguments).stdin(Stdio::piped()).stdout(Stdio::piped());
        // Ctrl-C in a terminal is for the parent, which would otherwise restart what it stops.
        #[cfg(unix)]
        command.process_group(0);
        let mut child = command.kill_on_drop(true).spawn().map_err(HostError::Launch)?;
        let commands = child.stdin.take().expect("standard input is piped");
        let events = BufReader::new(child.stdout.take().expect("standard output is piped")).lines();
        Ok(Self { child, directory, commands, events, outbox })
    }

    async fn ask(&mut self, command: &Command) -> Result<Answer, HostError> {
        let mut line =
            serde_json::to_vec(command).map_err(|error| HostError::Refused(error.to_string()))?;
        line.push(b'\n');
        self.commands.write_all(&line).await.map_err(|_| HostError::Ended)?;
        self.next_answer().await
    }

    /// Passes reports on until the process answers or ends. It may be cancelled.
    async fn next_answer(&mut self) -> Result<Answer, HostError> {
        while let Ok(Some(line)) = self.events.next_line().await {
            match serde_json::from_str(&line).map_err(|_| HostError::Ended)? {
                Event::Answer(Ok(answer)) => return Ok(answer),
                Event::Answer(Err(Failure::Refused(why))) => return Err(HostError::Refused(why)),
                Event::Answer(Err(Failure::StoreMissing)) => {
                    return Err(HostError::StoreMissing(self.directory.clone()));
                }
                Event::Report(report) => drop(self.outbox.reports.try_send(report)),
                Event::RuleRequest(request) => drop(self.outbox.rule_requests.try_send(*request)),
            }
        }
        Err(HostError::Ended)
    }
}
