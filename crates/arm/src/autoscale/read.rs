//! Reads a setting's JSON into a draft. The limits are those of the Autoscale Settings REST API.

use autobus_engine::{
    Aggregation, Dimension, DimensionOperator, Direction, Metric, Operator, Predictive,
    PredictiveMode, ScaleType, Schedule, Statistic, Units, words,
};
use jiff::SignedDuration;

use super::cursor::{Cursor, Log};
use super::draft::written_rules;
use super::{Draft, DraftProfile, DraftRule, ErrorKind, Notification, Webhook, schedule};
use crate::json::{Lookup, Node, Sketch};
use crate::words::list;
use crate::{NAMESPACE_TYPE, duration};

// Of a list that passes its limit, up to twice that much is still read and checked.

/// The most profiles that Azure takes in a setting.
pub const MAX_PROFILES: usize = 20;
/// The most rules that Azure takes in a profile.
pub const MAX_RULES: usize = 10;
/// Far above any service's count of instances.
const MAX_COUNT: u32 = 1_000_000;
const MINUTE: SignedDuration = SignedDuration::from_mins(1);
const HALF_DAY: SignedDuration = SignedDuration::from_hours(12);
const WEEK: SignedDuration = SignedDuration::from_hours(7 * 24);

impl Draft {
    /// Reads a whole resource, the output of `az`, or the bare properties.
    pub fn read(document: &Node) -> Self {
        let log = Log::default();
        let is_wrapped =
            document.member("properties").is_some() && document.member("profiles").is_none();
        let root = Cursor::new(&log, document);
        let properties = if is_wrapped { root.get("properties") } else { root }.object();
        let target = properties
            .get("targetResourceUri")
            .or(Sketch::default(), Cursor::label)
            .filter(|target| !target.is_empty());
        let enabled = properties.get("enabled").or(None, |enabled| Some(enabled.flag())).flatten();
        let profiles = profiles(
            &properties.get("profiles"),
            target
                .clone()
                .or_else(|| implied_target(properties.node()?))
                .map(|id| id.key())
                .as_ref(),
        );
        let predictive =
            predictive(properties.get("predictiveAutoscalePolicy")).unwrap_or_default();
        let notifications = notifications(&properties.get("notifications"));
        Self {
            document: document.clone(),
            prefix: if is_wrapped { "properties." } else { "" },
            enabled,
            target,
            profiles,
            predictive,
            notifications,
            problems: log.problems.into_inner(),
            refused_by_azure: log.refused_by_azure.into_inner(),
            unsettled: log.unsettled.into_inner(),
        }
    }
}

/// A setting with no target is taken to be for the first namespace that its rules read, or failing
/// that for whatever they read first, unless that is plainly something else.
fn implied_target(properties: &Node) -> Option<Sketch> {
    let mut uris = written_rules(properties.member("profiles")?.elements())
        .filter_map(|rule| rule.at("metricTrigger.metricResourceUri")?.sketch());
    uris.find(|uri| !uri.is_id() || uri.is_type(NAMESPACE_TYPE))
}

fn profiles(list: &Cursor<'_>, target: Option<&Sketch>) -> Vec<DraftProfile> {
    let items = list.items();
    if items.is_empty() || items.len() > MAX_PROFILES {
        list.invalid(format!("a setting has 1 to {MAX_PROFILES} profiles, not {}", items.len()));
    }
    let profiles: Vec<_> = items
        .iter()
        .take(2 * MAX_PROFILES)
        .map(|item| profile(&item.clone().object(), target))
        .collect();
    let mut defaults = profiles
        .iter()
        .zip(&items)
        .filter(|(profile, _)| profile.schedule == Some(Schedule::Default));
    if let (Some((first, _)), Some((second, item))) = (defaults.next(), defaults.next()) {
        item.invalid(format!(
            "`{}` and `{}` both have no schedule, and a setting has one default profile at most; give one a \
             `recurrence` or a `fixedDate`",
            first.name, second.name
        ));
    }
    profiles
}

fn profile(profile: &Cursor<'_>, target: Option<&Sketch>) -> DraftProfile {
    let name = profile
        .get("name")
        .required_by_azure()
        .or("default".into(), Cursor::label)
        .unwrap_or_default()
        .to_string();
    let capacity = profile.get("capacity").object();
    let [minimum, maximum, default] = ["minimum", "maximum", "default"]
        .map(|key| capacity.get(key).integer(0, MAX_COUNT).map(Units));
    check_order(&capacity, minimum, default, maximum);
    let list = profile.get("rules");
    let items = list.optional_items();
    if items.len() > MAX_RULES {
        list.invalid(format!("a profile has at most {MAX_RULES} rules, not {}", items.len()));
    }
    let rules =
        items.into_iter().take(2 * MAX_RULES).map(|item| rule(&item.object(), target)).collect();
    DraftProfile { name, minimum, maximum, default, rules, schedule: schedule::read(profile) }
}

