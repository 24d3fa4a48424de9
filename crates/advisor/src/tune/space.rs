//! The settings that a search may try: a few knobs, and the setting that each position stands for.

use autobus_engine::{
    Action, Aggregation, CPU, Capacity, Direction, Metric, Operator, Profile, Recurrence, Rule,
    ScaleType, Schedule, Setting, Statistic, Trigger, Units, Zone,
};
use jiff::SignedDuration;
use jiff::civil::Weekday;

// A real CPU counts as saturated from 95%, so no threshold is higher. Azure refuses windows under
// 5 minutes, and a scale-in on under 10 mistakes a pause for quiet.
const OUT_THRESHOLDS: &[f64] = &[50.0, 60.0, 70.0, 75.0, 80.0, 85.0, 90.0, 94.0];
const OUT_WINDOWS: &[i64] = &[5, 10, 15];
const OUT_AGGREGATIONS: &[Aggregation] =
    &[Aggregation::Minimum, Aggregation::Average, Aggregation::Maximum];
const OUT_COOLDOWNS: &[i64] = &[5, 10, 15, 30];
/// The scale-in threshold as a share of the highest that does not flap: half the scale-out's.
const IN_SHARES: &[f64] = &[0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0];
const IN_WINDOWS: &[i64] = &[15, 20, 30, 45, 60, 90, 120];
const IN_AGGREGATIONS: &[Aggregation] = &[Aggregation::Average, Aggregation::Maximum];
const IN_COOLDOWNS: &[i64] = &[10, 20, 30, 60];

/// Azure's limit on a setting.
const MOST_PROFILES: usize = 20;

/// One thing that a search can turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Knob {
    OutThreshold,
    OutWindow,
    OutAggregation,
    OutCooldown,
    InShare,
    InWindow,
    InAggregation,
    InCooldown,
    /// The hours at which the busy profile of a new schedule starts and ends.
    BusyFrom,
    BusyUntil,
    /// Whether that profile skips the weekend.
    WeekdaysOnly,
    /// The minimum of one profile, as a step of the ladder.
    Minimum(usize),
}

impl Knob {
    const SHARED: [Self; 11] = [
        Self::OutThreshold,
        Self::OutWindow,
        Self::OutAggregation,
        Self::OutCooldown,
        Self::InShare,
        Self::InWindow,
        Self::InAggregation,
        Self::InCooldown,
        Self::BusyFrom,
        Self::BusyUntil,
        Self::WeekdaysOnly,
    ];

    fn slot(self) -> usize {
        match self {
            Self::Minimum(profile) => Self::SHARED.len() + profile,
            _ => Self::SHARED.iter().position(|&knob| knob == self).unwrap_or_default(),
        }
    }
}

/// A position for every knob.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Candidate([u8; Knob::SHARED.len() + MOST_PROFILES]);

impl Candidate {
    pub(super) fn at(&self, knob: Knob) -> usize {
        self.0[knob.slot()].into()
    }

    pub(super) fn with(mut self, knob: Knob, position: usize) -> Self {
        self.0[knob.slot()] = position as u8;
        self
    }
}

/// What a search keeps of the user's setting, and what it may turn.
pub(super) struct Space {
    /// The user's setting with only its fixed dates left.
    kept: Setting,
    /// The profiles whose CPU rules and minimums are searched, with their other rules.
    frames: Vec<Profile>,
    /// The zone of a new schedule, if there is one: `frames` is then a quiet and a busy profile.
    schedule: Option<Zone>,
    sizes: [Units; 5],
}

impl Space {
    /// Keeps the user's weekly schedule, and each profile's maximum.
    pub(super) fn with_own_schedule(setting: &Setting, sizes: [Units; 5]) -> Self {
        let mut kept = Setting { enabled: true, ..setting.clone() };
        for profile in &mut kept.profiles {
            match &mut profile.schedule {
                Schedule::FixedDate(date) => date.zone = for_azure(&date.zone),
                Schedule::Recurrence(weekly) => weekly.zone = for_azure(&weekly.zone),
                Schedule::Default => {}
            }
        }
        let regular = |profile: &mut Profile| !matches!(profile.schedule, Schedule::FixedDate(_));
        let mut frames: Vec<_> = kept.profiles.extract_if(.., regular).collect();
        frames.truncate(MOST_PROFILES);
        for frame in &mut frames {
            frame.rules.retain(|rule| !rule.trigger.metric.is_cpu());
        }
        Self { kept, frames, schedule: None, sizes }
    }

