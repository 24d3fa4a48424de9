//! Time zones, by the Windows ids that Azure uses or by IANA names.

use std::fmt;
use std::str::FromStr;
use std::sync::LazyLock;

use icu_time::provider::Baked;
use icu_time::zone::iana::IanaParserExtended;
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::{AmbiguousOffset, TimeZone, TimeZoneDatabase};
use serde::{Deserialize, Serialize};

/// Names that Azure's specification or command line offers and Unicode CLDR does not map.
const UNMAPPED: [(&str, &str); 3] = [
    ("Coordinated Universal Time", "Etc/UTC"),
    ("Kamchatka Standard Time", "Asia/Kamchatka"),
    ("Mid-Atlantic Standard Time", "Etc/GMT+2"),
];

/// Every Windows id with the IANA name of its main region (CLDR's territory `001`).
static WINDOWS_IDS: LazyLock<Vec<(String, &'static str)>> = LazyLock::new(|| {
    let table = Baked::SINGLETON_TIMEZONE_IDENTIFIERS_WINDOWS_V1;
    let regions: Vec<_> = IanaParserExtended::new().iter().collect();
    let mapped = table.map.iter().filter_map(|(key, index)| {
        let id = key.strip_suffix("/001")?;
        let zone = table.bcp47_ids.get(index)?;
        let region = regions.iter().find(|region| region.time_zone == zone)?;
        Some((id.to_owned(), region.canonical))
    });
    mapped.chain(UNMAPPED.map(|(id, iana)| (id.to_owned(), iana))).collect()
});

/// A region with its daylight-saving rules, and the name that it was given by.
#[derive(Clone, Debug, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Zone {
    name: String,
    rules: TimeZone,
}

/// A name that is neither a Windows id nor an IANA name.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("unknown time zone `{name}`; the nearest known name is `{nearest}`")]
pub struct UnknownZone {
    /// The name as it was written.
    pub name: String,
    /// The known name that is most like it.
    pub nearest: String,
}

impl Zone {
    /// Coordinated Universal Time.
    pub fn utc() -> Self {
        Self { name: "UTC".to_owned(), rules: TimeZone::UTC }
    }

    /// Finds a zone by its Windows id or IANA name, in any letter case.
    ///
    /// The rules come from the database built into the program, so that a schedule means the same
    /// on every machine.
    pub fn named(name: &str) -> Result<Self, UnknownZone> {
        let name = name.trim();
        let windows = WINDOWS_IDS.iter().find(|(id, _)| id.eq_ignore_ascii_case(name));
        let found = TimeZoneDatabase::bundled().get(windows.map_or(name, |(_, iana)| iana));
        let Some(rules) = found.ok().filter(|rules| !rules.is_unknown()) else {
            return Err(UnknownZone { name: name.to_owned(), nearest: nearest(name) });
        };
        let spelling = windows.map(|(id, _)| id.as_str()).or(rules.iana_name()).unwrap_or(name);
        Ok(Self { name: spelling.to_owned(), rules })
    }

