//! A real `autobus serve` for each test, on free ports and in a folder of its own.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::LazyLock;
use std::thread;
use std::time::{Duration, Instant};

use autobus_server::Connection;
use serde_json::Value;
use tempfile::TempDir;
use tokio::runtime::Runtime;

/// Generous, because tests share a loaded machine. A test that passes never waits this long.
const PATIENCE: Duration = Duration::from_secs(60);

/// Drives the tests' HTTP requests, and any server that a test runs beside `serve`.
pub(crate) static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

/// A loopback server that hangs up on everyone. It stands where Azure would, unless a test says
/// otherwise, so that no test can reach the real one.
pub(crate) static DEAD_END: LazyLock<String> = LazyLock::new(|| {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    thread::spawn(move || listener.incoming().for_each(drop));
    address
});

/// Polls until `probe` gives something.
#[track_caller]
pub(crate) fn eventually<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        thread::sleep(Duration::from_millis(50));
    }
}

/// A file of the repository.
pub(crate) fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// The binary, with nothing of this machine's Azure, proxy or autobus settings. `AUTOBUS_BINARY`
/// names another one to run.
pub(crate) fn autobus() -> Command {
    let other = std::env::var_os("AUTOBUS_BINARY");
    let mut command = Command::new(other.unwrap_or(env!("CARGO_BIN_EXE_autobus").into()));
    let azure = format!("https://{}", *DEAD_END);
    command.env_clear().stdin(Stdio::null());
    command.envs([("AUTOBUS_AZURE_ENDPOINT", &azure), ("AZURE_AUTHORITY_HOST", &azure)]);
    command.envs(
        ["AZURE_TENANT_ID", "AZURE_CLIENT_ID", "AZURE_CLIENT_SECRET"].map(|name| (name, "unused")),
    );
    command
}

/// How a program ended.
#[derive(Debug)]
pub(crate) struct Run {
    pub(crate) code: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Run {
    pub(crate) fn of(command: &mut Command) -> Self {
        let output =
            command.output().unwrap_or_else(|error| panic!("{:?}: {error}", command.get_program()));
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            code: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }

    /// Its standard output, given that it succeeded.
    #[track_caller]
    pub(crate) fn ok(self) -> String {
        assert_eq!(self.code, Some(0), "{}{}", self.stdout, self.stderr);
        self.stdout
    }

    /// Its standard error, given that it ended with `code`.
    #[track_caller]
    pub(crate) fn failed(self, code: i32) -> String {
        assert_eq!(self.code, Some(code), "{}{}", self.stdout, self.stderr);
        self.stderr
    }
}

/// Ends a process when the test does.
pub(crate) struct Running(pub(crate) Child);

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

/// A `serve` and its folder. It is stopped when dropped, and its log is shown if the test failed.
pub(crate) struct Serve {
    folder: TempDir,
    arguments: Vec<String>,
    variables: Vec<(String, String)>,
    child: Option<Child>,
}

impl Serve {
    /// A running server with the default options.
    pub(crate) fn start() -> Self {
        Self::new().started()
    }

    /// A server that is not running yet.
    pub(crate) fn new() -> Self {
        Self {
            folder: TempDir::new().unwrap(),
            arguments: Vec::new(),
            variables: Vec::new(),
            child: None,
        }
    }

    /// Adds arguments for `serve`.
    pub(crate) fn args(mut self, arguments: &[&str]) -> Self {
        self.arguments.extend(arguments.iter().map(|&argument| argument.to_owned()));
        self
    }

    /// Sets a variable for `serve` and its commands.
    pub(crate) fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.variables.push((name.to_owned(), value.as_ref().to_str().unwrap().to_owned()));
        self
    }

    pub(crate) fn started(mut self) -> Self {
        self.restart();
        self
    }

