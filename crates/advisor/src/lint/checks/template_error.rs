//! The setting depends on a wrong expression.

use autobus_arm::json::{Gap, Lookup};

use crate::lint::check::Check;
use crate::lint::context::Context;
use crate::lint::finding::Severity;

pub(super) const CHECK: Check = Check {
    code: "template-error",
    severity: Severity::Error,
    title: "The setting depends on a wrong expression",
    about: "An expression that the setting needs cannot be evaluated, so the deployment would \
            fail. Expressions that only other resources need are not judged.",
    run: check,
};

fn check(context: &Context<'_>) {
    let doubt = context.found.doubt.as_ref().and_then(|doubt| Some(&doubt.unknown()?.gap));
    let name = context.draft.document.member("name").and_then(|name| Some(&name.unknown()?.gap));
    for gap in context.unknowns().map(|(_, gap)| gap).chain(doubt).chain(name) {
        if let Gap::Failed { span, message } = gap {
            context.report_at(*span, message);
        }
    }
}
