//! The properties that several kinds of entity have.

use std::time::Duration;

use crate::error::Result;
use crate::registry::members::Members;

const NEVER: &str = "P10675199DT2H48M5.4775807S";
pub(super) const MINUTE: Duration = Duration::from_secs(60);
const WEEK: Duration = Duration::from_secs(7 * 24 * 60 * 60);

/// What an entity's `status` allows.
pub(super) struct Status {
    pub(super) can_send: bool,
    pub(super) can_receive: bool,
}

/// The queue or topic that a `forwardTo` names. It may be written as a URL, on any host.
pub fn destination_name(written: &str) -> String {
    let path = match written.split_once("://") {
        Some((_, rest)) => rest.split_once('/').map_or("", |(_, path)| path),
        None => written,
    };
    path.trim().replace('~', "/").trim_matches('/').to_owned()
}

impl Members {
    pub(super) fn status(&mut self) -> Result<Status> {
        let status =
            self.word("status", &["Active", "Disabled", "SendDisabled", "ReceiveDisabled"])?;
        Ok(Status {
            can_send: matches!(status, "Active" | "ReceiveDisabled"),
            can_receive: matches!(status, "Active" | "SendDisabled"),
        })
    }

    pub(super) fn lock_duration(&mut self) -> Result<Duration> {
        self.bounded("lockDuration", "PT1M", MINUTE * 5, "5 minutes")
    }

    pub(super) fn duplicate_window(&mut self) -> Result<Option<Duration>> {
        let window =
            self.bounded("duplicateDetectionHistoryTimeWindow", "PT10M", WEEK, "7 days")?;
        Ok(self.flag("requiresDuplicateDetection", false)?.then_some(window))
    }

    pub(super) fn max_size_bytes(&mut self) -> Result<u64> {
        Ok(u64::from(self.count("maxSizeInMegabytes", 1024, 1..=81_920)?) << 20)
    }

    pub(super) fn max_message_bytes(&mut self) -> Result<u64> {
        Ok(u64::from(self.count("maxMessageSizeInKilobytes", 1024, 1..=102_400)?) << 10)
    }

    pub(super) fn max_delivery_count(&mut self) -> Result<u32> {
        self.count("maxDeliveryCount", 10, 1..=i32::MAX as u32)
    }

    pub(super) fn time_to_live(&mut self) -> Result<Option<Duration>> {
        self.duration("defaultMessageTimeToLive", NEVER)
    }

    pub(super) fn auto_delete_on_idle(&mut self) -> Result<Option<Duration>> {
        self.duration("autoDeleteOnIdle", NEVER)
    }

    /// The name of the queue or topic that is forwarded to. The property stays as it was written.
    pub(super) fn destination(&mut self, key: &str) -> Result<Option<String>> {
        let Some(text) = self.kept_text(key)? else { return Ok(None) };
        let name = destination_name(&text);
        if name.is_empty() {
            return Err(self.wrong(key, "must name a queue or a topic"));
        }
        Ok(Some(name))
    }

    fn bounded(
        &mut self,
        key: &str,
        default: &str,
        longest: Duration,
        in_words: &str,
    ) -> Result<Duration> {
        let length = self.duration(key, default)?.filter(|length| *length <= longest);
        length.ok_or_else(|| self.wrong(key, format!("must be at most {in_words}")))
    }
}
