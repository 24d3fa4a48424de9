//! The predictive policy on a synthetic load: quiet, but for 6 units from 09:00 to 17:00.

use autobus_engine::{
    CPU, DemandHistory, Direction, Fallback, Flapping, Load, MEMORY, Metric, Metrics, Point,
    Policy, PredictiveMode, Record, Sampling, Signal, Units, Zone, decide,
};
use jiff::Timestamp;
use jiff::civil::Weekday;

use crate::{NOW, Scene, minutes, rule};

const SAMPLING: Sampling = Sampling::azure(jiff::SignedDuration::from_mins(5));

fn load(second: i64, cpu: f64, units: Units) -> Load {
    Load { second, units, cpu: Some(cpu), ..Load::default() }
}

/// A namespace whose past was measured on 16 units, so that nothing saturated.
struct Office {
    cpu: Vec<Point>,
    memory: Vec<Point>,
    demand: DemandHistory,
    now: Timestamp,
}

impl Metrics for Office {
    fn points(&self, metric: &Metric) -> &[Point] {
        if metric.is_cpu() { &self.cpu } else { &self.memory }
    }

    /// Its memory is there for a rule to read, and is no overload for the guards.
    fn signal(&self, signal: Signal) -> &[Point] {
        if signal == Signal::Cpu { &self.cpu } else { &[] }
    }

    fn demand(&self) -> Option<&DemandHistory> {
        Some(&self.demand)
    }
}

impl Office {
    fn at(time: &str) -> Self {
        Self::new(time, &Zone::utc(), 21 * 1440)
    }

    fn new(time: &str, zone: &Zone, history: i64) -> Self {
        let now: Timestamp = time.parse().unwrap();
        let mut office =
            Self { cpu: Vec::new(), memory: Vec::new(), demand: DemandHistory::default(), now };
        for back in (1..=history).rev() {
            let time = now - minutes(back);
            let level = if (9..17).contains(&zone.local(time).hour()) { 6.0 } else { 0.6 };
            let noise = 1.0 + (back * back % 23 - 11) as f64 / 200.0;
            office.measure(time, 100.0 * level * noise / 16.0, 16);
        }
        office
    }

    fn measure(&mut self, time: Timestamp, cpu: f64, units: u32) {
        self.cpu.push(Point::single(time.as_second(), cpu, Units(units)));
        self.memory.push(Point::single(time.as_second(), 95.0, Units(units)));
        self.demand.learn(&load(time.as_second(), cpu, Units(units)));
    }

    fn decide(&self, units: u32, change: impl FnOnce(&mut Scene)) -> Record {
        let mut scene = Scene::on(units);
        scene.rules()[0].trigger.threshold = 85.0;
        (scene.options.policy, scene.options.sampling) = (Policy::Predictive, SAMPLING);
        let Scene { setting, state, options, .. } = scene.with(change);
        Record::new(decide(&setting, &state, self, self.now, &options), &setting, &options)
    }

    fn units(&self, units: u32) -> u32 {
        self.decide(units, |_| {}).decision.to.0
    }
}

#[test]
fn a_scale_out_lands_as_the_busy_hour_begins_and_skips_steps() {
    assert_eq!(Office::at("2026-01-14T08:57Z").units(1), 1);
    let headline = Office::at("2026-01-14T08:58Z").decide(1, |_| {}).headline();
    let expected = "Scale out from 1 to 8 units: the forecast asks for 8 units for 09:00-10:00 \
                    UTC; in similar hours, 4 would have been overloaded for ";
    assert!(headline.starts_with(expected), "{headline}");
}

#[test]
fn a_weekly_job_is_expected_once_it_has_been_seen_twice() {
    let mut office = Office::at("2026-01-17T01:58Z");
    office.cpu.clear();
    for back in (1..=21 * 1440).rev() {
        let time = Zone::utc().local(office.now - minutes(back));
        let is_job = time.weekday() == Weekday::Saturday && (2..5).contains(&time.hour());
        let demand = if is_job { 12.0 } else { 0.5 } + (back * back % 23) as f64 / 500.0;
        office.measure(office.now - minutes(back), 100.0 * demand / 16.0, 16);
    }
    assert_eq!(office.units(1), 16);
}

#[test]
fn a_scale_in_waits_for_the_end_of_the_hour_that_is_paid_for() {
    assert_eq!(Office::at("2026-01-14T20:30Z").units(8), 8);
    assert_eq!(Office::at("2026-01-14T20:56Z").units(8), 1);
    assert_eq!(Office::at("2026-01-14T20:58Z").units(8), 8, "too late to save the next hour");
}

#[test]
fn the_look_ahead_makes_a_scale_out_early_and_keeps_it() {
    let early = |time, units| {
        let look_ahead = |it: &mut Scene| it.setting.predictive.look_ahead = Some(minutes(20));
        Office::at(time).decide(units, look_ahead).decision.to.0
    };
    assert_eq!(early("2026-01-14T08:38Z", 1), 8);
    assert_eq!(early("2026-01-14T08:56Z", 8), 8);
}

