//! The routes under `/autobus/v1`, for what ARM has no shape for.

use std::sync::Arc;

use autobus_arm::ResourceId;
use autobus_control::{
    Attachment, Cause, Control, Event, Happening, HistoryQuery, Month, Overview, Pause, Permission,
    Pin, Savings,
};
use axum::extract::{FromRequestParts, Path, State};
use axum::http::request::Parts;
use axum::routing::{delete, get, post, put};
use axum::{Json, Router};
use serde_json::{Value, json};

use super::author::Authored;
use super::error::{Error, Result};
use super::request::{Address, Payload};
use super::wire::{Attach, Attached, Entry, History, Namespace, Namespaces, Scale};
use crate::Shared;
use crate::access::{Credentials, Role};

type App = State<Arc<Shared>>;

pub(super) fn router() -> Router<Arc<Shared>> {
    Router::new()
        .route("/namespaces", get(list).post(attach))
        .route("/namespaces/{name}", get(async |Named(overview)| Json(Namespace::from(overview))))
        .route("/history", get(whole_history))
        .route("/namespaces/{name}/history", get(history))
        .route("/namespaces/{name}/forecast", get(forecast))
        .route("/namespaces/{name}/scale", put(scale))
        .route("/namespaces/{name}/pause", put(pause))
        .route("/namespaces/{name}/pin", put(pin))
        .route("/namespaces/{name}/acceptLoss", put(accept_loss))
        .route("/namespaces/{name}/notify", post(notify))
        .route("/namespaces/{name}/attachment", delete(detach))
        .route("/savings", get(savings))
        .route("/identities/{name}/listSecret", post(list_secret))
        .route("/identities/{name}/rotate", post(rotate))
}

/// The namespace that the path names.
struct Named(Overview);

impl FromRequestParts<Arc<Shared>> for Named {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, shared: &Arc<Shared>) -> Result<Self> {
        let Path(name) =
            Path::<String>::from_request_parts(parts, shared).await.map_err(Error::bad_request)?;
        Ok(Self(shared.control.namespace(&name).await?))
    }
}

async fn list(State(shared): App) -> Result<Json<Namespaces>> {
    let namespaces = shared.control.overview().await?.into_iter().map(Namespace::from).collect();
    Ok(Json(Namespaces { namespaces, troubles: shared.control.troubles() }))
}

async fn savings(State(shared): App, address: Address) -> Result<Json<Savings>> {
    let month = address.parsed("month")?.unwrap_or_else(|| Month::of(jiff::Timestamp::now()));
    let name: Option<String> = address.parsed("name")?;
    Ok(Json(shared.control.savings(month, name.as_deref()).await?))
}

/// A namespace as an order has left it.
async fn afterwards(control: &Control, id: &ResourceId) -> Result<Json<Namespace>> {
    Ok(Json(control.namespace(id.as_str()).await?.into()))
}

async fn history(
    State(shared): App,
    Named(namespace): Named,
    address: Address,
) -> Result<Json<History>> {
    let query = history_query(&address)?;
    let events = shared.control.history(&namespace.id, query).await?;
    Ok(Json(History::of(events.iter().map(Entry::from).collect(), query)))
}

async fn whole_history(State(shared): App, address: Address) -> Result<Json<History>> {
    const NEWEST_ENTRIES: u32 = 1_000;
    let mut query = history_query(&address)?;
    query.limit.get_or_insert(NEWEST_ENTRIES);
    let events = shared.control.whole_history(query).await?.into_iter();
    let entries = events.map(|(namespace, event)| Entry { namespace, ..Entry::from(&event) });
    Ok(Json(History::of(entries.collect(), query)))
}

fn history_query(address: &Address) -> Result<HistoryQuery> {
    Ok(HistoryQuery {
        from: address.parsed("from")?,
        to: None,
        changes_only: !address.parsed("all")?.unwrap_or(false),
        limit: address.parsed("last")?,
    })
}

impl History {
    fn of(entries: Vec<Entry>, query: HistoryQuery) -> Self {
        let changes = entries.iter().filter(|entry| entry.kind == "changed").cloned().collect();
        Self { changes, events: (!query.changes_only).then_some(entries) }
    }
}

async fn forecast(State(shared): App, Named(namespace): Named) -> Result<Json<Value>> {
    Ok(Json(json!({"points": shared.control.forecast(&namespace.id).await?})))
}

