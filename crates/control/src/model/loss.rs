//! What has gone wrong with the stored messages of a local namespace.

use autobus_broker::Expected;
use autobus_engine::words::count;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Losses {
    /// The latest damage to its files.
    pub(crate) damage: Option<Box<Finding>>,
    /// Its whole folder is missing, so it does not start.
    pub(crate) missing_folder: Option<Box<Finding>>,
    /// The ids of the damage that is in history, for as long as its process goes on reporting it.
    pub(crate) recorded: Vec<u64>,
    /// All the messages that it has ever lost to damage.
    pub(crate) messages: u64,
    /// The id of the store that it last ran on.
    pub(crate) store: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Finding {
    pub(crate) found: Timestamp,
    pub(crate) text: String,
    /// The messages that it is known to have cost.
    #[serde(default)]
    pub(crate) messages: u64,
}

impl Losses {
    pub(crate) fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// What has been found since the finding that a person last accepted.
    pub(crate) fn unaccepted(&self, accepted: Option<Timestamp>) -> impl Iterator<Item = &Finding> {
        let findings = [&self.missing_folder, &self.damage].into_iter().flatten();
        findings.map(Box::as_ref).filter(move |finding| Some(finding.found) > accepted)
    }

    /// What its folder should hold: anything, if a person has said to go on without what is missing.
    pub(crate) fn expected(&self, accepted: Option<Timestamp>) -> Expected {
        match &self.missing_folder {
            None => Expected::Store,
            Some(finding) if Some(finding.found) <= accepted => Expected::Anything,
            Some(_) => Expected::WholeStore,
        }
    }

    /// Takes new damage. What nobody has accepted yet still shows in it.
    pub(crate) fn add_damage(&mut self, mut finding: Finding, accepted: Option<Timestamp>) {
        self.messages += finding.messages;
        let earlier = self.damage.take().filter(|earlier| Some(earlier.found) > accepted);
        if let Some(earlier) = earlier.filter(|earlier| earlier.messages > 0) {
            let lost = count(earlier.messages as f64, "message");
            finding.text += &format!(" Earlier damage has lost {lost}.");
            finding.messages += earlier.messages;
        }
        self.damage = Some(Box::new(finding));
    }
}

impl Finding {
    /// One that counts as new, also if the clock has gone back since the last was `accepted`.
    pub(crate) fn new(text: &str, messages: u64, accepted: Option<Timestamp>) -> Self {
        let after = accepted.map(|it| it + SignedDuration::from_millis(1)).unwrap_or_default();
        Self { found: Timestamp::now().max(after), text: text.to_owned(), messages }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_loss_shows_until_it_is_accepted_whatever_follows_it_and_whatever_the_clock_says() {
        let accepted = Some(Timestamp::now() + SignedDuration::from_hours(1));
        let mut losses = Losses::default();
        losses.add_damage(Finding::new("Much is gone.", 1000, accepted), accepted);
        losses.add_damage(Finding::new("No message was lost.", 0, accepted), accepted);
        let shown: Vec<_> = losses.unaccepted(accepted).map(|it| &it.text).collect();
        assert_eq!(shown, ["No message was lost. Earlier damage has lost 1,000 messages."]);
    }
}
