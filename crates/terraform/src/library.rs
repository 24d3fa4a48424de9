//! The files of some modules, and of the local modules that they call.
//!
//! Loading only looks at text. A file is parsed when a setting needs it, which in a large repository
//! most never do.

use std::collections::{HashMap, HashSet};
use std::io;
use std::path::{Component, Path, PathBuf};

use crate::syntax::Declarations;
use crate::{File, FileId};

/// The path and the text of each file in a folder for which [`is_module_file`] holds.
pub type Listing = Vec<(PathBuf, String)>;

/// Whether Terraform reads a file of this name when it runs in the file's folder.
pub fn is_module_file(name: &str) -> bool {
    let is_code = name.ends_with(".tf") || name.ends_with(".tf.json");
    !name.starts_with('.') && (is_code || is_automatic_values(name))
}

fn is_automatic_values(name: &str) -> bool {
    let name = name.strip_suffix(".json").unwrap_or(name);
    name == "terraform.tfvars" || name.ends_with(".auto.tfvars")
}

/// Terraform's files. It can be read from several threads at once.
#[derive(Debug, Default)]
pub struct Library {
    files: Vec<File>,
    modules: Vec<Module>,
    by_folder: HashMap<PathBuf, ModuleId>,
    bytes: usize,
}

/// A module in a [`Library`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ModuleId(usize);

/// The files of one folder.
#[derive(Debug)]
pub(crate) struct Module {
    pub(crate) folder: PathBuf,
    /// In the order of their names.
    files: Vec<FileId>,
    /// The modules whose folders its text names as a `source`.
    calls: Vec<ModuleId>,
    /// Whether its own text names an autoscale setting.
    mentions_setting: bool,
}

impl Library {
    /// The most text that a library takes.
    pub const MAX_BYTES: usize = 256 << 20;

    /// Loads the module in a folder, and the local modules that it calls. `list` reads a folder; where
    /// it fails on a called one, that module's outputs are unknown.
    pub fn load(
        &mut self,
        folder: &Path,
        list: &mut dyn FnMut(&Path) -> io::Result<Listing>,
    ) -> io::Result<ModuleId> {
        let mut unexplored = Vec::new();
        let root = self.add_module(&resolved(folder, ""), list, &mut unexplored)?;
        while let Some(caller) = unexplored.pop() {
            let module = self.module(caller);
            let sources = self.files_of(caller).flat_map(|file| local_sources(&file.text));
            let folders: Vec<_> = sources.map(|source| resolved(&module.folder, source)).collect();
            for folder in folders {
                match self.add_module(&folder, list, &mut unexplored) {
                    Ok(called) => self.modules[caller.0].calls.push(called),
                    Err(error) if error.kind() == io::ErrorKind::QuotaExceeded => {
                        return Err(error);
                    }
                    Err(_) => {}
                }
            }
        }
        Ok(root)
    }

    fn add_module(
        &mut self,
        folder: &Path,
        list: &mut dyn FnMut(&Path) -> io::Result<Listing>,
        unexplored: &mut Vec<ModuleId>,
    ) -> io::Result<ModuleId> {
        if let Some(&known) = self.by_folder.get(folder) {
            return Ok(known);
        }
        let mut listing = list(folder)?;
        listing.sort();
        self.bytes += listing.iter().map(|(_, text)| text.len()).sum::<usize>();
        if self.bytes > Self::MAX_BYTES {
            let limit = Self::MAX_BYTES >> 20;
            let message = format!("the modules have more than {limit} MiB, which is the limit");
            return Err(io::Error::new(io::ErrorKind::QuotaExceeded, message));
        }
        let mentions_setting = listing.iter().any(|(_, text)| mentions_setting(text));
        let files = listing.into_iter().map(|(path, text)| self.add_file(path, text)).collect();
        let id = ModuleId(self.modules.len());
        let folder = folder.to_owned();
        self.by_folder.insert(folder.clone(), id);
        self.modules.push(Module { folder, files, calls: Vec::new(), mentions_setting });
        unexplored.push(id);
        Ok(id)
    }

    /// Adds a file that is in no module, such as one given for [`Variables`](crate::Variables).
    pub fn add_file(&mut self, path: PathBuf, text: String) -> FileId {
        let id = self.files.len() as FileId;
        // So that a heredoc has the same value on any system.
        let text = if text.contains('\r') { text.replace("\r\n", "\n") } else { text };
        self.files.push(File::new(id, path, text));
        id
    }

    /// The file that a span names.
    pub fn file(&self, id: FileId) -> Option<&File> {
        self.files.get(id as usize)
    }

