//! Turns an autoscale setting, state, metrics and a time into a decision with its reasons.
//!
//! [`decide`] is the whole job. The live loop, dry run, `explain`, `backtest` and `tune` all call
//! it; it reads no clock and does no I/O. It returns a [`Decision`], which holds numbers only.
//! A [`Record`] adds what is needed to store the decision and to put it into sentences later.

/// Defines an enum whose variants are spelled as Azure spells them.
macro_rules! azure_enum {
    ($(#[$meta:meta])* $name:ident { $($(#[$variant_meta:meta])* $variant:ident,)+ }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
        pub enum $name {
            $($(#[$variant_meta])* $variant,)+
        }

        impl $name {
            /// Every value.
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            /// Azure's spelling.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => stringify!($variant),)+
                }
            }

            /// The value with this spelling, in any letter case.
            pub fn from_name(name: &str) -> Option<Self> {
                Self::ALL.iter().copied().find(|value| value.name().eq_ignore_ascii_case(name))
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.name())
            }
        }
    };
}

mod decide;
mod decision;
mod forecast;
mod guard;
mod load;
mod metrics;
mod record;
mod rule;
mod schedule;
pub mod series;
mod setting;
mod state;
mod units;
mod window;
pub mod words;
mod zone;

pub use decide::{decide, decide_under};
pub use decision::{Decision, Fallback, Flapping, Key, Limit, Reading, Reason};
pub use forecast::{Advice, Basis, Billing, DemandHistory, ForecastOptions, ForecastPoint};
pub use guard::{Lessons, Notice, Overload, Strain};
pub use load::Load;
pub use metrics::{Metrics, Sampling, Signal};
pub use record::Record;
pub use rule::{
    Action, Aggregation, CPU, Dimension, DimensionOperator, Direction, MEMORY, Metric, Operator,
    Rule, ScaleType, Statistic, Trigger,
};
pub use schedule::{FixedDate, Period, Recurrence, Schedule};
pub use series::Point;
pub use setting::{Capacity, Policy, Predictive, PredictiveMode, Profile, Setting, UnknownPolicy};
pub use state::{Options, Pause, State};
pub use units::{Ladder, Units};
pub use zone::{UnknownZone, Zone};
