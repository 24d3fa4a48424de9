//! The old and new values of an edit, in the words of the portal's pages.

use autobus_arm::{ResourceId, duration};
use autobus_control::Difference;
use autobus_engine::words::{self, capitalised, profile_label};
use maud::{Markup, html};
use serde_json::Value;

use super::wording::{label, read_rule};

/// Members that only hold others, and would add nothing to a field's name.
const WRAPPERS: [&str; 6] =
    ["properties", "metricTrigger", "scaleAction", "capacity", "schedule", "email"];
/// The most characters that are shown of one value.
const LONGEST_VALUE: usize = 300;

/// `versions` are the resource before and after, from which conditions get their names.
pub(super) fn table(differences: &[Difference], versions: [&Value; 2]) -> Markup {
    html! {
        table.differences {
            thead { tr { th { "What" } th { "Before" } th { "After" } } }
            tbody {
                @for Difference { path, before, after, .. } in differences {
                    @let body = if after.is_null() { versions[0] } else { versions[1] };
                    tr { th scope="row" { (place(path, body)) } td { (shown(before)) } td { (shown(after)) } }
                }
            }
        }
    }
}

/// A path in a resource's `body`, as the portal's pages would lead to it.
fn place(path: &str, body: &Value) -> String {
    if path == "sku.capacity" {
        return "Messaging units".to_owned();
    }
    let step = |step: &str| {
        let (key, index) = step.trim_end_matches(']').split_once('[').unwrap_or((step, ""));
        match (key, index.parse::<usize>()) {
            ("profiles", Ok(index)) => {
                match body["properties"]["profiles"][index]["name"].as_str() {
                    Some(name) => format!("Condition “{}”", profile_label(name)),
                    None => format!("Profile {}", index + 1),
                }
            }
            ("rules", Ok(index)) => format!("Rule {}", index + 1),
            ("webhooks", Ok(index)) => format!("Webhook {}", index + 1),
            ("notifications", _) => "Notify".to_owned(),
            ("enabled", _) => "Custom autoscale".to_owned(),
            ("manualUnits", _) => "Manual scale".to_owned(),
            ("scaleIn", _) => "Scale-in".to_owned(),
            ("scaleOut", _) => "Scale-out".to_owned(),
            ("targetResourceUri", _) => "Namespace".to_owned(),
            ("metricResourceUri", _) => "Metric source".to_owned(),
            _ => label(key).map_or_else(|| capitalised(key), str::to_owned),
        }
    };
    path.split('.').filter(|it| !WRAPPERS.contains(it)).map(step).collect::<Vec<_>>().join(" › ")
}

fn shown(value: &Value) -> String {
    let text = match value {
        Value::Null => "–".to_owned(),
        Value::Bool(on) => (if *on { "Yes" } else { "No" }).to_owned(),
        Value::Number(number) => number.to_string(),
        Value::String(text) => match (text.parse::<ResourceId>(), duration::parse(text)) {
            (Ok(id), _) => id.name().to_owned(),
            (_, Ok(period)) => words::duration(period),
            _ => text.clone(),
        },
        Value::Array(elements) if elements.is_empty() => "–".to_owned(),
        Value::Array(elements) => elements.iter().map(shown).collect::<Vec<_>>().join("; "),
        Value::Object(members) if members.contains_key("serviceUri") => "a webhook".to_owned(),
        Value::Object(members) => {
            let source = value["metricTrigger"]["metricResourceUri"].as_str();
            match read_rule(value, source.unwrap_or_default()) {
                Some(rule) => format!("Scale {}", words::rule(&rule)),
                None => members.iter().filter_map(member).collect::<Vec<_>>().join(", "),
            }
        }
    };
    match text.char_indices().nth(LONGEST_VALUE) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text,
    }
}

/// One member of a value that comes or goes whole, unless it says nothing.
fn member((key, value): (&String, &Value)) -> Option<String> {
    match value {
        Value::Bool(false) => None,
        Value::Array(elements) if elements.is_empty() => None,
        _ if key == "operation" => None,
        _ if WRAPPERS.contains(&key.as_str()) || key == "webhooks" => Some(shown(value)),
        _ => Some(format!("{}: {}", label(key).unwrap_or(key), shown(value))),
    }
}
