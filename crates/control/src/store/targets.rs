//! The namespaces that are scaled: what people ordered, and what the control loop knows.

use autobus_arm::ResourceId;
use futures_util::TryStreamExt;
use sqlx::any::AnyRow;
use sqlx::{AnyExecutor, Row};

use super::{ANSWER_WITHIN, Edit, Result, Store, json_column, parse_id, to_json, within};
use crate::orders::Orders;
use crate::pilot::State;

/// Names a target for life. A namespace that is deleted and made again gets a new one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Uid(pub(crate) i64);

impl Uid {
    /// From 0 to 1, and evenly spread over targets.
    pub(crate) fn phase(self) -> f64 {
        f64::from(self.0 as u32) / f64::from(u32::MAX)
    }
}

/// A namespace that is scaled, local or on Azure.
#[derive(Clone, Debug)]
pub(crate) struct Target {
    pub(crate) uid: Uid,
    pub(crate) id: ResourceId,
    /// The machine that holds a local namespace's data; `None` on Azure.
    pub(crate) machine: Option<String>,
    /// Its autoscale setting. A target has one at most.
    pub(crate) setting: Option<ResourceId>,
    pub(crate) orders: Orders,
    /// The last edit to it, to its setting or to anything in the namespace.
    pub(crate) revision: i64,
    /// A local namespace's port; 0 until its first start.
    pub(crate) port: u16,
    /// Deleted, with data still to be removed.
    pub(crate) deleted: bool,
}

impl Target {
    /// A target that is not stored yet.
    pub(crate) fn new(id: ResourceId, machine: Option<String>) -> Self {
        Self {
            uid: Uid((uuid::Uuid::new_v4().as_u64_pair().1 >> 1) as i64),
            id,
            machine,
            setting: None,
            orders: Orders::default(),
            revision: 0,
            port: 0,
            deleted: false,
        }
    }

    pub(crate) fn is_local(&self) -> bool {
        self.machine.is_some()
    }

    fn from_row(row: &AnyRow) -> Result<Self> {
        let setting: Option<String> = row.try_get("setting")?;
        Ok(Self {
            uid: Uid(row.try_get("uid")?),
            id: parse_id(&row.try_get::<String, _>("id")?)?,
            machine: row.try_get("machine")?,
            setting: setting.as_deref().map(parse_id).transpose()?,
            orders: json_column(row, "orders")?,
            revision: row.try_get("revision")?,
            port: row.try_get::<i64, _>("port")? as u16,
            deleted: row.try_get::<Option<String>, _>("key")?.is_none(),
        })
    }
}

/// A target with all that the control loop needs of it. The bulky parts stay text until asked for.
pub(crate) struct Listed {
    pub(crate) target: Target,
    /// The setting's JSON, and the edit that last changed it.
    pub(crate) setting: Option<(String, i64)>,
    state: String,
}

impl Listed {
    /// What the control loop last saved.
    pub(crate) fn state(&self) -> Result<State> {
        super::from_json(&self.state)
    }
}

/// Which targets to list.
#[derive(Clone, Copy)]
pub(crate) enum Which<'a> {
    /// Those edited after a revision, deleted ones included.
    EditedAfter(i64),
    Named(&'a str),
    Id(&'a ResourceId),
}

impl Store {
    /// Hands each matching target to `visit` as it arrives, so that ten thousand settings are
    /// never in memory as text all at once.
    pub(crate) async fn visit_targets(
        &self,
        which: Which<'_>,
        mut visit: impl FnMut(Listed) -> Result<()>,
    ) -> Result<()> {
        macro_rules! select {
            ($condition:literal) => {
                sqlx::query(concat!(
                    "SELECT t.*, r.body AS setting_body, r.revision AS setting_revision
                     FROM targets t LEFT JOIN resources r ON r.key = t.setting_key WHERE ",
                    $condition
                ))
            };
        }
        let query = match which {
            Which::EditedAfter(revision) => select!("t.revision > $1").bind(revision),
            // PostgreSQL fails on text with a zero byte, which no name has.
            Which::Named(name) if name.contains('\0') => return Ok(()),
            Which::Named(name) => select!("t.name = $1").bind(name.to_lowercase()),
            Which::Id(id) => select!("t.key = $1").bind(id.key()),
        };
        let mut rows = query.fetch(&self.readers);
        while let Some(row) = within(ANSWER_WITHIN, rows.try_next()).await? {
            let body: Option<String> = row.try_get("setting_body")?;
            visit(Listed {
                target: Target::from_row(&row)?,
                setting: body.zip(row.try_get("setting_revision")?),
                state: row.try_get("state")?,
            })?;
        }
        Ok(())
    }

    pub(crate) async fn set_port(&self, uid: Uid, port: u16) -> Result<()> {
        let query = sqlx::query("UPDATE targets SET port = $1 WHERE uid = $2");
        query.bind(i64::from(port)).bind(uid.0).execute(&self.writers).await?;
        Ok(())
    }

    /// Forgets a deleted target, its history and its metrics. Letters not yet sent still go out.
    pub(crate) async fn purge(&self, uid: Uid) -> Result<()> {
        let mut transaction = self.writers.begin().await?;
        for sql in [
            "DELETE FROM targets WHERE uid = $1",
            "DELETE FROM events WHERE target = $1",
            "DELETE FROM samples WHERE target = $1",
        ] {
            sqlx::query(sql).bind(uid.0).execute(&mut *transaction).await?;
        }
        Ok(transaction.commit().await?)
    }

    pub(crate) async fn target(&self, id: &ResourceId) -> Result<Option<Target>> {
        get(&self.readers, id).await
    }
}

impl Edit {
    pub(crate) async fn target(&mut self, id: &ResourceId) -> Result<Option<Target>> {
        get(&mut *self.transaction, id).await
    }

    /// Writes a target, and so tells the control loop to read it and its resources again.
    pub(crate) async fn put_target(&mut self, target: &Target) -> Result<()> {
        sqlx::query(
            "INSERT INTO targets
             (uid, key, id, name, machine, setting, setting_key, orders, revision, state, port)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, '{}', 0)
             ON CONFLICT (uid) DO UPDATE
             SET key = excluded.key, setting = excluded.setting, setting_key = excluded.setting_key,
                 orders = excluded.orders, revision = excluded.revision",
        )
        .bind(target.uid.0)
        .bind((!target.deleted).then(|| target.id.key()))
        .bind(target.id.to_string())
        .bind(target.id.name().to_lowercase())
        .bind(target.machine.clone())
        .bind(target.setting.as_ref().map(ResourceId::to_string))
        .bind(target.setting.as_ref().map(super::resources::key))
        .bind(to_json(&target.orders))
        .bind(self.revision)
        .execute(&mut *self.transaction)
        .await?;
        Ok(())
    }
}

async fn get(database: impl AnyExecutor<'_>, id: &ResourceId) -> Result<Option<Target>> {
    let query = sqlx::query("SELECT * FROM targets WHERE key = $1").bind(id.key());
    query.fetch_optional(database).await?.as_ref().map(Target::from_row).transpose()
}
