//! One decision: what the engine is shown, and what is kept of its answer.

use std::sync::Arc;

use autobus_azure::Observation;
use autobus_engine::{
    self as engine, DemandHistory, Fallback, Metric, Metrics, Notice, Point, Policy, Reason,
    Record, Sampling, Signal, Units,
};
use jiff::{SignedDuration, Timestamp};

use super::journal::Journal;
use super::protocol::{MetricsWanted, Readings};
use crate::model::{Happening, Instruction, Trouble, TroubleKind};

/// Minutes this recent are fed to the forecast again, since they may have come late or changed.
const UNSETTLED_SECS: i64 = 10 * 60;

/// The weeks of demand that a forecast works from. They are rebuilt from stored metrics.
#[derive(Default)]
pub(super) struct Demand(Option<Box<DemandHistory>>);

impl Demand {
    /// What must be measured for a decision at `now`.
    pub(super) fn metrics_wanted<'a>(
        &self,
        journal: &'a Journal,
        now: Timestamp,
    ) -> MetricsWanted<'a> {
        let setting = &journal.spec.setting;
        let profile = setting.profile_at(now).filter(|_| setting.enabled);
        let profile = profile.map(|index| &setting.profiles[index]);
        let rules = profile.map_or(&[][..], |profile| &profile.rules);
        let beat_secs = profile.map_or(60, |profile| profile.beat().as_secs());
        let minutes_from = match self.0.as_deref().and_then(DemandHistory::newest) {
            _ if !journal.spec.forecasts() => None,
            Some(newest) if newest <= now => Some(newest.as_second() - UNSETTLED_SECS),
            _ => Some(now.as_second() - DemandHistory::SPAN.as_secs()),
        };
        MetricsWanted { rules, beat_secs, now, sizes: &journal.state.sizes, minutes_from }
    }

    /// Takes the minutes out of what was measured.
    pub(super) fn learn(&mut self, journal: &Journal, readings: &mut Readings, now: Timestamp) {
        let newest = self.0.as_deref().and_then(DemandHistory::newest);
        let is_from_the_future = newest.is_some_and(|newest| newest > now);
        if !journal.spec.forecasts() || is_from_the_future {
            self.0 = None;
        }
        let minutes = std::mem::take(&mut readings.minutes);
        if journal.spec.forecasts() && !minutes.is_empty() {
            let history = self.0.get_or_insert_default();
            minutes.iter().for_each(|load| history.learn(load));
        }
    }
}

/// A decision that has not been acted on yet, with what it was made from.
pub(super) struct Plan {
    pub(super) seen: Observation,
    /// `None` if a person's order left no time to measure.
    pub(super) readings: Option<Readings>,
    pub(super) record: Record,
}

impl Plan {
    /// `floor` is the least size that the entity quota allows, if that has been found out.
    pub(super) fn new(
        journal: &Journal,
        demand: &Demand,
        seen: Observation,
        readings: Option<Readings>,
        floor: Option<Units>,
        now: Timestamp,
    ) -> Box<Self> {
        let spec = &journal.spec;
        let pinned = match journal.instruction(now) {
            Instruction::Hold(units) => Some(units),
            _ => None,
        };
        let state = engine::State {
            last_change: journal.state.last_change,
            floor,
            pause: spec.authority().pause(),
            pinned,
            lessons: journal.state.lessons.as_deref().copied().unwrap_or_default(),
            ..engine::State::new(seen.units, seen.ladder)
        };
        // With nothing measured no profile is run, so that no rule is said to lack its data.
        let (profile, options) = match &readings {
            Some(readings) => (
                spec.setting.profile_at(now),
                spec.engine_options(readings.sampling, readings.delay),
            ),
            None => (None, spec.engine_options(Sampling::LOCAL, SignedDuration::ZERO)),
        };
        let evidence = Evidence { readings: readings.as_ref(), demand: demand.0.as_deref() };
        let decision =
            engine::decide_under(profile, &spec.setting, &state, &evidence, now, &options);
        Box::new(Self { record: Record::new(decision, &spec.setting, &options), seen, readings })
    }

