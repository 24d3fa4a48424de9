//! The stand-in's routes.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use axum::extract::{Query, State};
use axum::http::header::{AUTHORIZATION, CONTENT_TYPE, RETRY_AFTER};
use axum::http::{HeaderMap, Method, Uri};
use axum::response::Response;
use serde_json::{Value, json};

use super::monitor::Parameters;
use super::{Fault, Namespace, World, monitor};

/// A body, or `None` for a request that is never answered.
type Answer = Result<Option<String>, Fault>;

const NOT_FOUND: Fault = Fault(404, "ResourceNotFound", "The resource was not found.", None);
const FORBIDDEN: Fault = Fault(
    403,
    "AuthorizationFailed",
    "The client 'ann@example.com' does not have authorization to perform this action.",
    None,
);
/// ARM lets no larger reply through.
const REPLY_BYTES: usize = 8_000_000;
/// From so many queues on, a `nextLink` skips a page.
const LINKS_SKIP_FROM: usize = 1_900;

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
            let is_write = [Method::PATCH, Method::PUT].contains(method);
            let namespace = self.namespaces.get_mut(path).filter(|_| is_write).ok_or(NOT_FOUND)?;
            let is_answered = namespace.write(method == Method::PUT, &body)?;
            return Ok(is_answered.then(|| namespace.to_json(&query["api-version"]).to_string()));
        }
        if !self.admits_read(path.split('/').nth(2).unwrap_or_default()) {
            return Err(Fault(429, "SubscriptionRequestsThrottled", "Too many reads.", Some(5)));
        }
        match self.read(path, query)? {
            Some(body) if body.len() > REPLY_BYTES => {
                Err(Fault(500, "InternalServerError", "Encountered internal server error.", None))
            }
            body => Ok(body),
        }
    }

    fn read(&mut self, path: &str, query: &Parameters) -> Answer {
        let version = &query["api-version"];
        if path == "/subscriptions" {
            let ids: BTreeSet<_> =
                self.namespaces.keys().filter_map(|id| id.split('/').nth(2)).collect();
            let write = |id| Some(json!({"subscriptionId": id, "state": "Enabled"}));
            return self.list(path, query, ids.into_iter(), write);
        }
        if let Some(namespace) = self.namespaces.get_mut(path) {
            return if namespace.forbidden {
                Err(FORBIDDEN)
            } else {
                reply(namespace.look(version))
            };
        }
        let (scope, provider) = path.rsplit_once("/providers/").ok_or(NOT_FOUND)?;
        let subscription: String = scope.split_inclusive('/').take(3).collect();
        let all = || {
            let from = self.namespaces.range(subscription.clone()..);
            from.take_while(|(id, _)| id.starts_with(&subscription)).map(|(_, namespace)| namespace)
        };
        match provider {
            "microsoft.insights/metrics" => {
                let (subscription, name) =
                    (subscription.trim_end_matches('/'), scope.rsplit('/').next().unwrap());
                let id = format!(
                    "{subscription}/resourcegroups/shop/providers/microsoft.servicebus/namespaces/{name}"
                );
                let namespace = self.namespaces.get_mut(&id).ok_or(NOT_FOUND)?;
                if namespace.forbidden {
                    return Err(FORBIDDEN);
                }
                namespace.measured.push(Instant::now());
                let kept = self.series.as_mut();
                Ok((!namespace.hangs).then(|| monitor::metrics(namespace, query, kept)))
            }
            "microsoft.servicebus/namespaces" => {
                self.list(path, query, all(), |namespace| Some(namespace.to_json(version)))
            }
            "microsoft.insights/autoscalesettings" => {
                let is_listed =
                    |id: String| self.sight.reaches(&id) && id.to_lowercase().starts_with(scope);
                let seen = all().filter(|it| it.setting.is_some() && is_listed(it.setting_id()));
                self.list(path, query, seen, Namespace::setting_json)
            }
            // Rights are checked before a resource is looked for.
            _ if provider.starts_with("microsoft.insights/autoscalesettings/") => {
                Err(if self.sight.reaches(path) { NOT_FOUND } else { FORBIDDEN })
            }
            "microsoft.authorization/permissions" => {
                let hidden = (!self.sight.reaches(&format!("{scope}/")))
                    .then_some("Microsoft.Insights/autoscalesettings/*");
                let role = json!({"actions": ["*/read", "Microsoft.ServiceBus/*"], "notActions": Vec::from_iter(hidden)});
                reply(json!({"value": [role]}))
            }
            "microsoft.insights/eventtypes/management/values" => {
                let entries: Vec<_> = match query["$filter"].split_once("resourceUri eq '") {
                    Some((_, id)) => {
                        let id = id.trim_end_matches('\'').to_lowercase();
                        self.namespaces.get(&id).map(Namespace::logged_writes).unwrap_or_default()
                    }
                    None => all().flat_map(Namespace::logged_scales).collect(),
                };
                self.list(path, query, entries.into_iter(), Some)
            }
            _ => self.children(path, query),
        }
    }

    /// A namespace's queues, topics or Geo-DR aliases.
    fn children(&mut self, path: &str, query: &Parameters) -> Answer {
        let (id, kind) = path.rsplit_once('/').ok_or(NOT_FOUND)?;
        let namespace = self.namespaces.get_mut(id).ok_or(NOT_FOUND)?;
        if namespace.forbidden {
            return Err(FORBIDDEN);
        }
        if kind == "disasterrecoveryconfigs" {
            return reply(json!({"value": Vec::from_iter(namespace.pairing_json())}));
        }
        namespace.units = namespace.overtaken.take().unwrap_or(namespace.units);
        let count = if kind == "queues" { namespace.queues } else { 0 };
        self.list(path, query, 0..count, |name| Some(json!({"name": name.to_string()})))
    }

    fn list<T>(
        &self,
        path: &str,
        query: &Parameters,
        items: impl Iterator<Item = T>,
        write: impl Fn(T) -> Option<Value>,
    ) -> Answer {
        let number = |name| query.get(name).map(|number: &String| number.parse().unwrap());
        let (skip, top): (usize, usize) =
            (number("$skip").unwrap_or(0), number("$top").unwrap_or(self.page));
        let mut items = items.skip(skip);
        let value: Vec<_> = items.by_ref().take(top).filter_map(write).collect();
        let mut page = json!({"value": value});
        if items.next().is_some() {
            let skips = path.ends_with("/queues") && skip + top >= LINKS_SKIP_FROM;
            let mut link = url::Url::parse(&format!("{}{path}", self.next_origin)).unwrap();
            link.query_pairs_mut()
                .extend_pairs(query.iter().filter(|(name, _)| *name != "$skip"))
                .append_pair("$skip", &(skip + if skips { 2 * top } else { top }).to_string());
            page["nextLink"] = link.as_str().into();
        }
        reply(page)
    }
}

fn reply(body: Value) -> Answer {
    Ok(Some(body.to_string()))
}
