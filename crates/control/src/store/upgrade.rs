//! Rewrites the targets of format 1, in which who decides was spread over orders, state and setting.

use autobus_arm::ResourceId;
use autobus_engine::{Pause, Policy};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::database::Store;
use super::error::Result;
use super::json::{from_json, to_json};
use super::targets::FORMAT;
use crate::model::{Attached, Authority, ManualScale, Order, Orders, Pin};

/// So many rows are rewritten in one transaction.
const BATCH: i64 = 500;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct OldOrders {
    apply: Option<Timestamp>,
    attached: bool,
    origin: Option<ResourceId>,
    copied: Option<String>,
    policy: Option<Policy>,
    pause: Pause,
    pin: Option<Pin>,
    manual: Option<ManualScale>,
    deleted_queues: Vec<String>,
}

/// Uid, machine, orders, state and the setting's body.
type OldRow = (i64, Option<String>, String, String, Option<String>);

impl Store {
    /// Each row is rewritten whole or not at all, so this can be cut short, or run by two replicas.
    pub(super) async fn upgrade_targets(&self) -> Result<()> {
        loop {
            let query = sqlx::query_as(
                "SELECT t.uid, t.machine, t.orders, t.state, r.body FROM targets t
                 LEFT JOIN resources r ON r.key = t.setting_key WHERE t.format = 1 ORDER BY t.uid LIMIT $1",
            );
            let rows: Vec<OldRow> = query.bind(BATCH).fetch_all(&self.readers).await?;
            if rows.is_empty() {
                return Ok(());
            }
            let mut transaction = self.writers.begin().await?;
            for (uid, machine, orders, state, setting) in rows {
                let setting: Value = setting.and_then(|it| from_json(&it).ok()).unwrap_or_default();
                let old_state = from_json::<Value>(&state).ok().filter(Value::is_object);
                // What cannot be read stays as it is, and is shown as such.
                let orders = from_json(&orders).map_or(orders, |old| {
                    let is_enabled = setting["properties"]["enabled"] == true;
                    let yielded =
                        old_state.as_ref().map_or(&Value::Null, |state| &state["yielded"]);
                    to_json(&upgrade_orders(old, machine.is_some(), is_enabled, yielded))
                });
                let state = old_state.map_or(state, |old| upgrade_state(old).to_string());
                sqlx::query("UPDATE targets SET orders = $1, state = $2, format = $3 WHERE uid = $4 AND format = 1")
                    .bind(orders)
                    .bind(state)
                    .bind(FORMAT)
                    .bind(uid)
                    .execute(&mut *transaction)
                    .await?;
            }
            transaction.commit().await?;
        }
    }
}

/// Gives again the orders that must have been given.
fn upgrade_orders(old: OldOrders, is_local: bool, is_enabled: bool, yielded: &Value) -> Orders {
    let yielded = <(Timestamp, ResourceId)>::deserialize(yielded).ok();
    let rival = yielded.filter(|(permission, _)| old.apply == Some(*permission));
    let orders = [
        (is_local || old.apply.is_some()).then_some(Order::Apply),
        Some(Order::Pause(old.pause)),
        Some(Order::Pin(old.pin)),
        // A manual scale that outlived switching autoscale on was a fault, and ends here.
        old.manual.filter(|_| !is_enabled).map(Order::Scale),
        Some(Order::Enable(is_enabled)),
        rival.map(|(_, rival)| Order::GiveWay(rival)),
    ];
    let mut authority = Authority::new(is_local);
    for order in orders.into_iter().flatten() {
        // What a watched namespace refuses had no effect on it before either.
        _ = authority.apply(order);
    }
    Orders {
        authority,
        policy: old.policy,
        attached: old.attached.then_some(Attached {
            origin: old.origin,
            copied: old.copied,
            ..Attached::default()
        }),
        deleted_queues: old.deleted_queues,
        loss_accepted: None,
    }
}

fn upgrade_state(mut state: Value) -> Value {
    for (old, new) in [
        ("readTrouble", "readFailures"),
        ("resizeTrouble", "resizeFailures"),
        ("manualDone", "fulfilledOrder"),
    ] {
        state[new] = state[old].take();
    }
    if let Some(until) = state["historyUntil"].take().as_i64() {
        state["history"] = json!({"start": 0, "end": until});
    }
    let (running, written_off) = (state["operation"].take(), state["writtenOff"].take());
    let stage = match running["receipt"].as_str() {
        _ if running.is_null() => "givenUp",
        None => "stored",
        Some("unclear") => "unclear",
        _ if running["seenBusy"] == true => "running",
        Some("queued") => "queued",
        Some(_) => "accepted",
    };
    if let Some(old) = [running, written_off].into_iter().find(Value::is_object) {
        state["resize"] = json!({
            "change": old["change"],
            "method": "patch",
            "stage": stage,
            "since": old["sent"],
            "fulfils": old["ordered"],
            "announced": old["announced"],
        });
    }
    state
}
