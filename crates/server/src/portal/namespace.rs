//! The namespace that a page is about, and the heading and tabs that its pages share.

use std::ops::Range;
use std::sync::Arc;

use autobus_advisor::backtest::Conditions;
use autobus_arm::{ResourceId, autoscale};
use autobus_control::{Control, Overview, Resource, hide_webhooks};
use autobus_engine::{Ladder, Metric, Point, Policy, Setting, Units, Zone};
use axum::extract::{FromRequestParts, Path};
use axum::http::request::Parts;
use jiff::{SignedDuration, Timestamp};
use maud::{Markup, html};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::{Error, Result, layout, overview};
use crate::access::Caller;
use crate::{Role, Shared};

/// The pages of a namespace.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Tab {
    Configure,
    History,
    Json,
    Notify,
    /// Only a local namespace has it.
    Entities,
}

impl Tab {
    const ALL: [Self; 5] =
        [Self::Configure, Self::History, Self::Json, Self::Notify, Self::Entities];

    pub(super) fn path(self) -> &'static str {
        match self {
            Self::Configure => "",
            Self::History => "/history",
            Self::Json => "/json",
            Self::Notify => "/notify",
            Self::Entities => "/entities",
        }
    }

    fn title(self) -> &'static str {
        match self {
            Self::Configure => "Configure",
            Self::History => "Run history",
            Self::Json => "JSON",
            Self::Notify => "Notify",
            Self::Entities => "Entities",
        }
    }
}

pub(super) struct Namespace {
    /// The name or the id by which the address knows it.
    key: String,
    /// Who is looking at it.
    pub(super) caller: Caller,
    pub(super) overview: Overview,
    /// Its autoscale setting as it is stored. Only an owner's has the webhooks.
    pub(super) resource: Option<Resource>,
    /// The same, understood.
    pub(super) setting: Option<Setting>,
    /// The region of its setting, or else its own.
    pub(super) location: String,
    /// A policy that was named for it, and so outranks the setting's.
    pub(super) forced_policy: Option<Policy>,
    /// The world that a replay of it assumes.
    pub(super) conditions: Conditions,
}

/// The address of the namespace with this name or id.
pub(super) fn url(key: &str) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-');
    format!("/namespaces/{}", utf8_percent_encode(key, ESCAPED))
}

impl FromRequestParts<Arc<Shared>> for Namespace {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, shared: &Arc<Shared>) -> Result<Self> {
        let Path(key) =
            Path::from_request_parts(parts, shared).await.map_err(Error::bad_request)?;
        let caller = Caller::from_request_parts(parts, shared).await;
        let caller = caller.map_err(|status| Error::new(status, "Nobody is signed in."))?;
        Self::load(&shared.control, caller, key).await
    }
}

impl Namespace {
    async fn load(control: &Control, caller: Caller, key: String) -> Result<Self> {
        let overview = control.namespace(&key).await?;
        let mut found = control.get(overview.setting.as_ref().unwrap_or(&overview.id)).await?;
        if caller.role < Role::Owner {
            hide_webhooks(&mut found.body);
        }
        let location = found.body["location"].as_str().unwrap_or_default().to_owned();
        let resource = overview.setting.is_some().then_some(found);
        let setting =
            resource.as_ref().and_then(|it| autoscale::parse(&it.body).ok()).map(|it| it.setting);

        let options = control.options();
        let asked = setting.as_ref().map(Setting::policy).unwrap_or_default();
        let forced_policy =
            (options.policy.is_some() || overview.policy != asked).then_some(overview.policy);
        let on_azure =
            |time| if overview.local { SignedDuration::ZERO } else { whole_minutes(time) };
        let conditions = Conditions {
            // The loop may look sooner than metrics come. The `backtest` command assumes the same.
            lag: on_azure(options.azure.lag.max(Conditions::default().lag)),
            delay: on_azure(options.azure.delay),
            price: options.price,
            overload_price: options.overload_price,
            billing: options.billing,
            single_steps: options.single_steps,
            ladder: overview.ladder,
            ..Conditions::default()
        };
        Ok(Self { key, caller, overview, resource, setting, location, forced_policy, conditions })
    }

    /// The namespace as it is now.
    pub(super) async fn reload(&self, control: &Control) -> Result<Self> {
        Self::load(control, self.caller.clone(), self.key.clone()).await
    }

    /// Whether the caller has `role`, or a higher one.
    pub(super) fn allows(&self, role: Role) -> bool {
        self.caller.role >= role
    }

    pub(super) fn id(&self) -> &ResourceId {
        &self.overview.id
    }

    pub(super) fn name(&self) -> &str {
        self.id().name()
    }

    pub(super) fn units(&self) -> Option<Units> {
        self.overview.units
    }

    pub(super) fn ladder(&self) -> Ladder {
        self.overview.ladder
    }

    /// The zone in which its times are told, as they are in the reasons for its decisions.
    pub(super) fn zone(&self) -> Zone {
        self.setting.as_ref().and_then(Setting::zone).cloned().unwrap_or_else(Zone::utc)
    }

    /// The address of something of this namespace's.
    pub(super) fn url(&self, path: &str) -> String {
        url(&self.key) + path
    }

    /// What a rule on `metric` would have read, in buckets that start on multiples of their width.
    pub(super) async fn points(
        &self,
        control: &Control,
        metric: &Metric,
        times: Range<Timestamp>,
        width_secs: i64,
    ) -> Result<Vec<Point>> {
        Ok(control
            .rule_points(self.id(), metric, times, SignedDuration::from_secs(width_secs))
            .await?)
    }

    /// One of its pages.
    pub(super) fn page(&self, tab: Tab, content: Markup) -> Markup {
        let content = html! {
            section.summary #summary data-live {
                div.title { h1 { (self.name()) } (overview::badges(&self.overview)) }
                (overview::facts(&self.overview, &self.conditions))
            }
            nav.tabs aria-label="Scale" {
                @for each in Tab::ALL.into_iter().filter(|&each| each != Tab::Entities || self.overview.local) {
                    a href=(self.url(each.path())) aria-current=[(each == tab).then_some("page")] { (each.title()) }
                }
            }
            (content)
        };
        layout::page(&self.caller, &format!("{} · {}", tab.title(), self.name()), content)
    }
}

/// The work asked of a namespace, in units' worth of CPU.
pub(super) fn demand(cpu: &Point) -> f64 {
    cpu.mean() / 100.0 * f64::from(cpu.units)
}

/// A replay moves by the minute.
fn whole_minutes(time: SignedDuration) -> SignedDuration {
    SignedDuration::from_mins(time.as_mins())
}
