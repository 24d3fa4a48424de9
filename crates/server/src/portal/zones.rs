//! Time zones as people look for them: by a city, with the offset of its clocks.

use std::sync::LazyLock;

use autobus_engine::Zone;
use jiff::Timestamp;
use jiff::tz::TimeZoneDatabase;
use maud::{Markup, html};

/// The id of the element that [`list`] makes.
pub(super) const LIST: &str = "zones";

/// The areas of the IANA database whose names end in a place. The others hold old abbreviations.
const AREAS: [&str; 8] =
    ["Africa", "America", "Asia", "Atlantic", "Australia", "Europe", "Indian", "Pacific"];

/// The zones that Azure takes.
static ZONES: LazyLock<Vec<Zone>> =
    LazyLock::new(|| Zone::windows_ids().filter_map(|id| Zone::named(id).ok()).collect());

/// Each city, by name, with the zone of Azure's that has its clocks.
static CITIES: LazyLock<Vec<(String, &Zone)>> = LazyLock::new(|| {
    let place = |name: &str| {
        let (area, rest) = name.split_once('/')?;
        if !AREAS.contains(&area) {
            return None;
        }
        let id = Zone::named(name).ok()?.windows_id()?;
        let city = rest.rsplit('/').next()?.replace('_', " ");
        Some((city, ZONES.iter().find(|zone| zone.name() == id)?))
    };
    let database = TimeZoneDatabase::bundled();
    let names = database.available();
    let mut cities: Vec<_> = names.filter_map(|name| place(name.as_str())).collect();
    cities.sort_by(|a, b| a.0.cmp(&b.0));
    cities.dedup_by(|a, b| a.0 == b.0);
    cities
});

/// The name that Azure has for a city's zone, or for a zone with any of its names.
pub(super) fn find(text: &str) -> Option<&'static str> {
    match CITIES.iter().find(|(city, _)| city.eq_ignore_ascii_case(text.trim())) {
        Some((_, zone)) => Some(zone.name()),
        None => Zone::named(text).ok()?.windows_id(),
    }
}

/// What a time zone field suggests as one types.
pub(super) fn list(now: Timestamp) -> Markup {
    html! {
        datalist id=(LIST) {
            @for (city, zone) in CITIES.iter() { option value=(city) { (offset(zone, now)) ", " (zone) } }
            @for zone in ZONES.iter() { option value=(zone) { (offset(zone, now)) } }
        }
    }
}

/// A zone's offset and cities in a sentence, unless that would add nothing to its name.
pub(super) fn describe(name: &str, now: Timestamp) -> Option<String> {
    let zone = Zone::named(name).ok().filter(|zone| zone.name() != "UTC")?;
    let id = zone.windows_id();
    let cities: Vec<_> =
        CITIES.iter().filter(|(_, its)| Some(its.name()) == id).map(|(city, _)| &**city).collect();
    let places = if cities.is_empty() { String::new() } else { format!(": {}", cities.join(", ")) };
    Some(format!("{zone} is now {}{places}.", offset(&zone, now)))
}

/// `UTC+01:00`.
fn offset(zone: &Zone, now: Timestamp) -> String {
    let minutes = zone.rules().to_offset(now).seconds() / 60;
    let sign = if minutes < 0 { '-' } else { '+' };
    format!("UTC{sign}{:02}:{:02}", minutes.abs() / 60, minutes.abs() % 60)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_city_or_any_name_of_a_zone_gives_the_name_that_azure_takes() {
        for text in ["Rome", " rome", "Europe/Rome", "w. europe standard time"] {
            assert_eq!(find(text), Some("W. Europe Standard Time"), "{text}");
        }
        assert_eq!(find("New York"), Some("Eastern Standard Time"));
        assert_eq!((find("UTC"), find("Ro"), find("")), (Some("UTC"), None, None));
    }

    #[test]
    fn the_offset_is_that_of_the_season() {
        let told = |now: &str| describe("Romance Standard Time", now.parse().unwrap()).unwrap();
        assert!(told("2027-01-04T12:00Z").contains("UTC+01:00: Brussels, "));
        assert!(told("2027-07-04T12:00Z").contains("UTC+02:00"));
    }
}
