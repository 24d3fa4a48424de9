//! Which profile runs when.

use autobus_engine::{FixedDate, Profile, Recurrence, Schedule, Setting, Zone};
use jiff::Timestamp;
use jiff::civil::Weekday;

use crate::{NOW, minutes, profile, setting};

fn weekly(day: Weekday, hour: u8, minute: u8) -> Profile {
    let zone = Zone::named("W. Europe Standard Time").unwrap();
    let recurrence = Recurrence { zone, days: vec![day], hours: vec![hour], minutes: vec![minute] };
    profile("weekly", Schedule::Recurrence(recurrence))
}

fn switches(setting: &Setting, time: &str) -> Vec<String> {
    let periods = setting.week(time.parse::<Timestamp>().unwrap());
    periods.iter().map(|it| format!("{} {:?}", it.start, it.profile)).collect()
}

#[test]
fn starts_follow_the_local_clock_across_daylight_saving() {
    let setting = setting(vec![weekly(Weekday::Sunday, 2, 30), weekly(Weekday::Friday, 9, 0)]);
    // 02:30 is skipped in March and repeated in October.
    assert_eq!(
        switches(&setting, "2026-03-25T00:00Z"),
        [
            "2026-03-22T23:00:00Z Some(0)",
            "2026-03-27T08:00:00Z Some(1)",
            "2026-03-29T01:00:00Z Some(0)"
        ]
    );
    assert_eq!(
        switches(&setting, "2026-10-21T00:00Z")[1..],
        ["2026-10-23T07:00:00Z Some(1)", "2026-10-25T00:30:00Z Some(0)"]
    );
}

#[test]
fn the_first_of_two_equal_starts_wins_and_the_default_never_runs() {
    let twin = || weekly(Weekday::Monday, 9, 0);
    let setting = setting(vec![profile("default", Schedule::Default), twin(), twin()]);
    assert_eq!(switches(&setting, "2026-01-14T00:00Z"), ["2026-01-11T23:00:00Z Some(1)"]);
}

#[test]
fn a_fixed_date_includes_its_last_second() {
    let end = NOW + minutes(60);
    let date = FixedDate { zone: Zone::utc(), start: NOW, end };
    let setting = setting(vec![profile("sale", Schedule::FixedDate(date))]);
    assert_eq!(setting.next_switch(NOW - minutes(1)), Some(NOW));
    assert_eq!(setting.profile_at(end), Some(0));

    let over = setting.next_switch(end).unwrap();
    assert_eq!(over.duration_since(end).as_secs(), 1);
    assert_eq!((setting.profile_at(over), setting.next_switch(over)), (None, None));
}
