//! The server's certificate: the user's own, or one made on the first start.

use std::path::{Path, PathBuf};
use std::{fs, io};

use axum_server::tls_rustls::RustlsConfig;
use rcgen::{CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair};

use crate::Error;
use crate::connection::write_private;

/// A server identity, as PEM files.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Certificate {
    /// The chain, from the server's own certificate up to the root.
    pub chain: PathBuf,
    /// The private key.
    pub key: PathBuf,
}

impl Certificate {
    /// The data folder's self-signed certificate for this machine's loopback and for `hosts`. It is
    /// made once for each set of hosts.
    ///
    /// It is no authority, so trusting it vouches for this server and nothing else.
    pub fn self_signed(data: &Path, hosts: &[String]) -> Result<Self, Error> {
        let mut names = ["localhost", "127.0.0.1", "::1"].map(str::to_owned).to_vec();
        names.extend_from_slice(hosts);
        names.sort();
        names.dedup();
        let digest = ring::digest::digest(&ring::digest::SHA256, names.join(" ").as_bytes());
        let stem: String = digest.as_ref()[..4].iter().map(|byte| format!("{byte:02x}")).collect();
        // One file holds both halves, so that they are written together or not at all.
        let path = data.join(format!("tls-{stem}.pem"));
        if !path.exists() {
            let written = generate(names)
                .map_err(io::Error::other)
                .and_then(|pem| write_private(&path, pem.as_bytes()));
            written.map_err(|source| Error::File { path: path.clone(), source })?;
        }
        Ok(Self { chain: path.clone(), key: path })
    }

    /// Loads it for serving, and leaves a copy of its certificates at `trust` for clients. A copy
    /// stays true to what is served when the original is renewed.
    pub(crate) async fn load(&self, trust: &Path) -> Result<RustlsConfig, Error> {
        let failed = |path: &Path| {
            let path = path.to_owned();
            move |source| Error::File { path, source }
        };
        let chain = fs::read(&self.chain).map_err(failed(&self.chain))?;
        let key = fs::read(&self.key).map_err(failed(&self.key))?;
        // The chain's file may hold the key too, which clients must not be handed.
        let mut blocks =
            pem::parse_many(&chain).map_err(io::Error::other).map_err(Error::Certificate)?;
        blocks.retain(|block| block.tag() == "CERTIFICATE");
        let config = RustlsConfig::from_pem(chain, key).await.map_err(Error::Certificate)?;
        write_private(trust, pem::encode_many(&blocks).as_bytes()).map_err(failed(trust))?;
        Ok(config)
    }
}

fn generate(names: Vec<String>) -> Result<String, rcgen::Error> {
    let mut parameters = CertificateParams::new(names)?;
    // Clients look a trusted certificate up by its name, so two servers must not share one.
    let name = format!("autobus {}", uuid::Uuid::new_v4());
    parameters.distinguished_name.push(DnType::CommonName, name);
    parameters.is_ca = IsCa::ExplicitNoCa;
    parameters.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    let key = KeyPair::generate()?;
    Ok(parameters.self_signed(&key)?.pem() + &key.serialize_pem())
}
