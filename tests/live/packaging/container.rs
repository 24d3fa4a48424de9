//! The image, built and unpacked, and its files run as a runtime would run them.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::chown;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::harness::{Run, autobus, repository};

pub(super) struct Image {
    folder: TempDir,
    /// The `process` of the runtime configuration that the image gives.
    process: Value,
}

/// What to run in an image, on a read-only file system and as process 1.
#[derive(Clone)]
pub(super) struct Container {
    root: PathBuf,
    /// The user and the group.
    pub(super) owner: [u32; 2],
    pub(super) variables: BTreeMap<String, String>,
    pub(super) entry_point: String,
    pub(super) arguments: Vec<String>,
    pub(super) mounts: Vec<Mount>,
}

#[derive(Clone)]
pub(super) struct Mount {
    pub(super) source: PathBuf,
    pub(super) target: String,
    pub(super) is_read_only: bool,
}

impl Image {
    pub(super) fn build() -> Self {
        let folder = TempDir::new().unwrap();
        let mut build = Command::new(repository("packaging/image/build.sh"));
        build.arg(autobus().get_program()).arg("oci:layout:autobus");
        Run::of(build.current_dir(&folder)).ok();
        let unpack = ["unpack", "--image", "layout:autobus", "bundle"];
        Run::of(Command::new("umoci").args(unpack).current_dir(&folder)).ok();
        let config = fs::read(folder.path().join("bundle/config.json")).unwrap();
        let process = serde_json::from_slice::<Value>(&config).unwrap()["process"].take();
        Self { folder, process }
    }

    pub(super) fn root(&self) -> PathBuf {
        self.folder.path().join("bundle/rootfs")
    }

    /// A container with the image's own user, variables and command, and no volume.
    pub(super) fn container(&self) -> Container {
        let mut arguments = strings(&self.process["args"]);
        let variables = strings(&self.process["env"]);
        let variables = variables.iter().map(|pair| pair.split_once('=').unwrap());
        Container {
            root: self.root(),
            owner: ["uid", "gid"].map(|id| self.process["user"][id].as_u64().unwrap() as u32),
            variables: variables.map(|(name, value)| (name.into(), value.into())).collect(),
            entry_point: arguments.remove(0),
            arguments,
            mounts: Vec::new(),
        }
    }
}

impl Container {
    /// Mounts a new folder that its user owns.
    pub(super) fn mount_empty(&mut self, source: PathBuf, target: &str) {
        fs::create_dir(&source).unwrap();
        chown(&source, Some(self.owner[0]), Some(self.owner[1])).unwrap();
        self.mounts.push(Mount { source, target: target.to_owned(), is_read_only: false });
    }

    /// The container's process is the one child of this command's.
    pub(super) fn command(&self) -> Command {
        let mut command = Command::new("unshare");
        command.args(["--mount", "--pid", "--fork"]);
        command.arg(repository("tests/live/packaging/enter.sh")).arg(&self.root);
        for Mount { source, target, is_read_only } in &self.mounts {
            command.arg(source).arg(target).arg(if *is_read_only { "ro" } else { "rw" });
        }
        command.args(["--", "env", "--ignore-environment"]);
        command.args(self.variables.iter().map(|(name, value)| format!("{name}={value}")));
        let [user, group] = self.owner;
        command.args(["/usr/sbin/chroot", &format!("--userspec={user}:{group}")]).arg(&self.root);
        command.arg(&self.entry_point).args(&self.arguments);
        command
    }

    /// Runs another command with the same volumes and variables, as `kubectl exec` does.
    pub(super) fn run(&self, arguments: &[&str]) -> Run {
        Run::of(&mut self.exec(arguments))
    }

    /// That command, not yet started.
    pub(super) fn exec(&self, arguments: &[&str]) -> Command {
        let arguments = arguments.iter().map(|&argument| argument.to_owned()).collect();
        Self { arguments, ..self.clone() }.command()
    }
}

pub(super) fn strings(list: &Value) -> Vec<String> {
    serde_json::from_value(list.clone()).unwrap()
}
