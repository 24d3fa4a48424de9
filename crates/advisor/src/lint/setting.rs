//! Checks on the setting as a whole.

use std::fmt::Display;

use autobus_arm::autoscale::{Error, ErrorKind};
use autobus_arm::json::{Gap, Lookup, Node};
use autobus_arm::words::list;
use autobus_engine::PredictiveMode;

use super::context::Context;
use super::{Check, Severity};

pub(super) const UNREADABLE: Check = Check {
    code: "unreadable-file",
    severity: Severity::Error,
    title: "The file cannot be read",
    about: "The file is missing, is not JSON, holds neither a template nor a setting, or passes a limit; or a \
            parameter was given a value that it does not take. The other files are still checked, and the exit \
            status is 2. It cannot be switched off.",
    run: |_| {},
};

pub(super) const NOT_JUDGED: Check = Check {
    code: "not-judged",
    severity: Severity::Note,
    title: "Part of the file could not be judged",
    about: "A value depends on a parameter that has none, or on a function that only a deployment can answer; or \
            a setting lies under a false condition or in a linked template. Only the checks that need that value \
            are left out. Give parameters with `-p NAME=VALUE` or `--parameters FILE`.",
    run: not_judged,
};

pub(super) const CHECKS: &[Check] = &[
    UNREADABLE,
    Check {
        code: "invalid-setting",
        severity: Severity::Error,
        title: "Azure refuses this value",
        about: "A required value is missing or malformed, a name is not one of its enum's, or there are more than \
                20 profiles, more than 10 rules in one, or two profiles with no schedule. Note that `statistic` \
                says `Max` and `Sum` where `timeAggregation` says `Maximum` and `Total`.",
        run: invalid,
    },
    Check {
        code: "template-error",
        severity: Severity::Error,
        title: "The setting depends on a wrong expression",
        about: "An expression that the setting needs cannot be evaluated, so the deployment would fail. \
                Expressions that only other resources need are not judged.",
        run: template_error,
    },
    NOT_JUDGED,
    Check {
        code: "not-enabled",
        severity: Severity::Warning,
        title: "The setting is not enabled",
        about: "`enabled` is false or absent. Azure takes an absent one as false, so the setting deploys and no \
                rule ever runs. Bare profiles, with no target, are not reported. It is a note where autobus has taken \
                over, which the tag `autobus` = `on` on the setting or its namespace says.",
        run: not_enabled,
    },
    Check {
        code: "implied-value",
        severity: Severity::Note,
        title: "A value that Azure's schema requires is left out",
        about: "A profile has no `rules`, or a rule no `statistic` or `timeAggregation`. They are taken as none and \
                `Average`. Azure does not document whether it does the same.",
        run: implied_value,
    },
    Check {
        code: "predictive-mode",
        severity: Severity::Note,
        title: "Azure has no predictive autoscale for Service Bus",
        about: "`scaleMode` is `Enabled` or `ForecastOnly` for a namespace. Azure forecasts only for scale sets. \
                autobus takes the same field to choose its own forecast.",
        run: predictive_mode,
    },
    Check {
        code: "administrator-mail",
        severity: Severity::Warning,
        title: "Mail to subscription administrators is not sent",
        about: "`sendToSubscriptionAdministrator` or `sendToSubscriptionCoAdministrators` is true. Azure retired \
                classic administrators on 31 August 2024, and asks that both be false. List the addresses in \
                `customEmails`.",
        run: administrator_mail,
    },
];

fn invalid(context: &Context<'_>) {
    let errors = context.draft.problems.iter().chain(&context.draft.refused_by_azure);
    for error in errors.filter(|error| error.kind == ErrorKind::Invalid) {
        let report = context.relay(error);
        if let Some(replacement) = &error.replacement {
            report.remedy(format!("{replacement} was probably meant."));
        }
    }
}

/// Each unknown that the setting depends on, with its cause.
fn gaps<'a>(context: &Context<'a>) -> impl Iterator<Item = (&'a Error, &'a Gap)> {
    context.draft.problems.iter().filter_map(|error| match &error.kind {
        ErrorKind::Unknown(gap) => Some((error, gap)),
        _ => None,
    })
}

fn template_error(context: &Context<'_>) {
    let doubt = context.found.doubt.as_ref().and_then(|doubt| Some(&doubt.unknown()?.gap));
    let name = context.draft.document.member("name").and_then(|name| Some(&name.unknown()?.gap));
    for gap in gaps(context).map(|(_, gap)| gap).chain(doubt).chain(name) {
        if let Gap::Failed { span, message } = gap {
            context.report_at(*span, message);
        }
    }
}