    /// Whether it is a scale-in that the guards have let through, which proves nothing if they
    /// could not read their metrics.
    pub(super) fn relies_on_guards(&self) -> bool {
        let decision = &self.record.decision;
        let is_by_load = matches!(
            decision.reason,
            Reason::ScaleIn { .. } | Reason::Forecast | Reason::StepDidNotHelp
        );
        is_by_load && decision.to < decision.from && decision.policy != Policy::Azure
    }

    /// Keeps the decision as the latest, with what it has learned, and tells people its news.
    pub(super) fn keep(self, journal: &mut Journal) {
        let Self { record, readings, .. } = self;
        let (decision, now) = (&record.decision, record.decision.time);

        let forecasts = decision.policy == Policy::Predictive && decision.capacity.is_some();
        let needs_metrics = forecasts || !decision.readings.is_empty();
        let is_missing = decision.metrics_missing()
            || forecasts && decision.fallback == Some(Fallback::MetricsMissing);
        if needs_metrics && is_missing != journal.state.metrics_missing {
            journal.state.metrics_missing = is_missing;
            if is_missing {
                let cause = readings.and_then(|readings| readings.failure);
                journal.alert(Happening::MetricsMissing(cause), now);
            } else {
                journal.alert(Happening::MetricsBack, now);
            }
        }

        if decision.learned.is_some() {
            journal.state.lessons.get_or_insert_default().adopt(decision);
            journal.mark_unsaved();
        }
        if let Some((notice, text)) = decision.notice.zip(record.notice()) {
            let what = match notice {
                Notice::CannotGrow => {
                    Happening::Alerted(Trouble::new(TroubleKind::Overloaded, text))
                }
                Notice::Recovered => {
                    Happening::Cleared(Trouble::new(TroubleKind::Overloaded, text))
                }
                Notice::Quota { .. } => Happening::Alerted(Trouble::new(TroubleKind::Quota, text)),
            };
            journal.alert(what, now);
        }

        let state = &mut journal.state;
        let advised = decision.forecast.filter(|_| decision.policy != Policy::Predictive);
        if advised.is_some() || state.shadow_meter.is_some() {
            let meter = state.shadow_meter.get_or_insert(state.meter);
            meter.advance(now, advised.map_or(decision.from, |advice| advice.units));
        }
        state.latest = Some(Arc::new(record));
    }

    /// Takes a decision that leads to no resize. History gets it if it says something new, or if
    /// the target has just been edited.
    pub(super) fn hold(self, journal: &mut Journal, is_spec_new: bool) {
        let (decision, now) = (&self.record.decision, self.record.decision.time);
        let last_key = journal.state.latest.as_ref().map(|latest| latest.decision.key());
        let event = if !is_spec_new && last_key == Some(decision.key()) {
            None
        } else if !decision.is_change() {
            Some(Happening::Held(Box::new(self.record.clone())))
        } else if !journal.may_write() {
            Some(Happening::Watched(Box::new(self.record.clone())))
        } else {
            None
        };
        self.keep(journal);

        if let Instruction::Scale(order) = journal.instruction(now) {
            journal.state.fulfilled_order = Some(order.ordered);
            journal.mark_unsaved();
        }
        journal.forget_failed_resize(now);
        if let Some(event) = event {
            journal.note(event, now);
        }
    }
}

/// What the engine is shown.
struct Evidence<'a> {
    readings: Option<&'a Readings>,
    demand: Option<&'a DemandHistory>,
}

impl Metrics for Evidence<'_> {
    fn points(&self, metric: &Metric) -> &[Point] {
        self.readings.map_or(&[], |readings| readings.points.points(metric))
    }

    fn signal(&self, signal: Signal) -> &[Point] {
        self.readings.map_or(&[], |readings| &readings.signals[signal as usize])
    }

    fn demand(&self) -> Option<&DemandHistory> {
        self.demand
    }
}
