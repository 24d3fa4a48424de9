//! Terraform's folders, on disk.

use std::path::Path;
use std::{fs, io};

use anyhow::{Context, ensure};
use autobus_arm::json;
use autobus_terraform::{FileId, Library, Listing, ModuleId, is_module_file};

use super::{has_extension, read_text};

/// Whether a path names Terraform code: a folder or a `.tf` file.
pub(crate) fn is_terraform(path: &Path) -> bool {
    has_extension(path, "tf") || path.is_dir()
}

/// Loads the module that a folder is, or that a `.tf` file is part of, and says which file that is.
pub(crate) fn load(
    library: &mut Library,
    path: &Path,
) -> anyhow::Result<(ModuleId, Option<FileId>)> {
    let cannot_read = || format!("cannot read {}", path.display());
    if fs::metadata(path).with_context(cannot_read)?.is_dir() {
        return Ok((library.load(path, &mut list).with_context(cannot_read)?, None));
    }
    let module = library.load(folder_of(path), &mut list).with_context(cannot_read)?;
    let file = library.file_in(module, path);
    ensure!(file.is_some(), "{}: Terraform passes over a file of this name", cannot_read());
    Ok((module, file))
}

/// The module in the folder of a plan or a state, which is mostly the one that it was made from.
pub(super) fn load_beside(path: &Path) -> Option<(Library, ModuleId)> {
    let mut library = Library::default();
    let module = library.load(folder_of(path), &mut list).ok()?;
    Some((library, module))
}

fn folder_of(file: &Path) -> &Path {
    file.parent().unwrap_or(Path::new(""))
}

fn list(folder: &Path) -> io::Result<Listing> {
    let mut listing = Listing::new();
    for entry in fs::read_dir(folder)? {
        let name = entry?.file_name();
        let path = if folder == Path::new(".") { name.clone().into() } else { folder.join(&name) };
        if name.to_str().is_some_and(is_module_file) && path.is_file() {
            let text = read_text(&path, json::MAX_BYTES);
            listing.push((path, text.map_err(|error| io::Error::other(format!("{error:#}")))?));
        }
    }
    Ok(listing)
}
