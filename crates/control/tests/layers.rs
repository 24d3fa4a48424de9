//! No module of `control` or `azure` depends, however indirectly, on one that depends on it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

/// The modules that each module in a folder names.
type Imports = BTreeMap<String, BTreeSet<String>>;

#[test]
fn imports_point_only_down() {
    for name in ["control", "azure"] {
        check_folder(
            &Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(name).join("src"),
            "crate::",
        );
    }
}

/// `path` is how code anywhere in the crate names the folder's modules, such as `crate::store::`.
fn check_folder(folder: &Path, path: &str) {
    let mut imports = Imports::new();
    let modules: Vec<_> = entries(folder).filter(|it| !matches!(name(it), "mod" | "lib")).collect();
    for module in &modules {
        let mut named = names_after(&source(module), path);
        if module.is_dir() {
            check_folder(module, &format!("{path}{}::", name(module)));
        } else {
            named.extend(names_after(&source(module), "super::"));
        }
        named.remove(name(module));
        // From inside the folder, anything else would be an import from its own parent.
        for other in &named {
            let is_sibling = modules.iter().any(|sibling| name(sibling) == other);
            assert!(is_sibling, "{} reaches up for `{path}{other}`", module.display());
        }
        imports.insert(name(module).to_owned(), named);
    }

    // Whatever cannot be peeled off from the bottom is in a circle, or stands on one.
    while let Some(bottom) =
        imports.iter().find(|(_, named)| named.iter().all(|it| !imports.contains_key(it)))
    {
        let bottom = bottom.0.clone();
        imports.remove(&bottom);
    }
    assert!(imports.is_empty(), "a circle in {}: {imports:#?}", folder.display());
}

/// What is in a folder, but for tests.
fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| !matches!(name(path), "tests" | "simulation"))
}

fn name(path: &Path) -> &str {
    path.file_stem().unwrap().to_str().unwrap()
}

/// A module's code, without its comments and its tests.
fn source(module: &Path) -> String {
    if module.is_dir() {
        return entries(module).map(|inner| source(&inner)).collect();
    }
    let text = fs::read_to_string(module).unwrap();
    let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
    code.lines().filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>().join("\n")
}

/// The first segment of each path that follows `prefix`, also within braces.
fn names_after(code: &str, prefix: &str) -> BTreeSet<String> {
    let first_word = |text: &str| {
        text.trim_start().chars().take_while(|&c| c.is_alphanumeric() || c == '_').collect()
    };
    let mut names = BTreeSet::new();
    for rest in code.split(prefix).skip(1) {
        match rest.strip_prefix('{') {
            Some(list) => names.extend(list.split('}').next().unwrap().split(',').map(first_word)),
            None => _ = names.insert(first_word(rest)),
        }
    }
    names.remove("");
    names
}
