//! Reading and writing Terraform, through the crate's public face.

mod expressions;
mod fuzz;
mod limits;
mod modules;
mod plans;
mod writing;

use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use autobus_arm::autoscale::Found;
use autobus_arm::json::{Lookup, Node, Span};
use autobus_terraform::{Error, Library, ModuleId, Reading, STACK_BYTES, Variables};

/// Some files, with the root module in `.`.
struct Files {
    library: Library,
    root: ModuleId,
}

impl Files {
    fn new(files: &[(&str, &str)]) -> Self {
        let mut list = |folder: &Path| {
            let folder = if folder == Path::new(".") { Path::new("") } else { folder };
            let inside = files.iter().filter(|(path, _)| Path::new(path).parent() == Some(folder));
            let listing =
                Vec::from_iter(inside.map(|&(path, text)| (path.into(), text.to_owned())));
            if listing.is_empty() { Err(io::ErrorKind::NotFound.into()) } else { Ok(listing) }
        };
        let mut library = Library::default();
        let root = library.load(Path::new("."), &mut list).unwrap();
        Self { library, root }
    }

    fn of(text: &str) -> Self {
        Self::new(&[("main.tf", text)])
    }

    /// Reads the root module with these `-p` values.
    fn read(&self, values: &[(&str, &str)]) -> Result<Reading, Error> {
        let texts = values.iter().map(|&(name, text)| (name.to_owned(), text.to_owned())).collect();
        let read = || self.library.read(self.root, None, &Variables { files: Vec::new(), texts });
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
        std::thread::scope(|scope| thread.spawn_scoped(scope, read).unwrap().join().unwrap())
    }

    fn settings(&self) -> Vec<Found> {
        self.read(&[]).unwrap().survey.settings
    }

    /// A place as `path:line text`.
    fn place(&self, span: Span) -> String {
        let file = self.library.file(span.file).unwrap();
        format!("{}:{} {}", file.path.display(), span.line, &file.text[span.range()])
    }
}

/// A module in which `expression` is the value of something that is read.
fn module_with(expression: &str, beside: &str) -> String {
    format!(
        "{beside}\nresource \"azurerm_monitor_autoscale_setting\" \"this\" {{\n  tags = {{ it = (\n{expression}\n) }}\n}}\n"
    )
}

/// The value of an expression in a module that also has the code `beside`.
fn evaluate(expression: &str, beside: &str) -> Result<Node, Error> {
    let reading = Files::of(&module_with(expression, beside)).read(&[])?;
    let tags = reading.survey.settings[0].draft.document.member("tags").unwrap();
    Ok(tags.members().first().map_or(tags, |(_, value)| value).clone())
}

/// A program that `.ci/run` installs, to be run in `folder`.
fn tool(name: &str, folder: &Path) -> Command {
    let prefix = tools().join("iac");
    let mut command = Command::new(prefix.join("bin").join(name));
    let path = format!("{}:{}", prefix.join("bin").display(), std::env::var("PATH").unwrap());
    command
        .current_dir(folder)
        .env("HOME", folder)
        .env("PATH", path)
        .env("CHECKPOINT_DISABLE", "1");
    command
        .env("CONDA_PREFIX", &prefix)
        .env("DOTNET_ROOT", prefix.join("lib/dotnet"))
        .env("DOTNET_SYSTEM_GLOBALIZATION_INVARIANT", "1");
    command
}

fn tools() -> PathBuf {
    let default = concat!(env!("CARGO_MANIFEST_DIR"), "/../../.ci/tools");
    std::env::var_os("AUTOBUS_TOOLS").map_or(default.into(), PathBuf::from)
}

/// What a command prints, once it has succeeded.
fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    assert!(output.status.success(), "{command:?}\n{stdout}{stderr}");
    stdout
}
