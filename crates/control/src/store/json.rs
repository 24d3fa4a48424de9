//! Values as the text of a column.

use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::Row;
use sqlx::any::AnyRow;

use super::error::{Result, StoreError};

pub(super) fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("stored types have only string keys")
}

pub(super) fn from_json<T: DeserializeOwned>(text: &str) -> Result<T> {
    serde_json::from_str(text).map_err(|error| StoreError::Corrupt(error.to_string()))
}

pub(super) fn json_column<T: DeserializeOwned>(row: &AnyRow, column: &str) -> Result<T> {
    from_json(&row.try_get::<String, _>(column)?)
}

pub(super) fn parse_id(text: &str) -> Result<autobus_arm::ResourceId> {
    text.parse().map_err(|_| StoreError::Corrupt(format!("`{text}` is no resource id")))
}