fn check_order(
    capacity: &Cursor<'_>,
    minimum: Option<Units>,
    default: Option<Units>,
    maximum: Option<Units>,
) {
    let above =
        |high: Option<Units>, low: Option<Units>| high.zip(low).filter(|(high, low)| high > low);
    let (key, relation, bound) =
        match (above(minimum, maximum), above(minimum, default), above(default, maximum)) {
            (Some((_, maximum)), ..) => ("minimum", "above the maximum", maximum),
            (_, Some((minimum, _)), _) => ("default", "below the minimum", minimum),
            (.., Some((_, maximum))) => ("default", "above the maximum", maximum),
            _ => return,
        };
    let values = [("minimum", minimum), ("default", default), ("maximum", maximum)];
    let values = list(
        values.iter().filter_map(|(name, units)| Some(format!("{name} {}", (*units)?))),
        "and",
    );
    let value = capacity.get(key);
    let error = value.error(
        ErrorKind::CapacityOrder,
        format!("with {values}, the {key} is {relation}, which Azure refuses"),
    );
    value.note(error.suggesting(Some(bound)));
}

fn rule(rule: &Cursor<'_>, target: Option<&Sketch>) -> DraftRule {
    let trigger = rule.get("metricTrigger").object();
    let action = rule.get("scaleAction").object();
    let (metric, source) = metric(&trigger, target);
    let grain = grain(&trigger.get("timeGrain"));
    let window =
        period(&trigger.get("timeWindow"), grain.unwrap_or(SignedDuration::from_secs(1)), HALF_DAY);
    let kind = action.get("type").choice(ScaleType::ALL);
    // Azure's own tools write 0 for a scale to nothing, and where the value means nothing.
    let least =
        u32::from(matches!(kind, Some(ScaleType::ChangeCount | ScaleType::PercentChangeCount)));
    DraftRule {
        metric,
        source,
        grain,
        statistic: trigger
            .get("statistic")
            .or(Statistic::Average, |value| value.choice(Statistic::ALL)),
        window,
        aggregation: trigger
            .get("timeAggregation")
            .or(Aggregation::Average, |value| value.choice(Aggregation::ALL)),
        operator: trigger.get("operator").choice(Operator::ALL),
        threshold: trigger.get("threshold").read("a number", Node::as_number),
        divide_per_instance: trigger.get("dividePerInstance").or(false, Cursor::flag),
        direction: action.get("direction").choice(Direction::ALL),
        kind,
        value: action.get("value").or(1, |value| value.integer(least, MAX_COUNT)),
        cooldown: period(&action.get("cooldown"), SignedDuration::ZERO, WEEK),
    }
}

fn grain(value: &Cursor<'_>) -> Option<SignedDuration> {
    let grain = period(value, SignedDuration::from_secs(1), HALF_DAY)?;
    if (MINUTE..HALF_DAY).contains(&grain) && grain.as_secs() % 60 != 0 {
        let message = format!(
            "`timeGrain` is {}, but Azure keeps metrics by whole minutes",
            words::duration(grain)
        );
        let error = value.error(ErrorKind::Duration, message);
        value.note_for_azure(error.suggesting(Some(duration::format(MINUTE))));
    }
    Some(grain)
}

/// A duration that must lie between two others, and that Azure takes only from a minute up.
fn period(
    value: &Cursor<'_>,
    least: SignedDuration,
    most: SignedDuration,
) -> Option<SignedDuration> {
    let period = value.duration()?;
    let error = |rule: &str, better: SignedDuration| {
        let message = format!("`{}` is {}, but {rule}", value.name(), words::duration(period));
        value.error(ErrorKind::Duration, message).suggesting(Some(duration::format(better)))
    };
    if period > most {
        // `P5M` is five months.
        let minutes = i32::try_from(period.as_hours() / (30 * 24))
            .ok()
            .filter(|_| period.as_hours() % (30 * 24) == 0);
        let better = minutes.map_or(most, |minutes| (MINUTE * minutes).min(most));
        value.note(error(&format!("Azure takes at most {}", words::duration(most)), better));
    } else if period < least {
        let what = if value.name() == "timeWindow" {
            "it must hold a `timeGrain` of"
        } else {
            "it must be at least"
        };
        value.note(error(&format!("{what} {}", words::duration(least)), least.max(MINUTE)));
    } else if period < MINUTE {
        value.note_for_azure(error(
            "Azure refuses less than 1 minute; only a local namespace can run this",
            MINUTE,
        ));
    }
    Some(period)
}

