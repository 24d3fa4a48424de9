//! A local namespace as a target: a child process, its configuration and its reports.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use autobus_azure::{Activity, Failure, FailureKind, Observation, Receipt, floor_for};
use autobus_broker::{
    Budget, Config, Damage, Expected, Host, HostError, Inspector, Relay, Report, RuleRefusal,
    RuleRequest, Sample, Ticket,
};
use autobus_engine::{Point, Sampling, Signal, Units};
use jiff::SignedDuration;
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout};

use crate::folder;
use crate::metrics::{Levels, Recorder, whole_minutes};
use crate::model::{Load, Method, SeriesKey, Step, Target};
use crate::options::Options;
use crate::reconciler::{MetricWindow, MetricsWanted, Namespace, Readings};
use crate::registry::{self, Hosting};
use crate::store::{Store, StoreError};

/// A report that is at most this late moves the window back; a later one is missing data.
const LATE_SECS: i64 = 5;
/// A running process that is silent for this long is frozen.
const FROZEN_AFTER: Duration = Duration::from_secs(30);
const FROZEN: &str = "its process is frozen";
/// Forgetting deleted entities is an edit, so it waits until there are this many.
const FORGET_DELETED_AT: usize = 100;

pub(crate) struct LocalNamespace {
    store: Store,
    options: Arc<Options>,
    target: Target,
    recorder: Arc<Recorder>,
    levels: Levels,
    /// When its process last reported, or answered.
    heard: Instant,
    running: Option<(Host, mpsc::Receiver<Report>)>,
    /// What is in force, and the revision of the target that it was read for.
    hosting: Option<(Hosting, i64)>,
    /// Why what is stored is not in force.
    problem: Option<Failure>,
    /// What its folder should hold if it has run before, and the folder if it does not.
    expected: Expected,
    missing_folder: Option<PathBuf>,
    /// The process that was last seen running it.
    process_id: Option<u32>,
    /// The second at which the newest report ended.
    reported_until: Option<i64>,
    /// The minute up to which the forecast has been fed.
    fed_until: i64,
}

/// What a namespace's process says unasked.
pub(crate) enum Heard {
    Report(Report),
    RuleRequest(RuleRequest),
}

/// Where a namespace keeps its messages.
pub(crate) fn messages_folder(options: &Options, target: &Target) -> PathBuf {
    folder::namespaces(&options.data).join(target.folder_name())
}

impl LocalNamespace {
    pub(crate) fn new(
        store: Store,
        options: Arc<Options>,
        target: Target,
        recorder: Arc<Recorder>,
    ) -> Self {
        Self {
            store,
            options,
            target,
            recorder,
            levels: Levels::default(),
            heard: Instant::now(),
            running: None,
            hosting: None,
            problem: None,
            expected: Expected::Store,
            missing_folder: None,
            process_id: None,
            reported_until: None,
            fed_until: 0,
        }
    }

    /// Starts the process, or reconfigures it, unless this revision is in force already.
    pub(crate) async fn follow(&mut self, target: &Target, expected: Expected) {
        let in_force = self.hosting.as_ref().map(|(_, revision)| *revision);
        if in_force != Some(target.revision) || self.problem.is_some() || !self.is_running() {
            (self.target.revision, self.expected) = (target.revision, expected);
            self.target.orders.clone_from(&target.orders);
            self.problem = self.configure().await.err();
            self.expected = Expected::Store;
        }
    }

    pub(crate) fn is_running(&self) -> bool {
        self.running.as_ref().is_some_and(|(host, _)| host.process_id().is_some())
    }

    /// The folder of its messages, if it has refused to start because that is missing.
    pub(crate) fn missing_folder(&self) -> Option<&Path> {
        self.missing_folder.as_deref()
    }

    pub(crate) fn inspector(&self) -> Option<Inspector> {
        self.running.as_ref().map(|(host, _)| host.inspector())
    }

    /// Tells the process that damage is on record. If that fails, it is reported again.
    pub(crate) async fn acknowledge(&self, recorded: &[Damage]) {
        let Some((host, _)) = &self.running else { return };
        for damage in recorded {
            let _ = timeout(FROZEN_AFTER, host.acknowledge(damage.id)).await;
        }
    }

    /// Waits for its process to say something. It may be cancelled.
    pub(crate) async fn listen(&mut self) -> Option<Heard> {
        let (host, reports) = self.running.as_mut()?;
        tokio::select! {
            report = reports.recv() => report.map(Heard::Report),
            request = host.next_rule_request() => request.map(Heard::RuleRequest),
        }
    }

