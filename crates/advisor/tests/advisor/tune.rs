//! The search for better rules.

use autobus_advisor::backtest::{Backtest, Conditions, Model};
use autobus_advisor::lint::{self, Severity};
use autobus_advisor::tune::{Aim, Error, Fate, Tuning};
use autobus_advisor::{History, Series};
use autobus_engine::{
    Direction, FixedDate, MEMORY, Metric, Policy, Profile, Recurrence, Rule, Schedule, Setting,
    Units, Zone,
};
use jiff::civil::Weekday;

use crate::backtest::{DAY, guide, history, minutes, office};

const TARGET: &str =
    "/subscriptions/s/resourceGroups/g/providers/Microsoft.ServiceBus/namespaces/n";
const BACKLOG: &str = "ActiveMessages";

/// Tunes with leave to reshape, which has to give a setting that is clean.
fn tuned(setting: &Setting, history: &History) -> (Setting, Fate) {
    let (conditions, aim) =
        (Conditions::default(), Aim { reshape: true, ..Aim::new(Policy::Azure) });
    let tuning = Tuning::search(setting, history, &conditions, aim, drop).unwrap();
    assert!(tuning.improved);
    let check = |setting| lint::check_json(&autobus_arm::autoscale::write(setting, TARGET));
    let (mut findings, before) = (check(&tuning.setting), check(setting));
    // With no room for a scale-out rule on CPU, that mistake of the original cannot be mended.
    let is_inherited = |code| code == "unpaired-metrics" && before.iter().any(|it| it.code == code);
    findings.retain(|finding| finding.severity != Severity::Note && !is_inherited(finding.code));
    assert!(findings.is_empty(), "{findings:?}");
    (tuning.setting, tuning.schedule)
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

fn on_day(history: &History, day: usize) -> Profile {
    let start = history.time(day * DAY);
    let date = FixedDate { zone: Zone::utc(), start, end: start + minutes(DAY) };
    let (name, schedule) = (format!("day {day}"), Schedule::FixedDate(date));
    Profile { name, schedule, ..guide().profiles.remove(0) }
}

fn backlog_rule(direction: Direction, threshold: f64) -> Rule {
    let mut rule = guide().rules().find(|it| it.action.direction == direction).unwrap().clone();
    (rule.trigger.metric, rule.trigger.threshold) = (Metric::named(BACKLOG), threshold);
    rule
}

/// With another metric, which stays at one value.
fn with(name: &str, value: f64, mut history: History) -> History {
    let values = vec![Some(value); history.minutes()];
    history.series.push(Series { name: name.to_owned(), dimensions: Vec::new(), values });
    history
}

/// A load that is `busy` from 09:00 to 17:00, Monday to Friday.
fn weekdays(minute: usize, busy: f64) -> f64 {
    if minute / DAY % 7 < 5 && (540..1020).contains(&(minute % DAY)) { busy } else { 0.4 }
}

/// The minimum halfway through an hour of a history.
fn minimum(setting: &Setting, history: &History, hour: usize) -> u32 {
    let profile = setting.profile_at(history.time(60 * hour + 30)).unwrap();
    setting.profiles[profile].capacity.minimum.0
}

#[test]
fn it_keeps_the_maximum_fixed_dates_and_rules_on_other_metrics() {
    let (mut setting, history) = (guide(), with(MEMORY, 20.0, history(3 * DAY, office)));
    setting.profiles[0].capacity.maximum = Units(8);
    let mut sale = on_day(&history, 400);
    sale.capacity.maximum = Units(8);
    let mut memory = sale.rules[0].clone();
    (memory.trigger.metric, memory.trigger.threshold) = (Metric::named(MEMORY), 90.0);
    setting.profiles[0].rules.push(memory.clone());
    setting.profiles.push(sale.clone());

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
    let (setting, fate) = with_night(8);
    let kept = setting.profiles.iter().map(|it| (it.name.as_str(), it.capacity.maximum.0));
    assert_eq!((kept.collect::<Vec<_>>(), fate), (vec![("day", 16), ("night", 8)], Fate::Kept));
    assert_eq!(with_night(2).1, Fate::Replaced);
}

#[test]
fn maximums_fixed_sizes_and_the_schedule_stay_unless_asked() {
    let (history, conditions) = (history(3 * DAY, office), Conditions::default());
    let mut night = Profile { rules: Vec::new(), ..daily("night", 18, 2) };
    night.capacity.minimum = Units(2);
    let setting = Setting { profiles: vec![daily("day", 8, 16), night.clone()], ..guide() };

    let kept = Tuning::run(&setting, &history, &conditions, Policy::Azure, drop).unwrap();
    assert!(kept.improved && kept.caveats().iter().any(|it| it.contains("--reshape")));
    let [day, fixed] = &kept.setting.profiles[..] else { panic!("{:?}", kept.setting) };
    assert_eq!((day.capacity.maximum, fixed.capacity), (Units(16), night.capacity));
    assert!(fixed.rules.is_empty());
    assert!(kept.changes().iter().all(|it| !it.contains("night")), "{:?}", kept.changes());
    assert!(kept.changes().iter().any(|it| it.starts_with("Adds the rule: out one step when")));

    let aim = Aim { reshape: true, ..Aim::new(Policy::Azure) };
    let changes = Tuning::search(&setting, &history, &conditions, aim, drop).unwrap().changes();
    assert!(changes.iter().any(|it| it.starts_with("Removes profile \"night\": only 2 units")));
}

#[test]
fn a_limit_on_overload_is_paid_for() {
    let (setting, history, conditions) = (guide(), history(7 * DAY, office), Conditions::default());
    let figures = |overload_limit| {
        let aim = Aim { overload_limit, ..Aim::new(Policy::Azure) };
        Tuning::search(&setting, &history, &conditions, aim, drop).unwrap().validation
    };
    let (free, limited) = (figures(None), figures(Some(0)));
    assert!(free.overload_minutes > 0 && limited.overload_minutes == 0, "{free:?} {limited:?}");
    assert!(limited.cost > free.cost);
}

#[test]
fn tuned_rules_still_scale_out_where_throttling_starts_early() {
    // A slow rise, on which the latest possible scale-out is the cheapest.
    let history = history(4 * DAY, |minute| 0.5 + (minute * 7 / 5 % DAY) as f64 / 100.0);
    let (setting, conditions) = (tuned(&guide(), &history).0, Conditions::default());
    let conditions =
        Conditions { model: Model { throttle_at: 85.0, ..conditions.model }, ..conditions };
    let backtest = Backtest::run(&setting, &history, &conditions, &[Policy::Azure]).unwrap();
    assert!(backtest.runs[0].outcome.figures.longest_overload_minutes < 30);
}

#[test]
fn rules_on_other_metrics_stay_in_their_own_hours() {
    let (mut day, mut night) = (daily("day", 8, 16), daily("night", 20, 2));
    let rules = [100.0, 1.0].map(|threshold| backlog_rule(Direction::Decrease, threshold));
    day.rules.push(rules[0].clone());
    night.rules.push(rules[1].clone());
    let mut brief = daily("brief", 7, 16);
    if let Schedule::Recurrence(starts) = &mut brief.schedule {
        starts.minutes = vec![59];
    }
    let setting = Setting { profiles: vec![day, night, brief], ..guide() };

    let (setting, fate) = tuned(&setting, &with(BACKLOG, 5.0, history(3 * DAY, office)));
    let kept: Vec<_> =
        setting.profiles.iter().map(|it| (it.capacity.maximum.0, &it.rules[2..])).collect();
    assert_eq!((kept, fate), (vec![(16, &rules[..1]), (16, &rules[1..])], Fate::Mended));
}

#[test]
fn it_stays_within_azures_limits_on_rules_and_profiles() {
    let (mut setting, history) = (guide(), with(BACKLOG, 5.0, history(3 * DAY, office)));
    let dated: Vec<_> = (0..18).map(|day| on_day(&history, 400 + 2 * day)).collect();
    let others: Vec<_> =
        (0..9).map(|it| backlog_rule(Direction::Increase, f64::from(1000 + it))).collect();
    setting.profiles[0].rules.splice(..1, others.clone());
    setting.profiles.extend(dated);

    let profiles = tuned(&setting, &history).0.profiles;
    assert_eq!(profiles.len(), 20);
    assert_eq!(profiles[0].rules[0].action.direction, Direction::Decrease);
    assert_eq!(profiles[0].rules[1..], others);
}

#[test]
fn it_schedules_office_hours_and_a_nightly_job_apart() {
    let job = |minute: usize| if (135..160).contains(&(minute % DAY)) { 7.0 } else { 0.0 };
    let week = history(7 * DAY, |minute| weekdays(minute, 3.0).max(job(minute)));
    let setting = tuned(&guide(), &week).0;
    let saturday = 5 * 24;
    let hours = [1, 2, 5, 12, 22, saturday + 2, saturday + 12];
    assert_eq!(hours.map(|hour| minimum(&setting, &week, hour)), [1, 8, 1, 4, 1, 8, 1]);
}

#[test]
fn a_weekly_job_is_scheduled_but_not_one_that_ran_once() {
    let saturday = 5 * 24;
    let minimums = |weeks: usize| {
        let runs = |hour: usize| hour / 168 < weeks && (2..5).contains(&((hour + 48) % 168));
        let history = history(21 * DAY, |minute| if runs(minute / 60) { 12.0 } else { 0.5 });
        let conditions = Conditions::default();
        let setting =
            Tuning::run(&guide(), &history, &conditions, Policy::Azure, drop).unwrap().setting;
        [3, saturday + 3].map(|hour| minimum(&setting, &history, hour))
    };
    assert_eq!((minimums(3), minimums(1)), ([1, 16], [1, 1]));
}

#[test]
fn the_held_out_time_does_not_reach_the_search() {
    // Only one day has bursts, so the rules that run it on trial were never warned of them.
    let wild = |it: usize| if it / DAY == 2 && it % 120 >= 70 { 3.0 } else { 0.5 };
    let (setting, history, conditions) = (guide(), history(3 * DAY, wild), Conditions::default());
    let aim = Aim { frontier: true, ..Aim::new(Policy::Azure) };
    let tuning = Tuning::search(&setting, &history, &conditions, aim, drop).unwrap();
    assert_eq!(tuning.frontier.last().unwrap().overload_minutes, 0);
    assert!(tuning.validation.overload_minutes > 100, "{:?}", tuning.validation);
}

#[test]
fn the_figures_to_trust_foretell_an_ordinary_week_whichever_day_it_starts_on() {
    let (setting, conditions) = (guide(), Conditions::default());
    for first in [0, 3 * DAY, 6 * DAY] {
        let fortnight = history(14 * DAY, |minute| weekdays(minute, 5.0));
        let demand = fortnight.demand[first..first + 7 * DAY].to_vec();
        let week = History::of_demand(fortnight.time(first), demand);
        let tuning = Tuning::run(&setting, &week, &conditions, Policy::Azure, drop).unwrap();
        assert!(tuning.improved);
        assert_eq!(tuning.validation, tuning.after.outcome.figures);
    }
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
