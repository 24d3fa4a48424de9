//! The stand-in's routes.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use axum::extract::{Query, State};
use axum::http::header::{AUTHORIZATION, CONTENT_TYPE, RETRY_AFTER};
use axum::http::{HeaderMap, Method, Uri};
use axum::response::Response;
use serde_json::{Value, json};

use super::{Fault, Namespace, Resize, World, monitor};

pub(super) type Parameters = HashMap<String, String>;

/// A body, or `None` for a request that is never answered.
type Answer = Result<Option<String>, Fault>;

const NOT_FOUND: Fault = Fault(404, "ResourceNotFound", "The resource was not found.", None);

pub(super) async fn answer(
    State(world): State<Arc<Mutex<World>>>,
    Query(query): Query<Parameters>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: String,
) -> Response {
    let path = uri.path().to_lowercase();
    let address = uri.to_string().to_lowercase();
    let answer = {
        let mut world = world.lock().unwrap();
        match world.faults.iter().position(|(text, _)| address.contains(text)) {
            Some(index) => Err(world.faults.remove(index).1),
            None => world.route(&method, &path, &query, &headers, &body),
        }
    };
    let (status, body, retry_after) = match answer {
        Ok(Some(body)) => (200, body, None),
        Ok(None) => std::future::pending().await,
        Err(Fault(status, code, message, retry_after)) => {
            (status, json!({"error": {"code": code, "message": message}}).to_string(), retry_after)
        }
    };
    if let Some(exchanges) = &mut world.lock().unwrap().exchanges {
        let body: Value = serde_json::from_str(&body).unwrap();
        exchanges
            .push(json!({"method": method.as_str(), "path": path, "status": status, "body": body}));
    }
    let reply = Response::builder().status(status).header(CONTENT_TYPE, "application/json");
    let reply = retry_after.iter().fold(reply, |reply, &secs| reply.header(RETRY_AFTER, secs));
    reply.body(body.into()).unwrap()
}

impl World {
    fn route(
        &mut self,
        method: &Method,
        path: &str,
        query: &Parameters,
        headers: &HeaderMap,
        body: &str,
    ) -> Answer {
        let token = format!("token-{}", self.token);
        if path.ends_with("/oauth2/v2.0/token") {
            self.sign_ins.push(body.to_owned());
            return reply(json!({
                "token_type": "Bearer",
                "access_token": token,
                "expires_in": 3599,
                "ext_expires_in": 3599,
            }));
        }
        if headers.get(AUTHORIZATION).is_none_or(|given| *given != format!("Bearer {token}")) {
            return Err(Fault(401, "ExpiredAuthenticationToken", "The token has expired.", None));
        }
        if !query.contains_key("api-version") {
            return Err(Fault(400, "MissingApiVersionParameter", "Give an api-version.", None));
        }
        if method != Method::GET {
            let body: Value = serde_json::from_str(body).unwrap_or_default();
            self.writes.push((path.to_owned(), body.clone()));
            let namespace = self.namespaces.get_mut(path).filter(|_| method == Method::PATCH);
            return namespace.ok_or(NOT_FOUND)?.patch(&body);
        }
        if !self.admits_read(path.split('/').nth(2).unwrap_or_default()) {
            return Err(Fault(429, "SubscriptionRequestsThrottled", "Too many reads.", Some(5)));
        }
        self.read(path, query)
    }

    fn read(&mut self, path: &str, query: &Parameters) -> Answer {
        if let Some(namespace) = self.namespaces.get_mut(path) {
            return reply(namespace.look());
        }
        let (scope, provider) = path.rsplit_once("/providers/").ok_or(NOT_FOUND)?;
        let within = || {
            let from = self.namespaces.range(scope.to_owned()..);
            from.take_while(|(id, _)| id.starts_with(scope)).map(|(_, namespace)| namespace)
        };
        match provider {
            "microsoft.insights/metrics" => {
                let id = scope.replace("insights/autoscalesettings", "servicebus/namespaces");
                let namespace = self.namespaces.get_mut(&id).ok_or(NOT_FOUND)?;
                namespace.measured.push(Instant::now());
                let kept = self.series.as_mut();
                Ok((!namespace.hangs).then(|| monitor::metrics(namespace, query, kept)))
            }
            "microsoft.servicebus/namespaces" => {
                self.list(path, query, within(), |namespace| Some(namespace.to_json()))
            }
            "microsoft.insights/autoscalesettings" => {
                let with_one = within().filter(|namespace| namespace.setting.is_some());
                self.list(path, query, with_one, Namespace::setting_json)
            }
            "microsoft.insights/eventtypes/management/values" => {
                let scaled = within().filter(|namespace| namespace.scaled.is_some());
                self.list(path, query, scaled, Namespace::logged_json)
            }
            _ => {
                let (id, kind) = path.rsplit_once('/').ok_or(NOT_FOUND)?;
                let namespace = self.namespaces.get_mut(id).ok_or(NOT_FOUND)?;
                namespace.units = namespace.overtaken.take().unwrap_or(namespace.units);
                let count = if kind == "queues" { namespace.queues } else { 0 };
                self.list(path, query, 0..count, |name| Some(json!({"name": name.to_string()})))
            }
        }
    }

    fn list<T>(
        &self,
        path: &str,
        query: &Parameters,
        items: impl Iterator<Item = T>,
        write: impl Fn(T) -> Option<Value>,
    ) -> Answer {
        let skip = query.get("$skip").map_or(0, |skip| skip.parse().unwrap());
        let mut items = items.skip(skip);
        let value: Vec<_> = items.by_ref().take(self.page).filter_map(write).collect();
        let mut page = json!({"value": value});
        if items.next().is_some() {
            let (origin, version, skip) =
                (&self.next_origin, &query["api-version"], skip + self.page);
            page["nextLink"] = format!("{origin}{path}?api-version={version}&$skip={skip}").into();
        }
        reply(page)
    }
}

impl Namespace {
    fn patch(&mut self, body: &Value) -> Answer {
        if let Some(fault) = self.faults.pop_front() {
            return Err(fault);
        }
        if self.updating.is_some() {
            return Err(Fault(429, "429", "SubCode=40901. Another operation is running.", None));
        }
        let mut sizes = [1, 2, 4, 8, 16].into_iter().map(|size| size * self.partitions);
        let units = sizes.find(|&size| body["sku"]["capacity"] == size);
        let units = units.ok_or(Fault(400, "BadRequest", "The capacity is not valid.", None))?;
        self.updating = Some(units).filter(|_| self.resize != Resize::LosesTheRequest);
        match self.resize {
            Resize::LosesTheReply | Resize::LosesTheRequest => Ok(None),
            _ => reply(self.to_json()),
        }
    }
}

fn reply(body: Value) -> Answer {
    Ok(Some(body.to_string()))
}