    /// Tells a client what came of its request, once the rules as they are now stored are in force.
    pub(crate) async fn answer(&mut self, ticket: Ticket, outcome: Result<(), RuleRefusal>) {
        if outcome.is_ok() {
            self.problem = self.configure().await.err();
        }
        if let (Some((host, _)), None) = (&self.running, &self.problem) {
            // Otherwise the client times out.
            let _ = timeout(FROZEN_AFTER, host.answer(ticket, outcome)).await;
        }
    }

    pub(crate) fn has_reported(&self) -> bool {
        self.reported_until.is_some()
    }

    /// Whether another process runs it than when this was last asked.
    pub(crate) fn has_restarted(&mut self) -> bool {
        let running = self.running.as_ref().and_then(|(host, _)| host.process_id());
        running.is_some_and(|id| self.process_id.replace(id).is_some_and(|before| before != id))
    }

    /// Keeps a second's samples, and returns the load that they show.
    pub(crate) async fn record(&mut self, report: &Report) -> Load {
        let second = report.second;
        let units =
            self.hosting.as_ref().map_or(Units(1), |(hosting, _)| hosting.namespace.units());
        let mut unsaved = self.recorder.unsaved().await;
        if self.reported_until.replace(second + 1).is_none() {
            unsaved.restarted = Some(second);
        }
        self.heard = Instant::now();

        let (mut load, mut levels) = (Load::default(), Vec::new());
        for Sample { metric, entity, value } in &report.samples {
            let key =
                SeriesKey { metric: metric.name(), entity: entity.clone().unwrap_or_default() };
            load.take(key.metric, *value);
            if entity.is_some() && !metric.counts_events() {
                levels.push((key, *value));
            } else {
                unsaved.add(key, &[Point::single(second, *value, units)]);
            }
        }
        let key = SeriesKey { metric: Signal::WorkingMemory.name(), entity: String::new() };
        unsaved.add(key, &[Point::single(second, report.held_memory_percent, units)]);
        self.levels.record(second, units, levels, &mut unsaved);
        load
    }

    pub(crate) async fn stop(self) {
        if let Some((host, _)) = self.running {
            host.stop().await;
        }
    }

    /// Puts what is stored in force.
    async fn configure(&mut self) -> Result<(), Failure> {
        self.missing_folder = None;
        let mut failed = |error| {
            if let HostError::StoreMissing(folder) = &error {
                self.missing_folder = Some(folder.clone());
            }
            Failure::caused_by(FailureKind::Transient, "the namespace's process", &error)
        };
        let store = &self.store;
        let (broker, id) = (&self.options.broker, &self.target.id);
        let hosting = registry::hosting(store, broker, id).await.map_err(unavailable)?;
        let hosting = hosting.ok_or_else(|| unavailable("the namespace has been deleted"))?;
        let port = broker.emulator_in(id).map(|it| it.port).filter(|&port| port != 0);
        let units = hosting.namespace.units();
        let config = Config {
            directory: messages_folder(&self.options, &self.target),
            expected: if self.target.port == 0 { Expected::Anything } else { self.expected },
            listen: (broker.host, port.unwrap_or(self.target.port)).into(),
            tls: broker.tls_of(id).cloned(),
            relay: broker.administration.map(|address| Relay { address, greeting: id.to_string() }),
            budget: Budget {
                cores: broker.unit_cores * f64::from(units.0),
                memory_bytes: broker.unit_memory_bytes * u64::from(units.0),
            },
            queues: hosting.queues.clone(),
            topics: hosting.topics.clone(),
            keys: hosting.keys.clone(),
        };

        let (host, _) = match &mut self.running {
            Some(running) => {
                let answer = timeout(FROZEN_AFTER, running.0.configure(config)).await;
                answer.map_err(|_| unavailable(FROZEN))?.map_err(&mut failed)?;
                running
            }
            idle => idle
                .insert(Host::start(broker.launcher.clone(), config).await.map_err(&mut failed)?),
        };
        if self.target.port != host.port() {
            store.set_port(self.target.uid, host.port()).await?;
            self.target.port = host.port();
        }
        let deleted = &self.target.orders.deleted_queues;
        if !deleted.is_empty() {
            host.delete(deleted.clone()).await.map_err(&mut failed)?;
        }
        if deleted.len() >= FORGET_DELETED_AT {
            self.forget_deleted().await?;
        }
        self.heard = Instant::now();
        self.hosting = Some((hosting, self.target.revision));
        Ok(())
    }

