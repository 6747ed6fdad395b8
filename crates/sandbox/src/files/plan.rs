//! Checks changes against the files as they are, and writes nothing.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::{File, Metadata};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use toolyard_extension_api::{FileAttributes, FileChange};

use super::attributes;
use super::errors::{at, require_regular};
use super::place::Place;
use crate::policy::Write;
use crate::resolve::{resolve, resolve_parent};
use crate::system::{self, Inode};

/// One thing to do at a resolved path.
pub(super) struct Step<'a> {
    pub(super) path: PathBuf,
    pub(super) kind: Kind<'a>,
}

pub(super) enum Kind<'a> {
    /// Makes a file. One that moves here brings its attributes.
    Create {
        new: &'a [u8],
        like: Option<FileAttributes>,
    },
    Restore {
        new: &'a [u8],
        like: FileAttributes,
    },
    Update {
        old: &'a [u8],
        new: &'a [u8],
        found: Inode,
        like: FileAttributes,
    },
    Remove {
        old: Option<&'a [u8]>,
    },
}

impl Kind<'_> {
    /// Whether it changes a file that has several hard links, which replacing the file would part.
    pub(super) fn is_shared(&self) -> bool {
        matches!(self, Self::Update { found, .. } if found.links > 1)
    }
}

/// `earlier` has the attributes of files that are restored.
pub(super) fn plan<'a>(
    changes: &'a [FileChange],
    earlier: &BTreeMap<PathBuf, FileAttributes>,
) -> io::Result<Vec<Step<'a>>> {
    #[derive(PartialEq, Eq, Hash)]
    enum Identity {
        Name(PathBuf),
        /// A name that the same commit frees.
        Refilled(PathBuf),
        Inode(u64, u64),
    }

    let mut all = Vec::new();
    for change in changes {
        all.extend(change.paths().zip(steps(change, earlier)?));
    }
    // Removals go first, so that a file can take the place of one that leaves.
    all.sort_by_key(|(_, step)| !matches!(step.kind, Kind::Remove { .. }));
    let (mut freed, mut seen) = (HashSet::new(), HashMap::new());
    for (given, step) in &all {
        let (mut name, mut inode) = (Identity::Name(step.path.clone()), None);
        match &step.kind {
            Kind::Remove { .. } => _ = freed.insert(&step.path),
            Kind::Create { .. } | Kind::Restore { .. } if freed.contains(&step.path) => {
                name = Identity::Refilled(step.path.clone())
            }
            Kind::Create { .. } | Kind::Restore { .. } => require_free(&step.path).map_err(at(given))?,
            Kind::Update { found, .. } => inode = Some(Identity::Inode(found.device, found.number)),
        }
        for identity in inode.into_iter().chain([name]) {
            if let Some(other) = seen.insert(identity, *given) {
                let message = format!("it is the same file as {}; change it under one name", other.display());
                return Err(at(given)(io::Error::new(ErrorKind::InvalidInput, message)));
            }
        }
    }
    Ok(all.into_iter().map(|(_, step)| step).collect())
}

