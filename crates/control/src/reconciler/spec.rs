//! What a reconciler has been told to do.

use autobus_arm::autoscale::Parsed;
use autobus_engine::{self as engine, Billing, Policy, PredictiveMode, Sampling, Setting};
use jiff::SignedDuration;

use crate::model::{Authority, Target};
use crate::notify::Audience;
use crate::options::Options;

/// A target's orders and setting as of one revision.
pub(crate) struct TargetSpec {
    pub(crate) target: Target,
    /// A target with no setting has one that is not enabled.
    pub(crate) setting: Setting,
    pub(crate) setting_revision: i64,
    pub(crate) audience: Audience,
    pub(crate) policy: Policy,
    pub(crate) overload_price: f64,
    pub(crate) billing: Billing,
    pub(crate) single_steps: bool,
}

impl TargetSpec {
    /// `setting` comes with the revision that last changed it.
    pub(crate) fn new(target: Target, setting: Option<(Parsed, i64)>, options: &Options) -> Self {
        let (mut setting, notifications, setting_revision) = match setting {
            Some((parsed, revision)) => (parsed.setting, parsed.notifications, revision),
            None => {
                let predictive = Default::default();
                (Setting { enabled: false, profiles: Vec::new(), predictive }, Vec::new(), 0)
            }
        };
        // It is kept for as long as the target, so its lists get no room to grow.
        setting.profiles.shrink_to_fit();
        setting.profiles.iter_mut().for_each(|profile| profile.rules.shrink_to_fit());
        Self {
            policy: target.orders.policy.or(options.policy).unwrap_or(setting.policy()),
            audience: Audience::new(&notifications, options),
            overload_price: options.overload_price,
            billing: options.billing,
            single_steps: options.single_steps,
            target,
            setting,
            setting_revision,
        }
    }

    pub(crate) fn authority(&self) -> &Authority {
        self.target.authority()
    }

    /// Whether there is anything to do: a process to run, or a reason to ask Azure each minute.
    pub(crate) fn needs_a_reconciler(&self) -> bool {
        self.target.is_local() || self.setting.enabled || self.is_attached()
    }

    pub(crate) fn is_attached(&self) -> bool {
        self.target.orders.attached.is_some()
    }

    pub(crate) fn forecasts(&self) -> bool {
        self.policy == Policy::Predictive
            || self.setting.predictive.mode != PredictiveMode::Disabled
    }

    /// How the engine is run for a namespace that is sampled so, and takes `delay` to resize.
    pub(crate) fn engine_options(
        &self,
        sampling: Sampling,
        delay: SignedDuration,
    ) -> engine::Options {
        let mut options = engine::Options::new(self.policy, sampling);
        options.forecast.delay = delay;
        options.forecast.overload_price = self.overload_price;
        options.forecast.billing = self.billing;
        options.single_steps = self.single_steps;
        options
    }
}
