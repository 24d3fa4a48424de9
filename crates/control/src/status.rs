//! How a namespace stands now, and what is wrong with it.

use std::sync::Arc;
use std::time::Duration;

use autobus_arm::ResourceId;
use autobus_engine::{Ladder, Pause, Policy, Reason, Record, Strain, Units, words};
use jiff::{SignedDuration, Timestamp};

use crate::fleet::Snapshot;
use crate::model::{
    Attendance, Decider, Happening, Mode, Pin, State, Trouble, TroubleKind, WatchCause,
};
use crate::reconciler::TargetSpec;

/// Every namespace is evaluated at least once a minute.
const STALE_AFTER: Duration = Duration::from_secs(3 * 60);
/// Another replica saves what it knows only every ten minutes, unless something happens.
const SAVED_STALE_AFTER: SignedDuration = SignedDuration::from_mins(15);
/// A local namespace reports each second.
const DOWN_AFTER: Duration = Duration::from_secs(10);

/// One namespace at a glance.
#[derive(Clone, Debug)]
pub struct Overview {
    /// The namespace.
    pub id: ResourceId,
    /// Whether it is hosted by autobus, and not on Azure.
    pub local: bool,
    /// Its autoscale setting, or our copy of it.
    pub setting: Option<ResourceId>,
    /// Whether the configuration file declares it, so that only pins and pauses work elsewhere.
    pub declared: bool,
    /// Who decides its size.
    pub mode: Mode,
    /// When the manual scale that stands was ordered.
    pub scaled_by_hand: Option<Timestamp>,
    /// The policy in force.
    pub policy: Policy,
    /// Its size; `None` until it has been seen.
    pub units: Option<Units>,
    /// The sizes that it can have.
    pub ladder: Ladder,
    /// The size that is on its way.
    pub resizing_to: Option<Units>,
    /// The name of the profile that runs now, as written.
    pub profile: Option<String>,
    /// Why it has this size, in a sentence.
    pub reason: String,
    /// The latest decision, with its evidence. There is none while the loop is stopped.
    pub decision: Option<Arc<Record>>,
    /// All that is wrong with it, the most pressing first.
    pub troubles: Vec<Trouble>,
    /// The newest CPU reading, in percent.
    pub cpu: Option<f64>,
    /// The newest memory reading, in percent.
    pub memory: Option<f64>,
    /// The directions that are paused. While it is only watched, they wait for `--apply`.
    pub pause: Pause,
    /// The pin that is in force.
    pub pin: Option<Pin>,
    /// The unit-hours of this UTC month since autobus first saw it, each hour at its peak.
    pub unit_hours: i64,
    /// What those cost, or would on Azure, in US dollars.
    pub cost: f64,
    /// From when they are counted, if not from the start of the month.
    pub cost_since: Option<Timestamp>,
    /// What following a `ForecastOnly` forecast would have saved this month, in US dollars.
    pub forecast_saving: Option<f64>,
}

impl Overview {
    /// `troubles` are those that the state itself cannot tell of.
    pub(crate) fn new(
        spec: &TargetSpec,
        state: &State,
        mut troubles: Vec<Trouble>,
        price: f64,
        now: Timestamp,
    ) -> Self {
        let TargetSpec { target, setting, policy, .. } = spec;
        troubles.extend(recorded_troubles(spec, state));
        troubles.sort_by_key(|trouble| trouble.kind);
        // What was last seen and decided must not pass for how things are.
        let stopped = troubles.iter().find(|trouble| trouble.kind.stops_the_loop());
        let load = if stopped.is_some() { Default::default() } else { state.load };

        let regions = 1 + i64::from(state.replicas);
        let unit_hours = regions * state.meter.unit_hours(now);
        let saved = state.shadow_meter.map(|shadow| unit_hours - regions * shadow.unit_hours(now));
        let profile = setting.profile_at(now).filter(|_| setting.enabled);
        Self {
            id: target.id.clone(),
            local: target.is_local(),
            setting: target.setting.clone(),
            declared: target.orders.is_declared(),
            mode: spec.authority().mode(),
            scaled_by_hand: spec.authority().scaled_by_hand(),
            policy: *policy,
            units: state.sizes.now(),
            ladder: state.ladder.unwrap_or(Ladder::SERVICE_BUS),
            resizing_to: state.resize_in_flight().map(|resize| resize.change.to),
            profile: profile.map(|index| setting.profiles[index].name.clone()),
            reason: stopped.map_or_else(|| reason(spec, state), |trouble| trouble.text.clone()),
            decision: if stopped.is_some() { None } else { state.latest.clone() },
            cpu: load.cpu,
            memory: load.memory,
            pause: spec.authority().pause(),
            pin: spec.authority().pin_at(now),
            unit_hours,
            cost: unit_hours as f64 * price,
            cost_since: state.meter.since(now),
            forecast_saving: saved.map(|unit_hours| unit_hours as f64 * price),
            troubles,
        }
    }

