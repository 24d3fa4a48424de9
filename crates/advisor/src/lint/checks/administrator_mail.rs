//! Mail to subscription administrators is not sent.

use autobus_arm::json::Lookup;

use crate::lint::check::Check;
use crate::lint::context::Context;
use crate::lint::finding::Severity;

pub(super) const CHECK: Check = Check {
    code: "administrator-mail",
    severity: Severity::Warning,
    title: "Mail to subscription administrators is not sent",
    about: "`sendToSubscriptionAdministrator` or `sendToSubscriptionCoAdministrators` is true. \
            Azure retired classic administrators on 31 August 2024, and asks that both be false. \
            List the addresses in `customEmails`.",
    run: check,
};

fn check(context: &Context<'_>) {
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
