//! Replays rules under constant loads, to find one on which Azure's autoscale never settles.

use autobus_engine::{
    Capacity, Direction, Ladder, Policy, Predictive, Profile, Rule, Schedule, Setting, Units,
};
use jiff::{SignedDuration, Timestamp};

use crate::History;
use crate::backtest::{Conditions, Replay};

/// The least and the most that Microsoft gives for the age of a namespace's metrics, in minutes.
const LAGS: [i32; 2] = [5, 10];
const MINUTE: SignedDuration = SignedDuration::from_mins(1);
/// Rules that are slower than this are not replayed.
const LONGEST_WAIT: SignedDuration = SignedDuration::from_hours(2);
/// How many of the rules' longest waits a replay lasts: enough to go round a cycle twice.
const WAITS_REPLAYED: usize = 16;

/// A cycle that a constant load sets off.
#[derive(Clone)]
pub(super) struct Swing {
    /// In units' worth of CPU.
    pub(super) load: f64,
    pub(super) lag: i32,
    pub(super) sizes: Vec<Units>,
    /// In minutes.
    pub(super) period: usize,
}

/// What has been replayed so far. Replays are slow, and a fleet mostly repeats the same rules.
#[derive(Default)]
pub(super) struct Swings(Vec<(Subject, Option<Swing>)>);

type Subject = (Ladder, Capacity, Vec<Rule>);

impl Swings {
    pub(super) fn find(
        &mut self,
        ladder: Ladder,
        capacity: Capacity,
        rules: &[Rule],
    ) -> Option<Swing> {
        let subject = (ladder, capacity, rules.to_vec());
        if let Some((_, swing)) = self.0.iter().find(|(replayed, _)| *replayed == subject) {
            return swing.clone();
        }
        let swing = find_swing(ladder, capacity, rules);
        self.0.push((subject, swing.clone()));
        swing
    }
}

fn find_swing(ladder: Ladder, capacity: Capacity, rules: &[Rule]) -> Option<Swing> {
    let capacity = capacity.on(ladder);
    let profile = Profile {
        name: String::new(),
        capacity,
        rules: rules.to_vec(),
        schedule: Schedule::Default,
    };
    let setting =
        Setting { enabled: true, profiles: vec![profile], predictive: Predictive::default() };
    // To overshoot on the way in takes three sizes, or else the flapping estimate sees it coming.
    let sizes = ladder
        .sizes()?
        .into_iter()
        .filter(|size| (capacity.minimum..=capacity.maximum).contains(size));
    let longest = rules.iter().map(|rule| rule.trigger.window.max(rule.action.cooldown)).max()?;
    if sizes.count() < 3 || longest > LONGEST_WAIT {
        return None;
    }
    let minutes = WAITS_REPLAYED * (longest.as_mins() as usize + LAGS[1] as usize);
    let loads = (2..)
        .map(|step| f64::from(step * capacity.minimum.0) / 10.0)
        .take_while(|&load| load < f64::from(capacity.maximum) / 2.0);
    for lag in LAGS {
        let scales_in_early = |rule: &Rule| {
            rule.action.direction == Direction::Decrease
                && rule.action.cooldown < rule.trigger.window + lag * MINUTE
        };
        if !rules.iter().any(scales_in_early) {
            continue;
        }
        let conditions = Conditions {
            lag: lag * MINUTE,
            start_units: Some(capacity.maximum),
            ladder,
            ..Conditions::default()
        };
        for load in loads.clone() {
            let history = History::of_demand(Timestamp::UNIX_EPOCH, vec![Some(load); minutes]);
            let mut changes = Vec::new();
            let replay = Replay::new(&setting, &history, &conditions).ok()?;
            replay.run(&setting, Policy::Azure, |change| {
                changes.push((change.minute, change.decision.to))
            });
            if let Some((sizes, period)) = last_cycle(&changes, minutes) {
                return Some(Swing { load, lag, sizes, period });
            }
        }
    }
    None
}

/// The sizes and the minutes of the cycle that the changes end in, if they went round it twice alike
/// and were still going at the end.
fn last_cycle(changes: &[(usize, Units)], minutes: usize) -> Option<(Vec<Units>, usize)> {
    let steps: Vec<_> = changes.windows(2).map(|pair| (pair[1].0 - pair[0].0, pair[1].1)).collect();
    let cycle = (2..=steps.len() / 2).find_map(|length| {
        let (earlier, last) = steps[steps.len() - 2 * length..].split_at(length);
        (earlier == last).then_some(last)
    })?;
    let period = cycle.iter().map(|(wait, _)| wait).sum();
    let mut sizes: Vec<_> = cycle.iter().map(|&(_, size)| size).collect();
    let top = (0..sizes.len()).max_by_key(|&index| sizes[index])?;
    sizes.rotate_left(top);
    (changes.last()?.0 + period >= minutes).then_some((sizes, period))
}
