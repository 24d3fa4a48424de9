//! One assumption, and what was found.

use serde::Serialize;

use crate::failure::Failure;
use crate::transcript::Redactor;

/// One assumption, and what was found.
#[derive(Clone, Debug, Serialize)]
pub struct Check {
    /// A stable name, such as `metric-lag`.
    pub name: &'static str,
    /// Whether Azure is as autobus assumes.
    pub holds: bool,
    /// What was found, in a sentence or two.
    pub found: String,
    /// The same for the transcript, if `found` may hold the user's names.
    #[serde(skip)]
    public: Public,
}

#[derive(Clone, Debug)]
enum Public {
    /// `found` has only our own words and numbers.
    AsFound,
    /// It has names, or Azure's words.
    Redact,
    Instead(String),
}

impl Check {
    pub(super) fn new(name: &'static str, holds: bool, found: impl Into<String>) -> Self {
        Self { name, holds, found: found.into(), public: Public::AsFound }
    }

    pub(super) fn failed(name: &'static str, failure: &Failure) -> Self {
        Self::new(name, false, failure.for_command()).with_names()
    }

    /// Marks it as one whose text has names, each within quotes.
    pub(super) fn with_names(self) -> Self {
        Self { public: Public::Redact, ..self }
    }

    pub(super) fn in_public(self, text: String) -> Self {
        Self { public: Public::Instead(text), ..self }
    }

    pub(super) fn redacted(&self, redactor: &Redactor) -> Self {
        let found = match &self.public {
            Public::AsFound => self.found.clone(),
            Public::Redact => redactor.sentence(&self.found),
            Public::Instead(text) => text.clone(),
        };
        Self::new(self.name, self.holds, found)
    }
}
