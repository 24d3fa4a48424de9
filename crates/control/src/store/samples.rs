//! Metrics at rest: sixty points to a row, by the second and by the minute.

use std::collections::HashMap;
use std::ops::Range;

use autobus_engine::{Point, Units};
use jiff::Timestamp;
use sqlx::AnyConnection;

use super::{Result, Store, StoreError, Uid};
use crate::metrics::{Series, Step, overlay, pool};

const POINTS_IN_A_ROW: i64 = 60;
/// Slot, count, units, then minimum, maximum and sum, all little-endian.
const POINT_BYTES: usize = 1 + 4 + 1 + 3 * 8;
/// Rows are pruned this many seconds' worth at a time, so that writers never wait long.
const PRUNE_SLICE_SECS: i64 = 3_600;

/// Names one series of a target.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct SeriesKey {
    pub(crate) metric: &'static str,
    /// Empty for the whole namespace.
    pub(crate) entity: String,
}

impl Store {
    /// Stores points, each series oldest first, in place of any with the same time. Points by the
    /// second also bring their minute up to date.
    pub(crate) async fn save_samples(
        &self,
        uid: Uid,
        step: Step,
        series: &HashMap<SeriesKey, Vec<Point>>,
    ) -> Result<()> {
        let mut transaction = self.writers.begin().await?;
        // Writing first takes SQLite's lock at once; a reader that turns writer can be refused.
        let lock = sqlx::query("UPDATE targets SET port = port WHERE uid = $1").bind(uid.0);
        if lock.execute(&mut *transaction).await?.rows_affected() == 0 {
            return Ok(());
        }
        for (key, points) in series {
            let start = |point: &Point| row_start(step, point.second);
            for points in points.chunk_by(|a, b| start(a) == start(b)) {
                let row = merge(&mut transaction, uid, key, step, points).await?;
                if step == Step::Second {
                    let minute = pool(row, 0, Step::Minute.secs());
                    merge(&mut transaction, uid, key, Step::Minute, &minute).await?;
                }
            }
        }
        Ok(transaction.commit().await?)
    }

    /// The whole namespace's series, followed by each entity's if `entities` is set.
    pub(crate) async fn samples(
        &self,
        uid: Uid,
        metric: &str,
        step: Step,
        entities: bool,
        seconds: Range<i64>,
    ) -> Result<Vec<Series>> {
        let query = if entities {
            sqlx::query_as(
                "SELECT entity, start, points FROM samples
                 WHERE target = $1 AND metric = $2 AND step = $3 AND start >= $4 AND start < $5
                 ORDER BY entity, start",
            )
        } else {
            sqlx::query_as(
                "SELECT entity, start, points FROM samples
                 WHERE target = $1 AND metric = $2 AND step = $3 AND entity = ''
                 AND start >= $4 AND start < $5 ORDER BY start",
            )
        };
        let query = query.bind(uid.0).bind(metric).bind(step.secs());
        let query = query.bind(row_start(step, seconds.start)).bind(seconds.end);
        let rows: Vec<(String, i64, Vec<u8>)> = query.fetch_all(&self.readers).await?;

        let mut all = Vec::new();
        for rows in rows.chunk_by(|a, b| a.0 == b.0) {
            let mut points = Vec::with_capacity(rows.len() * POINTS_IN_A_ROW as usize);
            for (_, start, bytes) in rows {
                points.extend(decode(step, *start, bytes)?.filter(|p| seconds.contains(&p.second)));
            }
            all.push(Series { entity: Some(rows[0].0.clone()).filter(|e| !e.is_empty()), points });
        }
        Ok(all)
    }

    /// Drops points that are past their step's retention.
    pub(super) async fn prune_samples(&self, now: Timestamp) -> Result<()> {
        for step in [Step::Second, Step::Minute] {
            let keep_from = row_start(step, now.as_second() - step.retention_secs());
            loop {
                let done = sqlx::query(
                    "DELETE FROM samples WHERE step = $1 AND start < $2
                     AND start < $3 + (SELECT MIN(start) FROM samples WHERE step = $1)",
                );
                let done = done.bind(step.secs()).bind(keep_from).bind(PRUNE_SLICE_SECS);
                if done.execute(&self.writers).await?.rows_affected() == 0 {
                    break;
                }
            }
        }
        Ok(())
    }
}

/// Lays `points`, which all belong in one row, over that row. Returns what the row now holds.
async fn merge(
    connection: &mut AnyConnection,
    uid: Uid,
    key: &SeriesKey,
    step: Step,
    points: &[Point],
) -> Result<Vec<Point>> {
    let Some(first) = points.first() else { return Ok(Vec::new()) };
    let start = row_start(step, first.second);
    let on_row = |sql: &'static str| {
        sqlx::query(sql)
            .bind(uid.0)
            .bind(key.metric)
            .bind(step.secs())
            .bind(&key.entity)
            .bind(start)
    };

    let mut row = Vec::new();
    if points.len() < POINTS_IN_A_ROW as usize {
        let stored = on_row(
            "SELECT points FROM samples
             WHERE target = $1 AND metric = $2 AND step = $3 AND entity = $4 AND start = $5",
        );
        if let Some(stored) = stored.fetch_optional(&mut *connection).await? {
            row.extend(decode(step, start, &sqlx::Row::try_get::<Vec<u8>, _>(&stored, 0)?)?);
        }
    }
    overlay(&mut row, points);
    on_row(
        "INSERT INTO samples (target, metric, step, entity, start, points)
         VALUES ($1, $2, $3, $4, $5, $6)
         ON CONFLICT (target, metric, step, entity, start) DO UPDATE SET points = excluded.points",
    )
    .bind(encode(step, start, &row))
    .execute(connection)
    .await?;
    Ok(row)
}

fn row_start(step: Step, second: i64) -> i64 {
    second - second.rem_euclid(step.secs() * POINTS_IN_A_ROW)
}

fn encode(step: Step, start: i64, points: &[Point]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(points.len() * POINT_BYTES);
    for point in points {
        bytes.push(((point.second - start) / step.secs()) as u8);
        bytes.extend(point.count.to_le_bytes());
        // The largest namespace has 64 units.
        bytes.push(u8::try_from(point.units.0).unwrap_or(u8::MAX));
        bytes.extend([point.min, point.max, point.sum].map(f64::to_le_bytes).as_flattened());
    }
    bytes
}

fn decode(step: Step, start: i64, bytes: &[u8]) -> Result<impl Iterator<Item = Point>> {
    let (points, []) = bytes.as_chunks::<POINT_BYTES>() else {
        return Err(StoreError::Corrupt("a row of samples ends in part of a point".to_owned()));
    };
    Ok(points.iter().map(move |&[slot, c0, c1, c2, c3, units, ref values @ ..]| {
        let [min, max, sum] =
            [0, 1, 2].map(|index| f64::from_le_bytes(values.as_chunks().0[index]));
        Point {
            second: start + i64::from(slot) * step.secs(),
            count: u32::from_le_bytes([c0, c1, c2, c3]),
            units: Units(units.into()),
            min,
            max,
            sum,
        }
    }))
}
