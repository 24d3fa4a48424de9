//! The portal: Azure's Scale page for each namespace, and the answers that it does not give.
//!
//! Pages are rendered here. The browser's part is small: it sends each edit of a [`form`] back,
//! patches the reply into the page, and hands figures to plotly.js.

mod assets;
mod attach;
mod deploy;
mod differences;
mod editor;
mod entities;
mod form;
mod history;
mod layout;
mod namespace;
mod overview;
mod plot;
mod protection;
mod session;
mod wording;
mod zones;

use std::sync::Arc;

use autobus_control::ErrorKind;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Router, middleware};

pub(crate) use self::session::{COMMAND_LINE, sign_in_link};
use crate::Shared;

/// Room for the largest template that ARM takes, once it is quoted inside a form's state.
const MAX_BODY_BYTES: usize = 4 * autobus_arm::json::MAX_BYTES;

type App = State<Arc<Shared>>;
type Result<T, E = Error> = std::result::Result<T, E>;

pub(crate) fn router(shared: Arc<Shared>) -> Router {
    // The guard also covers the fallback, so a route is closed unless it is listed as open.
    let guarded = Router::new()
        .route("/", get(overview::page))
        .route("/attach", get(attach::page).post(attach::update))
        .route("/deploy", get(deploy::page).post(deploy::update))
        .nest(
            "/namespaces/{name}",
            editor::router().merge(history::router()).merge(entities::router()),
        )
        .route("/sign-out", post(session::sign_out))
        .route(COMMAND_LINE, get(session::command_line))
        .fallback(async || Error::no_page())
        .layer(middleware::from_fn_with_state(shared.clone(), session::require));
    Router::new()
        .route("/sign-in", get(session::sign_in))
        .route(session::CALLBACK, get(session::callback))
        .route("/assets/{version}/{file}", get(assets::serve))
        .merge(guarded)
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .layer(middleware::from_fn_with_state(shared.clone(), protection::protect))
        .with_state(shared)
}

/// Why there is no page to show. It is a page itself.
#[derive(Debug)]
struct Error {
    status: StatusCode,
    message: String,
    /// Where to sign in, if that would help.
    way_in: Option<String>,
}

impl Error {
    fn new(status: StatusCode, message: impl ToString) -> Self {
        Self { status, message: message.to_string(), way_in: None }
    }

    fn no_page() -> Self {
        Self::new(StatusCode::NOT_FOUND, "There is no page at this address.")
    }

    fn offering(self, way_in: Option<String>) -> Self {
        Self { way_in, ..self }
    }

    fn bad_request(message: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }
}

impl From<autobus_control::Error> for Error {
    fn from(error: autobus_control::Error) -> Self {
        let status = match error.kind {
            ErrorKind::Invalid => StatusCode::BAD_REQUEST,
            ErrorKind::NotFound => StatusCode::NOT_FOUND,
            ErrorKind::Conflict | ErrorKind::Stale => StatusCode::CONFLICT,
            ErrorKind::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
        };
        Self::new(status, error)
    }
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let title = match self.status {
            StatusCode::UNAUTHORIZED => "Not signed in",
            status => status.canonical_reason().unwrap_or("Error"),
        };
        (self.status, layout::dead_end(title, &self.message, self.way_in.as_deref()))
            .into_response()
    }
}

/// Runs work that takes a while where it holds up no other request.
async fn aside<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    let done = tokio::task::spawn_blocking(work).await;
    done.map_err(|error| Error::new(StatusCode::INTERNAL_SERVER_ERROR, error))
}
