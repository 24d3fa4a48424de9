//! `autobus keys`: a local namespace's connection string.

use autobus_arm::ResourceId;
use autobus_control::{Keys, Kind, ROOT_RULE};
use serde_json::json;

use crate::client::{Client, Data, Method};
use crate::output::{Format, Status};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The namespace
    name: String,

    /// The authorization rule
    #[arg(long, value_name = "NAME", default_value = ROOT_RULE)]
    rule: String,

    /// The queue that the rule belongs to, if it is not the namespace's
    #[arg(long, value_name = "NAME")]
    queue: Option<String>,

    /// The topic that the rule belongs to
    #[arg(long, value_name = "NAME", conflicts_with = "queue")]
    topic: Option<String>,

    /// Use the secondary key
    #[arg(long)]
    secondary: bool,

    /// Replace the key first. Whoever holds the old one can no longer connect
    #[arg(long)]
    rotate: bool,

    #[command(flatten)]
    data: Data,
}

pub(crate) fn run(args: Args, format: Format) -> anyhow::Result<Status> {
    anyhow::ensure!(
        (args.queue.is_none() && args.topic.is_none()) || args.rule != ROOT_RULE,
        "--queue needs --rule, naming one of that queue's rules, and --topic likewise; without them, the key serves the whole namespace"
    );
    let client = args.data.connect()?;
    let namespace = client.local_namespace(&args.name)?;
    let entity = |kind: Kind, name: &str| kind.id(&namespace, &name.replace('/', "~"));
    let rule = match (&args.queue, &args.topic) {
        (Some(queue), _) => Kind::QueueRule.id(&entity(Kind::Queue, queue), &args.rule),
        (_, Some(topic)) => Kind::TopicRule.id(&entity(Kind::Topic, topic), &args.rule),
        (None, None) => Kind::NamespaceRule.id(&namespace, &args.rule),
    };
    let keys = if args.rotate {
        let which = json!({"keyType": if args.secondary { "SecondaryKey" } else { "PrimaryKey" }});
        client.arm(Method::POST, &rule, &["regenerateKeys"]).body(&which).send()?
    } else {
        list(&client, &rule)?
    };
    format.print(&keys, |keys| {
        if args.secondary {
            keys.secondary_connection_string.clone()
        } else {
            keys.primary_connection_string.clone()
        }
    })?;
    Ok(Status::Fine)
}

pub(super) fn list(client: &Client, rule: &ResourceId) -> anyhow::Result<Keys> {
    client.arm(Method::POST, rule, &["listKeys"]).send()
}
