//! Carries letters from the outbox to their recipients, and tries again when that fails.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use tokio::sync::Notify;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

use super::transport::{Transport, record_attempt};
use crate::error::Result;
use crate::lease::Lease;
use crate::model::{Delivery, Letter};
use crate::options::MailOptions;
use crate::store::{LetterKey, Posted, Store, StoreError};
use crate::telemetry::Telemetry;

const GIVE_UP_AFTER: SignedDuration = SignedDuration::from_hours(24);
const IN_FLIGHT: usize = 64;
/// How soon a retry, or a letter that another replica wrote, is noticed.
const LOOK_EVERY: Duration = Duration::from_millis(500);
const RECORD_AGAIN_AFTER: Duration = Duration::from_secs(2);
/// After a message to people, what else there is for them is gathered for this long into the next.
const GATHER_FOR: Duration = Duration::from_secs(30);

pub(crate) struct Courier {
    transport: Transport,
    posted: Notify,
}

/// What one attempt carries.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Load {
    Letter(LetterKey),
    /// Every notice that waits for the recipient with this digest.
    Notices(Vec<u8>),
}

impl Courier {
    pub(crate) fn new(mail: &MailOptions) -> Result<Self> {
        Ok(Self { transport: Transport::new(mail)?, posted: Notify::new() })
    }

    /// Says that there is something new in the outbox.
    pub(crate) fn nudge(&self) {
        self.posted.notify_one();
    }

    /// Makes one attempt for each recipient, past the outbox, and says how each went.
    pub(crate) async fn send_now(&self, letters: &[Letter]) -> Vec<Delivery> {
        self.transport.send_once(letters).await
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
        let mut gathering: HashMap<Load, Instant> = HashMap::new();
        loop {
            tokio::select! {
                () = self.posted.notified() => {}
                () = sleep(LOOK_EVERY) => {}
                Some(ended) = attempts.join_next() => match ended {
                    Ok((load, is_settled)) => {
                        in_flight.remove(&load);
                        if is_settled && matches!(load, Load::Notices(_)) {
                            gathering.insert(load, Instant::now() + GATHER_FOR);
                        }
                    }
                    // The letter would stay in flight for good; the supervisor starts this afresh.
                    Err(error) => return tracing::error!(%error, "an attempt to notify crashed"),
                },
            }
            if !lease.is_held() {
                continue;
            }
            gathering.retain(|_, until| Instant::now() < *until);
            let is_free = |load: &Load| !in_flight.contains(load) && !gathering.contains_key(load);
            let due = due(&store, is_free).await.unwrap_or_else(|error| {
                tracing::warn!(%error, "cannot read the outbox");
                Vec::new()
            });
            for (load, letters) in due.into_iter().take(IN_FLIGHT.saturating_sub(in_flight.len())) {
                in_flight.insert(load.clone());
                let (courier, store, telemetry) =
                    (Arc::clone(&self), store.clone(), Arc::clone(&telemetry));
                attempts
                    .spawn(async move { (load, courier.carry(letters, &store, &telemetry).await) });
            }
        }
    }

    /// Sends letters as one message, and answers whether that is the end of them.
    async fn carry(&self, mut letters: Vec<Posted>, store: &Store, telemetry: &Telemetry) -> bool {
        let outcome = self
            .transport
            .send(&letters.iter().map(|posted| &posted.letter).collect::<Vec<_>>())
            .await;
        let mut is_settled = true;
        for (position, posted) in letters.iter_mut().enumerate() {
            let age =
                SignedDuration::from_micros(Timestamp::now().as_microsecond() - posted.key.event);
            let wait = record_attempt(&mut posted.delivery, &outcome, age > GIVE_UP_AFTER);
            is_settled &= wait.is_none();
            if position == 0 {
                let Delivery { to, status, problem, .. } = &posted.delivery;
                telemetry.count_delivery(*status);
                if let Some(problem) = problem {
                    tracing::warn!(to, problem, ?status, "a notification did not get through");
                }
            }
            // Until the outcome is stored the letter looks due, and would be sent again and again.
            let again = wait.map(|wait| Timestamp::now() + wait);
            while let Err(error) = store.attempted(posted, again).await {
                tracing::warn!(%error, "cannot record a notification's outcome");
                sleep(RECORD_AGAIN_AFTER).await;
            }
        }
        is_settled
    }
}

/// What is due now, of the loads that are free.
async fn due(
    store: &Store,
    is_free: impl Fn(&Load) -> bool,
) -> Result<Vec<(Load, Vec<Posted>)>, StoreError> {
    let (now, mut due) = (Timestamp::now(), Vec::new());
    for recipient in store.recipients_of_due_notices(now).await? {
        let load = Load::Notices(recipient.clone());
        if is_free(&load) {
            due.push((load, store.waiting_notices(&recipient).await?));
        }
    }
    for posted in store.due_letters(now, IN_FLIGHT).await? {
        due.push((Load::Letter(posted.key), vec![posted]));
    }
    due.retain(|(load, letters)| is_free(load) && !letters.is_empty());
    Ok(due)
}
