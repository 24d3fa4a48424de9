//! The routes of Azure Resource Manager.

mod activity;
mod deployments;
mod filter;
mod grid;
mod metrics;
mod resources;
mod route;
mod subscription;

use autobus_control::{Control, Kind};
use axum::Json;
use axum::extract::Request;
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use self::route::{Endpoint, Route};
use super::author::Authored;
use super::error::{Error, Result};
use super::request::{self, Address};
use crate::access::{Caller, Role};

/// Who asks what of which controller.
struct Call<'a> {
    control: &'a Control,
    role: Role,
    address: Address,
}

impl Call<'_> {
    /// A page of a list, with a link to the next if that starts somewhere.
    fn page(&self, value: Vec<Value>, next: Option<String>) -> Value {
        let mut page = json!({"value": []});
        page["value"] = value.into();
        if let Some(next) = next {
            page["nextLink"] = self.address.next_link(&next).into();
        }
        page
    }
}

pub(super) async fn answer(
    Authored(control): Authored,
    Caller { role, .. }: Caller,
    address: Address,
    request: Request,
) -> Result<Response> {
    let route = Route::parse(request.uri().path())?;
    if address.parameter("api-version").is_none() {
        let message = "the query parameter `api-version` is required";
        return Err(Error::new(StatusCode::BAD_REQUEST, "MissingApiVersionParameter", message));
    }
    let (control, method) = (&control, request.method().clone());
    let (call, body) = (Call { control, role, address }, request.into_body());
    let (id, endpoint) = match route {
        Route::Scoped(id, endpoint) => (id, endpoint),
        _ if method != Method::GET => return Err(Error::no_method()),
        Route::Tenants => {
            return Ok(Json(call.page(vec![subscription::tenant(control)], None)).into_response());
        }
        Route::Subscriptions => {
            return Ok(Json(call.page(vec![subscription::own(control)], None)).into_response());
        }
    };
    control.check_subscription(&id)?;

    let reply = match (method, endpoint) {
        (Method::HEAD, Endpoint::Item(_)) => {
            return Ok(control.get(&id).await.map(|_| StatusCode::NO_CONTENT)?.into_response());
        }
        (Method::DELETE, Endpoint::Item(kind)) => {
            return Ok(resources::delete(&call, kind, &id).await?.into_response());
        }
        (Method::PUT, Endpoint::Item(Kind::Deployment)) => {
            deployments::create(&call, &id, body).await?
        }
        (Method::PUT, Endpoint::Item(kind)) => {
            return resources::put(&call, kind, &id, request::value(body).await?).await;
        }
        (Method::PATCH, Endpoint::Item(_)) => {
            control.patch(&id, request::value(body).await?).await?.resource.body
        }
        (Method::GET, Endpoint::Item(kind)) => resources::get(&call, kind, &id).await?,
        (Method::GET, Endpoint::Collection(kind)) => resources::list(&call, kind, &id).await?,
        (Method::GET, Endpoint::Resources) => resources::summaries(&call, &id).await?,
        (Method::GET, Endpoint::Aliases) => {
            control.get(&id).await.map(|_| call.page(Vec::new(), None))?
        }
        (Method::GET, Endpoint::NetworkRules) => resources::network_rules(&call, &id).await?,
        (Method::PUT, Endpoint::NetworkRules) => {
            let rules = Kind::NetworkRules.id(&id, "default");
            return resources::put(&call, Kind::NetworkRules, &rules, request::value(body).await?)
                .await;
        }
        (Method::POST, Endpoint::ListKeys) => json!(control.keys(&id).await?),
        (Method::POST, Endpoint::RegenerateKeys) => {
            json!(control.regenerate_key(&id, request::value(body).await?).await?)
        }
        (Method::POST, Endpoint::Validate) => deployments::validate(&call, &id, body).await?,
        (Method::POST, Endpoint::WhatIf) => deployments::what_if(&call, &id, body).await?,
        (Method::GET, Endpoint::Operations) => deployments::operations(&call, &id).await?,
        (Method::GET, Endpoint::Metrics) => return metrics::values(&call, &id).await,
        (Method::GET, Endpoint::MetricDefinitions) => metrics::definitions(&call, &id).await?,
        (Method::GET, Endpoint::PredictiveMetrics) => metrics::predictive(&call, &id).await?,
        (Method::GET, Endpoint::ActivityLog) => activity::list(&call).await?,
        (Method::GET, Endpoint::Subscription) => subscription::own(control),
        (Method::GET, Endpoint::Providers) => call.page(subscription::providers(&id), None),
        (Method::GET | Method::POST, Endpoint::Provider(name)) => {
            subscription::provider(&id, &name)?
        }
        _ => return Err(Error::no_method()),
    };
    Ok(Json(reply).into_response())
}
