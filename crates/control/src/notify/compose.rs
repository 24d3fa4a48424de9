//! Writes the letters for an event.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use autobus_arm::ResourceId;
use autobus_arm::autoscale::Notification;
use autobus_engine::Units;
use jiff::Timestamp;
use serde_json::json;

use crate::model::{Cause, Change, Happening, Letter, Target};
use crate::options::Options;

/// The webhook property that asks for more than Azure would send: failures and recoveries.
const ALERTS_PROPERTY: &str = "autobus.alerts";

/// Who a setting notifies.
#[derive(Default)]
pub(crate) struct Audience {
    addresses: Vec<String>,
    webhooks: Vec<(String, BTreeMap<String, String>)>,
}

/// The namespace that a letter is about.
pub(crate) struct Subject<'a> {
    namespace: &'a ResourceId,
    setting: &'a ResourceId,
    region: &'a str,
}

impl<'a> Subject<'a> {
    pub(crate) fn new(target: &'a Target, region: &'a str) -> Self {
        let setting = target.orders.origin().or(target.setting.as_ref());
        Self { namespace: &target.id, setting: setting.unwrap_or(&target.id), region }
    }
}

/// The facts of one notification, which webhooks get as JSON and people as text.
struct News<'a> {
    status: &'a str,
    operation: &'a str,
    details: String,
    sizes: Option<(Units, Units)>,
    title: String,
    evidence: Vec<String>,
    to_every_webhook: bool,
}

impl Audience {
    pub(crate) fn new(notifications: &[Notification], options: &Options) -> Self {
        let mail = &options.mail;
        let mut audience = Self::default();
        for notification in notifications {
            let lists = [
                (true, &notification.custom_emails),
                (notification.administrators, &mail.administrators),
                (notification.co_administrators, &mail.co_administrators),
            ];
            for address in lists.into_iter().filter(|(on, _)| *on).flat_map(|(_, list)| list) {
                if !audience.addresses.iter().any(|known| known.eq_ignore_ascii_case(address)) {
                    audience.addresses.push(address.clone());
                }
            }
            audience.webhooks.extend(notification.webhooks.iter().map(|webhook| {
                (webhook.uri.clone(), webhook.properties.clone().into_iter().collect())
            }));
        }
        audience
    }

    pub(crate) fn has_addresses(&self) -> bool {
        !self.addresses.is_empty()
    }

    pub(crate) fn scaled(&self, subject: &Subject, change: &Change, now: Timestamp) -> Vec<Letter> {
        let Change { from, to, cause, .. } = change;
        let (operation, way) = match to.cmp(from) {
            Ordering::Less => ("Scale In", "in"),
            _ => ("Scale Out", "out"),
        };
        let name = subject.namespace.name();
        let news = News {
            status: "Activated",
            operation,
            details: format!(
                "Autoscale successfully started scale operation for resource '{name}' from \
                 capacity '{from}' to capacity '{to}'"
            ),
            sizes: Some((*from, *to)),
            title: format!("{name} is scaling {way} from {from} to {to:#}"),
            evidence: match cause {
                Cause::Decision(record) if change.instead_of.is_none() => record.reasons(),
                _ => vec![change.reason()],
            },
            to_every_webhook: true,
        };
        self.write(subject, &news, now)
    }

    pub(crate) fn alert(&self, subject: &Subject, what: &Happening, now: Timestamp) -> Vec<Letter> {
        let (status, operation, title) = match what {
            Happening::Failed(..) => ("Activated", "Scale Failed", "cannot be scaled"),
            Happening::Recovered => ("Resolved", "Scale Recovered", "can be scaled again"),
            Happening::Lapsed => ("Resolved", "Scale Recovered", "no longer needs a resize"),
            Happening::MetricsMissing(_) => ("Activated", "Metric Failure", "has no metrics"),
            Happening::MetricsBack => ("Resolved", "Metric Recovery", "has metrics again"),
            Happening::Yielded(_) => ("Activated", "Watching", "is back with Azure's autoscale"),
            Happening::Alerted(trouble) => ("Activated", trouble.kind.label(), "needs attention"),
            Happening::Cleared(trouble) => ("Resolved", trouble.kind.label(), "is in order again"),
            _ => return Vec::new(),
        };
        let news = News {
            status,
            operation,
            details: what.reason(),
            sizes: None,
            title: format!("{} {title}", subject.namespace.name()),
            evidence: vec![what.reason()],
            to_every_webhook: false,
        };
        self.write(subject, &news, now)
    }

    /// Shaped like a scale, so that a receiver parses it, but with a size that does not change.
    pub(crate) fn test(&self, subject: &Subject, units: Units, now: Timestamp) -> Vec<Letter> {
        let details = "This is a test notification from autobus. Nothing was scaled.".to_owned();
        let news = News {
            status: "Activated",
            operation: "Test",
            sizes: Some((units, units)),
            title: format!("Test notification for {}", subject.namespace.name()),
            evidence: vec![details.clone()],
            details,
            to_every_webhook: true,
        };
        self.write(subject, &news, now)
    }

    fn write(&self, subject: &Subject, news: &News, now: Timestamp) -> Vec<Letter> {
        let webhooks = self.webhooks.iter().filter(|(_, properties)| {
            let asked = properties.get(ALERTS_PROPERTY);
            news.to_every_webhook || asked.is_some_and(|value| value.eq_ignore_ascii_case("true"))
        });
        let webhooks = webhooks.map(|(url, properties)| Letter::Webhook {
            url: url.clone(),
            body: payload(subject, news, properties, now),
        });
        let mails = self.addresses.iter().map(|to| Letter::Mail {
            to: to.clone(),
            subject: format!("autobus: {}", news.title),
            text: format!(
                "{}.\n\n{}\n\nTime: {now:.0}\nNamespace: {}\nSetting: {}\n",
                news.title,
                news.evidence.join("\n"),
                subject.namespace,
                subject.setting,
            ),
        });
        webhooks.chain(mails).collect()
    }
}

/// The body in "Use autoscale actions to send email and webhook alert notifications".
fn payload(
    subject: &Subject,
    news: &News,
    properties: &BTreeMap<String, String>,
    now: Timestamp,
) -> String {
    let Subject { namespace, setting, region } = subject;
    let sizes = news.sizes.map(|(from, to)| (from.to_string(), to.to_string()));
    let (old_capacity, new_capacity) = sizes.unwrap_or_default();
    json!({
        "version": "1.0",
        "status": news.status,
        "operation": news.operation,
        "context": {
            "timestamp": format!("{now:.7}"),
            "id": setting,
            "name": setting.name(),
            "details": news.details,
            "subscriptionId": namespace.subscription(),
            "resourceGroupName": namespace.resource_group(),
            "resourceName": namespace.name(),
            "resourceType": namespace.resource_type().to_lowercase(),
            "resourceId": namespace,
            "portalLink": format!("https://portal.azure.com/#resource{namespace}"),
            "resourceRegion": region,
            "oldCapacity": old_capacity,
            "newCapacity": new_capacity,
        },
        "properties": properties,
    })
    .to_string()
}
