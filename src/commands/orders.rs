//! `autobus scale`, `pause` and `pin`: the orders that outrank a setting. And `accept-loss`.

use autobus_control::{Pause, Pin};
use autobus_engine::Units;
use autobus_server::wire::Scale;
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use super::status;
use crate::client::{Data, Method};
use crate::input;
use crate::output::{Format, Status};

/// The reason for an order, which goes with the request as its query.
#[derive(clap::Args, Serialize)]
pub(super) struct Why {
    /// Why, for history and the log
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

/// The namespace that an order is for.
#[derive(clap::Args)]
pub(crate) struct Addressee {
    /// The namespace
    name: String,

    #[command(flatten)]
    why: Why,

    #[command(flatten)]
    data: Data,
}

impl Addressee {
    fn give(&self, order: &str, body: &impl Serialize, format: Format) -> anyhow::Result<Status> {
        let client = self.data.connect()?;
        status::show(
            client
                .own(Method::PUT, &["namespaces", &self.name, order])
                .query(&self.why)
                .body(body)
                .send()?,
            format,
        )
    }
}

/// A number of units, or none.
#[derive(Clone, Copy)]
struct Size(Option<Units>);

/// Reads a number of units, or the one word that stands for none.
fn size_or(word: &'static str) -> impl Fn(&str) -> Result<Size, String> + Clone {
    move |text| match text.parse() {
        Ok(units) => Ok(Size(Some(units))),
        Err(_) if text.eq_ignore_ascii_case(word) => Ok(Size(None)),
        Err(_) => Err(format!("expected a number of units, or `{word}`")),
    }
}

#[derive(clap::Args)]
pub(crate) struct ScaleArgs {
    #[command(flatten)]
    to: Addressee,

    /// A number of messaging units, which switches the setting off; or `auto`, which switches it on
    #[arg(value_parser = size_or("auto"))]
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

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Paused {
    /// Scale-in
    In,
    /// Scale-out
    Out,
    /// All autoscale
    #[default]
    Both,
    /// Nothing: end the pause
    Off,
}

pub(crate) fn pause(PauseArgs { to, what }: PauseArgs, format: Format) -> anyhow::Result<Status> {
    let standing = to.data.connect()?.namespace(&to.name)?.pause;
    let pause = match what {
        Paused::In => Pause { scale_in: true, ..standing },
        Paused::Out => Pause { scale_out: true, ..standing },
        Paused::Both => Pause { scale_in: true, scale_out: true },
        Paused::Off => Pause::default(),
    };
    to.give("pause", &pause, format)
}

#[derive(clap::Args)]
pub(crate) struct PinArgs {
    #[command(flatten)]
    to: Addressee,

    /// A number of messaging units, or `off` to end the pin now
    #[arg(value_parser = size_or("off"))]
    units: Size,

    /// How long until autoscale takes over again
    #[arg(long = "for", value_name = "TIME", default_value = "1h", value_parser = input::duration)]
    length: SignedDuration,
}

pub(crate) fn pin(args: PinArgs, format: Format) -> anyhow::Result<Status> {
    let until = Timestamp::now().checked_add(args.length)?;
    args.to.give("pin", &args.units.0.map(|units| Pin { units, until }), format)
}

pub(crate) fn accept_loss(to: Addressee, format: Format) -> anyhow::Result<Status> {
    to.give("acceptLoss", &(), format)
}
