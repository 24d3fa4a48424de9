//! ARM resources as rows.

use autobus_arm::ResourceId;
use serde_json::Value;
use sqlx::any::AnyRow;
use sqlx::{AnyExecutor, Row};

use super::database::{Edit, Store};
use super::error::Result;
use super::json::{json_column, parse_id, to_json};

/// A resource as it is kept.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Stored {
    pub(crate) id: ResourceId,
    /// What a GET answers with.
    pub(crate) body: Value,
    /// What a GET must not show, such as keys.
    pub(crate) private: Value,
    /// The edit that last wrote it.
    pub(crate) revision: i64,
}

impl Stored {
    fn from_row(row: &AnyRow) -> Result<Self> {
        Ok(Self {
            id: parse_id(&row.try_get::<String, _>("id")?)?,
            // A damaged resource must not keep its neighbours from being listed, or itself from being replaced.
            body: json_column(row, "body").unwrap_or_else(|_| Value::Object(Default::default())),
            private: json_column(row, "private")?,
            revision: row.try_get("revision")?,
        })
    }
}

/// Which resources to list. The default is all of them, in the order of their keys.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Filter<'a> {
    pub(crate) resource_type: Option<&'a str>,
    /// Only this and what is in it, at any depth.
    pub(crate) within: Option<&'a ResourceId>,
    /// Only keys after this one: the last of the page before.
    pub(crate) after: Option<&'a str>,
    pub(crate) limit: Option<u32>,
}

impl Store {
    pub(crate) async fn resource(&self, id: &ResourceId) -> Result<Option<Stored>> {
        get(&self.readers, id).await
    }

    pub(crate) async fn resources(&self, filter: Filter<'_>) -> Result<Vec<Stored>> {
        list(&self.readers, filter).await
    }
}

impl Edit {
    pub(crate) async fn resource(&mut self, id: &ResourceId) -> Result<Option<Stored>> {
        get(&mut *self.transaction, id).await
    }

    pub(crate) async fn resources(&mut self, filter: Filter<'_>) -> Result<Vec<Stored>> {
        list(&mut *self.transaction, filter).await
    }

    /// How many resources of a type there are within another.
    pub(crate) async fn count(
        &mut self,
        resource_type: &str,
        within: &ResourceId,
    ) -> Result<usize> {
        let query = sqlx::query_scalar(
            "SELECT COUNT(*) FROM resources WHERE type = $1 AND key >= $2 AND key < $3",
        );
        let (first, end) = keys_within(Some(within));
        let query = query.bind(resource_type.to_lowercase()).bind(first).bind(end);
        let count: i64 = query.fetch_one(&mut *self.transaction).await?;
        Ok(count as usize)
    }

    /// Writes a resource. One that exists keeps the spelling of its id.
    pub(crate) async fn put(
        &mut self,
        id: &ResourceId,
        body: &Value,
        private: &Value,
    ) -> Result<()> {
        sqlx::query(
            "INSERT INTO resources (key, id, type, body, private, revision)
             VALUES ($1, $2, $3, $4, $5, $6)
             ON CONFLICT (key) DO UPDATE
             SET body = excluded.body, private = excluded.private, revision = excluded.revision",
        )
        .bind(key(id))
        .bind(id.to_string())
        .bind(id.resource_type().to_lowercase())
        .bind(to_json(body))
        .bind(to_json(private))
        .bind(self.revision)
        .execute(&mut *self.transaction)
        .await?;
        Ok(())
    }

    /// Removes one resource, and not its children.
    pub(crate) async fn remove(&mut self, id: &ResourceId) -> Result<()> {
        let query = sqlx::query("DELETE FROM resources WHERE key = $1").bind(key(id));
        query.execute(&mut *self.transaction).await?;
        Ok(())
    }
}

async fn get(database: impl AnyExecutor<'_>, id: &ResourceId) -> Result<Option<Stored>> {
    let query = sqlx::query("SELECT id, body, private, revision FROM resources WHERE key = $1");
    let row = query.bind(key(id)).fetch_optional(database).await?;
    row.as_ref().map(Stored::from_row).transpose()
}

async fn list(database: impl AnyExecutor<'_>, filter: Filter<'_>) -> Result<Vec<Stored>> {
    macro_rules! select {
        ($condition:literal) => {
            sqlx::query(concat!(
                "SELECT id, body, private, revision FROM resources WHERE key >= $1 AND key < $2",
                $condition,
                " ORDER BY key LIMIT $3"
            ))
        };
    }
    let (mut first, end) = keys_within(filter.within);
    if let Some(after) = filter.after {
        first = first.max(format!("{after}/\0").into_bytes());
    }
    let query = match filter.resource_type {
        Some(_) => select!(" AND type = $4"),
        None => select!(""),
    };
    let query = query.bind(first).bind(end).bind(i64::from(filter.limit.unwrap_or(u32::MAX)));
    let query = filter.resource_type.into_iter().fold(query, |q, kind| q.bind(kind.to_lowercase()));
    query.fetch_all(database).await?.iter().map(Stored::from_row).collect()
}

/// The first key that a resource or anything in it can have, and one that comes after them all.
fn keys_within(id: Option<&ResourceId>) -> (Vec<u8>, Vec<u8>) {
    let first = id.map(key).unwrap_or_default();
    // No byte of UTF-8 is as high as this one.
    let end = [&first[..], &[0xff]].concat();
    (first, end)
}

/// A resource's key ends in a slash, so that it is a prefix of just the keys of what is in it.
pub(super) fn key(id: &ResourceId) -> Vec<u8> {
    format!("{}/", id.key()).into_bytes()
}