fn not_judged(context: &Context<'_>) {
    let advice = |gap: &Gap| match gap.input() {
        Some(name) => format!("Give it with -p {name}=VALUE."),
        None if context.found.dialect.is_terraform() => {
            "Check a plan or the state instead: `terraform show -json` prints them.".to_owned()
        }
        None => {
            "Check the deployed setting instead: `az monitor autoscale show` prints it.".to_owned()
        }
    };
    let mut open: Vec<_> = gaps(context).filter(|(_, gap)| !gap.is_mistake()).collect();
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
        context.report_at(
            span,
            format!("{gap}, so the setting is checked as if it were deployed, once"),
        );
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

pub(super) fn is_bare(context: &Context<'_>) -> bool {
    context.draft.prefix.is_empty() && context.draft.document.member("targetResourceUri").is_none()
}

/// Whether the properties are there and lack this one, as opposed to its being unknown or malformed.
pub(super) fn lacks(context: &Context<'_>, key: &str) -> bool {
    context.written("").is_some_and(|properties| is_without(properties, key))
}

fn is_without(object: &Node, key: &str) -> bool {
    !object.members().is_empty()
        && object.member(key).is_none_or(|value| value.as_str() == Some(""))
}

/// Whether a tag on the setting or on its namespace says that autobus scales in Azure's place.
pub(super) fn is_handed_over(context: &Context<'_>) -> bool {
    let tags = [Some(&context.draft.document), context.found.namespace.as_ref()];
    tags.into_iter().filter_map(|resource| resource?.at("tags.autobus")).any(|tag| {
        tag.as_flag() != Some(false)
            && !tag.as_str().is_some_and(|it| it.eq_ignore_ascii_case("off"))
    })
}

fn not_enabled(context: &Context<'_>) {
    let remedy = format!("Write `{}`.", context.found.dialect.assignment("enabled", "true"));
    if context.draft.enabled == Some(false) && is_handed_over(context) {
        context
            .report(
                "enabled",
                "the setting is off, and its `autobus` tag says that autobus scales in its place",
            )
            .note_if(true);
    } else if context.draft.enabled == Some(false) {
        let remedy = format!(
            "{remedy} If autobus has taken over, tag the setting `autobus` = `on` instead."
        );
        context
            .report("enabled", "the setting has `enabled` false, so no rule or schedule runs")
            .remedy(remedy)
            .replace(true);
    } else if lacks(context, "enabled") && !is_bare(context) {
        context
            .report(
                "enabled",
                "the setting has no `enabled`, which Azure takes as off, so no rule would run",
            )
            .remedy(remedy);
    }
}

fn implied_value(context: &Context<'_>) {
    let report = |holder: &dyn Display, path: String, implied: &str| {
        let Some((within, key)) = path.rsplit_once('.') else { return };
        if context.written(within).is_some_and(|node| is_without(node, key)) {
            context
                .report(&path, format!("{holder} has no `{key}`, which Azure's schema requires"))
                .remedy(format!(
                    "Write `{}`, which is how it is read here.",
                    context.found.dialect.assignment(key, implied)
                ));
        }
    };
    for profile in context.profiles() {
        report(&profile, profile.path("rules"), "[]");
    }
    for rule in context.rules() {
        for key in ["statistic", "timeAggregation"] {
            report(&rule, rule.trigger_path(key), "\"Average\"");
        }
    }
}

fn predictive_mode(context: &Context<'_>) {
    let mode = context.draft.predictive.mode;
    if context.is_service_bus() && mode != PredictiveMode::Disabled {
        context
            .report("predictiveAutoscalePolicy.scaleMode", format!("`scaleMode` is {mode}, but Azure's predictive autoscale is for scale sets only"))
            .remedy("Only the `predictive` policy of autobus forecasts for Service Bus; for Azure, write Disabled.");
    }
}

fn administrator_mail(context: &Context<'_>) {
    let notifications = context.written("notifications");
    for (index, notification) in
        notifications.map_or(&[][..], |list| list.elements()).iter().enumerate()
    {
        for key in ["sendToSubscriptionAdministrator", "sendToSubscriptionCoAdministrators"] {
            if notification.at(&format!("email.{key}")).and_then(|flag| flag.as_flag())
                == Some(true)
            {
                context
                    .report(
                        format!("notifications[{index}].email.{key}"),
                        format!("`{key}` has had no effect on Azure since 31 August 2024"),
                    )
                    .remedy("Write false, and list the addresses in `customEmails`.")
                    .replace(false);
            }
        }
    }
}
