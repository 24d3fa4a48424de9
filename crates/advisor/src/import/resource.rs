//! Decides which of the resources in a file is the namespace.

use std::collections::BTreeSet;

use autobus_arm::words::list;
use autobus_engine::words::resource_name;

use super::columns::Quantity;
use super::recording::{Recording, Track};
use super::{Error, Options};
use crate::Series;

/// Keeps the tracks of the namespace, of the autoscale setting that observed its units, and of the
/// other resources that rules read. Returns whether any was dropped.
pub(super) fn choose(recording: &mut Recording, options: &Options) -> Result<bool, Error> {
    let name = |resource: &str| resource_name(resource).to_lowercase();
    let names = |of_units: bool| -> BTreeSet<_> {
        let tracks = recording.tracks.iter();
        let tracks = tracks.filter(|track| (track.quantity == Quantity::Units) == of_units);
        tracks.filter_map(|track| track.resource.as_deref().map(name)).collect()
    };
    let (measured, sized) = (names(false), names(true));
    let rules = options.setting.iter().flat_map(|setting| setting.rules());
    let others: BTreeSet<_> =
        rules.filter_map(|rule| rule.trigger.metric.resource.as_deref().map(name)).collect();

    let target = options.target.as_deref().map(name);
    let candidates: Vec<_> = measured.difference(&others).collect();
    let own = match (options.resource.as_deref().map(name), &candidates[..]) {
        (Some(named), _) if measured.contains(&named) => Some(named),
        (None, _) if target.as_ref().is_some_and(|target| measured.contains(target)) => target,
        (None, [only]) => {
            recording.notes.extend(target.map(|target| {
                format!("the metrics are those of `{only}`, but the setting is for `{target}`")
            }));
            Some((*only).clone())
        }
        (_, []) => None,
        _ => return Err(Error::Resources(some_of(candidates))),
    };
    let observers: Vec<_> = sized.difference(&measured).collect();
    if observers.len() > 1 {
        return Err(Error::Observers(some_of(observers)));
    }

    let before = recording.tracks.len();
    recording.tracks.retain_mut(|track: &mut Track| {
        let Some(resource) = track.resource.as_deref().map(name) else { return true };
        if Some(&resource) == own.as_ref() || observers.contains(&&resource) {
            return true;
        }
        let is_kept = others.contains(&resource) && track.quantity != Quantity::Units;
        track.quantity = track.quantity.of_another_resource();
        track.dimensions.push((Series::RESOURCE.to_owned(), resource));
        is_kept
    });
    Ok(recording.tracks.len() < before)
}

fn some_of(names: Vec<&String>) -> String {
    let more = (names.len() > 8).then(|| "more".to_owned());
    list(names.into_iter().take(8).cloned().chain(more), "and")
}