    /// Every Windows id, which are the names that Azure accepts.
    pub fn windows_ids() -> impl Iterator<Item = &'static str> {
        WINDOWS_IDS.iter().map(|(id, _)| id.as_str())
    }

    /// The Windows id for this zone: its own name, or that of the id with the same clocks.
    pub fn windows_id(&self) -> Option<&'static str> {
        let by_name = WINDOWS_IDS
            .iter()
            .find(|(id, iana)| *id == self.name || *iana == self.name)
            .map(|(id, _)| id.as_str());
        by_name.or_else(|| {
            let table = Baked::SINGLETON_TIMEZONE_IDENTIFIERS_WINDOWS_V1;
            let zone = IanaParserExtended::new().parse(&self.name).time_zone;
            let (key, _) =
                table.map.iter().find(|&(_, at)| table.bcp47_ids.get(at) == Some(zone))?;
            let (id, _territory) = key.rsplit_once('/')?;
            Self::windows_ids().find(|known| *known == id)
        })
    }

    /// Whether the name is a Windows id. Azure accepts no other.
    pub fn is_windows_id(&self) -> bool {
        Self::windows_ids().any(|id| id == self.name)
    }

    /// The name, in its proper letter case.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The zone's rules.
    pub fn rules(&self) -> &TimeZone {
        &self.rules
    }

    /// What the zone's clocks show at an instant.
    pub fn local(&self, time: Timestamp) -> DateTime {
        self.rules.to_datetime(time)
    }

    /// The first instant at which the zone's clocks show `local` or later.
    ///
    /// Azure does not document daylight saving. Here a time in the skipped hour happens when the
    /// gap ends, and one in the repeated hour happens the first time.
    pub fn instant(&self, local: DateTime) -> Timestamp {
        let ambiguous = self.rules.to_ambiguous_timestamp(local);
        let skipped = matches!(ambiguous.offset(), AmbiguousOffset::Gap { .. });
        match ambiguous.earlier() {
            Ok(before) if skipped => {
                self.rules.following(before).next().map_or(before, |change| change.timestamp())
            }
            Ok(time) => time,
            Err(_) if local.year() < 0 => Timestamp::MIN,
            Err(_) => Timestamp::MAX,
        }
    }
}

/// The known name most like `name`: an IANA name if it looks like one, or else a Windows id.
fn nearest(name: &str) -> String {
    // Nearly every Windows id ends alike, which would drown the part that tells them apart.
    let stem = |text: &str| {
        let short: String = text.chars().take(64).collect();
        short.to_lowercase().replace("standard", "").replace("time", "").trim().to_owned()
    };
    let known: Vec<String> = if name.contains('/') {
        TimeZoneDatabase::bundled().available().map(|name| name.as_str().to_owned()).collect()
    } else {
        Zone::windows_ids().map(str::to_owned).collect()
    };
    let wanted = stem(name);
    known
        .into_iter()
        .map(|candidate| (strsim::jaro_winkler(&wanted, &stem(&candidate)), candidate))
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map_or_else(|| "UTC".to_owned(), |(_, candidate)| candidate)
}

impl PartialEq for Zone {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl fmt::Display for Zone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

impl FromStr for Zone {
    type Err = UnknownZone;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        Self::named(name)
    }
}

impl TryFrom<String> for Zone {
    type Error = UnknownZone;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        Self::named(&name)
    }
}

impl From<Zone> for String {
    fn from(zone: Zone) -> Self {
        zone.name
    }
}

#[cfg(test)]
mod tests {
    use jiff::civil::date;

    use super::*;

    #[test]
    fn every_windows_id_has_rules() {
        assert!(Zone::windows_ids().count() > 130);
        for id in Zone::windows_ids() {
            assert_eq!(Zone::named(&id.to_uppercase()).unwrap().name(), id);
        }
    }

    #[test]
    fn iana_names_are_known_and_have_a_windows_id() {
        let zone = Zone::named("europe/amsterdam").unwrap();
        assert!(!zone.is_windows_id());
        assert_eq!(zone.windows_id(), Some("W. Europe Standard Time"));
    }

    #[test]
    fn an_unknown_name_gets_the_nearest() {
        let nearest = |name| Zone::named(name).unwrap_err().nearest;
        assert_eq!(nearest("Central Europe Time"), "Central Europe Standard Time");
        assert_eq!(nearest("Europe/Berln"), "Europe/Berlin");
    }

    #[test]
    fn skipped_times_happen_when_the_gap_ends_and_repeated_ones_the_first_time() {
        let zone = Zone::named("Eastern Standard Time").unwrap();
        let instant = |local| zone.instant(local).to_string();
        assert_eq!(instant(date(2026, 3, 8).at(2, 30, 0, 0)), "2026-03-08T07:00:00Z");
        assert_eq!(instant(date(2026, 11, 1).at(1, 30, 0, 0)), "2026-11-01T05:30:00Z");
    }
}
