//! Takes what a configuration file declares, or word that it was refused.

use std::sync::Arc;

use super::declaration::{Estate, configuration_trouble};
use super::handle::Control;
use super::keeper::Keeper;
use crate::model::Happening;

impl Control {
    /// Takes what the configuration file declares, or `None` if there is no such file. Whichever
    /// replica leads then attaches and detaches namespaces to match, in the background.
    pub async fn declare(&self, estate: Option<Estate>) {
        // Those who were taken out still hear of what this change detaches.
        let mut recipients = self.options().directory.recipients();
        for new in estate.iter().flat_map(|estate| &estate.recipients) {
            recipients.retain(|old| (old.channel, &old.address) != (new.channel, &new.address));
        }
        recipients.extend(estate.iter().flat_map(|estate| estate.recipients.clone()));
        self.options().set_recipients(recipients);

        let was_started = self.declared.estate.receiver_count() > 0;
        let estate = estate.map(Arc::new);
        self.declared.estate.send_if_modified(|known| std::mem::replace(known, estate) != *known);
        if !was_started {
            let keeper = Keeper::new(self);
            self.supervisor.keep_running("follows the configuration file", keeper, Keeper::run);
        }
        let was_refused = self.declared.problems.lock().unwrap().file.take().is_some();
        if was_refused {
            let over = configuration_trouble("The configuration file is good again.");
            self.announce(Happening::Cleared(over)).await;
        }
    }

    /// Says that the configuration file has changed and cannot be used, so that the last one stands.
    pub async fn refuse_declaration(&self, problem: &str) {
        let text = format!(
            "The configuration file was refused, and the last good one stays in force: {}",
            with_origins_only(problem)
        );
        let before = self.declared.problems.lock().unwrap().file.replace(text.clone());
        if before.as_ref() != Some(&text) {
            self.announce(Happening::Alerted(configuration_trouble(&text))).await;
        }
    }
}

/// An error may quote a value that was in the wrong place, and a webhook's address is a secret.
fn with_origins_only(text: &str) -> String {
    let mut pieces = text.split("://");
    let mut shown = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let is_end = |c: char| c.is_whitespace() || "\"'`".contains(c);
        let (address, after) = piece.split_at(piece.find(is_end).unwrap_or(piece.len()));
        let authority = address.split(['/', '?', '#']).next().unwrap_or_default();
        let host = authority.rsplit('@').next().unwrap_or_default();
        shown.extend(["://", host, after]);
    }
    shown
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_quoted_address_loses_its_secrets() {
        let text =
            r#"not "https://hooks.example/T1/secret?code=x", or smtp://me:secret@mail:25 here"#;
        let shown = r#"not "https://hooks.example", or smtp://mail:25 here"#;
        assert_eq!(super::with_origins_only(text), shown);
    }
}
