//! A target's newest points, which are saved in batches and readable at once.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use autobus_engine::series::{self, overlay};
use autobus_engine::{CPU, Load, Point, Signal};
use tokio::sync::{Mutex, MutexGuard};

use super::levels;
use crate::model::{Plateau, Series, SeriesKey, Step, Target, Uid};
use crate::store::{Samples, Store, StoreError};

type Result<T> = std::result::Result<T, StoreError>;

pub(crate) struct Recorder {
    store: Store,
    uid: Uid,
    step: Step,
    /// Held while saving or reading, so that a point is seen in one place and never in both.
    unsaved: Mutex<Samples>,
}

impl Recorder {
    pub(crate) fn new(store: Store, target: &Target) -> Self {
        let step = if target.is_local() { Step::Second } else { Step::Minute };
        Self { store, uid: target.uid, step, unsaved: Mutex::default() }
    }

    /// What has not been saved yet, to add to.
    pub(crate) async fn unsaved(&self) -> MutexGuard<'_, Samples> {
        self.unsaved.lock().await
    }

    /// Takes points in place of any with the same time.
    pub(crate) async fn record(&self, metric: &'static str, entity: String, points: &[Point]) {
        self.unsaved().await.add(SeriesKey { metric, entity }, points);
    }

    pub(crate) async fn flush(&self) -> Result<()> {
        let mut unsaved = self.unsaved().await;
        if !unsaved.is_empty() {
            self.store.save_samples(self.uid, self.step, &unsaved).await?;
            *unsaved = Samples::default();
        }
        Ok(())
    }

    /// The whole namespace's points, one to a step.
    pub(crate) async fn whole(
        &self,
        metric: &str,
        step: Step,
        seconds: Range<i64>,
    ) -> Result<Vec<Point>> {
        let mut all = self.read(&*self.unsaved().await, metric, step, false, seconds).await?;
        Ok(all.remove("").unwrap_or_default())
    }

    /// The CPU of each whole minute in a range.
    pub(crate) async fn minutes(&self, seconds: Range<i64>) -> Result<Vec<Point>> {
        self.whole(CPU, Step::Minute, whole_minutes(seconds)).await
    }

    /// The load of each whole minute in a range, for a forecast to learn from.
    pub(crate) async fn loads(&self, seconds: Range<i64>) -> Result<Vec<Load>> {
        let read = |it: Signal| self.whole(it.name(), Step::Minute, whole_minutes(seconds.clone()));
        let (requests, throttled) = (read(Signal::Requests).await?, read(Signal::Throttled).await?);
        Ok(read(Signal::Cpu)
            .await?
            .iter()
            .map(|cpu| Load::of(cpu, &requests, &throttled))
            .collect())
    }

    /// Each series of a metric that has no whole, with the gaps that it has.
    pub(crate) async fn each_series(
        &self,
        metric: &str,
        step: Step,
        seconds: Range<i64>,
    ) -> Result<Vec<Series>> {
        let all = self.read(&*self.unsaved().await, metric, step, true, seconds).await?;
        Ok(all
            .into_iter()
            .map(|(entity, points)| Series { entity: Some(entity), points })
            .collect())
    }

    /// A series of zeros for an entity that has had nothing, and each other entity's series.
    ///
    /// An entity's zeros are not stored. They are put back wherever the namespace was measured,
    /// because an empty queue is not a missing metric.
    pub(crate) async fn by_entity(
        &self,
        metric: &str,
        step: Step,
        seconds: Range<i64>,
    ) -> Result<(Vec<Point>, BTreeMap<String, Vec<Point>>)> {
        let unsaved = self.unsaved().await;
        let mut all = self.read(&unsaved, metric, step, true, seconds.clone()).await?;
        let plateaus = self.plateaus(&unsaved, metric, seconds).await?;
        drop(unsaved);

        let whole = all.remove("").unwrap_or_default();
        let zeros: Vec<_> = whole
            .into_iter()
            .map(|point| Point { min: 0.0, max: 0.0, sum: 0.0, ..point })
            .collect();
        for entity in plateaus.keys() {
            all.entry(entity.clone()).or_default();
        }
        for (entity, points) in &mut all {
            let plateaus = plateaus.get(entity).map_or(&[][..], Vec::as_slice);
            *points = levels::restore(&zeros, step.secs(), points, plateaus);
        }
        Ok((zeros, all))
    }

    /// Stored and unsaved points together, one to a step, by entity. The whole namespace's is "".
    async fn read(
        &self,
        unsaved: &Samples,
        metric: &str,
        step: Step,
        entities: bool,
        seconds: Range<i64>,
    ) -> Result<BTreeMap<String, Vec<Point>>> {
        let stored = self.store.samples(self.uid, metric, step, entities, seconds.clone()).await?;
        let mut all: BTreeMap<_, _> = stored
            .into_iter()
            .map(|series| (series.entity.unwrap_or_default(), series.points))
            .collect();
        for (key, newer) in &unsaved.points {
            if key.metric != metric || !(entities || key.entity.is_empty()) {
                continue;
            }
            let newer: Vec<_> =
                newer.iter().copied().filter(|point| seconds.contains(&point.second)).collect();
            let points = all.entry(key.entity.clone()).or_default();
            if (self.step, step) == (Step::Second, Step::Minute) {
                points.extend(newer);
                *points = series::minutes(metric, std::mem::take(points));
            } else {
                overlay(points, &newer);
            }
        }
        Ok(all)
    }

    /// Stored and unsaved plateaus together, by entity and oldest first.
    async fn plateaus(
        &self,
        unsaved: &Samples,
        metric: &str,
        seconds: Range<i64>,
    ) -> Result<HashMap<String, Vec<Plateau>>> {
        let mut ordered = BTreeMap::new();
        for (entity, mut plateau) in self.store.plateaus(self.uid, metric, seconds).await? {
            plateau.until = plateau.until.min(unsaved.restarted.unwrap_or(Plateau::OPEN));
            ordered.insert((entity, plateau.since), plateau);
        }
        for ((key, since), plateau) in
            unsaved.plateaus.iter().filter(|((key, _), _)| key.metric == metric)
        {
            ordered.insert((key.entity.clone(), *since), *plateau);
        }
        let mut all: HashMap<_, Vec<_>> = HashMap::new();
        for ((entity, _), plateau) in ordered {
            all.entry(entity).or_default().push(plateau);
        }
        Ok(all)
    }
}

/// A range with both ends moved back to the start of their minute.
pub(crate) fn whole_minutes(Range { start, end }: Range<i64>) -> Range<i64> {
    start - start.rem_euclid(60)..end - end.rem_euclid(60)
}
