//! The namespaces that are scaled: what people ordered, and what the control loop knows.

use autobus_arm::autoscale::Parsed;
use autobus_arm::documents::SettingDocument;
use autobus_arm::{NAMESPACE_TYPE, ResourceId};
use futures_util::TryStreamExt;
use sqlx::any::AnyRow;
use sqlx::{AnyExecutor, Row};

use super::database::{ANSWER_WITHIN, Edit, Store, within};
use super::error::{Result, StoreError};
use super::json::{from_json, json_column, parse_id, to_json};
use super::resources::key;
use crate::model::{Orders, State, Target, Uid};

/// The layout of the `orders` and `state` that this release writes.
pub(super) const FORMAT: i64 = 2;

/// A target with all that the control loop needs of it. The bulky parts stay text until asked for.
///
/// A row that is damaged is still listed, so that it can be shown and mended, and stops no other.
pub(crate) struct TargetRow {
    /// With the defaults in the place of whatever cannot be read.
    pub(crate) target: Target,
    damage: Option<String>,
    /// The setting's JSON, and the edit that last changed it.
    setting: Option<(String, i64)>,
    state: String,
}

impl TargetRow {
    fn read(row: &AnyRow, setting: Option<(String, i64)>) -> Result<Self> {
        let text = |column| row.try_get::<Option<String>, _>(column);
        let mut damage = None;
        let machine = text("machine")?;
        let orders = salvage(json_column(row, "orders"), &mut damage);
        let id = salvage(parse_id(&text("id")?.unwrap_or_default()), &mut damage);
        let setting_id =
            salvage(text("setting")?.as_deref().map(parse_id).transpose(), &mut damage);
        let (key, name) = (text("key")?, text("name")?.unwrap_or_default());
        let target = Target {
            uid: Uid(row.try_get("uid")?),
            id: (id.or_else(|| key.as_ref()?.parse().ok())).unwrap_or_else(|| {
                ResourceId::resource("unknown", "unknown", NAMESPACE_TYPE, &name)
            }),
            setting: setting_id.flatten(),
            orders: orders.unwrap_or_else(|| Orders::new(machine.is_some())),
            machine,
            revision: row.try_get("revision")?,
            port: row.try_get::<i64, _>("port")? as u16,
            deleted: key.is_none(),
        };
        Ok(Self { target, damage, setting, state: text("state")?.unwrap_or_default() })
    }

    /// The setting, with the edit that last changed it. It is an error if the orders that go with
    /// it cannot be read either.
    pub(crate) fn setting(&self) -> Result<Option<(Parsed, i64)>> {
        if let Some(damage) = &self.damage {
            return Err(StoreError::Corrupt(damage.clone()));
        }
        self.parse_setting()
    }

    /// The setting of a row that may be damaged, which at least says whom to tell.
    pub(crate) fn setting_alone(&self) -> Option<(Parsed, i64)> {
        self.parse_setting().ok().flatten()
    }

    fn parse_setting(&self) -> Result<Option<(Parsed, i64)>> {
        let Some((text, revision)) = &self.setting else { return Ok(None) };
        let document = SettingDocument::read(from_json(text)?);
        let document = document.map_err(|error| StoreError::Corrupt(error.to_string()))?;
        Ok(Some((document.into_parsed(), *revision)))
    }

    /// What the control loop last saved.
    pub(crate) fn state(&self) -> Result<State> {
        from_json(&self.state)
    }
}

fn salvage<T>(read: Result<T>, damage: &mut Option<String>) -> Option<T> {
    read.map_err(|error| match error {
        StoreError::Corrupt(problem) => *damage = Some(problem),
        other => *damage = Some(other.to_string()),
    })
    .ok()
}

