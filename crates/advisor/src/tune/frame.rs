//! What a search keeps of the user's setting.

use autobus_arm::autoscale::MAX_RULES;
use autobus_engine::{Capacity, Direction, Period, Profile, Rule, Schedule, Setting, Units, Zone};
use jiff::{SignedDuration, Timestamp};

/// What becomes of the user's weekly schedule.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    /// It stays as it is, or there is none.
    Kept,
    /// It is unsound, and stays because nobody asked for it to be reshaped.
    KeptUnsound,
    /// It is unsound, and makes way for one that suits the load.
    Replaced,
    /// It is unsound, but says when each rule on another metric applies. It loses the starts that
    /// barely run, and its highest maximum holds all week.
    Mended,
}

/// The user's setting, ready for CPU rules and minimums to be put in.
pub(super) struct Frame {
    /// The setting with only its fixed dates left.
    pub(super) dated: Setting,
    /// The other profiles. A lone one is the model for those of a new schedule.
    pub(super) profiles: Vec<Profile>,
    pub(super) fate: Fate,
    /// Whether the user allows maximums, fixed sizes and the weekly schedule to change.
    reshape: bool,
}

impl Frame {
    /// `time` is when the history starts.
    pub(super) fn of(setting: &Setting, sizes: [Units; 5], time: Timestamp, reshape: bool) -> Self {
        let mut dated = Setting { enabled: true, ..setting.clone() };
        for profile in &mut dated.profiles {
            match &mut profile.schedule {
                Schedule::FixedDate(date) => date.zone = for_azure(&date.zone),
                Schedule::Recurrence(weekly) => weekly.zone = for_azure(&weekly.zone),
                Schedule::Default => {}
            }
        }
        let regular = |profile: &mut Profile| !matches!(profile.schedule, Schedule::FixedDate(_));
        let profiles = dated.profiles.extract_if(.., regular).collect();
        let mut weekly = Setting { profiles, ..dated };
        let has_schedule = weekly.profiles.iter().any(|it| it.schedule != Schedule::Default);
        let is_sound = is_sound(&weekly, time);
        if !reshape && !weekly.profiles.is_empty() || has_schedule && is_sound {
            let is_unsound = has_schedule && weekly.profiles.len() > 1 && !is_sound;
            let fate = if is_unsound { Fate::KeptUnsound } else { Fate::Kept };
            return Self { dated, profiles: weekly.profiles, fate, reshape };
        }

        let models = if weekly.profiles.is_empty() { &dated.profiles } else { &weekly.profiles };
        let capacity = (models.iter().map(|it| it.capacity).max_by_key(|it| it.maximum))
            .unwrap_or(Capacity { minimum: sizes[0], maximum: sizes[4], default: sizes[0] });
        let Some(rules) = common_rules(&weekly.profiles) else {
            drop_brief_starts(&mut weekly, time);
            weekly.profiles.iter_mut().for_each(|it| it.capacity.maximum = capacity.maximum);
            return Self { dated, profiles: weekly.profiles, fate: Fate::Mended, reshape };
        };
        let usual =
            Profile { name: "usual".to_owned(), capacity, rules, schedule: Schedule::Default };
        let fate = if has_schedule { Fate::Replaced } else { Fate::Kept };
        Self { dated, profiles: vec![usual], fate, reshape }
    }

    /// Whether a profile is a fixed size that has to stay one.
    pub(super) fn leaves_alone(&self, profile: &Profile) -> bool {
        !self.reshape && profile.capacity.minimum == profile.capacity.maximum
    }
}

/// A profile's rules, with `tuned` in the place of those on CPU. Where Azure would refuse so many,
/// only the directions that had a rule on CPU get one.
pub(super) fn with_cpu_rules(profile: &Profile, tuned: &[Rule; 2]) -> Vec<Rule> {
    let has_room = others(profile).count() + tuned.len() <= MAX_RULES;
    let had = |direction: Direction| {
        profile
            .rules
            .iter()
            .any(|it| it.trigger.metric.is_cpu() && it.action.direction == direction)
    };
    let fitting = tuned.iter().filter(|rule| has_room || had(rule.action.direction));
    fitting.chain(others(profile)).cloned().collect()
}

/// The same clocks under a name that Azure accepts, if it has one.
pub(super) fn for_azure(zone: &Zone) -> Zone {
    zone.windows_id().and_then(|id| Zone::named(id).ok()).unwrap_or_else(|| zone.clone())
}

/// The rules on other metrics than CPU.
fn others(profile: &Profile) -> impl Iterator<Item = &Rule> {
    profile.rules.iter().filter(|rule| !rule.trigger.metric.is_cpu())
}

/// Rules that can stand for those of every profile, unless they differ on other metrics than CPU.
/// A profile with no rules has no say.
fn common_rules(profiles: &[Profile]) -> Option<Vec<Rule>> {
    let within = |a: &Profile, b: &Profile| others(a).all(|rule| b.rules.contains(rule));
    let mut ruled = profiles.iter().filter(|profile| !profile.rules.is_empty());
    let Some(first) = ruled.next() else { return Some(Vec::new()) };
    ruled.all(|next| within(first, next) && within(next, first)).then(|| first.rules.clone())
}

/// Whether a weekly schedule is worth building on: it has several profiles, each starts at one time
/// of day and runs for 5 minutes or more, and none cuts the maximum by over half.
fn is_sound(weekly: &Setting, time: Timestamp) -> bool {
    let periods = whole_periods(weekly, time);
    let maximum = |it: &Period| it.profile.map_or(0, |it| weekly.profiles[it].capacity.maximum.0);
    weekly.profiles.iter().all(|profile| match &profile.schedule {
        Schedule::Recurrence(starts) => starts.times().count() == 1,
        _ => true,
    }) && !periods.is_empty()
        && !periods.iter().any(is_brief)
        && periods.windows(2).all(|two| maximum(&two[1]).saturating_mul(2) >= maximum(&two[0]))
}

/// Takes away the days on which a profile barely runs, and then the profiles that never do.
fn drop_brief_starts(weekly: &mut Setting, time: Timestamp) {
    for period in whole_periods(weekly, time).into_iter().filter(is_brief) {
        if let Some(index) = period.profile
            && let Schedule::Recurrence(starts) = &mut weekly.profiles[index].schedule
            && starts.times().count() == 1
        {
            let day = starts.zone.local(period.start).weekday();
            starts.days.retain(|&it| it != day);
        }
    }
    let periods = periods(weekly, time);
    let mut runs = (0..).map(|index| periods.iter().any(|it| it.profile == Some(index)));
    weekly.profiles.retain(|_| runs.next() == Some(true));
}

fn is_brief(period: &Period) -> bool {
    period.end.duration_since(period.start).as_mins() < 5
}

/// Over two weeks of periods, which hold each one whole.
fn periods(weekly: &Setting, time: Timestamp) -> Vec<Period> {
    weekly.periods(time, time.checked_add(SignedDuration::from_hours(15 * 24)).unwrap_or(time))
}

/// Without the first and the last, which are cut short.
fn whole_periods(weekly: &Setting, time: Timestamp) -> Vec<Period> {
    periods(weekly, time).windows(3).map(|three| three[1]).collect()
}
