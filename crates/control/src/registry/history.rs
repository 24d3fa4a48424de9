//! What a write to a resource adds to its namespace's history.

use autobus_arm::ResourceId;
use autobus_arm::template::Secrets;

use super::kind::{Kind, entity_path, namespace_of};
use super::resource::Written;
use crate::error::Result;
use crate::model::Difference;
use crate::store::Edit;

/// Records a write, if it changed anything. The values of `secrets` are left out.
pub(crate) async fn record_write(
    edit: &mut Edit,
    written: &Written,
    secrets: &Secrets,
) -> Result<()> {
    let id = &written.resource.id;
    let namespace = match &written.setting {
        Some(setting) => setting.target().cloned(),
        None => namespace_of(id),
    };
    let Some(namespace) = namespace.filter(|_| written.changed()) else { return Ok(()) };
    let Some(target) = edit.target(&namespace).await? else { return Ok(()) };
    let Some(before) = &written.before else {
        return Ok(edit
            .note(&target, secrets.hidden(&sentence(id, "created")?), Vec::new())
            .await?);
    };

    let mut differences = Difference::between(before, &written.resource.body);
    for difference in &mut differences {
        secrets.hide(&mut difference.before);
        secrets.hide(&mut difference.after);
    }
    let is_switched = differences.iter().any(|difference| difference.path == "properties.enabled");
    let text = match &written.setting {
        Some(setting) if is_switched && setting.is_enabled() => {
            "Autoscale was switched on.".to_owned()
        }
        Some(_) if is_switched => "Autoscale was switched off.".to_owned(),
        Some(_) => "The setting was changed.".to_owned(),
        None => secrets.hidden(&sentence(id, "changed")?),
    };
    Ok(edit.note(&target, text, differences).await?)
}

/// Such as "The queue `new` was deleted."
pub(super) fn sentence(id: &ResourceId, done: &str) -> Result<String> {
    Ok(format!("The {} `{}` was {done}.", Kind::of(id)?.noun(), entity_path(id)))
}
