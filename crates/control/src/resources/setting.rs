//! Autoscale settings, and the targets that they are aimed at.

use autobus_arm::autoscale::{self, Parsed};
use autobus_arm::json::Node;
use autobus_arm::{ResourceId, metrics};
use autobus_engine::{Ladder, Trigger};
use serde_json::{Value, json};

use super::{Draft, Kind, namespace};
use crate::orders::Orders;
use crate::store::{Edit, Target};
use crate::{Control, Error, Result, notify};

const TARGET: &str = "properties.targetResourceUri";

/// The setting in Azure's spelling, with no nulls: the specification allows none.
pub(super) fn respell(setting: &Value) -> Value {
    fn drop_nulls(value: &mut Value) {
        match value {
            Value::Array(elements) => elements.iter_mut().for_each(drop_nulls),
            Value::Object(members) => {
                members.retain(|_, member| !member.is_null());
                members.values_mut().for_each(drop_nulls);
            }
            _ => {}
        }
    }
    let mut setting = autoscale::normalize(setting);
    drop_nulls(&mut setting);
    setting
}

pub(super) async fn draft(control: &Control, edit: &mut Edit, draft: &mut Draft) -> Result<()> {
    let properties = &mut draft.properties;
    let enabled = properties.flag("enabled", false)?;
    let name = properties.text("name")?;
    properties.set("name", name.unwrap_or_else(|| draft.id.name().to_owned()));
    let parsed = autoscale::parse(&json!({"properties": properties}))
        .map_err(|error| Error::invalid("BadRequest", &error).at(error.path))?;

    let Some(target) = &parsed.target else {
        let problem = "must be the id of a Service Bus namespace; to rehearse a setting on a local \
                       one, use `autobus deploy --namespace`";
        return Err(properties.wrong("targetResourceUri", problem));
    };
    if !target.is_type(Kind::Namespace.resource_type()) {
        let message = format!(
            "only a Service Bus namespace can be scaled, not a `{}`",
            target.resource_type()
        );
        return Err(Error::invalid("UnsupportedResourceType", message).at(TARGET));
    }
    let rival = edit.target(target).await?.and_then(|target| target.setting);
    if let Some(rival) = rival.filter(|rival| *rival != draft.id) {
        let message = format!(
            "namespace `{}` has the autoscale setting `{}` already, and can have only one",
            target.name(),
            rival.name(),
        );
        return Err(Error::conflict("SettingAlreadyExists", message).at(TARGET));
    }

    for (index, notification) in parsed.notifications.iter().enumerate() {
        notify::check_recipients(notification).map_err(|(member, problem)| {
            properties.wrong(&format!("notifications[{index}].{member}"), problem)
        })?;
    }

    let local = control.hosts(target);
    for (path, trigger) in triggers(&parsed) {
        draft.notes.extend(check_trigger(&path, trigger, local)?);
    }
    if local {
        let Some(namespace) = edit.resource(target).await? else {
            return Err(Error::invalid("TargetResourceNotFound", Kind::Namespace.missing(target))
                .at(TARGET));
        };
        check_bounds(&parsed, namespace::ladder(namespace::partitions(&namespace.body)))?;
    }
    if !enabled {
        draft.notes.push(
            "it is not `enabled`, so it scales nothing; `autobus scale NAME auto` switches it on"
                .to_owned(),
        );
    }
    if !parsed.refused_by_azure.is_empty() {
        draft.notes.push("Azure would refuse it; `autobus check` says why".to_owned());
    }
    Ok(())
}

fn triggers(parsed: &Parsed) -> impl Iterator<Item = (String, &Trigger)> {
    parsed.setting.profiles.iter().enumerate().flat_map(|(profile, each)| {
        let path =
            move |rule| format!("properties.profiles[{profile}].rules[{rule}].metricTrigger");
        each.rules.iter().enumerate().map(move |(rule, each)| (path(rule), &each.trigger))
    })
}

/// Refuses a rule that could never have data, or gives a note if that is so only here.
fn check_trigger(path: &str, trigger: &Trigger, local: bool) -> Result<Option<String>> {
    let name = &trigger.metric.name;
    let own = trigger.metric.resource.is_none();
    if own && metrics::find(name).is_none() {
        let message = format!("a Service Bus namespace has no metric `{name}`");
        return Err(Error::invalid("UnsupportedMetric", message).at(format!("{path}.metricName")));
    }
    if !local && trigger.grain.as_secs() < 60 {
        let message = "Azure has no metrics finer than a minute; a shorter `timeGrain` needs a local namespace";
        return Err(Error::invalid("BadRequest", message).at(format!("{path}.timeGrain")));
    }
    let measured = own
        && autobus_broker::Metric::ALL
            .iter()
            .any(|metric| metric.name().eq_ignore_ascii_case(name));
    Ok((local && !measured).then(|| {
        let whose = if own { "" } else { " of another resource" };
        format!("`{name}`{whose} is not measured here, and without it nothing is scaled in")
    }))
}

