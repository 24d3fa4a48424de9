//! What the activity log says of a namespace's size: autoscale's scales, and anyone's writes.

use std::collections::HashMap;
use std::time::Duration;

use autobus_arm::ResourceId;
use autobus_arm::json::Lookup;
use autobus_engine::Units;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;
use tokio::time::Instant;

use crate::cache::ScaleLog;
use crate::client::{Azure, Read, patiently};
use crate::failure::Failure;
use crate::monitor::time;
use crate::sizes::Scale;

/// The activity log refuses to look further back.
pub(crate) const RETENTION_SECS: i64 = 89 * 86_400;
/// Autoscale's entries cannot be asked for by their target, so a subscription's namespaces share
/// one reading of them for this long.
const SCALES_GOOD_FOR: Duration = Duration::from_secs(60);
/// An entry that says a scale failed comes no later than this after the one that began it.
const OUTCOME_SECS: i64 = 3_600;
const MEMBERS: &str = "eventTimestamp,correlationId,operationName,status,resourceId,properties";

/// One entry. Its texts are in lower case.
#[derive(Deserialize)]
#[serde(from = "Value")]
struct Entry {
    second: Option<i64>,
    operation: String,
    status: String,
    resource: String,
    correlation: String,
    /// What autoscale scaled: an id or a bare name.
    target: String,
    counts: Option<(Units, Units)>,
}

impl From<Value> for Entry {
    fn from(event: Value) -> Self {
        let text = |within: &Value, path| {
            within.at(path).and_then(Value::as_str).unwrap_or_default().to_lowercase()
        };
        // Some editions of the log wrap the properties in a string.
        let wrapped = event.at("properties.eventProperties").and_then(Value::as_str);
        let unwrapped = wrapped.and_then(|json| serde_json::from_str::<Value>(json).ok());
        let properties = unwrapped.as_ref().or(event.member("properties")).unwrap_or(&Value::Null);
        let units = |name| match properties.member(name)? {
            Value::String(count) => count.parse().ok(),
            count => count.as_u64()?.try_into().ok().map(Units),
        };
        let time = event.member("eventTimestamp").and_then(|time| time.as_str()?.parse().ok());
        Self {
            second: time.map(Timestamp::as_second),
            operation: text(&event, "operationName.value"),
            status: text(&event, "status.value"),
            resource: text(&event, "resourceId"),
            correlation: text(&event, "correlationId"),
            target: text(properties, "ResourceName"),
            counts: units("OldInstancesCount").zip(units("NewInstancesCount")),
        }
    }
}

impl Azure {
    /// Autoscale's scales of a namespace from the second `start` on, oldest first.
    pub(crate) async fn logged_scales(
        &self,
        id: &ResourceId,
        start: i64,
    ) -> Result<Vec<Scale>, Failure> {
        let subscription = self.subscription(id);
        let mut known = subscription.cache.scales.lock().await;
        let log = match &mut *known {
            Some(log) if log.start <= start && log.read.elapsed() < SCALES_GOOD_FOR => log,
            stale => {
                let entries = self.entries(id, start, "resourceProvider eq 'Microsoft.Insights'");
                let scales = entries.await.map(scales_by_target);
                stale.insert(ScaleLog { read: Instant::now(), start, scales })
            }
        };
        let scales = log.scales.as_ref().map_err(Failure::clone)?;
        let ours = scales.get(&id.key()).or_else(|| scales.get(&id.name().to_lowercase()));
        Ok(ours.into_iter().flatten().copied().filter(|scale| scale.second >= start).collect())
    }

