//! Carries letters from the outbox to their recipients, and tries again when that fails.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use jiff::{SignedDuration, Timestamp};
use tokio::sync::Notify;
use tokio::task::JoinSet;

use super::mail::Mailer;
use super::undelivered::Undelivered;
use super::webhook::Webhooks;
use crate::error::Result;
use crate::lease::Lease;
use crate::model::{Delivery, DeliveryStatus, Letter};
use crate::options::MailOptions;
use crate::store::{Posted, Store};
use crate::telemetry::Telemetry;

/// The waits after the first attempts, borrowed from Azure's action groups. After these a letter
/// is tried every quarter of an hour, for a day.
const FIRST_WAITS_SECS: [i64; 5] = [5, 20, 5, 40, 5];
const LATER_WAIT_SECS: i64 = 15 * 60;
const GIVE_UP_AFTER: SignedDuration = SignedDuration::from_hours(24);
const IN_FLIGHT: usize = 64;
/// How soon a retry, or a letter that another replica wrote, is noticed.
const LOOK_EVERY: Duration = Duration::from_millis(500);

pub(crate) struct Courier {
    webhooks: Webhooks,
    mailer: Mailer,
    posted: Notify,
}

impl Courier {
    pub(crate) fn new(mail: &MailOptions) -> Result<Self> {
        Ok(Self { webhooks: Webhooks::new()?, mailer: Mailer::new(mail)?, posted: Notify::new() })
    }

    /// Says that there is something new in the outbox.
    pub(crate) fn nudge(&self) {
        self.posted.notify_one();
    }

    /// Makes one attempt and writes its outcome into `delivery`. Returns the wait before the next,
    /// unless this `is_last`.
    async fn attempt(
        &self,
        letter: &Letter,
        delivery: &mut Delivery,
        is_last: bool,
    ) -> Option<SignedDuration> {
        let outcome = match letter {
            Letter::Webhook { url, body } => self.webhooks.post(url, body).await,
            Letter::Mail { to, subject, text } => self.mailer.send(to, subject, text).await,
        };
        let wait = FIRST_WAITS_SECS.get(delivery.attempts as usize).unwrap_or(&LATER_WAIT_SECS);
        delivery.attempts += 1;
        (delivery.status, delivery.problem) = match outcome {
            Ok(()) => (DeliveryStatus::Delivered, None),
            Err(Undelivered::ForNow(problem)) if !is_last => {
                (DeliveryStatus::Pending, Some(problem))
            }
            Err(Undelivered::ForNow(problem) | Undelivered::ForGood(problem)) => {
                (DeliveryStatus::Failed, Some(problem))
            }
        };
        (delivery.status == DeliveryStatus::Pending).then(|| SignedDuration::from_secs(*wait))
    }

    /// Makes one attempt at each letter, past the outbox, and says how each went.
    pub(crate) async fn send_now(&self, letters: &[Letter]) -> Vec<Delivery> {
        let attempts = letters.iter().map(async |letter| {
            let mut delivery = letter.pending();
            self.attempt(letter, &mut delivery, true).await;
            delivery
        });
        join_all(attempts).await
    }

    /// Empties the outbox whenever this replica holds the lease, until cancelled.
    pub(crate) async fn run(
        self: Arc<Self>,
        store: Store,
        lease: Lease,
        telemetry: Arc<Telemetry>,
    ) {
        let mut attempts = JoinSet::new();
        let mut in_flight = HashSet::new();
        loop {
            tokio::select! {
                () = self.posted.notified() => {}
                () = tokio::time::sleep(LOOK_EVERY) => {}
                Some(ended) = attempts.join_next() => match ended {
                    Ok(key) => _ = in_flight.remove(&key),
                    // The letter would stay in flight for good; the supervisor starts this afresh.
                    Err(error) => return tracing::error!(%error, "an attempt to notify crashed"),
                },
            }
            if !lease.is_held() {
                continue;
            }
            let due =
                store.due_letters(Timestamp::now(), IN_FLIGHT).await.unwrap_or_else(|error| {
                    tracing::warn!(%error, "cannot read the outbox");
                    Vec::new()
                });
            for posted in due {
                if in_flight.len() < IN_FLIGHT && in_flight.insert(posted.key) {
                    let (store, telemetry) = (store.clone(), Arc::clone(&telemetry));
                    attempts.spawn(Arc::clone(&self).carry(posted, store, telemetry));
                }
            }
        }
    }

    async fn carry(
        self: Arc<Self>,
        mut posted: Posted,
        store: Store,
        telemetry: Arc<Telemetry>,
    ) -> (i64, i64, i64) {
        let (_, written, _) = posted.key;
        let age = SignedDuration::from_micros(Timestamp::now().as_microsecond() - written);
        let wait = self.attempt(&posted.letter, &mut posted.delivery, age > GIVE_UP_AFTER).await;
        let Delivery { to, status, problem, .. } = &posted.delivery;
        telemetry.count_delivery(*status);
        if let Some(problem) = problem {
            tracing::warn!(to, problem, ?status, "a notification did not get through");
        }
        // Until the outcome is stored the letter looks due, and would be sent again and again.
        let again = wait.map(|wait| Timestamp::now() + wait);
        while let Err(error) = store.attempted(&posted, again).await {
            tracing::warn!(%error, "cannot record a notification's outcome");
            tokio::time::sleep(LOOK_EVERY * 4).await;
        }
        posted.key
    }
}
