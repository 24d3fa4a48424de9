//! Finds the mistakes that make a setting fail silently.
//!
//! Each file in `checks/` is one [`Check`], with its documentation beside its logic, and the
//! [`reference()`] page is built from them. Checks look at drafts, so a value that is wrong or unknown
//! silences only those that need it.

mod check;
mod checks;
mod context;
mod finding;
mod handovers;
mod places;
mod reference;
mod schedules;
mod swing;

use std::collections::HashMap;

use autobus_arm::autoscale::{Found, Survey};
use autobus_arm::json::{Node, Span};
use serde_json::Value;

pub use self::check::Check;
pub use self::checks::all as checks;
use self::checks::{no_autoscale_setting, not_judged, unreadable_file};
use self::context::{Context, Earlier};
pub use self::finding::{Finding, Severity};
pub use self::reference::reference;

impl Finding {
    /// The check that found it.
    pub fn check(&self) -> &'static Check {
        checks().find(|check| check.code == self.code).unwrap_or(&not_judged::CHECK)
    }

    /// That a file could not be read at all.
    pub fn unreadable(span: Span, cause: &str) -> Self {
        unreadable_file::CHECK.finding(span, cause)
    }
}

/// Checks all that a document holds. The findings are in the order of the text.
pub fn check_all(survey: &Survey) -> Vec<Finding> {
    let remarks =
        survey.remarks.iter().map(|remark| not_judged::CHECK.finding(remark.span, &remark.message));
    let earlier = Earlier::default();
    let (mut findings, mut places) = (Vec::new(), HashMap::new());
    for (index, found) in survey.settings.iter().enumerate() {
        for finding in run_checks(found, &earlier) {
            // The turns of a copy loop repeat each other.
            let place =
                *places.entry((finding.span, finding.message.clone())).or_insert_with(|| {
                    findings.push((finding, Vec::new()));
                    findings.len() - 1
                });
            findings[place].1.push(index);
        }
    }
    let named =
        findings.into_iter().map(|(finding, settings)| finding.naming_settings(survey, settings));
    let mut findings: Vec<_> =
        named.chain(remarks).chain(no_autoscale_setting::findings(survey)).collect();
    findings.sort_by_key(|finding| finding.span);
    findings.dedup();
    findings
}

/// Checks one setting.
pub fn check(found: &Found) -> Vec<Finding> {
    run_checks(found, &Earlier::default())
}

/// Checks one setting given as JSON: a resource, the output of `az`, or bare properties.
pub fn check_json(setting: &Value) -> Vec<Finding> {
    check(&Found::alone(&Node::from(setting)))
}

fn run_checks(found: &Found, earlier: &Earlier) -> Vec<Finding> {
    let mut context = Context::new(found, earlier);
    for check in checks() {
        context.start_check(check.code, check.severity);
        (check.run)(&context);
    }
    context.into_findings()
}