pub(super) fn writes(steps: &[Step<'_>]) -> Vec<Write> {
    let write = |step: &Step<'_>| Write { path: step.path.clone(), shared: step.kind.is_shared() };
    let mut seen = HashSet::new();
    steps.iter().filter(|step| seen.insert(&step.path)).map(write).collect()
}

/// The folders to prune, each before the one that holds it. Only a file's removal from one gives the right to.
pub(super) fn emptied(changes: &[FileChange], steps: &[Step<'_>]) -> Vec<PathBuf> {
    let removals = steps.iter().filter(|step| matches!(step.kind, Kind::Remove { .. }));
    let above: HashSet<_> = removals.flat_map(|step| step.path.ancestors().skip(1)).collect();
    let named = changes.iter().filter(|change| matches!(change, FileChange::Prune { .. }));
    let folders = named.flat_map(FileChange::paths).flat_map(resolve_parent);
    let mut folders: Vec<_> = folders.filter(|folder| above.contains(&**folder)).collect();
    folders.sort_unstable_by(|one, other| other.cmp(one));
    folders
}

/// A step for each of the change's paths, in their order.
fn steps<'a>(
    change: &'a FileChange,
    earlier: &BTreeMap<PathBuf, FileAttributes>,
) -> io::Result<Vec<Step<'a>>> {
    Ok(match change {
        FileChange::Create { path, new } => vec![create(path, new, None).map_err(at(path))?],
        FileChange::Update { path, old, new } => vec![update(path, old, new).map_err(at(path))?],
        FileChange::Delete { path, old } => {
            let doomed = removable(path).map_err(at(path))?;
            let old = old.as_deref().filter(|_| !doomed.is_symlink());
            if let Some(old) = old {
                unchanged(&doomed, old).map_err(at(path))?;
            }
            vec![Step { path: doomed, kind: Kind::Remove { old } }]
        }
        FileChange::Move { path, to, old, new } => {
            let source = removable(path).map_err(at(path))?;
            let like = unchanged(&source, old).and_then(|file| attributes::of(&file)).map_err(at(path))?;
            let source = Step { path: source, kind: Kind::Remove { old: Some(old) } };
            vec![source, create(to, new, Some(like)).map_err(at(to))?]
        }
        FileChange::Restore { path, new, mode } => {
            let like = earlier.get(path).cloned().unwrap_or_else(|| FileAttributes::new(mode & 0o777));
            let kind = Kind::Restore { new, like };
            vec![Step { path: resolve_parent(path).map_err(at(path))?, kind }]
        }
        FileChange::Prune { .. } => Vec::new(),
        _ => return Err(io::Error::new(ErrorKind::Unsupported, "this kind of file change is not supported")),
    })
}

fn create<'a>(path: &Path, new: &'a [u8], like: Option<FileAttributes>) -> io::Result<Step<'a>> {
    Ok(Step { path: resolve_parent(path)?, kind: Kind::Create { new, like } })
}

fn require_free(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Ok(_) => Err(io::Error::new(
            ErrorKind::AlreadyExists,
            "it already exists; update it, or choose another path",
        )),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        Err(error) => Err(error),
    }
}

fn update<'a>(path: &Path, old: &'a [u8], new: &'a [u8]) -> io::Result<Step<'a>> {
    let path = resolve(path)?.path;
    let file = unchanged(&path, old)?;
    require_writable(&path, &file.metadata()?)?;
    let found = Inode::of(&file)?;
    Ok(Step { path, kind: Kind::Update { old, new, found, like: attributes::of(&file)? } })
}

fn removable(path: &Path) -> io::Result<PathBuf> {
    let path = resolve_parent(path)?;
    let found = path.symlink_metadata()?;
    if !found.is_symlink() {
        require_regular(&found)?;
        require_writable(&path, &found)?;
    }
    Ok(path)
}

/// Opens a regular file that still holds `old`.
fn unchanged(path: &Path, old: &[u8]) -> io::Result<File> {
    let found = path.symlink_metadata()?;
    if found.is_symlink() {
        let message = "it is a symbolic link; move it with a command, or move the file that it leads to";
        return Err(io::Error::new(ErrorKind::InvalidInput, message));
    }
    require_regular(&found)?;
    let mut content = Vec::with_capacity(old.len());
    let file = Place::of(path)?.open_to_read()?;
    (&file).take(old.len() as u64 + 1).read_to_end(&mut content)?;
    if content != old {
        return Err(io::Error::other(
            "it has changed since it was read; read it again, and send a new patch",
        ));
    }
    Ok(file)
}

/// A rename heeds only the folder's permissions, and root heeds none, so the file's own are checked here.
fn require_writable(path: &Path, found: &Metadata) -> io::Result<()> {
    if found.permissions().readonly() {
        let message = "it is read-only; make it writable first, if it is meant to change";
        return Err(io::Error::new(ErrorKind::PermissionDenied, message));
    }
    system::check_writing(path)
}
