//! Reads what one of Azure's error replies means.
//!
//! The status alone misleads: a 429 may be a conflict, and a 401 may be a Geo-DR secondary. See
//! "Service Bus Resource Manager exceptions".

use autobus_arm::json::Lookup;
use jiff::SignedDuration;
use reqwest::StatusCode;
use serde_json::Value;

use crate::failure::{ErrorReply, Failure, FailureKind};

/// Longer messages are cut: they go into history and e-mail.
const MESSAGE_CHARS: usize = 600;

pub(crate) fn classify(
    status: StatusCode,
    retry_after: Option<SignedDuration>,
    body: &[u8],
) -> Failure {
    let reply: Value = serde_json::from_slice(body).unwrap_or_default();
    let error = reply.member("error").unwrap_or(&reply);
    let text = |name| error.member(name).and_then(Value::as_str).unwrap_or_default();
    let (code, message) = (text("code"), text("message"));

    let said = format!("{code} {message}").to_lowercase();
    let says = |words: &[&str]| words.iter().any(|word| said.contains(word));
    // `unavailable` is not `available`, and a namespace may be called `capacity-test`.
    let words = || said.split_whitespace().map(|word| word.trim_matches(['.', ',', ':']));
    let has = |wanted: &[&str]| words().any(|word| wanted.contains(&word));
    let kind = match status.as_u16() {
        // A message names the namespace, and a name may hold any of the words below.
        403 if says(&["authorizationfailed"]) => FailureKind::Forbidden,
        400..=403
            if says(&["secondary"])
                && says(&["read-only", "read only", "readonly", "geo", "which is secondary"]) =>
        {
            FailureKind::Secondary
        }
        _ if says(&["scopelocked"]) => FailureKind::Locked,
        _ if says(&["disabledsubscription", "disallowedbypolicy"]) => FailureKind::Rejected,
        401 => FailureKind::SignIn,
        403 => FailureKind::Forbidden,
        404 => FailureKind::Gone,
        // Azure does not document how it says this. The first was seen when creating a namespace,
        // and the rest are guesses.
        _ if says(&["no scale units available", "allocationfailed", "insufficientcapacity"]) => {
            FailureKind::NoCapacity
        }
        _ if (has(&["capacity"]) || says(&["messaging unit", "messagingunit"]))
            && (has(&["available", "unavailable", "insufficient"]) || says(&["not enough"])) =>
        {
            FailureKind::NoCapacity
        }
        409 => FailureKind::Busy,
        429 if says(&["40900", "40901", "conflict", "in transition"]) => FailureKind::Busy,
        429 if says(&["50004"]) => FailureKind::Throttled,
        429 => FailureKind::RateLimited,
        408 | 500.. => FailureKind::Transient,
        _ => FailureKind::Rejected,
    };

    let message: String = message.chars().take(MESSAGE_CHARS).collect();
    let detail = match (code, message.as_str()) {
        ("", "") => format!("Azure answered {status}"),
        _ => format!("Azure answered {} {code}: {message}", status.as_u16()),
    };
    let reply = Some(Box::new(ErrorReply { status: status.as_u16(), code: code.to_owned() }));
    Failure { kind, detail, retry_after, reply }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_words_of_a_reply_outrank_its_status() {
        let cases = [
            (429, "TooManyRequests", "SubCode=40900. Conflict.", FailureKind::Busy),
            (429, "429", "SubCode=40901. Another operation.", FailureKind::Busy),
            (429, "429", "Namespace provisioning in transition", FailureKind::Busy),
            (429, "429", "SubCode=50004. Throttled.", FailureKind::Throttled),
            (429, "SubscriptionRequestsThrottled", "Too many reads", FailureKind::RateLimited),
            (409, "Conflict", "", FailureKind::Busy),
            (409, "ScopeLocked", "The scope is locked", FailureKind::Locked),
            (401, "Unauthorized", "The secondary is read-only", FailureKind::Secondary),
            (400, "BadRequest", "Not allowed on a GeoDR secondary", FailureKind::Secondary),
            (
                400,
                "BadRequest",
                "Cannot update a namespace which is secondary.",
                FailureKind::Secondary,
            ),
            (400, "BadRequest", "No scale units available in the region", FailureKind::NoCapacity),
            (401, "ExpiredAuthenticationToken", "", FailureKind::SignIn),
            (403, "AuthorizationFailed", "/namespaces/geo-secondary", FailureKind::Forbidden),
            (409, "Conflict", "geo-secondary is busy", FailureKind::Busy),
            (503, "", "No messaging units are available", FailureKind::NoCapacity),
            (400, "BadRequest", "Capacity 3 is not valid", FailureKind::Rejected),
            (404, "ResourceNotFound", "", FailureKind::Gone),
            (503, "ServiceUnavailable", "", FailureKind::Transient),
            (503, "ServiceUnavailable", "capacity-test is unavailable", FailureKind::Transient),
            (409, "ReadOnlyDisabledSubscription", "", FailureKind::Rejected),
            (403, "RequestDisallowedByPolicy", "", FailureKind::Rejected),
        ];
        for (status, code, message, kind) in cases {
            let body = serde_json::json!({"error": {"code": code, "message": message}}).to_string();
            let failure = classify(StatusCode::from_u16(status).unwrap(), None, body.as_bytes());
            assert_eq!(failure.kind, kind, "{status} {code} {message}");
        }
    }
}
