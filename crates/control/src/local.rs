//! A local namespace as a target: a child process, its configuration and its reports.

use std::path::PathBuf;
use std::sync::Arc;

use autobus_broker::{Budget, Config, Host, Report};
use autobus_engine::{Ladder, Point, Sampling, Units};
use jiff::SignedDuration;
use tokio::sync::mpsc;

use crate::metrics::{Recorder, Step};
use crate::pilot::{Activity, Load, Namespace, Observation, Readings, Receipt, Request, Wanted};
use crate::resources::{self, Hosting};
use crate::store::Target;
use crate::{Control, StoreError};
use autobus_azure::{Failure, FailureKind};

/// A report that is at most this late moves the window back; a later one is missing data.
const LATE_SECS: i64 = 5;

pub(crate) struct LocalNamespace {
    control: Control,
    target: Target,
    recorder: Arc<Recorder>,
    running: Option<(Host, mpsc::Receiver<Report>)>,
    /// What is in force, and the revision of the target that it was read for.
    hosting: Option<(Hosting, i64)>,
    /// Why what is stored is not in force.
    problem: Option<Failure>,
    /// The process that was last seen running it.
    process_id: Option<u32>,
    /// The second at which the newest report ended.
    reported_until: Option<i64>,
    /// The minute up to which the forecast has been fed.
    fed_until: i64,
}

/// Where a namespace keeps its messages.
pub(crate) fn directory(control: &Control, target: &Target) -> PathBuf {
    let name = format!("{}-{:016x}", target.id.name().to_lowercase(), target.uid.0);
    control.options().data.join("namespaces").join(name)
}

impl LocalNamespace {
    pub(crate) fn new(control: Control, target: Target, recorder: Arc<Recorder>) -> Self {
        Self {
            control,
            target,
            recorder,
            running: None,
            hosting: None,
            problem: None,
            process_id: None,
            reported_until: None,
            fed_until: 0,
        }
    }

    /// Starts the process, or reconfigures it, unless this revision is in force already.
    pub(crate) async fn follow(&mut self, target: &Target) {
        let in_force = self.hosting.as_ref().map(|(_, revision)| *revision);
        if in_force != Some(target.revision) || self.problem.is_some() {
            self.target.revision = target.revision;
            self.problem = self.configure().await.err();
        }
    }

    pub(crate) async fn next_report(&mut self) -> Option<Report> {
        self.running.as_mut()?.1.recv().await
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
        self.reported_until = Some(report.second + 1);
        let units = Units(self.hosting.as_ref().map_or(1, |(hosting, _)| hosting.units));
        let mut load = Load::default();
        for sample in &report.samples {
            let point = Point::single(report.second, sample.value, units);
            let (name, entity) = (sample.metric.name(), sample.entity.clone().unwrap_or_default());
            load.take(name, sample.value);
            self.recorder.record(name, entity, &[point]).await;
        }
        load
    }

    pub(crate) async fn stop(self) {
        if let Some((host, _)) = self.running {
            host.stop().await;
        }
    }

    /// Puts what is stored in force.
    async fn configure(&mut self) -> Result<(), Failure> {
        let failed =
            |error| Failure::caused_by(FailureKind::Transient, "the namespace's process", &error);
        let store = &self.control.store;
        let hosting = resources::hosting(store, &self.target.id).await.map_err(unavailable)?;
        let hosting = hosting.ok_or_else(|| unavailable("the namespace has been deleted"))?;
        let broker = &self.control.options().broker;
        let config = Config {
            directory: directory(&self.control, &self.target),
            listen: (broker.host, self.target.port).into(),
            tls: broker.tls.clone(),
            budget: Budget {
                cores: broker.unit_cores * f64::from(hosting.units),
                memory_bytes: broker.unit_memory_bytes * u64::from(hosting.units),
            },
            queues: hosting.queues.clone(),
            keys: hosting.keys.clone(),
        };

        let (host, _) = match &mut self.running {
            Some(running) => {
                running.0.configure(config).await.map_err(failed)?;
                running
            }
            idle => {
                idle.insert(Host::start(broker.launcher.clone(), config).await.map_err(failed)?)
            }
        };
        if self.target.port != host.port() {
            store.set_port(self.target.uid, host.port()).await?;
            self.target.port = host.port();
        }
        let known: Vec<_> = match &self.hosting {
            Some((before, _)) => before.queues.iter().map(|queue| &queue.id).collect(),
            None => self.target.orders.deleted_queues.iter().collect(),
        };
        for id in known.into_iter().filter(|&id| hosting.queues.iter().all(|it| it.id != *id)) {
            host.delete_queue(id).await.map_err(failed)?;
        }
        self.hosting = Some((hosting, self.target.revision));
        Ok(())
    }

