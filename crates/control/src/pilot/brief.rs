//! What a pilot has been told to do.

use autobus_arm::autoscale;
use autobus_engine::{Policy, PredictiveMode, Setting};

use super::State;
use crate::Options;
use crate::notify::Audience;
use crate::store::{Listed, Target};

/// A target's orders and setting as of one revision.
pub(crate) struct Brief {
    pub(crate) target: Target,
    /// A target with no setting has one that is not enabled.
    pub(crate) setting: Setting,
    pub(crate) setting_revision: i64,
    pub(crate) audience: Audience,
    pub(crate) policy: Policy,
    pub(crate) overload_price: f64,
}

impl Brief {
    pub(crate) fn new(listed: &Listed, options: &Options) -> Self {
        let target = listed.target.clone();
        let parsed = listed.setting.as_ref().and_then(|(body, _)| {
            let body = serde_json::from_str(body).unwrap_or_default();
            autoscale::parse(&body)
                .inspect_err(|error| tracing::error!(%target.id, %error, "unreadable setting"))
                .ok()
        });
        let (setting, audience) = match parsed {
            Some(parsed) => (parsed.setting, Audience::new(&parsed.notifications, &options.mail)),
            None => {
                let setting = Setting {
                    enabled: false,
                    profiles: Vec::new(),
                    predictive: Default::default(),
                };
                (setting, Audience::default())
            }
        };
        Self {
            policy: target.orders.policy.or(options.policy).unwrap_or(setting.policy()),
            setting_revision: listed.setting.as_ref().map_or(0, |(_, revision)| *revision),
            overload_price: options.overload_price,
            target,
            setting,
            audience,
        }
    }

    /// Whether the target may be written to. Giving way to Azure's own autoscale takes back the
    /// permission then in force, and no later one.
    pub(crate) fn may_act(&self, state: &State) -> bool {
        let given_up = state.yielded.as_ref().map(|(permission, _)| *permission);
        let permission = self.target.orders.apply;
        self.target.is_local() || (permission.is_some() && permission != given_up)
    }

    /// Whether there is anything to do: a process to run, or a reason to ask Azure each minute.
    pub(crate) fn needs_a_pilot(&self) -> bool {
        self.target.is_local() || self.setting.enabled || self.target.orders.attached
    }

    pub(crate) fn forecasts(&self) -> bool {
        self.policy == Policy::Predictive
            || self.setting.predictive.mode != PredictiveMode::Disabled
    }
}
