//! A setting as far as it could be understood.

use autobus_engine::{
    Action, Aggregation, Capacity, Direction, Metric, Operator, Predictive, Profile, Rule,
    ScaleType, Schedule, Setting, Statistic, Trigger, Units,
};
use jiff::SignedDuration;

use super::{Error, Notification, Parsed};
use crate::json::{Lookup, Node, Sketch};

/// A setting with holes. Unless it is said to be optional, each `None` has its reason in `problems`.
#[derive(Clone, Debug)]
pub struct Draft {
    /// What was read.
    pub document: Node,
    /// What the paths of its properties start with: `properties.`, or nothing if they are bare.
    pub prefix: &'static str,
    /// `enabled`, which is optional.
    pub enabled: Option<bool>,
    /// The `targetResourceUri`, which is optional.
    pub target: Option<Sketch>,
    /// The profiles.
    pub profiles: Vec<DraftProfile>,
    /// The `predictiveAutoscalePolicy`.
    pub predictive: Predictive,
    /// The `notifications`.
    pub notifications: Vec<Notification>,
    /// What keeps the setting from being run.
    pub problems: Vec<Error>,
    /// What Azure would refuse although it can run here.
    pub refused_by_azure: Vec<Error>,
    /// The other resources that rules read and whose ids are unknown. A replay needs no ids, but
    /// asking for metrics does.
    pub unsettled: Vec<Error>,
}

/// A [`Profile`] with holes.
#[derive(Clone, Debug)]
#[expect(missing_docs, reason = "as in the engine's type")]
pub struct DraftProfile {
    pub name: String,
    pub minimum: Option<Units>,
    pub maximum: Option<Units>,
    pub default: Option<Units>,
    pub rules: Vec<DraftRule>,
    pub schedule: Option<Schedule>,
}

/// A [`Rule`] with holes.
#[derive(Clone, Debug)]
#[expect(missing_docs, reason = "as in the engine's types")]
pub struct DraftRule {
    pub metric: Option<Metric>,
    /// The resource that it reads, if that is not the target. Where part of its id is unknown, the
    /// metric's own `resource` is only a label.
    pub source: Option<Sketch>,
    pub grain: Option<SignedDuration>,
    pub statistic: Option<Statistic>,
    pub window: Option<SignedDuration>,
    pub aggregation: Option<Aggregation>,
    pub operator: Option<Operator>,
    pub threshold: Option<f64>,
    pub divide_per_instance: Option<bool>,
    pub direction: Option<Direction>,
    pub kind: Option<ScaleType>,
    pub value: Option<u32>,
    pub cooldown: Option<SignedDuration>,
}

impl Draft {
    /// How many profiles and how many rules are written out, not counting lists that are unknown.
    pub fn counts(&self) -> (usize, usize) {
        let profiles = self.written_profiles();
        let is_known = |node: &&Node| node.unknown().is_none();
        (profiles.iter().filter(is_known).count(), written_rules(profiles).filter(is_known).count())
    }

    pub(super) fn written_profiles(&self) -> &[Node] {
        self.document.at(&format!("{}profiles", self.prefix)).map_or(&[], Node::elements)
    }

    /// The setting, or the first reason why there is none.
    pub fn finish(&self) -> Result<Parsed, Error> {
        let parsed = self.finish_for_replay()?;
        self.unsettled.first().cloned().map_or(Ok(parsed), Err)
    }

    /// As [`Self::finish`], for metrics that come from a file.
    pub fn finish_for_replay(&self) -> Result<Parsed, Error> {
        if let Some(problem) = self.problems.first() {
            return Err(problem.clone());
        }
        Ok(Parsed {
            setting: Setting {
                enabled: self.enabled.unwrap_or(false),
                profiles: self.profiles.iter().filter_map(DraftProfile::complete).collect(),
                predictive: self.predictive,
            },
            target: self.target.as_ref().and_then(|target| target.known()?.parse().ok()),
            notifications: self.notifications.clone(),
            refused_by_azure: self.refused_by_azure.clone(),
        })
    }
}

/// The rules of these profiles, as they are written.
pub(super) fn written_rules(profiles: &[Node]) -> impl Iterator<Item = &Node> {
    profiles.iter().filter_map(|profile| profile.member("rules")).flat_map(Node::elements)
}

impl DraftProfile {
    /// The profile, if it has no holes.
    pub fn complete(&self) -> Option<Profile> {
        Some(Profile {
            name: self.name.clone(),
            capacity: self.capacity()?,
            rules: self.rules.iter().map(DraftRule::complete).collect::<Option<_>>()?,
            schedule: self.schedule.clone()?,
        })
    }

    /// The capacity, if it has no holes.
    pub fn capacity(&self) -> Option<Capacity> {
        Some(Capacity { minimum: self.minimum?, maximum: self.maximum?, default: self.default? })
    }
}

impl DraftRule {
    /// The rule, if it has no holes.
    pub fn complete(&self) -> Option<Rule> {
        let trigger = Trigger {
            metric: self.metric.clone()?,
            grain: self.grain?,
            statistic: self.statistic?,
            window: self.window?,
            aggregation: self.aggregation?,
            operator: self.operator?,
            threshold: self.threshold?,
            divide_per_instance: self.divide_per_instance?,
        };
        let action = Action {
            direction: self.direction?,
            kind: self.kind?,
            value: self.value?,
            cooldown: self.cooldown?,
        };
        Some(Rule { trigger, action })
    }
}
