//! Where a connection string points, and the key in it.

use std::io;
use std::sync::Arc;

use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use rustls_platform_verifier::ConfigVerifierExt;
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

use super::Error;

pub(super) struct Endpoint<'a> {
    pub(super) host: &'a str,
    pub(super) port: u16,
    /// Whether TLS is turned off.
    pub(super) plain: bool,
    pub(super) key_name: &'a str,
    pub(super) key: &'a str,
}

impl<'a> Endpoint<'a> {
    pub(super) fn parse(connection_string: &'a str) -> Result<Self, Error> {
        let part = |name: &'static str| {
            (connection_string.split(';').filter_map(|part| part.split_once('=')))
                .find(|(key, _)| key.trim().eq_ignore_ascii_case(name))
                .map(|(_, value)| value.trim())
                .ok_or(Error::ConnectionString(name))
        };
        let plain =
            part("UseDevelopmentEmulator").is_ok_and(|flag| flag.eq_ignore_ascii_case("true"));
        let invalid = || Error::ConnectionString("Endpoint");
        let authority =
            part("Endpoint")?.strip_prefix("sb://").ok_or_else(invalid)?.trim_end_matches('/');
        let (host, port) = match authority.rsplit_once(':').filter(|_| !authority.ends_with(']')) {
            Some((host, port)) => (host, port.parse().map_err(|_| invalid())?),
            None => (authority, if plain { 5672 } else { 5671 }),
        };
        let host = host.trim_matches(['[', ']']);
        Ok(Self {
            host,
            port,
            plain,
            key_name: part("SharedAccessKeyName")?,
            key: part("SharedAccessKey")?,
        })
    }

    /// Starts TLS, trusting what the system trusts.
    pub(super) async fn secure(&self, stream: TcpStream) -> io::Result<TlsStream<TcpStream>> {
        let config = ClientConfig::with_platform_verifier().map_err(io::Error::other)?;
        let name = ServerName::try_from(self.host.to_owned()).map_err(io::Error::other)?;
        TlsConnector::from(Arc::new(config)).connect(name, stream).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_hosts_ports_and_keys_that_end_in_padding() {
        let cases = [
            ("sb://127.0.0.1:4000;UseDevelopmentEmulator=true", ("127.0.0.1", 4000, true)),
            ("sb://[::1];UseDevelopmentEmulator=true", ("::1", 5672, true)),
            ("sb://bus.example/", ("bus.example", 5671, false)),
        ];
        for (text, expected) in cases {
            let text = format!("Endpoint={text};SharedAccessKeyName=root;SharedAccessKey=YQ==");
            let endpoint = Endpoint::parse(&text).unwrap();
            assert_eq!((endpoint.host, endpoint.port, endpoint.plain), expected);
            assert_eq!((endpoint.key_name, endpoint.key), ("root", "YQ=="));
        }
    }

    #[test]
    fn names_the_part_that_is_missing() {
        let error = Endpoint::parse("Endpoint=sb://host;SharedAccessKeyName=root").err().unwrap();
        assert_eq!(error.to_string(), "the connection string has no valid SharedAccessKey");
    }
}
