//! How commands reach Azure.

use autobus_azure::{Azure, AzureOptions, Failure};
use jiff::SignedDuration;
use url::Url;

use crate::output::Refusal;

#[derive(clap::Args)]
pub(crate) struct Cloud {
    /// Another cloud's Resource Manager [default: https://management.azure.com]
    #[arg(long, env = "AUTOBUS_AZURE_ENDPOINT", value_name = "URL")]
    azure_endpoint: Option<Url>,

    /// Sign in with this machine's managed identity
    #[arg(long, env = "AUTOBUS_MANAGED_IDENTITY")]
    managed_identity: bool,

    /// How far back windows end, since Azure's newest values change later [default: 3m]
    #[arg(long, env = "AUTOBUS_AZURE_LAG", value_name = "TIME", value_parser = crate::input::duration)]
    azure_lag: Option<SignedDuration>,
}

impl Cloud {
    pub(crate) fn options(self) -> AzureOptions {
        let defaults = AzureOptions::default();
        AzureOptions {
            endpoint: self.azure_endpoint.unwrap_or(defaults.endpoint),
            managed_identity: self.managed_identity,
            lag: self.azure_lag.unwrap_or(defaults.lag),
            delay: defaults.delay,
        }
    }

    /// A client, and how far back its windows end.
    pub(super) fn connect(self) -> anyhow::Result<(Azure, SignedDuration)> {
        let options = self.options();
        Ok((Azure::new(&options)?, options.lag))
    }
}

/// What Azure turned down, as an error with the right exit status.
pub(super) fn refusal(failure: Failure) -> anyhow::Error {
    Refusal(failure.for_command()).into()
}
