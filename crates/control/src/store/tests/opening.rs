//! Format versions, and what replicas share.

use tempfile::TempDir;

use super::on_both_databases;
use crate::lease::Lease;
use crate::store::{Store, StoreError};

on_both_databases!(
    a_database_from_a_newer_release_is_refused,
    replicas_agree_on_a_property,
    of_two_claims_on_the_lease_one_wins,
    only_the_same_machine_takes_a_lease_that_was_left_behind,
    a_copy_of_the_leaders_folder_is_refused,
);

async fn a_database_from_a_newer_release_is_refused(url: &str) {
    let store = Store::open(url).await.unwrap();
    let later = "INSERT INTO _sqlx_migrations (version, description, success, checksum, execution_time)
                 SELECT 99, description, success, checksum, 0 FROM _sqlx_migrations WHERE version = 1";
    sqlx::query(later).execute(&store.writers).await.unwrap();
    assert!(matches!(Store::open(url).await, Err(StoreError::TooNew(99))));
}

async fn replicas_agree_on_a_property(url: &str) {
    let (first, second) = (Store::open(url).await.unwrap(), Store::open(url).await.unwrap());
    assert_eq!(first.property("tenant").await.unwrap(), None);
    let (a, b) = tokio::join!(first.property_or("tenant", "a"), second.property_or("tenant", "b"));
    assert_eq!(a.unwrap(), b.unwrap());
    first.set_property("tenant", "c").await.unwrap();
    assert_eq!(second.property("tenant").await.unwrap().as_deref(), Some("c"));
}

async fn of_two_claims_on_the_lease_one_wins(url: &str) {
    let (first, second) = (Store::open(url).await.unwrap(), Store::open(url).await.unwrap());
    let seen = first.lease().await.unwrap();
    let (a, b) =
        tokio::join!(first.claim_lease("a", "m", &seen), second.claim_lease("b", "n", &seen));
    let (winner, loser) = match (a.unwrap(), b.unwrap()) {
        (true, false) => ("a", "b"),
        (false, true) => ("b", "a"),
        both => panic!("{both:?}"),
    };
    first.release_lease(loser).await.unwrap();
    assert_eq!(second.lease().await.unwrap().holder, winner);
    first.release_lease(winner).await.unwrap();
    assert_eq!(second.lease().await.unwrap().holder, "");
}

async fn only_the_same_machine_takes_a_lease_that_was_left_behind(url: &str) {
    let store = Store::open(url).await.unwrap();
    let holds_on = async |machine| {
        let lease = Lease::open(&store, machine, false).await.unwrap();
        store.lease().await.unwrap().holder == lease.holder()
    };
    assert_eq!(
        [holds_on("m").await, holds_on("n").await, holds_on("m").await],
        [true, false, true]
    );
}

async fn a_copy_of_the_leaders_folder_is_refused(url: &str) {
    let store = Store::open(url).await.unwrap();
    let original = Lease::open(&store, "m", true).await.unwrap();
    let keeper = tokio::spawn(original.clone().keep(store.clone(), "m".to_owned()));
    let refusal = Lease::open(&store, "m", true).await.err().unwrap();
    assert!(refusal.message.contains("a copy of this data folder"), "{refusal}");
    assert_eq!(store.lease().await.unwrap().holder, original.holder());

    keeper.abort();
    _ = keeper.await;
    assert!(Lease::open(&store, "m", true).await.unwrap().is_held());
}

#[tokio::test]
async fn a_file_is_opened_whatever_its_folder_is_called() {
    let folder = TempDir::with_prefix("my data? 100% #é").unwrap();
    let path = folder.path().join("control.db");
    Store::open_file(&path).await.unwrap().close().await;
    assert!(path.exists());
}

#[tokio::test]
async fn a_wrong_url_is_explained_without_its_password() {
    let empty = TempDir::new().unwrap();
    let absent = format!("postgres://me:hunter2@localhost/db?host={}", empty.path().display());
    for (url, cause) in [(&*absent, "cannot open"), ("mysql://me:hunter2@localhost", "postgres://")]
    {
        let error = Store::open(url).await.err().unwrap().to_string();
        assert!(error.contains(cause) && !error.contains("hunter2"), "{error}");
    }
}

#[cfg(unix)]
#[tokio::test]
#[ignore = "second tier: needs PostgreSQL"]
async fn replicas_can_start_together_on_an_empty_database() {
    let server = super::postgres::Postgres::start();
    let url = server.url("postgres");
    let stores = futures_util::future::try_join_all([(); 3].map(|()| Store::open(&url))).await;
    assert_eq!(stores.unwrap()[0].number("SELECT COUNT(*) FROM lease").await, 1);
}