    /// Puts one schedule of busy hours in the place of the user's, under their highest maximum and
    /// with all their rules on other metrics.
    pub(super) fn with_new_schedule(setting: &Setting, sizes: [Units; 5], zone: &Zone) -> Self {
        let Self { kept, frames, .. } = Self::with_own_schedule(setting, sizes);
        let models = if frames.is_empty() { &kept.profiles } else { &frames };
        let widest = models.iter().max_by_key(|profile| profile.capacity.maximum);
        let mut frame = Profile {
            name: "usual".to_owned(),
            capacity: widest.map_or(
                Capacity { minimum: sizes[0], maximum: sizes[4], default: sizes[0] },
                |profile| profile.capacity,
            ),
            rules: Vec::new(),
            schedule: Schedule::Default,
        };
        for rule in frames.iter().flat_map(|frame| &frame.rules) {
            if !frame.rules.contains(rule) {
                frame.rules.push(rule.clone());
            }
        }
        if kept.profiles.len() + 2 > MOST_PROFILES {
            return Self { kept, frames: vec![frame], schedule: None, sizes };
        }
        let busy = Profile { name: "busy hours".to_owned(), ..frame.clone() };
        Self { kept, frames: vec![frame, busy], schedule: Some(for_azure(zone)), sizes }
    }

    /// Every knob with its number of positions.
    pub(super) fn knobs(&self) -> Vec<(Knob, usize)> {
        let rules = [
            (Knob::InShare, IN_SHARES.len()),
            (Knob::OutThreshold, OUT_THRESHOLDS.len()),
            (Knob::InWindow, IN_WINDOWS.len()),
            (Knob::OutAggregation, OUT_AGGREGATIONS.len()),
            (Knob::OutWindow, OUT_WINDOWS.len()),
            (Knob::InAggregation, IN_AGGREGATIONS.len()),
            (Knob::OutCooldown, OUT_COOLDOWNS.len()),
            (Knob::InCooldown, IN_COOLDOWNS.len()),
        ];
        // A minimum of over twice another profile's maximum would force a jump between the two.
        let maximums = self.frames.iter().chain(&self.kept.profiles).map(|it| it.capacity.maximum);
        let reach = Units(maximums.min().unwrap_or_default().0.saturating_mul(2));
        let minimums = self.frames.iter().enumerate().map(|(index, frame)| {
            let most = frame.capacity.maximum.min(reach);
            let allowed = self.sizes.iter().filter(|&&size| size <= most);
            (Knob::Minimum(index), allowed.count().max(1))
        });
        let hours = [(Knob::BusyFrom, 24), (Knob::BusyUntil, 24), (Knob::WeekdaysOnly, 2)];
        let hours = hours.into_iter().filter(|_| self.schedule.is_some());
        rules.into_iter().chain(minimums).chain(hours).collect()
    }

    /// Where to start: four styles of rules, from quick to patient, at each minimum. `busy` is the
    /// busiest stretch of the day.
    pub(super) fn seeds(&self, busy: (usize, usize)) -> Vec<Vec<Candidate>> {
        // In the order of `Knob::SHARED`.
        let styles: [[usize; 8]; 4] = [
            [6, 0, 1, 1, 7, 0, 0, 0],
            [6, 0, 2, 1, 7, 2, 1, 1],
            [4, 0, 1, 1, 5, 4, 0, 1],
            [7, 0, 2, 1, 7, 4, 1, 1],
        ];
        let knobs = self.knobs();
        let seed = |style: [usize; 8], step: usize| {
            let positions = Knob::SHARED.into_iter().zip(style.into_iter().chain([busy.0, busy.1]));
            let minimums = knobs.iter().filter(|(knob, _)| matches!(knob, Knob::Minimum(_)));
            positions
                .chain(minimums.map(|&(knob, positions)| (knob, step.min(positions - 1))))
                .fold(Candidate([0; _]), |candidate, (knob, at)| candidate.with(knob, at))
        };
        styles.map(|style| (0..5).map(|step| seed(style, step)).collect()).into()
    }

