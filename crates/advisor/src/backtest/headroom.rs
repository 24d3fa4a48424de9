//! What the user's scale-out threshold costs. The forecast plans for it, so it is the headroom that
//! is paid for.

use autobus_engine::{Direction, Operator, Policy, Rule, Setting};
use serde::Serialize;

use super::{Conditions, Figures, Replay};
use crate::History;

/// The highest threshold that still fires before saturation with a margin.
const THRESHOLD: f64 = 90.0;

/// What `predictive` comes to when the scale-out rules on CPU leave less headroom.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct LessHeadroom {
    /// The CPU percentage that those rules were raised to.
    pub threshold: f64,
    /// The figures.
    #[serde(flatten)]
    pub figures: Figures,
}

impl LessHeadroom {
    /// `None` if the setting has no such rule with a lower threshold, or cannot be replayed.
    pub(super) fn of(
        setting: &Setting,
        history: &History,
        conditions: &Conditions,
    ) -> Option<Self> {
        let mut raised = setting.clone();
        for Rule { trigger, action } in raised.profiles.iter_mut().flat_map(|it| &mut it.rules) {
            let is_above =
                matches!(trigger.operator, Operator::GreaterThan | Operator::GreaterThanOrEqual);
            if action.direction == Direction::Increase && trigger.metric.is_cpu() && is_above {
                trigger.threshold = trigger.threshold.max(THRESHOLD);
            }
        }
        if raised == *setting {
            return None;
        }
        let replay = Replay::new(&raised, history, conditions).ok()?;
        let figures = replay.run_of(&raised, Policy::Predictive).outcome.figures;
        Some(Self { threshold: THRESHOLD, figures })
    }
}
