//! The namespace's process: its pipes to the host, its sockets, its clock and its budget.

mod budget;
mod relay;
mod server;
mod sockets;
mod stream;
mod websocket;

use std::io::{self, BufRead, Write};
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread;

use mio::{Poll, Token, Waker};

use crate::pipe::{Command, Event};
use server::Server;

const WAKER: Token = Token(usize::MAX - 1);
/// Events that wait for the host to read them. Past this, reports are dropped.
const EVENT_BACKLOG: usize = 16;

/// Serves one namespace for the [`Host`](crate::Host) on standard input and output, until
/// standard input closes.
pub fn run_process() -> ExitCode {
    budget::keep_free_memory();
    let (events, writer) = write_events();
    let outcome = serve(events);
    // A writer that panicked has said why.
    let _ = writer.join();
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("a local namespace has stopped: {error}");
            ExitCode::FAILURE
        }
    }
}

fn serve(events: SyncSender<Event>) -> io::Result<()> {
    let poll = Poll::new()?;
    let waker = Arc::new(Waker::new(poll.registry(), WAKER)?);
    let commands = read_commands(waker.clone());
    let Ok(Command::Configure(config)) = commands.recv() else {
        return Err(io::Error::other("it is started by `autobus serve`, and got no configuration"));
    };
    match Server::start(&config, poll) {
        Ok(server) => server.run(config, &commands, &events),
        Err(failure) => events.send(Event::Answer(Err(failure))).map_err(io::Error::other),
    }
}

/// The channel closes when standard input does, which is also what happens if the host is killed.
fn read_commands(waker: Arc<Waker>) -> Receiver<Command> {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let lines = io::stdin().lock().lines().map_while(Result::ok);
        // If waking fails, the server still looks at its next tick.
        for command in lines.map_while(|line| serde_json::from_str(&line).ok()) {
            let _ = sender.send(command).map(|()| waker.wake());
        }
        drop(sender);
        let _ = waker.wake();
    });
    receiver
}

/// A thread of its own, so that a host which has stopped reading does not stall the clients.
fn write_events() -> (SyncSender<Event>, thread::JoinHandle<io::Result<()>>) {
    let (sender, receiver) = mpsc::sync_channel::<Event>(EVENT_BACKLOG);
    let writer = thread::spawn(move || {
        receiver.iter().try_for_each(|event| {
            let mut line = serde_json::to_vec(&event)?;
            line.push(b'\n');
            io::stdout().write_all(&line)
        })
    });
    (sender, writer)
}
