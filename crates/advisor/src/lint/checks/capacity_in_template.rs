//! Each deployment resets the size.

use autobus_arm::json::Lookup;
use autobus_engine::Units;

use crate::lint::check::Check;
use crate::lint::context::Context;
use crate::lint::finding::Severity;

pub(super) const CHECK: Check = Check {
    code: "capacity-in-template",
    severity: Severity::Warning,
    title: "Each deployment resets the size",
    about: "The template states `sku.capacity` for a namespace, a plan or a scale set that it also \
            autoscales. Every deployment puts that size back, even at peak load, and the rules \
            must climb again one cooldown at a time. autobus keeps the units that a template \
            leaves out; Azure does not document whether it does. In Terraform, which needs a \
            `capacity`, write `ignore_changes = [capacity]`. In a template it is a note for any \
            other resource than a namespace or a plan, since that may need a size to be created.",
    run: check,
};

const PLAN_TYPE: &str = "Microsoft.Web/serverfarms";
const SCALE_SET_TYPE: &str = "Microsoft.Compute/virtualMachineScaleSets";

fn check(context: &Context<'_>) {
    if context.draft.enabled == Some(false) && !context.is_handed_over() {
        return;
    }
    let Some(resource) = &context.found.namespace else { return };
    let Some(capacity) = resource.at("sku.capacity") else { return };
    let size = capacity.as_integer().map(|units| context.size(Units(units as u32)));
    let harm =
        format!("sends it back to {}, whatever the load", size.as_deref().unwrap_or("that size"));
    let (noun, terraform_name) = names(context);
    let span = resource.locate("sku.capacity");
    if !context.found.dialect.is_terraform() {
        let problem = format!(
            "the template states `sku.capacity` for a {noun} that it autoscales, so each \
             deployment {harm}"
        );
        let report = context.report_at(span, problem);
        if context.is_service_bus() || has_type(context, PLAN_TYPE) {
            report.remedy(
                "Leave `capacity` out of the `sku`, and let the profile's `minimum` hold the floor.",
            );
        } else {
            report.remedy("Give it the present size each time that you deploy again.").note();
        }
        return;
    }
    let problem = if context.found.may_keep_size {
        format!(
            "a plan or a state does not show whether the {noun} ignores changes to \
             `{terraform_name}`; unless it does, each apply {harm}"
        )
    } else {
        format!(
            "Terraform manages the `{terraform_name}` of a {noun} that is autoscaled, so each \
             apply {harm}"
        )
    };
    let is_azapi = resource.member("apiVersion").is_some();
    let ignored = if is_azapi { "body.sku.capacity" } else { terraform_name };
    context
        .report_at(span, problem)
        .remedy(format!("Give the {noun} `lifecycle {{ ignore_changes = [{ignored}] }}`."))
        .note_if(context.found.may_keep_size);
}

/// What people call the target, and what the azurerm provider calls its size.
fn names(context: &Context<'_>) -> (&'static str, &'static str) {
    if has_type(context, PLAN_TYPE) {
        ("plan", "worker_count")
    } else if has_type(context, SCALE_SET_TYPE) {
        ("scale set", "instances")
    } else if context.is_service_bus() {
        ("namespace", "capacity")
    } else {
        ("resource", "capacity")
    }
}

fn has_type(context: &Context<'_>, resource_type: &str) -> bool {
    context.target().is_some_and(|target| target.is_type(resource_type))
}
