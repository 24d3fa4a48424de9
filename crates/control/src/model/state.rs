//! What the control loop knows about one target, all of which survives a restart.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use autobus_azure::{Failure, Sizes};
use autobus_engine::{CPU, Ladder, Lessons, MEMORY, Record, Units};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::authority::Pin;
use super::event::Happening;
use super::loss::Losses;
use super::meter::Meter;
use super::resize::Resize;
use super::trouble::TroubleKind;

/// Facts, and when they happened. The default is a target that has never been looked at.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct State {
    /// The revision of the target that the last evaluation worked from.
    pub(crate) revision: i64,
    /// When the last evaluation ended, whatever came of it.
    pub(crate) evaluated: Option<Timestamp>,

    pub(crate) sizes: Sizes,
    pub(crate) ladder: Option<Ladder>,
    pub(crate) region: String,
    /// The regions beside its own in which Geo-Replication bills its units again.
    pub(crate) replicas: u32,
    pub(crate) load: Load,

    pub(crate) latest: Option<Arc<Record>>,
    /// When the last change by autoscale took effect; `None` if no cooldown can be running.
    pub(crate) last_change: Option<Timestamp>,
    /// What the guards have learned, and how long its resizes take. Most have shown nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) lessons: Option<Box<Lessons>>,
    /// The version of the setting that `last_change` belongs to.
    pub(crate) setting_revision: i64,
    /// The last resize, unless it has landed or was refused. It is stored before it is sent.
    pub(crate) resize: Option<Box<Resize>>,
    /// When the last manual scale that was carried out had been ordered.
    pub(crate) fulfilled_order: Option<Timestamp>,
    /// The pin that was in force at the last evaluation.
    pub(crate) pin: Option<Pin>,

    pub(crate) read_failures: Option<Box<Failures>>,
    pub(crate) resize_failures: Option<Box<Failures>>,
    pub(crate) metrics_missing: bool,
    /// The troubles that people have been told of, and whose end they have not.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) told: BTreeSet<TroubleKind>,
    /// Whether a list has shown a rival, and no later one has cleared it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) suspects_a_rival: bool,
    pub(crate) attendance: Attendance,
    /// What ended the target's task, until an evaluation has run through again.
    pub(crate) crash: Option<String>,
    #[serde(skip_serializing_if = "Losses::is_empty")]
    pub(crate) losses: Losses,

    pub(crate) meter: Meter,
    /// The bill as it would stand had a forecast that only watches been followed.
    pub(crate) shadow_meter: Option<Meter>,
    /// The seconds for which Azure's metrics are stored with no hole that could be filled.
    pub(crate) history: Option<Range<i64>>,
    /// The size that was vouched for when they were loaded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) vouched: Option<Units>,
    pub(crate) last_event: i64,
}

impl State {
    /// The resize that is under way, or may be.
    pub(crate) fn resize_in_flight(&self) -> Option<&Resize> {
        self.resize.as_deref().filter(|resize| resize.stage.is_in_flight())
    }

    /// The reads or the resizes that keep failing.
    pub(crate) fn failures(&self) -> Option<&Failures> {
        self.read_failures.as_deref().or(self.resize_failures.as_deref())
    }
}

/// The newest readings, in percent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Load {
    pub(crate) cpu: Option<f64>,
    pub(crate) memory: Option<f64>,
}

impl Load {
    /// Takes a reading of any metric, and keeps it if it is one of the two.
    pub(crate) fn take(&mut self, metric: &str, value: f64) {
        match metric {
            CPU => self.cpu = Some(value),
            MEMORY => self.memory = Some(value),
            _ => {}
        }
    }
}

/// Failures in a row.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Failures {
    pub(crate) latest: Failure,
    /// The size that could not be had, if it was a resize that failed.
    pub(crate) wanted: Option<Units>,
    pub(crate) since: Timestamp,
    pub(crate) streak: u32,
    pub(crate) retry_at: Timestamp,
    /// Whether people have been told, and so are owed word of the recovery.
    pub(crate) announced: bool,
}

impl Failures {
    /// The latest of them, as history tells it.
    pub(crate) fn reason(&self) -> String {
        Happening::Failed(self.latest.clone(), self.wanted).reason()
    }
}

/// Who was last seen to be scaling a namespace.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Attendance {
    /// Nobody has been, as with a namespace of a fixed size.
    #[default]
    NeverScaled,
    Autobus,
    Azure,
    Nobody {
        gap: Gap,
        /// Whether people have been told, and so are owed word of the end.
        announced: bool,
    },
}

/// Why nobody is scaling a namespace.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Gap {
    /// autobus only watches, and Azure's own setting is not known to be on.
    Watched,
    SwitchedOff,
    ScaledByHand,
    ScaleOutPaused,
}

impl Gap {
    /// Whether a person asked for just this, so that it is worth a notification but is no trouble.
    pub(crate) fn is_deliberate(self) -> bool {
        matches!(self, Self::ScaledByHand | Self::ScaleOutPaused)
    }

    pub(crate) fn text(self) -> &'static str {
        match self {
            Self::Watched => {
                "Nobody is scaling it: autobus only watches, and sees no autoscale setting switched \
                 on in Azure. Switch Azure's on, or attach with --apply."
            }
            Self::SwitchedOff => {
                "Nobody is scaling it: its autoscale setting was switched off. It keeps its size \
                 until that is switched on again."
            }
            Self::ScaledByHand => {
                "Nobody is scaling it: it was scaled by hand, and keeps that size until autoscale \
                 is switched on again."
            }
            Self::ScaleOutPaused => {
                "Nobody is scaling it out: that is paused, and a pause does not end by itself."
            }
        }
    }
}
