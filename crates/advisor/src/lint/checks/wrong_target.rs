//! The target cannot be scaled.

use autobus_arm::json::{Lookup, Node};
use autobus_arm::{NAMESPACE_TYPE, ResourceId};

use crate::lint::check::Check;
use crate::lint::context::{Context, TARGET};
use crate::lint::finding::Severity;

pub(super) const CHECK: Check = Check {
    code: "wrong-target",
    severity: Severity::Error,
    title: "The target cannot be scaled",
    about: "`targetResourceUri` is not a resource id, or is the id of something else in Service \
            Bus than a namespace, or of a namespace that the template makes Basic or Standard. For \
            a placeholder such as `<id>` this is a note.",
    run: check,
};

fn check(context: &Context<'_>) {
    not_an_id(context);
    if context.is_service_bus() {
        not_a_namespace(context);
        not_premium(context);
    }
}

fn not_an_id(context: &Context<'_>) {
    let text = context.written(TARGET).and_then(Node::as_str).unwrap_or_default();
    if text.is_empty() || context.target().is_some() {
        return;
    }
    context
        .report(TARGET, format!("the target `{text:.200}` is not a resource id"))
        .remedy(format!(
            "A namespace's is \
             /subscriptions/ID/resourceGroups/GROUP/providers/{NAMESPACE_TYPE}/NAME."
        ))
        .note_if(text.contains(['<', '{', '[', '$', '#', '%']) || text.starts_with("__"));
}

fn not_a_namespace(context: &Context<'_>) {
    let Some(target) = context.target() else { return };
    let kind = target.resource_type().filter(|kind| !kind.eq_ignore_ascii_case(NAMESPACE_TYPE));
    let Some(kind) = kind else { return };
    let problem =
        format!("the target is a `{kind:.80}`, but only a `{NAMESPACE_TYPE}` has messaging units");
    let report = context.report(TARGET, problem).remedy("Use the namespace's id.");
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
    let (Some(namespace), None) = (&context.found.namespace, &context.found.doubt) else { return };
    let tier = namespace.at("sku.name").and_then(Node::as_str).unwrap_or_default();
    let switch = if context.found.dialect.is_terraform() { "count" } else { "condition" };
    if ["Basic", "Standard"].iter().any(|name| tier.eq_ignore_ascii_case(name)) {
        let problem =
            format!("the setting is for a {tier} namespace, but only Premium has messaging units");
        context
            .report_at(namespace.locate("sku.name"), problem)
            .remedy(format!("Make it Premium, or give the setting a `{switch}`."));
    }
}
