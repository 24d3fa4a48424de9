//! The rules by which a subscription selects messages, as they were written.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// Selects messages for a subscription, and may change the copy that it gets.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RuleConfig {
    /// Its name within its subscription.
    pub name: String,
    /// Which messages it selects.
    pub filter: Filter,
    /// `SET` and `REMOVE` statements. A rule that has them gives a copy of its own.
    pub action: Option<Sql>,
}

impl Default for RuleConfig {
    /// The rule that Azure gives a new subscription.
    fn default() -> Self {
        Self { name: "$Default".into(), filter: Filter::True, action: None }
    }
}

/// A condition on a message's properties.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Filter {
    /// Every message.
    True,
    /// No message.
    False,
    /// The messages for which an expression is true.
    Sql(Sql),
    /// The messages that have all of some values.
    Correlation(Box<CorrelationFilter>),
}

/// A filter or an action in Service Bus's SQL.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sql {
    /// Its text.
    pub expression: String,
    /// The values of the parameters in it, by names that begin with `@`.
    pub parameters: BTreeMap<String, Scalar>,
}

impl From<&str> for Sql {
    fn from(expression: &str) -> Self {
        Self { expression: expression.into(), parameters: BTreeMap::new() }
    }
}

/// Values that a message must have. One that is `None` may be anything.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CorrelationFilter {
    /// AMQP's `correlation-id`.
    pub correlation_id: Option<String>,
    /// AMQP's `message-id`.
    pub message_id: Option<String>,
    /// AMQP's `to`.
    pub to: Option<String>,
    /// AMQP's `reply-to`.
    pub reply_to: Option<String>,
    /// AMQP's `subject`.
    pub label: Option<String>,
    /// AMQP's `group-id`.
    pub session_id: Option<String>,
    /// AMQP's `reply-to-group-id`.
    pub reply_to_session_id: Option<String>,
    /// AMQP's `content-type`.
    pub content_type: Option<String>,
    /// Application properties.
    pub properties: BTreeMap<String, Scalar>,
}

/// A value in a rule.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Scalar {
    /// True or false.
    Bool(bool),
    /// A whole number of any width.
    Integer(i64),
    /// A finite number.
    Float(f64),
    /// A string.
    Text(String),
    /// Milliseconds since the Unix epoch.
    Timestamp(i64),
    /// A .NET `TimeSpan`, in milliseconds.
    Duration(i64),
}
