//! What `fetch` and `scan` share: a namespace's past as a history, and as files.

use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::Context;
use autobus_advisor::{History, import};
use autobus_arm::ResourceId;
use autobus_azure::{Column, Fetched};
use autobus_engine::Units;
use autobus_server::{wire, write_private};
use jiff::Timestamp;
use serde_json::Value;

use crate::client::{Client, Method};

pub(super) const SETTING_FILE: &str = "setting.json";
pub(super) const METRICS_FILE: &str = "metrics.csv";
/// How long Azure Monitor keeps metrics.
pub(super) const RETENTION_DAYS: i64 = 93;

/// The minutes from the first to the last that has CPU on known units.
pub(super) fn history(fetched: &Fetched, id: &ResourceId, days: i64) -> Result<History, String> {
    let cpu = fetched.metrics.first().and_then(|cpu| History::of_cpu(&cpu.points));
    let Some(mut history) = cpu else {
        let (name, days) = (id.name(), autobus_engine::words::count(days as f64, "day"));
        return Err(match fetched.minutes_left_out {
            0 => format!("Azure has no CPU metrics of `{name}` for the last {days}"),
            _ => format!(
                "nothing records the units of `{name}` in the last {days}; if you know them, give \
                 --recorded-units"
            ),
        });
    };
    for Column { metric, dimensions, points, .. } in &fetched.metrics[1..] {
        history.add(metric, dimensions.clone(), points);
        // Extremes that only repeat the values, as those of a total do, say nothing.
        if points.iter().all(|point| point.count == 1 && point.min == point.max)
            && dimensions.is_empty()
        {
            history.minima.pop();
            history.maxima.pop();
        }
    }
    Ok(history)
}

/// The sizes that a running `serve` has seen a namespace have, and for which seconds.
pub(super) fn own_history(client: &Client, id: &ResourceId) -> Vec<(Range<i64>, Units)> {
    let request = client.own(Method::GET, &["namespaces", id.as_str(), "history"]);
    let Ok(wire::History { changes, events }) = request.query(&[("all", true)]).send() else {
        return Vec::new();
    };
    let present = client.namespace(id.as_str()).ok().and_then(|namespace| namespace.units);
    let looks: Vec<_> = events.iter().flatten().map(|event| event.time).collect();
    let moves = changes.iter().filter_map(|it| {
        Some(Move { time: it.time, from: it.from?, to: it.to?, is_outside: it.outside })
    });
    // The present counts as one more, to the same size.
    let present = present.map(|units| Move {
        time: Timestamp::now(),
        from: units,
        to: units,
        is_outside: false,
    });
    spans_between(moves.chain(present), &looks)
}

struct Move {
    time: Timestamp,
    from: Units,
    to: Units,
    is_outside: bool,
}

/// The size up to each move. `looks` are the times at which `serve` is known to have been running.
fn spans_between(
    moves: impl Iterator<Item = Move>,
    looks: &[Timestamp],
) -> Vec<(Range<i64>, Units)> {
    let Some(mut since) = looks.iter().copied().min() else { return Vec::new() };
    let (mut spans, mut size) = (Vec::new(), None);
    for Move { time, from, to, is_outside } in moves {
        // Somebody else's move may have been made long before it was noticed.
        let last_look = || looks.iter().copied().filter(|&look| look < time).max();
        let until = if is_outside { last_look().unwrap_or(since) } else { time };
        // Otherwise it was changed while nobody was looking.
        if size.is_none_or(|size| size == from) {
            spans.push((since.as_second()..until.as_second(), from));
        }
        (since, size) = (time, Some(to));
    }
    spans
}

pub(super) fn save_metrics(folder: &Path, history: &History) -> anyhow::Result<PathBuf> {
    let mut csv = Vec::new();
    import::write_csv(history, &mut csv)?;
    save(folder, METRICS_FILE, &csv)
}

pub(super) fn save_setting(folder: &Path, setting: &Value) -> anyhow::Result<PathBuf> {
    save(folder, SETTING_FILE, format!("{setting:#}\n").as_bytes())
}

/// Only its owner may read the file: a setting's webhook URLs are secrets.
pub(super) fn save(folder: &Path, name: &str, content: &[u8]) -> anyhow::Result<PathBuf> {
    let path = folder.join(name);
    write_private(&path, content).with_context(|| format!("cannot write {}", path.display()))?;
    Ok(path)
}

/// Text as one word of a POSIX shell.
pub(super) fn quote(text: impl std::fmt::Display) -> String {
    let text = text.to_string();
    match text.chars().all(|c| c.is_alphanumeric() || "/._-".contains(c)) {
        true => text,
        false => format!("'{}'", text.replace('\'', r"'\''")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_size_is_not_vouched_for_up_to_a_move_that_may_have_been_noticed_late() {
        let at = |second| Timestamp::from_second(second).unwrap();
        let moves = [(100, 4, 2, false), (900, 2, 8, true), (950, 8, 8, false)];
        let moves = moves.map(|(second, from, to, is_outside)| Move {
            time: at(second),
            from: Units(from),
            to: Units(to),
            is_outside,
        });
        let spans = spans_between(moves.into_iter(), &[0, 100, 200, 900].map(at));
        assert_eq!(spans, [(0..100, Units(4)), (100..200, Units(2)), (900..950, Units(8))]);
    }
}
