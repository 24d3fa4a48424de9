//! Who gets in: the shared identities with their secrets and tokens, people whom a provider vouches
//! for, and the sessions of both.

mod identity;
mod provider;
mod role;
mod session;
mod throttle;
mod token;

use std::net::IpAddr;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use autobus_control::Control;
use jiff::{SignedDuration, Timestamp};

pub use self::identity::Credentials;
use self::identity::Identity;
pub(crate) use self::provider::{Attempt, Failure, Provider};
pub use self::provider::{ProviderOptions, is_private};
pub use self::role::Role;
pub(crate) use self::session::{Caller, Purpose};
use self::throttle::Throttle;
pub(crate) use self::token::Rejected;
use crate::Error;

/// Why a sign-in failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Denied {
    /// The client id or the secret is wrong; the caller is not told which.
    Wrong,
    /// Too many attempts failed; the next may come after this long.
    Throttled(Duration),
}

/// The identities, which replicas share through the store. Checks read a copy in memory.
pub(crate) struct Access {
    control: Control,
    /// In the order of [`Role::ALL`].
    identities: Mutex<Vec<Identity>>,
    /// Keeps a slow refresh from putting back an identity that was rotated meanwhile.
    storing: tokio::sync::Mutex<()>,
    throttle: Mutex<Throttle>,
    provider: Option<Provider>,
}

impl Access {
    /// Reads the identities, making them on the first start.
    pub(crate) async fn load(
        control: Control,
        provider: Option<ProviderOptions>,
    ) -> Result<Self, Error> {
        let provider = provider.map(Provider::new).transpose().map_err(Error::Provider)?;
        let mut identities = Vec::new();
        for role in Role::ALL {
            let stored =
                control.property_or(&property(role), &encode(&Identity::generate())).await?;
            identities.push(decode(&stored)?);
        }
        let identities = Mutex::new(identities);
        Ok(Self {
            control,
            identities,
            storing: Default::default(),
            throttle: Mutex::default(),
            provider,
        })
    }

    pub(crate) fn provider(&self) -> Option<&Provider> {
        self.provider.as_ref()
    }

    /// Picks up rotations made through another replica, and says whether there was one.
    pub(crate) async fn refresh(&self) -> Result<bool, Error> {
        let _storing = self.storing.lock().await;
        let mut changed = false;
        for role in Role::ALL {
            let stored = self.control.property(&property(role)).await?;
            if let Some(stored) = stored.filter(|stored| *stored != encode(&self.identity(role))) {
                lock(&self.identities)[role as usize] = decode(&stored)?;
                changed = true;
            }
        }
        Ok(changed)
    }

    /// Gives an identity a new secret. The old one, and every token made with it, stops working.
    pub(crate) async fn rotate(&self, role: Role) -> Result<(), Error> {
        let _storing = self.storing.lock().await;
        let identity = self.identity(role).rotated();
        self.control.set_property(&property(role), &encode(&identity)).await?;
        lock(&self.identities)[role as usize] = identity;
        tracing::info!(identity = role.name(), "secret rotated");
        Ok(())
    }

    pub(crate) fn credentials(&self, role: Role) -> Credentials {
        self.identity(role).credentials()
    }

    /// Checks credentials that came from `address`.
    pub(crate) fn sign_in(&self, address: IpAddr, offered: &Credentials) -> Result<Role, Denied> {
        let named =
            |role: &Role| self.identity(*role).client_id.eq_ignore_ascii_case(&offered.client_id);
        let role = Role::ALL.into_iter().find(named);
        let (source, now) = ((address, role), Instant::now());
        let mut throttle = lock(&self.throttle);
        if let Some(wait) = throttle.wait(source, now) {
            return Err(Denied::Throttled(wait));
        }
        role.filter(|role| self.identity(*role).has_secret(&offered.client_secret)).ok_or_else(
            || {
                throttle.record_failure(source, now);
                tracing::warn!(%address, identity = role.map(Role::name), "sign-in failed");
                Denied::Wrong
            },
        )
    }

    /// A token that stands for `role` for as long as `life`, or until its secret is rotated.
    pub(crate) fn issue(&self, role: Role, life: SignedDuration) -> String {
        token::issue(&self.identity(role), self.control.tenant_id(), life)
    }

    /// The role that a token stands for.
    pub(crate) fn verify(&self, token: &str) -> Result<Role, Rejected> {
        let now = Timestamp::now();
        Role::ALL
            .into_iter()
            .map(|role| token::verify(token, &self.identity(role), now).map(|()| role))
            .find(|verdict| *verdict != Err(Rejected::Invalid))
            .unwrap_or(Err(Rejected::Invalid))
    }

    fn identity(&self, role: Role) -> Identity {
        lock(&self.identities)[role as usize].clone()
    }
}

fn property(role: Role) -> String {
    format!("identity.{}", role.name())
}

fn encode(identity: &Identity) -> String {
    serde_json::to_string(identity).expect("an identity is three strings")
}

fn decode(stored: &str) -> Result<Identity, Error> {
    serde_json::from_str(stored).map_err(|_| Error::Identity)
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
