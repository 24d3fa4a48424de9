//! The part of OData's `$filter` that ARM takes: comparisons joined by `and`, or by `or` on one field.

use crate::api::error::{Error, Result};
use crate::api::request::Address;

/// A request's `$filter`.
#[derive(Debug, Default)]
pub(super) struct Filter(Vec<Comparison>);

#[derive(Debug)]
struct Comparison {
    field: String,
    operator: String,
    value: String,
}

impl Filter {
    /// Reads the filter, which may name only `fields`.
    pub(super) fn of(address: &Address, fields: &[&str]) -> Result<Self> {
        let text = address.parameter("$filter").unwrap_or_default();
        Self::parse(&text, fields)
            .map_err(|problem| Error::bad_request(format!("the $filter `{text}` {problem}")))
    }

    fn parse(text: &str, fields: &[&str]) -> Result<Self, String> {
        // Every other piece lies between quotes. `az` leaves times unquoted.
        let words: Vec<_> = (text.split('\'').enumerate())
            .flat_map(|(index, piece)| match index % 2 {
                0 => piece.split([' ', '(', ')']).filter(|word| !word.is_empty()).collect(),
                _ => vec![piece],
            })
            .collect();
        let mut comparisons: Vec<Comparison> = Vec::new();
        let mut joint = "and".to_owned();
        for words in words.chunks(4) {
            let [field, operator, value, next @ ..] = words else {
                return Err("is not a list of comparisons such as `name eq 'orders'`".to_owned());
            };
            let Some(field) = fields.iter().find(|known| known.eq_ignore_ascii_case(field)) else {
                let known =
                    if fields.is_empty() { "nothing".to_owned() } else { fields.join(", ") };
                return Err(format!("names `{field}`, and can name only {known}"));
            };
            let operator = operator.to_lowercase();
            if !["eq", "ne", "ge", "le"].contains(&operator.as_str()) {
                return Err(format!("has `{operator}`, and can have only eq, ne, ge and le"));
            }
            let same_field = comparisons.last().is_some_and(|last| last.field == *field);
            if joint != "and" && !(joint == "or" && same_field) {
                return Err(
                    "can join comparisons only by `and`, or by `or` on one field".to_owned()
                );
            }
            comparisons.push(Comparison {
                field: (*field).to_owned(),
                operator,
                value: (*value).to_owned(),
            });
            joint = next.first().unwrap_or(&"").to_lowercase();
        }
        Ok(Self(comparisons))
    }

    /// What `field` is compared with by `operator`.
    pub(super) fn values<'a>(
        &'a self,
        field: &'a str,
        operator: &'a str,
    ) -> impl Iterator<Item = &'a str> {
        let matching =
            self.0.iter().filter(move |each| each.field == field && each.operator == operator);
        matching.map(|each| each.value.as_str())
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether `field` may have this value. Case does not matter, and `*` stands for any value.
    pub(super) fn admits(&self, field: &str, value: &str) -> bool {
        let matches = |wanted: &str| wanted == "*" || wanted.eq_ignore_ascii_case(value);
        let mut wanted = self.values(field, "eq").peekable();
        (wanted.peek().is_none() || wanted.any(matches)) && !self.values(field, "ne").any(matches)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_may_be_bare_and_values_may_hold_spaces() {
        let text = "eventTimestamp ge 2027-01-02T10:58:15.775428 and NAME eq 'a and b'";
        let filter = Filter::parse(text, &["eventTimestamp", "name"]).unwrap();
        assert_eq!(
            filter.values("eventTimestamp", "ge").next(),
            Some("2027-01-02T10:58:15.775428")
        );
        assert!(filter.admits("name", "A and B") && !filter.admits("name", "a"));
    }

    #[test]
    fn or_offers_alternatives_for_one_field() {
        let filter = Filter::parse("(a eq 'x' or a eq 'y') and b ne 'x'", &["a", "b"]).unwrap();
        assert!(filter.admits("a", "y") && !filter.admits("a", "z"));
        assert!(filter.admits("b", "y") && !filter.admits("b", "x"));
    }

    #[test]
    fn what_is_not_understood_is_refused_rather_than_ignored() {
        for text in ["a eq 'x' or b eq 'y'", "c eq 'x'", "a gt 1", "a eq", "substringof('x', a)"] {
            assert!(Filter::parse(text, &["a", "b"]).is_err(), "{text}");
        }
    }
}
