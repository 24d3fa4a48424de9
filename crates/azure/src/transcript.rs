//! A record of requests and replies that is fit for a public bug report.
//!
//! Text is kept only where it is known to be Azure's own vocabulary, so a property that Azure adds
//! tomorrow is hidden too. Headers, and so tokens, are never recorded beyond a few by name.

use std::sync::Mutex;
use std::time::Instant;

use autobus_arm::ResourceId;
use jiff::Timestamp;
use serde_json::{Map, Value, json};

const HIDDEN: &str = "(hidden)";
/// Of a longer list, such as a day of minutes, only the last items are kept.
const ITEMS_KEPT: usize = 12;
/// Members, in lower case, whose text is one of Azure's fixed words, a number or a time.
const VOCABULARY: &[&str] = &[
    "actions",
    "code",
    "createdat",
    "direction",
    "errorcode",
    "eventtimestamp",
    "interval",
    "minimumtlsversion",
    "newinstancescount",
    "notactions",
    "oldinstancescount",
    "operator",
    "provisioningstate",
    "publicnetworkaccess",
    "role",
    "statistic",
    "status",
    "tier",
    "timeaggregation",
    "timegrain",
    "timespan",
    "timestamp",
    "timewindow",
    "type",
    "unit",
    "updatedat",
    "cooldown",
    "minimum",
    "maximum",
    "default",
];
/// The same for members that are Azure's words only within a certain parent.
const VOCABULARY_WITHIN: &[(&str, &str)] =
    &[("sku", "name"), ("name", "value"), ("operationname", "value"), ("status", "value")];
/// Objects in which the user chooses the names of the members too.
const USERS_OWN: &[&str] = &["tags", "userassignedidentities", "claims", "notifications"];
const QUERY_KEPT: &[&str] =
    &["api-version", "metricnames", "aggregation", "interval", "timespan", "$top", "$skip"];
const HEADERS_KEPT: &[&str] = &["retry-after", "x-ms-ratelimit-remaining-subscription-reads"];
/// Headers that hold an address, of which only the presence matters.
const HEADERS_NOTED: &[&str] = &["azure-asyncoperation", "location"];

/// It records nothing until it is started.
#[derive(Default)]
pub(crate) struct Transcript(Mutex<Option<Recording>>);

struct Recording {
    redactor: Redactor,
    exchanges: Vec<Value>,
}

/// A request that waits for its reply.
pub(crate) struct Pending {
    index: usize,
    sent: Instant,
}

impl Transcript {
    pub(crate) fn start(&self, redactor: Redactor) {
        *self.0.lock().unwrap() = Some(Recording { redactor, exchanges: Vec::new() });
    }

    pub(crate) fn finish(&self) -> Vec<Value> {
        self.0.lock().unwrap().take().map(|recording| recording.exchanges).unwrap_or_default()
    }

    pub(crate) fn sent(&self, request: &reqwest::Request) -> Option<Pending> {
        let mut recording = self.0.lock().unwrap();
        let Recording { redactor, exchanges } = recording.as_mut()?;
        let query = request.url().query_pairs().map(|(name, value)| {
            let value = if QUERY_KEPT.contains(&&*name) { &*value } else { HIDDEN };
            (name.to_string(), Value::from(value))
        });
        exchanges.push(json!({
            "time": Timestamp::now(),
            "method": request.method().as_str(),
            "path": path(request.url().path()),
            "query": query.collect::<Map<_, _>>(),
            "request": redactor.body(request.body().and_then(|body| body.as_bytes()).unwrap_or_default()),
        }));
        Some(Pending { index: exchanges.len() - 1, sent: Instant::now() })
    }

    pub(crate) fn answered(
        &self,
        pending: Option<Pending>,
        reply: &reqwest::Response,
        body: &[u8],
    ) {
        let Some(Pending { index, sent }) = pending else { return };
        let mut recording = self.0.lock().unwrap();
        let Some(Recording { redactor, exchanges }) = recording.as_mut() else { return };
        let headers = reply.headers().iter().filter_map(|(name, value)| match name.as_str() {
            name if HEADERS_KEPT.contains(&name) => {
                Some((name.into(), value.to_str().ok()?.into()))
            }
            name if HEADERS_NOTED.contains(&name) => Some((name.into(), HIDDEN.into())),
            _ => None,
        });
        let exchange = &mut exchanges[index];
        exchange["milliseconds"] = (sent.elapsed().as_millis() as u64).into();
        exchange["status"] = reply.status().as_u16().into();
        exchange["headers"] = Value::Object(headers.collect());
        exchange["reply"] = redactor.body(body);
    }
}

