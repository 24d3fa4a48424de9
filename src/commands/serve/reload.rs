//! Takes up changes to the configuration file, and to the files that it names, while `serve` runs.

use std::convert::Infallible;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use autobus_control::Control;

use super::config::{self, Configuration};

const LOOK_EVERY: Duration = Duration::from_secs(1);

/// When each file was last written and how long it is, with `None` for one that is missing.
type Stamps = Vec<Option<(SystemTime, u64)>>;

/// `options` are those that the file gave at the start, which only a restart can change.
pub(super) async fn follow(
    control: &Control,
    file: Option<&Path>,
    options: &[OsString],
    mut has_declared: bool,
) -> Infallible {
    let Some(file) = file else { return std::future::pending().await };
    // Nothing has been read yet as far as this knows, so no edit since the start can be missed.
    let (mut files, mut read) = (vec![file.to_owned()], Stamps::new());
    loop {
        let before = stamps(&files);
        tokio::time::sleep(LOOK_EVERY).await;
        // A file that is still being written could look like one that declares less.
        if before == read || before != stamps(&files) {
            continue;
        }
        let path = file.to_owned();
        let reading = tokio::task::spawn_blocking(move || {
            let mut named = vec![path.clone()];
            (config::read(&path, &mut named), named)
        });
        let Ok((configuration, mut named)) = reading.await else { continue };
        if configuration.is_err() {
            // The mistake may be in a file that the reading did not get as far as naming.
            named.extend(files);
        }
        named.sort();
        named.dedup();
        (read, files) = (before, named);

        match configuration {
            Ok(Configuration { estate: None, .. }) if has_declared => {
                control.refuse_declaration("it is blank").await;
            }
            Ok(Configuration { estate, arguments, .. }) => {
                if arguments != options {
                    tracing::warn!(
                        "the options in the configuration file take effect at the next start"
                    );
                }
                has_declared = estate.is_some();
                control.declare(estate).await;
            }
            Err(error) => control.refuse_declaration(&format!("{error:#}")).await,
        }
    }
}

/// A folder, such as a Terraform module, stands for the files in it.
fn stamps(files: &[PathBuf]) -> Stamps {
    let mut paths = files.to_vec();
    for folder in files.iter().filter_map(|path| path.read_dir().ok()) {
        paths.extend(folder.flatten().map(|entry| entry.path()));
    }
    let stamp = |path: &PathBuf| {
        let metadata = path.metadata().ok()?;
        Some((metadata.modified().ok()?, metadata.len()))
    };
    paths.iter().map(stamp).collect()
}
