//! A namespace on Azure as a target.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use autobus_arm::ResourceId;
use autobus_azure::{Azure, AzureOptions, Failure, FailureKind, Observation, Query, Receipt};
use autobus_azure::{fill_idle, floor_for};
use autobus_engine::{
    self as engine, CPU, DemandHistory, Lessons, Sampling, Signal, Units, series,
};
use jiff::{SignedDuration, Timestamp};
use tokio::time::{Instant, timeout};

use super::backfill::Backfill;
use crate::lease::Lease;
use crate::metrics::{Recorder, telling_counts};
use crate::model::{Load, Method, State, Uid};
use crate::reconciler::{MetricWindow, MetricsWanted, Namespace, Readings};
use crate::store::{Store, StoreError};

/// Minutes at least this recent are stored again, so that those which come late are still kept.
const RECENT_SECS: i64 = 10 * 60;
/// Every query goes back at least as far as the guards read. Azure has no grain under a minute.
const SIGNAL_SECS: i64 = 60 * Lessons::HOUR as i64;
/// How long a count of entities serves a target that is only watched.
const COUNT_GOOD_FOR: Duration = Duration::from_secs(15 * 60);
/// How long a person's order waits for the list of Azure's own settings.
const URGENT_PATIENCE: Duration = Duration::from_secs(3);

pub(crate) struct AzureNamespace {
    azure: Arc<Azure>,
    id: ResourceId,
    recorder: Arc<Recorder>,
    lease: Lease,
    sampling: Sampling,
    delay: SignedDuration,
    seen: Option<Observation>,
    floor: Option<(Units, Instant)>,
    /// The unbroken run of seconds that evaluations have read.
    covered: Option<Range<i64>>,
}

impl AzureNamespace {
    pub(crate) fn new(
        azure: Arc<Azure>,
        id: ResourceId,
        recorder: Arc<Recorder>,
        lease: Lease,
        options: &AzureOptions,
    ) -> Self {
        let (sampling, delay) = (Sampling::azure(options.lag), options.delay);
        Self { azure, id, recorder, lease, sampling, delay, seen: None, floor: None, covered: None }
    }

    /// Forgets that the past is stored, if the store does not hold it after all.
    pub(crate) async fn check_history(
        &self,
        store: &Store,
        uid: Uid,
        state: &mut State,
    ) -> Result<(), StoreError> {
        let Some(history) = &state.history else { return Ok(()) };
        let needed_from =
            history.start.max(Timestamp::now().as_second() - DemandHistory::SPAN.as_secs());
        let oldest = store.oldest_minutes(uid, CPU).await?;
        if needed_from < history.end && oldest.is_none_or(|oldest| oldest > needed_from) {
            state.history = None;
        }
        Ok(())
    }

    /// The minutes that are missing between what is stored and what evaluations read, if any.
    pub(crate) fn backfill(&self, store: Store, uid: Uid, state: &mut State) -> Option<Backfill> {
        let end = self.sampling.horizon(Timestamp::now());
        let (recent, oldest) = (end - RECENT_SECS, end - DemandHistory::SPAN.as_secs());
        // Such a history was loaded while the clock was ahead.
        state.history.take_if(|history| history.end > end + RECENT_SECS);
        let start = state.history.as_ref().map_or(oldest, |history| history.end.max(oldest));
        let covered = self.covered.as_ref().filter(|covered| (recent..=end).contains(&covered.end));
        (start < covered.map_or(recent, |covered| covered.start)).then(|| Backfill {
            azure: Arc::clone(&self.azure),
            store,
            id: self.id.clone(),
            uid,
            seconds: start..end,
            sizes: state.sizes.clone(),
            vouched: state.vouched,
        })
    }

    /// Moves the end of the stored history up, once what evaluations read has been saved.
    pub(crate) fn extend_history(&self, state: &mut State) {
        if let (Some(covered), Some(history)) = (&self.covered, &mut state.history)
            && covered.contains(&history.end)
        {
            history.end = covered.end;
        }
    }

