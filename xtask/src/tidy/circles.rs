//! That the files of each crate can be read in some order: none imports one that leads back to it.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::paths::{Mention, mentions};

/// A file's place in its crate, which is empty for `lib.rs`.
type Module = Vec<String>;

struct File {
    name: String,
    mentions: Vec<Mention>,
}

pub(super) fn faults(root: &Path) -> Result<Vec<String>> {
    let mut faults = Vec::new();
    for path in crates_in(&root.join("crates"))?
        .into_iter()
        .chain(Some(root.join("xtask")).filter(|it| it.join("src").is_dir()))
    {
        let mut files = BTreeMap::new();
        read(&path.join("src"), &[], &mut files)?;
        let folder = path.strip_prefix(root)?.display();
        let imports: BTreeMap<_, _> =
            files.keys().map(|module| (module, imports_of(&files, module))).collect();
        let mut named = BTreeSet::new();
        for module in files.keys() {
            if let Some(circle) = circle_through(&imports, module).filter(|_| !named.contains(module)) {
                let names: Vec<_> = circle.iter().map(|module| &*files[*module].name).collect();
                faults
                    .push(format!("files of {folder} import each other in a circle: {}", names.join(" → ")));
                named.extend(circle);
            }
        }
    }
    Ok(faults)
}

/// The crates at or below `folder`, in order.
fn crates_in(folder: &Path) -> Result<BTreeSet<PathBuf>> {
    if folder.join("src").is_dir() {
        return Ok(BTreeSet::from([folder.to_owned()]));
    }
    let mut found = BTreeSet::new();
    for entry in fs::read_dir(folder).with_context(|| format!("cannot list {}", folder.display()))? {
        let path = entry?.path();
        if path.is_dir() {
            found.extend(crates_in(&path)?);
        }
    }
    Ok(found)
}

fn read(folder: &Path, parent: &[String], files: &mut BTreeMap<Module, File>) -> Result<()> {
    for entry in fs::read_dir(folder).with_context(|| format!("cannot list {}", folder.display()))? {
        let path = entry?.path();
        let stem = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let is_parent = stem == "mod" || (stem == "lib" && parent.is_empty());
        let own = [parent, &[stem]].concat();
        if path.is_dir() {
            read(&path, &own, files)?;
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let source =
                fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))?;
            let file = File { name: own.join("/") + ".rs", mentions: mentions(&source) };
            files.insert(if is_parent { parent.to_vec() } else { own }, file);
        }
    }
    Ok(())
}

/// A re-export is no import. Whoever uses it imports the file that it comes from.
fn imports_of<'a>(files: &'a BTreeMap<Module, File>, module: &Module) -> BTreeSet<&'a Module> {
    let used = files[module].mentions.iter().filter(|mention| mention.exported_as.is_none());
    used.filter_map(|mention| resolve(files, module, &mention.segments, 0))
        .filter(|to| *to != module)
        .collect()
}

/// The file in which `path`, as written in `from`, ends.
fn resolve<'a>(
    files: &'a BTreeMap<Module, File>,
    from: &Module,
    path: &[String],
    hops: u8,
) -> Option<&'a Module> {
    let mut module = from.clone();
    for (place, segment) in path.iter().enumerate() {
        let child = [&module[..], std::slice::from_ref(segment)].concat();
        match &**segment {
            "crate" => module.clear(),
            "super" => _ = module.pop(),
            "self" => {}
            _ if files.contains_key(&child) => module = child,
            _ => {
                let mut mentions = files.get(&module)?.mentions.iter();
                // The limit ends a circle of re-exports, which would not compile.
                match mentions.find(|mention| mention.exported_as.as_ref() == Some(segment) && hops < 16) {
                    Some(export) => {
                        let path = [&export.segments, &path[place + 1..]].concat();
                        return resolve(files, &module, &path, hops + 1);
                    }
                    // Another crate's, or a name that the file has already imported.
                    None if place == 0 => return None,
                    None => break,
                }
            }
        }
    }
    files.get_key_value(&module).map(|(module, _)| module)
}

/// The shortest way from `start` back to it.
fn circle_through<'a>(
    imports: &BTreeMap<&'a Module, BTreeSet<&'a Module>>,
    start: &'a Module,
) -> Option<Vec<&'a Module>> {
    let (mut ways, mut seen) = (VecDeque::from([vec![start]]), BTreeSet::new());
    while let Some(way) = ways.pop_front() {
        for next in imports.get(way.last()?)?.iter().filter(|next| seen.insert(**next)) {
            let longer = [&way[..], &[*next]].concat();
            if *next == start {
                return Some(longer);
            }
            ways.push_back(longer);
        }
    }
    None
}
