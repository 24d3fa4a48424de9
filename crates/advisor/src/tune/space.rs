//! The settings that a search may try, and the moves that lead from one to the next.

use autobus_arm::autoscale::MAX_PROFILES;
use autobus_engine::{
    Action, Aggregation, CPU, Capacity, Direction, Metric, Operator, Profile, Recurrence, Rule,
    ScaleType, Schedule, Setting, Statistic, Trigger, Units, Zone,
};
use jiff::SignedDuration;

use super::frame::{self, Frame};
use super::timetable::Timetable;

// A higher threshold would never fire on a namespace that throttles at 85% CPU. Azure refuses windows
// under 5 minutes, and a scale-in on under 10 mistakes a pause for quiet.
const OUT_THRESHOLDS: &[f64] = &[50.0, 60.0, 65.0, 70.0, 75.0, 80.0, 84.0];
// A longer window, or one that waits for every minute to be high, can suit a history that had no
// surge, and would then sit through one.
const OUT_WINDOWS: &[i64] = &[5, 10];
const OUT_AGGREGATIONS: &[Aggregation] = &[Aggregation::Average, Aggregation::Maximum];
const OUT_COOLDOWNS: &[i64] = &[5, 10, 15, 30];
/// The scale-in threshold as a share of the highest that does not flap: half the scale-out's.
const IN_SHARES: &[f64] = &[0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0];
const IN_WINDOWS: &[i64] = &[15, 20, 30, 45, 60, 90, 120];
const IN_AGGREGATIONS: &[Aggregation] = &[Aggregation::Average, Aggregation::Maximum];
const IN_COOLDOWNS: &[i64] = &[10, 20, 30, 60];

/// Where to start: four styles of rules, from quick to patient, in the order of [`Knob`].
const STYLES: [[usize; 8]; 4] = [
    [6, 0, 0, 1, 7, 0, 0, 0],
    [5, 0, 1, 1, 7, 2, 1, 1],
    [4, 0, 0, 1, 5, 4, 0, 1],
    [6, 0, 1, 1, 7, 4, 1, 1],
];

/// One thing about the CPU rules that a search can turn.
#[derive(Clone, Copy)]
pub(super) enum Knob {
    OutThreshold,
    OutWindow,
    OutAggregation,
    OutCooldown,
    InShare,
    InWindow,
    InAggregation,
    InCooldown,
}

/// One way to change a candidate.
#[derive(Clone, Copy)]
pub(super) enum Move {
    /// Take the minimums of a proposed timetable.
    Adopt,
    /// Turn a knob that has so many positions.
    Turn(Knob, usize),
    /// Change the minimum of one of the frame's profiles.
    Minimum(usize),
    /// Change one stretch of a new schedule.
    Stretch,
}

/// One setting of a space.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Candidate {
    /// The position of each [`Knob`].
    rules: [usize; 8],
    /// The minimums of each of the frame's profiles. Only a lone one can have stretches.
    minimums: Vec<Timetable>,
}

impl Candidate {
    pub(super) fn stretches(&self) -> usize {
        self.minimums.iter().map(Timetable::stretches).sum()
    }

    /// A key that is the same for candidates whose profiles run at the same times.
    pub(super) fn schedule(&self) -> Timetable {
        let timetable = &self.minimums[0];
        if timetable.stretches() > 0 { timetable.clone() } else { Timetable::default() }
    }
}

/// Every setting that can be made of a frame.
pub(super) struct Space {
    frame: Frame,
    sizes: [Units; 5],
    /// The zone of a new schedule.
    zone: Zone,
}

impl Space {
    pub(super) fn new(frame: Frame, sizes: [Units; 5], zone: &Zone) -> Self {
        Self { frame, sizes, zone: frame::for_azure(zone) }
    }

    /// The sizes that the minimum of one of the frame's profiles may have. One of over twice another
    /// profile's maximum would force a jump between the two.
    pub(super) fn minimums(&self, profile: usize) -> &[Units] {
        let Frame { profiles, dated, .. } = &self.frame;
        if self.frame.leaves_alone(&profiles[profile]) {
            return &self.sizes[..1];
        }
        let lowest = profiles.iter().chain(&dated.profiles).map(|it| it.capacity.maximum).min();
        let reach = Units(lowest.unwrap_or_default().0.saturating_mul(2));
        let most = profiles[profile].capacity.maximum.min(reach);
        &self.sizes[..self.sizes.partition_point(|&size| size <= most).max(1)]
    }

    /// Each style of rules, at the lowest minimums.
    pub(super) fn seeds(&self) -> [Candidate; 4] {
        let minimums = vec![Timetable::default(); self.frame.profiles.len()];
        STYLES.map(|rules| Candidate { rules, minimums: minimums.clone() })
    }

