//! A namespace on Azure as a target.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use autobus_arm::ResourceId;
use autobus_engine::{CPU, DemandHistory, MEMORY, Sampling, Units};
use jiff::Timestamp;
use tokio::time::Instant;

use super::backfill::Backfill;
use crate::Control;
use crate::metrics::{Recorder, pool};
use crate::pilot::{
    Load, Namespace, Observation, Readings, Receipt, Request, State, Wanted, floor_for,
};
use crate::store::Uid;
use autobus_azure::Azure;
use autobus_azure::Failure;
use autobus_azure::{Query, fill_idle};

/// Every query goes back at least this far, so that minutes which come late are still kept.
const RECENT_SECS: i64 = 10 * 60;
/// How long a count of entities serves a target that is only watched.
const COUNT_GOOD_FOR: Duration = Duration::from_secs(15 * 60);

pub(crate) struct AzureNamespace {
    azure: Arc<Azure>,
    id: ResourceId,
    recorder: Arc<Recorder>,
    control: Control,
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
        control: Control,
    ) -> Self {
        Self { azure, id, recorder, control, seen: None, floor: None, covered: None }
    }

    /// The minutes that are missing between what is stored and what evaluations read, if any.
    pub(crate) fn backfill(&self, uid: Uid, state: &State) -> Option<Backfill> {
        let end = self.sampling().horizon(Timestamp::now());
        let (recent, oldest) = (end - RECENT_SECS, end - DemandHistory::SPAN.as_secs());
        let covered = self.covered.as_ref().filter(|covered| covered.end >= recent);
        let start = state.history_until.map_or(oldest, |until| until.max(oldest));
        (start < covered.map_or(recent, |covered| covered.start)).then(|| Backfill {
            azure: Arc::clone(&self.azure),
            store: self.control.store.clone(),
            id: self.id.clone(),
            uid,
            seconds: start..end,
            sizes: state.sizes.clone(),
        })
    }

    /// Moves the end of the stored history up, once what evaluations read has been saved.
    pub(crate) fn extend_history(&self, history_until: &mut Option<i64>) {
        if let (Some(covered), Some(until)) = (&self.covered, history_until)
            && covered.contains(until)
        {
            *until = covered.end;
        }
    }

    fn sampling(&self) -> Sampling {
        Sampling::azure(self.control.options().azure.lag)
    }

    /// Reads, in one query, CPU, memory and what else the rules want of the whole namespace.
    async fn measure_whole(
        &mut self,
        wanted: &[Wanted<'_>],
        request: &Request<'_>,
        readings: &mut Readings,
    ) -> Result<(), Failure> {
        let end = readings.sampling.horizon(request.now);
        let window = wanted.iter().map(|wanted| wanted.window_secs).fold(RECENT_SECS, i64::max);
        let mut names = vec![CPU, MEMORY];
        for Wanted { metric, .. } in wanted {
            if !names.iter().any(|name| name.eq_ignore_ascii_case(&metric.name)) {
                names.push(&metric.name);
            }
        }
        let query = Query::minutes(&self.id, &names, end - window..end);
        let answers = self.azure.metrics(query, request.sizes).await?;

        for Wanted { metric, .. } in wanted {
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
        let unbroken = self.covered.as_ref().filter(|covered| covered.end >= end - window);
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

    async fn rival(&mut self, fresh: bool) -> Result<Option<ResourceId>, Failure> {
        match self.azure.rival(&self.id, fresh).await? {
            // A list from before the hand-over still shows the setting that was just switched off.
            Some(_) if !fresh => self.azure.rival(&self.id, true).await,
            rival => Ok(rival),
        }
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

    async fn measure(&mut self, request: Request<'_>) -> Readings {
        let mut readings = Readings::new(self.sampling(), self.control.options().azure.delay);
        let end = readings.sampling.horizon(request.now);
        let (whole, apart): (Vec<_>, Vec<_>) = request.metrics().into_iter().partition(|wanted| {
            wanted.metric.resource.is_none() && wanted.metric.dimensions.is_empty()
        });
        if let Err(failure) = self.measure_whole(&whole, &request, &mut readings).await {
            (readings.failure, readings.load) = (Some(failure), Some(Load::default()));
        }
        for Wanted { metric, window_secs, grain_secs } in apart {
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

    async fn resize(&mut self, units: Units) -> Result<Receipt, Failure> {
        let location = self.seen.as_ref().map_or("", |seen| &seen.region);
        self.azure.set_capacity(&self.id, location, units, || self.control.lease.is_held()).await
    }
}