/// Which targets to list.
#[derive(Clone, Copy)]
pub(crate) enum Which<'a> {
    /// Those edited after a revision, deleted ones included.
    EditedAfter(i64),
    /// Those that a configuration file declares, and perhaps a few more.
    Declared,
    Named(&'a str),
    Id(&'a ResourceId),
}

impl Store {
    /// Hands each matching target to `visit` as it arrives, so that ten thousand settings are
    /// never in memory as text all at once.
    pub(crate) async fn visit_targets(
        &self,
        which: Which<'_>,
        mut visit: impl FnMut(TargetRow),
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
            Which::Declared => select!("t.key IS NOT NULL AND t.orders LIKE '%\"declared\"%'"),
            // PostgreSQL fails on text with a zero byte, which no name has.
            Which::Named(name) if name.contains('\0') => return Ok(()),
            Which::Named(name) => select!("t.name = $1").bind(name.to_lowercase()),
            Which::Id(id) => select!("t.key = $1").bind(id.key()),
        };
        let mut rows = query.fetch(&self.readers);
        while let Some(row) = within(ANSWER_WITHIN, rows.try_next()).await? {
            let body: Option<String> = row.try_get("setting_body")?;
            visit(TargetRow::read(&row, body.zip(row.try_get("setting_revision")?))?);
        }
        Ok(())
    }

    pub(crate) async fn target_row(&self, id: &ResourceId) -> Result<Option<TargetRow>> {
        let mut found = None;
        self.visit_targets(Which::Id(id), |row| found = Some(row)).await?;
        Ok(found)
    }

    pub(crate) async fn target(&self, id: &ResourceId) -> Result<Option<Target>> {
        Ok(get(&self.readers, id).await?.map(|row| row.target))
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
            "DELETE FROM undelivered WHERE target = $1",
            "DELETE FROM plateaus WHERE target = $1",
        ] {
            sqlx::query(sql).bind(uid.0).execute(&mut *transaction).await?;
        }
        Ok(transaction.commit().await?)
    }
}

impl Edit {
    pub(crate) async fn target(&mut self, id: &ResourceId) -> Result<Option<Target>> {
        Ok(get(&mut *self.transaction, id).await?.map(|row| row.target))
    }

    /// What the control loop last saved of a target. A state that cannot be read is dropped, since
    /// the loop can find out again all that is in it.
    pub(crate) async fn mended_state(&mut self, id: &ResourceId) -> Result<State> {
        let Some(row) = get(&mut *self.transaction, id).await? else { return Ok(State::default()) };
        if let Ok(state) = row.state() {
            return Ok(state);
        }
        let query = sqlx::query("UPDATE targets SET state = '{}' WHERE uid = $1");
        query.bind(row.target.uid.0).execute(&mut *self.transaction).await?;
        Ok(State::default())
    }

    /// Writes a target, and so tells the control loop to read it and its resources again.
    pub(crate) async fn put_target(&mut self, target: &Target) -> Result<()> {
        sqlx::query(
            "INSERT INTO targets
             (uid, key, id, name, machine, setting, setting_key, orders, revision, format, state, port)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, '{}', 0)
             ON CONFLICT (uid) DO UPDATE
             SET key = excluded.key, id = excluded.id, setting = excluded.setting,
                 setting_key = excluded.setting_key, orders = excluded.orders,
                 revision = excluded.revision, format = excluded.format",
        )
        .bind(target.uid.0)
        .bind((!target.deleted).then(|| target.id.key()))
        .bind(target.id.to_string())
        .bind(target.id.name().to_lowercase())
        .bind(target.machine.clone())
        .bind(target.setting.as_ref().map(ResourceId::to_string))
        .bind(target.setting.as_ref().map(key))
        .bind(to_json(&target.orders))
        .bind(self.revision)
        .bind(FORMAT)
        .execute(&mut *self.transaction)
        .await?;
        Ok(())
    }
}

async fn get(database: impl AnyExecutor<'_>, id: &ResourceId) -> Result<Option<TargetRow>> {
    let query = sqlx::query("SELECT * FROM targets WHERE key = $1").bind(id.key());
    query.fetch_optional(database).await?.map(|row| TargetRow::read(&row, None)).transpose()
}