    /// Reads, in one query, the signals and what else the rules want of the whole namespace.
    async fn measure_whole(
        &mut self,
        wanted: &[MetricWindow<'_>],
        request: &MetricsWanted<'_>,
        readings: &mut Readings,
    ) -> Result<(), Failure> {
        let end = readings.sampling.horizon(request.now);
        let window = wanted.iter().map(|wanted| wanted.window_secs).fold(RECENT_SECS, i64::max);
        let mut names = Signal::ON_AZURE.map(Signal::name).to_vec();
        for MetricWindow { metric, .. } in wanted {
            if !names.iter().any(|name| name.eq_ignore_ascii_case(&metric.name)) {
                names.push(&metric.name);
            }
        }
        let query = Query::minutes(&self.id, &names, end - window.max(SIGNAL_SECS)..end);
        let answers = self.azure.metrics(query, request.sizes).await?;

        for MetricWindow { metric, .. } in wanted {
            let index = names.iter().position(|name| name.eq_ignore_ascii_case(&metric.name));
            match index.and_then(|index| answers.get(index)) {
                Some(Ok(points)) => _ = readings.points.insert((*metric).clone(), points.clone()),
                Some(Err(failure)) => readings.failure = Some(failure.clone()),
                None => {}
            }
        }
        for (signal, points) in Signal::ON_AZURE.into_iter().zip(answers) {
            match points {
                Ok(points) => {
                    readings.signals[signal as usize] = series::minutes(signal.name(), points)
                }
                Err(failure) => readings.failure = Some(failure),
            }
        }
        readings.load = Some(self.record(readings, end - window).await);
        let unbroken =
            self.covered.as_ref().filter(|covered| (end - window..=end).contains(&covered.end));
        self.covered = Some(unbroken.map_or(end - window, |covered| covered.start)..end);
        Ok(())
    }

    /// Keeps the signals from the second `from` on, and returns the newest load.
    async fn record(&self, readings: &Readings, from: i64) -> Load {
        let recent = |signal: Signal| {
            let points = &readings.signals[signal as usize];
            &points[points.partition_point(|point| point.second < from)..]
        };
        let mut load = Load::default();
        for signal in [Signal::Cpu, Signal::Memory] {
            if let Some(newest) = recent(signal).last() {
                load.take(signal.name(), newest.mean());
            }
            self.recorder.record(signal.name(), String::new(), recent(signal)).await;
        }
        let [cpu, requests, throttled] =
            [Signal::Cpu, Signal::Requests, Signal::Throttled].map(recent);
        for (signal, counts) in telling_counts(cpu, requests, throttled) {
            if !counts.is_empty() {
                self.recorder.record(signal.name(), String::new(), &counts).await;
            }
        }
        load
    }
}

impl Namespace for AzureNamespace {
    async fn observe(&mut self, fresh: bool) -> Result<Observation, Failure> {
        // A list may lag, so it is believed only while it shows nothing new.
        let listed = if fresh { None } else { self.azure.listed(&self.id).await };
        let same = |listed: &Observation| {
            self.seen
                .as_ref()
                .is_none_or(|seen| (seen.units, seen.activity) == (listed.units, listed.activity))
        };
        let seen = match listed.filter(same) {
            Some(listed) => listed,
            None => self.azure.namespace(&self.id).await?,
        };
        Ok(self.seen.insert(seen).clone())
    }

    async fn find_rival(
        &mut self,
        fresh: bool,
        urgent: bool,
    ) -> Result<Option<ResourceId>, Failure> {
        let found = self.azure.rival(&self.id, fresh);
        if !urgent {
            return found.await;
        }
        let late = || Failure::new(FailureKind::Transient, "Azure Monitor does not answer");
        timeout(URGENT_PATIENCE, found).await.unwrap_or_else(|_| Err(late()))
    }

    async fn floor(&mut self, fresh: bool) -> Result<Units, Failure> {
        match self.floor {
            Some((floor, at)) if !fresh && at.elapsed() < COUNT_GOOD_FOR => Ok(floor),
            _ => {
                let floor = floor_for(self.azure.entities(&self.id).await?);
                Ok(self.floor.insert((floor, Instant::now())).0)
            }
        }
    }

    async fn measure(&mut self, request: MetricsWanted<'_>) -> Readings {
        let mut readings = Readings::new(self.sampling, self.delay);
        let end = readings.sampling.horizon(request.now);
        let (whole, apart): (Vec<_>, Vec<_>) = request.windows().into_iter().partition(|wanted| {
            wanted.metric.resource.is_none() && wanted.metric.dimensions.is_empty()
        });
        if let Err(failure) = self.measure_whole(&whole, &request, &mut readings).await {
            (readings.failure, readings.load) = (Some(failure), Some(Load::default()));
        }
        for MetricWindow { metric, window_secs, grain_secs } in apart {
            let query = Query::of_rule(&self.id, metric, grain_secs, end - window_secs..end);
            match self.azure.metrics(query, request.sizes).await.and_then(|mut one| one.remove(0)) {
                Ok(points) => _ = readings.points.insert(metric.clone(), points),
                Err(failure) => readings.failure = Some(failure),
            }
        }
        let signal = |signal: Signal| &readings.signals[signal as usize];
        for (metric, points) in &mut readings.points {
            fill_idle(metric, points, signal(Signal::Cpu));
        }
        match request.minutes_from {
            None => {}
            Some(from) if from >= end - SIGNAL_SECS => {
                let (requests, throttled) = (signal(Signal::Requests), signal(Signal::Throttled));
                // Older minutes were learned on the sizes of their time, or left out as unknown.
                let recent = signal(Signal::Cpu).iter().filter(|cpu| cpu.second >= from);
                readings.minutes =
                    recent.map(|cpu| engine::Load::of(cpu, requests, throttled)).collect();
            }
            Some(from) => match self.recorder.loads(from..end).await {
                Ok(minutes) => readings.minutes = minutes,
                Err(error) => readings.failure = Some(error.into()),
            },
        }
        readings
    }

    async fn await_turn(&mut self) -> Result<(), Failure> {
        self.azure.await_write_turn(&self.id).await
    }

    async fn resize(&mut self, units: Units, method: Method) -> Result<Receipt, Failure> {
        let location = self.seen.as_ref().map_or("", |seen| &seen.region);
        let allowed = || self.lease.is_held();
        match method {
            Method::Patch => self.azure.set_capacity(&self.id, location, units, allowed).await,
            Method::Put => self.azure.put_capacity(&self.id, units, allowed).await,
        }
    }

    async fn side_effects(&mut self) -> Result<Vec<String>, Failure> {
        Ok(self.azure.side_effects(&self.id).await?.iter().map(ToString::to_string).collect())
    }
}
