//! Builds and runs `client.c`, which is the same client for every broker.

use std::os::unix::process::ExitStatusExt;
use std::sync::Once;

use tokio::process::Command;

use crate::support::{Namespace, SECRET};

const PROGRAM: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/proton-client");

#[derive(Clone, Copy)]
pub(crate) struct Load {
    pub(crate) pairs: u32,
    /// For each pair, as is `in_flight`.
    pub(crate) messages: u32,
    pub(crate) bytes: u32,
    pub(crate) in_flight: u32,
    pub(crate) sessions: bool,
}

impl Load {
    pub(crate) const STANDARD: Self =
        Self { pairs: 1, messages: 150_000, bytes: 1024, in_flight: 1000, sessions: false };
}

pub(crate) struct Client {
    pub(crate) port: u16,
    pub(crate) login: [&'static str; 2],
    pub(crate) address: String,
    /// Where the receivers of a fan-out attach.
    pub(crate) sources: Vec<String>,
}

impl Client {
    pub(crate) fn of(namespace: &Namespace, queue: &str) -> Self {
        Self {
            port: namespace.host.port(),
            login: ["root", SECRET],
            address: queue.into(),
            sources: Vec::new(),
        }
    }

    /// Runs it to `send`, to `receive` or to do `both`, and gives the messages a second. Each
    /// copy of a fan-out counts.
    pub(crate) async fn run(&self, direction: &str, load: Load) -> f64 {
        self.try_run(direction, load).await.expect("it does not stall")
    }

    /// `None` if it stalls.
    pub(crate) async fn try_run(&self, direction: &str, load: Load) -> Option<f64> {
        static BUILD: Once = Once::new();
        BUILD.call_once(build);
        let numbers = [load.pairs, load.messages, load.bytes, load.in_flight, load.sessions.into()];
        let output = Command::new(PROGRAM)
            .arg(self.port.to_string())
            .args(self.login)
            .args([&self.address, direction])
            .args(numbers.map(|number| number.to_string()))
            .args(&self.sources)
            .output()
            .await
            .unwrap();
        if output.status.signal() == Some(libc::SIGALRM) {
            return None;
        }
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "{} to {}: {said}", output.status, self.address);
        let seconds: f64 = String::from_utf8_lossy(&output.stdout).trim().parse().unwrap();
        Some(f64::from(load.pairs * load.messages) * self.sources.len().max(1) as f64 / seconds)
    }
}

fn build() {
    rlimit::increase_nofile_limit(1 << 16).unwrap();
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/namespace/client.c");
    let arguments = ["-O2", "-Wall", source, "-o", PROGRAM, "-lqpid-proton"];
    assert!(std::process::Command::new("cc").args(arguments).status().unwrap().success());
}
