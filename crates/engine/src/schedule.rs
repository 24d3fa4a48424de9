//! Which profile runs when, after "Understand autoscale settings in Azure Monitor".

use std::cmp::Reverse;

use jiff::civil::{Date, Time, Weekday};
use jiff::{SignedDuration, Timestamp, ToSpan};

use crate::{Setting, Zone};

/// When a profile runs.
#[derive(Clone, Debug, PartialEq)]
pub enum Schedule {
    /// When no other does. Any recurrence, having no end, leaves no such time.
    Default,
    /// Between two instants, whatever else is scheduled.
    FixedDate(FixedDate),
    /// From each weekly start until another recurrence starts.
    Recurrence(Recurrence),
}

/// A `fixedDate`. [`Zone::instant`] places its wall-clock times.
#[derive(Clone, Debug, PartialEq)]
pub struct FixedDate {
    /// The zone that the times were written in.
    pub zone: Zone,
    /// The first instant.
    pub start: Timestamp,
    /// The last second, which is included.
    pub end: Timestamp,
}

impl FixedDate {
    /// The first instant that is no longer inside.
    fn over(&self) -> Timestamp {
        self.end.checked_add(SignedDuration::from_secs(1)).unwrap_or(Timestamp::MAX)
    }
}

/// A weekly `recurrence`. Every combination of day, hour and minute is a start.
#[derive(Clone, Debug, PartialEq)]
pub struct Recurrence {
    /// The zone whose clocks the starts follow.
    pub zone: Zone,
    /// The days on which it starts.
    pub days: Vec<Weekday>,
    /// Hours, 0 to 23.
    pub hours: Vec<u8>,
    /// Minutes, 0 to 59.
    pub minutes: Vec<u8>,
}

impl Recurrence {
    /// The times of day at which it starts.
    pub fn times(&self) -> impl Iterator<Item = Time> {
        let pairs = self.hours.iter().flat_map(|&h| self.minutes.iter().map(move |&m| (h, m)));
        pairs.filter_map(|(h, m)| Time::new(h.try_into().ok()?, m.try_into().ok()?, 0, 0).ok())
    }

    fn starts_on(&self, date: Date) -> impl Iterator<Item = Timestamp> {
        self.times().map(move |time| self.zone.instant(date.to_datetime(time)))
    }

    /// The listed days within a week of `now`, walking forwards (1) or backwards (-1).
    fn days_from(&self, now: Timestamp, step: i32) -> impl Iterator<Item = Date> {
        let today = self.zone.local(now).date();
        today.series(step.days()).take(8).filter(|date| self.days.contains(&date.weekday()))
    }

    /// The latest start at or before `now`.
    pub fn latest_start(&self, now: Timestamp) -> Option<Timestamp> {
        self.days_from(now, -1).find_map(|date| self.starts_on(date).filter(|&t| t <= now).max())
    }

    /// The first start after `now`.
    pub fn next_start(&self, now: Timestamp) -> Option<Timestamp> {
        self.days_from(now, 1).find_map(|date| self.starts_on(date).filter(|&t| t > now).min())
    }
}

/// A stretch of time in which one profile runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Period {
    /// The first instant.
    pub start: Timestamp,
    /// The first instant after it.
    pub end: Timestamp,
    /// The profile's index in the setting, or `None` where no profile applies.
    pub profile: Option<usize>,
}

impl Setting {
    /// The index of the profile that runs at `now`: the first fixed date that holds it, or else
    /// the recurrence that started last, or else the default.
    pub fn profile_at(&self, now: Timestamp) -> Option<usize> {
        let fixed = self.schedules().find(|(_, schedule)| {
            matches!(schedule, Schedule::FixedDate(date) if (date.start..date.over()).contains(&now))
        });
        let recurring = || {
            let starts = self.schedules().filter_map(|(index, schedule)| match schedule {
                Schedule::Recurrence(weekly) => Some((weekly.latest_start(now)?, Reverse(index))),
                _ => None,
            });
            starts.max().map(|(_, Reverse(index))| index)
        };
        let default = || self.schedules().position(|(_, schedule)| *schedule == Schedule::Default);
        fixed.map(|(index, _)| index).or_else(recurring).or_else(default)
    }

    /// The first instant after `now` at which another profile may take over. Until then
    /// [`Self::profile_at`] stays the same; `None` means for ever.
    pub fn next_switch(&self, now: Timestamp) -> Option<Timestamp> {
        let active = self.profile_at(now);
        let switches = self.schedules().filter_map(|(index, schedule)| match schedule {
            Schedule::FixedDate(date) => [date.start, date.over()].into_iter().find(|&t| t > now),
            Schedule::Recurrence(weekly) if active != Some(index) => weekly.next_start(now),
            Schedule::Recurrence(_) | Schedule::Default => None,
        });
        switches.min()
    }

    /// The time from `start` to `end`, cut wherever the profile changes.
    pub fn periods(&self, mut start: Timestamp, end: Timestamp) -> Vec<Period> {
        let mut periods: Vec<Period> = Vec::new();
        while start < end {
            let profile = self.profile_at(start);
            let until = self.next_switch(start).map_or(end, |switch| switch.min(end));
            match periods.last_mut() {
                Some(last) if last.profile == profile => last.end = until,
                _ => periods.push(Period { start, end: until, profile }),
            }
            start = until;
        }
        periods
    }

    /// The periods of the week that holds `time`, Monday to Sunday in [`Self::zone`].
    pub fn week(&self, time: Timestamp) -> Vec<Period> {
        let zone = self.zone().cloned().unwrap_or_else(Zone::utc);
        let today = zone.local(time).date();
        let monday = today.saturating_sub(today.weekday().to_monday_zero_offset().days());
        let midnight = |date: Date| zone.instant(date.to_datetime(Time::midnight()));
        self.periods(midnight(monday), midnight(monday.saturating_add(7.days())))
    }

    /// The zone that the setting's author thinks in: that of its first recurrence, or else of its
    /// first fixed date.
    pub fn zone(&self) -> Option<&Zone> {
        let zones = self.schedules().filter_map(|(index, schedule)| match schedule {
            Schedule::Recurrence(weekly) => Some(((0, index), &weekly.zone)),
            Schedule::FixedDate(date) => Some(((1, index), &date.zone)),
            Schedule::Default => None,
        });
        zones.min_by_key(|&(rank, _)| rank).map(|(_, zone)| zone)
    }

    fn schedules(&self) -> impl Iterator<Item = (usize, &Schedule)> {
        self.profiles.iter().map(|profile| &profile.schedule).enumerate()
    }
}
