//! What is worth knowing about a namespace beside its bill.

use autobus_arm::autoscale::Found;
use autobus_engine::words::{self, number};
use autobus_engine::{Load, Signal, Units};
use serde::{Deserialize, Serialize};

use crate::History;
use crate::lint::{self, Severity};

/// A namespace is idle if all but a few stray minutes stay below this CPU and this demand, in units.
const IDLE_CPU: f64 = 10.0;
const IDLE_DEMAND: f64 = 0.5;
const STRAY_SHARE: f64 = 0.001;
const WEEK_MINUTES: usize = 7 * 24 * 60;

/// One thing worth knowing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Flag {
    /// A word or two for a table, such as `idle`.
    pub kind: String,
    /// What it is, in a sentence or two.
    pub text: String,
}

impl Flag {
    /// A flag of any kind.
    pub fn new(kind: &str, text: impl Into<String>) -> Self {
        Self { kind: kind.to_owned(), text: text.into() }
    }

    /// What a history shows.
    pub fn of_history(history: &History) -> Vec<Self> {
        [idle(history), throttled(history), short(history)].into_iter().flatten().collect()
    }

    /// What `check` finds in a setting, but for mere notes.
    pub fn of_setting(setting: &Found) -> Vec<Self> {
        let findings = lint::check(setting).into_iter().filter(|it| it.severity != Severity::Note);
        findings.map(|it| Self::new("setting", format!("{} ({})", it.message, it.code))).collect()
    }
}

/// The size at the end of a history and for how many minutes it has stood, if it was resized, but
/// by hand: anything that scales it would have made more than a change a week.
pub(super) fn settled_size(history: &History) -> Option<(Units, usize)> {
    let sizes: Vec<_> = history.units.iter().flatten().copied().collect();
    let mut stretches = sizes.chunk_by(|a, b| a == b);
    let last = stretches.next_back()?;
    let by_hand = 1..=history.minutes().div_ceil(WEEK_MINUTES);
    by_hand.contains(&stretches.count()).then_some((last[0], last.len()))
}

pub(super) fn resized((size, minutes): (Units, usize)) -> Flag {
    let text = format!(
        "It has had {size:#} for {}, and other sizes before. Today's bill is the mean of all.",
        words::span(minutes)
    );
    Flag::new("resized", text)
}

/// The values of one of the namespace's totals.
fn total(history: &History, signal: Signal) -> &[Option<f64>] {
    let name = &signal.metric().name;
    let series = history.series.iter().find(|it| it.dimensions.is_empty() && it.name == *name);
    series.map_or(&[], |series| &series.values)
}

fn idle(history: &History) -> Option<Flag> {
    let minutes =
        history.demand.iter().zip(&history.units).filter_map(|(demand, units)| demand.zip(*units));
    let is_busy = |&(demand, units): &(f64, _)| {
        demand >= IDLE_DEMAND || 100.0 * demand >= IDLE_CPU * f64::from(units)
    };
    if minutes.clone().filter(is_busy).count() as f64 > STRAY_SHARE * minutes.count() as f64 {
        return None;
    }
    let requests: f64 = total(history, Signal::Requests).iter().flatten().sum();
    let text = format!(
        "Its CPU stayed under {IDLE_CPU}%, with {} in all. Ask whether it is still needed, or needs \
         Premium: that saving is not counted here.",
        words::count(requests.abs(), "request"),
    );
    Some(Flag::new("idle", text))
}

fn throttled(history: &History) -> Option<Flag> {
    let requests = total(history, Signal::Requests);
    let is_throttled = |&(minute, throttled): &(usize, &Option<f64>)| {
        let requests = requests.get(minute).copied().flatten().unwrap_or(0.0);
        Load { requests, throttled: throttled.unwrap_or(0.0), ..Load::default() }.is_throttled()
    };
    let minutes = total(history, Signal::Throttled).iter().enumerate().filter(is_throttled).count();
    let text = format!(
        "Requests were throttled in {} minutes. The advice only keeps that from growing: see \
         whether it needs more units, or has met a quota.",
        number(minutes as f64, 0),
    );
    (minutes > 0).then(|| Flag::new("throttled", text))
}

fn short(history: &History) -> Option<Flag> {
    let minutes = history.demand.iter().flatten().count();
    // The newest minutes of a week that was asked for have not come yet.
    let is_short = minutes + 60 < WEEK_MINUTES;
    let text =
        format!("The figures rest on {}, so some weekdays were never seen.", words::span(minutes));
    is_short.then(|| Flag::new("short history", text))
}
