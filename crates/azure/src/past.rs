//! The sizes that a namespace has had. No metric of its own says, yet CPU means nothing without.

use std::fmt;
use std::ops::Range;

use autobus_arm::ResourceId;
use autobus_arm::json::Lookup;
use autobus_engine::{Point, Units, words};
use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;

use crate::client::{Azure, Read, patiently};
use crate::failure::Failure;
use crate::monitor::{Query, slices, time};
use crate::observation::Observation;
use crate::sizes::Sizes;

/// The activity log refuses to look further back.
const ACTIVITY_LOG_SECS: i64 = 89 * 86_400;
/// A setting records its capacity each minute, but only while it is enabled.
const SILENCE_SECS: i64 = 3_600;

/// Where past units came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum UnitsSource {
    /// The `ObservedCapacity` metric of the namespace's autoscale setting.
    ObservedCapacity,
    /// Autoscale's entries in the activity log, which miss changes made by hand.
    ActivityLog,
    /// Nothing was recorded, so the present units stand for all of the past.
    Present,
}

/// What is known of the sizes in a stretch of time.
pub struct PastSizes {
    /// The sizes.
    pub sizes: Sizes,
    /// Where they came from.
    pub source: UnitsSource,
    /// How long the record is silent while nothing says that the size changed.
    assumed_secs: i64,
    /// Where it is silent, and the size is another afterwards.
    unknown: Vec<Range<i64>>,
}

impl PastSizes {
    fn new(sizes: Sizes, source: UnitsSource) -> Self {
        Self { sizes, source, assumed_secs: 0, unknown: Vec::new() }
    }

    /// Takes the next reading of a record that has reached the second `until`.
    fn observe(&mut self, until: i64, second: i64, units: Units) {
        if second - until > SILENCE_SECS {
            match self.sizes.now() {
                Some(before) if before != units => self.unknown.push(until..second),
                _ => self.assumed_secs += second - until,
            }
        }
        self.sizes.push(second, units);
    }

    /// Drops the points that were measured on nobody knows what.
    pub fn keep_known(&self, points: &mut Vec<Point>) {
        points.retain(|point| !self.unknown.iter().any(|gap| gap.contains(&point.second)));
    }
}

impl fmt::Display for PastSizes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.source {
            UnitsSource::ObservedCapacity => {
                "Past units come from the setting's ObservedCapacity metric."
            }
            UnitsSource::ActivityLog => {
                "Past units come from autoscale's entries in the activity log, which miss any \
                 change made by hand."
            }
            UnitsSource::Present => {
                "Azure gave no record of past units, so the present units are assumed throughout; \
                 if the size has changed, demand before that is wrong."
            }
        })?;
        let span = |seconds: i64| words::span(seconds as usize / 60);
        if self.assumed_secs > 0 {
            let silent = span(self.assumed_secs);
            write!(f, " For {silent} it has nothing, and the size is taken to have stayed.")?;
        }
        match self.unknown.iter().map(|gap| gap.end - gap.start).sum() {
            0 => Ok(()),
            unknown => {
                write!(f, " In {} it missed a change, so that CPU is left out.", span(unknown))
            }
        }
    }
}

impl Azure {
    /// The best record of the sizes in a range, ending with the `present` one.
    pub async fn past_sizes(
        &self,
        id: &ResourceId,
        setting: Option<&ResourceId>,
        present: &Observation,
        seconds: Range<i64>,
    ) -> Result<PastSizes, Failure> {
        let since = present.updated.map_or(seconds.end, Timestamp::as_second);
        if let Some(setting) = setting {
            match self.observed_capacity(setting, seconds.clone()).await {
                Ok(Some((mut past, until))) => {
                    past.observe(until, since.clamp(until, seconds.end.max(until)), present.units);
                    return Ok(past);
                }
                // A record that we may not read is as good as none; one out of reach for now is not.
                Err(failure) if failure.kind.passes() => return Err(failure),
                Ok(None) | Err(_) => {}
            }
        }
        // The log of a large subscription may never answer in time, and it is only a second best.
        let logged = patiently(|| self.logged_sizes(id, seconds.clone())).await.unwrap_or_default();
        let source = logged.now().map_or(UnitsSource::Present, |_| UnitsSource::ActivityLog);
        let mut past = PastSizes::new(logged, source);
        past.sizes.push(since, present.units);
        Ok(past)
    }

