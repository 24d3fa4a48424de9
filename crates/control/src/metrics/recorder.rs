//! A target's newest points, which are saved in batches and readable at once.

use std::collections::HashMap;
use std::ops::Range;

use autobus_engine::Point;

use tokio::sync::Mutex;

use super::{Series, Step, overlay};
use crate::store::{SeriesKey, Store, StoreError, Uid};

/// Points that have waited this long for a database that is down are let go.
const UNSAVED_POINTS: usize = 3_600;

pub(crate) struct Recorder {
    store: Store,
    uid: Uid,
    step: Step,
    /// Held while saving or reading, so that a point is seen in one place and never in both.
    unsaved: Mutex<HashMap<SeriesKey, Vec<Point>>>,
}

impl Recorder {
    pub(crate) fn new(store: Store, uid: Uid, step: Step) -> Self {
        Self { store, uid, step, unsaved: Mutex::default() }
    }

    /// Takes points in place of any with the same time.
    pub(crate) async fn record(&self, metric: &'static str, entity: String, points: &[Point]) {
        let mut unsaved = self.unsaved.lock().await;
        let series = unsaved.entry(SeriesKey { metric, entity }).or_default();
        series.drain(..series.len().saturating_sub(UNSAVED_POINTS));
        if series.is_empty() {
            series.reserve_exact(points.len());
        }
        overlay(series, points);
    }

    pub(crate) async fn flush(&self) -> Result<(), StoreError> {
        let mut unsaved = self.unsaved.lock().await;
        if !unsaved.is_empty() {
            self.store.save_samples(self.uid, self.step, &unsaved).await?;
            *unsaved = HashMap::new();
        }
        Ok(())
    }

    /// The whole namespace's series, which is always first, and each entity's if asked for.
    ///
    /// By the minute, the newest points may still be seconds; pooling them gives true minutes.
    pub(crate) async fn read(
        &self,
        metric: &str,
        step: Step,
        entities: bool,
        seconds: Range<i64>,
    ) -> Result<Vec<Series>, StoreError> {
        let unsaved = self.unsaved.lock().await;
        let mut all = self.store.samples(self.uid, metric, step, entities, seconds.clone()).await?;
        if all.first().is_none_or(|first| first.entity.is_some()) {
            all.insert(0, Series::default());
        }
        for (key, points) in &*unsaved {
            let entity = Some(key.entity.clone()).filter(|entity| !entity.is_empty());
            if key.metric != metric || (entity.is_some() && !entities) {
                continue;
            }
            let index =
                all.iter().position(|series| series.entity == entity).unwrap_or_else(|| {
                    all.push(Series { entity, points: Vec::new() });
                    all.len() - 1
                });
            let points: Vec<_> =
                points.iter().copied().filter(|point| seconds.contains(&point.second)).collect();
            match (self.step, step) {
                (Step::Second, Step::Minute) => all[index].points.extend(points),
                _ => overlay(&mut all[index].points, &points),
            }
        }
        Ok(all)
    }
}
