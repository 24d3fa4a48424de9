//! The parts of a request, read as ARM reads them.

use std::str::FromStr;
use std::time::Duration;

use autobus_arm::json;
use axum::body::Body;
use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::http::{StatusCode, header};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::{Url, form_urlencoded};

use super::error::{Error, Result};

/// ARM's own limit on a request.
pub(super) const MAX_BODY_BYTES: usize = 4 << 20;
/// A body that takes longer than this to arrive is given up on.
const BODY_PATIENCE: Duration = Duration::from_secs(60);

/// The URL that was asked for, under the name by which the client knows this server.
pub(super) struct Address(Url);

impl Address {
    pub(super) fn of(parts: &Parts) -> Result<Self> {
        let host = || Authority::try_from(parts.headers.get(header::HOST)?.as_bytes()).ok();
        let authority = parts.uri.authority().cloned().or_else(host);
        let url = authority.and_then(|authority| Url::parse(&format!("https://{authority}")).ok());
        let mut url = url.ok_or_else(|| Error::bad_request("the request names no host"))?;
        url.set_path(parts.uri.path());
        url.set_query(parts.uri.query());
        Ok(Self(url))
    }

    pub(super) fn origin(&self) -> String {
        self.0.origin().ascii_serialization()
    }

    /// A query parameter, whose name may be in any case. An empty one counts as absent.
    pub(super) fn parameter(&self, name: &str) -> Option<String> {
        field(self.0.query().unwrap_or_default(), name)
    }

    pub(super) fn parsed<T: FromStr<Err: std::fmt::Display>>(
        &self,
        name: &str,
    ) -> Result<Option<T>> {
        let parsed = self.parameter(name).map(|text| text.parse()).transpose();
        parsed.map_err(|error| Error::bad_request(format!("`{name}` is wrong: {error}")))
    }

    /// The link to the page that starts after `token`.
    pub(super) fn next_link(&self, token: &str) -> String {
        let mut url = self.0.clone();
        let kept = self.0.query_pairs().filter(|(name, _)| !name.eq_ignore_ascii_case(SKIP_TOKEN));
        url.query_pairs_mut().clear().extend_pairs(kept).append_pair(SKIP_TOKEN, token);
        url.into()
    }
}

/// The query parameter that says where a page starts.
pub(super) const SKIP_TOKEN: &str = "$skiptoken";

impl<S: Sync> FromRequestParts<S> for Address {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        Self::of(parts)
    }
}

/// A field of a query or a form.
pub(super) fn field(encoded: &str, name: &str) -> Option<String> {
    form_urlencoded::parse(encoded.as_bytes())
        .find(|(key, value)| key.eq_ignore_ascii_case(name) && !value.is_empty())
        .map(|(_, value)| value.into_owned())
}

/// A time in a query. `az` leaves the zone off UTC, and a bare `+` arrives as a space.
pub(super) fn time(text: &str) -> Result<Timestamp> {
    let text = text.trim().replace(' ', "+");
    let in_utc = |_| TimeZone::UTC.to_timestamp(text.parse()?);
    let time = text.parse().or_else(in_utc);
    time.map_err(|_: jiff::Error| {
        Error::bad_request(format!("`{text}` is no time; write one as 2027-01-31T12:00:00Z"))
    })
}

/// A body of at most `limit` bytes, as text.
pub(super) async fn text(body: Body, limit: usize) -> Result<String> {
    let bytes = tokio::time::timeout(BODY_PATIENCE, axum::body::to_bytes(body, limit))
        .await
        .map_err(|_| {
            Error::new(StatusCode::REQUEST_TIMEOUT, "RequestTimeout", "the body did not arrive")
        })?
        .map_err(|_| {
            let message =
                format!("the request's body is larger than {limit} bytes, which is the limit");
            Error::new(StatusCode::PAYLOAD_TOO_LARGE, "RequestContentTooLarge", message)
        })?;
    String::from_utf8(bytes.into()).map_err(Error::content)
}

/// A body as lenient JSON.
pub(super) async fn value(body: Body) -> Result<Value> {
    json::parse_value(&text(body, MAX_BODY_BYTES).await?).map_err(Error::content)
}

/// A body of one of our own shapes.
pub(super) struct Payload<T>(pub(super) T);

impl<T: DeserializeOwned, S: Sync> FromRequest<S> for Payload<T> {
    type Rejection = Error;

    async fn from_request(request: Request, _: &S) -> Result<Self> {
        serde_json::from_value(value(request.into_body()).await?).map(Self).map_err(Error::content)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_read_as_az_writes_them() {
        let noon: Timestamp = "2027-01-02T12:00:00Z".parse().unwrap();
        for text in
            ["2027-01-02T12:00:00.000000", "2027-01-02T14:00:00+02:00", "2027-01-02T12:00:00 00:00"]
        {
            assert_eq!(time(text).unwrap(), noon, "{text}");
        }
        assert!(time("noon").is_err());
    }
}
