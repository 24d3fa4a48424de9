//! A first setting, for a namespace that has none.

use autobus_engine::{
    Action, Aggregation, CPU, Capacity, Direction, Ladder, Metric, Operator, Predictive, Profile,
    Rule, ScaleType, Schedule, Setting, Statistic, Trigger, Units,
};
use jiff::SignedDuration;
use serde_json::{Value, json};

use super::write::write;
use crate::{ResourceId, SETTING_TYPE};

/// "Service Bus premium messaging tier" advises more units above 70% CPU. The window allows for
/// metrics that are 5 to 10 minutes late.
const OUT: Threshold = Threshold { percent: 70.0, window_mins: 10, cooldown_mins: 10 };
/// Half the units double the CPU, to 50%, which leaves room. A scale-in within the hour saves
/// nothing, so there is no hurry.
const IN: Threshold = Threshold { percent: 25.0, window_mins: 45, cooldown_mins: 30 };

struct Threshold {
    percent: f64,
    window_mins: i64,
    cooldown_mins: i64,
}

/// Cautious rules on CPU, over all of a namespace's sizes. When metrics are missing it goes up to
/// the `present` size.
pub fn starter(ladder: Ladder, present: Option<Units>) -> Setting {
    let [minimum, .., maximum] = ladder.sizes().unwrap_or([1, 2, 4, 8, 16].map(Units));
    let default = ladder.round_up(present.unwrap_or(minimum)).clamp(minimum, maximum);
    let profile = Profile {
        name: "default".to_owned(),
        capacity: Capacity { minimum, maximum, default },
        rules: vec![
            rule(Direction::Increase, Operator::GreaterThan, OUT),
            rule(Direction::Decrease, Operator::LessThan, IN),
        ],
        schedule: Schedule::Default,
    };
    Setting { enabled: true, profiles: vec![profile], predictive: Predictive::default() }
}

/// A whole new resource that runs `setting` on a namespace.
pub fn resource(setting: &Setting, namespace: &ResourceId, region: Option<&str>) -> Value {
    let name = format!("{}-autoscale", namespace.name());
    let mut resource = json!({"type": SETTING_TYPE, "apiVersion": "2022-10-01", "name": name});
    if let Some(region) = region {
        resource["location"] = region.into();
    }
    resource["properties"] = write(setting, namespace.as_str());
    resource
}

fn rule(direction: Direction, operator: Operator, threshold: Threshold) -> Rule {
    Rule {
        trigger: Trigger {
            metric: Metric::named(CPU),
            grain: SignedDuration::from_mins(1),
            statistic: Statistic::Average,
            window: SignedDuration::from_mins(threshold.window_mins),
            aggregation: Aggregation::Average,
            operator,
            threshold: threshold.percent,
            divide_per_instance: false,
        },
        action: Action {
            direction,
            kind: ScaleType::ServiceAllowedNextValue,
            value: 1,
            cooldown: SignedDuration::from_mins(threshold.cooldown_mins),
        },
    }
}