    /// Every move, in the order to try them.
    pub(super) fn moves(&self) -> Vec<Move> {
        let first = [
            Move::Adopt,
            Move::Turn(Knob::InShare, IN_SHARES.len()),
            Move::Turn(Knob::OutThreshold, OUT_THRESHOLDS.len()),
            Move::Turn(Knob::InWindow, IN_WINDOWS.len()),
            Move::Turn(Knob::OutAggregation, OUT_AGGREGATIONS.len()),
            Move::Turn(Knob::OutWindow, OUT_WINDOWS.len()),
            Move::Turn(Knob::InAggregation, IN_AGGREGATIONS.len()),
            Move::Turn(Knob::OutCooldown, OUT_COOLDOWNS.len()),
            Move::Turn(Knob::InCooldown, IN_COOLDOWNS.len()),
        ];
        let minimums = (0..self.frame.profiles.len()).map(Move::Minimum);
        first.into_iter().chain(minimums).chain([Move::Stretch]).collect()
    }

    /// Where a move can lead, as far as Azure would take the result.
    pub(super) fn neighbours(
        &self,
        from: &Candidate,
        change: Move,
        proposals: &[Timetable],
    ) -> Vec<Candidate> {
        let with = |edit: &dyn Fn(&mut Candidate)| {
            let mut candidate = from.clone();
            edit(&mut candidate);
            candidate
        };
        let alone = |timetable| Candidate { minimums: vec![timetable], ..*from };
        let mut found: Vec<_> = match change {
            Move::Adopt if from.minimums.len() == 1 => {
                proposals.iter().cloned().map(alone).collect()
            }
            Move::Adopt => (0..self.sizes.len()).map(|step| self.levelled(from, step)).collect(),
            Move::Turn(knob, positions) => near(from.rules[knob as usize], positions)
                .map(|at| with(&|it| it.rules[knob as usize] = at))
                .collect(),
            Move::Minimum(index) => near(from.minimums[index].usual, self.minimums(index).len())
                .map(|step| with(&|it| it.minimums[index].usual = step))
                .collect(),
            Move::Stretch => from.minimums[0].neighbours().map(alone).collect(),
        };
        let room = MAX_PROFILES.saturating_sub(self.frame.dated.profiles.len());
        found.retain(|it| it.minimums[0].changes().len() <= room);
        found
    }

    /// With every minimum as near to one step as it may be.
    fn levelled(&self, from: &Candidate, step: usize) -> Candidate {
        let flat = |profile| Timetable::flat(step.min(self.minimums(profile).len() - 1));
        Candidate { minimums: (0..from.minimums.len()).map(flat).collect(), ..*from }
    }

    /// The setting that a candidate stands for.
    pub(super) fn setting(&self, candidate: &Candidate) -> Setting {
        let (tuned, mut profiles) = (cpu_rules(candidate), Vec::new());
        for (model, timetable) in self.frame.profiles.iter().zip(&candidate.minimums) {
            if self.frame.leaves_alone(model) {
                profiles.push(model.clone());
                continue;
            }
            let profile = |name, step, schedule| Profile {
                name,
                capacity: self.capacity(model.capacity, step),
                rules: frame::with_cpu_rules(model, &tuned),
                schedule,
            };
            let changes = timetable.changes();
            if changes.is_empty() {
                profiles.push(profile(model.name.clone(), timetable.usual, model.schedule.clone()));
            }
            for ((hour, step), days) in changes {
                let name = format!("at least {} from {hour:02}h", self.sizes[step]);
                let starts = Recurrence {
                    zone: self.zone.clone(),
                    days,
                    hours: vec![hour],
                    minutes: vec![0],
                };
                profiles.push(profile(name, step, Schedule::Recurrence(starts)));
            }
        }
        profiles.extend(self.frame.dated.profiles.iter().cloned());
        Setting { profiles, ..self.frame.dated }
    }

    /// The user's bounds on the ladder, with another minimum.
    fn capacity(&self, Capacity { maximum, default, .. }: Capacity, step: usize) -> Capacity {
        let minimum = self.sizes[step];
        let maximum = self.sizes.into_iter().rfind(|&it| it <= maximum).unwrap_or(minimum);
        let default = self.sizes.into_iter().find(|&it| it >= default).unwrap_or(maximum);
        Capacity { minimum, maximum, default: default.clamp(minimum, maximum) }
    }
}

/// The positions within two of `at`.
fn near(at: usize, positions: usize) -> impl Iterator<Item = usize> {
    let steps = [-1, 1, -2, 2].into_iter();
    steps.filter_map(move |step| at.checked_add_signed(step)).filter(move |&it| it < positions)
}

fn cpu_rules(candidate: &Candidate) -> [Rule; 2] {
    let at = |knob: Knob| candidate.rules[knob as usize];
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
