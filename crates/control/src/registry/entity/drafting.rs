//! What is checked when an entity is written, beyond that it can be read.

use std::time::Duration;

use autobus_arm::documents::NamespaceDocument;
use autobus_broker::FilterError;
use serde_json::{Value, json};

use super::common::MINUTE;
use super::document::Config;
use crate::error::{Error, Result};
use crate::registry::draft::Draft;
use crate::registry::kind::{Kind, entity_path};
use crate::store::{Edit, Stored};

/// Clients send back what they read; these are measured, not stored.
const MEASURED: [&str; 5] =
    ["countDetails", "messageCount", "sizeInBytes", "accessedAt", "subscriptionCount"];
const PARTITIONING: &str = "enablePartitioning";
const MAX_METADATA_CHARACTERS: usize = 1024;

pub(crate) async fn draft(
    edit: &mut Edit,
    kind: Kind,
    draft: &mut Draft,
    parent: &Stored,
) -> Result<()> {
    if kind == Kind::SubscriptionRule {
        // A rule that somebody has written is no longer one that gives way.
        draft.private = Value::Null;
    } else if draft.stored.is_none() {
        // An entity that is deleted and made again must not inherit its namesake's messages.
        draft.private = json!({"id": uuid::Uuid::new_v4()});
    }
    let config = Config::read(&draft.id, &draft.private, &mut draft.properties)?;
    if let Config::Rule(rule) = &config {
        return autobus_broker::check_rule(rule).map_err(refusal_of_rule);
    }

    let mut is_partitioned = false;
    if kind != Kind::Subscription {
        if draft.stored.is_none() {
            check_name_is_free(edit, kind, draft, parent).await?;
        }
        is_partitioned = read_tier_properties(draft, parent)?;
    }
    let properties = &mut draft.properties;
    properties.flag("enableBatchedOperations", true)?;
    for key in MEASURED {
        properties.take(key);
    }
    let metadata = properties.kept_text("userMetadata")?.unwrap_or_default();
    if metadata.chars().count() > MAX_METADATA_CHARACTERS {
        let problem = format!("must be at most {MAX_METADATA_CHARACTERS} characters");
        return Err(properties.wrong("userMetadata", problem));
    }
    check_fixed(draft, &config, is_partitioned)?;
    check_forwarding(draft, &config)?;
    draft.notes.extend(below_azures_limits(&config));
    Ok(())
}

fn refusal_of_rule(error: FilterError) -> Error {
    let path = match error {
        FilterError::Sql { part: "action", .. } => "properties.action.sqlExpression",
        FilterError::Sql { .. } => "properties.sqlFilter.sqlExpression",
        _ => "properties.correlationFilter",
    };
    Error::invalid("InvalidRequestContent", error).at(path)
}

/// A client's address must mean one queue, topic or subscription.
async fn check_name_is_free(
    edit: &mut Edit,
    kind: Kind,
    draft: &Draft,
    namespace: &Stored,
) -> Result<()> {
    let path = entity_path(&draft.id);
    if path.split('/').skip(1).any(|part| part.eq_ignore_ascii_case("subscriptions")) {
        let message = format!("`{path}` has `/subscriptions` in it, as only a subscription may");
        return Err(Error::invalid("InvalidResourceName", message).at("name"));
    }
    let other = if kind == Kind::Queue { Kind::Topic } else { Kind::Queue };
    if edit.resource(&other.id(&namespace.id, draft.id.name())).await?.is_some() {
        let message = format!("a {} `{path}` already exists", other.noun());
        return Err(Error::conflict("Conflict", message).at("name"));
    }
    Ok(())
}

/// Reads what the Premium tier decides for a queue or a topic. Says whether it reads as partitioned.
fn read_tier_properties(draft: &mut Draft, namespace: &Stored) -> Result<bool> {
    let properties = &mut draft.properties;
    if properties.flag("enableExpress", false)? {
        return Err(properties.wrong("enableExpress", "must be false in the Premium tier"));
    }
    let is_asked = properties.flag(PARTITIONING, false)?;
    if NamespaceDocument::read(namespace.body.clone()).partitions() > 1 {
        properties.set(PARTITIONING, true);
        return Ok(true);
    }
    if is_asked {
        let note = "`enablePartitioning` has no effect: in the Premium tier, the namespace's \
                    `premiumMessagingPartitions` decides";
        draft.notes.push(note.to_owned());
    }
    Ok(is_asked)
}

