//! `Microsoft.ServiceBus/namespaces`.

use autobus_engine::{Ladder, Units};
use serde_json::Value;

/// A Premium namespace, in Azure's own spelling.
#[derive(Clone, Debug, PartialEq)]
pub struct NamespaceDocument {
    json: Value,
    units: Units,
    partitions: u8,
    takes_keys: bool,
}

impl NamespaceDocument {
    /// Reads a namespace as a GET shows it. What is absent has Azure's default.
    pub fn read(json: Value) -> Self {
        let properties = &json["properties"];
        let partitions = properties["premiumMessagingPartitions"].as_u64().unwrap_or(1).clamp(1, 4);
        Self {
            units: Units(json["sku"]["capacity"].as_u64().unwrap_or(partitions) as u32),
            partitions: partitions as u8,
            takes_keys: properties["disableLocalAuth"] != true,
            json,
        }
    }

    /// Its messaging units, over all partitions.
    pub fn units(&self) -> Units {
        self.units
    }

    /// Changes its messaging units.
    pub fn set_units(&mut self, units: Units) {
        self.json["sku"]["capacity"] = units.0.into();
        self.units = units;
    }

    /// 1, 2 or 4.
    pub fn partitions(&self) -> u8 {
        self.partitions
    }

    /// The sizes that it can have.
    pub fn ladder(&self) -> Ladder {
        Ladder::ServiceBus { partitions: self.partitions }
    }

    /// Whether clients may sign in with shared access keys.
    pub fn takes_keys(&self) -> bool {
        self.takes_keys
    }

    /// All of it, with the members that are not read here.
    pub fn json(&self) -> &Value {
        &self.json
    }
}
