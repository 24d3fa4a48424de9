//! Metrics at rest: sixty points to a row, by the second and by the minute.

use std::collections::HashMap;
use std::ops::Range;

use autobus_engine::series::{self, overlay};
use autobus_engine::{Point, Units};
use sqlx::AnyConnection;

use super::database::Store;
use super::error::{Result, StoreError};
use crate::model::{Plateau, Series, SeriesKey, Step, Uid};

const POINTS_IN_A_ROW: i64 = 60;
/// Slot, count, units, then minimum, maximum and sum, all little-endian.
const POINT_BYTES: usize = 1 + 4 + 1 + 3 * 8;
/// Points beyond so many, which have been waiting for a database that is down, are let go.
const UNSAVED_POINTS: usize = 3_600;

/// Metrics of one target that are saved together.
#[derive(Default)]
pub(crate) struct Samples {
    /// Each series is oldest first, and takes the place of any stored points with the same times.
    pub(crate) points: HashMap<SeriesKey, Vec<Point>>,
    /// The second at which every plateau that an earlier run left open is taken to have ended.
    pub(crate) restarted: Option<i64>,
    /// Plateaus that have begun or ended, by their series and their first second.
    pub(crate) plateaus: HashMap<(SeriesKey, i64), Plateau>,
}

impl Samples {
    /// Takes points in place of any with the same time.
    pub(crate) fn add(&mut self, key: SeriesKey, points: &[Point]) {
        let series = self.points.entry(key).or_default();
        series.drain(..series.len().saturating_sub(UNSAVED_POINTS));
        // Ten thousand targets each hold a few short series, which must not double as they grow.
        if series.len() < POINTS_IN_A_ROW as usize {
            let newest = series.last().map_or(i64::MIN, |point| point.second);
            series.reserve_exact(points.iter().filter(|point| point.second > newest).count());
        }
        overlay(series, points);
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.points.is_empty() && self.plateaus.is_empty() && self.restarted.is_none()
    }
}

impl Store {
    /// Points by the second also bring their minute up to date.
    pub(crate) async fn save_samples(&self, uid: Uid, step: Step, samples: &Samples) -> Result<()> {
        let mut transaction = self.writers.begin().await?;
        // Writing first takes SQLite's lock at once; a reader that turns writer can be refused.
        let lock = sqlx::query("UPDATE targets SET port = port WHERE uid = $1").bind(uid.0);
        if lock.execute(&mut *transaction).await?.rows_affected() == 0 {
            return Ok(());
        }
        save_plateaus(&mut transaction, uid, samples).await?;
        for (key, points) in &samples.points {
            let start = |point: &Point| row_start(step, point.second);
            for points in points.chunk_by(|a, b| start(a) == start(b)) {
                let row = merge(&mut transaction, uid, key, step, points).await?;
                if step == Step::Second {
                    let minute = series::minutes(key.metric, row);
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

    /// The plateaus of a metric that reach into `seconds`, each with its entity.
    pub(crate) async fn plateaus(
        &self,
        uid: Uid,
        metric: &str,
        seconds: Range<i64>,
    ) -> Result<Vec<(String, Plateau)>> {
        let query = sqlx::query_as(
            "SELECT entity, since, until, value FROM plateaus
             WHERE target = $1 AND metric = $2 AND until > $3 AND since < $4",
        );
        let query = query.bind(uid.0).bind(metric).bind(seconds.start).bind(seconds.end);
        let rows: Vec<(String, i64, i64, f64)> = query.fetch_all(&self.readers).await?;
        Ok(rows
            .into_iter()
            .map(|(entity, since, until, value)| (entity, Plateau { value, since, until }))
            .collect())
    }

    /// The start of the oldest row of a metric by the minute, which is up to an hour before its
    /// first point.
    pub(crate) async fn oldest_minutes(&self, uid: Uid, metric: &str) -> Result<Option<i64>> {
        let query = sqlx::query_scalar(
            "SELECT start FROM samples WHERE target = $1 AND metric = $2 AND step = $3 AND entity = ''
             ORDER BY start LIMIT 1",
        );
        let query = query.bind(uid.0).bind(metric).bind(Step::Minute.secs());
        Ok(query.fetch_optional(&self.readers).await?)
    }
}

async fn save_plateaus(connection: &mut AnyConnection, uid: Uid, samples: &Samples) -> Result<()> {
    if let Some(second) = samples.restarted {
        let query = sqlx::query("UPDATE plateaus SET until = $1 WHERE target = $2 AND until > $1");
        query.bind(second).bind(uid.0).execute(&mut *connection).await?;
    }
    for ((key, since), plateau) in &samples.plateaus {
        sqlx::query(
            "INSERT INTO plateaus (target, metric, entity, since, until, value)
             VALUES ($1, $2, $3, $4, $5, $6)
             ON CONFLICT (target, metric, entity, since) DO UPDATE
             SET until = excluded.until, value = excluded.value",
        )
        .bind(uid.0)
        .bind(key.metric)
        .bind(&key.entity)
        .bind(*since)
        .bind(plateau.until)
        .bind(plateau.value)
        .execute(&mut *connection)
        .await?;
    }
    Ok(())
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

pub(super) fn row_start(step: Step, second: i64) -> i64 {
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
