//! A decision as it is stored, and the sentences that history, explanations and mail make of it.

use std::cmp::Ordering;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::words::{self, capitalised, count, number};
use crate::{
    Advice, Basis, Decision, Direction, Fallback, Limit, Notice, Options, Overload, Policy,
    Reading, Reason, Rule, Setting, Strain, Zone,
};

/// A decision with all that its sentences need, so that they outlive the setting.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    /// The version of this layout.
    version: u32,
    /// The decision itself.
    pub decision: Decision,
    /// The name of the profile that ran, as written.
    pub profile: Option<String>,
    /// That profile's rules.
    pub rules: Vec<Rule>,
    /// The zone in which times are told.
    pub zone: Zone,
}

impl Record {
    /// Records a decision that was made from `setting` with `options`.
    pub fn new(decision: Decision, setting: &Setting, options: &Options) -> Self {
        let profile = decision.profile.and_then(|index| setting.profiles.get(index));
        Self {
            version: 1,
            profile: profile.map(|profile| profile.name.clone()),
            rules: profile.map(|profile| profile.rules.clone()).unwrap_or_default(),
            zone: options.forecast.zone_for(setting).cloned().unwrap_or_else(Zone::utc),
            decision,
        }
    }

    /// What was decided and why, in one sentence.
    pub fn headline(&self) -> String {
        let Decision { from, to, .. } = self.decision;
        if let Some(overload) = self.overload().filter(|_| from == to) {
            return format!("{overload} Hold at {to:#}: {}.", self.motive());
        }
        let action = match to.cmp(&from) {
            Ordering::Greater => format!("Scale out from {from} to {to:#}"),
            Ordering::Less => format!("Scale in from {from} to {to:#}"),
            Ordering::Equal => format!("Hold at {to:#}"),
        };
        format!("{action}: {}.", self.cause())
    }

    /// Why, as a clause with no full stop, for a place that already shows the sizes.
    pub fn cause(&self) -> String {
        match self.decision.overload {
            Some(overload) => format!("{}; {}", overloaded(overload), self.motive()),
            None => self.motive(),
        }
    }

    /// The overload that goes on, if there is one, in a sentence.
    pub fn overload(&self) -> Option<String> {
        self.decision.overload.map(|overload| format!("{}.", capitalised(&overloaded(overload))))
    }

    /// What people should be told of this decision, if anything.
    pub fn notice(&self) -> Option<String> {
        let Decision { from, overload, .. } = self.decision;
        Some(match self.decision.notice? {
            Notice::CannotGrow => {
                let state = capitalised(&overloaded(overload?));
                format!("{state}, and cannot grow past {from:#}: {}.", self.obstacle())
            }
            Notice::Recovered => format!("No longer overloaded, on {from:#}."),
            Notice::Quota { tried, until } => format!(
                "Requests are throttled with CPU and memory to spare, and going to {tried:#} did \
                 not lessen it. The cause may be a quota that units cannot cure. Until {}, such \
                 throttling neither adds units nor blocks a scale-in.",
                self.clock(until)
            ),
        })
    }

    /// What keeps an overloaded namespace at its size.
    fn obstacle(&self) -> String {
        let Decision { from, reason, capacity, .. } = self.decision;
        let scales_out = self.decision.policy == Policy::Predictive
            || self.rules.iter().any(|it| it.action.direction == Direction::Increase);
        match reason {
            Reason::Pinned | Reason::Disabled | Reason::NoProfile => self.reason(),
            _ if capacity.is_some_and(|bounds| bounds.maximum <= from) => {
                format!("that is the most that {} allows", self.profile_name())
            }
            _ if !scales_out => format!("{} has no scale-out rule", self.profile_name()),
            _ => "scale-out is paused".to_owned(),
        }
    }

    /// The reason with its limit.
    fn motive(&self) -> String {
        let reason = self.reason();
        match self.decision.limit {
            Some(limit) => format!("{reason}, but {}", self.limit(limit)),
            None => reason,
        }
    }

    /// The headline, then the profile, what each rule saw and what the forecast said.
    pub fn reasons(&self) -> Vec<String> {
        let mut sentences = vec![self.headline()];
        if let Some(capacity) = self.decision.capacity {
            let (profile, bounds) = (capitalised(&self.profile_name()), words::bounds(capacity));
            sentences.push(format!("{profile} is in force and allows {bounds}."));
        }
        sentences.extend((0..self.decision.readings.len()).filter_map(|rule| self.evidence(rule)));
        sentences.extend(self.forecast());
        sentences
    }

