//! Who decides a namespace's size.
//!
//! [`Authority::apply`] is the only way to change that, and [`Authority::instruction`] is the only
//! place that knows what outranks what.

use autobus_arm::ResourceId;
use autobus_engine::{Pause, Units};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// Who decides, with the pin and the pause that stand over that.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Authority {
    decider: Decider,
    pin: Option<Pin>,
    pause: Pause,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Decider {
    /// Somebody else, or nobody. autobus writes nothing. Only a namespace on Azure is watched.
    Watching(WatchCause),
    /// autobus, by the setting.
    Autoscale,
    /// People. The order is absent if the setting is off or missing, and no size was named.
    ByHand(Option<ManualScale>),
}

/// Why a namespace is only watched.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum WatchCause {
    /// autobus has never been allowed to scale it.
    NeverApplied,
    /// A person took that permission back.
    Withdrawn,
    /// This setting of Azure's own was switched on.
    GaveWayTo(ResourceId),
}

/// A size that holds, whatever the setting says, until a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pin {
    /// The size.
    pub units: Units,
    /// When autoscale takes over again.
    pub until: Timestamp,
}

/// An order to go to a size once. Its time tells it from other orders for the same size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ManualScale {
    pub(crate) units: Units,
    pub(crate) ordered: Timestamp,
}

/// Everything that can change an [`Authority`].
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Order {
    /// `attach` alone, which must not stop the scaling by a slip.
    Attach,
    /// `attach --apply`.
    Apply,
    /// `attach --watch`.
    Watch,
    /// This setting of Azure's own was found switched on.
    GiveWay(ResourceId),
    /// The setting was written, through any door, with this value of `enabled`.
    Enable(bool),
    /// The setting was deleted or aimed elsewhere. On Azure that also withdraws `--apply`.
    RemoveSetting {
        is_local: bool,
    },
    Scale(ManualScale),
    /// `None` lifts the pin.
    Pin(Option<Pin>),
    Pause(Pause),
    /// Azure refused the last order for good, so what stood before it stands again.
    Restore(Authority),
}

/// Why an [`Order`] cannot be given. Each text follows the namespace's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Refusal {
    #[error("is only watched; attach it with --apply first")]
    Watching,
    #[error("is scaled by autobus; attach it with --apply to go on, or with --watch to stop")]
    Acting,
    #[error("cannot be pinned: autoscale is off, so nothing would end a pin; scale it by hand")]
    NoAutoscale,
}

impl Refusal {
    pub(crate) fn code(self) -> &'static str {
        match self {
            Self::Watching => "Watching",
            Self::Acting => "AlreadyActing",
            Self::NoAutoscale => "NoAutoscaleSetting",
        }
    }
}

/// What the control loop is to do now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Instruction {
    /// Record what the setting would do, and write nothing.
    Watch,
    /// Carry out this order.
    Scale(ManualScale),
    /// Go to this size and stay there.
    Hold(Units),
    /// Run the setting, but for the directions that are paused.
    Autoscale,
    /// Leave the size alone.
    Leave,
}

/// Who decides a namespace's size, in a word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// autobus does, by the setting.
    Acting,
    /// autobus records what it would do, and writes nothing.
    Watching,
    /// People do: there is no setting, or it is not enabled.
    Manual,
}

impl Mode {
    /// `acting`, `watching` or `manual`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Acting => "acting",
            Self::Watching => "watching",
            Self::Manual => "manual",
        }
    }
}

impl Authority {
    /// That of a namespace with no setting and no orders.
    pub(crate) fn new(is_local: bool) -> Self {
        let decider = if is_local {
            Decider::ByHand(None)
        } else {
            Decider::Watching(WatchCause::NeverApplied)
        };
        Self { decider, pin: None, pause: Pause::default() }
    }

    /// Takes an order. After a refusal nothing has changed.
    pub(crate) fn apply(&mut self, order: Order) -> Result<(), Refusal> {
        match (order, self.mode()) {
            (Order::Apply, _) => self.decider = Decider::Autoscale,
            (Order::Attach | Order::Watch, Mode::Watching) => {}
            (Order::Attach, _) => return Err(Refusal::Acting),
            (Order::Watch, _) => self.watch(WatchCause::Withdrawn),
            (Order::GiveWay(rival), _) => self.watch(WatchCause::GaveWayTo(rival)),

            (Order::Enable(true), Mode::Manual) => self.decider = Decider::Autoscale,
            (Order::Enable(false), Mode::Acting) => self.decider = Decider::ByHand(None),
            (Order::Enable(_), _) => {}
            (Order::RemoveSetting { is_local }, _) => *self = Self::new(is_local),

            (Order::Scale(_) | Order::Pin(Some(_)), Mode::Watching) => {
                return Err(Refusal::Watching);
            }
            (Order::Scale(order), _) => {
                self.decider = Decider::ByHand(Some(order));
                self.pin = None;
            }
            (Order::Pin(Some(_)), Mode::Manual) => return Err(Refusal::NoAutoscale),
            (Order::Pin(pin), _) => self.pin = pin,
            (Order::Pause(pause), _) => self.pause = pause,
            (Order::Restore(before), _) => *self = before,
        }
        Ok(())
    }

