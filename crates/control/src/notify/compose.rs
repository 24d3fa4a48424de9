//! Writes the letters for an event.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use autobus_arm::ResourceId;
use autobus_arm::autoscale::Notification;
use autobus_engine::Units;
use jiff::Timestamp;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::json;

use crate::model::{
    Cause, Change, Channel, Directory, Happening, Interest, Letter, Notice, Target, Tone,
};
use crate::options::Options;

/// The webhook property that asks for more than Azure would send: failures and recoveries.
const ALERTS_PROPERTY: &str = "autobus.alerts";

/// Who hears of a namespace: those whom its setting names, and those who hear of all.
#[derive(Default)]
pub(crate) struct Audience {
    addresses: Vec<String>,
    webhooks: Vec<(String, BTreeMap<String, String>)>,
    shared: Directory,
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
    /// Why, in a sentence or two, and then at length.
    reason: String,
    evidence: Vec<String>,
    tone: Tone,
}

impl Audience {
    pub(crate) fn new(notifications: &[Notification], options: &Options) -> Self {
        let mail = &options.mail;
        let mut audience = Self { shared: options.directory.clone(), ..Self::default() };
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

    /// Whether any recipient's address or URL passes `test`.
    pub(crate) fn includes(&self, test: impl Fn(&str) -> bool) -> bool {
        let mut own = self.addresses.iter().chain(self.webhooks.iter().map(|(url, _)| url));
        own.any(|it| test(it)) || self.shared.recipients().iter().any(|it| test(&it.address))
    }

    /// Only a webhook's origin is ever shown, which may not tell it from another.
    fn shares_host(&self, url: &str) -> bool {
        let origin = |url: &str| url::Url::parse(url).ok().map(|url| url.origin());
        self.webhooks.iter().filter(|(other, _)| origin(other) == origin(url)).count() > 1
    }

    /// Only those whom the setting names.
    pub(crate) fn without_shared(self) -> Self {
        Self { shared: Directory::default(), ..self }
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
            reason: change.reason(),
            evidence: match cause {
                Cause::Decision(record) if change.instead_of.is_none() => record.reasons(),
                _ => vec![change.reason()],
            },
            tone: Tone::Change,
        };
        self.write(Some(subject), &news, now)
    }

    pub(crate) fn alert(&self, subject: &Subject, what: &Happening, now: Timestamp) -> Vec<Letter> {
        self.write_alert(Some(subject), what, now)
    }

    /// Trouble that is no one namespace's.
    pub(crate) fn alert_of_controller(&self, what: &Happening, now: Timestamp) -> Vec<Letter> {
        self.write_alert(None, what, now)
    }

    fn write_alert(
        &self,
        subject: Option<&Subject>,
        what: &Happening,
        now: Timestamp,
    ) -> Vec<Letter> {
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
            title: format!("{} {title}", subject.map_or("autobus", |it| it.namespace.name())),
            reason: what.reason(),
            evidence: vec![what.reason()],
            tone: if status == "Resolved" { Tone::Recovery } else { Tone::Trouble },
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
            reason: details.clone(),
            evidence: vec![details.clone()],
            details,
            tone: Tone::Test,
        };
        self.write(Some(subject), &news, now)
    }

    fn write(&self, subject: Option<&Subject>, news: &News, now: Timestamp) -> Vec<Letter> {
        let is_alert = matches!(news.tone, Tone::Trouble | Tone::Recovery);
        let mut letters = Vec::new();
        for (number, (url, properties)) in (1..).zip(&self.webhooks) {
            let wants_alerts =
                properties.get(ALERTS_PROPERTY).is_some_and(|it| it.eq_ignore_ascii_case("true"));
            if wants_alerts || !is_alert {
                letters.push(Letter::Webhook {
                    number: self.shares_host(url).then_some(number),
                    url: url.clone(),
                    body: payload(subject, news, properties, now),
                });
            }
        }
        letters.extend(self.addresses.iter().map(|to| mail(to, subject, news, now)));

        for recipient in self.shared.recipients() {
            let is_wanted = match recipient.interest {
                Interest::All => true,
                Interest::Changes => !is_alert,
                Interest::Trouble => news.tone != Tone::Change,
            };
            let to = recipient.address;
            if !is_wanted || letters.iter().any(|letter| letter.recipient() == to) {
                continue;
            }
            letters.push(match recipient.channel {
                Channel::Webhook => Letter::Webhook {
                    url: to,
                    body: payload(subject, news, &BTreeMap::new(), now),
                    number: None,
                },
                channel => Letter::Notice { channel, to, notice: self.notice(subject, news, now) },
            });
        }
        letters
    }

    fn notice(&self, subject: Option<&Subject>, news: &News, now: Timestamp) -> Notice {
        const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-');
        // Names repeat across subscriptions, and ids do not.
        let page = subject.map(|it| {
            format!("/namespaces/{}/history", utf8_percent_encode(it.namespace.as_str(), ESCAPED))
        });
        Notice {
            title: news.title.clone(),
            text: news.reason.clone(),
            link: self.shared.portal_origin().map(|origin| origin + page.as_deref().unwrap_or("/")),
            time: now,
            tone: news.tone,
        }
    }
}

fn mail(to: &str, subject: Option<&Subject>, news: &News, now: Timestamp) -> Letter {
    let about = subject.map(|it| format!("Namespace: {}\nSetting: {}\n", it.namespace, it.setting));
    let (title, evidence) = (&news.title, news.evidence.join("\n"));
    Letter::Mail {
        to: to.to_owned(),
        subject: format!("autobus: {title}"),
        text: format!("{title}.\n\n{evidence}\n\nTime: {now:.0}\n{}", about.unwrap_or_default()),
    }
}

/// The body in "Use autoscale actions to send email and webhook alert notifications". What names
/// the namespace is null in news of the controller itself.
fn payload(
    subject: Option<&Subject>,
    news: &News,
    properties: &BTreeMap<String, String>,
    now: Timestamp,
) -> String {
    let (namespace, setting) = subject.map(|it| (it.namespace, it.setting)).unzip();
    let sizes = news.sizes.map(|(from, to)| (from.to_string(), to.to_string()));
    let (old_capacity, new_capacity) = sizes.unwrap_or_default();
    json!({
        "version": "1.0",
        "status": news.status,
        "operation": news.operation,
        "context": {
            "timestamp": format!("{now:.7}"),
            "id": setting,
            "name": setting.map(ResourceId::name),
            "details": news.details,
            "subscriptionId": namespace.map(ResourceId::subscription),
            "resourceGroupName": namespace.and_then(ResourceId::resource_group),
            "resourceName": namespace.map(ResourceId::name),
            "resourceType": namespace.map(|id| id.resource_type().to_lowercase()),
            "resourceId": namespace,
            "portalLink": namespace.map(|id| format!("https://portal.azure.com/#resource{id}")),
            "resourceRegion": subject.map(|it| it.region),
            "oldCapacity": old_capacity,
            "newCapacity": new_capacity,
        },
        "properties": properties,
    })
    .to_string()
}
