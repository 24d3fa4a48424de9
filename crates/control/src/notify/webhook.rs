//! Posts to webhooks.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::time::Duration;

use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::header::CONTENT_TYPE;
use url::{Host, Url};

use super::undelivered::Undelivered;
use crate::error::Result;
use autobus_azure::trust;

const TIMEOUT: Duration = Duration::from_secs(10);

pub(super) struct Webhooks(reqwest::Client);

impl Webhooks {
    pub(super) fn new() -> Result<Self> {
        let builder = reqwest::Client::builder().timeout(TIMEOUT).dns_resolver(GuardedResolver);
        Ok(Self(trust::http_client(builder)?))
    }

    pub(super) async fn post(&self, url: &str, body: &str) -> Result<(), Undelivered> {
        let request = self.0.post(admit(url)?).header(CONTENT_TYPE, "application/json");
        let status = match request.body(body.to_owned()).send().await {
            Ok(response) => response.status(),
            Err(error) => {
                let error = error.without_url();
                let causes =
                    std::iter::successors(Some(&error as &dyn std::error::Error), |e| e.source());
                let root = causes.last().unwrap_or(&error);
                return Err(match root.is::<LinkLocal>() {
                    true => Undelivered::ForGood(root.to_string()),
                    false => Undelivered::ForNow(root.to_string()),
                });
            }
        };
        match status.as_u16() {
            200..300 => Ok(()),
            300..400 => Err(Undelivered::ForGood(format!("{status}; redirects are not followed"))),
            408 | 429 | 500.. => Err(Undelivered::ForNow(status.to_string())),
            _ => Err(Undelivered::ForGood(status.to_string())),
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("link-local and cloud metadata addresses are refused")]
struct LinkLocal;

pub(super) fn address(url: &str) -> Option<Url> {
    Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}

/// Checks what can be checked without a look-up. Names are checked as they are resolved.
pub(super) fn admit(url: &str) -> Result<Url, Undelivered> {
    let url = address(url)
        .ok_or_else(|| Undelivered::ForGood("this is not an HTTP(S) URL".to_owned()))?;
    let refused = match url.host() {
        Some(Host::Ipv4(address)) => is_refused(address.into()),
        Some(Host::Ipv6(address)) => is_refused(address.into()),
        _ => false,
    };
    if refused { Err(Undelivered::ForGood(LinkLocal.to_string())) } else { Ok(url) }
}

/// Whoever may edit a setting must not thereby reach the machine's own cloud credentials.
fn is_refused(address: IpAddr) -> bool {
    const AZURE_WIRE_SERVER: Ipv4Addr = Ipv4Addr::new(168, 63, 129, 16);
    const AWS_METADATA: Ipv6Addr = Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x254);
    match address.to_canonical() {
        IpAddr::V4(address) => address.is_link_local() || address == AZURE_WIRE_SERVER,
        IpAddr::V6(address) => address.is_unicast_link_local() || address == AWS_METADATA,
    }
}

/// Checks the very addresses that are then dialled, so a name cannot change its mind in between.
struct GuardedResolver;

impl Resolve for GuardedResolver {
    fn resolve(&self, name: Name) -> Resolving {
        Box::pin(async move {
            let addresses: Vec<_> = tokio::net::lookup_host((name.as_str(), 0)).await?.collect();
            if addresses.iter().any(|address| is_refused(address.ip())) {
                return Err(LinkLocal.into());
            }
            Ok(Box::new(addresses.into_iter()) as Addrs)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::admit;

    // `admit` only parses: nothing here is dialled.
    #[test]
    fn link_local_addresses_are_refused_however_they_are_spelled() {
        for url in [
            "http://169.254.1.2/hook",
            "http://2851995906/hook",
            "http://0xa9.0xfe.1.2/hook",
            "http://[::ffff:169.254.1.2]/hook",
            "https://[fe80::1]/hook",
            "file:///etc/hosts",
        ] {
            assert!(admit(url).is_err(), "{url}");
        }
        for url in ["http://127.0.0.1:9/hook", "https://10.1.2.3/hook", "https://example.com/?t=1"]
        {
            assert!(admit(url).is_ok(), "{url}");
        }
    }
}
