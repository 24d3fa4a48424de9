//! Azure takes only Windows names for time zones.

use super::unknown_time_zone::LIST_ZONES;
use crate::lint::check::Check;
use crate::lint::context::Context;
use crate::lint::finding::Severity;
use crate::lint::schedules::{fixed_dates, recurring};

pub(super) const CHECK: Check = Check {
    code: "iana-time-zone",
    severity: Severity::Warning,
    title: "Azure takes only Windows names for time zones",
    about: "`timeZone` is an IANA name such as `Europe/Berlin`. autobus runs it, but Azure \
            documents only Windows ids such as `W. Europe Standard Time`.",
    run: check,
};

fn check(context: &Context<'_>) {
    let weekly = recurring(context.draft)
        .map(|(profile, weekly)| (profile, "recurrence.schedule.timeZone", &weekly.zone));
    let zones = weekly.chain(
        fixed_dates(context.draft)
            .map(|(profile, date)| (profile, "fixedDate.timeZone", &date.zone)),
    );
    for (profile, path, zone) in zones.filter(|(.., zone)| !zone.is_windows_id()) {
        let problem =
            format!("{profile} names its zone `{zone}`, and Azure takes only Windows ids");
        let report = context.report(profile.path(path), problem);
        match zone.windows_id() {
            Some(id) => report.remedy(format!("Use `{id}`.")).replace_text(id),
            None => report.remedy(LIST_ZONES),
        };
    }
}
