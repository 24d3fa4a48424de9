//! Bicep files, which the user's own `bicep` program turns into JSON.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, bail, ensure};
use autobus_arm::json::{self, Lookup};

/// The JSON of a `.bicep` or `.bicepparam` file; nothing for any other.
pub(super) fn compile(path: &Path) -> anyhow::Result<Option<String>> {
    match path.extension().map(|extension| extension.to_ascii_lowercase()) {
        Some(extension) if extension == "bicep" => run("build", path).map(Some),
        Some(extension) if extension == "bicepparam" => {
            let output = json::parse(&run("build-params", path)?)
                .context("cannot read what `bicep` printed")?;
            let parameters = output.member("parametersJson").and_then(json::Node::as_str);
            Ok(Some(parameters.context("`bicep build-params` printed no parameters")?.to_owned()))
        }
        _ => Ok(None),
    }
}

fn run(command: &str, path: &Path) -> anyhow::Result<String> {
    // An absolute path cannot be taken for an option.
    let file =
        std::fs::canonicalize(path).with_context(|| format!("cannot read {}", path.display()))?;
    // `az bicep install` keeps its copy off the PATH.
    let of_az = std::env::home_dir().map(|home| home.join(".azure/bin/bicep"));
    for program in std::iter::once(PathBuf::from("bicep")).chain(of_az) {
        let output = match Command::new(&program).arg(command).arg(&file).arg("--stdout").output() {
            Err(error) if error.kind() == ErrorKind::NotFound => continue,
            output => output.with_context(|| format!("cannot run {}", program.display()))?,
        };
        let complaint = String::from_utf8_lossy(&output.stderr);
        ensure!(
            output.status.success(),
            "`bicep` cannot compile {}:\n{}",
            path.display(),
            complaint.trim()
        );
        return Ok(encoding_rs::UTF_8.decode(&output.stdout).0.into_owned());
    }
    bail!(
        "reading {} needs the `bicep` program, which is not on the PATH; install it with `az bicep install` \
         or from https://aka.ms/bicep-install",
        path.display()
    )
}
