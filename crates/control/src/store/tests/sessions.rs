//! Sessions, and the recipients who are not reached.

use jiff::{SignedDuration, Timestamp};

use super::on_both_databases;
use crate::model::{Delivery, DeliveryStatus, Uid};
use crate::store::Store;

on_both_databases!(a_session_ends_when_it_expires_or_is_taken, a_miss_lasts_until_a_delivery);

async fn a_session_ends_when_it_expires_or_is_taken(url: &str) {
    let (store, now) = (Store::open(url).await.unwrap(), Timestamp::now());
    let expires = now + SignedDuration::from_mins(10);
    store.put_session(b"key", "body", expires).await.unwrap();
    assert_eq!(store.session(b"key", now).await.unwrap().as_deref(), Some("body"));
    assert_eq!(store.session(b"key", expires).await.unwrap(), None);
    assert_eq!(store.take_session(b"key", expires).await.unwrap(), None);

    let (one, other) =
        tokio::join!(store.take_session(b"key", now), store.take_session(b"key", now));
    assert_eq!(one.unwrap().xor(other.unwrap()).as_deref(), Some("body"));
}

async fn a_miss_lasts_until_a_delivery(url: &str) {
    const TO: &str = "ops@example.com";
    let store = Store::open(url).await.unwrap();
    let attempt = |status| Delivery { to: TO.to_owned(), status, attempts: 1, problem: None };
    for status in [DeliveryStatus::Pending, DeliveryStatus::Failed] {
        store.note_delivery(Uid(1), TO, &attempt(status)).await.unwrap();
    }
    let misses = store.misses().await.unwrap();
    assert!(matches!(&misses[&Uid(1)][..], [only] if only.is_for(TO)));

    store.note_delivery(Uid(2), TO, &attempt(DeliveryStatus::Delivered)).await.unwrap();
    assert!(store.misses().await.unwrap().is_empty());
}
