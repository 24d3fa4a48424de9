//! Finds the namespaces, and makes a row of each: read it, assess it, and let go of its metrics.

use std::sync::Mutex;
use std::thread;

use anyhow::{anyhow, bail, ensure};
use autobus_advisor::advice::{
    Advice, Assessment, BillingEvidence, Estate, Flag, Kind, Row, Subject,
};
use autobus_advisor::backtest::Conditions;
use autobus_arm::ResourceId;
use autobus_arm::autoscale::{self, Found};
use autobus_arm::json::Node;
use autobus_azure::{
    Azure, Discovered, Failure, FetchOptions, Observation, OwnSetting, Pairing, Testimony,
    floor_for, patiently,
};
use autobus_engine::{Ladder, Setting, Units, words};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use tokio::runtime::Runtime;

use super::commands::Commands;
use super::folder::{Download, Facts, Folder, Question};
use super::prices::Prices;
use crate::client::Client;
use crate::commands::cloud::refusal;
use crate::commands::fetched::{self, quote};

/// So many namespaces are in hand at once. It bounds the memory, and keeps the cores busy while
/// some wait for Azure.
const AT_ONCE: usize = 6;
/// Where advice has a later scan keep its files, if this one kept none.
const SUGGESTED_FOLDER: &str = "autobus-scan";

/// One `--recorded-units`.
#[derive(Clone)]
pub(super) struct Vouch {
    /// `None` is every namespace.
    pub(super) name: Option<String>,
    /// `None` is the present size.
    pub(super) units: Option<Units>,
}

pub(super) struct Scanner {
    pub(super) azure: Azure,
    pub(super) runtime: Runtime,
    /// A running `serve`, whose history tells past units.
    pub(super) server: Option<Client>,
    pub(super) lag: SignedDuration,
    pub(super) days: i64,
    pub(super) vouches: Vec<Vouch>,
    pub(super) folder: Option<Folder>,
    pub(super) prices: Prices,
    /// What all replays share.
    pub(super) conditions: Conditions,
}

/// A namespace that could be listed.
struct Namespace<'a> {
    id: &'a ResourceId,
    present: &'a Observation,
    own: Option<&'a OwnSetting>,
}

impl Scanner {
    /// Scans the namespaces with these `names`, or all, in these `subscriptions`, or in all.
    pub(super) fn scan(
        &self,
        subscriptions: Vec<ResourceId>,
        names: &[String],
    ) -> anyhow::Result<Estate> {
        let (mut found, mut rows) = self.discover(subscriptions)?;
        let is_named = |it: &Discovered, name: &str| it.id.name().eq_ignore_ascii_case(name);
        for name in names.iter().chain(self.vouches.iter().filter_map(|it| it.name.as_ref())) {
            ensure!(
                found.iter().any(|it| is_named(it, name)),
                "found no Premium namespace named `{name}`"
            );
        }
        found.retain(|it| names.is_empty() || names.iter().any(|name| is_named(it, name)));
        let regions: Vec<_> =
            found.iter().filter_map(|it| Some(&*it.present.as_ref().ok()?.region)).collect();
        for region in self.prices.unused(&regions) {
            eprintln!("note: --price names `{region}`, where there is no namespace");
        }

        let mut evidence = BillingEvidence::default();
        for (row, days) in in_parallel("Scanning namespaces", found, |found| self.row(&found))? {
            rows.push(row);
            evidence.add(&days);
        }
        let finding =
            self.prices.invoice.as_ref().map(|_| evidence.finding(self.conditions.billing));
        Ok(Estate::new(rows, self.days, self.conditions.clone(), finding))
    }

