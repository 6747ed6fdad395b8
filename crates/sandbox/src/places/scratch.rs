//! An environment's temporary folder. It is locked while in use, so that another host can remove it after a kill.

use std::fs::{self, File};
use std::io;
#[cfg(unix)]
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Once;

use crate::system;

const PREFIX: &str = "toolyard-tmp-";

#[derive(Debug)]
pub(crate) struct Scratch {
    root: PathBuf,
    lock: Option<File>,
}

impl Scratch {
    pub(super) fn new() -> io::Result<Self> {
        let parent = std::env::temp_dir();
        Self::make(&parent).map_err(|error| {
            io::Error::new(error.kind(), format!("cannot make a folder in `{}`: {error}", parent.display()))
        })
    }

    fn make(parent: &Path) -> io::Result<Self> {
        static SWEPT: Once = Once::new();
        SWEPT.call_once(|| sweep(parent));
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(fs::Permissions::from_mode(0o700));
        let folder = builder.prefix(PREFIX).tempdir_in(parent.canonicalize()?)?;
        let lock = system::folder_lock(folder.path())?;
        // Where files cannot be locked, no sweep gets a lock either.
        let _ = lock.lock();
        let scratch = Self { root: folder.keep(), lock: Some(lock) };
        for folder in
            [scratch.tmp(), scratch.shm(), scratch.covers().join("folder"), scratch.covers().join("frame")]
        {
            fs::create_dir_all(folder)?;
        }
        File::create(scratch.covers().join("file"))?;
        Ok(scratch)
    }

    pub(crate) fn tmp(&self) -> PathBuf {
        self.root.join("tmp")
    }

    pub(super) fn shm(&self) -> PathBuf {
        self.root.join("shm")
    }

    /// What is mounted over hidden paths: an empty `file`, an empty `folder`, and a `frame` for one with exceptions.
    pub(crate) fn covers(&self) -> PathBuf {
        self.root.join("covers")
    }

    /// For what commands write to caches.
    #[cfg(target_os = "linux")]
    pub(crate) fn layers(&self) -> PathBuf {
        self.root.join("layers")
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // Windows may keep a folder that has an open file.
        self.lock.take_if(|_| cfg!(windows));
        remove(&self.root);
    }
}

/// A folder gets its `covers` only once it is locked.
fn sweep(parent: &Path) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        let is_ours = |found: fs::Metadata| found.is_dir() && system::is_the_users(&found);
        if entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes())
            && entry.metadata().is_ok_and(is_ours)
            && entry.path().join("covers").exists()
            && system::folder_lock(&entry.path()).is_ok_and(|folder| folder.try_lock().is_ok())
        {
            remove(&entry.path());
        }
    }
}

/// Programs leave folders that even their owner may not change.
fn remove(root: &Path) {
    if fs::remove_dir_all(root).is_ok() {
        return;
    }
    let mut pending = vec![root.to_owned()];
    while let Some(folder) = pending.pop() {
        #[cfg(unix)]
        let _ = fs::set_permissions(&folder, fs::Permissions::from_mode(0o700));
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        pending
            .extend(entries.filter(|it| it.file_type().is_ok_and(|kind| kind.is_dir())).map(|it| it.path()));
    }
    if let Err(error) = fs::remove_dir_all(root) {
        tracing::warn!(path = %root.display(), %error, "a temporary folder could not be removed");
    }
}
