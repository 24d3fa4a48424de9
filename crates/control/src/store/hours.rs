//! The hourly figures behind `autobus savings`.

use std::ops::Range;

use autobus_engine::Units;

use super::database::Store;
use super::error::Result;
use super::json::{from_json, to_json};
use crate::model::{Account, Bill, HOUR_SECS, Hour, Uid};

/// Thirteen of the longest months, so that a month can be compared with itself a year before.
const RETENTION_SECS: i64 = 13 * 31 * 86_400;

/// A namespace's hours of one kind, added up.
pub(crate) struct Total {
    pub(crate) id: String,
    pub(crate) is_acting: bool,
    /// The second at which the first began.
    pub(crate) start: i64,
    pub(crate) hours: i64,
    pub(crate) real: Bill,
    pub(crate) simulated: Bill,
}

impl Store {
    pub(crate) async fn account(&self, uid: Uid) -> Result<Option<Account>> {
        let query = sqlx::query_scalar("SELECT body FROM accounts WHERE target = $1").bind(uid.0);
        let body: Option<String> = query.fetch_optional(&self.readers).await?;
        body.map(|body| from_json(&body)).transpose()
    }

    /// Saves an account with its newest hours, which replace any that were not final.
    pub(crate) async fn save_account(
        &self,
        uid: Uid,
        account: &Account,
        hours: &[Hour],
    ) -> Result<()> {
        let mut transaction = self.writers.begin().await?;
        let query = sqlx::query(
            "INSERT INTO accounts (target, body) VALUES ($1, $2)
             ON CONFLICT (target) DO UPDATE SET body = excluded.body",
        );
        query.bind(uid.0).bind(to_json(account)).execute(&mut *transaction).await?;
        if let Some(first) = hours.first() {
            let query = sqlx::query("DELETE FROM hours WHERE target = $1 AND start >= $2");
            query.bind(uid.0).bind(first.start).execute(&mut *transaction).await?;
        }
        for hour in hours {
            sqlx::query("INSERT INTO hours VALUES ($1, $2, $3, $4, $5, $6, $7, $8)")
                .bind(uid.0)
                .bind(hour.start)
                .bind(i64::from(hour.is_acting))
                .bind(hour.real.unit_hours)
                .bind(hour.real.overload_minutes)
                .bind(hour.simulated.unit_hours)
                .bind(hour.simulated.overload_minutes)
                .bind(i64::from(hour.simulated_units.0))
                .execute(&mut *transaction)
                .await?;
        }
        Ok(transaction.commit().await?)
    }

    /// Closes the accounts of namespaces that were detached. Their hours stay.
    pub(crate) async fn close_detached_accounts(&self, now: i64) -> Result<()> {
        let query = sqlx::query_as(
            "SELECT target, accounts.body FROM accounts JOIN targets ON targets.uid = accounts.target
             WHERE setting IS NULL",
        );
        let rows: Vec<(i64, String)> = query.fetch_all(&self.readers).await?;
        for (uid, body) in rows {
            let account: Account = from_json(&body)?;
            if !account.is_closed {
                self.save_account(Uid(uid), &account.closed(now), &[]).await?;
            }
        }
        Ok(())
    }

    /// The second at which a target's last stored hour ended, or 0.
    pub(crate) async fn end_of_hours(&self, uid: Uid) -> Result<i64> {
        let query =
            sqlx::query_scalar("SELECT COALESCE(MAX(start) + $2, 0) FROM hours WHERE target = $1");
        Ok(query.bind(uid.0).bind(HOUR_SECS).fetch_one(&self.readers).await?)
    }

    /// The simulation's size as the first stored hour in `seconds` began.
    pub(crate) async fn simulated_units(
        &self,
        uid: Uid,
        seconds: Range<i64>,
    ) -> Result<Option<Units>> {
        let query = sqlx::query_scalar(
            "SELECT simulated_units FROM hours WHERE target = $1 AND start >= $2 AND start < $3
             ORDER BY start LIMIT 1",
        );
        let query = query.bind(uid.0).bind(seconds.start).bind(seconds.end);
        let units: Option<i64> = query.fetch_optional(&self.readers).await?;
        Ok(units.map(|units| Units(units as u32)))
    }

    /// By namespace: the hours of acting, and then those of watching.
    pub(crate) async fn totals(&self, seconds: Range<i64>) -> Result<Vec<Total>> {
        type Row = (String, i64, i64, i64, f64, i64, f64, i64);
        let rows: Vec<Row> = sqlx::query_as(
            "SELECT targets.id, acting, MIN(start), COUNT(*),
                    SUM(unit_hours), CAST(SUM(overload) AS BIGINT),
                    SUM(simulated_unit_hours), CAST(SUM(simulated_overload) AS BIGINT)
             FROM hours JOIN targets ON targets.uid = hours.target WHERE start >= $1 AND start < $2
             GROUP BY targets.id, acting ORDER BY targets.id, acting DESC",
        )
        .bind(seconds.start)
        .bind(seconds.end)
        .fetch_all(&self.readers)
        .await?;
        let bill = |unit_hours, overload_minutes| Bill { unit_hours, overload_minutes };
        let totals = rows.into_iter().map(|row| Total {
            id: row.0,
            is_acting: row.1 != 0,
            start: row.2,
            hours: row.3,
            real: bill(row.4, row.5),
            simulated: bill(row.6, row.7),
        });
        Ok(totals.collect())
    }

    /// Drops the hours that are too old at `second`.
    pub(super) async fn prune_hours(&self, second: i64) -> Result<()> {
        let query = sqlx::query("DELETE FROM hours WHERE start < $1").bind(second - RETENTION_SECS);
        Ok(query.execute(&self.writers).await.map(drop)?)
    }
}
