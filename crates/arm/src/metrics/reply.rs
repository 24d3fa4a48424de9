//! The reply of "Metrics - List", which `az monitor metrics list` prints unchanged.

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize};

use super::Definition;

/// The values of some metrics of one resource.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reply {
    /// `start/end`.
    #[serde(default, deserialize_with = "or_default")]
    pub timespan: String,
    /// The time that one point covers, such as `PT1M`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub interval: Option<String>,
    /// The metrics' namespace, which is the resource's type.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// The resource's location.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resourceregion: Option<String>,
    /// One entry for each metric.
    pub value: Vec<MetricValues>,
}

/// The values of one metric.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct MetricValues {
    /// The resource's id, then `/providers/Microsoft.Insights/metrics/` and the metric's name.
    #[serde(default, deserialize_with = "or_default")]
    pub id: String,
    /// `Microsoft.Insights/metrics`.
    #[serde(rename = "type", default, deserialize_with = "or_default")]
    pub kind: String,
    /// The metric's name.
    pub name: Localized,
    /// The metric's unit.
    #[serde(default, deserialize_with = "or_default")]
    pub unit: String,
    /// `Success`, or why this one metric failed inside a reply that did not.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error_code: Option<String>,
    /// More on that failure.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error_message: Option<String>,
    /// One series for each combination of dimensions asked for; none if there is no data.
    #[serde(default, deserialize_with = "or_default")]
    pub timeseries: Vec<TimeSeries>,
}

impl MetricValues {
    /// A successful entry for a metric of `resource`.
    pub fn new(
        resource: &crate::ResourceId,
        metric: &Definition,
        timeseries: Vec<TimeSeries>,
    ) -> Self {
        Self {
            id: format!("{resource}/providers/Microsoft.Insights/metrics/{}", metric.name),
            kind: "Microsoft.Insights/metrics".to_owned(),
            name: Localized::new(metric.name, metric.display_name),
            unit: metric.unit.to_string(),
            error_code: Some("Success".to_owned()),
            error_message: None,
            timeseries,
        }
    }

    /// Why this metric has no values, if it failed.
    pub fn failure(&self) -> Option<&str> {
        let code =
            self.error_code.as_deref().filter(|code| !code.eq_ignore_ascii_case("Success"))?;
        Some(self.error_message.as_deref().unwrap_or(code))
    }
}

/// A name, and the name that people see.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Localized {
    /// The name.
    pub value: String,
    /// The name that people see.
    #[serde(default, deserialize_with = "or_default")]
    pub localized_value: String,
}

impl Localized {
    /// Pairs the two.
    pub fn new(value: &str, localized_value: &str) -> Self {
        Self { value: value.to_owned(), localized_value: localized_value.to_owned() }
    }
}

/// The points of a metric for one combination of dimensions.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TimeSeries {
    /// The dimensions that the metric was split by. Azure writes their names in lower case.
    #[serde(default, deserialize_with = "or_default")]
    pub metadatavalues: Vec<MetadataValue>,
    /// The points, oldest first.
    #[serde(default, deserialize_with = "or_default")]
    pub data: Vec<DataPoint>,
}

/// A dimension's value.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct MetadataValue {
    /// The dimension.
    pub name: Localized,
    /// Its value.
    #[serde(default, deserialize_with = "or_default")]
    pub value: String,
}

/// The aggregations asked for, over one interval. One with none is a gap, not a zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[expect(missing_docs, reason = "the aggregations are named as Azure names them")]
pub struct DataPoint {
    /// When the interval began.
    #[serde(alias = "timestamp", alias = "time_stamp")]
    pub time_stamp: Timestamp,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub average: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub minimum: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub maximum: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub total: Option<f64>,
    /// How many samples there were. With 0 the other values mean nothing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub count: Option<f64>,
}

/// `az` prints null for what the reply left out.
fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    from: D,
) -> Result<T, D::Error> {
    Option::deserialize(from).map(Option::unwrap_or_default)
}