/// The refusals begin with Azure's sentences, by which applications tell them from others.
fn check_fixed(draft: &Draft, config: &Config, is_partitioned: bool) -> Result<()> {
    let Some(stored) = &draft.stored else { return Ok(()) };
    let (sessions, duplicates) = ("requiresSession", "requiresDuplicateDetection");
    let fixed = match config {
        Config::Queue(it) => {
            vec![(sessions, it.requires_session), (duplicates, it.duplicate_window.is_some())]
        }
        Config::Topic(it) => vec![(duplicates, it.duplicate_window.is_some())],
        Config::Subscription(it) => vec![(sessions, it.requires_session)],
        Config::Rule(_) => Vec::new(),
    };
    let noun = capitalized(Kind::of(&draft.id)?.noun());
    let before = |key: &str| stored.body["properties"][key] == true;
    let refuse = |key: &str, sentence: String| {
        let message = format!("{sentence}. `{key}` is {}.", before(key));
        Err(Error::invalid("InvalidRequestContent", message).at(format!("properties.{key}")))
    };
    if let Some((key, _)) = fixed.into_iter().find(|&(key, now)| before(key) != now) {
        let property = capitalized(key);
        return refuse(
            key,
            format!(
                "The value for the {property} property of an existing {noun} cannot be changed"
            ),
        );
    }
    if is_partitioned != before(PARTITIONING) {
        return refuse(PARTITIONING, format!("Partitioning cannot be changed for {noun}"));
    }
    Ok(())
}

fn capitalized(word: &str) -> String {
    word[..1].to_uppercase() + &word[1..]
}

/// From "Chaining Service Bus entities with autoforwarding".
fn check_forwarding(draft: &mut Draft, config: &Config) -> Result<()> {
    let (properties, own) = (&mut draft.properties, entity_path(&draft.id));
    let [messages, dead_letters] = config.destinations();
    if messages.is_some() && properties.flag("requiresSession", false)? {
        return Err(properties.wrong("forwardTo", "cannot be set where `requiresSession` is"));
    }
    for (key, to) in [("forwardTo", messages), ("forwardDeadLetteredMessagesTo", dead_letters)] {
        if to.is_some_and(|to| to.eq_ignore_ascii_case(&own)) {
            return Err(properties.wrong(key, "must not name the entity itself"));
        }
    }
    Ok(())
}

/// Small sizes and short times make a rehearsal quick, so they are taken, with a note.
fn below_azures_limits(config: &Config) -> impl Iterator<Item = String> {
    let (sizes, window, idle) = match config {
        Config::Queue(it) => (
            Some((it.max_size_bytes, it.max_message_bytes)),
            it.duplicate_window,
            it.auto_delete_on_idle,
        ),
        Config::Topic(it) => (
            Some((it.max_size_bytes, it.max_message_bytes)),
            it.duplicate_window,
            it.auto_delete_on_idle,
        ),
        Config::Subscription(it) => (None, None, it.auto_delete_on_idle),
        Config::Rule(_) => (None, None, None),
    };
    let under = |length: Option<Duration>, least| length.is_some_and(|length| length < least);
    [
        (sizes.is_some_and(|(whole, _)| whole < 1 << 30), "`maxSizeInMegabytes` under 1024"),
        (sizes.is_some_and(|(_, one)| one < 1 << 20), "`maxMessageSizeInKilobytes` under 1024"),
        (under(window, MINUTE / 3), "`duplicateDetectionHistoryTimeWindow` under 20 seconds"),
        (under(idle, MINUTE * 5), "`autoDeleteOnIdle` under 5 minutes"),
    ]
    .into_iter()
    .filter(|(below, _)| *below)
    .map(|(_, what)| format!("Azure would refuse {what}"))
}
