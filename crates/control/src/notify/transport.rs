//! One attempt to send letters, and what it makes of their record.

use futures_util::future::join_all;
use jiff::SignedDuration;

use super::chat::Digest;
use super::mail::Mailer;
use super::undelivered::Undelivered;
use super::webhook::Webhooks;
use crate::error::Result;
use crate::model::{Channel, Delivery, DeliveryStatus, Letter, Notice};
use crate::options::MailOptions;

/// The waits after the first attempts, borrowed from Azure's action groups. After these a letter
/// is tried every quarter of an hour.
const FIRST_WAITS_SECS: [i64; 5] = [5, 20, 5, 40, 5];
const LATER_WAIT_SECS: i64 = 15 * 60;

pub(super) struct Transport {
    webhooks: Webhooks,
    mailer: Mailer,
}

impl Transport {
    pub(super) fn new(mail: &MailOptions) -> Result<Self> {
        Ok(Self { webhooks: Webhooks::new()?, mailer: Mailer::new(mail)? })
    }

    /// Sends one letter, or several notices for one recipient as one message.
    pub(super) async fn send(&self, letters: &[&Letter]) -> Result<(), Undelivered> {
        match letters.first() {
            None => Ok(()),
            Some(Letter::Webhook { url, body, .. }) => self.webhooks.post(url, body).await,
            Some(Letter::Mail { to, subject, text }) => self.mailer.send(to, subject, text).await,
            Some(Letter::Notice { channel, to, .. }) => {
                let notices: Vec<&Notice> =
                    letters.iter().filter_map(|letter| letter.notice()).collect();
                let digest = Digest::new(&notices);
                match channel {
                    Channel::Email => {
                        self.mailer
                            .send(to, &format!("autobus: {}", digest.title()), &digest.text())
                            .await
                    }
                    Channel::Teams => self.webhooks.post(to, &digest.teams()).await,
                    Channel::Slack | Channel::Webhook => {
                        self.webhooks.post(to, &digest.slack()).await
                    }
                }
            }
        }
    }

    /// Makes one attempt for each recipient, and says how each went.
    pub(super) async fn send_once(&self, letters: &[Letter]) -> Vec<Delivery> {
        let mut messages: Vec<Vec<&Letter>> = Vec::new();
        for letter in letters {
            let gathers = |message: &&mut Vec<&Letter>| {
                letter.notice().is_some()
                    && message[0].notice().is_some()
                    && message[0].recipient() == letter.recipient()
            };
            match messages.iter_mut().find(gathers) {
                Some(message) => message.push(letter),
                None => messages.push(vec![letter]),
            }
        }
        let attempts = messages.iter().map(async |message| {
            let mut delivery = message[0].pending();
            record_attempt(&mut delivery, &self.send(message).await, true);
            delivery
        });
        join_all(attempts).await
    }
}

/// Writes an attempt's outcome into `delivery`. Returns the wait before the next, unless this `is_last`.
pub(super) fn record_attempt(
    delivery: &mut Delivery,
    outcome: &Result<(), Undelivered>,
    is_last: bool,
) -> Option<SignedDuration> {
    let wait = FIRST_WAITS_SECS.get(delivery.attempts as usize).unwrap_or(&LATER_WAIT_SECS);
    delivery.attempts += 1;
    (delivery.status, delivery.problem) = match outcome {
        Ok(()) => (DeliveryStatus::Delivered, None),
        Err(Undelivered::ForNow(problem)) if !is_last => {
            (DeliveryStatus::Pending, Some(problem.clone()))
        }
        Err(Undelivered::ForNow(problem) | Undelivered::ForGood(problem)) => {
            (DeliveryStatus::Failed, Some(problem.clone()))
        }
    };
    (delivery.status == DeliveryStatus::Pending).then(|| SignedDuration::from_secs(*wait))
}
