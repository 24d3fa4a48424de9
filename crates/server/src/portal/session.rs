//! Getting in and out of the portal: by a link that works once, or through the identity provider.

use autobus_control::{Author, Control, Door, Result as Stored};
use axum::extract::{Query, Request, State};
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use axum_extra::extract::cookie::{Cookie, CookieJar, SameSite};
use jiff::Timestamp;
use maud::{Markup, html};
use serde::{Deserialize, Serialize};

use super::{App, Error, Result, layout, protection};
use crate::access::{Attempt, Caller, Failure, Provider, Purpose};
use crate::{Role, Shared};

const SESSION_COOKIE: &str = "autobus";
const ATTEMPT_COOKIE: &str = "autobus-sign-in";
/// Where the provider sends a browser back to.
pub(super) const CALLBACK: &str = "/sign-in/callback";
pub(crate) const COMMAND_LINE: &str = "/command-line";

/// A link that signs `caller` in, once and soon.
pub(crate) async fn sign_in_link(shared: &Shared, caller: &Caller) -> Stored<String> {
    let link = shared.access.grant(Purpose::Link, caller).await?;
    Ok(format!("{}/sign-in?key={}", shared.portal_origin, link.secret))
}

/// Lets through only a browser that has signed in. Handlers can then take the [`Caller`].
pub(super) async fn require(
    State(shared): App,
    jar: CookieJar,
    mut request: Request,
    next: Next,
) -> Result<Response> {
    let Some(caller) = signed_in(&shared, &jar).await? else {
        let message = match shared.access.provider() {
            Some(_) => "Sign in with your organisation's account.",
            None => "To sign in, open the link that `autobus portal` prints.",
        };
        return Err(not_signed_in(&shared, message, request.uri()));
    };
    request.extensions_mut().insert(caller);
    Ok(next.run(request).await)
}

pub(super) fn author(caller: &Caller) -> Author {
    Author::new(&caller.name, Door::Portal)
}

/// The controller, with `caller` as the author of each change.
pub(super) fn control_for(shared: &Shared, caller: &Caller) -> Control {
    shared.control.by(author(caller))
}

/// Refuses a caller who does not have `role`.
pub(super) fn demand(caller: &Caller, role: Role) -> Result<()> {
    if caller.role < role {
        return Err(Error::new(StatusCode::FORBIDDEN, caller.refusal(role) + "."));
    }
    Ok(())
}

#[derive(Deserialize)]
pub(super) struct Entry {
    /// The secret of a link.
    key: Option<String>,
    /// The page to show afterwards.
    to: Option<String>,
}

/// What a browser holds while it is at the provider.
#[derive(Serialize, Deserialize)]
struct Away {
    attempt: Attempt,
    to: String,
}

/// Trades a link for a cookie, or else sends the browser to the provider.
pub(super) async fn sign_in(
    State(shared): App,
    jar: CookieJar,
    (uri, headers): (Uri, HeaderMap),
    Query(entry): Query<Entry>,
) -> Result<Response> {
    if let (None, Some(provider)) = (&entry.key, shared.access.provider()) {
        // The browser must come back under the name that it holds the cookie for.
        let scheme = if is_secure(&shared) { "https" } else { "http" };
        let host = protection::host(&uri, &headers).unwrap_or_default();
        let begun = provider.begin(format!("{scheme}://{host}{CALLBACK}")).await;
        let (url, attempt) = begun.map_err(|failure| failed(&shared, &failure))?;
        let away = Away { attempt, to: entry.to.unwrap_or_default() };
        let away = serde_json::to_string(&away).expect("an attempt has only text for keys");
        let jar = jar.add(cookie(&shared, ATTEMPT_COOKIE, away));
        return Ok((jar, Redirect::to(url.as_str())).into_response());
    }
    match shared.access.redeem(Purpose::Link, &entry.key.unwrap_or_default()).await? {
        Some(caller) => welcome(&shared, jar, &caller, "/").await,
        // Going back to a link that has done its work is no mistake.
        None if signed_in(&shared, &jar).await?.is_some() => Ok(Redirect::to("/").into_response()),
        None => {
            let message =
                "A link works once, and for 10 minutes. `autobus portal` prints a new one.";
            Err(not_signed_in(&shared, message, &Uri::default()))
        }
    }
}

/// What the provider sends a browser back with.
#[derive(Deserialize)]
pub(super) struct Answer {
    #[serde(default)]
    state: String,
    code: Option<String>,
    error: Option<String>,
}

pub(super) async fn callback(
    State(shared): App,
    jar: CookieJar,
    Query(answer): Query<Answer>,
) -> Result<Response> {
    let provider = shared.access.provider().ok_or_else(Error::no_page)?;
    let away = value(&shared, &jar, ATTEMPT_COOKIE).and_then(|it| serde_json::from_str(&it).ok());
    let jar = jar.remove(cookie(&shared, ATTEMPT_COOKIE, String::new()));
    match come_back(&shared, provider, away, answer).await {
        Ok((caller, to)) => welcome(&shared, jar, &caller, &to).await,
        Err(error) => Ok((jar, error).into_response()),
    }
}