    /// A pin goes, since nothing holds it any more. A pause stays, for the next `--apply`.
    fn watch(&mut self, cause: WatchCause) {
        self.decider = Decider::Watching(cause);
        self.pin = None;
    }

    /// What is to be done at `now`. `fulfilled` is the time of the last manual scale carried out.
    pub(crate) fn instruction(&self, now: Timestamp, fulfilled: Option<Timestamp>) -> Instruction {
        match (&self.decider, self.pin_at(now)) {
            (Decider::Watching(_), _) => Instruction::Watch,
            (Decider::ByHand(Some(order)), _) if Some(order.ordered) != fulfilled => {
                Instruction::Scale(*order)
            }
            (_, Some(pin)) => Instruction::Hold(pin.units),
            (Decider::Autoscale, None) => Instruction::Autoscale,
            (Decider::ByHand(_), None) => Instruction::Leave,
        }
    }

    pub(crate) fn decider(&self) -> &Decider {
        &self.decider
    }

    pub(crate) fn mode(&self) -> Mode {
        match self.decider {
            Decider::Watching(_) => Mode::Watching,
            Decider::Autoscale => Mode::Acting,
            Decider::ByHand(_) => Mode::Manual,
        }
    }

    /// The manual scale that stands, whether or not it has been carried out.
    pub(crate) fn manual_scale(&self) -> Option<ManualScale> {
        match self.decider {
            Decider::ByHand(order) => order,
            Decider::Watching(_) | Decider::Autoscale => None,
        }
    }

    /// When that was ordered.
    pub(crate) fn scaled_by_hand(&self) -> Option<Timestamp> {
        self.manual_scale().map(|order| order.ordered)
    }

    pub(crate) fn may_write(&self) -> bool {
        self.mode() != Mode::Watching
    }

    pub(crate) fn pause(&self) -> Pause {
        self.pause
    }

    /// The pin, unless it has ended.
    pub(crate) fn pin_at(&self, now: Timestamp) -> Option<Pin> {
        self.pin.filter(|pin| now < pin.until)
    }
}

impl Instruction {
    /// The size that a person has asked for, if one has.
    pub(crate) fn ordered_units(self) -> Option<Units> {
        match self {
            Self::Scale(ManualScale { units, .. }) | Self::Hold(units) => Some(units),
            Self::Watch | Self::Autoscale | Self::Leave => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOW: Timestamp = Timestamp::UNIX_EPOCH;
    const PIN: Order = Order::Pin(Some(Pin { units: Units(8), until: Timestamp::MAX }));
    const MANUAL: ManualScale = ManualScale { units: Units(4), ordered: NOW };

    fn after(orders: &[Order]) -> Result<Instruction, Refusal> {
        let mut authority = Authority::new(false);
        for order in orders {
            authority.apply(order.clone())?;
        }
        Ok(authority.instruction(NOW, None))
    }

    #[test]
    fn only_apply_lets_autobus_write_to_azure() {
        assert_eq!(after(&[Order::Enable(true)]), Ok(Instruction::Watch));
        assert_eq!(after(&[PIN]), Err(Refusal::Watching));
        assert_eq!(after(&[Order::Scale(MANUAL)]), Err(Refusal::Watching));
        let removed = Order::RemoveSetting { is_local: false };
        assert_eq!(after(&[Order::Apply, removed, Order::Enable(true)]), Ok(Instruction::Watch));
    }

    #[test]
    fn switching_autoscale_on_ends_a_manual_scale() {
        let manual = [Order::Apply, Order::Scale(MANUAL), Order::Enable(false)];
        assert_eq!(after(&manual), Ok(Instruction::Scale(MANUAL)));
        assert_eq!(after(&[&manual[..], &[PIN]].concat()), Err(Refusal::NoAutoscale));
        let resumed = [&manual[..], &[Order::Enable(true)]].concat();
        assert_eq!(after(&resumed), Ok(Instruction::Autoscale));
    }

    #[test]
    fn a_pin_does_not_outlive_a_manual_scale_or_a_spell_of_watching() {
        assert_eq!(after(&[Order::Apply, PIN]), Ok(Instruction::Hold(Units(8))));
        for interlude in [Order::Scale(MANUAL), Order::Watch] {
            let orders = [Order::Apply, PIN, interlude, Order::Apply];
            assert_eq!(after(&orders), Ok(Instruction::Autoscale));
        }
    }
}
