//! Refuses a file whose series all have names that mean nothing here.

use autobus_arm::words::list;

use super::Error;
use super::columns::Quantity;
use super::recording::Track;
use super::row::excerpt;

const MAX_LISTED: usize = 5;

/// A name means something if it is a namespace's metric, or one that a rule reads.
pub(super) fn check(tracks: &[Track]) -> Result<(), Error> {
    let has_numbers = |track: &&Track| !track.is_text && !track.samples.is_empty();
    let metrics = tracks.iter().filter(has_numbers).filter(|it| it.quantity != Quantity::Units);
    let mut unknown = Vec::new();
    for track in metrics {
        if track.quantity.is_known() || track.is_read {
            return Ok(());
        }
        let name = format!("`{}`", excerpt(track.quantity.name()));
        if unknown.len() < MAX_LISTED && !unknown.contains(&name) {
            unknown.push(name);
        }
    }
    if unknown.is_empty() { Ok(()) } else { Err(Error::UnknownNames(list(unknown, "or"))) }
}