#[test]
fn it_keeps_to_the_bounds_and_to_rules_on_other_metrics() {
    let capped = |it: &mut Scene| it.setting.profiles[0].capacity.maximum = Units(4);
    assert_eq!(Office::at("2026-01-14T08:58Z").decide(1, capped).decision.to, Units(4));

    let evening = Office::at("2026-01-14T20:56Z");
    let with = |direction| evening.decide(8, |it| it.rules().push(rule(direction, MEMORY, 90.0)));
    assert_eq!(with(Direction::Decrease).decision.to, Units(8));
    assert_eq!(with(Direction::Increase).decision.to, Units(16));
}

#[test]
fn it_follows_the_local_clock_on_the_morning_after_daylight_saving_begins() {
    let zone = Zone::named("Europe/Berlin").unwrap();
    let office = Office::new("2026-03-29T06:58Z", &zone, 21 * 1440);
    assert_eq!(office.decide(1, |it| it.options.forecast.zone = Some(zone)).decision.to, Units(8));
    assert!(office.units(1) < 8, "by UTC it is an hour too early");
}

#[test]
fn the_users_scale_out_rule_acts_and_blocks_a_scale_in() {
    let mut late = Office::at("2026-01-14T17:30Z");
    late.cpu.clear();
    (1..=20).rev().for_each(|back| late.measure(late.now - minutes(back), 90.0, 8));
    assert_eq!(late.decide(8, |_| {}).decision.to, Units(16));

    let long = |it: &mut Scene| it.rules()[0].trigger.window = minutes(180);
    let held = Office::at("2026-01-14T17:56Z").decide(8, long).decision;
    assert_eq!(held.forecast.unwrap().units, Units(1));
    assert_eq!((held.to, held.flapping()), (Units(8), Some(Flapping::Blocked)));
}

#[test]
fn it_plans_for_the_users_threshold() {
    let planned = |threshold| {
        let rule = |it: &mut Scene| it.rules()[0].trigger.threshold = threshold;
        Office::at("2026-01-14T08:58Z").decide(1, rule).decision.to.0
    };
    // 6 units of demand are 75% of 8.
    assert_eq!((planned(90.0), planned(60.0)), (8, 16));
}

#[test]
fn it_allows_for_the_slowest_of_the_last_resizes() {
    let units = |time| {
        let slow = |it: &mut Scene| {
            [1, 12, 1]
                .map(minutes)
                .into_iter()
                .for_each(|took| it.state.lessons.record_resize(took))
        };
        Office::at(time).decide(1, slow).decision.to.0
    };
    assert_eq!((units("2026-01-14T08:47Z"), units("2026-01-14T08:48Z")), (1, 8));
}

#[test]
fn the_rules_decide_while_history_is_short_or_metrics_are_missing() {
    let young = Office::new("2026-01-14T20:30Z", &Zone::utc(), 600).decide(8, |_| {}).decision;
    assert_eq!((young.to, young.fallback), (Units(4), Some(Fallback::HistoryTooShort)));

    let mut silent = Office::at("2026-01-14T20:00Z");
    silent.now += minutes(56);
    let silent = silent.decide(8, |_| {}).decision;
    assert_eq!((silent.to, silent.fallback), (Units(8), Some(Fallback::MetricsMissing)));
}

#[test]
fn forecast_only_records_what_it_would_have_saved() {
    let record = Office::at("2026-01-14T20:30Z").decide(2, |it| {
        it.setting.predictive.mode = PredictiveMode::ForecastOnly;
        it.options.policy = it.setting.policy();
    });
    assert_eq!(record.decision.to, Units(2));
    let said = record.forecast().unwrap();
    assert!(said.contains("would have 1 unit for 20:00-21:00 UTC"), "{said}");
    assert!(said.ends_with("That would save 1 unit-hour an hour."), "{said}");
}

#[test]
fn a_history_depends_on_its_samples_and_not_on_how_they_came() {
    let running = Office::new("2026-01-14T08:58Z", &Zone::utc(), 30 * 1440);
    let mut restarted = Office::at("2026-01-14T08:58Z");
    restarted.demand = DemandHistory::default();
    restarted.demand.learn(&load(running.now.as_second() - 540, 99.0, Units(1)));
    for point in running.points(&Metric::named(CPU)).iter().rev() {
        restarted.demand.learn(&load(point.second, point.sum, point.units));
    }
    let advice = |office: &Office| office.decide(1, |_| {}).decision.forecast.unwrap();
    assert_eq!(advice(&restarted), advice(&running));
}

#[test]
fn the_day_ahead_has_the_busy_hours_inside_its_band() {
    let points = Office::at("2026-01-14T12:00Z").demand.forecast(NOW, None);
    assert_eq!((points.len(), points[0].time), (96, NOW));
    for point in points {
        let level = if (9..17).contains(&Zone::utc().local(point.time).hour()) { 6.0 } else { 0.6 };
        assert!(point.low <= level && level <= point.high && point.high < 1.1 * level, "{point:?}");
    }
    assert_eq!(DemandHistory::default().forecast(NOW, None), []);
}

#[test]
fn its_scale_in_starts_no_cooldown_for_the_users_rules() {
    let [out, back_in] = [("2026-01-14T08:58Z", 1), ("2026-01-14T22:56Z", 8)]
        .map(|(time, units)| Office::at(time).decide(units, |_| {}).decision);
    assert!(out.to > out.from && out.starts_cooldown());
    assert!(back_in.to < back_in.from && !back_in.starts_cooldown());
}