    /// The points for one rule's metric, by the second where its grain needs that.
    async fn points(&self, wanted: &Wanted<'_>, end: i64) -> Result<Vec<Point>, StoreError> {
        let by_second = wanted.grain_secs % 60 != 0 || wanted.window_secs <= 15 * 60;
        let step = if by_second { Step::Second } else { Step::Minute };
        let queues = self.hosting.as_ref().map_or(&[][..], |(hosting, _)| &hosting.queues);
        self.recorder.selected(wanted.metric, queues, step, end - wanted.window_secs..end).await
    }
}

impl Namespace for LocalNamespace {
    async fn observe(&mut self, _fresh: bool) -> Result<Observation, Failure> {
        match (&self.problem, &self.hosting) {
            (None, Some((hosting, _))) => Ok(Observation {
                units: Units(hosting.units),
                ladder: Ladder::ServiceBus { partitions: hosting.partitions as u8 },
                activity: Activity::AtRest,
                region: "Local".to_owned(),
                updated: None,
            }),
            (problem, _) => {
                Err(problem.clone().unwrap_or_else(|| unavailable("it has not started")))
            }
        }
    }

    async fn floor(&mut self, _fresh: bool) -> Result<Units, Failure> {
        Ok(crate::pilot::floor_for(
            self.hosting.as_ref().map_or(0, |(hosting, _)| hosting.queues.len()),
        ))
    }

    async fn measure(&mut self, request: Request<'_>) -> Readings {
        let now = request.now.as_second();
        let late = self
            .reported_until
            .map(|until| now - until)
            .filter(|late| (0..=LATE_SECS).contains(late));
        let sampling =
            Sampling { lag: SignedDuration::from_secs(late.unwrap_or(0)), ..Sampling::LOCAL };
        let end = sampling.horizon(request.now);

        let mut readings = Readings::new(sampling, SignedDuration::ZERO);
        for wanted in request.metrics() {
            match self.points(&wanted, end).await {
                Ok(points) => _ = readings.points.insert(wanted.metric.clone(), points),
                Err(error) => readings.failure = Some(error.into()),
            }
        }
        match request.minutes_from {
            Some(from) if self.fed_until != end / 60 => {
                match self.recorder.minutes(from..end).await {
                    Ok(minutes) => (readings.minutes, self.fed_until) = (minutes, end / 60),
                    Err(error) => readings.failure = Some(error.into()),
                }
            }
            Some(_) => {}
            None => self.fed_until = 0,
        }
        readings
    }

    async fn resize(&mut self, units: Units) -> Result<Receipt, Failure> {
        let mut edit = self.control.store.edit().await?;
        if edit.target(&self.target.id).await?.is_none_or(|t| t.revision != self.target.revision) {
            return Err(Failure::new(FailureKind::Busy, "the namespace was being edited"));
        }
        resources::set_units(&mut edit, &self.target.id, units.0).await.map_err(unavailable)?;
        edit.commit().await?;
        self.problem = self.configure().await.err();
        Ok(Receipt::Begun)
    }
}

fn unavailable(problem: impl ToString) -> Failure {
    Failure::new(FailureKind::Transient, problem)
}
