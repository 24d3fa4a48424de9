//! The files that pages load. They are part of the binary, and a browser fetches each one once.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Read;
use std::sync::LazyLock;

use autobus_advisor::chart::PLOTLY_JS;
use axum::extract::Path;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use flate2::Compression;
use flate2::read::GzEncoder;

use super::{Error, Result, aside};

const SCRIPT: &str = "text/javascript; charset=utf-8";
const PLOTLY: &str = "plotly.js";

/// The name, media type and text of each file.
const FILES: [(&str, &str, &str); 9] = [
    ("icon.svg", "image/svg+xml", include_str!("assets/icon.svg")),
    ("portal.css", "text/css; charset=utf-8", include_str!("assets/portal.css")),
    ("portal.js", SCRIPT, include_str!("assets/portal.js")),
    ("charts.js", SCRIPT, include_str!("assets/charts.js")),
    ("forms.js", SCRIPT, include_str!("assets/forms.js")),
    ("morph.js", SCRIPT, include_str!("assets/morph.js")),
    ("panels.js", SCRIPT, include_str!("assets/panels.js")),
    ("server.js", SCRIPT, include_str!("assets/server.js")),
    (PLOTLY, SCRIPT, PLOTLY_JS),
];

/// Part of every file's address, so that a new build is never met with an old script.
static VERSION: LazyLock<u64> = LazyLock::new(|| {
    let mut hasher = DefaultHasher::new();
    // The banner of plotly.js, which names its version, stands for its megabytes.
    FILES.map(|(name, _, text)| if name == PLOTLY { &text[..100] } else { text }).hash(&mut hasher);
    hasher.finish()
});

static PLOTLY_GZIP: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let mut packed = Vec::new();
    let mut encoder = GzEncoder::new(PLOTLY_JS.as_bytes(), Compression::fast());
    encoder.read_to_end(&mut packed).expect("reading memory cannot fail");
    packed
});

/// Where a page finds a file.
pub(super) fn url(name: &str) -> String {
    format!("/assets/{:x}/{name}", *VERSION)
}

pub(super) async fn serve(
    Path((_version, name)): Path<(String, String)>,
    request: HeaderMap,
) -> Result<Response> {
    let Some(&(_, media_type, text)) = FILES.iter().find(|(known, ..)| *known == name) else {
        return Err(Error::new(StatusCode::NOT_FOUND, "There is no such file."));
    };
    let headers = [
        (header::CONTENT_TYPE, media_type),
        (header::CACHE_CONTROL, "max-age=31536000, immutable"),
        (header::VARY, "accept-encoding"),
    ];
    let encodings = request.get(header::ACCEPT_ENCODING).and_then(|value| value.to_str().ok());
    if name == PLOTLY && encodings.is_some_and(|encodings| encodings.contains("gzip")) {
        let packed = aside(|| PLOTLY_GZIP.as_slice()).await?;
        return Ok((headers, [(header::CONTENT_ENCODING, "gzip")], packed).into_response());
    }
    Ok((headers, text).into_response())
}
