//! What a key without the Manage right is told. The words are Azure's, as the live tests of
//! Microsoft's Go SDK show them.

use autobus_control::Kind;
use axum::http::{Method, StatusCode};

use super::error::Error;
use super::route::Route;

pub(super) fn of(method: &Method, route: &Route) -> Error {
    let (detail, operation) = match *method {
        Method::PUT => (
            "Authorization failed for specified action: Manage,EntityWrite.",
            "CreateOrUpdateSubscription",
        ),
        Method::DELETE => (
            "Authorization failed for specified action: Manage,EntityDelete.",
            "DeleteSubscription",
        ),
        _ => ("Manage,EntityRead claims required for this operation.", "GetSubscription"),
    };
    let error = Error::new(StatusCode::UNAUTHORIZED, detail);
    let operation = match route {
        Route::List(Kind::Subscription, _) => "EnumerateSubscriptions",
        Route::Entity(ids) if matches!(Kind::of(&ids[0]), Ok(Kind::Subscription)) => operation,
        _ => return error,
    };
    error.with_reason(format!(
        "SubCode=40100: Unauthorized : Unauthorized access for '{operation}' operation"
    ))
}