    /// Starts it, after a clean stop if it is running, and waits until it is ready.
    pub(crate) fn restart(&mut self) {
        self.stop();
        let ready = Connection::path(&self.data());
        _ = fs::remove_file(&ready);
        let log = File::options().create(true).append(true).open(self.path("serve.log")).unwrap();
        let mut command = self.command(&["serve", "--api", "127.0.0.1:0"]);
        if !self.arguments.iter().any(|argument| argument == "--portal") {
            command.args(["--portal", "127.0.0.1:0"]);
        }
        command.args(&self.arguments).stdout(log.try_clone().unwrap()).stderr(log);
        let child = self.child.insert(command.spawn().unwrap());
        eventually("serve to be ready", || {
            assert_eq!(child.try_wait().unwrap(), None, "serve ended");
            ready.exists().then_some(())
        });
    }

    /// Sends SIGTERM, and waits for it to end.
    pub(crate) fn stop(&mut self) -> Option<ExitStatus> {
        let child = self.child.as_mut()?;
        if child.try_wait().unwrap().is_none() {
            Run::of(Command::new("sh").args(["-c", &format!("kill -TERM {}", child.id())])).ok();
        }
        let status = eventually("serve to stop", || child.try_wait().unwrap());
        self.child = None;
        Some(status)
    }

    /// Ends it as `kill -9` does.
    pub(crate) fn kill(&mut self) {
        if let Some(mut child) = self.child.take() {
            _ = child.kill();
            _ = child.wait();
        }
    }

    #[cfg(target_os = "linux")]
    pub(crate) fn pid(&self) -> u32 {
        self.child.as_ref().unwrap().id()
    }

    /// A file in the test's folder, where commands run.
    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Writes a file that commands can then name.
    pub(crate) fn write(&self, name: &str, content: impl ToString) {
        fs::write(self.path(name), content.to_string()).unwrap();
    }

    pub(crate) fn data(&self) -> PathBuf {
        self.path("data")
    }

    pub(crate) fn connection(&self) -> Connection {
        Connection::read(&self.data()).unwrap()
    }

    /// All that it has printed, over every start.
    pub(crate) fn log(&self) -> String {
        fs::read_to_string(self.path("serve.log")).unwrap_or_default()
    }

    /// A command aimed at this server, not yet started.
    pub(crate) fn command(&self, arguments: &[&str]) -> Command {
        let mut command = autobus();
        command.current_dir(self.folder.path()).env("AUTOBUS_DATA", self.data());
        command.envs(self.variables.iter().cloned()).args(arguments);
        command
    }

    pub(crate) fn run(&self, arguments: &[&str]) -> Run {
        Run::of(&mut self.command(arguments))
    }

    /// The JSON answer of a command that must succeed.
    #[track_caller]
    pub(crate) fn json(&self, arguments: &[&str]) -> Value {
        serde_json::from_str(&self.run(&[arguments, &["--format", "json"]].concat()).ok()).unwrap()
    }

    /// Deploys a template or a setting, which must succeed.
    #[track_caller]
    pub(crate) fn deploy(&self, document: &Value) -> Value {
        self.write("deployed.json", format!("{document:#}"));
        self.json(&["deploy", "deployed.json"])
    }

    /// A namespace's line of `status`.
    #[track_caller]
    pub(crate) fn status(&self, namespace: &str) -> Value {
        self.json(&["status", namespace])["namespaces"][0].take()
    }

    #[track_caller]
    pub(crate) fn await_units(&self, namespace: &str, units: u64) {
        let what = format!("`{namespace}` to have {units} units");
        eventually(&what, || (self.status(namespace)["units"] == units).then_some(()));
    }

    /// The `(from, to)` of each change in a namespace's history.
    #[track_caller]
    pub(crate) fn changes(&self, namespace: &str) -> Vec<(u64, u64)> {
        let history = self.json(&["history", namespace]);
        let step =
            |change: &Value| (change["from"].as_u64().unwrap(), change["to"].as_u64().unwrap());
        history["changes"].as_array().unwrap().iter().map(step).collect()
    }
}

impl Drop for Serve {
    fn drop(&mut self) {
        if thread::panicking() {
            self.kill();
            eprintln!("--- serve's log ---\n{}", self.log());
        } else {
            self.stop();
        }
    }
}
