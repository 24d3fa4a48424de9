//! `autobus load`: real messages through a local namespace.

use autobus_arm::ResourceId;
use autobus_broker::load::{self, Outcome, Plan};
use autobus_control::{Kind, ROOT_RULE};
use autobus_engine::words;
use jiff::SignedDuration;
use serde_json::{Value, json};

use super::keys;
use crate::client::{Client, Data, Method};
use crate::input;
use crate::output::{Format, Refusal, Status};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The namespace
    name: String,

    /// The queue to send to and receive from [default: the namespace's only one]
    #[arg(long, value_name = "NAME")]
    queue: Option<String>,

    /// Messages a second, or `max` for as many as the namespace takes
    #[arg(long, value_name = "N|max", default_value = "max", value_parser = rate)]
    rate: Rate,

    /// How long to send for
    #[arg(long = "for", value_name = "TIME", default_value = "30s", value_parser = input::duration)]
    length: SignedDuration,

    /// The size of each message's body
    #[arg(long, value_name = "BYTES", default_value_t = 256)]
    size: usize,

    #[command(flatten)]
    data: Data,
}

#[derive(Clone, Copy)]
struct Rate(Option<u32>);

fn rate(text: &str) -> Result<Rate, &'static str> {
    match text.parse() {
        Ok(rate @ 1..) => Ok(Rate(Some(rate))),
        _ if text.eq_ignore_ascii_case("max") => Ok(Rate(None)),
        _ => Err("expected a number of messages a second, or `max`"),
    }
}

pub(crate) fn run(args: Args, format: Format) -> anyhow::Result<Status> {
    let client = args.data.connect()?;
    let namespace = client.local_namespace(&args.name)?;
    let queue = args.queue.map_or_else(|| only_queue(&client, &namespace), Ok)?;
    let keys = keys::list(&client, &Kind::NamespaceRule.id(&namespace, ROOT_RULE))?;
    eprintln!(
        "Sending to `{queue}` for {}, and receiving what is sent.",
        words::duration(args.length)
    );
    let plan = Plan {
        connection_string: keys.primary_connection_string,
        queue,
        rate: args.rate.0,
        duration: args.length.unsigned_abs(),
        message_bytes: args.size,
    };
    let outcome = client.runtime.block_on(load::run(plan));
    let Outcome { sent, received, per_second } =
        outcome.map_err(|error| Refusal(format!("{:#}", anyhow::Error::from(error))))?;
    format.print(&json!({"sent": sent, "received": received, "per_second": per_second}), |_| {
        let [sent, received, per_second] =
            [sent as f64, received as f64, per_second].map(|count| words::number(count, 0));
        format!("Sent {sent} messages and received {received}, at {per_second} a second.")
    })?;
    Ok(Status::Fine)
}

fn only_queue(client: &Client, namespace: &ResourceId) -> anyhow::Result<String> {
    let page: Value = client.arm(Method::GET, namespace, &["queues"]).send()?;
    let names =
        page["value"].as_array().into_iter().flatten().filter_map(|queue| queue["name"].as_str());
    match &names.map(|name| name.replace('~', "/")).collect::<Vec<_>>()[..] {
        [] => Err(Refusal(format!("`{}` has no queue", namespace.name())).into()),
        [only] => Ok(only.clone()),
        several => anyhow::bail!("choose a queue with --queue: {}", several.join(", ")),
    }
}
