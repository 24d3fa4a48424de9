//! The shell commands that carry out a piece of advice.

use std::path::Path;

use autobus_arm::{ResourceId, SETTING_TYPE};
use autobus_azure::{OwnSetting, switch_off_command};
use autobus_engine::{Ladder, Units};

use crate::commands::fetched::quote;

/// A namespace, and who scales it today.
pub(super) struct Commands<'a> {
    pub(super) id: &'a ResourceId,
    pub(super) own: Option<&'a OwnSetting>,
    /// Whether a running autobus has it.
    pub(super) is_attached: bool,
}

impl Commands<'_> {
    pub(super) fn fix_at(&self, units: Units) -> Vec<String> {
        let resize =
            format!("az servicebus namespace update --ids {} --capacity {units}", quote(self.id));
        self.detach().into_iter().chain(self.switch_off()).chain([resize]).collect()
    }

    /// Puts the setting in the file `tuned` in the place of the namespace's own.
    pub(super) fn deploy(&self, tuned: &Path) -> Vec<String> {
        let new = || {
            let (group, name) = (self.id.resource_group().unwrap_or_default(), self.id.name());
            ResourceId::resource(
                self.id.subscription(),
                group,
                SETTING_TYPE,
                &format!("{name}-autoscale"),
            )
        };
        let id = self.own.map_or_else(new, |own| own.id.clone());
        let url = quote(format!("{id}?api-version=2022-10-01"));
        let put = format!("az rest --method put --url {url} --body @{}", quote(tuned.display()));
        [put].into_iter().chain(self.detach()).collect()
    }

    /// It attaches to watch first, so that Azure's autoscale stays on if no server is running.
    pub(super) fn hand_over(
        &self,
        runs_starter: bool,
        ladder: Ladder,
        units: Units,
    ) -> Vec<String> {
        let id = quote(self.id);
        let mut attach = format!("autobus azure attach {id} --policy predictive");
        let mut commands = Vec::new();
        if runs_starter && (self.own.is_some() || self.is_attached) {
            let file = quote(format!("{}-starter.json", self.id.name()));
            let partitions = match ladder {
                Ladder::ServiceBus { partitions: count @ 2.. } => format!(" --partitions {count}"),
                _ => String::new(),
            };
            commands.push(format!("autobus init {id} --units {units}{partitions} --out {file}"));
            attach += &format!(" --setting {file}");
        }
        if let Some(switch_off) = self.switch_off() {
            commands.extend([attach.clone(), switch_off]);
        }
        commands.push(format!("{attach} --apply"));
        commands
    }

    fn switch_off(&self) -> Option<String> {
        self.own.filter(|own| own.enabled).map(|own| switch_off_command(&own.id))
    }

    fn detach(&self) -> Option<String> {
        self.is_attached.then(|| format!("autobus azure detach {}", quote(self.id)))
    }
}
