//! The options of `serve`, and what the controller and the server make of them.

use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;

use anyhow::Context;
use autobus_broker::{Launcher, Tls};
use autobus_control::MailOptions;
use autobus_engine::Policy;
use autobus_server::{AdminSockets, Certificate, is_private};
use jiff::SignedDuration;
use url::Url;

use super::emulator::Emulation;
use super::logging::Logging;
use super::people::People;
use crate::client::DataFolder;
use crate::commands::cloud::Cloud;
use crate::commands::deploy::Destination;
use crate::commands::replay::BillingArg;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    data: DataFolder,

    /// A TOML file whose keys are these options' names. Flags and variables outrank it
    #[arg(long, env = "AUTOBUS_CONFIG", value_name = "FILE")]
    pub(super) config: Option<PathBuf>,

    /// A PostgreSQL URL, for standbys [default: SQLite in the data folder]
    #[arg(long, env = "AUTOBUS_DATABASE", hide_env_values = true, value_name = "URL")]
    database: Option<String>,

    /// A template or setting to deploy before reporting ready
    #[arg(long, env = "AUTOBUS_DEPLOY", value_name = "FILE")]
    pub(super) deploy: Option<PathBuf>,

    #[command(flatten)]
    pub(super) destination: Destination,

    #[command(flatten)]
    scaling: Scaling,

    #[command(flatten)]
    listening: Listening,

    #[command(flatten)]
    people: People,

    #[command(flatten)]
    local: Local,

    #[command(flatten)]
    emulation: Emulation,

    #[command(flatten)]
    azure: Azure,

    #[command(flatten)]
    mail: Mail,

    #[command(flatten)]
    pub(super) logging: Logging,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Scaling")]
struct Scaling {
    /// azure, rules or predictive, for targets that name none [default: as each setting says]
    #[arg(long, env = "AUTOBUS_POLICY")]
    policy: Option<Policy>,

    /// US dollars for a messaging unit for an hour [default: 0.928]
    #[arg(long, env = "AUTOBUS_PRICE", value_name = "USD", value_parser = positive)]
    price: Option<f64>,

    /// What the predictive policy would pay to avoid a minute of overload
    #[arg(long, env = "AUTOBUS_OVERLOAD_PRICE", value_name = "UNIT_HOURS", value_parser = positive)]
    overload_price: Option<f64>,

    /// How a part of an hour is billed, for the predictive policy to plan around
    #[arg(long, env = "AUTOBUS_BILLING", value_enum, default_value_t)]
    billing: BillingArg,

    /// Guards and forecasts go one size at a time, as Microsoft's guide advises
    #[arg(long, env = "AUTOBUS_SINGLE_STEPS")]
    single_steps: bool,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Listening")]
struct Listening {
    /// Where the API listens, with HTTPS. Port 0 picks a free one
    #[arg(long, env = "AUTOBUS_API", value_name = "ADDR", default_value = "127.0.0.1:7443", value_parser = address)]
    api: SocketAddr,

    /// Where the portal listens: with HTTP on loopback, and HTTPS elsewhere
    #[arg(long, env = "AUTOBUS_PORTAL", value_name = "ADDR", default_value = "127.0.0.1:7080", value_parser = address)]
    portal: SocketAddr,

    /// Also serve /metrics here, with plain HTTP and no sign-in
    #[arg(long, env = "AUTOBUS_METRICS", value_name = "ADDR", value_parser = address)]
    metrics: Option<SocketAddr>,

    /// The name by which clients know this machine, for links and the certificate
    #[arg(long, env = "AUTOBUS_HOST", value_name = "NAME")]
    host: Option<String>,

    /// Speak plain HTTP on both ports, because a proxy in front ends TLS. It needs --portal-url
    #[arg(long, env = "AUTOBUS_BEHIND_PROXY")]
    behind_proxy: bool,

    /// The portal's address for browsers, for links and sign-in [default: where it listens]
    #[arg(long, env = "AUTOBUS_PORTAL_URL", value_name = "URL", value_parser = origin)]
    portal_url: Option<Url>,

    /// Your own certificate in PEM, with its chain up to the root [default: a self-signed one]
    #[arg(long, env = "AUTOBUS_TLS_CERT", value_name = "FILE")]
    tls_cert: Option<PathBuf>,

    /// Its private key in PEM [default: in the certificate's file]
    #[arg(long, env = "AUTOBUS_TLS_KEY", value_name = "FILE")]
    tls_key: Option<PathBuf>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Local namespaces")]
struct Local {
    /// Where they listen: with plain AMQP on loopback, and TLS elsewhere
    #[arg(long, env = "AUTOBUS_AMQP", value_name = "IP", default_value = "127.0.0.1")]
    amqp: IpAddr,

    /// The share of a core in one messaging unit [default: 0.0625]
    #[arg(long, env = "AUTOBUS_UNIT_CORES", value_name = "CORES", value_parser = positive)]
    unit_cores: Option<f64>,

    /// The memory in one messaging unit [default: 128]
    #[arg(long, env = "AUTOBUS_UNIT_MEMORY", value_name = "MIB", value_parser = clap::value_parser!(u32).range(32..))]
    unit_memory: Option<u32>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Azure")]
struct Azure {
    #[command(flatten)]
    cloud: Cloud,

