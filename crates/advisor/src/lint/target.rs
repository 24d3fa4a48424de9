//! Checks on what a setting scales.

use autobus_arm::json::{Lookup, Node, Sketch};
use autobus_arm::{NAMESPACE_TYPE, ResourceId};

use super::context::Context;
use super::setting::{is_bare, lacks};
use super::{Check, Severity};

const TARGET: &str = "targetResourceUri";

pub(super) const CHECKS: &[Check] = &[
    Check {
        code: "no-target",
        severity: Severity::Error,
        title: "The setting has no target",
        about: "`targetResourceUri` is absent, and Azure refuses such a setting. For bare profiles this is a \
                note, and they are checked as if they were for Service Bus.",
        run: no_target,
    },
    Check {
        code: "wrong-target",
        severity: Severity::Error,
        title: "The target cannot be scaled",
        about: "`targetResourceUri` is not a resource id, or is the id of something else in Service Bus than a \
                namespace, or of a namespace that the template makes Basic or Standard. For a placeholder such as \
                `<id>` this is a note.",
        run: |context| {
            not_an_id(context);
            not_a_namespace(context);
            not_premium(context);
        },
    },
    Check {
        code: "several-settings",
        severity: Severity::Error,
        title: "The target has a setting already",
        about: "Two settings in one file have the same target. A resource can have only one, so Azure refuses the \
                second.",
        run: several_settings,
    },
];

fn no_target(context: &Context<'_>) {
    if lacks(context, TARGET) {
        let enabled = context.found.dialect.assignment("enabled", "true");
        context
            .report(TARGET, "the setting has no `targetResourceUri`, and is checked as if it were for Service Bus")
            .remedy(format!("Azure needs the namespace's id there, and `{enabled}` beside it."))
            .note_if(is_bare(context));
    }
}

fn not_an_id(context: &Context<'_>) {
    let written = context.written(TARGET).and_then(Node::as_str).filter(|text| !text.is_empty());
    let Some(text) = written.filter(|_| context.target().is_none()) else { return };
    context
        .report(TARGET, format!("the target `{text:.200}` is not a resource id"))
        .remedy(format!(
            "A namespace's is /subscriptions/ID/resourceGroups/GROUP/providers/{NAMESPACE_TYPE}/NAME."
        ))
        .note_if(text.contains(['<', '{', '[', '$', '#', '%']) || text.starts_with("__"));
}

fn not_a_namespace(context: &Context<'_>) {
    let Some(target) = context.target().filter(|_| context.is_service_bus()) else { return };
    let kind = target.resource_type().filter(|kind| !kind.eq_ignore_ascii_case(NAMESPACE_TYPE));
    let Some(kind) = kind else { return };
    let report = context
        .report(
            TARGET,
            format!(
                "the target is a `{kind:.80}`, but only a `{NAMESPACE_TYPE}` has messaging units"
            ),
        )
        .remedy("Use the namespace's id.");
    let Some(target) = target.known().and_then(|id| id.parse::<ResourceId>().ok()) else { return };
    let outermost = std::iter::successors(Some(target.clone()), ResourceId::parent)
        .find(|id| id.resource_type().matches('/').count() == 1);
    if let Some((id, group)) = outermost.zip(target.resource_group()) {
        report.replace_text(ResourceId::resource(
            id.subscription(),
            group,
            NAMESPACE_TYPE,
            id.name(),
        ));
    }
}

fn not_premium(context: &Context<'_>) {
    let namespace = context.found.namespace.as_ref().filter(|_| context.found.doubt.is_none());
    let Some(namespace) = namespace else { return };
    let tier = namespace.at("sku.name").and_then(Node::as_str).unwrap_or_default();
    let switch = if context.found.dialect.is_terraform() { "count" } else { "condition" };
    if ["Basic", "Standard"].iter().any(|name| tier.eq_ignore_ascii_case(name)) {
        context
            .report_at(
                namespace.locate("sku.name"),
                format!(
                    "the setting is for a {tier} namespace, but only Premium has messaging units"
                ),
            )
            .remedy(format!("Make it Premium, or give the setting a `{switch}`."));
    }
}

fn several_settings(context: &Context<'_>) {
    let is_certain = |id: &&Sketch| context.found.doubt.is_none() && id.is_exact();
    let Some((target, name)) = context.target().filter(is_certain).zip(context.found.name_sketch())
    else {
        return;
    };
    let mut targets = context.earlier.targets.borrow_mut();
    let first = targets.entry(target.key()).or_insert_with(|| name.clone());
    // Under one name they are one resource, deployed twice.
    if first.key() != name.key() {
        context
            .report(
                TARGET,
                format!(
                    "`{:.80}` has the setting `{first:.80}` already, and can have only one",
                    target.resource_name().unwrap_or_default()
                ),
            )
            .remedy("Put the profiles of both in one setting.");
    }
}
