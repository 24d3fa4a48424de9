//! What a profile's rules want: out if any fires, and in if all do.

use jiff::Timestamp;

use crate::decision::Wish;
use crate::load::Signals;
use crate::window::{Restatement, observe};
use crate::{
    Capacity, Direction, Limit, Metrics, Options, Profile, Reading, Reason, Rule, State, Units,
};

/// A profile's rules with what each of them saw.
pub(super) struct Evaluation<'a> {
    rules: &'a [Rule],
    pub(super) readings: Vec<Reading>,
    capacity: Capacity,
    pub(super) state: &'a State,
    /// Whether the two corrections for Service Bus apply.
    corrected: bool,
}

/// A rule that has a value.
#[derive(Clone, Copy)]
struct Seen<'a> {
    index: usize,
    rule: &'a Rule,
    value: f64,
    fires: bool,
    cooling_until: Option<Timestamp>,
}

impl<'a> Evaluation<'a> {
    pub(super) fn new(
        profile: &'a Profile,
        capacity: Capacity,
        state: &'a State,
        metrics: &impl Metrics,
        signals: &Signals<'_>,
        now: Timestamp,
        options: &Options,
    ) -> Self {
        let corrected = options.is_guarded(state.ladder);
        let horizon = options.sampling.horizon(now);
        let units = state.units.max(Units(1));
        let restatement = Restatement { units, signals };

        let read = |Rule { trigger, action }: &Rule| {
            if action.direction == Direction::None {
                return Reading::Inert;
            }
            let restatement = (corrected && trigger.metric.is_cpu()).then_some(restatement);
            let points = metrics.points(&trigger.metric);
            let Some(seen) = observe(trigger, points, horizon, restatement) else {
                return Reading::Missing;
            };
            let value = if trigger.divide_per_instance {
                seen.value / f64::from(units)
            } else {
                seen.value
            };
            // There is one time of last change, and each rule measures its own cooldown from it.
            let cooling_until = state
                .last_change
                .filter(|&last| now.duration_since(last) < action.cooldown)
                .map(|last| last.checked_add(action.cooldown).unwrap_or(Timestamp::MAX));
            let fires = trigger.fires(value);
            Reading::Value { value, restated: seen.restated, fires, cooling_until }
        };
        let readings = profile.rules.iter().map(read).collect();
        Self { rules: &profile.rules, readings, capacity, state, corrected }
    }

    /// Sets the scale-in rules on CPU aside, for a forecast to take their place.
    pub(super) fn replace_cpu_scale_in(&mut self) {
        for (rule, reading) in self.rules.iter().zip(&mut self.readings) {
            if rule.trigger.metric.is_cpu() && rule.action.direction == Direction::Decrease {
                *reading = Reading::Replaced;
            }
        }
    }

    /// What the rules want, together with the size that a forecast advises, if one acts.
    pub(super) fn wish(&self, advised: Option<Units>) -> Wish {
        let current = self.state.units;
        let out = self.scale_out();
        // Azure rises to the default when it cannot read a metric, and never falls to it.
        let missing = self.readings.iter().position(|reading| *reading == Reading::Missing);
        let least = match (missing, advised) {
            (Some(rule), _) => {
                Some(Wish::new(current.max(self.capacity.default), Reason::MetricsMissing { rule }))
            }
            (None, Some(units)) if units >= current => Some(Wish::new(units, Reason::Forecast)),
            _ => None,
        };
        match (out, least) {
            (Some(out), Some(least)) if least.units > out.units => least,
            (Some(wish), _) | (None, Some(wish)) => wish,
            (None, None) => self.scale_in(advised),
        }
    }

    fn seen(&self, direction: Direction) -> impl Iterator<Item = Seen<'_>> {
        let pairs = self.rules.iter().zip(&self.readings).enumerate();
        pairs.filter_map(move |(index, (rule, reading))| match *reading {
            Reading::Value { value, fires, cooling_until, .. }
                if rule.action.direction == direction =>
            {
                Some(Seen { index, rule, value, fires, cooling_until })
            }
            _ => None,
        })
    }

    /// The size that a rule leads to within the bounds.
    fn result(&self, rule: &Rule) -> Units {
        let result = rule.action.result(self.state.units, self.state.ladder);
        result.clamp(self.capacity.minimum, self.capacity.maximum)
    }

    /// The wish of the scale-out rules if any fires. One that cannot act still forbids a scale-in.
    fn scale_out(&self) -> Option<Wish> {
        let current = self.state.units;
        let firing = self.seen(Direction::Increase).filter(|seen| seen.fires);
        let wishes = firing.map(|Seen { index: rule, rule: firing, cooling_until, .. }| {
            match (self.result(firing), cooling_until) {
                (units, _) if units == current => Wish::new(current, Reason::AtMaximum { rule }),
                (_, Some(until)) => Wish::new(current, Reason::CoolingDown { rule, until }),
                (units, None) => Wish::new(units, Reason::ScaleOut { rule }),
            }
        });
        wishes.reduce(|best, wish| if wish.units > best.units { wish } else { best })
    }

    /// The wish of the scale-in rules. Beside a forecast they are conditions on its scale-in.
    fn scale_in(&self, advised: Option<Units>) -> Wish {
        let current = self.state.units;
        let hold = |reason| Wish::new(current, reason);
        let rules = || self.seen(Direction::Decrease);

        let gentlest = rules()
            .filter(|seen| seen.fires)
            .map(|seen| (self.result(seen.rule), seen.index))
            .reduce(|best, next| if next.0 > best.0 { next } else { best });
        let wish = match (advised, gentlest) {
            (Some(units), _) => Wish::new(units, Reason::Forecast),
            (None, Some((units, rule))) => Wish::new(units, Reason::ScaleIn { rule }),
            (None, None) => return hold(Reason::Steady),
        };
        if let Some(veto) = rules().find(|seen| !seen.fires) {
            return hold(Reason::ScaleInVetoed { rule: veto.index });
        }
        if let (Reason::ScaleIn { rule }, true) = (wish.reason, wish.units == current) {
            return hold(Reason::AtMinimum { rule });
        }
        match rules().filter_map(|seen| Some((seen.cooling_until?, seen.index))).max() {
            Some((until, rule)) => hold(Reason::CoolingDown { rule, until }),
            None => wish,
        }
    }

    /// The scale-out rule that would fire at once on a smaller size, as "Flapping in Autoscale"
    /// estimates it.
    pub(super) fn flaps(&self, wanted: Units) -> Option<Limit> {
        let growth = f64::from(self.state.units) / f64::from(wanted.max(Units(1)));
        // A namespace's memory is mostly cache, which is trimmed to fit: it does not double.
        let grows = |seen: &Seen<'_>| !(self.corrected && seen.rule.trigger.metric.is_memory());
        self.seen(Direction::Increase).filter(grows).find_map(|seen| {
            let projected = seen.value * growth;
            let flaps = seen.rule.trigger.fires(projected);
            flaps.then_some(Limit::Flapping { wanted, rule: seen.index, projected })
        })
    }
}