    /// What the forecast said, or why there was none, unless the headline has told it.
    pub fn forecast(&self) -> Option<String> {
        let Decision { policy, to, reason, forecast, fallback, .. } = self.decision;
        if let Some(fallback) = fallback {
            let why = match fallback {
                Fallback::HistoryTooShort => "there is too little history to learn from yet",
                Fallback::MetricsMissing => "recent metrics are missing",
                Fallback::NotServiceBus => "the target is not a Service Bus namespace",
            };
            return Some(format!("The rules decide, with no forecast: {why}."));
        }
        let advice = forecast.filter(|_| reason != Reason::Forecast)?;
        let said = self.advice(advice);
        if policy == Policy::Predictive {
            return Some(format!("The forecast alone asks for {said}."));
        }
        let units = |difference: u32| count(difference.into(), "unit-hour");
        let saving = match advice.units.cmp(&to) {
            Ordering::Less => format!(" That would save {} an hour.", units(to.0 - advice.units.0)),
            Ordering::Greater => {
                format!(" That would cost {} more an hour.", units(advice.units.0 - to.0))
            }
            Ordering::Equal => String::new(),
        };
        Some(format!("The forecast, which only watches, would have {said}.{saving}"))
    }

    fn reason(&self) -> String {
        let Decision { from, to, capacity, limit, .. } = self.decision;
        let wanted = limit.map_or(to, Limit::wanted);
        let profile = self.profile_name();
        let finding = self.decision.reason.rule().and_then(|rule| self.finding(rule));
        let finding = finding.unwrap_or_default();
        match self.decision.reason {
            Reason::Resizing { to } => format!("the change to {to:#} has not finished"),
            Reason::Pinned => format!("the size is pinned at {wanted:#}"),
            Reason::Disabled => "the setting is not enabled".to_owned(),
            Reason::NoProfile => "no profile applies at this time".to_owned(),
            Reason::BelowMinimum => format!("{profile} needs at least {wanted:#}"),
            Reason::AboveMaximum => format!("{profile} allows at most {wanted:#}"),
            Reason::NotASize => format!("{from} is not a size that a namespace can have"),
            Reason::FixedSize => format!("{profile} allows no other size"),
            Reason::MetricsMissing { .. } if wanted > from => {
                format!("{finding}, and the default is {wanted:#}")
            }
            Reason::MetricsMissing { .. } => format!("{finding}, so nothing is scaled in"),
            Reason::ScaleOut { .. } | Reason::ScaleIn { .. } => finding,
            Reason::AtMaximum { .. } if capacity.is_some_and(|bounds| bounds.maximum == from) => {
                format!("{finding}, but {from} is the maximum")
            }
            Reason::AtMinimum { .. } if capacity.is_some_and(|bounds| bounds.minimum == from) => {
                format!("{finding}, but {from} is the minimum")
            }
            Reason::AtMaximum { rule } => {
                format!("{finding}, but {} is not above {from}", self.exact_count(rule))
            }
            Reason::AtMinimum { rule } => {
                format!("{finding}, but {} is not below {from}", self.exact_count(rule))
            }
            Reason::CoolingDown { until, .. } => {
                format!("{finding}, but the cooldown runs until {}", self.clock(until))
            }
            Reason::ScaleInVetoed { .. } => {
                format!("a scale-in needs every scale-in rule, and {finding}")
            }
            Reason::Steady => self.steady(),
            Reason::Forecast => {
                let said = self.decision.forecast.map(|advice| self.advice(advice));
                format!("the forecast asks for {}", said.unwrap_or_default())
            }
            Reason::Overloaded if wanted > from => self.climb(),
            Reason::Overloaded if capacity.is_some_and(|bounds| bounds.maximum == from) => {
                format!("{from} is the maximum")
            }
            Reason::Overloaded => "nothing is scaled in during an overload".to_owned(),
            Reason::StepDidNotHelp => {
                format!("more units than {wanted} did not lessen the throttling")
            }
        }
    }

    /// Why an overloaded namespace goes to the size that it does.
    fn climb(&self) -> String {
        let Some(Overload { strain, needed, .. }) = self.decision.overload else {
            return String::new();
        };
        match (strain, needed) {
            (Strain::Unexplained, _) => "one step will show whether units help".to_owned(),
            (_, Some(needed)) => format!("the load needs about {}", count(needed, "unit")),
            (_, None) => "a need that cannot be measured calls for two steps".to_owned(),
        }
    }

    fn exact_count(&self, rule: usize) -> String {
        let count = self.rules.get(rule).map(|rule| format!(" of {}", rule.action.value));
        format!("the rule's exact count{}", count.unwrap_or_default())
    }

    fn steady(&self) -> String {
        let first = self.rules.iter().zip(&self.decision.readings).find_map(|pair| match pair {
            (Rule { trigger, .. }, &Reading::Value { value, .. }) => Some((trigger, value)),
            _ => None,
        });
        match first {
            Some((trigger, value)) => {
                let (measure, value) = (words::measure(trigger), words::value(trigger, value));
                format!("{measure} is {value}, and no rule fires")
            }
            None => format!("{} has no rule that scales", self.profile_name()),
        }
    }

