//! Whom outgoing TLS connections trust, and the HTTP client built on that.

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use crate::options::SetupError;

/// The roots to trust beside the platform's.
///
/// `SSL_CERT_FILE` is meant to add trust, but on Linux it makes the platform's verifier forget the
/// system store. The public roots therefore come along with it.
pub fn extra_roots() -> Result<Vec<CertificateDer<'static>>, SetupError> {
    let mut roots = webpki_root_certs::TLS_SERVER_ROOT_CERTS.to_vec();
    if let Some(path) = std::env::var_os("SSL_CERT_FILE").filter(|path| !path.is_empty()) {
        let own =
            CertificateDer::pem_file_iter(&path).and_then(Iterator::collect::<Result<Vec<_>, _>>);
        roots.extend(
            own.map_err(|error| {
                SetupError(format!("SSL_CERT_FILE ({}): {error}", path.display()))
            })?,
        );
    }
    Ok(roots)
}

/// Builds a client that follows no redirect: one could carry a secret to another host.
pub fn http_client(builder: reqwest::ClientBuilder) -> Result<reqwest::Client, SetupError> {
    // Fails only when a provider is installed already.
    #[expect(
        deprecated,
        reason = "ring lacks post-quantum algorithms, but builds with only a C compiler"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let roots = extra_roots()?;
    let roots = roots.iter().filter_map(|root| reqwest::Certificate::from_der(root).ok());
    builder
        .user_agent(concat!("autobus/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none())
        .tls_certs_merge(roots)
        .build()
        .map_err(|error| SetupError(format!("cannot set up TLS: {error}")))
}
