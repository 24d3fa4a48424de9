//! Which entities there are.

use std::rc::Rc;

use foldhash::HashSet;

use super::{Entities, Entity, Kind, Topic};
use crate::filter::Router;
use crate::refusal::Refusal;
use crate::store::EntityKey;
use crate::{AccessKey, QueueConfig, SubscriptionConfig, TopicConfig};

impl Entities {
    /// Serves these entities and no others. On an error, which is for the user, nothing changes.
    pub(crate) fn configure(
        &mut self,
        queues: &[QueueConfig],
        topics: &[TopicConfig],
        keys: &[AccessKey],
    ) -> Result<(), String> {
        let mut wanted: Vec<_> = queues.iter().map(|queue| (queue.clone(), Kind::Queue)).collect();
        for config in topics {
            let topic = EntityKey::of(&config.id);
            wanted.push((config.own_queue(), Kind::Topic(self.compile(topic, config)?)));
            let subscriptions = config.subscriptions.iter();
            wanted.extend(
                subscriptions.map(|it| (config.queue_of(it), Kind::Subscription { topic })),
            );
        }
        let (mut ids, mut paths) = (HashSet::default(), HashSet::default());
        for (config, _) in &wanted {
            if !ids.insert(&config.id) || !paths.insert(config.name.to_lowercase()) {
                return Err(format!("two entities have the name or the id of '{}'", config.name));
            }
        }

        self.keys = keys.iter().cloned().map(Rc::new).collect();
        self.paths.clear();
        self.idle.clear();
        for entity in self.table.values_mut() {
            (entity.is_served, entity.counted_bytes, entity.subscribed_bytes) = (false, 0, 0);
        }
        for (config, kind) in wanted {
            self.serve(&config, kind);
        }
        Ok(())
    }

    /// A topic's rules, ready to use. A resize changes none, and so parses none.
    fn compile(&self, key: EntityKey, config: &TopicConfig) -> Result<Rc<Topic>, String> {
        if let Some(Entity { kind: Kind::Topic(topic), .. }) = self.table.get(&key)
            && topic.config == *config
        {
            return Ok(topic.clone());
        }
        let rules: Vec<_> = config.subscriptions.iter().map(|it| &it.rules[..]).collect();
        let router = Router::new(&rules)
            .map_err(|error| format!("a rule of the topic '{}' is wrong: {error}", config.name))?;
        let subscriptions = config.subscriptions.iter().map(|it| EntityKey::of(&it.id)).collect();
        Ok(Rc::new(Topic { config: config.clone(), router, subscriptions }))
    }

    fn serve(&mut self, config: &QueueConfig, kind: Kind) {
        let key = EntityKey::of(&config.id);
        let entity = self.table.entry(key).or_insert_with(|| Entity::new(key));
        entity.queue.configure(config, self.now, &self.store);
        entity.queue.keeps_expired = matches!(kind, Kind::Topic(_));
        entity.kind = kind;
        if self.store.is_retired(key) {
            self.idle.insert(config.id.clone());
        } else if !entity.topic().is_some_and(|topic| self.store.is_retired(topic)) {
            entity.is_served = true;
            self.paths.insert(config.name.to_lowercase(), key);
            self.change(key);
            self.recount(key);
        }
    }

    /// Takes an entity out of reach, and with a topic its subscriptions.
    pub(crate) fn stop_serving(&mut self, key: EntityKey) {
        let Some(entity) = self.table.get_mut(&key).filter(|it| it.is_served) else { return };
        entity.is_served = false;
        self.paths.remove(&entity.queue.config().name.to_lowercase());
        if let Kind::Topic(topic) = &entity.kind {
            topic.subscriptions.clone().into_iter().for_each(|it| self.stop_serving(it));
        }
        self.recount(key);
    }

    /// Deletes an entity that is no longer served, and has no links.
    pub(crate) fn delete(&mut self, key: EntityKey) {
        if let Some(entity) = self.table.remove(&key) {
            self.idle.remove(&entity.queue.config().id);
            self.deadlines.remove(&(entity.due, key));
            self.active.remove(&key);
            entity.queue.delete(&mut self.store);
        }
        self.store.forget(key);
    }

    /// The properties of a subscription's topic, and its own with its rules.
    pub(crate) fn subscription(
        &self,
        key: EntityKey,
    ) -> Result<(&TopicConfig, &SubscriptionConfig), Refusal> {
        let topic = self.table[&key].topic().and_then(|topic| self.table.get(&topic));
        if let Some(Entity { kind: Kind::Topic(topic), .. }) = topic
            && let Some(at) = topic.subscriptions.iter().position(|&it| it == key)
        {
            return Ok((&topic.config, &topic.config.subscriptions[at]));
        }
        Err(Refusal::NotAllowed("only a subscription has rules"))
    }
}
