//! The files of `--out`: a folder for each namespace, which the next scan reuses.

use std::fs;
use std::path::PathBuf;

use anyhow::Context;
use autobus_advisor::History;
use autobus_advisor::advice::Flag;
use autobus_advisor::import::{self, CpuScale, DecimalMark};
use autobus_arm::ResourceId;
use autobus_azure::Pairing;
use autobus_engine::Units;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::commands::fetched::{self, METRICS_FILE};

const FACTS_FILE: &str = "scan.json";
const TUNED_FILE: &str = "tuned.json";
/// A day more or less says little about weeks of load.
const GOOD_FOR: SignedDuration = SignedDuration::from_hours(24);

/// What was read of one namespace.
pub(super) struct Download {
    pub(super) history: History,
    pub(super) facts: Facts,
}

/// All of it but the metrics.
#[derive(Serialize, Deserialize)]
pub(super) struct Facts {
    pub(super) time: Timestamp,
    pub(super) question: Question,
    /// The least size for its queues and topics, if they were counted.
    pub(super) floor: Option<Units>,
    pub(super) pairing: Option<Pairing>,
    /// What could not be read, or was left out.
    pub(super) flags: Vec<Flag>,
    /// Whether its pairing and its count of entities could both be read.
    pub(super) is_whole: bool,
}

/// What a download depends on. Files answer only the same question.
#[derive(PartialEq, Serialize, Deserialize)]
pub(super) struct Question {
    pub(super) id: ResourceId,
    pub(super) days: i64,
    pub(super) vouched: Option<Units>,
    /// The setting's profiles, which say what metrics to read.
    pub(super) profiles: Value,
}

pub(super) struct Folder {
    root: PathBuf,
    refresh: bool,
}

impl Folder {
    pub(super) fn open(root: PathBuf, refresh: bool) -> anyhow::Result<Self> {
        fs::create_dir_all(&root).with_context(|| format!("cannot make {}", root.display()))?;
        Ok(Self { root, refresh })
    }

    /// Where the folder `root` has a namespace's tuned rules.
    pub(super) fn tuned_path(root: impl Into<PathBuf>, id: &ResourceId) -> PathBuf {
        folder_of(root.into(), id).join(TUNED_FILE)
    }

    /// What an earlier scan saved, if it is recent, whole and answers `question`.
    pub(super) fn load(&self, question: &Question) -> Option<Download> {
        let folder = folder_of(self.root.clone(), &question.id);
        let facts: Facts = serde_json::from_slice(&fs::read(folder.join(FACTS_FILE)).ok()?).ok()?;
        let age = Timestamp::now().duration_since(facts.time);
        if self.refresh || !facts.is_whole || facts.question != *question || age.abs() > GOOD_FOR {
            return None;
        }
        let options = import::Options {
            cpu_scale: Some(CpuScale::Percent),
            decimal_mark: Some(DecimalMark::Point),
            ..import::Options::default()
        };
        let imported = import::read(&fs::read(folder.join(METRICS_FILE)).ok()?, &options).ok()?;
        Some(Download { history: imported.history, facts })
    }

    pub(super) fn save(&self, download: &Download, setting: &Value) -> anyhow::Result<()> {
        let folder = folder_of(self.root.clone(), &download.facts.question.id);
        fs::create_dir_all(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
        // The facts vouch for the other files, so they go first and come last.
        _ = fs::remove_file(folder.join(FACTS_FILE));
        fetched::save_metrics(&folder, &download.history)?;
        fetched::save_setting(&folder, setting)?;
        fetched::save(&folder, FACTS_FILE, &serde_json::to_vec_pretty(&download.facts)?).map(drop)
    }

    pub(super) fn save_tuned(&self, id: &ResourceId, setting: &Value) -> anyhow::Result<PathBuf> {
        let folder = folder_of(self.root.clone(), id);
        fetched::save(&folder, TUNED_FILE, format!("{setting:#}\n").as_bytes())
    }
}

/// `SUBSCRIPTION/NAME`. The names come from Azure, and must not lead anywhere else.
fn folder_of(root: PathBuf, id: &ResourceId) -> PathBuf {
    let plain = |name: &str| {
        name.to_lowercase().replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_")
    };
    root.join(plain(id.subscription())).join(plain(id.name()))
}
