//! The `[[namespace]]` and `[[notify]]` tables of the configuration file.

use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail, ensure};
use autobus_arm::{NAMESPACE_TYPE, ResourceId};
use autobus_control::{Channel, Declaration, Estate, Interest, Recipient, Selector};
use autobus_engine::{Policy, Units};
use serde::Deserialize;
use toml::Spanned;

use super::text::{Text, line_at};
use crate::input::{Loaded, Parameters};

/// The tables' keys in the file. Every other key is an option of `serve`.
pub(super) const KEYS: [&str; 2] = ["namespace", "notify"];

#[derive(Deserialize)]
struct Tables {
    #[serde(default)]
    namespace: Vec<Spanned<NamespaceTable>>,
    #[serde(default)]
    notify: Vec<Spanned<NotifyTable>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct NamespaceTable {
    id: Option<Text>,
    subscription: Option<Text>,
    tag: Option<Text>,
    setting: Option<PathBuf>,
    parameters: Option<PathBuf>,
    minimum: Option<u32>,
    maximum: Option<u32>,
    #[serde(rename = "recorded-units")]
    recorded_units: Option<Units>,
    policy: Option<Spanned<String>>,
    mode: Option<Spanned<String>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct NotifyTable {
    slack: Option<Text>,
    teams: Option<Text>,
    webhook: Option<Text>,
    email: Option<Text>,
    #[serde(default)]
    events: Interest,
}

/// Reads the tables of one file, and notes every other file that they name.
pub(super) struct Reader<'a> {
    pub(super) text: &'a str,
    pub(super) folder: &'a Path,
    pub(super) files: &'a mut Vec<PathBuf>,
}

impl Reader<'_> {
    pub(super) fn estate(&mut self) -> anyhow::Result<Estate> {
        let tables: Tables = toml::from_str(self.text)
            .map_err(|error| super::text::toml_error(self.text, &error))?;
        let mut estate = Estate::default();
        for table in tables.namespace {
            let line = line_at(self.text, table.span().start);
            let declaration = self.declaration(table.into_inner(), line)?;
            let is_repeated =
                estate.namespaces.iter().any(|known| known.selector == declaration.selector);
            ensure!(!is_repeated, "line {line}: this is declared twice");
            estate.namespaces.push(declaration);
        }
        for table in tables.notify {
            let line = line_at(self.text, table.span().start);
            estate
                .recipients
                .push(self.recipient(table.into_inner()).with_context(|| format!("line {line}"))?);
        }
        Ok(estate)
    }

    fn declaration(&mut self, table: NamespaceTable, line: usize) -> anyhow::Result<Declaration> {
        let line_of = |word: &Spanned<String>| line_at(self.text, word.span().start);
        let applies = match &table.mode {
            None => false,
            Some(mode) if mode.get_ref().eq_ignore_ascii_case("watch") => false,
            Some(mode) if mode.get_ref().eq_ignore_ascii_case("apply") => true,
            Some(mode) => bail!("line {}: `mode` must be \"watch\" or \"apply\"", line_of(mode)),
        };
        let read_policy = |policy: &Spanned<String>| {
            policy
                .get_ref()
                .parse::<Policy>()
                .map_err(|error| anyhow!("line {}: {error}", line_of(policy)))
        };
        let policy = table.policy.as_ref().map(read_policy).transpose()?;
        let mut rest = || {
            let selector = self.selector(&table)?;
            let setting = self.setting(&table, &selector)?;
            anyhow::Ok(Declaration {
                selector,
                setting,
                bounds: bounds(&table)?,
                policy,
                recorded_units: table.recorded_units,
                applies,
            })
        };
        rest().with_context(|| format!("line {line}"))
    }

