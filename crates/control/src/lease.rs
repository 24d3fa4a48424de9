//! Which replica acts on Azure and sends notifications.
//!
//! The holder raises a counter in the database. A standby that sees the counter stand still for
//! [`LAPSE`], by its own monotonic clock, takes over. The holder stops acting [`HELD_FOR`] after it
//! last *began* a renewal that succeeded, which is always sooner. No two clocks are compared.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};

use crate::error::{Error, Result};
use crate::store::{Beat, Store, StoreError};

const RENEW_EVERY: Duration = Duration::from_secs(1);
const HELD_FOR: Duration = Duration::from_secs(6);
const LAPSE: Duration = Duration::from_secs(9);
/// How long a lease under this folder's own name is watched for a sign of life.
const COPY_CHECK: Duration = Duration::from_millis(2_500);
/// How long nobody may be seen to renew the lease before nobody counts as holding it. It allows for
/// an ordinary takeover.
const LEADERLESS_AFTER: Duration = Duration::from_secs(12);

/// This process's view of the lease.
#[derive(Clone)]
pub(crate) struct Lease {
    /// Names this process, and no other before or after it.
    holder: Arc<str>,
    held_until: watch::Sender<Option<Instant>>,
    /// When any replica, this one or another, was last seen to renew it.
    last_renewed: Arc<Mutex<Instant>>,
}

impl Lease {
    /// Takes the lease if it is free, or was left behind by this data folder.
    ///
    /// The caller holds the folder's lock. Where the database is in the folder, that proves such a
    /// predecessor dead. Where it `is_shared`, the holder may run on a copy of the folder.
    pub(crate) async fn open(store: &Store, machine: &str, is_shared: bool) -> Result<Self> {
        let lease = Self {
            holder: uuid::Uuid::new_v4().to_string().into(),
            held_until: watch::Sender::new(None),
            last_renewed: Arc::new(Mutex::new(Instant::now())),
        };
        let mut beat = store.lease().await?;
        let is_ours = |beat: &Beat| !beat.holder.is_empty() && beat.machine == machine;
        if is_shared && is_ours(&beat) {
            let count = beat.count;
            sleep(COPY_CHECK).await;
            beat = store.lease().await?;
            if is_ours(&beat) && beat.count != count {
                let message = "another `autobus serve` is running on a copy of this data folder; \
                               start each replica with an empty folder of its own";
                return Err(Error::conflict("DataFolderInUse", message));
            }
        }
        if beat.holder.is_empty() || is_ours(&beat) {
            lease.claim(store, machine, &beat).await?;
        }
        if !lease.is_held() {
            tracing::info!("another replica holds the lease, so this one stands by");
        }
        Ok(lease)
    }

    pub(crate) fn holder(&self) -> &str {
        &self.holder
    }

    pub(crate) fn is_held(&self) -> bool {
        self.held_until.borrow().is_some_and(|until| Instant::now() < until)
    }

    /// How long no replica has been seen to hold it, if none is taken to.
    pub(crate) fn leaderless_for(&self) -> Option<Duration> {
        Some(self.last_renewed.lock().unwrap().elapsed()).filter(|&time| time > LEADERLESS_AFTER)
    }

    /// Wakes when the lease is won or lost.
    pub(crate) fn subscribe(&self) -> watch::Receiver<Option<Instant>> {
        self.held_until.subscribe()
    }

    /// Renews the lease, or waits for it, until cancelled.
    pub(crate) async fn keep(self, store: Store, machine: String) {
        let mut last_moved: Option<(i64, Instant)> = None;
        loop {
            sleep(RENEW_EVERY).await;
            let round = async {
                let beat = store.lease().await?;
                let still_since = match last_moved {
                    Some((count, since)) if count == beat.count => since,
                    _ => {
                        if last_moved.is_some() && !beat.holder.is_empty() {
                            *self.last_renewed.lock().unwrap() = Instant::now();
                        }
                        last_moved.insert((beat.count, Instant::now())).1
                    }
                };
                if *beat.holder == *self.holder
                    || beat.holder.is_empty()
                    || still_since.elapsed() >= LAPSE
                {
                    let stood_by = self.held_until.borrow().is_none();
                    self.claim(&store, &machine, &beat).await?;
                    if stood_by && self.is_held() {
                        tracing::info!("this replica has taken the lease and acts on Azure");
                    }
                } else {
                    self.set(None);
                }
                Ok::<_, StoreError>(())
            };
            match timeout(HELD_FOR / 2, round).await {
                Ok(Ok(())) => {}
                Ok(Err(error)) => tracing::warn!(%error, "cannot reach the lease"),
                Err(_) => tracing::warn!("cannot reach the lease: the database does not answer"),
            }
            if !self.is_held() {
                self.set(None);
            }
        }
    }

    /// Hands the lease back, so that a standby need not wait for it to lapse.
    pub(crate) async fn release(&self, store: &Store) -> Result<(), StoreError> {
        self.held_until.send_replace(None);
        store.release_lease(&self.holder).await
    }

    async fn claim(&self, store: &Store, machine: &str, seen: &Beat) -> Result<(), StoreError> {
        let began = Instant::now();
        let won = store.claim_lease(&self.holder, machine, seen).await?;
        self.set(won.then_some(began + HELD_FOR));
        Ok(())
    }

    fn set(&self, until: Option<Instant>) {
        self.held_until.send_if_modified(|held_until| {
            let before = std::mem::replace(held_until, until);
            // Regaining a lease that ran out unnoticed, as in a suspended process, is a change too.
            let ran_out = before.is_some_and(|before| before <= Instant::now());
            let changed = ran_out || before.is_some() != until.is_some();
            if changed && until.is_none() {
                tracing::warn!("this replica has lost the lease and stands by");
            }
            changed
        });
    }
}
