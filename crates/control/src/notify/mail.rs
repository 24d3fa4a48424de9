//! Sends e-mail over SMTP.

use std::net::IpAddr;
use std::time::Duration;

use lettre::message::Mailbox;
use lettre::message::header::ContentType;
use lettre::transport::smtp::authentication::Credentials;
use lettre::transport::smtp::client::{Certificate, Tls, TlsParameters};
use lettre::{AsyncSmtpTransport, AsyncTransport, Message, Tokio1Executor};
use percent_encoding::percent_decode_str;
use secrecy::ExposeSecret;
use url::Url;

use super::undelivered::Undelivered;
use crate::error::{Error, Result};
use crate::options::MailOptions;
use autobus_azure::trust;

const TIMEOUT: Duration = Duration::from_secs(30);

pub(super) struct Mailer {
    transport: Option<AsyncSmtpTransport<Tokio1Executor>>,
    from: Mailbox,
}

impl Mailer {
    pub(super) fn new(options: &MailOptions) -> Result<Self> {
        let from = options.from.as_deref().unwrap_or("autobus <autobus@localhost>");
        let from = from.parse().map_err(|error| {
            Error::invalid("BadRequest", format!("the sender `{from}` is no address: {error}"))
        })?;
        let transport = options.smtp.as_ref().map(|url| transport(url.expose_secret()));
        Ok(Self { transport: transport.transpose()?, from })
    }

    pub(super) async fn send(
        &self,
        to: &str,
        subject: &str,
        text: &str,
    ) -> Result<(), Undelivered> {
        let for_good = |problem: &dyn ToString| Undelivered::ForGood(problem.to_string());
        let transport = self.transport.as_ref();
        let transport = transport.ok_or_else(|| for_good(&"no SMTP server is set; see --smtp"))?;
        let message = Message::builder()
            .from(self.from.clone())
            .to(mailbox(to).ok_or_else(|| for_good(&"this is not an e-mail address"))?)
            .subject(subject.replace(char::is_control, " "))
            .message_id(None)
            .header(ContentType::TEXT_PLAIN)
            .body(text.to_owned())
            .map_err(|error| for_good(&error))?;
        match tokio::time::timeout(TIMEOUT, transport.send(message)).await {
            Ok(Ok(_)) => Ok(()),
            Ok(Err(error)) if error.is_permanent() => Err(for_good(&error)),
            Ok(Err(error)) => Err(Undelivered::ForNow(error.to_string())),
            Err(_) => Err(Undelivered::ForNow("the SMTP server does not answer".to_owned())),
        }
    }
}

pub(super) fn mailbox(address: &str) -> Option<Mailbox> {
    address.trim().parse().ok()
}

fn transport(url: &str) -> Result<AsyncSmtpTransport<Tokio1Executor>> {
    // The URL holds a password, so no message repeats it.
    let malformed = || {
        Error::invalid("BadRequest", "the SMTP URL must be smtp[s]://[USER:PASSWORD@]HOST[:PORT]")
    };
    let url = Url::parse(url).map_err(|_| malformed())?;
    let host = url.host_str().ok_or_else(malformed)?.trim_matches(['[', ']']);

    let roots = trust::extra_roots()?.into_iter();
    let tls = roots
        .filter_map(|root| Certificate::from_der(root.to_vec()).ok())
        .fold(TlsParameters::builder(host.to_owned()), |tls, root| tls.add_root_certificate(root))
        .build()
        .map_err(|error| Error::unavailable(format!("cannot set up TLS for SMTP: {error}")))?;
    let loopback = host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
    let (tls, port) = match url.scheme() {
        "smtps" => (Tls::Wrapper(tls), 465),
        "smtp" if loopback => (Tls::Opportunistic(tls), 25),
        "smtp" => (Tls::Required(tls), 587),
        _ => return Err(malformed()),
    };

    let mut builder = AsyncSmtpTransport::<Tokio1Executor>::builder_dangerous(host)
        .port(url.port().unwrap_or(port))
        .tls(tls);
    if let Some(password) = url.password() {
        let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        builder = builder.credentials(Credentials::new(decode(url.username()), decode(password)));
    }
    Ok(builder.build())
}