    /// The namespaces, and a row for each subscription that cannot be listed.
    fn discover(
        &self,
        mut subscriptions: Vec<ResourceId>,
    ) -> anyhow::Result<(Vec<Discovered>, Vec<Row>)> {
        if subscriptions.is_empty() {
            subscriptions = self.runtime.block_on(self.azure.subscriptions()).map_err(refusal)?;
        }
        subscriptions.sort();
        subscriptions.dedup();
        let list = |id: ResourceId| (self.runtime.block_on(self.azure.discover(&id)), id);
        let (mut found, mut unlisted) = (Vec::new(), Vec::new());
        for (listed, id) in in_parallel("Listing subscriptions", subscriptions, list)? {
            match listed {
                Ok(listed) => found.extend(listed.into_iter().enumerate()),
                Err(failure) => unlisted.push(Row {
                    name: format!("subscription {}", id.subscription()),
                    id: id.to_string(),
                    problem: Some(failure.for_command()),
                    ..Row::default()
                }),
            }
        }
        // Subscriptions take turns, since each has a limit on reads of its own.
        found.sort_by_key(|&(index, _)| index);
        Ok((found.into_iter().map(|(_, found)| found).collect(), unlisted))
    }

    fn row(&self, found: &Discovered) -> (Row, BillingEvidence) {
        let mut row =
            Row { id: found.id.to_string(), name: found.id.name().to_owned(), ..Row::default() };
        let mut evidence = BillingEvidence::default();
        if let Err(problem) = self.fill(found, &mut row, &mut evidence) {
            row.problem = Some(format!("{problem:#}"));
        }
        (row, evidence)
    }

    /// Fills in as much of a row as can be known.
    fn fill(
        &self,
        found: &Discovered,
        row: &mut Row,
        evidence: &mut BillingEvidence,
    ) -> anyhow::Result<()> {
        let Discovered { id, present, setting } = found;
        let present = present.as_ref().map_err(|failure| refusal(failure.clone()))?;
        (row.units, row.region) = (Some(present.units), present.region.clone());
        let price =
            *row.price.insert(self.prices.of(id, &present.region).map_err(|it| anyhow!(it))?);
        let own = setting.as_ref().ok().and_then(Option::as_ref);
        let namespace = Namespace { id, present, own };

        let Download { history, facts } = self.load(&namespace)?;
        if let Some(charges) = self.prices.invoice.as_ref().and_then(|it| it.charges.get(id)) {
            *evidence = BillingEvidence::of(&history, charges, present.regions);
        }
        let read = own.map(|own| read_setting(&own.body, present.ladder));
        row.flags = Flag::of_history(&history);
        row.flags.extend(namespace.flags(facts.pairing.as_ref()));
        row.flags.extend(read.iter().flat_map(Flag::of_setting));
        let unread_setting = "No command is given, since its autoscale setting";
        row.flags.extend(setting.as_ref().err().map(|failure| unread(unread_setting, failure)));
        row.flags.extend(facts.flags);

        let setting = read.as_ref().and_then(|it| it.draft.finish().ok()).map(|it| it.setting);
        let zone =
            self.conditions.zone.as_ref().or(setting.as_ref().and_then(Setting::zone)).cloned();
        let conditions = Conditions {
            price,
            zone,
            ladder: present.ladder,
            floor: facts.floor,
            ..self.conditions.clone()
        };
        let mut assessment = Assessment::of(Subject {
            history: &history,
            units: present.units,
            setting: setting.as_ref(),
            conditions: &conditions,
            regions: present.regions,
        })?;
        row.flags.append(&mut assessment.flags);
        row.days = Some((assessment.minutes as f64 / 144.0).round() / 10.0);
        row.monthly_cost = Some(assessment.today.monthly_cost);
        row.overload_minutes = Some(assessment.today.overload_minutes);
        if assessment.options.is_none() {
            bail!(
                "advice needs {} of CPU on known units, and it has {}",
                words::span(Assessment::LEAST_MINUTES),
                words::span(history.demand.iter().flatten().count()),
            );
        }
        // A secondary is idle until the day on which it has to carry everything.
        if facts.pairing.is_some_and(|pairing| pairing.is_secondary) {
            assessment.kind = Kind::Keep;
        } else {
            row.options = assessment.options;
        }
        if let Some(price) = assessment.overload_price {
            let text =
                format!("The figures for autobus need `autobus serve --overload-price {price}`.");
            row.flags.extend((assessment.kind == Kind::Autobus).then(|| Flag::new("spiky", text)));
        }
        let commands = self.commands(&namespace, &assessment, read.as_ref())?;
        // A setting that was not seen would undo a resize, or be overwritten.
        let command =
            (found.setting.is_ok() && !commands.is_empty()).then(|| commands.join(" &&\n"));
        row.advice = Some(Advice { kind: assessment.kind, outlook: assessment.outlook(), command });
        Ok(())
    }

