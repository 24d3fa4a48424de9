//! `autobus notify`: a test notification to everyone that a namespace's setting names.

use autobus_control::{Delivery, DeliveryStatus};
use serde::{Deserialize, Serialize};

use super::history;
use crate::client::{Data, Method};
use crate::output::{Format, Status};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The namespace
    name: String,

    #[command(flatten)]
    data: Data,
}

#[derive(Serialize, Deserialize)]
struct Outcome {
    deliveries: Vec<Delivery>,
}

pub(crate) fn run(args: Args, format: Format) -> anyhow::Result<Status> {
    let outcome: Outcome =
        args.data.connect()?.own(Method::POST, &["namespaces", &args.name, "notify"]).send()?;
    format.print(&outcome, |outcome| {
        outcome.deliveries.iter().map(|each| history::delivery(each) + "\n").collect()
    })?;
    let all_told = outcome.deliveries.iter().all(|each| each.status == DeliveryStatus::Delivered);
    Ok(if all_told { Status::Fine } else { Status::Refused })
}
