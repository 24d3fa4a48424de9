//! Azure Monitor's metrics, of a namespace and of an autoscale setting.

use autobus_arm::metrics::{
    self, DataPoint, Definition, Localized, MetadataValue, MetricValues, Reply, TimeSeries, Unit,
};
use autobus_arm::{ResourceId, duration};
use autobus_control::{Kind, MetricQuery, Series};
use autobus_engine::{Aggregation, Point};
use axum::Json;
use axum::response::{IntoResponse, Response};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::Call;
use super::filter::Filter;
use super::grid::Grid;
use crate::api::error::{Error, Result};

/// The most points in one reply: three months of minutes for each of seven series.
const MAX_POINTS: usize = 1_000_000;
const MAX_NAMES: usize = 20;
const GRAINS: [&str; 8] = ["PT1M", "PT5M", "PT15M", "PT30M", "PT1H", "PT6H", "PT12H", "P1D"];
const AGGREGATIONS: [Aggregation; 5] = [
    Aggregation::Average,
    Aggregation::Minimum,
    Aggregation::Maximum,
    Aggregation::Total,
    Aggregation::Count,
];

/// The metrics of a setting, after "Troubleshoot Azure Monitor autoscale".
const OF_SETTING: &[Definition] = &[
    of_setting("ObservedCapacity", "Observed Capacity", Aggregation::Average, &[]),
    of_setting(
        "ObservedMetricValue",
        "Observed Metric Value",
        Aggregation::Average,
        &["MetricTriggerSource"],
    ),
    of_setting("MetricThreshold", "Metric Threshold", Aggregation::Average, &["MetricTriggerRule"]),
    of_setting(
        "ScaleActionsInitiated",
        "Scale Actions Initiated",
        Aggregation::Total,
        &["ScaleDirection"],
    ),
];

const fn of_setting(
    name: &'static str,
    display_name: &'static str,
    primary: Aggregation,
    dimensions: &'static [&'static str],
) -> Definition {
    let is_counter = matches!(primary, Aggregation::Total);
    Definition { name, display_name, unit: Unit::Count, primary, dimensions, is_counter }
}

/// A resource that has metrics.
struct Measured {
    id: ResourceId,
    /// The namespace under which they are kept.
    target: ResourceId,
    location: Option<String>,
    definitions: &'static [Definition],
}

impl Measured {
    async fn find(call: &Call<'_>, id: &ResourceId) -> Result<Self> {
        let resource = call.control.get(id).await?;
        let (target, definitions) = match (Kind::of(id)?, resource.target()) {
            (Kind::Namespace, _) => (resource.id.clone(), metrics::ALL),
            (Kind::Setting, Some(target)) => (target, OF_SETTING),
            (kind, _) => {
                return Err(Error::bad_request(format!(
                    "a {} has no metrics of its own",
                    kind.noun()
                )));
            }
        };
        let location = resource.body["location"]
            .as_str()
            .map(|location| location.replace(' ', "").to_lowercase());
        Ok(Self { id: resource.id, target, location, definitions })
    }

    fn definition(&self, name: &str) -> Result<&'static Definition> {
        self.definitions
            .iter()
            .find(|known| known.name.eq_ignore_ascii_case(name.trim()))
            .ok_or_else(|| {
                let known: Vec<_> = self.definitions.iter().map(|known| known.name).collect();
                Error::bad_request(format!(
                    "there is no metric `{name}`; the valid ones are {}",
                    known.join(", ")
                ))
            })
    }
}

pub(super) async fn definitions(call: &Call<'_>, id: &ResourceId) -> Result<Value> {
    let Measured { id, definitions, .. } = Measured::find(call, id).await?;
    let describe = |metric: &Definition| {
        let dimensions: Vec<_> =
            metric.dimensions.iter().map(|name| Localized::new(name, name)).collect();
        json!({
            "id": format!("{id}/providers/Microsoft.Insights/metricDefinitions/{}", metric.name),
            "resourceId": id,
            "namespace": id.resource_type(),
            "name": Localized::new(metric.name, metric.display_name),
            "unit": metric.unit,
            "isDimensionRequired": false,
            "dimensions": dimensions,
            "primaryAggregationType": metric.primary,
            "supportedAggregationTypes": AGGREGATIONS,
            "metricAvailabilities": GRAINS.map(|grain| json!({"timeGrain": grain, "retention": "P35D"})),
        })
    };
    Ok(call.page(definitions.iter().map(describe).collect(), None))
}