    /// What the setting recorded, and the second at which that ends.
    async fn observed_capacity(
        &self,
        setting: &ResourceId,
        seconds: Range<i64>,
    ) -> Result<Option<(PastSizes, i64)>, Failure> {
        let mut past = PastSizes::new(Sizes::default(), UnitsSource::ObservedCapacity);
        let mut until = seconds.start;
        for seconds in slices(seconds) {
            let query = Query::minutes(setting, &["ObservedCapacity"], seconds);
            let points =
                self.metrics(query, &Sizes::default()).await?.remove(0).unwrap_or_default();
            // The mean of a minute with a change in it is no size, but its peak is.
            for point in points.into_iter().filter(|point| point.max >= 1.0) {
                past.observe(until, point.second, Units(point.max.round() as u32));
                until = point.second + 60;
            }
        }
        Ok(past.sizes.now().map(|_| (past, until)))
    }

    async fn logged_sizes(&self, id: &ResourceId, seconds: Range<i64>) -> Result<Sizes, Failure> {
        let start = seconds.start.max(seconds.end - ACTIVITY_LOG_SECS);
        let filter = format!(
            "eventTimestamp ge '{}' and eventTimestamp le '{}' and resourceProvider eq 'Microsoft.Insights'",
            time(start),
            time(seconds.end),
        );
        let read = Read {
            id: &ResourceId::of_subscription(id.subscription()),
            under: "providers/Microsoft.Insights/eventtypes/management/values",
            api_version: "2015-04-01",
            query: &[("$filter", &filter)],
        };
        let events: Vec<Value> = self.list(read).await?;
        let mut scales: Vec<_> = events.iter().filter_map(|event| scale(event, id)).collect();
        scales.sort();

        let mut sizes = Sizes::default();
        for (second, from, to) in scales {
            sizes.push(if sizes.now().is_none() { seconds.start } else { second }, from);
            sizes.push(second, to);
        }
        Ok(sizes)
    }
}

/// When a namespace was scaled, from what and to what, if that is what this entry tells.
fn scale(event: &Value, namespace: &ResourceId) -> Option<(i64, Units, Units)> {
    let text = |path| event.at(path).and_then(Value::as_str).unwrap_or_default().to_lowercase();
    let operation = text("operationName.value");
    if !(operation.contains("scaleup") || operation.contains("scaledown"))
        || text("status.value") == "failed"
    {
        return None;
    }
    // Some editions of the log wrap the properties in a string.
    let properties = event.member("properties")?;
    let wrapped = properties.member("eventProperties").and_then(Value::as_str);
    let unwrapped = wrapped.and_then(|json| serde_json::from_str::<Value>(json).ok());
    let properties = unwrapped.as_ref().unwrap_or(properties);

    let named = properties.member("ResourceName")?.as_str()?;
    let units = |name| match properties.member(name)? {
        Value::String(count) => count.parse().ok(),
        count => count.as_u64()?.try_into().ok().map(Units),
    };
    let time: Timestamp = event.member("eventTimestamp")?.as_str()?.parse().ok()?;
    let ours = named.eq_ignore_ascii_case(namespace.as_str())
        || named.eq_ignore_ascii_case(namespace.name());
    Some((time.as_second(), units("OldInstancesCount")?, units("NewInstancesCount")?))
        .filter(|_| ours)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_silence_with_a_change_in_it_is_left_out_and_one_without_is_bridged() {
        const DAY: i64 = 86_400;
        let mut past = PastSizes::new(Sizes::default(), UnitsSource::ObservedCapacity);
        past.observe(0, 0, Units(2));
        past.observe(DAY, 4 * DAY, Units(2));
        past.observe(5 * DAY, 7 * DAY, Units(8));

        let mut points: Vec<_> =
            (0..8).map(|day| Point::single(day * DAY, 50.0, Units(1))).collect();
        past.keep_known(&mut points);
        assert_eq!(points.iter().map(|it| it.second / DAY).collect::<Vec<_>>(), [0, 1, 2, 3, 4, 7]);
        let said = past.to_string();
        assert!(said.contains("For 3 days") && said.contains("In 2 days"), "{said}");
    }
}