    /// The running profile's name as people say it, without the JSON that Azure's tools wrap it in.
    pub fn profile_label(&self) -> Option<&str> {
        self.profile.as_deref().map(words::profile_label)
    }
}

/// What shows from the timing of a task that runs here.
pub(crate) fn task_troubles(spec: &TargetSpec, snapshot: &Snapshot) -> Vec<Trouble> {
    let (unheard, unevaluated) = (snapshot.heard.elapsed(), snapshot.evaluated.elapsed());
    if spec.target.is_local() && unheard > DOWN_AFTER {
        let cause = match snapshot.state.failures() {
            Some(failures) => failures.latest.detail.clone(),
            None => "its process is frozen, or has not started".to_owned(),
        };
        let text = format!("It has not answered for {} seconds: {cause}.", unheard.as_secs());
        vec![Trouble::new(TroubleKind::Down, text)]
    } else if unevaluated > STALE_AFTER {
        vec![stale(unevaluated.as_secs() / 60)]
    } else {
        Vec::new()
    }
}

/// What shows from the age of a state that another replica has saved, or nobody does any more.
pub(crate) fn saved_troubles(spec: &TargetSpec, state: &State, now: Timestamp) -> Vec<Trouble> {
    let age = state.evaluated.map(|evaluated| now.duration_since(evaluated));
    match age {
        Some(age) if spec.needs_a_reconciler() && age > SAVED_STALE_AFTER => {
            vec![stale(age.as_mins() as u64)]
        }
        _ => Vec::new(),
    }
}

/// What the control loop has written down itself.
pub(crate) fn recorded_troubles(spec: &TargetSpec, state: &State) -> Vec<Trouble> {
    let mut troubles = Vec::new();
    if let Some(text) = &state.crash {
        troubles.push(Trouble::new(TroubleKind::Crashed, text));
    }
    for finding in state.losses.unaccepted(spec.target.orders.loss_accepted) {
        troubles.push(Trouble::new(TroubleKind::Damaged, &finding.text));
    }
    if let Some(failures) = state.failures() {
        troubles.push(Trouble::new(TroubleKind::Failing, failures.reason()));
    }
    if let Some(record) = last_measured(state)
        && let Some((overload, text)) = record.decision.overload.zip(record.overload())
    {
        let is_quota = overload.strain == Strain::Quota;
        let kind = if is_quota { TroubleKind::Quota } else { TroubleKind::Overloaded };
        troubles.push(Trouble::new(kind, text));
    }
    if state.metrics_missing && spec.setting.enabled {
        troubles.push(Trouble::new(TroubleKind::Blind, Happening::MetricsMissing(None).reason()));
    }
    if let Attendance::Nobody { gap, .. } = state.attendance
        && !gap.is_deliberate()
    {
        troubles.push(Trouble::new(TroubleKind::Unattended, gap.text()));
    } else if let Decider::Watching(WatchCause::GaveWayTo(rival)) = spec.authority().decider() {
        troubles
            .push(Trouble::new(TroubleKind::GaveWay, Happening::Yielded(rival.clone()).reason()));
    }
    troubles
}

fn stale(minutes: u64) -> Trouble {
    let text = format!(
        "Nothing is scaling it: it has not been evaluated for {minutes} minutes. The log of the \
         `serve` that runs it may say why."
    );
    Trouble::new(TroubleKind::Stale, text)
}

/// The latest decision, unless the namespace could not be read since.
fn last_measured(state: &State) -> Option<&Record> {
    state.latest.as_deref().filter(|_| state.read_failures.is_none())
}

/// Why it has its size. An overload is told first, whatever else is going on.
fn reason(spec: &TargetSpec, state: &State) -> String {
    let activity = activity(spec, state);
    match last_measured(state).and_then(Record::overload) {
        Some(overload) if !activity.starts_with(&overload) => {
            format!("{overload} {}", activity.replacen(&format!("{overload} "), "", 1))
        }
        _ => activity,
    }
}

fn activity(spec: &TargetSpec, state: &State) -> String {
    if let Some(failures) = state.failures() {
        return failures.reason();
    }
    if let Some(resize) = state.resize_in_flight() {
        return Happening::Started(resize.change.clone()).reason();
    }
    let text = match (spec.authority().mode(), &state.latest) {
        (Mode::Watching, Some(record)) => return format!("Watching only: {}", record.headline()),
        (Mode::Acting, Some(record)) => return record.headline(),
        (Mode::Manual, Some(record)) if record.decision.reason == Reason::Pinned => {
            return record.headline();
        }
        _ if spec.setting.enabled => "It has not been evaluated yet.",
        _ if spec.target.setting.is_some() => {
            "Manual scale: its setting is not enabled, so nobody is scaling it."
        }
        _ => "Manual scale: it has no autoscale setting.",
    };
    text.to_owned()
}