    /// Every file.
    pub fn files(&self) -> &[File] {
        &self.files
    }

    /// The file of a module that has the same name as `path`.
    pub fn file_in(&self, module: ModuleId, path: &Path) -> Option<FileId> {
        Some(self.files_of(module).find(|file| file.path.file_name() == path.file_name())?.id)
    }

    /// The folder of a module.
    pub fn folder(&self, module: ModuleId) -> &Path {
        &self.module(module).folder
    }

    /// The local modules that a module seems to call, directly or through others.
    pub fn called_by(&self, module: ModuleId) -> HashSet<ModuleId> {
        let (mut called, mut callers) = (HashSet::new(), vec![module]);
        while let Some(caller) = callers.pop() {
            callers.extend(self.module(caller).calls.iter().filter(|&&next| called.insert(next)));
        }
        called
    }

    /// Whether a module is worth reading: if not, neither it nor one that it calls has a setting.
    pub fn may_hold_settings(&self, module: ModuleId) -> bool {
        let mentions = |module| self.module(module).mentions_setting;
        mentions(module) || self.called_by(module).into_iter().any(mentions)
    }

    /// The same for what one file of a module declares or calls.
    pub fn may_declare_settings(&self, module: ModuleId, file: FileId) -> bool {
        let text = self.file(file).map_or("", |file| &file.text);
        let mut called = local_sources(text).filter_map(|source| self.module_at(module, source));
        mentions_setting(text) || called.any(|called| self.may_hold_settings(called))
    }

    pub(crate) fn module(&self, id: ModuleId) -> &Module {
        &self.modules[id.0]
    }

    /// The module that a `source` in `caller` names, if it is local and could be loaded.
    pub(crate) fn module_at(&self, caller: ModuleId, source: &str) -> Option<ModuleId> {
        if !is_local(source) {
            return None;
        }
        let module = *self.by_folder.get(&resolved(self.folder(caller), source))?;
        self.code_of(module).next().map(|_| module)
    }

    pub(crate) fn files_of(&self, module: ModuleId) -> impl Iterator<Item = &File> {
        self.module(module).files.iter().map(|&id| &self.files[id as usize])
    }

    pub(crate) fn code_of(&self, module: ModuleId) -> impl Iterator<Item = &File> {
        self.files_of(module).filter(|file| file.name().ends_with(".tf"))
    }

    /// The files of values that Terraform reads unasked, the one that wins last.
    pub(crate) fn automatic_values(&self, module: ModuleId) -> Vec<&File> {
        let mut files: Vec<_> =
            self.files_of(module).filter(|file| is_automatic_values(file.name())).collect();
        files.sort_by_key(|file| !file.name().starts_with("terraform.tfvars"));
        files
    }

    /// Parses a module. Where two files declare the same thing, `preferred` holds.
    pub(crate) fn declarations(
        &self,
        module: ModuleId,
        preferred: Option<FileId>,
    ) -> Declarations<'_> {
        let mut files: Vec<_> = self.code_of(module).collect();
        files
            .sort_by_key(|file| (file.name().ends_with("override.tf"), Some(file.id) == preferred));
        let mut declarations = Declarations::default();
        files.into_iter().for_each(|file| declarations.add(file));
        declarations
    }
}

/// Whether a text names an autoscale setting, as the azurerm provider or as Azure does.
pub(crate) fn mentions_setting(text: &str) -> bool {
    ["_autoscale_setting", "caleSettings", "calesettings"].iter().any(|word| text.contains(word))
}

pub(crate) fn is_local(source: &str) -> bool {
    matches!(source.split(['/', '\\']).next(), Some("." | ".."))
}

/// The local path in each `source = "..."` of a text.
fn local_sources(text: &str) -> impl Iterator<Item = &str> {
    text.split("source").skip(1).filter_map(|rest| {
        let quoted = rest.trim_start().strip_prefix('=')?.trim_start().strip_prefix('"')?;
        Some(quoted.split_once('"')?.0).filter(|source| is_local(source))
    })
}

/// A path from a folder, with `.` and `..` worked out from the names alone.
fn resolved(folder: &Path, relative: &str) -> PathBuf {
    let mut path = PathBuf::new();
    for component in folder.join(relative.replace('\\', "/")).components() {
        match (component, path.components().next_back()) {
            (Component::CurDir, _) => {}
            (Component::ParentDir, Some(Component::Normal(_))) => _ = path.pop(),
            _ => path.push(component),
        }
    }
    if path.as_os_str().is_empty() { ".".into() } else { path }
}