    fn limit(&self, limit: Limit) -> String {
        match limit {
            Limit::Flapping { wanted, rule, projected } => {
                let estimate = self.rules.get(rule).map(|Rule { trigger, .. }| {
                    let (metric, value) =
                        (words::metric(&trigger.metric), words::value(trigger, projected));
                    format!("{metric} would be about {value}, {}", words::condition(trigger))
                });
                let estimate = estimate.unwrap_or_default();
                format!("on {wanted:#} {estimate}, which would scale out again (flapping)")
            }
            Limit::Paused { wanted } if wanted < self.decision.from => {
                "scale-in is paused".to_owned()
            }
            Limit::Paused { .. } => "scale-out is paused".to_owned(),
            Limit::Floor { wanted } => {
                format!("the namespace has too many entities for {wanted:#}")
            }
            Limit::RecentLoad { wanted, seen } => {
                format!("the load at {} would have overloaded {wanted:#}", self.clock(seen))
            }
            Limit::WorkingMemory { wanted, projected } => format!(
                "memory that is not cache would take {}% of {wanted:#}",
                number(projected, 0)
            ),
            Limit::FullMemory { used, .. } => {
                format!("memory is at {}%, too full for a scale-in", number(used, 1))
            }
            Limit::MemoryRanOut { on, .. } => {
                format!("memory ran out on {on:#}, and the stored messages have not fallen since")
            }
            Limit::SingleStep { wanted } => {
                format!("only single steps are allowed on the way to {wanted:#}")
            }
        }
    }

    /// What a rule saw: `average CPU over 10 minutes is 82%, above 75%`.
    fn finding(&self, rule: usize) -> Option<String> {
        let trigger = &self.rules.get(rule)?.trigger;
        let measure = words::measure(trigger);
        Some(match *self.decision.readings.get(rule)? {
            Reading::Inert => "its direction is None, so it does nothing".to_owned(),
            Reading::Replaced => "the forecast takes its place".to_owned(),
            Reading::Missing => format!("there is no data for {measure}"),
            Reading::Value { value, fires, .. } => {
                let not = if fires { "" } else { "not " };
                let (value, condition) = (words::value(trigger, value), words::condition(trigger));
                format!("{measure} is {value}, {not}{condition}")
            }
        })
    }

    fn evidence(&self, rule: usize) -> Option<String> {
        let direction = match self.rules.get(rule)?.action.direction {
            Direction::Increase => " (out)",
            Direction::Decrease => " (in)",
            Direction::None => "",
        };
        let (mut verb, mut more) = ("", String::new());
        if let Reading::Value { restated, fires, cooling_until, .. } = self.decision.readings[rule]
        {
            verb = if fires { " fires" } else { " does not fire" };
            if restated {
                more += &format!(" Samples were restated for {:#}.", self.decision.from);
            }
            if let Some(until) = cooling_until.filter(|_| fires) {
                more += &format!(" Its cooldown runs until {}.", self.clock(until));
            }
        }
        Some(format!("Rule {}{direction}{verb}: {}.{more}", rule + 1, self.finding(rule)?))
    }

    /// `8 units for 09:00-10:00 UTC; in similar hours, 4 would have been overloaded for 11 minutes`.
    fn advice(&self, Advice { units, from, until, demand, basis }: Advice) -> String {
        let from = self.zone.local(from).strftime("%H:%M");
        let period = format!("{units:#} for {from}-{}", self.clock(until));
        match basis {
            Basis::Risk { units, minutes } if minutes < 0.05 => {
                format!("{period}; in similar hours, {units} would not have been overloaded")
            }
            Basis::Risk { units, minutes } => {
                let minutes = count(minutes, "minute");
                format!(
                    "{period}; in similar hours, {units} would have been overloaded for {minutes}"
                )
            }
            Basis::Saturated { minutes } => {
                format!("{period}; CPU has been saturated for {}", count(minutes.into(), "minute"))
            }
            Basis::Enough => format!(
                "no change before {}; demand is {} of {units:#}",
                self.clock(until),
                number(demand, 1)
            ),
        }
    }

    fn profile_name(&self) -> String {
        format!("profile \"{}\"", words::profile_label(self.profile.as_deref().unwrap_or_default()))
    }

    /// A time, as exactly as it needs to be told.
    fn clock(&self, time: Timestamp) -> String {
        let layout = match time.as_second() {
            _ if time.duration_since(self.decision.time).as_hours() >= 12 => "%a %-d %b %H:%M %Z",
            second if second % 60 != 0 => "%H:%M:%S %Z",
            _ => "%H:%M %Z",
        };
        time.to_zoned_datetime(self.zone.rules().clone()).strftime(layout).to_string()
    }
}

/// `overloaded for 2 minutes (CPU 100%, 40% of requests throttled)`.
fn overloaded(
    Overload { strain, lasted, lasted_longer, cpu, memory, throttled, .. }: Overload,
) -> String {
    let percent = |name: &str, value: f64| format!("{name} {}%", number(value, 0));
    let mut signs = Vec::new();
    if strain == Strain::Memory {
        signs.extend(memory.map(|memory| percent("memory", memory)));
    }
    signs.extend(cpu.map(|cpu| percent("CPU", cpu)));
    match throttled {
        Some(share) => signs.push(format!("{}% of requests throttled", number(100.0 * share, 0))),
        None if strain.is_throttling() => signs.push("requests throttled".to_owned()),
        None => {}
    }
    if strain == Strain::Quota {
        signs.push("probably by a quota".to_owned());
    }
    let at_least = if lasted_longer { "at least " } else { "" };
    format!("overloaded for {at_least}{} ({})", words::duration(lasted), signs.join(", "))
}