    /// Takes the entities whose messages have just been dropped off the list of those to drop.
    async fn forget_deleted(&mut self) -> Result<(), StoreError> {
        let done: HashSet<_> = self.target.orders.deleted_queues.drain(..).collect();
        let mut edit = self.store.edit(None).await?;
        let Some(mut target) = edit.target(&self.target.id).await? else { return Ok(()) };
        target.orders.deleted_queues.retain(|id| !done.contains(id));
        edit.put_target(&target).await?;
        edit.commit().await
    }

    /// The points for one rule's metric, by the second where its grain needs that.
    async fn points(&self, wanted: &MetricWindow<'_>, end: i64) -> Result<Vec<Point>, StoreError> {
        let by_second = wanted.grain_secs % 60 != 0 || wanted.window_secs <= 15 * 60;
        let step = if by_second { Step::Second } else { Step::Minute };
        let names = self.hosting.as_ref().map(|(hosting, _)| hosting.names()).unwrap_or_default();
        self.recorder.selected(wanted.metric, &names, step, end - wanted.window_secs..end).await
    }
}

impl Namespace for LocalNamespace {
    async fn observe(&mut self, _fresh: bool) -> Result<Observation, Failure> {
        match (&self.problem, &self.hosting) {
            (None, Some(_)) if self.heard.elapsed() > FROZEN_AFTER => Err(unavailable(FROZEN)),
            (None, Some((hosting, _))) => Ok(Observation {
                units: hosting.namespace.units(),
                ladder: hosting.namespace.ladder(),
                activity: Activity::AtRest,
                region: "Local".to_owned(),
                regions: 1,
                updated: None,
            }),
            (problem, _) => {
                Err(problem.clone().unwrap_or_else(|| unavailable("it has not started")))
            }
        }
    }

    async fn floor(&mut self, _fresh: bool) -> Result<Units, Failure> {
        Ok(floor_for(self.hosting.as_ref().map_or(0, |(hosting, _)| hosting.names().len())))
    }

    async fn measure(&mut self, request: MetricsWanted<'_>) -> Readings {
        let now = request.now.as_second();
        let late = self
            .reported_until
            .map(|until| now - until)
            .filter(|late| (0..=LATE_SECS).contains(late));
        let sampling =
            Sampling { lag: SignedDuration::from_secs(late.unwrap_or(0)), ..Sampling::LOCAL };
        let end = sampling.horizon(request.now);

        let mut readings = Readings::new(sampling, SignedDuration::ZERO);
        for wanted in request.windows() {
            match self.points(&wanted, end).await {
                Ok(points) => _ = readings.points.insert(wanted.metric.clone(), points),
                Err(error) => readings.failure = Some(error.into()),
            }
        }
        let hour = end - request.signal_secs()..end;
        let (step, hour) = match request.beat_secs {
            60 => (Step::Minute, whole_minutes(hour)),
            _ => (Step::Second, hour),
        };
        // It knows how much of its memory is cache, so its count of messages is not needed.
        for signal in Signal::ALL.into_iter().filter(|&signal| signal != Signal::Stored) {
            match self.recorder.whole(signal.name(), step, hour.clone()).await {
                Ok(points) => readings.signals[signal as usize] = points,
                Err(error) => readings.failure = Some(error.into()),
            }
        }
        match request.minutes_from {
            Some(from) if self.fed_until != end / 60 => {
                match self.recorder.loads(from..end).await {
                    Ok(minutes) => (readings.minutes, self.fed_until) = (minutes, end / 60),
                    Err(error) => readings.failure = Some(error.into()),
                }
            }
            Some(_) => {}
            None => self.fed_until = 0,
        }
        readings
    }

    async fn resize(&mut self, units: Units, _: Method) -> Result<Receipt, Failure> {
        let mut edit = self.store.edit(None).await?;
        if edit.target(&self.target.id).await?.is_none_or(|t| t.revision != self.target.revision) {
            return Err(Failure::new(FailureKind::Busy, "the namespace was being edited"));
        }
        registry::set_units(&mut edit, &self.target.id, units).await.map_err(unavailable)?;
        edit.commit().await?;
        self.problem = self.configure().await.err();
        Ok(Receipt::Begun)
    }
}

fn unavailable(problem: impl ToString) -> Failure {
    Failure::new(FailureKind::Transient, problem)
}
