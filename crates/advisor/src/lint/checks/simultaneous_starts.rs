//! Two recurrences start at the same time.

use crate::lint::check::Check;
use crate::lint::context::Context;
use crate::lint::finding::Severity;
use crate::lint::schedules::recurring;

pub(super) const CHECK: Check = Check {
    code: "simultaneous-starts",
    severity: Severity::Warning,
    title: "Two recurrences start at the same time",
    about: "Two recurring profiles in one zone share a day, an hour and a minute. Azure does not \
            document which wins; autobus takes the first in the list, so the other does not run \
            then. An end time that gives way to a start is what was meant, and is not reported.",
    run: check,
};

fn check(context: &Context<'_>) {
    fn shared<T: PartialEq + Copy>(one: &[T], other: &[T]) -> Option<T> {
        one.iter().copied().find(|value| other.contains(value))
    }
    // An end time that loses leaves the profile which starts then to run, as was meant.
    let starts =
        recurring(context.draft).enumerate().filter(|(_, (later, _))| later.ends().is_none());
    for (index, (later, weekly)) in starts {
        let clash = recurring(context.draft).take(index).find_map(|(first, other)| {
            let start = (
                shared(&weekly.days, &other.days)?,
                shared(&weekly.hours, &other.hours)?,
                shared(&weekly.minutes, &other.minutes)?,
            );
            (weekly.zone == other.zone).then_some((first, start))
        });
        let Some((first, (day, hour, minute))) = clash else { continue };
        let problem = format!(
            "{later} and {} both start on {day:?} at {hour:02}:{minute:02}, and only one can run",
            first.quoted()
        );
        let remedy = match first.ends() {
            Some(ended) => format!(
                "End `{ended:.80}` a minute earlier, or put {} first in the list.",
                later.quoted()
            ),
            None => "Take that start out of one of them.".to_owned(),
        };
        context.report(later.path("recurrence.schedule.days"), problem).remedy(remedy);
    }
}
