//! The real namespace of a rehearsal, and the client that loads it.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail};
use autobus_advisor::backtest::{Cue, Measured};
use autobus_broker::load::{self, Dial, Plan};
use autobus_broker::{
    AccessKey, Budget, Config, Expected, Host, Metric, QueueConfig, Report, Rights,
};
use autobus_engine::{Load, Units};
use tokio::sync::mpsc::Receiver;
use tokio::task::JoinHandle;
use tokio::time::timeout;

use super::calibration::{Calibration, Trial};
use crate::commands::serve::launcher;

const QUEUE: &str = "rehearsal";
const MESSAGE_BYTES: usize = 256;
/// A namespace reports each second, so one that is silent for this long is stuck.
const SILENCE: Duration = Duration::from_secs(30);

const TRIAL_SECONDS: u32 = 2;
/// One message in each of the client's bursts. Up to here each costs a commit, and beyond it less.
const FIRST_TRIAL_RATE: f64 = 20.0;
/// Each trial's rate is between these multiples of the one before.
const TRIAL_STEP: (f64, f64) = (1.5, 4.0);
const MOST_TRIALS: usize = 12;
/// Trials run on twice the largest size, so that none is held back.
const TRIAL_UNITS: Units = Units(32);

/// A running namespace with a client.
pub(super) struct Stage {
    host: Host,
    config: Config,
    unit: Budget,
    units: Units,
    reports: Receiver<Report>,
    dial: Arc<Dial>,
    client: JoinHandle<Result<load::Outcome, load::Error>>,
    /// The messages that have gone through it.
    pub(super) messages: u64,
}

/// What some seconds at one rate came to.
struct Spell {
    measured: Measured,
    served: Trial,
}

/// Turns the minutes of a history into seconds on a [`Stage`].
pub(super) struct Player {
    pub(super) stage: Stage,
    pub(super) calibration: Calibration,
    seconds_per_minute: u32,
    /// With a backlog, the messages a second that the last minute left over.
    left_over: Option<f64>,
}

impl Stage {
    /// Starts a namespace that stores in `folder`, and gets `unit` for each messaging unit.
    pub(super) async fn start(folder: &Path, unit: Budget) -> anyhow::Result<Self> {
        let secret = uuid::Uuid::new_v4().simple().to_string();
        let key = AccessKey {
            name: QUEUE.to_owned(),
            queue: None,
            primary: secret.clone(),
            secondary: secret.clone(),
            rights: Rights { send: true, listen: true, manage: false },
        };
        let config = Config {
            directory: folder.join("messages"),
            expected: Expected::Anything,
            listen: ([127, 0, 0, 1], 0).into(),
            tls: None,
            relay: None,
            budget: times(unit, TRIAL_UNITS),
            queues: vec![QueueConfig::new(QUEUE)],
            topics: Vec::new(),
            keys: vec![key],
        };
        let (host, reports) = Host::start(launcher()?, config.clone()).await?;
        let plan = Plan {
            connection_string: format!(
                "Endpoint=sb://127.0.0.1:{};SharedAccessKeyName={QUEUE};SharedAccessKey={secret};\
                 UseDevelopmentEmulator=true",
                host.port()
            ),
            queue: QUEUE.to_owned(),
            rate: None,
            duration: Duration::MAX,
            message_bytes: MESSAGE_BYTES,
        };
        let dial = Arc::new(Dial::default());
        let client = tokio::spawn(load::follow(plan, Arc::clone(&dial)));
        Ok(Self { host, config, unit, units: TRIAL_UNITS, reports, dial, client, messages: 0 })
    }

    pub(super) async fn stop(self) {
        self.client.abort();
        self.host.stop().await;
    }