    fn selector(&mut self, table: &NamespaceTable) -> anyhow::Result<Selector> {
        match (&table.id, &table.subscription, &table.tag) {
            (Some(id), None, None) => {
                let id: ResourceId = id.read(self.folder, self.files)?.parse()?;
                ensure!(
                    id.is_type(NAMESPACE_TYPE),
                    "`{id}` is not the id of a Service Bus namespace"
                );
                Ok(Selector::Id(id))
            }
            (None, Some(subscription), Some(tag)) => {
                let (subscription, tag) = (
                    subscription.read(self.folder, self.files)?,
                    tag.read(self.folder, self.files)?,
                );
                let subscription = subscription.trim().trim_start_matches("/subscriptions/");
                let is_id = !subscription.is_empty()
                    && subscription.chars().all(|c| c.is_ascii_hexdigit() || c == '-');
                ensure!(is_id, "`subscription` must be a subscription's id, not `{subscription}`");
                let (name, value) = match tag.split_once('=') {
                    Some((name, value)) => (name.trim(), Some(value.trim().to_owned())),
                    None => (tag.trim(), None),
                };
                ensure!(!name.is_empty(), "`tag` must be NAME or NAME=VALUE");
                Ok(Selector::Tag {
                    subscription: ResourceId::of_subscription(subscription),
                    name: name.to_owned(),
                    value,
                })
            }
            _ => bail!("a [[namespace]] needs either `id`, or both `subscription` and `tag`"),
        }
    }

    fn setting(
        &mut self,
        table: &NamespaceTable,
        selector: &Selector,
    ) -> anyhow::Result<Option<serde_json::Value>> {
        let Some(path) = table.setting.as_ref().map(|path| self.folder.join(path)) else {
            ensure!(table.parameters.is_none(), "`parameters` needs a `setting`");
            return Ok(None);
        };
        let parameter_files: Vec<_> =
            table.parameters.iter().map(|file| self.folder.join(file)).collect();
        self.files.extend(parameter_files.iter().chain([&path]).cloned());
        // The setting is aimed at each tagged namespace as that is found.
        let target = match selector {
            Selector::Id(id) => id.clone(),
            Selector::Tag { subscription, .. } => ResourceId::resource(
                subscription.subscription(),
                "tagged",
                NAMESPACE_TYPE,
                "tagged",
            ),
        };
        let loaded = Loaded::read_for(&target, &path, &Parameters::of_files(parameter_files))?;
        self.files.extend(loaded.terraform_files().cloned());
        Ok(Some(loaded.found.to_json()))
    }

    fn recipient(&mut self, table: NotifyTable) -> anyhow::Result<Recipient> {
        let NotifyTable { slack, teams, webhook, email, events } = table;
        let ways = [
            (Channel::Slack, slack),
            (Channel::Teams, teams),
            (Channel::Webhook, webhook),
            (Channel::Email, email),
        ];
        let mut given = ways.into_iter().filter_map(|(channel, address)| Some((channel, address?)));
        let (Some((channel, address)), None) = (given.next(), given.next()) else {
            bail!("a [[notify]] needs exactly one of `slack`, `teams`, `webhook` and `email`");
        };
        let address = address.read(self.folder, self.files)?.trim().to_owned();
        let recipient = Recipient { channel, address, interest: events };
        recipient.check().map_err(|problem| anyhow!("the address {problem}"))?;
        Ok(recipient)
    }
}

fn bounds(table: &NamespaceTable) -> anyhow::Result<Option<(Units, Units)>> {
    match (table.minimum, table.maximum) {
        (None, None) => Ok(None),
        _ if table.setting.is_some() => {
            bail!("`minimum` and `maximum` are for a starter; a `setting` has its own")
        }
        (Some(_), None) => bail!("`minimum` needs a `maximum`"),
        (minimum, Some(maximum)) => {
            let minimum = minimum.unwrap_or(1);
            ensure!((1..=maximum).contains(&minimum), "`minimum` must be from 1 to `maximum`");
            Ok(Some((Units(minimum), Units(maximum))))
        }
    }
}