    /// From the folder if it has it, and otherwise from Azure.
    fn load(&self, namespace: &Namespace<'_>) -> anyhow::Result<Download> {
        let Namespace { id, present, own, .. } = *namespace;
        let named =
            |it: &&Vouch| it.name.as_ref().is_some_and(|name| name.eq_ignore_ascii_case(id.name()));
        let vouch =
            self.vouches.iter().rfind(named).or(self.vouches.iter().rfind(|it| it.name.is_none()));
        let vouched = vouch.map(|vouch| vouch.units.unwrap_or(present.units));
        if let Some(units) = vouched {
            ensure!(
                present.ladder.allows(units),
                "it cannot have had {units:#}, as --recorded-units says"
            );
        }
        let profiles = own.map_or(Value::Null, |own| own.body["properties"]["profiles"].clone());
        let question = Question { id: id.clone(), days: self.days, vouched, profiles };
        let Some(folder) = &self.folder else { return self.download(namespace, question) };
        if let Some(kept) = folder.load(&question) {
            return Ok(kept);
        }
        let download = self.download(namespace, question)?;
        let starter =
            || namespace.resource(&autoscale::starter(present.ladder, Some(present.units)));
        folder.save(&download, &own.map_or_else(starter, |own| own.body.clone()))?;
        Ok(download)
    }

    fn download(&self, namespace: &Namespace<'_>, question: Question) -> anyhow::Result<Download> {
        let Namespace { id, present, own, .. } = *namespace;
        let history = self.server.as_ref().map(|server| fetched::own_history(server, id));
        let options = FetchOptions {
            span: SignedDuration::from_hours(24 * self.days),
            lag: self.lag,
            testimony: Testimony {
                history: history.unwrap_or_default(),
                vouched: question.vouched,
            },
        };
        let fetch = self.azure.fetch(id, present, own.cloned(), &options, drop);
        let fetched = self.runtime.block_on(fetch).map_err(refusal)?;
        let history = fetched::history(&fetched, id, self.days).map_err(|it| anyhow!(it))?;
        let mut flags: Vec<_> =
            fetched.left_out.iter().map(|note| Flag::new("partly read", note)).collect();

        let pairing = self.runtime.block_on(patiently(|| self.azure.pairing(id)));
        flags.extend(
            pairing.as_ref().err().map(|failure| unread("Whether it is in a Geo-DR pair", failure)),
        );
        // At its smallest size, no quota can stand in the way.
        let (mut floor, mut is_whole) = (None, pairing.is_ok());
        if present.ladder.below(present.units) < present.units {
            match self.runtime.block_on(patiently(|| self.azure.entities(id))) {
                Ok(entities) => floor = Some(floor_for(entities)),
                Err(failure) => {
                    flags.push(unread(
                        "How many queues and topics it has, 1,000 to a unit,",
                        &failure,
                    ));
                    is_whole = false;
                }
            }
        }
        let facts = Facts {
            time: Timestamp::now(),
            question,
            floor,
            pairing: pairing.ok().flatten(),
            flags,
            is_whole,
        };
        Ok(Download { history, facts })
    }

    fn commands(
        &self,
        namespace: &Namespace<'_>,
        assessment: &Assessment,
        read: Option<&Found>,
    ) -> anyhow::Result<Vec<String>> {
        let Namespace { id, present, own, .. } = *namespace;
        let is_attached = self.server.as_ref().is_some_and(|it| it.namespace(id.as_str()).is_ok());
        let commands = Commands { id, own, is_attached };
        let mut tuned = read.map_or_else(
            || namespace.resource(&assessment.tuned),
            |read| read.revised(&Setting { enabled: true, ..assessment.tuned.clone() }).to_value(),
        );
        // It is the body of a request, whose address has the version.
        tuned.as_object_mut().map(|resource| resource.remove("apiVersion"));
        let tuned = self.folder.as_ref().map(|folder| folder.save_tuned(id, &tuned)).transpose()?;

        Ok(match (assessment.kind, assessment.options, tuned) {
            (Kind::Keep, ..) | (_, None, _) => Vec::new(),
            (Kind::Fixed, Some(options), _) => commands.fix_at(options.fixed_units),
            (Kind::Azure, _, Some(tuned)) => commands.deploy(&tuned),
            (Kind::Azure, _, None) => {
                let deploy = commands.deploy(&Folder::tuned_path(SUGGESTED_FOLDER, id));
                [self.scan_again(id)].into_iter().chain(deploy).collect()
            }
            (Kind::Autobus, ..) => {
                commands.hand_over(assessment.runs_starter, present.ladder, present.units)
            }
        })
    }