/// The metric, and the resource that has it unless that is the one whose key is `target`.
fn metric(trigger: &Cursor<'_>, target: Option<&Sketch>) -> (Option<Metric>, Option<Sketch>) {
    let name = trigger.get("metricName").text();
    let uri = trigger.get("metricResourceUri").required_by_azure();
    let id = uri.or(Sketch::default(), Cursor::label);
    let dimensions: Vec<_> =
        trigger.get("dimensions").optional_items().into_iter().map(dimension).collect();
    let namespace = trigger.get("metricNamespace");
    let namespace_name = namespace.or(Sketch::default(), Cursor::label).unwrap_or_default();
    let source = id.clone().filter(|id| !id.is_empty() && target != Some(&id.key()));
    if source.is_some() {
        uri.needed_live();
        namespace.needed_live();
    }
    let namespace = namespace_name.known().filter(|name| source.is_some() && !name.is_empty());
    let metric = id.and(name).and_then(|name| {
        Some(Metric {
            name: name.trim().to_owned(),
            resource: source.as_ref().map(|id| format!("{id:#}")),
            namespace: namespace.map(str::to_owned),
            dimensions: dimensions.into_iter().collect::<Option<_>>()?,
        })
    });
    (metric, source)
}

fn dimension(dimension: Cursor<'_>) -> Option<Dimension> {
    let dimension = dimension.object();
    let name = dimension.get("DimensionName").text();
    let operator = dimension.get("Operator").choice(DimensionOperator::ALL);
    let values = dimension
        .get("Values")
        .items()
        .iter()
        .map(|value| value.text().map(str::to_owned))
        .collect::<Option<_>>();
    Some(Dimension { name: name?.to_owned(), operator: operator?, values: values? })
}

fn predictive(policy: Cursor<'_>) -> Option<Predictive> {
    policy.node()?;
    let policy = policy.object();
    let mode = policy.get("scaleMode").choice(PredictiveMode::ALL)?;
    let look_ahead = policy.get("scaleLookAheadTime");
    Some(Predictive {
        mode,
        look_ahead: look_ahead
            .node()
            .and_then(|_| period(&look_ahead, SignedDuration::ZERO, 60 * MINUTE)),
    })
}

/// No decision depends on these, so whatever is unknown in them is passed over.
fn notifications(list: &Cursor<'_>) -> Vec<Notification> {
    fn known<'a>(list: &Cursor<'a>) -> impl Iterator<Item = Cursor<'a>> + use<'a> {
        let is_known =
            |value: &Cursor<'_>| value.node().is_some_and(|node| node.unknown().is_none());
        let items = if is_known(list) { list.items() } else { Vec::new() };
        items.into_iter().filter(is_known)
    }
    let webhook = |webhook: Cursor<'_>| {
        let webhook = webhook.object();
        let text =
            |node: &Node| node.as_str().map_or_else(|| node.to_value().to_string(), str::to_owned);
        let properties = webhook.get("properties").node().map_or(&[][..], Node::members);
        Some(Webhook {
            uri: webhook
                .get("serviceUri")
                .or(Sketch::default(), Cursor::label)?
                .known()
                .filter(|uri| !uri.is_empty())?
                .to_owned(),
            properties: properties
                .iter()
                .filter(|(_, value)| value.unknown().is_none())
                .map(|(key, value)| (key.to_string(), text(value)))
                .collect(),
        })
    };
    let notification = |notification: Cursor<'_>| {
        let notification = notification.object();
        let email = notification.get("email");
        let flag = |key| email.get(key).node().and_then(Node::as_flag).unwrap_or(false);
        let addresses = known(&email.get("customEmails")).filter_map(|address| address.text());
        Notification {
            custom_emails: addresses
                .filter(|address| !address.is_empty())
                .map(str::to_owned)
                .collect(),
            administrators: flag("sendToSubscriptionAdministrator"),
            co_administrators: flag("sendToSubscriptionCoAdministrators"),
            webhooks: known(&notification.get("webhooks")).filter_map(webhook).collect(),
        }
    };
    known(list).map(notification).collect()
}
