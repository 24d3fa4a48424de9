//! The sizes that a namespace has had. No metric of its own says, yet CPU means nothing without.

use std::ops::Range;

use autobus_arm::ResourceId;
use autobus_arm::json::Lookup;
use autobus_engine::Units;
use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;

use super::client::{Azure, Read};
use super::monitor::{Query, slices, time};
use crate::failure::Failure;
use crate::pilot::{Observation, Sizes};

/// The activity log refuses to look further back.
const ACTIVITY_LOG_SECS: i64 = 89 * 86_400;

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

impl std::fmt::Display for UnitsSource {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::ObservedCapacity => "Past units come from the setting's ObservedCapacity metric.",
            Self::ActivityLog => {
                "Past units come from autoscale's entries in the activity log, which miss any \
                 change made by hand."
            }
            Self::Present => {
                "Azure has no record of past units, so the present units are assumed throughout; \
                 if the size has changed, demand before that is wrong."
            }
        })
    }
}

impl Azure {
    /// The best record of the sizes in a range, ending with the `present` one.
    pub(super) async fn past_sizes(
        &self,
        id: &ResourceId,
        setting: Option<&ResourceId>,
        present: &Observation,
        seconds: Range<i64>,
    ) -> Result<(Sizes, UnitsSource), Failure> {
        // A record that we may not read is as good as none; one that is out of reach for now is not.
        let or_none = |read: Result<Sizes, Failure>| match read {
            Err(failure) if !failure.kind.passes() => Ok(Sizes::default()),
            read => read,
        };
        let mut found = (Sizes::default(), UnitsSource::ObservedCapacity);
        if let Some(setting) = setting {
            found.0 = or_none(self.observed_capacity(setting, seconds.clone()).await)?;
        }
        if found.0.now().is_none() {
            found =
                (or_none(self.logged_sizes(id, seconds.clone()).await)?, UnitsSource::ActivityLog);
        }
        if found.0.now().is_none() {
            found.1 = UnitsSource::Present;
        }
        found.0.push(present.updated.map_or(seconds.end, Timestamp::as_second), present.units);
        Ok(found)
    }

    async fn observed_capacity(
        &self,
        setting: &ResourceId,
        seconds: Range<i64>,
    ) -> Result<Sizes, Failure> {
        let mut sizes = Sizes::default();
        for seconds in slices(seconds) {
            let names = &["ObservedCapacity"];
            let query = Query { resource: setting, names, dimensions: &[], step_secs: 60, seconds };
            for points in self.metrics(query, &Sizes::default()).await? {
                // A record with a hole in it would pass for a size that never changed.
                let Ok(points) = points else { return Ok(Sizes::default()) };
                // The mean of a minute with a change in it is no size, but its peak is.
                for point in points.into_iter().filter(|point| point.max >= 1.0) {
                    sizes.push(point.second, Units(point.max.round() as u32));
                }
            }
        }
        Ok(sizes)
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
