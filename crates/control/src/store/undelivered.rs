//! The recipients whom notifications do not reach at present.

use std::collections::HashMap;

use ring::digest::{SHA256, digest};

use super::database::{ANSWER_WITHIN, Store, within};
use super::error::Result;
use super::json::{from_json, to_json};
use crate::model::{Delivery, DeliveryStatus, Uid};

/// An attempt that failed, and has not been made good since.
pub(crate) struct Miss {
    recipient: Vec<u8>,
    pub(crate) delivery: Delivery,
}

impl Miss {
    /// Whether it was for this address or URL.
    pub(crate) fn is_for(&self, recipient: &str) -> bool {
        self.recipient == recipient_key(recipient)
    }
}

/// What stands for a recipient in the store, since a webhook's URL must not outlive its letter.
pub(super) fn recipient_key(recipient: &str) -> Vec<u8> {
    digest(&SHA256, recipient.as_bytes()).as_ref().to_vec()
}

impl Store {
    /// Notes how an attempt went. One that gets through clears the recipient for every target.
    pub(crate) async fn note_delivery(
        &self,
        uid: Uid,
        recipient: &str,
        delivery: &Delivery,
    ) -> Result<()> {
        let key = recipient_key(recipient);
        let query = if delivery.status == DeliveryStatus::Delivered {
            sqlx::query("DELETE FROM undelivered WHERE recipient = $1").bind(key)
        } else {
            let upsert = sqlx::query(
                "INSERT INTO undelivered (recipient, target, delivery) VALUES ($1, $2, $3)
                 ON CONFLICT (recipient, target) DO UPDATE SET delivery = excluded.delivery",
            );
            upsert.bind(key).bind(uid.0).bind(to_json(delivery))
        };
        within(ANSWER_WITHIN, query.execute(&self.writers)).await?;
        Ok(())
    }

    pub(crate) async fn misses(&self) -> Result<HashMap<Uid, Vec<Miss>>> {
        let query = sqlx::query_as("SELECT target, recipient, delivery FROM undelivered");
        let rows: Vec<(i64, Vec<u8>, String)> =
            within(ANSWER_WITHIN, query.fetch_all(&self.readers)).await?;
        let mut misses = HashMap::<_, Vec<_>>::new();
        for (target, recipient, delivery) in rows {
            if let Ok(delivery) = from_json(&delivery) {
                misses.entry(Uid(target)).or_default().push(Miss { recipient, delivery });
            }
        }
        Ok(misses)
    }
}
