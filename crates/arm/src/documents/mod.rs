//! Resources that have been read once into types, and keep the JSON that they were read from.

mod namespace;
mod setting;

pub use self::namespace::NamespaceDocument;
pub use self::setting::SettingDocument;
