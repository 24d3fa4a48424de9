//! `autobus forecast`: the demand to expect of a namespace over the next day.

use autobus_engine::ForecastPoint;
use serde::{Deserialize, Serialize};

use super::history::local_time;
use crate::client::{Data, Method};
use crate::output::{self, Format, Status};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The namespace
    name: String,

    #[command(flatten)]
    data: Data,
}

#[derive(Serialize, Deserialize)]
struct Forecast {
    points: Vec<ForecastPoint>,
}

pub(crate) fn run(args: Args, format: Format) -> anyhow::Result<Status> {
    let forecast =
        args.data.connect()?.own(Method::GET, &["namespaces", &args.name, "forecast"]).send()?;
    format.print(&forecast, text)?;
    Ok(Status::Fine)
}

/// The busiest step of each hour, with a bar to show the shape of the day.
fn text(Forecast { points }: &Forecast) -> String {
    const BAR: f64 = 30.0;
    if points.is_empty() {
        return "There is too little history for a forecast yet.".to_owned();
    }
    let peak = points.iter().map(|point| point.expected).fold(f64::MIN_POSITIVE, f64::max);
    let hours = points.chunk_by(|a, b| a.time.as_second() / 3600 == b.time.as_second() / 3600);
    let rows = hours.filter_map(|hour| {
        let ForecastPoint { low, expected, high, .. } =
            hour.iter().max_by(|a, b| a.expected.total_cmp(&b.expected))?;
        let bar = "█".repeat((expected / peak * BAR).round() as usize);
        Some([
            local_time(hour[0].time),
            format!("{expected:.2}"),
            format!("{low:.2} to {high:.2}"),
            bar,
        ])
    });
    let table = output::table(["From", "Expected", "8 minutes in 10", ""], rows);
    format!("Demand in messaging units, at the busiest of each hour:\n\n{}", table.trim_fmt())
}
