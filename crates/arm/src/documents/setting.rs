//! `Microsoft.Insights/autoscaleSettings`.

use serde_json::Value;

use crate::ResourceId;
use crate::autoscale::{self, Error, Parsed};

/// An autoscale setting that can be run, as a whole resource.
#[derive(Clone, Debug, PartialEq)]
pub struct SettingDocument {
    json: Value,
    parsed: Parsed,
}

impl SettingDocument {
    /// Reads a setting, or says what keeps it from running.
    pub fn read(json: Value) -> Result<Self, Error> {
        Ok(Self { parsed: autoscale::parse(&json)?, json })
    }

    /// What it says.
    pub fn parsed(&self) -> &Parsed {
        &self.parsed
    }

    /// What it says, without its JSON.
    pub fn into_parsed(self) -> Parsed {
        self.parsed
    }

    /// The resource that it scales.
    pub fn target(&self) -> Option<&ResourceId> {
        self.parsed.target.as_ref()
    }

    /// Whether it is switched on.
    pub fn is_enabled(&self) -> bool {
        self.parsed.setting.enabled
    }

    /// All of it, with the members that are not read here.
    pub fn json(&self) -> &Value {
        &self.json
    }
}
