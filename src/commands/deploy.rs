//! `autobus deploy`: a template or a setting, deployed whole or not at all.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use anyhow::ensure;
use autobus_arm::ResourceId;
use autobus_arm::template::Arguments;
use autobus_control::{ChangeType, DeployOptions, Deployment, Kind, ResourceChange};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::client::{Data, Method};
use crate::input::terraform::is_terraform;
use crate::input::{Parameters, Source, resource_from_terraform};
use crate::output::{Format, Status};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// An ARM template, an autoscale setting in any of its forms, or the Service Bus emulator's Config.json
    file: PathBuf,

    #[command(flatten)]
    destination: Destination,

    /// Deploy only the file's autoscale setting, aimed at this local namespace in place of its own
    #[arg(long, value_name = "NAME")]
    namespace: Option<String>,

    /// With --namespace, keep the setting's webhooks and e-mail addresses
    #[arg(long, requires = "namespace")]
    notify: bool,

    /// Check it and show what would change, but change nothing
    #[arg(long)]
    what_if: bool,

    #[command(flatten)]
    data: Data,
}

/// The options that `serve --deploy` shares.
#[derive(clap::Args)]
pub(super) struct Destination {
    #[command(flatten)]
    parameters: Parameters,

    /// The resource group to deploy to, which is made if need be
    #[arg(short = 'g', long, value_name = "NAME", default_value = "default")]
    resource_group: String,

    /// Leave out, and list, the resources that autobus does not host
    #[arg(long)]
    skip_unsupported: bool,
}

impl Destination {
    pub(super) fn deployment(
        &self,
        file: &Path,
        namespace: Option<String>,
    ) -> anyhow::Result<Deployment> {
        let source = (!is_terraform(file)).then(|| Source::read(file)).transpose()?;
        let (text, arguments, is_compiled) = match source.filter(|source| !source.may_be_plan()) {
            Some(source) => (source.text, self.parameters.arguments()?, source.is_compiled),
            None => {
                ensure!(
                    namespace.is_some(),
                    "{} is Terraform, which applies it itself after `autobus env terraform`; to run only its \
                     autoscale setting, give `autobus deploy` --namespace NAME",
                    file.display()
                );
                (resource_from_terraform(file, &self.parameters)?, Arguments::default(), true)
            }
        };
        let compiled = if is_compiled { " (compiled to JSON)" } else { "" };
        Ok(Deployment {
            group: self.resource_group.clone(),
            name: Deployment::name_for(file),
            text,
            arguments,
            options: DeployOptions {
                file: Some(format!("{}{compiled}", file.display())),
                create_group: true,
                namespace,
                notify: false,
                skip_unsupported: self.skip_unsupported,
            },
        })
    }
}

/// What a deployment did.
#[derive(Serialize, Deserialize)]
pub(super) struct Report {
    pub(super) changes: Vec<ResourceChange>,
    pub(super) notes: Vec<String>,
    #[serde(default)]
    pub(super) outputs: Map<String, Value>,
}

pub(crate) fn run(args: Args, format: Format) -> anyhow::Result<Status> {
    let Deployment { group, name, text, arguments, options } =
        args.destination.deployment(&args.file, args.namespace)?;
    let options = DeployOptions { notify: args.notify, ..options };
    let client = args.data.connect()?;
    let id =
        Kind::Deployment.id(&ResourceId::group(&client.standing()?.subscription_id, &group), &name);
    let request = if args.what_if {
        client.arm(Method::POST, &id, &["whatIf"])
    } else {
        client.arm(Method::PUT, &id, &[])
    };
    let properties =
        json!({"mode": "Incremental", "template": text, "parameters": arguments.to_json()});
    let mut reply: Value =
        request.body(&json!({"properties": properties, "autobus": options})).send()?;

    let mut report: Report = serde_json::from_value(reply["autobus"].take())?;
    report.outputs = reply["properties"]["outputs"].as_object().cloned().unwrap_or_default();
    format.print(&report, |report| report.text(args.what_if))?;
    for note in &report.notes {
        eprintln!("note: {note}");
    }
    Ok(Status::Fine)
}

impl Report {
    pub(super) fn text(&self, what_if: bool) -> String {
        let mut text = String::new();
        for ResourceChange { resource_id: id, change_type, delta, .. } in &self.changes {
            let verb = match (change_type, what_if) {
                (ChangeType::Create, false) => "created",
                (ChangeType::Create, true) => "to create",
                (ChangeType::Modify | ChangeType::Delete, false) => "changed",
                (ChangeType::Modify | ChangeType::Delete, true) => "to change",
                (ChangeType::NoChange, _) => "unchanged",
                (ChangeType::Ignore, _) => "skipped",
            };
            _ = writeln!(text, "{verb:<9}  {}", describe(id));
            for difference in delta {
                _ = writeln!(text, "{:11}  {difference}", "");
            }
        }
        for (name, output) in &self.outputs {
            let value = output.get("value").map_or_else(|| "(secure)".to_owned(), Value::to_string);
            _ = writeln!(text, "{:<9}  {name} = {value}", "output");
        }
        if text.is_empty() { "The template has no resources.".to_owned() } else { text }
    }
}

/// A resource in words, such as `queue orders/new`.
fn describe(id: &ResourceId) -> String {
    let mut names: Vec<_> = std::iter::successors(Some(id.clone()), ResourceId::parent)
        .take_while(|each| each == id || !Kind::of(each).is_ok_and(|kind| kind == Kind::Group))
        .filter(|each| each.parent().is_some())
        .map(|each| each.name().to_owned())
        .collect();
    names.reverse();
    let what = Kind::of(id).map_or_else(|_| id.resource_type(), |kind| kind.noun().to_owned());
    format!("{what} {}", names.join("/"))
}