/// Who has come back, and the page that they were after.
async fn come_back(
    shared: &Shared,
    provider: &Provider,
    away: Option<Away>,
    answer: Answer,
) -> Result<(Caller, String)> {
    let refused = |why: String| failed(shared, &Failure::Refused(why));
    let Away { attempt, to } =
        away.ok_or_else(|| refused("it is over, or was not started in this browser".to_owned()))?;
    let code = answer.code.ok_or_else(|| {
        refused(format!("the provider answered `{:.40}`", answer.error.unwrap_or_default()))
    })?;
    let person = provider.finish(attempt, &answer.state, code).await;
    let person = person.map_err(|failure| failed(shared, &failure))?;
    let name = person.name.clone();
    let Some(caller) = shared.access.admit(person) else {
        tracing::warn!(?name, "sign-in refused: no role");
        let message = format!(
            "You are `{name}`, and none of your groups or app roles has a role here. \
             Ask whoever runs this server for one."
        );
        return Err(Error::new(StatusCode::FORBIDDEN, message));
    };
    Ok((caller, to))
}

async fn welcome(shared: &Shared, jar: CookieJar, caller: &Caller, to: &str) -> Result<Response> {
    let session = shared.access.grant(Purpose::Cookie, caller).await?;
    let mut cookie = cookie(shared, SESSION_COOKIE, session.secret);
    let life = session.expires.duration_since(Timestamp::now()).unsigned_abs();
    cookie.set_max_age(life.try_into().ok());
    tracing::info!(name = ?caller.name, role = caller.role.name(), "signed in to the portal");
    Ok((jar.add(cookie), Redirect::to(own_page(to))).into_response())
}

pub(super) async fn sign_out(State(shared): App, jar: CookieJar) -> Result<Response> {
    let secret = value(&shared, &jar, SESSION_COOKIE).unwrap_or_default();
    shared.access.revoke(Purpose::Cookie, &secret).await?;
    let jar = jar.remove(cookie(&shared, SESSION_COOKIE, String::new()));
    Ok((jar, Redirect::to("/")).into_response())
}

/// The page that `autobus login` sends a person to.
pub(super) async fn command_line(State(shared): App, caller: Caller) -> Result<Markup> {
    if !caller.is_person() {
        let message = "The command line signs in as a person, and this browser came in by a link.";
        let error = Error::new(StatusCode::FORBIDDEN, message);
        return Err(error.offering(way_in(&shared, &Uri::from_static(COMMAND_LINE))));
    }
    let code = shared.access.grant(Purpose::Code, &caller).await?.secret;
    let content = html! {
        div.title { h1 { "Sign in to the command line" } }
        section.card.narrow {
            div.field {
                label for="code" { "Paste this code where " code { "autobus login" } " asks for it" }
                input #code readonly value=(code);
            }
            div { button.primary type="button" data-copy="code" { "Copy" } }
            p.hint { "It works once, and for 10 minutes. Whoever has it acts as you, so give it to nobody." }
        }
    };
    Ok(layout::page(&caller, "Command line", content))
}

async fn signed_in(shared: &Shared, jar: &CookieJar) -> Stored<Option<Caller>> {
    match value(shared, jar, SESSION_COOKIE) {
        Some(secret) => shared.access.redeem(Purpose::Cookie, &secret).await,
        None => Ok(None),
    }
}

fn not_signed_in(shared: &Shared, message: &str, wanted: &Uri) -> Error {
    Error::new(StatusCode::UNAUTHORIZED, message).offering(way_in(shared, wanted))
}

fn failed(shared: &Shared, failure: &Failure) -> Error {
    tracing::warn!(cause = ?failure.to_string(), "sign-in failed");
    let status = match failure {
        Failure::Unavailable(_) => StatusCode::BAD_GATEWAY,
        Failure::Refused(_) => StatusCode::UNAUTHORIZED,
    };
    Error::new(status, format!("{failure}.")).offering(way_in(shared, &Uri::default()))
}

/// The address at which to sign in and then see `wanted`, if there is a provider.
fn way_in(shared: &Shared, wanted: &Uri) -> Option<String> {
    let to = wanted.path_and_query().map_or("/", |it| it.as_str());
    let to: String = url::form_urlencoded::byte_serialize(to.as_bytes()).collect();
    shared.access.provider().map(|_| format!("/sign-in?to={to}"))
}

/// `to`, if it is a page of the portal. To a browser `//host` and `/\host` are other sites.
fn own_page(to: &str) -> &str {
    let is_plain = to.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
    if is_plain && to.starts_with('/') && !to.starts_with("//") { to } else { "/" }
}

fn value(shared: &Shared, jar: &CookieJar, name: &str) -> Option<String> {
    Some(jar.get(&full_name(shared, name))?.value().to_owned())
}

fn cookie(shared: &Shared, name: &str, value: String) -> Cookie<'static> {
    let cookie = Cookie::build((full_name(shared, name), value)).path("/").http_only(true);
    cookie.same_site(SameSite::Lax).secure(is_secure(shared)).build()
}

/// Two installations on one machine must not sign each other out. The prefix keeps a neighbouring
/// host from setting the cookie.
fn full_name(shared: &Shared, name: &str) -> String {
    let prefix = if is_secure(shared) { "__Host-" } else { "" };
    format!("{prefix}{name}-{:.8}", shared.control.tenant_id())
}

fn is_secure(shared: &Shared) -> bool {
    shared.portal_origin.starts_with("https:")
}

#[cfg(test)]
mod tests {
    use super::own_page;

    #[test]
    fn signing_in_leads_only_to_a_page_of_the_portal() {
        assert_eq!(own_page("/namespaces/a?b=c"), "/namespaces/a?b=c");
        for to in ["", "https://other.example", "//other.example", "/\\other.example", "/\t/other"]
        {
            assert_eq!(own_page(to), "/", "{to}");
        }
    }
}
