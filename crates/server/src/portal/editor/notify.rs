//! The Notify tab: whom to tell about a change.

use autobus_control::{Delivery, DeliveryStatus};
use maud::{Markup, html};
use serde_json::{Value, json};

use super::Editor;
use super::document::{get, list, list_mut, put, remove, shown, text};
use super::draft::{BLANK, Draft, NOTIFICATIONS};
use crate::Role;
use crate::portal::form::{Button, Field, Notice, results};
use crate::portal::wording::without_commands;

const ADMINISTRATORS: [(&str, &str); 2] = [
    ("email.sendToSubscriptionAdministrator", "Email administrators"),
    ("email.sendToSubscriptionCoAdministrators", "Email co-administrators"),
];

pub(super) fn view(editor: &Editor) -> Markup {
    let mut findings = editor.findings();
    let is_owner = editor.namespace.allows(Role::Owner);
    // Nearly every setting has one entry or none, but a template may have written more.
    let entries = match list(&editor.draft.document, NOTIFICATIONS) {
        [] => &[Value::Null],
        entries => entries,
    };
    html! {
        fieldset.stack.narrow aria-label="Recipients" disabled[!is_owner] {
            @if !is_owner { p.notice { "Only an owner can change who is notified, or see a webhook's address." } }
            @for (index, entry) in entries.iter().enumerate() {
                @let edit = |name: &str| format!("notify/{index}/{name}");
                @let addresses: Vec<_> = list(entry, "email.customEmails").iter().map(shown).collect();
                section.card {
                    h2 { "Email" }
                    @for (path, label) in ADMINISTRATORS {
                        (Field::new(edit(path), label).checkbox(get(entry, path) == true))
                    }
                    (findings.field(edit("addresses"), "Additional email addresses").input("text", &addresses.join("; ")))
                    p.hint {
                        "Separate addresses with semicolons, commas or spaces. Whoever runs this server sets the mail server, "
                        "and who the administrators are."
                    }
                    (findings.at(&format!("{NOTIFICATIONS}[{index}].email")))
                }
                section.card {
                    h2 { "Webhooks" }
                    p.hint { "Each gets a POST with the same body that Azure sends." }
                    @for (position, webhook) in list(entry, "webhooks").iter().enumerate() {
                        div.heading {
                            (findings.field(edit(&format!("webhook/{position}")), &format!("Webhook {}", position + 1))
                                .input("url", &text(webhook, "serviceUri")))
                            (Button::new(edit(&format!("remove/{position}")), "link", "Delete").on(format!("webhook {}", position + 1)).moving())
                        }
                    }
                    div { (Button::new(edit("add"), "plain", "Add a webhook")) }
                }
            }
            (findings.at(NOTIFICATIONS))
            div.row { (Button::new("test", "plain", "Send a test notification").slow("Sending, and waiting for each answer…")) }
            (results("tested", html! { @for outcome in &editor.tested { (outcome) } }))
        }
    }
}

/// Makes the edit that a field stands for. `None` means that it did not apply.
pub(super) fn edit(draft: &mut Draft, field: &str, value: &str) -> Option<()> {
    let entries = list_mut(&mut draft.document, NOTIFICATIONS);
    if entries.is_empty() {
        entries.push(json!({"operation": "Scale"}));
    }
    let (index, field) = field.split_once('/')?;
    let entry = entries.get_mut(index.parse::<usize>().ok()?)?;
    match field.split_once('/').unwrap_or((field, "")) {
        ("addresses", _) => {
            let addresses = value.split([',', ';']).flat_map(str::split_whitespace);
            put(entry, "email.customEmails", Value::from_iter(addresses));
        }
        ("add", _) => {
            let webhooks = list_mut(entry, "webhooks");
            draft.focus = Some(format!("notify/{index}/webhook/{}", webhooks.len()));
            webhooks.push(json!({"serviceUri": BLANK}));
        }
        ("remove", position) => {
            remove(list_mut(entry, "webhooks"), position.parse().ok()?)?;
            draft.focus = Some(format!("notify/{index}/add"));
        }
        ("webhook", position) => {
            let webhook = list_mut(entry, "webhooks").get_mut(position.parse::<usize>().ok()?)?;
            put(webhook, "serviceUri", value.trim());
        }
        (path, _) => put(entry, ADMINISTRATORS.iter().find(|it| it.0 == path)?.0, value == "true"),
    }
    Some(())
}

/// Sends a test to the saved recipients, and says how it went for each.
pub(super) async fn test(editor: &Editor) -> Vec<Notice> {
    let refused = |text: &str| vec![Notice::Refused(text.to_owned())];
    if editor.is_dirty() {
        return refused("Save first: a test goes to the recipients that are saved.");
    }
    let outcome = |Delivery { to, status, problem, .. }| match status {
        DeliveryStatus::Delivered => Notice::Done(format!("Delivered to {to}.")),
        _ => Notice::Refused(format!(
            "Not delivered to {to}: {}",
            without_commands(&problem.unwrap_or_default())
        )),
    };
    match editor.control.test_notification(editor.namespace.id()).await {
        Ok(deliveries) if deliveries.is_empty() => refused("There is nobody to notify."),
        Ok(deliveries) => deliveries.into_iter().map(outcome).collect(),
        Err(error) => refused(&error.message),
    }
}
