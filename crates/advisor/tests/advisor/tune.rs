//! The search for better rules.

use autobus_advisor::History;
use autobus_advisor::backtest::Conditions;
use autobus_advisor::lint::{self, Severity};
use autobus_advisor::tune::{Error, Tuning};
use autobus_engine::{
    Direction, FixedDate, MEMORY, Metric, Policy, Profile, Recurrence, Schedule, Setting, Units,
    Zone,
};
use jiff::civil::Weekday;

use crate::backtest::{DAY, guide, history, minutes, office};

const TARGET: &str =
    "/subscriptions/s/resourceGroups/g/providers/Microsoft.ServiceBus/namespaces/n";

fn tuned(setting: &Setting, history: &History) -> (Setting, bool) {
    let conditions = Conditions::default();
    let tuning = Tuning::run(setting, history, &conditions, Policy::Azure, drop).unwrap();
    assert!(tuning.improved);
    let written = autobus_arm::autoscale::write(&tuning.setting, TARGET);
    let mut findings = lint::check_json(&written);
    findings.retain(|finding| finding.severity != Severity::Note);
    assert!(findings.is_empty(), "{findings:?}");
    (tuning.setting, tuning.replaced_schedule)
}

fn daily(name: &str, hour: u8, maximum: u32) -> Profile {
    let days = Weekday::Monday.cycle_forward().take(7).collect();
    let zone = Zone::named("Europe/London").unwrap();
    let schedule =
        Schedule::Recurrence(Recurrence { zone, days, hours: vec![hour], minutes: vec![0] });
    let mut profile = Profile { name: name.to_owned(), schedule, ..guide().profiles.remove(0) };
    profile.capacity.maximum = Units(maximum);
    profile
}

#[test]
fn it_keeps_the_maximum_fixed_dates_and_rules_on_other_metrics() {
    let (mut setting, mut history) = (guide(), history(3 * DAY, office));
    setting.profiles[0].capacity.maximum = Units(8);
    let start = history.time(400 * DAY);
    let date = FixedDate { zone: Zone::utc(), start, end: start + minutes(DAY) };
    let sale = Profile {
        name: "sale".to_owned(),
        schedule: Schedule::FixedDate(date),
        ..setting.profiles[0].clone()
    };
    let mut memory = sale.rules[0].clone();
    (memory.trigger.metric, memory.trigger.threshold) = (Metric::named(MEMORY), 90.0);
    setting.profiles[0].rules.push(memory.clone());
    setting.profiles.push(sale.clone());
    let values = vec![Some(20.0); 3 * DAY];
    history.series.push(autobus_advisor::Series {
        name: MEMORY.to_owned(),
        dimensions: Vec::new(),
        values,
    });

    let mut profiles = tuned(&setting, &history).0.profiles;
    assert_eq!(profiles.pop(), Some(sale));
    for profile in profiles {
        assert_eq!(profile.capacity.maximum, Units(8));
        assert!(profile.rules.contains(&memory));
        assert!(profile.rules.iter().any(|rule| rule.action.direction == Direction::Decrease));
    }
}

#[test]
fn it_keeps_a_sound_schedule_and_replaces_one_that_forces_jumps() {
    let history = history(3 * DAY, office);
    let with_night = |maximum| {
        let profiles = vec![daily("day", 8, 16), daily("night", 18, maximum)];
        tuned(&Setting { profiles, ..guide() }, &history)
    };
    let (setting, replaced) = with_night(8);
    let kept = setting.profiles.iter().map(|it| (it.name.as_str(), it.capacity.maximum.0));
    assert_eq!((kept.collect::<Vec<_>>(), replaced), (vec![("day", 16), ("night", 8)], false));
    assert!(with_night(2).1);
}

#[test]
fn the_held_out_time_does_not_reach_the_search() {
    // Only the last third has bursts, so the rules that run it on trial were never warned of them.
    let wild = |it: usize| if it > 4 * DAY + 60 && it % 120 < 50 { 3.0 } else { 0.5 };
    let (setting, history, conditions) = (guide(), history(6 * DAY, wild), Conditions::default());
    let tuning = Tuning::run(&setting, &history, &conditions, Policy::Azure, drop).unwrap();
    assert_eq!(tuning.frontier.last().unwrap().overload_minutes, 0);
    assert!(tuning.validation.overload_minutes > 200, "{:?}", tuning.validation);
}

#[test]
fn a_week_is_not_judged_by_its_weekend() {
    let week = history(7 * DAY, |minute| if minute < 5 * DAY { office(minute) } else { 0.2 });
    assert_ne!(tuned(&guide(), &week).0, guide());
}

#[test]
fn the_original_is_kept_when_nothing_beats_it() {
    let (setting, history, conditions) =
        (guide(), history(2 * DAY, |_| 0.1), Conditions::default());
    let tuning = Tuning::run(&setting, &history, &conditions, Policy::Azure, drop).unwrap();
    assert!(!tuning.improved);
    assert_eq!(tuning.setting, setting);
}

#[test]
fn a_day_is_too_short() {
    let (setting, history, conditions) = (guide(), history(DAY, office), Conditions::default());
    let error = Tuning::run(&setting, &history, &conditions, Policy::Azure, drop).unwrap_err();
    assert_eq!(error, Error::TooShort(DAY));
}
