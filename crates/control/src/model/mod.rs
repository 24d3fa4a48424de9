//! What the controller stores, as plain data: targets, who decides their size, and their history.

mod account;
mod author;
mod authority;
mod difference;
mod event;
mod letter;
mod loss;
mod meter;
mod recipient;
mod resize;
mod series;
mod state;
mod target;
mod trouble;

pub(crate) use self::account::{Account, Baseline, Bill, HOUR_SECS, Hour, hour_of};
pub use self::author::{Author, Door};
pub(crate) use self::authority::{Authority, Decider, Instruction, ManualScale, Order, WatchCause};
pub use self::authority::{Mode, Pin};
pub use self::difference::{ChangeType, Difference, hide_webhooks};
pub use self::event::{Cause, Change, Delivery, DeliveryStatus, Event, Happening, HistoryQuery};
pub(crate) use self::letter::{Entry, Letter, Notice, Tone};
pub(crate) use self::loss::Finding;
pub(crate) use self::recipient::Directory;
pub use self::recipient::{Channel, Interest, Recipient};
pub(crate) use self::resize::{Method, Resize, ResizeStage};
pub use self::series::Series;
pub(crate) use self::series::{Plateau, SeriesKey, Step};
pub(crate) use self::state::{Attendance, Failures, Gap, Load, State};
pub(crate) use self::target::{Attached, Orders, Target, Uid};
pub use self::trouble::{Trouble, TroubleKind};
