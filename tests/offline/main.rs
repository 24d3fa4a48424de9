//! The commands that work on files, run as a user runs them.

mod check;
mod explain;
mod init;
mod inputs;
mod metrics;
mod replay;
mod reported;
mod terraform;

use std::path::PathBuf;
use std::process::Command;

/// What a run of the program came to.
struct Run {
    status: i32,
    stdout: String,
    stderr: String,
}

impl Run {
    fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            status: output.status.code().unwrap(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }

    fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|_| panic!("{}{}", self.stdout, self.stderr))
    }
}

/// The program, to be run in the folder of fixtures.
fn command() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_autobus"));
    command.current_dir(FIXTURES);
    command
}

/// Lets the program find the `bicep` that `.ci/run` installs.
fn with_bicep(command: &mut Command) -> &mut Command {
    let default = concat!(env!("CARGO_MANIFEST_DIR"), "/.ci/tools");
    let prefix =
        std::env::var_os("AUTOBUS_TOOLS").map_or(default.into(), PathBuf::from).join("iac");
    let path = format!("{}:{}", prefix.join("bin").display(), std::env::var("PATH").unwrap());
    command
        .env("PATH", path)
        .env("DOTNET_ROOT", prefix.join("lib/dotnet"))
        .env("CONDA_PREFIX", prefix)
}

fn autobus(arguments: &[&str]) -> Run {
    Run::of(command().args(arguments))
}

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/offline/fixtures");
const SHARED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../shared");
