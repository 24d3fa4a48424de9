//! Part of the file could not be judged.

use autobus_arm::json::Gap;
use autobus_arm::words::list;

use crate::lint::check::Check;
use crate::lint::context::Context;
use crate::lint::finding::Severity;

pub(in crate::lint) const CHECK: Check = Check {
    code: "not-judged",
    severity: Severity::Note,
    title: "Part of the file could not be judged",
    about: "A value depends on a parameter that has none, or on a function that only a deployment \
            can answer; or a setting lies under a false condition or in a linked template. Only \
            the checks that need that value are left out. Give parameters with `-p NAME=VALUE` or \
            `--parameters FILE`.",
    run: check,
};

fn check(context: &Context<'_>) {
    let advice = |gap: &Gap| match gap.input() {
        Some(name) => format!("Give it with -p {name}=VALUE."),
        None if context.found.dialect.is_terraform() => {
            "Check a plan or the state instead: `terraform show -json` prints them.".to_owned()
        }
        None => {
            "Check the deployed setting instead: `az monitor autoscale show` prints it.".to_owned()
        }
    };
    let mut open: Vec<_> = context.unknowns().filter(|(_, gap)| !gap.is_mistake()).collect();
    while let Some(&(first, gap)) = open.first() {
        let mut names: Vec<_> = open
            .extract_if(.., |(_, other)| *other == gap)
            .filter_map(|(error, _)| error.path.rsplit('.').next())
            .collect();
        names.sort_unstable();
        names.dedup();
        let names = list(names.iter().map(|name| format!("`{name}`")), "and");
        let path = &first.path[context.draft.prefix.len().min(first.path.len())..];
        context.report(path, format!("{gap}, so {names} could not be judged")).remedy(advice(gap));
    }
    let doubt =
        context.found.doubt.as_ref().and_then(|doubt| Some((doubt.span, &doubt.unknown()?.gap)));
    if let Some((span, gap)) = doubt.filter(|(_, gap)| !gap.is_mistake()) {
        let problem = format!("{gap}, so the setting is checked as if it were deployed, once");
        context.report_at(span, problem);
    }
    if let Some(target) = context.written("targetResourceUri")
        && let Some(unknown) = target.unknown().filter(|unknown| !unknown.gap.is_mistake())
        && !unknown.sketch.is_id()
        && !context.is_service_bus()
    {
        let problem = format!(
            "{}, so the target's type is unknown and only the general checks ran",
            unknown.gap
        );
        context.report("targetResourceUri", problem).remedy(advice(&unknown.gap));
    }
}
