//! A namespace has no autoscale setting in this file.

use autobus_arm::autoscale::Survey;
use autobus_arm::json::{Lookup, Node};
use autobus_arm::{NAMESPACE_TYPE, SETTING_TYPE};

use crate::lint::check::Check;
use crate::lint::finding::{Finding, Severity};

pub(super) const CHECK: Check = Check {
    code: "no-autoscale-setting",
    severity: Severity::Note,
    title: "A namespace has no autoscale setting in this file",
    about: "The file has a namespace that may be Premium, and no autoscale setting. Autoscale is \
            not a property of the namespace, but a separate resource that points at it.",
    run: |_| {},
};

/// A setting for the namespace may be in any part of the file that was passed over.
pub(in crate::lint) fn findings(survey: &Survey) -> Vec<Finding> {
    if !survey.settings.is_empty() || !survey.remarks.is_empty() {
        return Vec::new();
    }
    survey.namespaces.iter().filter(|it| may_be_premium(it)).map(finding).collect()
}

fn may_be_premium(namespace: &Node) -> bool {
    namespace
        .at("sku.name")
        .is_some_and(|tier| tier.as_str().is_none_or(|tier| tier.eq_ignore_ascii_case("Premium")))
}

fn finding(namespace: &Node) -> Finding {
    // These go into a command for the user's shell.
    let is_plain =
        |text: &&str| text.chars().all(|c| c.is_ascii_alphanumeric() || "/._-".contains(c));
    let plain = |key: &str| namespace.member(key).and_then(Node::as_str).filter(is_plain);
    let id = plain("id").map(str::to_owned).unwrap_or_else(|| {
        let name = plain("name").unwrap_or("NAME");
        format!("/subscriptions/ID/resourceGroups/GROUP/providers/{NAMESPACE_TYPE}/{name}")
    });
    let subject = plain("name").map_or("this namespace".to_owned(), |name| format!("`{name:.80}`"));
    let problem = format!(
        "nothing in this file scales {subject}; autoscale is a separate resource, of the type \
         `{SETTING_TYPE}`"
    );
    let mut finding = CHECK.finding(namespace.locate("sku.name"), &problem);
    finding.add_remedy(&format!(
        "`autobus init {id} --out autoscale.json` writes one; so do the extensions .bicep and .tf."
    ));
    finding
}
