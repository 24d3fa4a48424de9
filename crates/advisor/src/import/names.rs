//! Refuses a file in which what a setting needs goes by a name that means nothing here.

use autobus_arm::words::list;

use super::columns::Quantity;
use super::recording::Track;
use super::row::excerpt;
use super::{Error, Options};

const MAX_LISTED: usize = 5;

/// A name means something if it is a namespace's metric, or one that a rule reads. One that does not
/// is harmless beside others, unless it may be the CPU that the setting needs.
pub(super) fn check(tracks: &[Track], options: &Options) -> Result<(), Error> {
    let has_numbers = |track: &&Track| !track.is_text && !track.samples.is_empty();
    let metrics = tracks.iter().filter(has_numbers).filter(|it| it.quantity != Quantity::Units);
    let mut rules = options.setting.iter().flat_map(|setting| setting.rules());
    let needs_load = rules.any(|rule| rule.trigger.metric.is_cpu());
    let mut unknown = Vec::new();
    for track in metrics {
        let is_load = matches!(track.quantity, Quantity::Cpu | Quantity::Demand);
        if !track.quantity.is_known() && !track.is_read {
            let name = format!("`{}`", excerpt(track.quantity.name()));
            if unknown.len() < MAX_LISTED && !unknown.contains(&name) {
                unknown.push(name);
            }
        } else if is_load || !needs_load {
            return Ok(());
        }
    }
    if unknown.is_empty() { Ok(()) } else { Err(Error::UnknownNames(list(unknown, "or"))) }
}