/// Refuses bounds that hold none of a namespace's sizes.
pub(crate) fn check_bounds(parsed: &Parsed, ladder: Ladder) -> Result<()> {
    for (index, profile) in parsed.setting.profiles.iter().enumerate() {
        let (least, most) = (profile.capacity.minimum, profile.capacity.maximum);
        if !(least..=most).contains(&ladder.round_up(least)) {
            let message = format!(
                "the namespace has no size from {least} to {most}: it takes {}",
                namespace::sizes(ladder)
            );
            return Err(Error::invalid("BadRequest", message)
                .at(format!("properties.profiles[{index}].capacity")));
        }
    }
    Ok(())
}

/// Blanks the webhooks in a setting, or in a part of one. A webhook's URL, and the properties sent to
/// it, are what its receiver knows us by.
pub fn hide_webhooks(value: &mut Value) {
    match value {
        Value::Array(elements) => elements.iter_mut().for_each(hide_webhooks),
        Value::Object(members) => {
            for (key, member) in members {
                match member.as_array_mut().filter(|_| key.eq_ignore_ascii_case("webhooks")) {
                    Some(webhooks) => {
                        webhooks.fill(json!({"serviceUri": "https://hidden.invalid/"}))
                    }
                    None => hide_webhooks(member),
                }
            }
        }
        _ => {}
    }
}

/// An id in `group` that no setting has: that of `name`, or else of `name` with a number.
pub(crate) async fn free_id(edit: &mut Edit, group: &ResourceId, name: &str) -> Result<ResourceId> {
    let mut id = Kind::Setting.id(group, name);
    for number in 2.. {
        if edit.resource(&id).await?.is_none() {
            break;
        }
        id = Kind::Setting.id(group, &format!("{name}-{number}"));
    }
    Ok(id)
}

/// The namespace that a stored setting is aimed at.
pub(crate) fn target_of(setting: &Value) -> Option<ResourceId> {
    setting["properties"]["targetResourceUri"].as_str()?.parse().ok()
}

/// Aims a setting's properties at a namespace, and with them the rules that read the former target.
pub(crate) fn retarget(properties: &mut Value, namespace: &ResourceId) {
    let draft = autoscale::Draft::read(&Node::from(&*properties));
    properties["targetResourceUri"] = namespace.as_str().into();
    let profiles = properties["profiles"].as_array_mut().into_iter().flatten();
    for (profile, read) in profiles.zip(&draft.profiles) {
        let rules = profile.get_mut("rules").and_then(Value::as_array_mut).into_iter().flatten();
        for (rule, read) in rules.zip(&read.rules) {
            let elsewhere = read.metric.as_ref().is_some_and(|metric| metric.resource.is_some());
            let trigger = rule.get_mut("metricTrigger").and_then(Value::as_object_mut);
            if let Some(trigger) = trigger.filter(|_| !elsewhere || draft.target.is_none()) {
                trigger.insert("metricResourceUri".to_owned(), namespace.as_str().into());
                trigger.shift_remove("metricResourceLocation");
            }
        }
    }
}

/// Tells the control loop that a setting went from `before` to `after`.
pub(super) async fn aim(
    edit: &mut Edit,
    id: &ResourceId,
    before: Option<&Value>,
    after: Option<&Value>,
) -> Result<()> {
    let enabled = |setting: &Value| setting["properties"]["enabled"] == true;
    let news = match (before.map(enabled), after.map(enabled)) {
        (Some(false), Some(true)) => Some("Autoscale was switched on."),
        (Some(true), Some(false)) => Some("Autoscale was switched off."),
        (Some(_), Some(_)) => Some("The setting was changed."),
        _ => None,
    };
    let (before, after) = (before.and_then(target_of), after.and_then(target_of));
    if let Some(left) = before.filter(|before| Some(before) != after.as_ref())
        && let Some(mut target) = edit.target(&left).await?
    {
        target.setting = None;
        // Leave to change production ends with the setting that it was given for.
        if !target.is_local() {
            target.orders = Orders::default();
        }
        edit.put_target(&target).await?;
    }
    if let Some(aimed) = after {
        let target = edit.target(&aimed).await?.unwrap_or_else(|| Target::new(aimed, None));
        if let Some(note) = news {
            edit.note(target.uid, note.to_owned()).await?;
        }
        edit.put_target(&Target { setting: Some(id.clone()), ..target }).await?;
    }
    Ok(())
}
