//! Targets as format 1 stored them. The tests of `serve` open whole databases of that release.

use autobus_arm::{ResourceId, SETTING_TYPE};
use autobus_engine::Units;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{namespace, on_both_databases};
use crate::model::{Instruction, ManualScale, ResizeStage, State, Target};
use crate::store::{Store, TargetRow};

on_both_databases!(who_decides_is_carried_over, a_resize_in_flight_is_carried_over);

const THEN: &str = "2027-01-01T00:00:00Z";

async fn upgraded(store: &Store, orders: Value, state: Value, is_enabled: bool) -> TargetRow {
    let (id, setting) =
        (namespace("shop", "orders"), ResourceId::resource("s", "g", SETTING_TYPE, "a"));
    let target = store.target(&id).await.unwrap().unwrap_or_else(|| Target::new(id.clone(), None));
    let mut edit = store.edit(None).await.unwrap();
    edit.put(&setting, &json!({"properties": {"enabled": is_enabled}}), &Value::Null)
        .await
        .unwrap();
    edit.put_target(&Target { setting: Some(setting), ..target }).await.unwrap();
    edit.commit().await.unwrap();
    let query = sqlx::query("UPDATE targets SET format = 1, orders = $1, state = $2");
    query.bind(orders.to_string()).bind(state.to_string()).execute(&store.writers).await.unwrap();

    store.upgrade_targets().await.unwrap();
    store.target_row(&id).await.unwrap().unwrap()
}

async fn who_decides_is_carried_over(url: &str) {
    let store = Store::open(url).await.unwrap();
    let rival = ResourceId::resource("s", "g", SETTING_TYPE, "own");
    let manual = ManualScale { units: Units(4), ordered: THEN.parse().unwrap() };
    let pin = json!({"units": 8, "until": Timestamp::MAX});
    for (orders, state, is_enabled, expected) in [
        (json!({}), json!({}), true, Instruction::Watch),
        (json!({"pin": pin}), json!({}), true, Instruction::Watch),
        (json!({"apply": THEN}), json!({}), true, Instruction::Autoscale),
        (json!({"apply": THEN}), json!({}), false, Instruction::Leave),
        (json!({"apply": THEN, "pin": pin}), json!({}), true, Instruction::Hold(Units(8))),
        (json!({"apply": THEN}), json!({"yielded": [THEN, rival]}), true, Instruction::Watch),
        (
            json!({"apply": THEN}),
            json!({"yielded": [Timestamp::UNIX_EPOCH, rival]}),
            true,
            Instruction::Autoscale,
        ),
        (json!({"apply": THEN, "manual": manual}), json!({}), false, Instruction::Scale(manual)),
        (
            json!({"apply": THEN, "manual": manual}),
            json!({"manualDone": THEN}),
            false,
            Instruction::Leave,
        ),
        (json!({"apply": THEN, "manual": manual}), json!({}), true, Instruction::Autoscale),
    ] {
        let row = upgraded(&store, orders.clone(), state, is_enabled).await;
        let fulfilled = row.state().unwrap().fulfilled_order;
        assert_eq!(
            row.target.authority().instruction(Timestamp::now(), fulfilled),
            expected,
            "{orders}"
        );
    }
}

async fn a_resize_in_flight_is_carried_over(url: &str) {
    let store = Store::open(url).await.unwrap();
    for (member, receipt, seen_busy, expected) in [
        ("operation", None, false, ResizeStage::Stored),
        ("operation", Some("unclear"), true, ResizeStage::Unclear),
        ("operation", Some("queued"), false, ResizeStage::Queued),
        ("operation", Some("begun"), false, ResizeStage::Accepted),
        ("operation", Some("begun"), true, ResizeStage::Running),
        ("writtenOff", Some("begun"), true, ResizeStage::GivenUp),
    ] {
        let old = json!({member: {
            "change": {"from": 1, "to": 4, "cause": "manual"},
            "sent": THEN, "ordered": THEN, "receipt": receipt, "seenBusy": seen_busy, "announced": true,
        }});
        let State { resize, .. } = upgraded(&store, json!({}), old, true).await.state().unwrap();
        let resize = resize.unwrap();
        assert_eq!(
            (resize.stage, resize.change.to, resize.fulfils),
            (expected, Units(4), THEN.parse().ok())
        );
    }
}
