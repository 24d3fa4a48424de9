//! Azure Monitor metrics: which ones a namespace has, and the reply that carries their values.

mod catalogue;
mod reply;

pub use catalogue::{ALL, Definition, Unit, find};
pub use reply::{DataPoint, Localized, MetadataValue, MetricValues, Reply, TimeSeries};