pub(super) async fn values(call: &Call<'_>, id: &ResourceId) -> Result<Response> {
    let measured = Measured::find(call, id).await?;
    let grid = Grid::of(&call.address)?;
    let names = call
        .address
        .parameter("metricnames")
        .unwrap_or_else(|| measured.definitions[0].name.to_owned());
    if names.split(',').count() > MAX_NAMES {
        return Err(Error::bad_request(format!(
            "at most {MAX_NAMES} metrics can be asked for at once"
        )));
    }
    let aggregations =
        call.address.parameter("aggregation").map(|names| aggregations(&names)).transpose()?;

    let (mut value, mut points) = (Vec::new(), 0);
    for name in names.split(',') {
        let metric = measured.definition(name)?;
        let wanted = aggregations.as_deref().unwrap_or(std::slice::from_ref(&metric.primary));
        // Only the first dimension is ever told apart here, and a namespace has a single replica.
        let dimension =
            metric.dimensions.first().copied().filter(|&dimension| dimension != "Replica");
        let series = series(call, &measured.target, metric, dimension, grid).await?;
        points += series.len() * grid.len();
        if points > MAX_POINTS {
            return Err(Error::bad_request(format!(
                "the reply would pass {MAX_POINTS} points; ask for a longer interval"
            )));
        }
        let lay_out = |Series { entity, points }| TimeSeries {
            metadatavalues: Vec::from_iter(dimension.zip(entity).map(|(dimension, value)| {
                MetadataValue { name: Localized::new(&dimension.to_lowercase(), dimension), value }
            })),
            data: data(grid, &points, wanted),
        };
        value.push(MetricValues::new(
            &measured.id,
            metric,
            series.into_iter().map(lay_out).collect(),
        ));
    }
    let reply = Reply {
        timespan: grid.timespan(),
        interval: Some(duration::format(grid.interval)),
        namespace: Some(measured.id.resource_type()),
        resourceregion: measured.location,
        value,
    };
    Ok(Json(reply).into_response())
}

/// One series for the whole resource or, given a filter, one for each value that it lets through.
async fn series(
    call: &Call<'_>,
    target: &ResourceId,
    metric: &Definition,
    dimension: Option<&str>,
    grid: Grid,
) -> Result<Vec<Series>> {
    let filter = Filter::of(&call.address, metric.dimensions)?;
    let split = dimension.filter(|_| !filter.is_empty());
    let query = MetricQuery {
        name: metric.name,
        from: grid.start,
        to: grid.end,
        interval: grid.interval,
        split: split.is_some(),
    };
    let mut series = call.control.metrics(target, query).await?;
    series.retain(|each| !each.points.is_empty());
    if let Some(dimension) = split {
        series.retain(|each| {
            each.entity.as_ref().is_some_and(|entity| filter.admits(dimension, entity))
        });
        series.truncate(call.address.parsed("top")?.unwrap_or(10));
    }
    Ok(series)
}

fn aggregations(names: &str) -> Result<Vec<Aggregation>> {
    let named = |name: &str| {
        let found =
            Aggregation::from_name(name.trim()).filter(|found| AGGREGATIONS.contains(found));
        found.ok_or_else(|| {
            Error::bad_request(format!(
                "`{name}` is none of Average, Minimum, Maximum, Total and Count"
            ))
        })
    };
    names.split(',').map(named).collect()
}

/// A point for every interval. One in which nothing was measured has only its time, as on Azure.
fn data(grid: Grid, points: &[Point], wanted: &[Aggregation]) -> Vec<DataPoint> {
    let mut points = points.iter().peekable();
    let at = |time_stamp: Timestamp| {
        let point = points
            .next_if(|point| point.second <= time_stamp.as_second())
            .filter(|point| point.count > 0);
        let value = |aggregation, of: fn(&Point) -> f64| {
            point.filter(|_| wanted.contains(&aggregation)).map(of)
        };
        DataPoint {
            time_stamp,
            average: value(Aggregation::Average, |point| point.sum / f64::from(point.count)),
            minimum: value(Aggregation::Minimum, |point| point.min),
            maximum: value(Aggregation::Maximum, |point| point.max),
            total: value(Aggregation::Total, |point| point.sum),
            count: value(Aggregation::Count, |point| point.count.into()),
        }
    };
    grid.times().map(at).collect()
}

/// The forecast of a setting's target, as Azure gives it: the total CPU, at 100 for each busy unit.
pub(super) async fn predictive(call: &Call<'_>, setting: &ResourceId) -> Result<Value> {
    let Measured { target, .. } = Measured::find(call, setting).await?;
    let grid = Grid::ahead(&call.address)?;
    let forecast = call.control.forecast(&target).await?;
    let at = |time: Timestamp| {
        // The last point only says where the forecast ends.
        let step = forecast
            .windows(2)
            .find(|step| time < step[1].time && step[0].time < time + grid.interval)?;
        Some(json!({"timeStamp": time, "value": step[0].expected * 100.0}))
    };
    Ok(json!({
        "timespan": grid.timespan(),
        "interval": duration::format(grid.interval),
        "metricName": call.address.parameter("metricName").unwrap_or_else(|| autobus_engine::CPU.to_owned()),
        "targetResourceId": target,
        "data": grid.times().filter_map(at).collect::<Vec<_>>(),
    }))
}