/// A path is a run of `/kind/name` pairs. The name of a provider is Azure's, and so is what follows
/// the activity log's `eventtypes`.
fn path(path: &str) -> String {
    let segments: Vec<_> = path.split('/').skip(1).collect();
    let pair = |pair: &[&str]| match *pair {
        [kind @ ("providers" | "eventtypes"), name] => format!("/{kind}/{name}"),
        [kind, _] => format!("/{kind}/{HIDDEN}"),
        _ => format!("/{}", pair[0]),
    };
    segments.chunks(2).map(pair).collect()
}

/// Takes names and secrets out of what Azure said about one namespace.
#[derive(Clone)]
pub(crate) struct Redactor {
    /// In lower case.
    names: Vec<String>,
}

impl Redactor {
    pub(crate) fn new(namespace: &ResourceId) -> Self {
        let names = [namespace.name(), namespace.subscription()].into_iter();
        Self { names: names.chain(namespace.resource_group()).map(str::to_lowercase).collect() }
    }

    /// A message keeps its wording, which is what a bug report is for, but no word that is quoted,
    /// is one of the names, or looks like an id, an address or a key.
    pub(crate) fn sentence(&self, text: &str) -> String {
        let mut is_quoted = false;
        let words = text.split_whitespace().map(|word| {
            let bare = word.trim_matches(|c: char| !c.is_alphanumeric()).to_lowercase();
            let quotes = ['\'', '"', '`'];
            is_quoted |= word.trim_start_matches('(').starts_with(quotes);
            let is_plain = bare.chars().all(char::is_alphabetic)
                || (bare.len() <= 6 && bare.parse::<f64>().is_ok())
                || bare.strip_prefix("subcode=").is_some_and(|code| code.parse::<u32>().is_ok())
                || bare.strip_suffix("'s").is_some_and(|stem| stem == "azure");
            let is_hidden = is_quoted || !is_plain || self.names.contains(&bare);
            is_quoted &= !word.trim_end_matches(['.', ',', ':', ';', ')']).ends_with(quotes);
            if is_hidden { HIDDEN } else { word }
        });
        words.collect::<Vec<_>>().join(" ")
    }

    fn body(&self, body: &[u8]) -> Value {
        match serde_json::from_slice(body) {
            Ok(value) => self.value("", "", &value),
            Err(_) if body.is_empty() => Value::Null,
            Err(_) => format!("({} bytes that are not JSON)", body.len()).into(),
        }
    }

    /// The value of the member `name` of the member `parent`, both in lower case.
    fn value(&self, parent: &str, name: &str, value: &Value) -> Value {
        let is_vocabulary =
            VOCABULARY.contains(&name) || VOCABULARY_WITHIN.contains(&(parent, name));
        match value {
            _ if USERS_OWN.contains(&name) => HIDDEN.into(),
            Value::String(text) if name.ends_with("message") => self.sentence(text).into(),
            Value::String(_) if !is_vocabulary => HIDDEN.into(),
            Value::Array(items) => {
                let dropped = items.len().saturating_sub(ITEMS_KEPT);
                let note = (dropped > 0).then(|| format!("({dropped} more)").into());
                let kept = items[dropped..].iter().map(|item| self.value(parent, name, item));
                note.into_iter().chain(kept).collect()
            }
            Value::Object(members) => members
                .iter()
                .map(|(member, value)| {
                    (member.clone(), self.value(name, &member.to_lowercase(), value))
                })
                .collect(),
            other => other.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reply_keeps_its_shape_and_azures_words_and_nothing_else() {
        let id = ResourceId::resource("1234", "Shop", autobus_arm::NAMESPACE_TYPE, "orders");
        let reply = json!({
            "name": "orders",
            "sku": {"name": "Premium", "capacity": 2},
            "tags": {"owner-ann": "ann@example.com"},
            "properties": {"status": "Active", "newSecret": "hunter2", "zoneRedundant": true},
            "error": {"message": "The client 'Ann Lee' with id 12ab-34 may not scale Orders at 10.0.0.1, SubCode=40901."},
        });
        let expected = json!({
            "name": HIDDEN,
            "sku": {"name": "Premium", "capacity": 2},
            "tags": HIDDEN,
            "properties": {"status": "Active", "newSecret": HIDDEN, "zoneRedundant": true},
            "error": {"message": "The client (hidden) (hidden) with id (hidden) may not scale (hidden) at (hidden) SubCode=40901."},
        });
        assert_eq!(Redactor::new(&id).body(reply.to_string().as_bytes()), expected);
        assert_eq!(
            path(&format!("{id}/queues")),
            "/subscriptions/(hidden)/resourceGroups/(hidden)/providers/Microsoft.ServiceBus/namespaces/(hidden)/queues"
        );
    }
}