    /// How long a resize takes, for the predictive policy to plan around [default: 2m]
    #[arg(long, env = "AUTOBUS_AZURE_DELAY", value_name = "TIME", value_parser = crate::input::duration)]
    azure_delay: Option<SignedDuration>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "E-mail")]
struct Mail {
    /// smtp://[USER:PASSWORD@]HOST[:PORT] for STARTTLS, or smtps://... for TLS from the start
    #[arg(long, env = "AUTOBUS_SMTP", hide_env_values = true, value_name = "URL")]
    smtp: Option<String>,

    /// The sender [default: autobus@localhost]
    #[arg(long, env = "AUTOBUS_MAIL_FROM", value_name = "ADDRESS")]
    mail_from: Option<String>,

    /// Who a setting's "administrators" are
    #[arg(long, env = "AUTOBUS_ADMINISTRATORS", value_name = "ADDRESS,...", value_delimiter = ',')]
    administrators: Vec<String>,

    /// Who a setting's "co-administrators" are
    #[arg(
        long,
        env = "AUTOBUS_CO_ADMINISTRATORS",
        value_name = "ADDRESS,...",
        value_delimiter = ','
    )]
    co_administrators: Vec<String>,
}

impl Args {
    /// Makes the data folder and the certificate, if they are not there.
    pub(super) fn prepare(
        self,
    ) -> anyhow::Result<(autobus_control::Options, autobus_server::Options)> {
        let Self { scaling, listening, people, local, emulation, azure, mail, .. } = self;
        if listening.behind_proxy && listening.portal_url.is_none() {
            anyhow::bail!("--behind-proxy needs --portal-url, the address that browsers use");
        }
        let data = self.data.folder()?;
        let mut folder = std::fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut folder, 0o700);
        folder
            .recursive(true)
            .create(&data)
            .with_context(|| format!("cannot make {}", data.display()))?;

        let certificate = match (listening.tls_cert, listening.tls_key) {
            (Some(chain), key) => Certificate { key: key.unwrap_or_else(|| chain.clone()), chain },
            (None, Some(_)) => anyhow::bail!("--tls-key needs --tls-cert"),
            (None, None) => {
                let addresses = [listening.api.ip(), listening.portal.ip(), local.amqp];
                let addresses =
                    addresses.iter().filter(|ip| !ip.is_unspecified()).map(IpAddr::to_string);
                Certificate::self_signed(
                    &data,
                    &addresses.chain(listening.host.clone()).collect::<Vec<_>>(),
                )?
            }
        };

        let mut control = autobus_control::Options::new(data, launcher()?);
        control.database = self.database.map(Into::into);
        control.policy = scaling.policy;
        control.price = scaling.price.unwrap_or(control.price);
        control.billing = scaling.billing.into();
        control.overload_price = scaling.overload_price.unwrap_or(control.billing.overload_price());
        control.single_steps = scaling.single_steps;

        let broker = &mut control.broker;
        broker.host = local.amqp;
        broker.emulator = emulation.namespace(local.amqp)?;
        let administration = AdminSockets::bind(emulation.http_address(local.amqp))?;
        broker.administration = Some(administration.relay_address());
        broker.unit_cores = local.unit_cores.unwrap_or(broker.unit_cores);
        broker.unit_memory_bytes =
            local.unit_memory.map_or(broker.unit_memory_bytes, |mib| u64::from(mib) << 20);
        if !local.amqp.is_loopback() {
            broker.name.clone_from(&listening.host);
            broker.tls =
                Some(Tls { certificate: certificate.chain.clone(), key: certificate.key.clone() });
        }

        control.azure = azure.cloud.options();
        control.azure.delay = azure.azure_delay.unwrap_or(control.azure.delay);
        control.mail = MailOptions {
            smtp: mail.smtp.map(Into::into),
            from: mail.mail_from,
            administrators: mail.administrators,
            co_administrators: mail.co_administrators,
        };
        let Listening {
            api, portal, metrics, host, portal_url, behind_proxy: is_behind_proxy, ..
        } = listening;
        let provider = people.provider()?;
        Ok((
            control,
            autobus_server::Options {
                api,
                portal,
                administration,
                metrics,
                host,
                portal_url,
                is_behind_proxy,
                certificate,
                provider,
            },
        ))
    }
}

/// How to start the process of a local namespace.
pub(crate) fn launcher() -> std::io::Result<Launcher> {
    Ok(Launcher { program: std::env::current_exe()?, arguments: vec!["namespace-process".into()] })
}

/// `IP:PORT`, or a port alone or with `localhost`, which mean loopback.
fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let port = text.trim_start_matches("localhost").trim_start_matches(':');
    let on_loopback = |_| port.parse().map(|port| SocketAddr::from(([127, 0, 0, 1], port)));
    text.parse().or_else(on_loopback).map_err(|_| "expected IP:PORT, such as 127.0.0.1:7443")
}

fn origin(text: &str) -> Result<Url, &'static str> {
    let url = text.parse().ok().filter(|url: &Url| is_private(url) && url.path() == "/");
    url.ok_or("expected an https:// URL with no path, such as https://autobus.example.com")
}

fn positive(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|number: &f64| number.is_finite() && *number > 0.0)
        .ok_or("expected a number above 0")
}
