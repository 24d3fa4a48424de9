//! Starting a namespace, and reading what it reports.

use std::time::Duration;

use autobus_broker::{
    AccessKey, Budget, Config, Host, Launcher, Metric, QueueConfig, Report, Rights, load,
};
use tempfile::TempDir;
use tokio::sync::mpsc::Receiver;

pub(crate) const PROGRAM: &str = env!("CARGO_BIN_EXE_broker");
pub(crate) const SECRET: &str = "c2VjcmV0IGZvciB0ZXN0cw==";
/// Long enough for anything on a loaded machine. No test waits this long when it passes.
pub(crate) const PATIENCE: Duration = Duration::from_secs(60);

pub(crate) fn units(count: u32) -> Budget {
    Budget { cores: f64::from(count) / 16.0, memory_bytes: u64::from(count) * (128 << 20) }
}

pub(crate) fn key(name: &str, send: bool, listen: bool) -> AccessKey {
    AccessKey {
        name: name.into(),
        queue: None,
        primary: SECRET.into(),
        secondary: "c2Vjb25kYXJ5".into(),
        rights: Rights { send, listen, manage: false },
    }
}

pub(crate) fn config(directory: &TempDir, queues: Vec<QueueConfig>) -> Config {
    Config {
        directory: directory.path().join("store"),
        expected: autobus_broker::Expected::Anything,
        listen: ([127, 0, 0, 1], 0).into(),
        tls: None,
        relay: None,
        budget: units(16),
        queues,
        topics: Vec::new(),
        keys: vec![key("root", true, true)],
    }
}

pub(crate) fn launcher() -> Launcher {
    Launcher { program: PROGRAM.into(), arguments: Vec::new() }
}

pub(crate) struct Namespace {
    pub(crate) host: Host,
    pub(crate) config: Config,
    reports: Receiver<Report>,
    _directory: TempDir,
}

impl Namespace {
    pub(crate) async fn start(queues: Vec<QueueConfig>) -> Self {
        Self::start_with(launcher(), |config| config.queues = queues).await
    }

    pub(crate) async fn start_with(launcher: Launcher, adjust: impl FnOnce(&mut Config)) -> Self {
        // The system's temporary folder may be in memory, where a sync costs nothing.
        let directory = TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let mut config = config(&directory, Vec::new());
        adjust(&mut config);
        let (host, reports) = Host::start(launcher, config.clone()).await.unwrap();
        Self { host, config, reports, _directory: directory }
    }

    pub(crate) async fn resize(&self, count: u32) {
        self.host.configure(Config { budget: units(count), ..self.config.clone() }).await.unwrap();
    }

    pub(crate) fn connection_string(&self) -> String {
        format!(
            "Endpoint=sb://127.0.0.1:{};SharedAccessKeyName=root;SharedAccessKey={SECRET};UseDevelopmentEmulator=true",
            self.host.port(),
        )
    }

    pub(crate) fn plan(&self, queue: &str, rate: Option<u32>, duration: Duration) -> load::Plan {
        let connection_string = self.connection_string();
        load::Plan { connection_string, queue: queue.into(), rate, duration, message_bytes: 1024 }
    }

    /// Reads reports, oldest first, until one satisfies `condition`.
    pub(crate) async fn report_where(
        &mut self,
        mut condition: impl FnMut(&Report) -> bool,
    ) -> Report {
        let search = async {
            loop {
                let report = self.reports.recv().await.expect("the host is running");
                if condition(&report) {
                    return report;
                }
            }
        };
        tokio::time::timeout(PATIENCE, search).await.expect("no report met the condition")
    }
}

/// Ends a process that a test started, as a crash would.
pub(crate) fn kill(process: u32) {
    assert!(
        std::process::Command::new("kill")
            .args(["-9", &process.to_string()])
            .status()
            .unwrap()
            .success()
    );
}

/// A metric of one queue, or of the namespace.
pub(crate) fn value(report: &Report, metric: Metric, entity: Option<&str>) -> f64 {
    let is_it = |sample: &&autobus_broker::Sample| {
        sample.metric == metric && sample.entity.as_deref() == entity
    };
    report.samples.iter().find(is_it).map_or(0.0, |sample| sample.value)
}
