//! Queues, topics and subscriptions.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::RuleConfig;

/// A queue's properties.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct QueueConfig {
    /// What clients call it, in any letter case.
    pub name: String,
    /// What stored messages belong to. It changes when a queue is deleted and made again.
    pub id: String,
    /// How long a receiver holds a message or a session before it must renew the lock.
    pub lock_duration: Duration,
    /// Sends are refused once the queue and its dead letters hold this much.
    pub max_size_bytes: u64,
    /// The largest message, or batch, that may be sent.
    pub max_message_bytes: u64,
    /// A message is dead-lettered after this many failed deliveries.
    pub max_delivery_count: u32,
    /// Whether messages are sent and received by session. It must not change for one `id`.
    pub requires_session: bool,
    /// How long a message id is remembered, to drop repeats. `None` turns detection off.
    pub duplicate_window: Option<Duration>,
    /// The default and the ceiling for a message's time to live. `None` is for ever.
    pub time_to_live: Option<Duration>,
    /// Whether an expired message is dead-lettered rather than dropped.
    pub dead_letter_on_expiry: bool,
    /// After this long unused, the queue is closed and named in [`Report::idle`](crate::Report).
    pub auto_delete_on_idle: Option<Duration>,
    /// False when the queue's status disables sending.
    pub can_send: bool,
    /// False when the queue's status disables receiving.
    pub can_receive: bool,
    /// The queue or topic that its messages are passed on to. It then has no receivers.
    pub forward_to: Option<String>,
    /// The queue or topic that its dead letters are passed on to.
    pub forward_dead_letters_to: Option<String>,
}

impl QueueConfig {
    /// A queue with Azure's defaults, whose id is its name.
    pub fn new(name: impl Into<String>) -> Self {
        let name = name.into();
        Self {
            id: name.clone(),
            name,
            lock_duration: Duration::from_secs(60),
            max_size_bytes: 1 << 30,
            max_message_bytes: 1 << 20,
            max_delivery_count: 10,
            requires_session: false,
            duplicate_window: None,
            time_to_live: None,
            dead_letter_on_expiry: false,
            auto_delete_on_idle: None,
            can_send: true,
            can_receive: true,
            forward_to: None,
            forward_dead_letters_to: None,
        }
    }
}

/// A topic's properties, and its subscriptions. Those that a queue has too mean the same here.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TopicConfig {
    /// What clients call it, in any letter case. No queue may have the same name.
    pub name: String,
    /// What its scheduled messages belong to. It changes when a topic is deleted and made again.
    pub id: String,
    /// Sends are refused once the topic and its subscriptions hold this much together.
    pub max_size_bytes: u64,
    /// The largest message, or batch, that may be sent.
    pub max_message_bytes: u64,
    /// How long a message id is remembered, to drop repeats. `None` turns detection off.
    pub duplicate_window: Option<Duration>,
    /// The default and the ceiling for a message's time to live, in every subscription.
    pub time_to_live: Option<Duration>,
    /// It is idle after this long without use of itself or of any subscription.
    pub auto_delete_on_idle: Option<Duration>,
    /// False when the topic's status disables sending.
    pub can_send: bool,
    /// Each gets a copy of the messages that its rules select.
    pub subscriptions: Vec<SubscriptionConfig>,
}

impl TopicConfig {
    /// A topic with Azure's defaults and no subscriptions, whose id is its name.
    pub fn new(name: impl Into<String>) -> Self {
        let queue = QueueConfig::new(name);
        Self {
            name: queue.name,
            id: queue.id,
            max_size_bytes: queue.max_size_bytes,
            max_message_bytes: queue.max_message_bytes,
            duplicate_window: None,
            time_to_live: None,
            auto_delete_on_idle: None,
            can_send: true,
            subscriptions: Vec::new(),
        }
    }

    /// The queue in which its own messages wait until their scheduled time.
    pub(crate) fn own_queue(&self) -> QueueConfig {
        QueueConfig {
            id: self.id.clone(),
            max_size_bytes: self.max_size_bytes,
            max_message_bytes: self.max_message_bytes,
            duplicate_window: self.duplicate_window,
            time_to_live: self.time_to_live,
            auto_delete_on_idle: self.auto_delete_on_idle,
            can_send: self.can_send,
            ..QueueConfig::new(&self.name)
        }
    }

    /// The queue that one of its subscriptions is, named by its whole path.
    pub(crate) fn queue_of(&self, subscription: &SubscriptionConfig) -> QueueConfig {
        QueueConfig {
            name: format!("{}/Subscriptions/{}", self.name, subscription.name),
            id: subscription.id.clone(),
            lock_duration: subscription.lock_duration,
            max_size_bytes: self.max_size_bytes,
            max_message_bytes: self.max_message_bytes,
            max_delivery_count: subscription.max_delivery_count,
            requires_session: subscription.requires_session,
            duplicate_window: None,
            time_to_live: subscription.time_to_live,
            dead_letter_on_expiry: subscription.dead_letter_on_expiry,
            auto_delete_on_idle: subscription.auto_delete_on_idle,
            can_send: subscription.can_send,
            can_receive: subscription.can_receive,
            forward_to: subscription.forward_to.clone(),
            forward_dead_letters_to: subscription.forward_dead_letters_to.clone(),
        }
    }
}

/// A subscription's properties, and its rules. Those that a queue has too mean the same here.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SubscriptionConfig {
    /// Its name within its topic. Clients reach it as `TOPIC/Subscriptions/NAME`.
    pub name: String,
    /// What stored messages belong to. No other entity of the namespace may have the same.
    pub id: String,
    /// How long a receiver holds a message or a session before it must renew the lock.
    pub lock_duration: Duration,
    /// A message is dead-lettered after this many failed deliveries.
    pub max_delivery_count: u32,
    /// Whether messages are received by session. It must not change for one `id`.
    pub requires_session: bool,
    /// A further ceiling for a message's time to live.
    pub time_to_live: Option<Duration>,
    /// Whether an expired message is dead-lettered rather than dropped.
    pub dead_letter_on_expiry: bool,
    /// Whether a message on which a rule fails is dead-lettered rather than passed over.
    pub dead_letter_on_filter_error: bool,
    /// It is idle after this long without a receiver. Messages that arrive do not count as use.
    pub auto_delete_on_idle: Option<Duration>,
    /// False when its status is `Disabled` or `SendDisabled`: it gets no new messages.
    pub can_send: bool,
    /// False when its status is `Disabled` or `ReceiveDisabled`.
    pub can_receive: bool,
    /// The queue or topic that its messages are passed on to. It then has no receivers.
    pub forward_to: Option<String>,
    /// The queue or topic that its dead letters are passed on to.
    pub forward_dead_letters_to: Option<String>,
    /// With none, it gets no messages.
    pub rules: Vec<RuleConfig>,
}

impl SubscriptionConfig {
    /// A subscription with Azure's defaults, whose one rule selects every message.
    pub fn new(name: impl Into<String>, id: impl Into<String>) -> Self {
        let queue = QueueConfig::new(name);
        Self {
            name: queue.name,
            id: id.into(),
            lock_duration: queue.lock_duration,
            max_delivery_count: queue.max_delivery_count,
            requires_session: false,
            time_to_live: None,
            dead_letter_on_expiry: false,
            dead_letter_on_filter_error: true,
            auto_delete_on_idle: None,
            can_send: true,
            can_receive: true,
            forward_to: None,
            forward_dead_letters_to: None,
            rules: vec![RuleConfig::default()],
        }
    }
}
