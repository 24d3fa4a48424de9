//! Several hours or minutes are not a range.

use autobus_arm::words::list;

use crate::lint::check::Check;
use crate::lint::context::Context;
use crate::lint::finding::Severity;
use crate::lint::schedules::recurring;

pub(super) const CHECK: Check = Check {
    code: "several-start-times",
    severity: Severity::Warning,
    title: "Several hours or minutes are not a range",
    about: "`hours` or `minutes` has more than one entry, as in `[9, 17]` for office hours. Each \
            is a start, none is an end, and Azure has been seen to refuse such a list. An end is \
            another profile's start.",
    run: check,
};

fn check(context: &Context<'_>) {
    for (profile, weekly) in recurring(context.draft) {
        let Some((key, _)) = [("hours", &weekly.hours), ("minutes", &weekly.minutes)]
            .into_iter()
            .find(|(_, all)| all.len() > 1)
        else {
            continue;
        };
        let mut times: Vec<_> =
            weekly.times().take(5).map(|time| time.strftime("%H:%M").to_string()).collect();
        times.iter_mut().skip(4).for_each(|more| "more".clone_into(more));
        let problem = format!(
            "{profile} starts at {}: several {key} are several starts, not a range, and Azure may \
             refuse them",
            list(&times, "and")
        );
        context.report(profile.path(&format!("recurrence.schedule.{key}")), problem).remedy(
            format!("Keep {}, and start another profile when this one should end.", times[0]),
        );
    }
}
