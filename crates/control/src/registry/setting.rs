//! Autoscale settings, and the targets that they are aimed at.

use autobus_arm::autoscale::{self, Parsed};
use autobus_arm::documents::{NamespaceDocument, SettingDocument};
use autobus_arm::json::Node;
use autobus_arm::{ResourceId, metrics};
use autobus_engine::{Ladder, Trigger};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::draft::Draft;
use super::kind::Kind;
use super::resource::target_of;
use super::subscription::Subscription;
use super::{history, namespace, orders};
use crate::error::{Error, Result};
use crate::model::{Happening, Mode, Order, Orders, Target, Trouble, TroubleKind};
use crate::notify::{self, Audience, Subject};
use crate::store::Edit;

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

pub(super) async fn draft(
    subscription: &Subscription,
    edit: &mut Edit,
    draft: &mut Draft,
) -> Result<()> {
    let properties = &mut draft.properties;
    let enabled = properties.flag("enabled", false)?;
    let name = properties.text("name")?;
    properties.set("name", name.unwrap_or_else(|| draft.id.name().to_owned()));
    let document = SettingDocument::read(json!({"properties": properties}))
        .map_err(|error| Error::invalid("BadRequest", &error).at(error.path))?;
    let parsed = document.parsed();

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

    let local = subscription.hosts(target);
    for (path, trigger) in triggers(parsed) {
        draft.notes.extend(check_trigger(&path, trigger, local)?);
    }
    if local {
        let Some(namespace) = edit.resource(target).await? else {
            return Err(Error::invalid("TargetResourceNotFound", Kind::Namespace.missing(target))
                .at(TARGET));
        };
        check_bounds(parsed, NamespaceDocument::read(namespace.body).ladder())?;
    } else if let Some(ladder) = edit.mended_state(target).await?.ladder {
        check_bounds(parsed, ladder)?;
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
    draft.setting = Some(document);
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

/// Makes a setting that has just been written the one of its namespace, and of no other.
pub(super) async fn aim(
    subscription: &Subscription,
    edit: &mut Edit,
    id: &ResourceId,
    before: Option<&Value>,
    after: &SettingDocument,
) -> Result<()> {
    if let Some(before) = before.filter(|before| target_of(before).as_ref() != after.target()) {
        withdraw(subscription, edit, id, before).await?;
    }
    let Some(namespace) = after.target() else { return Ok(()) };
    let mut target =
        edit.target(namespace).await?.unwrap_or_else(|| Target::new(namespace.clone(), None));
    target.setting = Some(id.clone());
    orders::give_order(edit, &mut target, Order::Enable(after.is_enabled())).await
}

/// Takes a setting away from its namespace. If that leaves nobody scaling it, the setting's
/// recipients are told now, since they go with it.
pub(super) async fn withdraw(
    subscription: &Subscription,
    edit: &mut Edit,
    id: &ResourceId,
    setting: &Value,
) -> Result<()> {
    let Some(namespace) = target_of(setting) else { return Ok(()) };
    let Some(mut target) = edit.target(&namespace).await? else { return Ok(()) };
    let (is_local, was_acting) = (target.is_local(), target.authority().mode() == Mode::Acting);
    // A local namespace that is being deleted too needs nobody.
    let is_left = !is_local || edit.resource(&namespace).await?.is_some();
    if was_acting && is_left {
        let text =
            "Nobody is scaling it: autobus no longer has a setting for it. It keeps its size.";
        let what = Happening::Alerted(Trouble::new(TroubleKind::Unattended, text));
        let notifications =
            autoscale::parse(setting).map(|parsed| parsed.notifications).unwrap_or_default();
        let region = edit.mended_state(&namespace).await?.region;
        let audience = Audience::new(&notifications, &subscription.options);
        let letters = audience.alert(&Subject::new(&target, &region), &what, Timestamp::now());
        edit.tell(&target, what, letters).await?;
    }

    target.setting = None;
    if !is_local {
        target.orders = Orders { authority: target.orders.authority, ..Orders::new(false) };
    }
    let note = history::sentence(id, "taken away")?;
    orders::give_order_as(edit, &mut target, Order::RemoveSetting { is_local }, Some(note)).await
}
