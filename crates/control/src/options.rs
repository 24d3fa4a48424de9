//! How a controller is set up.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::PathBuf;

use autobus_arm::ResourceId;
use autobus_azure::AzureOptions;
use autobus_broker::{Budget, Launcher, Tls};
use autobus_engine::{Billing, ForecastOptions, Policy};
use secrecy::SecretString;

use crate::model::{Directory, Recipient};

/// Everything that [`Control::open`](crate::Control::open) needs.
#[derive(Clone, Debug)]
pub struct Options {
    /// The data folder. One controller at a time may use it.
    pub data: PathBuf,
    /// A `postgres://` or `sqlite://` URL; `None` is a SQLite file in the data folder.
    pub database: Option<SecretString>,
    /// The policy for targets that name none. `None` leaves it to each setting.
    pub policy: Option<Policy>,
    /// What a unit costs for an hour, in US dollars.
    pub price: f64,
    /// What the predictive policy would pay to avoid a minute of overload, in unit-hours.
    pub overload_price: f64,
    /// How a part of an hour is billed, which the predictive policy plans around.
    pub billing: Billing,
    /// Whether a guard or a forecast must go one size at a time.
    pub single_steps: bool,
    /// Local namespaces.
    pub broker: BrokerOptions,
    /// Azure targets.
    pub azure: AzureOptions,
    /// E-mail.
    pub mail: MailOptions,
    /// Those who hear of every namespace. It is filled in while the controller runs.
    pub(crate) directory: Directory,
}

impl Options {
    /// Names those who hear of every namespace, so that they miss nothing from the start on.
    pub fn set_recipients(&self, recipients: Vec<Recipient>) {
        self.directory.set_recipients(recipients);
    }

    /// The defaults, with `launcher` to start the process of a local namespace.
    pub fn new(data: PathBuf, launcher: Launcher) -> Self {
        Self {
            data,
            database: None,
            policy: None,
            price: 0.928,
            overload_price: ForecastOptions::OVERLOAD_PRICE,
            billing: Billing::default(),
            single_steps: false,
            broker: BrokerOptions {
                launcher,
                host: Ipv4Addr::LOCALHOST.into(),
                name: None,
                tls: None,
                unit_cores: Budget::UNIT.cores,
                unit_memory_bytes: Budget::UNIT.memory_bytes,
                administration: None,
                emulator: None,
            },
            azure: AzureOptions::default(),
            mail: MailOptions::default(),
            directory: Directory::default(),
        }
    }
}

/// How local namespaces are run.
#[derive(Clone, Debug)]
pub struct BrokerOptions {
    /// Starts a namespace's process.
    pub launcher: Launcher,
    /// Where namespaces listen. Any address but loopback needs `tls`.
    pub host: IpAddr,
    /// The host name in connection strings; by default the address in `host`.
    pub name: Option<String>,
    /// The certificate for AMQP.
    pub tls: Option<Tls>,
    /// The share of a core in one unit.
    pub unit_cores: f64,
    /// The memory in one unit.
    pub unit_memory_bytes: u64,
    /// Where a namespace [relays](autobus_broker::Relay) the HTTP that comes to its port, after a
    /// line with its id.
    pub administration: Option<SocketAddr>,
    /// The namespace that stands in for Microsoft's emulator, if one does.
    pub emulator: Option<Emulator>,
}

impl BrokerOptions {
    /// The certificate of a namespace, if it has TLS.
    pub fn tls_of(&self, namespace: &ResourceId) -> Option<&Tls> {
        self.tls.as_ref().filter(|_| self.emulator_in(namespace).is_none())
    }

    /// The emulator, if this namespace stands in for it.
    pub(crate) fn emulator_in(&self, namespace: &ResourceId) -> Option<&Emulator> {
        self.emulator.as_ref().filter(|it| it.namespace.eq_ignore_ascii_case(namespace.name()))
    }
}

/// A namespace that takes the well-known key of Microsoft's emulator, and does without TLS.
#[derive(Clone, Debug)]
pub struct Emulator {
    /// Its name.
    pub namespace: String,
    /// Its port. 0 picks a free one.
    pub port: u16,
}

/// How e-mail is sent, and who the administrators are.
#[derive(Clone, Debug, Default)]
pub struct MailOptions {
    /// `smtp://[USER:PASSWORD@]HOST[:587]` for STARTTLS, or `smtps://...[:465]` for TLS from the
    /// start. Only a server on loopback may do without TLS.
    pub smtp: Option<SecretString>,
    /// The sender; `autobus@localhost` unless given.
    pub from: Option<String>,
    /// Who `sendToSubscriptionAdministrator` means.
    pub administrators: Vec<String>,
    /// Who `sendToSubscriptionCoAdministrators` means.
    pub co_administrators: Vec<String>,
}
