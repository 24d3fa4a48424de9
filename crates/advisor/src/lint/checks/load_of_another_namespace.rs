//! A rule reads the load of another namespace.

use autobus_arm::NAMESPACE_TYPE;
use autobus_arm::json::Sketch;
use autobus_arm::metrics::Unit;

use crate::lint::check::Check;
use crate::lint::context::Context;
use crate::lint::finding::Severity;

pub(super) const CHECK: Check = Check {
    code: "load-of-another-namespace",
    severity: Severity::Note,
    title: "A rule reads the load of another namespace",
    about: "A rule reads the CPU or memory of another namespace than the target. That suits a \
            standby which follows its primary; otherwise the rule was copied from another setting.",
    run: check,
};

fn check(context: &Context<'_>) {
    let namespace_name = |id: &Sketch| {
        let name = id.resource_name()?.known()?.to_owned();
        id.is_type(NAMESPACE_TYPE).then_some(name)
    };
    let Some(target) = context.target().and_then(namespace_name) else { return };
    for rule in context.rules() {
        let load = context.definition(rule).filter(|known| known.unit == Unit::Percent);
        let other = rule.source.as_ref().and_then(namespace_name);
        let other = other.filter(|other| !other.eq_ignore_ascii_case(&target));
        let Some((load, other)) = load.zip(other) else { continue };
        let problem = format!(
            "{rule} scales `{target:.80}` on the `{}` of `{other:.80}`, which its units do not \
             change",
            load.name,
        );
        context
            .report(rule.trigger_path("metricResourceUri"), problem)
            .remedy("Use the target's id, unless it is meant to follow the other.");
    }
}