    /// A scan of one namespace that finds the same rules, and keeps them.
    fn scan_again(&self, id: &ResourceId) -> String {
        let (subscription, name) = (quote(id.subscription()), quote(id.name()));
        let mut scan = format!(
            "autobus azure scan --subscription {subscription} --namespace {name} --days {}",
            self.days
        );
        let applies =
            |it: &&Vouch| it.name.as_ref().is_none_or(|name| name.eq_ignore_ascii_case(id.name()));
        for Vouch { name, units } in self.vouches.iter().filter(applies) {
            let name = name.as_ref().map(|name| format!("{}=", quote(name))).unwrap_or_default();
            scan += &format!(
                " --recorded-units {name}{}",
                units.map_or("present".to_owned(), |it| it.to_string())
            );
        }
        if let Some(zone) = &self.conditions.zone {
            scan += &format!(" --time-zone {}", quote(zone.name()));
        }
        if self.conditions.billing == autobus_engine::Billing::Prorated {
            scan += " --billing prorated";
        }
        format!("{scan} --out {SUGGESTED_FOLDER}")
    }
}

impl Namespace<'_> {
    fn resource(&self, setting: &Setting) -> Value {
        autoscale::resource(setting, self.id, Some(&self.present.region))
    }

    fn flags(&self, pairing: Option<&Pairing>) -> Vec<Flag> {
        let paired = pairing.map(|Pairing { is_secondary, partner }| match is_secondary {
            true => format!("It is the Geo-DR secondary of `{partner}`. It stands by for that load, and Azure refuses to resize it."),
            false => format!("It is the Geo-DR primary of `{partner}`, which would take over at its own size."),
        });
        let replicated = (self.present.regions > 1).then(|| {
            format!("Geo-Replication bills its units in {} regions.", self.present.regions)
        });
        paired
            .map(|it| Flag::new("Geo-DR", it))
            .into_iter()
            .chain(replicated.map(|it| Flag::new("replicated", it)))
            .collect()
    }
}

fn read_setting(body: &Value, ladder: Ladder) -> Found {
    Found { ladder, ..Found::alone(&Node::from(body)) }
}

fn unread(what: &str, failure: &Failure) -> Flag {
    Flag::new("partly read", format!("{what} could not be read: {}", failure.for_command()))
}

/// Does `work` on a few items at a time, with a progress bar. The results keep their order.
fn in_parallel<T: Send, R: Send>(
    doing: &'static str,
    items: Vec<T>,
    work: impl Fn(T) -> R + Sync,
) -> anyhow::Result<Vec<R>> {
    let style = ProgressStyle::with_template("{msg} {bar:40} {pos}/{len}, {eta} left")?;
    let bar = ProgressBar::new(items.len() as u64)
        .with_style(style)
        .with_message(doing)
        .with_finish(ProgressFinish::AndClear);
    bar.tick();
    let (queue, done) = (Mutex::new(items.into_iter().enumerate()), Mutex::new(Vec::new()));
    let next = || queue.lock().unwrap().next();
    thread::scope(|scope| {
        for _ in 0..AT_ONCE {
            scope.spawn(|| {
                while let Some((index, item)) = next() {
                    let result = work(item);
                    done.lock().unwrap().push((index, result));
                    bar.inc(1);
                }
            });
        }
    });
    let mut done = done.into_inner().unwrap();
    done.sort_by_key(|&(index, _)| index);
    Ok(done.into_iter().map(|(_, result)| result).collect())
}
