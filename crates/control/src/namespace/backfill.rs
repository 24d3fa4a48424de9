//! Fills the store with a namespace's past minutes, so that a forecast works from the start.

use std::ops::Range;
use std::sync::Arc;

use autobus_arm::ResourceId;
use autobus_azure::{Azure, Failure, Query, Sizes, slices};
use autobus_engine::{CPU, MEMORY, Point, Signal, series};
use tokio::sync::Semaphore;

use crate::metrics::telling_counts;
use crate::model::{SeriesKey, State, Step, Uid};
use crate::store::{Samples, Store};

/// Weeks of minutes are bulky, so only so many targets load theirs at once.
static LOADING: Semaphore = Semaphore::const_new(2);

/// A hole to fill. It owns all that it needs, so that evaluations can go on beside it.
pub(crate) struct Backfill {
    pub(super) azure: Arc<Azure>,
    pub(super) store: Store,
    pub(super) id: ResourceId,
    pub(super) uid: Uid,
    pub(super) seconds: Range<i64>,
    /// The sizes that the reconciler remembers, which reach only as far back as a rule can look.
    pub(super) sizes: Sizes,
    /// The size wherever nothing records one.
    pub(super) vouched: Option<autobus_engine::Units>,
}

/// A hole that has been filled.
pub(crate) struct Filled {
    /// From the first minute that Azure had, to the end of the hole.
    seconds: Range<i64>,
    sizes: Sizes,
    /// What was loaded, unless it was only a short gap.
    note: Option<String>,
}

impl Filled {
    /// Records in the state what is stored now. Returns what history should say of it.
    pub(crate) fn apply(self, state: &mut State) -> Option<String> {
        let start = state.history.as_ref().map_or(self.seconds.start, |history| history.start);
        state.history = Some(start..self.seconds.end);
        if state.sizes.now().is_none() {
            state.sizes = self.sizes;
        }
        self.note
    }
}

impl Backfill {
    pub(crate) async fn run(self) -> Result<Filled, Failure> {
        let _turn = LOADING.acquire().await;
        // Boxed, so that those who wait for a turn hold no room for the work.
        Box::pin(self.fill()).await
    }

    async fn fill(self) -> Result<Filled, Failure> {
        let Self { azure, store, id, uid, seconds, mut sizes, vouched } = self;
        let mut past = None;
        if sizes.now().is_none() || seconds.end - seconds.start > Sizes::KEPT_SECS {
            let present = azure.namespace(&id).await?;
            let setting = azure.own_setting(&id).await.ok().flatten().map(|own| own.id);
            let testimony = autobus_azure::Testimony { vouched, history: Vec::new() };
            let found = azure
                .past_with(&id, setting.as_ref(), &present, seconds.clone(), &testimony)
                .await?;
            sizes = past.insert(found).sizes.clone();
        }

        let (mut minutes, mut first) = (0, seconds.end);
        for slice in slices(seconds.clone()) {
            // Only charts read past memory, so its last week will do.
            let is_recent = seconds.end - slice.end < 7 * 86_400;
            let names: &[_] = if is_recent { &[CPU, MEMORY] } else { &[CPU] };
            let query = Query::minutes(&id, names, slice.clone());
            let mut samples = Samples::default();
            for (&metric, points) in names.iter().zip(azure.metrics(query, &sizes).await?) {
                let mut points = if metric == CPU { points? } else { points.unwrap_or_default() };
                past.iter().for_each(|past| past.keep_known(&mut points));
                let mut points = series::minutes(metric, points);
                // A stored minute knows the size that it was really measured on.
                let stored = store.samples(uid, metric, Step::Minute, false, slice.clone()).await?;
                let stored = stored.first().map_or(&[][..], |series| &series.points);
                if metric == CPU {
                    samples.points.extend(counts(&azure, &id, &points, &sizes).await);
                    minutes += points.len();
                    first = points.first().map_or(first, |point| point.second.min(first));
                }
                points.retain(|new| {
                    stored.binary_search_by_key(&new.second, |old| old.second).is_err()
                });
                samples.points.insert(SeriesKey { metric, entity: String::new() }, points);
            }
            store.save_samples(uid, Step::Minute, &samples).await?;
        }
        let days = minutes as f64 / 1_440.0;
        let note = past.map(|past| format!("Loaded {days:.1} days of past metrics. {past}"));
        Ok(Filled { seconds: first..seconds.end, sizes, note })
    }
}

/// The counts of requests beside the minutes of `cpu`. A forecast can do without them, so a failure
/// is no error.
async fn counts(
    azure: &Azure,
    id: &ResourceId,
    cpu: &[Point],
    sizes: &Sizes,
) -> Vec<(SeriesKey, Vec<Point>)> {
    let Some((first, last)) = cpu.first().zip(cpu.last()) else { return Vec::new() };
    let names = [Signal::Requests, Signal::Throttled].map(Signal::name);
    let query = Query::minutes(id, &names, first.second..last.second + 60);
    let mut answers = azure.metrics(query, sizes).await.unwrap_or_default().into_iter();
    let [requests, throttled] = names
        .map(|name| series::minutes(name, answers.next().and_then(Result::ok).unwrap_or_default()));
    let keyed = |(signal, points): (Signal, _)| {
        (SeriesKey { metric: signal.name(), entity: String::new() }, points)
    };
    telling_counts(cpu, &requests, &throttled).map(keyed).into()
}
