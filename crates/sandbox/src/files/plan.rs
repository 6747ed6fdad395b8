//! Checks changes against the files as they are, and writes nothing.

use std::collections::{HashMap, HashSet};
use std::fs::Metadata;
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::{Access, Mode, OFlags};
use toolyard_extension_api::FileChange;

use super::place::Place;
use super::resolve::{resolve, resolve_parent};
use super::{at, require_regular};
use crate::policy::Write;

/// One thing to do at a resolved path.
pub(super) struct Step<'a> {
    pub(super) path: PathBuf,
    pub(super) kind: Kind<'a>,
}

pub(super) enum Kind<'a> {
    /// Makes a file, with the mode and owner of `like`.
    Create {
        new: &'a [u8],
        like: Option<Metadata>,
    },
    /// Puts a new file in the place of `like`.
    Replace {
        new: &'a [u8],
        like: Metadata,
    },
    /// Writes into a file that has several hard links, which replacing it would part.
    Overwrite {
        old: &'a [u8],
        new: &'a [u8],
        like: Metadata,
    },
    Remove,
}

pub(super) fn plan(changes: &[FileChange]) -> io::Result<Vec<Step<'_>>> {
    #[derive(PartialEq, Eq, Hash)]
    enum Identity {
        Name(PathBuf),
        /// A name that the same commit frees.
        Refilled(PathBuf),
        Inode(u64, u64),
    }

    let mut all = Vec::new();
    for change in changes {
        all.extend(change.paths().zip(steps(change)?));
    }
    // Removals go first, so that a file can take the place of one that leaves.
    all.sort_by_key(|(_, step)| !matches!(step.kind, Kind::Remove));
    let (mut freed, mut seen) = (HashSet::new(), HashMap::new());
    for (given, step) in &all {
        let (mut name, mut inode) = (Identity::Name(step.path.clone()), None);
        match &step.kind {
            Kind::Remove => _ = freed.insert(&step.path),
            Kind::Create { .. } if freed.contains(&step.path) => name = Identity::Refilled(step.path.clone()),
            Kind::Create { .. } => require_free(&step.path).map_err(at(given))?,
            Kind::Overwrite { like, .. } | Kind::Replace { like, .. } => {
                inode = Some(Identity::Inode(like.dev(), like.ino()));
            }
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
    let write = |step: &Step<'_>| Write {
        path: step.path.clone(),
        shared: matches!(step.kind, Kind::Overwrite { .. }),
    };
    let mut seen = HashSet::new();
    steps.iter().filter(|step| seen.insert(&step.path)).map(write).collect()
}

/// A step for each of the change's paths, in their order.
fn steps(change: &FileChange) -> io::Result<Vec<Step<'_>>> {
    Ok(match change {
        FileChange::Create { path, new } => vec![create(path, new, None).map_err(at(path))?],
        FileChange::Update { path, old, new } => vec![update(path, old, new).map_err(at(path))?],
        FileChange::Delete { path, old } => {
            let step = delete(path).map_err(at(path))?;
            if let Some(old) = old.as_ref().filter(|_| !step.path.is_symlink()) {
                unchanged(&step.path, old).map_err(at(path))?;
            }
            vec![step]
        }
        FileChange::Move { path, to, old, new } => {
            let source = delete(path).map_err(at(path))?;
            let like = unchanged(&source.path, old).map_err(at(path))?;
            vec![source, create(to, new, Some(like)).map_err(at(to))?]
        }
        _ => return Err(io::Error::new(ErrorKind::Unsupported, "this kind of file change is not supported")),
    })
}

fn create<'a>(path: &Path, new: &'a [u8], like: Option<Metadata>) -> io::Result<Step<'a>> {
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
    let like = unchanged(&path, old)?;
    require_writable(&path, &like)?;
    let kind =
        if like.nlink() > 1 { Kind::Overwrite { old, new, like } } else { Kind::Replace { new, like } };
    Ok(Step { path, kind })
}

fn delete(path: &Path) -> io::Result<Step<'static>> {
    let path = resolve_parent(path)?;
    let found = path.symlink_metadata()?;
    if !found.is_symlink() {
        require_regular(&found)?;
        require_writable(&path, &found)?;
    }
    Ok(Step { path, kind: Kind::Remove })
}

/// The metadata of a regular file that still holds `old`.
fn unchanged(path: &Path, old: &[u8]) -> io::Result<Metadata> {
    let found = path.symlink_metadata()?;
    if found.is_symlink() {
        let message = "it is a symbolic link; move it with a command, or move the file that it leads to";
        return Err(io::Error::new(ErrorKind::InvalidInput, message));
    }
    require_regular(&found)?;
    let mut content = Vec::with_capacity(old.len());
    Place::of(path)?
        .open(OFlags::RDONLY, Mode::empty())?
        .take(old.len() as u64 + 1)
        .read_to_end(&mut content)?;
    if content != old {
        return Err(io::Error::other(
            "it has changed since it was read; read it again, and send a new patch",
        ));
    }
    Ok(found)
}

/// A rename heeds only the folder's permissions, and root heeds none, so the file's own are checked here.
fn require_writable(path: &Path, found: &Metadata) -> io::Result<()> {
    if found.permissions().readonly() {
        let message = "it is read-only; make it writable first, if it is meant to change";
        return Err(io::Error::new(ErrorKind::PermissionDenied, message));
    }
    Ok(rustix::fs::access(path, Access::WRITE_OK)?)
}
