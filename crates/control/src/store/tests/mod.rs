//! The store's behaviour, which must be the same on SQLite and on PostgreSQL.

mod edits;
mod history;
mod opening;
#[cfg(unix)]
mod postgres;
mod sessions;
mod upgrading;

use autobus_arm::{NAMESPACE_TYPE, ResourceId};
use sqlx::SqlSafeStr;

use crate::model::Target;
use crate::store::{Store, TargetRow, Which};

/// Makes two tests of each function, which takes the URL of an empty database.
macro_rules! on_both_databases {
    ($($name:ident),+ $(,)?) => {
        mod sqlite {$(
            #[tokio::test]
            async fn $name() {
                let folder = tempfile::TempDir::new().unwrap();
                super::$name(&format!("sqlite://{}/db?mode=rwc", folder.path().display())).await;
            }
        )+}
        #[cfg(unix)]
        mod postgresql {$(
            #[tokio::test]
            #[ignore = "second tier: needs PostgreSQL"]
            async fn $name() {
                let server = crate::store::tests::postgres::Postgres::start();
                super::$name(&server.url("postgres")).await;
            }
        )+}
    };
}
use on_both_databases;

fn namespace(group: &str, name: &str) -> ResourceId {
    ResourceId::resource("s", group, NAMESPACE_TYPE, name)
}

impl Store {
    /// Writes a target in an edit of its own, and returns it as it is then stored.
    async fn add(&self, target: Target) -> Target {
        let mut edit = self.edit(None).await.unwrap();
        edit.put_target(&target).await.unwrap();
        let revision = edit.revision();
        edit.commit().await.unwrap();
        Target { revision, ..target }
    }

    async fn listed(&self, which: Which<'_>) -> Vec<TargetRow> {
        let mut all = Vec::new();
        self.visit_targets(which, |row| all.push(row)).await.unwrap();
        all
    }

    async fn number(&self, query: impl SqlSafeStr) -> i64 {
        sqlx::query_scalar(query).fetch_one(&self.readers).await.unwrap()
    }
}

/// A store with one target, on Azure.
async fn with_target(url: &str) -> (Store, Target) {
    let store = Store::open(url).await.unwrap();
    let target = store.add(Target::new(namespace("shop", "orders"), None)).await;
    (store, target)
}
