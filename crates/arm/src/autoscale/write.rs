//! Writes the engine's setting as Azure's JSON.

use autobus_engine::{PredictiveMode, Profile, Rule, Schedule, Setting};
use serde_json::{Value, json};

use super::schedule::DAYS;
use crate::{ResourceId, duration};

/// The `properties` of a setting for the resource `target`.
pub fn write(setting: &Setting, target: &str) -> Value {
    let profiles: Value = setting.profiles.iter().map(|each| profile(each, target)).collect();
    let mut properties =
        json!({"enabled": setting.enabled, "targetResourceUri": target, "profiles": profiles});
    if setting.predictive.mode != PredictiveMode::Disabled {
        properties["predictiveAutoscalePolicy"] = json!({
            "scaleMode": setting.predictive.mode,
            "scaleLookAheadTime": setting.predictive.look_ahead.map(duration::format),
        });
    }
    properties
}

fn profile(profile: &Profile, target: &str) -> Value {
    let mut written = json!({
        "name": profile.name,
        "capacity": {
            "minimum": profile.capacity.minimum.to_string(),
            "maximum": profile.capacity.maximum.to_string(),
            "default": profile.capacity.default.to_string(),
        },
        "rules": profile.rules.iter().map(|each| rule(each, target)).collect::<Value>(),
    });
    match &profile.schedule {
        Schedule::Default => {}
        Schedule::FixedDate(date) => {
            let [start, end] = [date.start, date.end].map(|time| date.zone.local(time).to_string());
            written["fixedDate"] =
                json!({"timeZone": date.zone.name(), "start": start, "end": end});
        }
        Schedule::Recurrence(weekly) => {
            let days: Vec<_> =
                weekly.days.iter().map(|day| DAYS[day.to_sunday_zero_offset() as usize]).collect();
            written["recurrence"] = json!({
                "frequency": "Week",
                "schedule": {"timeZone": weekly.zone.name(), "days": days, "hours": weekly.hours, "minutes": weekly.minutes},
            });
        }
    }
    written
}

fn rule(Rule { trigger, action }: &Rule, target: &str) -> Value {
    let resource = trigger.metric.resource.as_deref().unwrap_or(target);
    let dimensions = trigger.metric.dimensions.iter().map(|dimension| {
        json!({"DimensionName": dimension.name, "Operator": dimension.operator, "Values": dimension.values})
    });
    let whole = trigger.threshold as i64;
    let mut metric_trigger = json!({
        "metricName": trigger.metric.name,
        "metricResourceUri": resource,
        "timeGrain": duration::format(trigger.grain),
        "statistic": trigger.statistic,
        "timeWindow": duration::format(trigger.window),
        "timeAggregation": trigger.aggregation,
        "operator": trigger.operator,
        "threshold": if whole as f64 == trigger.threshold { json!(whole) } else { json!(trigger.threshold) },
        "dimensions": dimensions.collect::<Value>(),
        "dividePerInstance": trigger.divide_per_instance,
    });
    if let Some(namespace) = &trigger.metric.namespace {
        metric_trigger["metricNamespace"] = namespace.as_str().into();
    } else if resource.parse::<ResourceId>().is_ok_and(|id| id.is_type(crate::NAMESPACE_TYPE)) {
        metric_trigger["metricNamespace"] = crate::NAMESPACE_TYPE.to_lowercase().into();
    }
    json!({
        "metricTrigger": metric_trigger,
        "scaleAction": {
            "direction": action.direction,
            "type": action.kind,
            "value": action.value.to_string(),
            "cooldown": duration::format(action.cooldown),
        },
    })
}
