//! Resources and targets.

use autobus_arm::{NAMESPACE_TYPE, ResourceId, SETTING_TYPE};
use futures_util::future::join_all;
use serde_json::{Value, json};

use super::{namespace, on_both_databases, with_target};
use crate::model::Target;
use crate::store::{Filter, Store, Which};

on_both_databases!(
    an_edit_happens_whole_or_not_at_all,
    edits_of_two_replicas_take_turns,
    listings_are_scoped_and_paged,
    targets_are_found_by_revision_name_and_id,
);

async fn an_edit_happens_whole_or_not_at_all(url: &str) {
    let store = Store::open(url).await.unwrap();
    let (id, shouted) = (namespace("Shop", "Orders"), namespace("SHOP", "ORDERS"));
    let body = json!({"text": "é \0 ' \" $1"});

    let mut edit = store.edit(None).await.unwrap();
    edit.put(&id, &body, &Value::Null).await.unwrap();
    assert!(edit.resource(&id).await.unwrap().is_some());
    assert_eq!(store.resource(&id).await.unwrap(), None);
    drop(edit);

    let mut edit = store.edit(None).await.unwrap();
    assert_eq!(edit.resource(&id).await.unwrap(), None);
    edit.put(&id, &Value::Null, &Value::Null).await.unwrap();
    edit.put(&shouted, &body, &json!("key")).await.unwrap();
    edit.commit().await.unwrap();
    let stored = store.resource(&shouted).await.unwrap().unwrap();
    assert_eq!(stored.id.as_str(), id.as_str());
    assert_eq!((stored.body, stored.private, stored.revision), (body, json!("key"), 1));

    let mut edit = store.edit(None).await.unwrap();
    edit.remove(&shouted).await.unwrap();
    edit.commit().await.unwrap();
    assert_eq!(store.resource(&id).await.unwrap(), None);
}

async fn edits_of_two_replicas_take_turns(url: &str) {
    let replicas = [Store::open(url).await.unwrap(), Store::open(url).await.unwrap()];
    let id = namespace("shop", "counter");
    let count = async |store: &Store| {
        let mut edit = store.edit(None).await.unwrap();
        let before = edit.resource(&id).await.unwrap().and_then(|stored| stored.body.as_i64());
        edit.put(&id, &json!(before.unwrap_or(0) + 1), &Value::Null).await.unwrap();
        edit.commit().await.unwrap();
    };
    join_all(replicas.iter().cycle().take(12).map(count)).await;
    let stored = replicas[0].resource(&id).await.unwrap().unwrap();
    assert_eq!((stored.body, stored.revision), (json!(12), 12));
}

async fn listings_are_scoped_and_paged(url: &str) {
    let store = Store::open(url).await.unwrap();
    let (group, orders) = (ResourceId::group("s", "shop"), namespace("shop", "orders"));
    // Names that begin alike, and that a database's collation or `LIKE` would muddle.
    let ids = [
        namespace("shop-2", "other"),
        namespace("sh_p", "wild"),
        group.clone(),
        namespace("shop", "orders-2"),
        orders.clone(),
        orders.child("queues", "new"),
        orders.child("queues", "Ölpreis"),
        namespace("shop", "orders2"),
    ];
    let mut edit = store.edit(None).await.unwrap();
    for id in &ids {
        edit.put(id, &Value::Null, &Value::Null).await.unwrap();
    }
    edit.commit().await.unwrap();

    let list = async |filter: Filter<'_>| -> Vec<ResourceId> {
        store.resources(filter).await.unwrap().into_iter().map(|stored| stored.id).collect()
    };
    let in_group = Filter { within: Some(&group), ..Filter::default() };
    assert_eq!(list(Filter::default()).await.len(), ids.len());
    assert_eq!(list(Filter { within: Some(&orders), ..in_group }).await, ids[4..7]);
    let namespaces = list(Filter { resource_type: Some(NAMESPACE_TYPE), ..in_group }).await;
    assert_eq!(namespaces, [3, 4, 7].map(|index| ids[index].clone()));

    for size in 1..=4 {
        let mut paged: Vec<ResourceId> = Vec::new();
        for _ in 0..ids.len() {
            let after = paged.last().map(ResourceId::key);
            let page =
                list(Filter { after: after.as_deref(), limit: Some(size), ..in_group }).await;
            assert!(page.len() <= size as usize);
            paged.extend(page);
        }
        assert_eq!(paged, ids[2..]);
    }
}

async fn targets_are_found_by_revision_name_and_id(url: &str) {
    let (store, remote) = with_target(url).await;
    let setting = ResourceId::resource("s", "shop", SETTING_TYPE, "Autoscale");
    let mut edit = store.edit(None).await.unwrap();
    let profile =
        json!({"name": "p", "capacity": {"minimum": 1, "maximum": 1, "default": 1}, "rules": []});
    edit.put(&setting, &json!({"enabled": true, "profiles": [profile]}), &Value::Null)
        .await
        .unwrap();
    edit.commit().await.unwrap();
    let local = Target::new(namespace("test", "Orders"), Some("here".to_owned()));
    let local = store.add(Target { setting: Some(setting), ..local }).await;
    store.set_port(local.uid, 50_000).await.unwrap();

    let [listed] = &store.listed(Which::EditedAfter(remote.revision)).await[..] else { panic!() };
    assert_eq!((listed.target.uid, listed.target.port), (local.uid, 50_000));
    let (parsed, revision) = listed.setting().unwrap().unwrap();
    assert_eq!((parsed.setting.enabled, revision), (true, 2));
    assert_eq!(store.listed(Which::Named("ORDERS")).await.len(), 2);
    assert_eq!(store.listed(Which::Named("or\0ders")).await.len(), 0);
    assert_eq!(store.listed(Which::Id(&remote.id)).await[0].setting().unwrap(), None);

    // A namespace can be made again before the data of the deleted one is gone.
    let deleted = store.add(Target { deleted: true, ..local }).await;
    assert!(store.target(&deleted.id).await.unwrap().is_none());
    let again = store.add(Target::new(deleted.id.clone(), None)).await;
    assert!(store.listed(Which::EditedAfter(0)).await.iter().any(|each| each.target.deleted));
    store.purge(deleted.uid).await.unwrap();
    assert_eq!(store.listed(Which::EditedAfter(0)).await.len(), 2);
    assert_eq!(store.target(&again.id).await.unwrap().unwrap().uid, again.uid);
}
