//! A draft on the namespace's own past: the backtest beside the form, and the Tune button.

use std::collections::HashSet;

use autobus_advisor::History;
use autobus_advisor::backtest::{Backtest, Conditions, Figures};
use autobus_advisor::tune::{Aim, Tuning};
use autobus_arm::autoscale;
use autobus_control::Control;
use autobus_engine::words::{self, count};
use autobus_engine::{CPU, Metric, Policy, Setting};
use axum::Json;
use axum::extract::State;
use jiff::{SignedDuration, Timestamp};
use maud::{Markup, html};

use super::Editor;
use super::document::put;
use super::draft::{Draft, PROFILES};
use crate::portal::form::{Notice, Posted};
use crate::portal::layout::prose;
use crate::portal::namespace::Namespace;
use crate::portal::wording::in_form_words;
use crate::portal::{App, Result, aside};

const SPAN: SignedDuration = SignedDuration::from_hours(14 * 24);
/// Less than this says nothing about a setting.
const LEAST_MINUTES: usize = 30;

/// How the draft would have done, against the saved setting and what really happened.
pub(super) async fn backtest(
    State(shared): App,
    namespace: Namespace,
    Json(posted): Json<Posted>,
) -> Result<Markup> {
    let hint = |text: &str| html! { p.hint { (prose(text)) } };
    let Some(draft) = posted.state::<Draft>()?.understood() else {
        return Ok(hint("The backtest is back once the errors are mended."));
    };
    let saved = namespace.setting.clone().filter(|saved| saved.enabled && *saved != draft);
    let history = history(&shared.control, &namespace, [&draft].into_iter().chain(&saved)).await?;
    if history.minutes() < LEAST_MINUTES {
        let least = words::span(LEAST_MINUTES);
        return Ok(hint(&format!(
            "Once this namespace has {least} of history, your edits are replayed on it as you type."
        )));
    }
    aside(move || {
        let replay = |setting| {
            let policy = namespace.forced_policy.unwrap_or(Setting::policy(setting));
            Backtest::run(setting, &history, &namespace.conditions, &[policy])
        };
        match replay(&draft) {
            Ok(new) => comparison(&new, saved.as_ref().and_then(|saved| replay(saved).ok())),
            Err(error) => hint(&format!("{error}.")),
        }
    })
    .await
}

/// How the draft would have done under each policy.
pub(super) async fn policies(
    State(shared): App,
    namespace: Namespace,
    Json(posted): Json<Posted>,
) -> Result<Markup> {
    const POLICIES: [(Policy, &str); 3] = [
        (Policy::Azure, "Azure's autoscale"),
        (Policy::Rules, "autobus, by the rules"),
        (Policy::Predictive, "autobus, predictive"),
    ];
    // The backtest's own panel says why there is none.
    let Some(draft) = posted.state::<Draft>()?.understood() else { return Ok(html! {}) };
    let history = history(&shared.control, &namespace, [&draft]).await?;
    if history.minutes() < LEAST_MINUTES {
        return Ok(html! {});
    }
    aside(move || {
        let conditions = &namespace.conditions;
        let Ok(all) = Backtest::run(&draft, &history, conditions, &POLICIES.map(|it| it.0)) else {
            return html! {};
        };
        let recorded = all.recorded.iter().map(|it| ("As recorded", it.figures));
        let runs = POLICIES.iter().filter_map(|&(policy, name)| Some((name, all.of(policy)?.outcome.figures)));
        html! {
            p.hint { "This setting under each policy, simulated on the last " (words::span(all.scored_minutes())) ":" }
            (table(recorded.chain(runs), conditions))
        }
    })
    .await
}

fn table<'a>(rows: impl Iterator<Item = (&'a str, Figures)>, conditions: &Conditions) -> Markup {
    html! {
        table {
            thead { tr { td {} th { "Cost" } th { "Minutes overloaded" } th { "Changes" } } }
            tbody {
                @for (name, figures) in rows {
                    @let [_, cost, overload, _, changes] = figures.cells(conditions);
                    tr { th scope="row" { (name) } @for cell in [cost, overload, changes] { td { (cell) } } }
                }
            }
        }
    }
}

