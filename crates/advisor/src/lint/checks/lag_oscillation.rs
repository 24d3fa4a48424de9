//! On Azure these rules can swing for ever under a constant load.

use autobus_arm::words::list;
use autobus_engine::{Direction, words};
use jiff::SignedDuration;

use crate::lint::check::Check;
use crate::lint::context::Context;
use crate::lint::finding::Severity;
use crate::lint::swing::Swing;

pub(super) const CHECK: Check = Check {
    code: "lag-oscillation",
    severity: Severity::Note,
    title: "On Azure these rules can swing for ever under a constant load",
    about: "Azure does not clear a rule's window when it scales, so with a cooldown shorter than \
            the window plus the lag it acts twice on the same old data, overshoots, and comes \
            back. The profile's CPU rules are replayed under constant loads, at lags of 5 and 10 \
            minutes, and the first load on which they do not settle is reported. The `rules` \
            policy of autobus restates old samples, and settles.",
    run: check,
};

fn check(context: &Context<'_>) {
    // The portal repeats a profile once for each recurrence that it ends.
    let mut tried = Vec::new();
    for profile in
        context.profiles().filter(|profile| context.is_service_bus() && !profile.is_fixed())
    {
        let on_cpu = || {
            profile
                .rules()
                .filter(|rule| rule.reads(|metric| metric.is_cpu() && metric.dimensions.is_empty()))
        };
        let rules: Option<Vec<_>> = on_cpu().map(|rule| rule.complete()).collect();
        let is_sound = on_cpu().all(|rule| {
            rule.out_above().or(rule.in_below()).is_some() || rule.goes(Direction::None)
        });
        let scale_in = on_cpu().find(|rule| rule.in_below().is_some());
        let (Some(rules), Some(capacity), Some(scale_in), true) =
            (rules, profile.capacity(), scale_in, is_sound)
        else {
            continue;
        };
        if tried.contains(&(capacity, rules.clone())) {
            continue;
        }
        let swing = context.earlier.swings.borrow_mut().find(context.ladder, capacity, &rules);
        if let Some(Swing { load, lag, sizes, period }) = swing {
            let problem = format!(
                "once {profile} is on {:#}, a constant load of {}% of one unit sends it through {} \
                 units and round again every {period} minutes, because Azure acts twice on metrics \
                 that are {lag} minutes old",
                capacity.on(context.ladder).maximum,
                words::number(100.0 * load, 0),
                list(sizes, "and"),
            );
            let enough = scale_in.window.unwrap_or_default() + SignedDuration::from_mins(10);
            let remedy = format!(
                "Make each cooldown as long as its rule's window plus the lag ({} here). The \
                 `rules` policy of autobus settles without that.",
                words::duration(enough)
            );
            context.report(scale_in.action_path("cooldown"), problem).remedy(remedy);
        }
        tried.push((capacity, rules));
    }
}
