//! One decision: what the engine is shown, and what is kept of its answer.

use autobus_engine::{
    self as engine, DemandHistory, Fallback, Metric, Metrics, Point, Policy, Record, Units,
};
use jiff::Timestamp;

use super::{Brief, Namespace, Observation, Pilot, Readings, Request};
use crate::event::Happening;
use crate::metrics::learn;
use autobus_azure::Failure;

/// Minutes this recent are fed to the forecast again, since they may have come late or changed.
const UNSETTLED_SECS: i64 = 10 * 60;

impl Pilot {
    pub(super) async fn measure(
        &mut self,
        namespace: &mut impl Namespace,
        now: Timestamp,
    ) -> Readings {
        let setting = &self.brief.setting;
        let profile = setting.profile_at(now).filter(|_| setting.enabled);
        let rules = profile.map_or(&[][..], |index| &setting.profiles[index].rules);
        let newest = self.demand.as_ref().and_then(DemandHistory::newest).map(|time| time.min(now));
        let minutes_from = self.brief.forecasts().then(|| match newest {
            Some(newest) => newest.as_second() - UNSETTLED_SECS,
            None => now.as_second() - DemandHistory::SPAN.as_secs(),
        });

        let request = Request { rules, now, sizes: &self.state.sizes, minutes_from };
        let mut readings = namespace.measure(request).await;
        if minutes_from.is_none() {
            self.demand = None;
        }
        if !readings.minutes.is_empty() {
            let minutes = std::mem::take(&mut readings.minutes);
            learn(self.demand.get_or_insert_default(), &minutes, &readings.sampling);
        }
        self.state.load = readings.load.unwrap_or(self.state.load);
        readings
    }

    pub(super) fn decide(
        &self,
        seen: &Observation,
        readings: &Readings,
        floor: Option<Units>,
        now: Timestamp,
    ) -> Record {
        let Brief { target, setting, policy, overload_price, .. } = &*self.brief;
        let state = engine::State {
            last_change: self.state.last_change,
            floor,
            pause: target.orders.pause,
            pinned: target.orders.pin_at(now).map(|pin| pin.units),
            ..engine::State::new(seen.units, seen.ladder)
        };
        let mut options = engine::Options::new(*policy, readings.sampling);
        options.forecast.delay = readings.delay;
        options.forecast.overload_price = *overload_price;
        let evidence = Evidence { readings, demand: self.demand.as_ref() };
        Record::new(engine::decide(setting, &state, &evidence, now, &options), setting, &options)
    }

    /// Keeps a decision as the latest, and in history if it says something new.
    pub(super) fn keep(&mut self, record: Record, failure: Option<Failure>, will_resize: bool) {
        let decision = &record.decision;
        let now = decision.time;
        let forecasts = decision.policy == Policy::Predictive && decision.capacity.is_some();
        let is_missing = decision.metrics_missing()
            || forecasts && decision.fallback == Some(Fallback::MetricsMissing);
        if (forecasts || !decision.readings.is_empty()) && is_missing != self.state.metrics_missing
        {
            self.state.metrics_missing = is_missing;
            match is_missing {
                true => self.alert(Happening::MetricsMissing(failure), now),
                false => self.alert(Happening::MetricsBack, now),
            }
        }

        let advised = decision.forecast.filter(|_| decision.policy != Policy::Predictive);
        if advised.is_some() || self.state.shadow_meter.is_some() {
            let meter = self.state.shadow_meter.get_or_insert(self.state.meter);
            meter.advance(now, advised.map_or(decision.from, |advice| advice.units));
        }

        let last_key = self.state.latest.as_ref().map(|latest| latest.decision.key());
        let is_news = std::mem::take(&mut self.newly_briefed) || last_key != Some(decision.key());
        if !will_resize {
            if let Some(order) = self.manual() {
                self.state.manual_done = Some(order.ordered);
                self.state_unsaved = true;
            }
            self.forget_old_trouble(now);
            if is_news {
                let record = Box::new(record.clone());
                match decision.is_change() && !self.brief.may_act(&self.state) {
                    true => self.note(Happening::Watched(record), now),
                    false if decision.is_change() => {}
                    false => self.note(Happening::Held(record), now),
                }
            }
        }
        self.state.latest = Some(record);
    }
}

/// What the engine is shown.
struct Evidence<'a> {
    readings: &'a Readings,
    demand: Option<&'a DemandHistory>,
}

impl Metrics for Evidence<'_> {
    fn points(&self, metric: &Metric) -> &[Point] {
        self.readings.points.points(metric)
    }

    fn demand(&self) -> Option<&DemandHistory> {
        self.demand
    }
}