fn comparison(new: &Backtest<'_>, saved: Option<Backtest<'_>>) -> Markup {
    let (conditions, figures) = (new.conditions, new.runs[0].outcome.figures);
    let others: Vec<_> = [
        new.recorded.as_ref().map(|it| ("As recorded", "what really happened", it.figures)),
        saved.map(|it| ("Saved setting", "the saved setting", it.runs[0].outcome.figures)),
    ]
    .into_iter()
    .flatten()
    .collect();
    html! {
        @if let [(_, told, first), rest @ ..] = &others[..] {
            p.verdict { "Last " (words::span(new.scored_minutes())) ": " (difference(&figures, first, conditions)) }
            p.hint {
                "Compared with " (told) "."
                @for (_, told, other) in rest { " Against " (told) ": " (difference(&figures, other, conditions)) "." }
            }
        }
        (table([("This setting", figures)].into_iter().chain(others.iter().map(|it| (it.0, it.2))), conditions))
        details {
            summary { "What this assumes" }
            p.hint { (conditions.describe()) @for caveat in new.caveats() { " " (caveat) } }
        }
    }
}

/// `$412 less, 9 fewer minutes overloaded`.
fn difference(new: &Figures, old: &Figures, conditions: &Conditions) -> String {
    let cost = match new.cost - old.cost {
        0.0 => "the same cost".to_owned(),
        extra => format!(
            "{} {}",
            conditions.money(extra.abs()),
            if extra < 0.0 { "less" } else { "more" }
        ),
    };
    let minutes = new.overload_minutes.abs_diff(old.overload_minutes) as f64;
    let overload = match new.overload_minutes.cmp(&old.overload_minutes) {
        std::cmp::Ordering::Equal => {
            format!("still {}", count(new.overload_minutes as f64, "minute"))
        }
        order => count(minutes, if order.is_lt() { "fewer minute" } else { "more minute" }),
    };
    format!("{cost}, {overload} overloaded")
}

/// Puts better rules into the draft, if a search finds any.
pub(super) async fn tune(editor: &mut Editor) -> Result<Notice> {
    let Some(setting) = editor.draft.understood() else {
        return Ok(Notice::Refused("Mend the errors before tuning.".to_owned()));
    };
    let namespace = &editor.namespace;
    let history = history(&editor.control, namespace, [&setting]).await?;
    let (conditions, policy) =
        (namespace.conditions.clone(), namespace.forced_policy.unwrap_or(setting.policy()));
    let aim = Aim { reshape: editor.draft.may_reshape, ..Aim::new(policy) };
    let search = move || {
        let tuning = Tuning::search(&setting, &history, &conditions, aim, |_| ());
        tuning.map(|tuning| tuning.improved.then(|| (tuning.changes(), tuning.setting)))
    };
    // The backtest beside the form has the figures, and a second set here would differ from them.
    Ok(match aside(search).await? {
        Ok(Some((changes, tuned))) => {
            let mut written = autoscale::write(&tuned, namespace.id().as_str());
            put(&mut editor.draft.document, PROFILES, written["profiles"].take());
            editor.draft.open_rule = None;
            editor.draft.tuned.extend(changes.iter().map(|change| in_form_words(change, &[])));
            editor.draft.focus = Some("tuned".to_owned());
            let made = count(changes.len() as f64, "change");
            Notice::Done(format!("Tune made {made} in the form. Save them, or discard."))
        }
        Ok(None) => Notice::Done("Tune found no better rules, and changed nothing.".to_owned()),
        Err(error) => Notice::Refused(format!("{error}.")),
    })
}

/// The last [`SPAN`] of CPU, and of whatever else the rules of `settings` read.
async fn history(
    control: &Control,
    namespace: &Namespace,
    settings: impl IntoIterator<Item = &Setting>,
) -> Result<History> {
    let metrics = settings.into_iter().flat_map(Setting::rules).map(|it| it.trigger.metric.clone());
    let others: HashSet<_> = metrics.filter(|metric| !metric.is_cpu()).collect();
    let now = Timestamp::now();
    let cpu = namespace.points(control, &Metric::named(CPU), now - SPAN..now, 60).await?;
    let Some(mut history) = History::of_cpu(&cpu) else {
        return Ok(History::of_demand(now, Vec::new()));
    };
    for metric in &others {
        let points = namespace.points(control, metric, history.start..now, 60).await?;
        // The points are filtered already. Any value that the filter lets through ties them to it.
        let passing = |it: &autobus_engine::Dimension| {
            let value = it.values.iter().find(|value| it.matches(Some(value)));
            (it.name.clone(), value.cloned().unwrap_or_default())
        };
        history.add(metric, metric.dimensions.iter().map(passing).collect(), &points);
    }
    Ok(history)
}
