//! `serve --emulator`: one namespace stands in for Microsoft's Service Bus emulator.

use std::net::{IpAddr, SocketAddr, TcpListener};

use anyhow::Context;
use autobus_control::{AccessKey, Control, DeployOptions, Deployment, Emulator, Kind, ROOT_RULE};
use serde_json::json;

#[derive(clap::Args)]
#[command(next_help_heading = "In place of Microsoft's emulator")]
pub(super) struct Emulation {
    /// Give one namespace the emulator's ports and its well-known key, without TLS
    #[arg(long, env = "AUTOBUS_EMULATOR")]
    emulator: bool,

    /// That namespace, which is made if need be
    #[arg(
        long,
        env = "AUTOBUS_EMULATOR_NAMESPACE",
        value_name = "NAME",
        default_value = "sbemulatorns"
    )]
    emulator_namespace: String,

    /// Its port for AMQP
    #[arg(long, env = "AUTOBUS_EMULATOR_AMQP_PORT", value_name = "PORT", default_value_t = 5672)]
    emulator_amqp_port: u16,

    /// Its port for administration and /health
    #[arg(long, env = "AUTOBUS_EMULATOR_HTTP_PORT", value_name = "PORT", default_value_t = 5300)]
    emulator_http_port: u16,
}

impl Emulation {
    /// The namespace that is to stand in, once its port is known to be free on `host`.
    pub(super) fn namespace(&self, host: IpAddr) -> anyhow::Result<Option<Emulator>> {
        if !self.emulator {
            return Ok(None);
        }
        // A namespace waits for a port that is taken. Meanwhile clients would reach whatever has it.
        let address = SocketAddr::new(host, self.emulator_amqp_port);
        TcpListener::bind(address)
            .with_context(|| format!("the emulator cannot listen on {address}"))?;
        if !host.is_loopback() {
            tracing::warn!(
                "whoever can reach {address} may do anything in `{}`: the emulator's key is public",
                self.emulator_namespace
            );
        }
        Ok(Some(Emulator { namespace: self.emulator_namespace.clone(), port: address.port() }))
    }

    pub(super) fn http_address(&self, host: IpAddr) -> Option<SocketAddr> {
        self.emulator.then_some(SocketAddr::new(host, self.emulator_http_port))
    }
}

/// What makes the emulator's namespace, if there is to be one and nothing has made it.
pub(super) async fn missing_namespace(control: &Control) -> anyhow::Result<Option<Deployment>> {
    let Some(Emulator { namespace, .. }) = &control.options().broker.emulator else {
        return Ok(None);
    };
    Ok(control.local_namespace(namespace).await?.is_none().then(|| Deployment {
        group: "default".to_owned(),
        name: "emulator".to_owned(),
        text: json!({"UserConfig": {"Namespaces": [{"Name": namespace}]}}).to_string(),
        options: DeployOptions { create_group: true, ..DeployOptions::default() },
        ..Deployment::default()
    }))
}

/// The connection string with the well-known key. It is no secret, so it may be printed.
pub(super) async fn connection_string(control: &Control) -> anyhow::Result<Option<String>> {
    let Some(emulator) = &control.options().broker.emulator else { return Ok(None) };
    let Some(namespace) = control.local_namespace(&emulator.namespace).await? else {
        return Ok(None);
    };
    // The root rule may have been deleted. The well-known key works without it.
    let keys = control.keys(&Kind::NamespaceRule.id(&namespace, ROOT_RULE)).await.ok();
    Ok(keys.map(|it| it.primary_connection_string.replace(&it.primary_key, AccessKey::WELL_KNOWN)))
}
