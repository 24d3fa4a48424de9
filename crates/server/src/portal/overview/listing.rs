//! Which namespaces the first page shows, and in what order.

use std::cmp::{Ordering, Reverse};
use std::collections::BTreeMap;

use autobus_control::{Overview, TroubleKind};
use serde::Deserialize;

pub(super) const PAGE_SIZE: usize = 50;
/// The value of [`Listing::trouble`] that stands for every kind.
pub(super) const ANY_TROUBLE: &str = "any";

/// The page's query.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Listing {
    /// Only those with this in their name.
    pub(super) name: String,
    /// Only those with the kind of trouble that has this name.
    pub(super) trouble: String,
    pub(super) sort: Sort,
    /// Counted from 1.
    pub(super) page: usize,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Sort {
    #[default]
    Trouble,
    Name,
    Cpu,
    Units,
    Cost,
}

/// What a [`Listing`] makes of all namespaces.
pub(super) struct Page<'a> {
    pub(super) shown: Vec<&'a Overview>,
    /// Its number, which is the last if a later one was asked for.
    pub(super) number: usize,
    /// How many there are on all pages.
    pub(super) found: usize,
    /// How many match the name, and how many of those have any trouble, and each kind.
    pub(super) named: usize,
    pub(super) troubled: usize,
    pub(super) kinds: BTreeMap<TroubleKind, usize>,
}

impl Sort {
    /// Each with its name in a query, and its label.
    pub(super) const ALL: [(Self, &str, &str); 5] = [
        (Self::Trouble, "trouble", "Trouble first"),
        (Self::Name, "name", "Name"),
        (Self::Cpu, "cpu", "CPU"),
        (Self::Units, "units", "Units"),
        (Self::Cost, "cost", "Cost"),
    ];

    /// The most pressing, or the highest, comes first.
    fn compare(self, a: &Overview, b: &Overview) -> Ordering {
        let worst = |it: &Overview| it.troubles.first().map(|trouble| Reverse(trouble.kind));
        match self {
            Self::Trouble => worst(b).cmp(&worst(a)),
            Self::Name => Ordering::Equal,
            Self::Cpu => b.cpu.unwrap_or(-1.0).total_cmp(&a.cpu.unwrap_or(-1.0)),
            Self::Units => b.units.cmp(&a.units),
            Self::Cost => b.cost.total_cmp(&a.cost),
        }
    }
}

impl Listing {
    /// `all` is in the order of the names, which equals keep.
    pub(super) fn select<'a>(&self, all: &'a [Overview]) -> Page<'a> {
        let wanted = self.name.trim().to_lowercase();
        let is_named =
            |it: &&Overview| wanted.is_empty() || it.id.name().to_lowercase().contains(&wanted);
        let mut found: Vec<_> = all.iter().filter(is_named).collect();
        let (named, mut troubled, mut kinds) = (found.len(), 0, BTreeMap::new());
        for each in found.iter().filter(|each| !each.troubles.is_empty()) {
            troubled += 1;
            for same in each.troubles.chunk_by(|a, b| a.kind == b.kind) {
                *kinds.entry(same[0].kind).or_default() += 1;
            }
        }
        found.retain(|each| match self.trouble.as_str() {
            "" => true,
            ANY_TROUBLE => !each.troubles.is_empty(),
            kind => each.troubles.iter().any(|trouble| trouble.kind.name() == kind),
        });
        found.sort_by(|a, b| self.sort.compare(a, b));

        let number = self.page.min(found.len().div_ceil(PAGE_SIZE)).max(1);
        let shown = found.iter().skip((number - 1) * PAGE_SIZE).take(PAGE_SIZE).copied().collect();
        Page { shown, number, found: found.len(), named, troubled, kinds }
    }

    pub(super) fn sort_name(&self) -> &'static str {
        Sort::ALL.iter().find(|it| it.0 == self.sort).map_or("", |it| it.1)
    }

    pub(super) fn url(&self) -> String {
        let mut query = url::form_urlencoded::Serializer::new(String::new());
        let page = if self.page > 1 { self.page.to_string() } else { String::new() };
        let sort = if self.sort == Sort::default() { "" } else { self.sort_name() };
        let pairs =
            [("name", &*self.name), ("trouble", &self.trouble), ("sort", sort), ("page", &page)];
        query.extend_pairs(pairs.into_iter().filter(|(_, value)| !value.is_empty()));
        format!("/?{}", query.finish())
    }
}
