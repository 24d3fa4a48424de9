//! The one way by which an edit changes who decides a namespace's size.

use autobus_arm::ResourceId;
use serde_json::{Value, json};

use crate::error::{Error, Result};
use crate::model::{Difference, Door, Order, Target};
use crate::store::Edit;

/// The target of a namespace that must be known.
pub(crate) async fn target(edit: &mut Edit, id: &ResourceId) -> Result<Target> {
    edit.target(id).await?.ok_or_else(|| Error::no_namespace(id.name()))
}

/// Gives an order, writes the target, and says so in its history.
pub(crate) async fn give_order(edit: &mut Edit, target: &mut Target, order: Order) -> Result<()> {
    let note = describe(&order);
    give_order_as(edit, target, order, note).await
}

/// The same, with the caller's own words for history.
pub(crate) async fn give_order_as(
    edit: &mut Edit,
    target: &mut Target,
    order: Order,
    note: Option<String>,
) -> Result<()> {
    let stored = edit.target(&target.id).await?;
    let is_for_an_incident =
        matches!(order, Order::Pin(_) | Order::Pause(_) | Order::Restore(_) | Order::GiveWay(_));
    if stored.as_ref().is_some_and(|it| it.orders.is_declared())
        && !is_for_an_incident
        && !edit.is_through(Door::Configuration)
    {
        let message = format!(
            "`{}` is declared in the configuration file, so change it there; a pin or a pause works here",
            target.id.name()
        );
        return Err(Error::conflict("Declared", message));
    }
    let before = stored.as_ref().map_or_else(|| json!({}), summary);
    if let Err(refusal) = target.orders.authority.apply(order) {
        return Err(Error::conflict(refusal.code(), format!("`{}` {refusal}", target.id.name())));
    }
    edit.put_target(target).await?;
    edit.mended_state(&target.id).await?;
    if let Some(note) = note {
        edit.note(target, note, Difference::between(&before, &summary(target))).await?;
    }
    Ok(())
}

/// `None` for an order that follows from something else, which has its own entry.
fn describe(order: &Order) -> Option<String> {
    Some(match order {
        Order::Scale(order) => format!("A manual scale to {:#} was ordered.", order.units),
        Order::Pin(Some(pin)) => {
            format!("Pinned at {:#} until {}.", pin.units, pin.until.strftime("%F %R UTC"))
        }
        Order::Pin(None) => "The pin was lifted.".to_owned(),
        Order::Pause(pause) => match (pause.scale_in, pause.scale_out) {
            (true, true) => "Scaling was paused.",
            (true, false) => "Scale-in was paused.",
            (false, true) => "Scale-out was paused.",
            (false, false) => "The pause was lifted.",
        }
        .to_owned(),
        Order::Restore(_) => "The order that Azure refused was taken back.".to_owned(),
        Order::Attach
        | Order::Apply
        | Order::Watch
        | Order::GiveWay(_)
        | Order::Enable(_)
        | Order::RemoveSetting { .. } => return None,
    })
}

/// A target's orders, as history shows their old and new values.
fn summary(target: &Target) -> Value {
    let authority = target.authority();
    let pin = authority.pin_at(jiff::Timestamp::now());
    json!({
        "mode": authority.mode().name(),
        "policy": target.orders.policy,
        "manualUnits": authority.manual_scale().map(|order| order.units),
        "pin": {"units": pin.map(|pin| pin.units), "until": pin.map(|pin| format!("{:.0}", pin.until))},
        "pause": authority.pause(),
    })
}
