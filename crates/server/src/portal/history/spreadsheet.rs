//! Run history as CSV.

use autobus_control::{Event, Happening, HistoryQuery};
use autobus_engine::words::profile_label;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;

use crate::portal::namespace::Namespace;
use crate::portal::{App, Error, Result};

const HEADINGS: [&str; 9] =
    ["time", "kind", "from", "to", "condition", "reason", "evidence", "notifications", "by"];

pub(super) async fn download(
    State(shared): App,
    namespace: Namespace,
) -> Result<impl IntoResponse> {
    let events = shared.control.history(namespace.id(), HistoryQuery::default()).await?;
    let csv =
        write(&events).map_err(|error| Error::new(StatusCode::INTERNAL_SERVER_ERROR, error))?;
    Ok(([(header::CONTENT_TYPE, "text/csv; charset=utf-8")], csv))
}

fn write(events: &[Event]) -> csv::Result<Vec<u8>> {
    // Excel reads UTF-8 only after a byte order mark. Quoting every text keeps one whose
    // separator is the semicolon from starting a cell in the middle of a name.
    let marked = Vec::from("\u{feff}");
    let mut csv =
        csv::WriterBuilder::new().quote_style(csv::QuoteStyle::NonNumeric).from_writer(marked);
    csv.write_record(HEADINGS)?;
    for event in events {
        csv.write_record(row(event).map(as_text))?;
    }
    Ok(csv.into_inner().map_err(csv::IntoInnerError::into_error)?)
}

fn row(Event { time, what, deliveries, by, .. }: &Event) -> [String; 9] {
    let record = what.decision();
    let sizes = match what {
        Happening::Changed(change) | Happening::Started(change) => Some([change.from, change.to]),
        _ => record.map(|record| [record.decision.from, record.decision.to]),
    };
    let [from, to] = sizes.map(|sizes| sizes.map(|units| units.to_string())).unwrap_or_default();
    [
        format!("{time:.0}"),
        what.kind().to_owned(),
        from,
        to,
        record
            .and_then(|it| it.profile.as_deref())
            .map(profile_label)
            .unwrap_or_default()
            .to_owned(),
        what.reason(),
        record.map(|record| record.reasons()[1..].join(" ")).unwrap_or_default(),
        deliveries.iter().map(super::outcome).collect::<Vec<_>>().join(" "),
        by.as_ref().map(ToString::to_string).unwrap_or_default(),
    ]
}

/// A cell that no spreadsheet takes for a formula.
fn as_text(cell: String) -> String {
    if cell.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{cell}") } else { cell }
}
