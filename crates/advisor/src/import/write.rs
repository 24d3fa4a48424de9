//! Saves a history as the plain CSV that the importer reads.

use std::io;

use autobus_engine::CPU;

use crate::History;

/// Writes a row for every minute. Where the units are known, the load is written as the CPU that was
/// measured on them, so that reading the file finds the saturated minutes again.
pub fn write_csv(history: &History, to: impl io::Write) -> io::Result<()> {
    let units = |minute: usize| history.units.get(minute).copied().flatten();
    let as_cpu = (0..history.minutes()).all(|minute| {
        history.demand[minute].is_none() || units(minute).is_some_and(|units| units.0 > 0)
    });
    let kinds = [(&history.series, ""), (&history.minima, " (Min)"), (&history.maxima, " (Max)")];
    let columns = || kinds.iter().flat_map(|&(all, suffix)| all.iter().map(move |it| (it, suffix)));
    // A spreadsheet would run a name that starts like a formula.
    let labels = columns().map(|(series, suffix)| {
        series.label().trim_start_matches(['=', '+', '-', '@', '\t', '\r']).to_owned() + suffix
    });

    let mut csv = csv::Writer::from_writer(to);
    csv.write_record(
        ["timestamp", if as_cpu { CPU } else { "demand" }, "units"]
            .map(str::to_owned)
            .into_iter()
            .chain(labels),
    )?;
    for (minute, &demand) in history.demand.iter().enumerate() {
        let units = units(minute).map(f64::from);
        let load = if as_cpu {
            demand.zip(units).map(|(demand, units)| 100.0 * demand / units)
        } else {
            demand
        };
        let others = columns().map(|(series, _)| series.values.get(minute).copied().flatten());
        let values = [load, units].into_iter().chain(others).map(cell);
        csv.write_record(std::iter::once(history.time(minute).to_string()).chain(values))?;
    }
    csv.flush()
}

/// A value to nine decimals. It never has just three, which could be read as thousands.
fn cell(value: Option<f64>) -> String {
    let Some(value) = value else { return String::new() };
    let text = ((value * 1e9).round() / 1e9).to_string();
    let has_three_decimals = text.split_once('.').is_some_and(|(_, decimals)| decimals.len() == 3);
    if has_three_decimals { text + "0" } else { text }
}