async fn scale(
    Authored(control): Authored,
    Named(namespace): Named,
    Payload(order): Payload<Scale>,
) -> Result<Json<Namespace>> {
    match order.units {
        Some(units) => control.scale(&namespace.id, units).await?,
        None => control.resume(&namespace.id).await?,
    }
    afterwards(&control, &namespace.id).await
}

async fn pause(
    Authored(control): Authored,
    Named(namespace): Named,
    Payload(pause): Payload<Pause>,
) -> Result<Json<Namespace>> {
    control.pause(&namespace.id, pause).await?;
    afterwards(&control, &namespace.id).await
}

async fn pin(
    Authored(control): Authored,
    Named(namespace): Named,
    Payload(pin): Payload<Option<Pin>>,
) -> Result<Json<Namespace>> {
    control.pin(&namespace.id, pin).await?;
    afterwards(&control, &namespace.id).await
}

async fn accept_loss(
    Authored(control): Authored,
    Named(namespace): Named,
) -> Result<Json<Namespace>> {
    control.accept_loss(&namespace.id).await?;
    afterwards(&control, &namespace.id).await
}

async fn notify(State(shared): App, Named(namespace): Named) -> Result<Json<Value>> {
    Ok(Json(json!({"deliveries": shared.control.test_notification(&namespace.id).await?})))
}

async fn attach(
    Authored(control): Authored,
    Payload(order): Payload<Attach>,
) -> Result<Json<Attached>> {
    let Attach { id, setting, policy, apply, watch, recorded_units } = order;
    let permission = match (apply, watch) {
        (true, true) => return Err(Error::bad_request("`apply` and `watch` exclude each other")),
        (true, false) => Some(Permission::Apply),
        (false, true) => Some(Permission::Watch),
        (false, false) => None,
    };
    let notes =
        control.attach(&id, Attachment { setting, policy, permission, recorded_units }).await?;
    Ok(Json(Attached { namespace: afterwards(&control, &id).await?.0, notes }))
}

async fn detach(Authored(control): Authored, Named(namespace): Named) -> Result<Json<Namespace>> {
    control.detach(&namespace.id).await?;
    Ok(Json(namespace.into()))
}

async fn list_secret(State(shared): App, Path(name): Path<String>) -> Result<Json<Credentials>> {
    Ok(Json(shared.access.credentials(Role::named(&name).ok_or_else(Error::no_route)?)))
}

async fn rotate(State(shared): App, Path(name): Path<String>) -> Result<Json<Credentials>> {
    let role = Role::named(&name).ok_or_else(Error::no_route)?;
    shared.access.rotate(role).await?;
    shared.write_connection().await?;
    Ok(Json(shared.access.credentials(role)))
}

impl From<&Event> for Entry {
    fn from(Event { time, what, deliveries, by, differences, .. }: &Event) -> Self {
        let sizes = match what {
            Happening::Changed(change) | Happening::Started(change) => {
                Some((change.from, change.to))
            }
            Happening::Watched(record) => Some((record.decision.from, record.decision.to)),
            _ => None,
        };
        let (from, to) = sizes.unzip();
        Self {
            namespace: None,
            time: *time,
            from,
            to,
            outside: matches!(what, Happening::Changed(change) if change.cause == Cause::Outside),
            reason: what.reason(),
            kind: what.kind().to_owned(),
            reasons: what.decision().map(|record| record.reasons()).unwrap_or_default(),
            deliveries: deliveries.clone(),
            by: by.clone(),
            differences: differences.clone(),
        }
    }
}

impl From<Overview> for Namespace {
    fn from(overview: Overview) -> Self {
        Self {
            name: overview.id.name().to_owned(),
            units: overview.units,
            profile: overview.profile,
            reason: overview.reason,
            reasons: overview.decision.map(|record| record.reasons()).unwrap_or_default(),
            trouble: overview.troubles.first().map(|trouble| trouble.text.clone()),
            troubles: overview.troubles,
            id: overview.id,
            local: overview.local,
            declared: overview.declared,
            mode: overview.mode.name().to_owned(),
            setting: overview.setting,
            policy: overview.policy,
            resizing_to: overview.resizing_to,
            cpu: overview.cpu,
            memory: overview.memory,
            pause: overview.pause,
            pin: overview.pin,
            cost: overview.cost,
            cost_since: overview.cost_since,
            forecast_saving: overview.forecast_saving,
        }
    }
}
