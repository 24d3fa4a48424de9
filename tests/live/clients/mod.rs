//! Azure's own tools, unmodified, against a running server.

mod az;
pub(crate) mod python;
mod terraform;

use std::path::PathBuf;
use std::process::{Command, Stdio};

use crate::harness::{DEAD_END, Serve, repository};

/// A path among the tools that `.ci/install` puts in place.
pub(crate) fn tool(path: &str) -> PathBuf {
    let tools =
        std::env::var_os("AUTOBUS_TOOLS").map_or_else(|| repository(".ci/tools"), PathBuf::from);
    tools.join(path)
}

/// A program that knows nothing of this user's logins, and can reach nothing but loopback.
pub(crate) fn confined(serve: &Serve, program: impl Into<PathBuf>) -> Command {
    let mut command = Command::new(program.into());
    let proxy = format!("http://{}", *DEAD_END);
    let path = [tool("az/bin"), tool("iac/bin"), "/usr/bin".into(), "/bin".into()];
    command
        .env_clear()
        .stdin(Stdio::null())
        .current_dir(serve.path(""))
        .env("HOME", serve.path(""))
        .env("PATH", std::env::join_paths(path).unwrap())
        .envs([
            ("HTTPS_PROXY", &*proxy),
            ("HTTP_PROXY", &proxy),
            ("NO_PROXY", "localhost,127.0.0.1"),
        ]);
    command
}

/// The variables that `autobus env` prints for a tool.
fn variables(serve: &Serve, tool: &str) -> Vec<(String, String)> {
    let setup = serve.json(&["env", tool]);
    let pair = |(name, value): (&String, &serde_json::Value)| {
        (name.clone(), value.as_str().unwrap().to_owned())
    };
    setup["variables"].as_object().unwrap().iter().map(pair).collect()
}