    /// The seconds at which anyone wrote to a namespace. The log does not say what they wrote.
    pub(crate) async fn logged_writes(
        &self,
        id: &ResourceId,
        start: i64,
    ) -> Result<Vec<i64>, Failure> {
        let condition = format!("resourceUri eq '{}'", id.as_str().replace('\'', "''"));
        let mut entries = self.entries(id, start, &condition).await?;
        let key = id.key();
        entries.retain(|it| it.resource == key && it.operation.ends_with("namespaces/write"));
        // One write has several entries, from `Started` on, and the last says how it ended.
        let mut last = HashMap::new();
        for (index, entry) in entries.iter().enumerate() {
            last.insert((&entry.correlation, entry.correlation.is_empty().then_some(index)), entry);
        }
        let done = last.into_values().filter(|entry| entry.status != "failed");
        Ok(done.filter_map(|entry| entry.second).collect())
    }

    /// The entries that meet a condition, oldest first.
    async fn entries(
        &self,
        id: &ResourceId,
        start: i64,
        condition: &str,
    ) -> Result<Vec<Entry>, Failure> {
        let filter = format!(
            "eventTimestamp ge '{}' and eventTimestamp le '{}' and {condition}",
            time(start),
            time(Timestamp::now().as_second()),
        );
        let subscription = ResourceId::of_subscription(id.subscription());
        let under = "providers/Microsoft.Insights/eventtypes/management/values";
        let query = &[("$filter", filter.as_str()), ("$select", MEMBERS)];
        let read = Read { query, ..Read::new(&subscription, under, "2015-04-01") };
        let mut entries: Vec<Entry> = patiently(|| self.list(read)).await?;
        entries.sort_by_key(|entry| entry.second);
        Ok(entries)
    }
}

/// `Scaleup/Action` means only that a scale was begun: a later entry may say that it failed, or
/// repeat it to say that it is done.
fn scales_by_target(entries: Vec<Entry>) -> HashMap<String, Vec<Scale>> {
    let mut scales = HashMap::<String, Vec<Scale>>::new();
    // An outcome need not name the target, but it belongs to the same setting.
    let mut targets = HashMap::new();
    for Entry { second, operation, status, resource, target, counts, .. } in entries {
        let Some(second) = second else { continue };
        if !operation.contains("scaleup") && !operation.contains("scaledown") {
            continue;
        }
        if !target.is_empty() {
            targets.insert(resource.clone(), target);
        }
        let Some(target) = targets.get(&resource) else { continue };
        let scales = scales.entry(target.clone()).or_default();
        let is_about = |last: &Scale| {
            second - last.second <= OUTCOME_SECS
                && counts.is_none_or(|it| it == (last.from, last.to))
        };
        if ["failed", "canceled"].contains(&status.as_str()) {
            scales.pop_if(|last| is_about(last));
        } else if let Some((from, to)) = counts {
            scales.pop_if(|last| is_about(last));
            scales.push(Scale { second, from, to });
        }
    }
    scales
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_scale_counts_once_and_only_if_no_later_entry_says_that_it_failed() {
        let entry = |second, action: &str, status: &str, properties: Value| {
            Entry::from(json!({
                "eventTimestamp": time(second),
                "resourceId": "/setting",
                "operationName": {"value": format!("Microsoft.Insights/AutoscaleSettings/{action}/Action")},
                "status": {"value": status},
                "properties": {"eventProperties": properties.to_string()},
            }))
        };
        let counts = |from, to| json!({"OldInstancesCount": from, "NewInstancesCount": to});
        let begun = |from, to| json!({"ResourceName": "Orders", "OldInstancesCount": from, "NewInstancesCount": to});
        let scales = scales_by_target(vec![
            entry(0, "Scaleup", "Succeeded", begun(1, 2)),
            entry(120, "ScaleupResult", "Succeeded", counts(1, 2)),
            entry(600, "Scaleup", "Succeeded", begun(2, 4)),
            entry(700, "ScaleupResult", "Failed", json!({})),
            entry(900, "Flapping", "Succeeded", begun(2, 1)),
        ]);
        assert_eq!(scales["orders"], [Scale { second: 120, from: Units(1), to: Units(2) }]);
    }
}
