//! The orders that people give, and what they take those orders to mean.
//!
//! What they expect is kept apart from the [`Authority`] that the controller stores, so that the
//! checks do not rest on the code under test.

use autobus_arm::{NAMESPACE_TYPE, ResourceId, SETTING_TYPE, autoscale};
use autobus_engine::{Ladder, Pause, Policy, Units};
use jiff::Timestamp;
use serde_json::json;

use crate::model::{Attached, Authority, ManualScale, Order, Pin, Target, Uid};
use crate::options::Options;
use crate::reconciler::TargetSpec;

pub(super) const COOLDOWN_SECS: i64 = 300;

pub(super) struct People {
    /// The target as it is stored.
    pub(super) authority: Authority,
    pub(super) is_enabled: bool,
    pub(super) revision: i64,
    pub(super) setting_revision: i64,

    /// What they expect.
    pub(super) have_applied: bool,
    pub(super) manual: Option<Units>,
    pub(super) pin: Option<Pin>,
    pub(super) pause: Pause,
}

impl People {
    /// They have just attached the namespace with `--apply`.
    pub(super) fn new() -> Self {
        let mut people = Self {
            authority: Authority::new(false),
            is_enabled: true,
            revision: 0,
            setting_revision: 0,
            have_applied: false,
            manual: None,
            pin: None,
            pause: Pause::default(),
        };
        people.apply();
        people
    }

    pub(super) fn apply(&mut self) {
        self.write_setting(true);
        self.give(Order::Apply);
        self.have_applied = true;
    }

    /// Attaches it again with neither flag, which they expect to stop nothing.
    pub(super) fn attach(&mut self) {
        self.give(Order::Attach);
    }

    pub(super) fn watch(&mut self) {
        self.write_setting(true);
        self.stop_acting(Order::Watch);
    }

    /// The controller has found Azure's own setting on, or has been told to watch.
    pub(super) fn stop_acting(&mut self, order: Order) {
        self.give(order);
        (self.have_applied, self.manual, self.pin) = (false, None, None);
    }

    /// An edit of the setting, through the portal, a PUT or a deployment.
    pub(super) fn write_setting(&mut self, is_enabled: bool) {
        self.give(Order::Enable(is_enabled));
        (self.is_enabled, self.setting_revision) = (is_enabled, self.revision);
        if is_enabled {
            self.manual = None;
        }
    }

    pub(super) fn scale(&mut self, units: Units, now: Timestamp) {
        if self.have_applied {
            self.write_setting(false);
            // No two orders have the same time, even on a clock that has gone back.
            let ordered = now + jiff::SignedDuration::from_nanos(self.revision);
            assert!(self.give(Order::Scale(ManualScale { units, ordered })));
            (self.manual, self.pin) = (Some(units), None);
        }
    }

    pub(super) fn pin(&mut self, pin: Option<Pin>) {
        let is_allowed = pin.is_none() || (self.have_applied && self.is_enabled);
        assert_eq!(self.give(Order::Pin(pin)), is_allowed, "a pin was wrongly taken or refused");
        if is_allowed {
            self.pin = pin;
        }
    }

    pub(super) fn pause(&mut self, pause: Pause) {
        self.give(Order::Pause(pause));
        self.pause = pause;
    }

    /// The size that they have ordered, if they have.
    pub(super) fn ordered_units(&self, now: Timestamp) -> Option<Units> {
        self.pin.filter(|pin| now < pin.until).map(|pin| pin.units).or(self.manual)
    }

    /// Whether they count on autobus to scale out.
    pub(super) fn rely_on_autoscale(&self) -> bool {
        self.have_applied && self.is_enabled && !self.pause.scale_out
    }

    pub(super) fn spec(&self, ladder: Ladder, maximum: Units) -> TargetSpec {
        let mut spec = spec(ladder, maximum, self.authority.clone());
        spec.target.revision = self.revision;
        spec.setting.enabled = self.is_enabled;
        spec.setting_revision = self.setting_revision;
        spec
    }

    fn give(&mut self, order: Order) -> bool {
        let is_taken = self.authority.apply(order).is_ok();
        self.revision += i64::from(is_taken);
        is_taken
    }
}

/// The rules in Microsoft's guide, with one address to notify.
pub(super) fn spec(ladder: Ladder, maximum: Units, authority: Authority) -> TargetSpec {
    let id = ResourceId::resource("s", "g", NAMESPACE_TYPE, "orders");
    let rule = |operator, threshold, direction| {
        json!({
            "metricTrigger": {
                "metricName": "NamespaceCpuUsage", "metricResourceUri": id, "timeGrain": "PT1M",
                "statistic": "Average", "timeWindow": "PT10M", "timeAggregation": "Average",
                "operator": operator, "threshold": threshold,
            },
            "scaleAction": {
                "direction": direction, "type": "ServiceAllowedNextValue",
                "cooldown": format!("PT{COOLDOWN_SECS}S"),
            },
        })
    };
    let [least, second, ..]: [Units; 5] = ladder.sizes().unwrap();
    let parsed = autoscale::parse(&json!({
        "enabled": true,
        "targetResourceUri": id,
        "profiles": [{
            "name": "always",
            "capacity": {"minimum": least, "maximum": maximum, "default": second},
            "rules": [rule("GreaterThan", 75, "Increase"), rule("LessThan", 25, "Decrease")],
        }],
        "notifications": [{"operation": "Scale", "email": {"customEmails": ["on-call@example.com"]}}],
    }))
    .unwrap();

    let mut target = Target { uid: Uid(i64::from(u32::MAX / 2)), ..Target::new(id, None) };
    target.setting = Some(ResourceId::resource("local", "g", SETTING_TYPE, "orders"));
    target.orders.authority = authority;
    target.orders.attached = Some(Attached::default());
    let launcher = autobus_broker::Launcher { program: "unused".into(), arguments: Vec::new() };
    let options =
        Options { policy: Some(Policy::Rules), ..Options::new("unused".into(), launcher) };
    TargetSpec::new(target, Some((parsed, 1)), &options)
}
