//! The activity log: run history, under the names in "Diagnostic settings in autoscale".

use autobus_arm::ResourceId;
use autobus_arm::metrics::Localized;
use autobus_control::{Cause, Event, Happening, HistoryQuery};
use autobus_engine::Units;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::Call;
use super::filter::Filter;
use crate::api::error::{Error, Result};
use crate::api::request::{self, SKIP_TOKEN};

/// The most events of the run history on one page. One can make two entries.
const PAGE: usize = 200;
const TIME: &str = "eventTimestamp";
/// What a filter may name beside the time, and where an entry has it.
const FIELDS: [(&str, &str); 8] = [
    ("resourceGroupName", "/resourceGroupName"),
    ("resourceUri", "/resourceId"),
    ("resourceId", "/resourceId"),
    ("resourceProvider", "/resourceProviderName/value"),
    ("correlationId", "/correlationId"),
    ("caller", "/caller"),
    ("status", "/status/value"),
    ("category", "/category/value"),
];

/// A page of entries, newest first.
pub(super) async fn list(call: &Call<'_>) -> Result<Value> {
    let fields: Vec<_> =
        FIELDS.iter().map(|(field, _)| *field).chain([TIME, "eventChannels"]).collect();
    let filter = Filter::of(&call.address, &fields)?;
    let bound = |operator| filter.values(TIME, operator).next().map(request::time).transpose();
    let from = bound("ge")?
        .ok_or_else(|| Error::bad_request("the $filter must have `eventTimestamp ge TIME`"))?;
    let to = call.address.parsed::<Timestamp>(SKIP_TOKEN)?.or(bound("le")?);
    let query =
        HistoryQuery { from: Some(from), to, changes_only: false, limit: Some(PAGE as u32 + 1) };

    let may_match = |id: &ResourceId| {
        filter.admits("resourceGroupName", id.resource_group().unwrap_or_default())
            && ["resourceUri", "resourceId"].iter().all(|field| filter.admits(field, id.as_str()))
    };
    let namespaces = call.control.overview().await?;
    let mut events = Vec::new();
    for namespace in
        namespaces.iter().filter(|each| may_match(&each.id) || each.setting.iter().any(may_match))
    {
        events.extend(
            call.control
                .history(&namespace.id, query)
                .await?
                .into_iter()
                .map(|event| (namespace, event)),
        );
        events.sort_by_key(|(_, event)| std::cmp::Reverse(event.id));
        events.truncate(PAGE + 1);
    }
    let more = events.len() > PAGE;
    events.truncate(PAGE);
    let next = events
        .last()
        .filter(|_| more)
        .and_then(|(_, event)| Timestamp::from_microsecond(event.id).ok());

    let selected = call.address.parameter("$select").map(|names| names.to_lowercase());
    let select = |mut entry: Value| {
        if let Some((names, members)) = selected.as_ref().zip(entry.as_object_mut()) {
            members.retain(|key, _| {
                names.split(',').any(|name| name.trim().eq_ignore_ascii_case(key))
            });
        }
        entry
    };
    let matches = |entry: &Value| {
        let text = |pointer| entry.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
        FIELDS.iter().all(|(field, pointer)| filter.admits(field, text(pointer)))
    };
    let all = events
        .iter()
        .flat_map(|(namespace, event)| entries(&namespace.id, namespace.setting.as_ref(), event));
    Ok(call.page(all.filter(matches).map(select).collect(), next.map(|time| time.to_string())))
}

/// The entries for one event, newest first. Reasons for holding, short of flapping, make none.
fn entries(namespace: &ResourceId, setting: Option<&ResourceId>, event: &Event) -> Vec<Value> {
    let autoscale = |name, operation: &str, status, sizes| {
        let operation = format!("Microsoft.Insights/AutoscaleSettings/{operation}/Action");
        Entry {
            resource: setting.unwrap_or(namespace),
            category: "Autoscale",
            name,
            operation,
            status,
            sizes,
        }
    };
    let direction = |from, to| if to > from { "Scaleup" } else { "Scaledown" };
    let result = |status, from, to| {
        autoscale(
            "GetOperationStatusResult",
            &format!("{}Result", direction(from, to)),
            status,
            Some((from, to)),
        )
    };
    let entries = match &event.what {
        Happening::Changed(change) => {
            let (from, to) = (change.from, change.to);
            let issued =
                autoscale("AutoscaleAction", direction(from, to), "Succeeded", Some((from, to)));
            match change.cause {
                Cause::Decision(_) => vec![result("Succeeded", from, to), issued],
                Cause::Manual | Cause::Outside => {
                    let operation = "Microsoft.ServiceBus/namespaces/write".to_owned();
                    vec![Entry {
                        resource: namespace,
                        category: "Administrative",
                        name: "EndRequest",
                        operation,
                        ..issued
                    }]
                }
            }
        }
        Happening::Held(record) if record.decision.flapping().is_some() => {
            vec![autoscale(
                "Flapping",
                "Flapping",
                "Succeeded",
                Some((record.decision.from, record.decision.to)),
            )]
        }
        Happening::Failed(_, Some(_)) => {
            vec![autoscale("AutoscaleAction", "Scale", "Failed", None)]
        }
        Happening::MetricsMissing(_) => {
            vec![autoscale("MetricFailure", "MetricFailure", "Failed", None)]
        }
        Happening::MetricsBack => {
            vec![autoscale("MetricRecovery", "MetricRecovery", "Succeeded", None)]
        }
        _ => Vec::new(),
    };
    entries
        .iter()
        .enumerate()
        .map(|(index, entry)| entry.to_json(namespace, event, index))
        .collect()
}

struct Entry<'a> {
    resource: &'a ResourceId,
    category: &'static str,
    name: &'static str,
    operation: String,
    status: &'static str,
    sizes: Option<(Units, Units)>,
}

impl Entry<'_> {
    fn to_json(&self, namespace: &ResourceId, event: &Event, index: usize) -> Value {
        let Self { resource, category, name, operation, status, sizes } = self;
        let word = |word: &str| Localized::new(word, word);
        let guid = |part: usize| uuid::Uuid::from_u64_pair(event.id as u64, part as u64);
        let (description, resource_type) = (event.what.reason(), resource.resource_type());
        let mut properties = json!({"Description": description, "ResourceName": namespace});
        if let Some((from, to)) = sizes {
            properties["OldInstancesCount"] = from.to_string().into();
            properties["NewInstancesCount"] = to.to_string().into();
        }
        if let Some(profile) = event.what.decision().and_then(|record| record.profile.as_deref()) {
            properties["ActiveAutoscaleProfile"] = json!({"Name": profile}).to_string().into();
        }
        json!({
            "id": format!("{resource}/events/{}/ticks/{}", guid(index + 1), event.id),
            "eventDataId": guid(index + 1),
            "correlationId": guid(0),
            "operationId": guid(0),
            "eventTimestamp": event.time,
            "submissionTimestamp": event.time,
            "eventName": word(name),
            "category": word(category),
            "operationName": word(operation),
            "status": word(status),
            "level": if *status == "Failed" { "Error" } else { "Informational" },
            "caller": if *category == "Autoscale" { "Microsoft.Insights/autoscaleSettings" } else { "autobus" },
            "description": description,
            "subscriptionId": resource.subscription(),
            "resourceGroupName": resource.resource_group(),
            "resourceProviderName": word(resource_type.split('/').next().unwrap_or_default()),
            "resourceType": word(&resource_type),
            "resourceId": resource,
            "properties": properties,
        })
    }
}
