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

use crate::pipe::{Command, Event};
use crate::{Config, Report};

/// Reports that wait to be read. Later ones are dropped, so a slow reader stalls nothing.
const REPORT_BACKLOG: usize = 300;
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
    /// The process ended before it answered.
    #[error("the namespace's process ended unexpectedly")]
    Ended,
}

/// A running namespace. Its process is restarted if it dies, and ends when this is dropped.
#[derive(Debug)]
pub struct Host {
    requests: mpsc::Sender<Request>,
    status: watch::Receiver<Status>,
    supervisor: JoinHandle<()>,
}

type Request = (Command, oneshot::Sender<Result<(), HostError>>);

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
        let (requests, request_receiver) = mpsc::channel(1);
        let (status_sender, status) = watch::channel(Status::default());
        let mut supervisor =
            Supervisor { launcher, config, process: None, reports, status: status_sender };
        supervisor.running().await?;
        let supervisor = tokio::spawn(supervisor.run(request_receiver));
        Ok((Self { requests, status, supervisor }, report_receiver))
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
        self.request(Command::Configure(config)).await
    }

    /// Drops, for good, everything stored for the queue with this id. If there is nothing, nothing
    /// is written, so it is cheap to repeat.
    pub async fn delete_queue(&self, id: &str) -> Result<(), HostError> {
        self.request(Command::DeleteQueue { id: id.to_owned() }).await
    }

    /// Ends the process, and returns once it has let go of its port and directory.
    pub async fn stop(self) {
        drop(self.requests);
        // A supervisor that panicked has already killed its process, by dropping it.
        let _ = self.supervisor.await;
    }

    async fn request(&self, command: Command) -> Result<(), HostError> {
        let (answer, answered) = oneshot::channel();
        self.requests.send((command, answer)).await.map_err(|_| HostError::Ended)?;
        answered.await.map_err(|_| HostError::Ended)?
    }
}

struct Supervisor {
    launcher: Launcher,
    /// The latest configuration that a process accepted, with the port that it picked.
    config: Config,
    process: Option<Process>,
    reports: mpsc::Sender<Report>,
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

    async fn carry_out(&mut self, mut command: Command) -> Result<(), HostError> {
        let previous = self.config.clone();
        if let Command::Configure(config) = &mut command {
            if config.listen.port() == 0 {
                config.listen.set_port(previous.listen.port());
            }
            if (config.listen, &config.directory) != (previous.listen, &previous.directory) {
                self.stop().await;
            }
            self.config = config.clone();
        }
        // Commands are idempotent, so one that met a dying process is simply given to the next.
        let mut outcome = self.ask(&command).await;
        if matches!(outcome, Err(HostError::Ended)) {
            self.stop().await;
            outcome = self.ask(&command).await;
        }
        outcome.inspect_err(|_| self.config = previous)
    }

    async fn ask(&mut self, command: &Command) -> Result<(), HostError> {
        self.running().await?.ask(command).await.map(drop)
    }

    /// The process, started first if there is none.
    async fn running(&mut self) -> Result<&mut Process, HostError> {
        let process = match self.process.take() {
            Some(process) => process,
            None => {
                let mut process = Process::launch(&self.launcher, self.reports.clone())?;
                let port = process.ask(&Command::Configure(self.config.clone())).await?;
                self.config.listen.set_port(port);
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
    commands: ChildStdin,
    events: Lines<BufReader<ChildStdout>>,
    reports: mpsc::Sender<Report>,
}

impl Process {
    fn launch(launcher: &Launcher, reports: mpsc::Sender<Report>) -> Result<Self, HostError> {
        let mut command = tokio::process::Command::new(&launcher.program);
        command.args(&launcher.arguments).stdin(Stdio::piped()).stdout(Stdio::piped());
        // Ctrl-C in a terminal is for the parent, which would otherwise restart what it stops.
        #[cfg(unix)]
        command.process_group(0);
        let mut child = command.kill_on_drop(true).spawn().map_err(HostError::Launch)?;
        let commands = child.stdin.take().expect("standard input is piped");
        let events = BufReader::new(child.stdout.take().expect("standard output is piped")).lines();
        Ok(Self { child, commands, events, reports })
    }

    async fn ask(&mut self, command: &Command) -> Result<u16, HostError> {
        let mut line =
            serde_json::to_vec(command).map_err(|error| HostError::Refused(error.to_string()))?;
        line.push(b'\n');
        self.commands.write_all(&line).await.map_err(|_| HostError::Ended)?;
        self.next_answer().await
    }

    /// Passes reports on until the process answers or ends. It may be cancelled.
    async fn next_answer(&mut self) -> Result<u16, HostError> {
        while let Ok(Some(line)) = self.events.next_line().await {
            match serde_json::from_str(&line).map_err(|_| HostError::Ended)? {
                Event::Answer(answer) => return answer.map_err(HostError::Refused),
                Event::Report(report) => drop(self.reports.try_send(report)),
            }
        }
        Err(HostError::Ended)
    }
}
