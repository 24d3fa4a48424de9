//! The files that commands read: settings and templates, their parameters, and metric histories.

mod bicep;
mod duration;
mod metrics;
mod parameters;
mod setting;
mod source;
pub(crate) mod terraform;

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::Context;

pub(crate) use self::duration::duration;
pub(crate) use self::metrics::MetricArgs;
pub(crate) use self::parameters::{Declared, Parameters, has_extension};
pub(crate) use self::setting::{Loaded, SettingArgs, partitions, resource_from_terraform};
pub(crate) use self::source::Source;

/// As [`read_bytes`], for text in UTF-8 or, if it starts with the mark for that, in UTF-16.
pub(crate) fn read_text(path: &Path, limit: usize) -> anyhow::Result<String> {
    Ok(encoding_rs::UTF_8.decode(&read_bytes(path, limit)?).0.into_owned())
}

/// Reads at most `limit` bytes of a file, or of standard input for `-`, and refuses one that has more.
fn read_bytes(path: &Path, limit: usize) -> anyhow::Result<Vec<u8>> {
    let read = || -> io::Result<Option<Vec<u8>>> {
        let (reader, size): (Box<dyn Read>, _) = if path == Path::new("-") {
            (Box::new(io::stdin()), 0)
        } else {
            let file = File::open(path)?;
            let size = file.metadata()?.len();
            (Box::new(file), size)
        };
        if size > limit as u64 {
            return Ok(None);
        }
        let mut bytes = Vec::with_capacity(size as usize);
        reader.take(limit as u64 + 1).read_to_end(&mut bytes)?;
        Ok(Some(bytes).filter(|bytes| bytes.len() <= limit))
    };
    let bytes = read().with_context(|| format!("cannot read {}", path.display()))?;
    bytes.with_context(|| too_large(path, limit))
}

fn too_large(path: &Path, limit: usize) -> String {
    let (path, limit) = (path.display(), limit >> 20);
    format!("cannot read {path}: it is larger than {limit} MiB, which is the limit")
}
