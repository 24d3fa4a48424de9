//! Tests, on a real namespace, each thing that autobus assumes of Azure.

mod check;
mod reading;
mod resizing;

use autobus_arm::ResourceId;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

pub use self::check::Check;
use crate::client::{Azure, patiently};
use crate::failure::Failure;
use crate::transcript::Redactor;

/// What to verify.
#[derive(Clone, Copy, Debug)]
pub struct VerifyOptions {
    /// How far back windows end, which should be more than the metrics' real lag.
    pub lag: SignedDuration,
    /// Whether to go up a step and back. Otherwise nothing is written.
    pub resize: bool,
}

/// What [`Azure::verify`] found.
pub struct Verification {
    /// Each assumption, in the order tested.
    pub checks: Vec<Check>,
    /// The checks and every request and reply, with names and secrets removed.
    pub transcript: Value,
}

impl Azure {
    /// Runs the checks. `progress` is told of each step that takes long or costs money.
    pub async fn verify(
        &self,
        id: &ResourceId,
        options: VerifyOptions,
        progress: impl Fn(&str),
    ) -> Verification {
        let redactor = Redactor::new(id);
        self.transcript.start(redactor.clone());
        let checks = match self.checks(id, options, progress).await {
            Ok(checks) => checks,
            Err(failure) => vec![Check::failed("namespace", &failure)],
        };
        let public: Vec<_> = checks.iter().map(|check| check.redacted(&redactor)).collect();
        let transcript = json!({
            "autobus": env!("CARGO_PKG_VERSION"),
            "time": Timestamp::now(),
            "checks": public,
            "exchanges": self.transcript.finish(),
        });
        Verification { checks, transcript }
    }

    async fn checks(
        &self,
        id: &ResourceId,
        options: VerifyOptions,
        progress: impl Fn(&str),
    ) -> Result<Vec<Check>, Failure> {
        let present = patiently(|| self.namespace(id)).await?;
        let mut checks = reading::checks(self, id, &present, options.lag, options.resize).await;
        if options.resize {
            checks.extend(resizing::checks(self, id, progress).await);
        }
        Ok(checks)
    }
}
