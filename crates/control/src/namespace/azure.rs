//! A namespace on Azure as a target.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use autobus_arm::ResourceId;
use autobus_azure::{Azure, AzureOptions, Failure, FailureKind, Observation, Query, Receipt};
use autobus_azure::{fill_idle, floor_for, pool};
use autobus_engine::{CPU, DemandHistory, MEMORY, Sampling, Units};
use jiff::{SignedDuration, Timestamp};
use tokio::time::{Instant, timeout};

use super::backfill::Backfill;
use crate::lease::Lease;
use crate::metrics::Recorder;
use crate::model::{Load, Method, State, Uid};
use crate::reconciler::{MetricWindow, MetricsWanted, Namespace, Readings};
use crate::store::{Store, StoreError};

/// Every query goes back at least this far, so that minutes which come late are still kept.
const RECENT_SECS: i64 = 10 * 60;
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

    /// Reads, in one query, CPU, memory and what else the rules want of the whole namespace.
    async fn measure_whole(
        &mut self,
        wanted: &[MetricWindow<'_>],
        request: &MetricsWanted<'_>,
        readings: &mut Readings,
    ) -> Result<(), Failure> {
        let end = readings.sampling.horizon(request.now);
        let window = wanted.iter().map(|wanted| wanted.window_secs).fold(RECENT_SECS, i64::max);
        let mut names = vec![CPU, MEMORY];
        for MetricWindow { metric, .. } in wanted {
            if !names.iter().any(|name| name.eq_ignore_ascii_case(&metric.name)) {
                names.push(&metric.name);
            }
        }
        let query = Query::minutes(&self.id, &names, end - window..end);
        let answers = self.azure.metrics(query, request.sizes).await?;

        for MetricWindow { metric, .. } in wanted {
            let index = names.iter().position(|name| name.eq_ignore_ascii_case(&metric.name));
            match index.and_then(|index| answers.get(index)) {
                Some(Ok(points)) => _ = readings.points.insert((*metric).clone(), points.clone()),
                Some(Err(failure)) => readings.failure = Some(failure.clone()),
                None => {}
            }
        }
        let mut load = Load::default();
        for (name, points) in [CPU, MEMORY].into_iter().zip(answers) {
            let points = points.unwrap_or_default();
            if let Some(newest) = points.last() {
                load.take(name, newest.mean());
            }
            if name == CPU {
                readings.minutes.clone_from(&points);
            }
            self.recorder.record(name, String::new(), &pool(points, 0, 60)).await;
        }
        readings.load = Some(load);
        let unbroken =
            self.covered.as_ref().filter(|covered| (end - window..=end).contains(&covered.end));
        self.covered = Some(unbroken.map_or(end - window, |covered| covered.start)..end);
        Ok(())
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
        for (metric, points) in &mut readings.points {
            fill_idle(metric, points, &readings.minutes);
        }
        match request.minutes_from {
            None => readings.minutes.clear(),
            Some(from) if from >= end - 3 * RECENT_SECS => {}
            Some(from) => match self.recorder.minutes(from..end).await {
                Ok(minutes) => readings.minutes = minutes,
                Err(error) => {
                    (readings.minutes, readings.failure) = (Vec::new(), Some(error.into()))
                }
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