    /// Whether turning a knob can change the setting.
    pub(super) fn matters(&self, knob: Knob, candidate: &Candidate) -> bool {
        let is_hours = matches!(knob, Knob::BusyFrom | Knob::BusyUntil | Knob::WeekdaysOnly);
        !is_hours || self.has_busy_hours(candidate)
    }

    /// Whether a candidate has a new schedule.
    pub(super) fn has_busy_hours(&self, candidate: &Candidate) -> bool {
        self.schedule.is_some()
            && candidate.at(Knob::Minimum(0)) != candidate.at(Knob::Minimum(1))
            && candidate.at(Knob::BusyFrom) != candidate.at(Knob::BusyUntil)
    }

    /// The setting that a candidate stands for.
    pub(super) fn setting(&self, candidate: &Candidate) -> Setting {
        let profile = |(index, frame): (usize, &Profile)| {
            let Capacity { maximum, default, .. } = frame.capacity;
            let maximum =
                self.sizes.into_iter().rfind(|&it| it <= maximum).unwrap_or(self.sizes[0]);
            let minimum = self.sizes[candidate.at(Knob::Minimum(index))];
            let default = self.sizes.into_iter().find(|&it| it >= default).unwrap_or(maximum);
            let capacity = Capacity { minimum, maximum, default: default.clamp(minimum, maximum) };
            let rules = cpu_rules(candidate).into_iter().chain(frame.rules.iter().cloned());
            let (name, schedule) = (frame.name.clone(), frame.schedule.clone());
            Profile { name, capacity, rules: rules.collect(), schedule }
        };
        let mut profiles: Vec<_> = self.frames.iter().enumerate().map(profile).collect();
        match &self.schedule {
            Some(zone) if self.has_busy_hours(candidate) => {
                let weekly = |days: usize, hour: Knob| {
                    Schedule::Recurrence(Recurrence {
                        zone: zone.clone(),
                        days: Weekday::Monday.cycle_forward().take(days).collect(),
                        hours: vec![candidate.at(hour) as u8],
                        minutes: vec![0],
                    })
                };
                let days = if candidate.at(Knob::WeekdaysOnly) == 1 { 5 } else { 7 };
                profiles[0].schedule = weekly(7, Knob::BusyUntil);
                profiles[1].schedule = weekly(days, Knob::BusyFrom);
            }
            Some(_) => profiles.truncate(1),
            None => {}
        }
        profiles.extend(self.kept.profiles.iter().cloned());
        Setting { profiles, ..self.kept }
    }
}

fn cpu_rules(candidate: &Candidate) -> [Rule; 2] {
    let at = |knob| candidate.at(knob);
    let rule = |(direction, operator), threshold, aggregation, window, cooldown| Rule {
        trigger: Trigger {
            metric: Metric::named(CPU),
            grain: SignedDuration::from_mins(1),
            statistic: Statistic::Average,
            window: SignedDuration::from_mins(window),
            aggregation,
            operator,
            threshold,
            divide_per_instance: false,
        },
        action: Action {
            direction,
            kind: ScaleType::ServiceAllowedNextValue,
            value: 1,
            cooldown: SignedDuration::from_mins(cooldown),
        },
    };
    let high = OUT_THRESHOLDS[at(Knob::OutThreshold)];
    [
        rule(
            (Direction::Increase, Operator::GreaterThan),
            high,
            OUT_AGGREGATIONS[at(Knob::OutAggregation)],
            OUT_WINDOWS[at(Knob::OutWindow)],
            OUT_COOLDOWNS[at(Knob::OutCooldown)],
        ),
        rule(
            (Direction::Decrease, Operator::LessThan),
            (high / 2.0 * IN_SHARES[at(Knob::InShare)]).floor(),
            IN_AGGREGATIONS[at(Knob::InAggregation)],
            IN_WINDOWS[at(Knob::InWindow)],
            IN_COOLDOWNS[at(Knob::InCooldown)],
        ),
    ]
}

/// The same clocks under a name that Azure accepts, if it has one.
fn for_azure(zone: &Zone) -> Zone {
    zone.windows_id().and_then(|id| Zone::named(id).ok()).unwrap_or_else(|| zone.clone())
}