    /// Tries rising rates, until one takes `peak` units or the machine can send no faster.
    async fn calibrate(&mut self, peak: f64) -> anyhow::Result<Calibration> {
        // The first report covers the start of the process.
        self.run(0.0, 1).await?;
        let mut calibration = Calibration::new(self.run(0.0, TRIAL_SECONDS).await?.served.demand);
        let mut rate = FIRST_TRIAL_RATE;
        for _ in 0..MOST_TRIALS {
            let Spell { measured, served } = self.run(rate, TRIAL_SECONDS).await?;
            calibration.add(served);
            if served.demand >= peak.max(1.0) || measured.unsent_share > 0.5 {
                break;
            }
            rate *= (peak / served.demand.max(f64::EPSILON)).clamp(TRIAL_STEP.0, TRIAL_STEP.1);
        }
        self.run(0.0, 1).await?;
        Ok(calibration)
    }

    async fn resize(&mut self, units: Units) -> anyhow::Result<()> {
        if std::mem::replace(&mut self.units, units) != units {
            self.config.budget = times(self.unit, units);
            self.host.configure(self.config.clone()).await?;
        }
        Ok(())
    }

    /// Sends at `rate` until the namespace has reported on so many more seconds.
    async fn run(&mut self, rate: f64, seconds: u32) -> anyhow::Result<Spell> {
        // A report that is waiting already is of an earlier rate.
        while self.reports.try_recv().is_ok() {}
        self.dial.set(rate);
        let mut reports = Vec::new();
        for _ in 0..seconds {
            reports.push(self.next_report().await?);
        }
        let total = |metric: Metric| {
            let samples = reports.iter().flat_map(|report| &report.samples);
            let own = samples.filter(|sample| sample.metric == metric && sample.entity.is_none());
            own.map(|sample| sample.value).sum::<f64>()
        };
        let (tally, seconds) = (self.dial.take_tally(), f64::from(seconds));
        let completed = total(Metric::CompleteMessage);
        self.messages += completed as u64;
        let cpu = total(Metric::NamespaceCpuUsage) / seconds;
        let requests = total(Metric::IncomingRequests).max(1.0);
        Ok(Spell {
            measured: Measured {
                cpu,
                throttled_share: total(Metric::ThrottledRequests) / requests,
                unsent_share: tally.unsent as f64 / (tally.sent + tally.unsent).max(1) as f64,
            },
            served: Trial {
                rate: completed / seconds,
                demand: cpu / 100.0 * f64::from(self.units),
            },
        })
    }

    async fn next_report(&mut self) -> anyhow::Result<Report> {
        tokio::select! {
            report = timeout(SILENCE, self.reports.recv()) => {
                report.ok().flatten().context("the namespace has stopped reporting")
            }
            ended = &mut self.client => {
                ended?.context("the load failed")?;
                bail!("the load ended early")
            }
        }
    }
}

impl Player {
    /// Finds the rates for demands up to `peak` units.
    pub(super) async fn new(
        mut stage: Stage,
        peak: f64,
        seconds_per_minute: u32,
        has_backlog: bool,
    ) -> anyhow::Result<Self> {
        let calibration = stage.calibrate(peak).await?;
        Ok(Self { stage, calibration, seconds_per_minute, left_over: has_backlog.then_some(0.0) })
    }

    pub(super) async fn play(&mut self, cue: Cue) -> anyhow::Result<Measured> {
        self.stage.resize(cue.units).await?;
        let rate = self.calibration.rate(cue.demand) + self.left_over.unwrap_or(0.0);
        let Spell { measured, served } = self.stage.run(rate, self.seconds_per_minute).await?;
        if let Some(left_over) = &mut self.left_over {
            *left_over = rate * measured.unsent_share;
        }
        if measured.cpu < Load::SATURATED && measured.unsent_share == 0.0 {
            self.calibration.adjust(served);
        }
        Ok(measured)
    }
}

fn times(unit: Budget, units: Units) -> Budget {
    let memory_bytes = unit.memory_bytes * u64::from(units.0);
    Budget { cores: unit.cores * f64::from(units), memory_bytes }
}
