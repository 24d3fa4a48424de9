//! `autobus scale`, `pause` and `pin`: the orders that outrank a setting.

use autobus_control::{Pause, Pin};
use autobus_engine::Units;
use autobus_server::wire::Scale;
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use super::status;
use crate::client::{Data, Method};
use crate::input;
use crate::output::{Format, Status};

/// The namespace that an order is for.
#[derive(clap::Args)]
struct Addressee {
    /// The namespace
    name: String,

    #[command(flatten)]
    data: Data,
}

impl Addressee {
    fn give(&self, order: &str, body: &impl Serialize, format: Format) -> anyhow::Result<Status> {
        let client = self.data.connect()?;
        status::show(
            client.own(Method::PUT, &["namespaces", &self.name, order]).body(body).send()?,
            format,
        )
    }
}

/// A number of units, or none.
#[derive(Clone, Copy)]
struct Size(Option<Units>);

fn size(text: &str) -> Result<Size, &'static str> {
    match text.to_lowercase().as_str() {
        "auto" | "off" => Ok(Size(None)),
        units => units
            .parse()
            .map(|units| Size(Some(Units(units))))
            .map_err(|_| "expected a number of units, or `auto`"),
    }
}

#[derive(clap::Args)]
pub(crate) struct ScaleArgs {
    #[command(flatten)]
    to: Addressee,

    /// A number of messaging units, which switches the setting off; or `auto`, which switches it on
    #[arg(value_parser = size)]
    units: Size,
}

pub(crate) fn scale(args: ScaleArgs, format: Format) -> anyhow::Result<Status> {
    args.to.give("scale", &Scale { units: args.units.0 }, format)
}

#[derive(clap::Args)]
pub(crate) struct PauseArgs {
    #[command(flatten)]
    to: Addressee,

    /// What to pause
    #[arg(value_enum, default_value_t)]
    what: Paused,
}

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
enum Paused {
    /// Scale-in only
    In,
    /// Scale-out only
    Out,
    /// All autoscale
    #[default]
    Both,
    /// Nothing: end the pause
    Off,
}

pub(crate) fn pause(PauseArgs { to, what }: PauseArgs, format: Format) -> anyhow::Result<Status> {
    let covers = |direction| what == direction || what == Paused::Both;
    to.give(
        "pause",
        &Pause { scale_in: covers(Paused::In), scale_out: covers(Paused::Out) },
        format,
    )
}

#[derive(clap::Args)]
pub(crate) struct PinArgs {
    #[command(flatten)]
    to: Addressee,

    /// A number of messaging units, or `off` to end the pin now
    #[arg(value_parser = size)]
    units: Size,

    /// How long until autoscale takes over again
    #[arg(long = "for", value_name = "TIME", default_value = "1h", value_parser = input::duration)]
    length: SignedDuration,
}

pub(crate) fn pin(args: PinArgs, format: Format) -> anyhow::Result<Status> {
    let until = Timestamp::now().checked_add(args.length)?;
    args.to.give("pin", &args.units.0.map(|units| Pin { units, until }), format)
}
