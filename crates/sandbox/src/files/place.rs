//! Reaches a resolved path without following any link, so that one swapped in after the check leads nowhere.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::fd::OwnedFd;
use std::path::Path;

use rustix::fs::{self, AtFlags, Mode, OFlags};
use rustix::io::Errno;

#[cfg(target_os = "linux")]
const SEARCH: OFlags = OFlags::PATH;
#[cfg(not(target_os = "linux"))]
const SEARCH: OFlags = OFlags::RDONLY;

/// A name in an open folder.
pub(super) struct Place<'a> {
    pub(super) folder: OwnedFd,
    pub(super) name: &'a OsStr,
}

impl<'a> Place<'a> {
    pub(super) fn of(path: &'a Path) -> io::Result<Self> {
        let (parent, name) = path.parent().zip(path.file_name()).ok_or(ErrorKind::IsADirectory)?;
        let flags = SEARCH | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let mut folder = fs::open("/", flags, Mode::empty())?;
        for part in parent.iter().skip(1) {
            folder = fs::openat(&folder, part, flags, Mode::empty())?;
        }
        Ok(Self { folder, name })
    }

    pub(super) fn open(&self, flags: OFlags, mode: Mode) -> io::Result<File> {
        let flags = flags | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
        Ok(fs::openat(&self.folder, self.name, flags, mode)?.into())
    }

    /// Removes the name, if it is there.
    pub(super) fn remove(&self, flags: AtFlags) -> io::Result<()> {
        match fs::unlinkat(&self.folder, self.name, flags) {
            Ok(()) | Err(Errno::NOENT) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    /// Renames the file over `to`.
    pub(super) fn rename(&self, to: &Place<'_>) -> io::Result<()> {
        Ok(fs::renameat(&self.folder, self.name, &to.folder, to.name)?)
    }

    /// Gives the file a second name, which must be free.
    pub(super) fn link(&self, to: &Place<'_>) -> io::Result<()> {
        Ok(fs::linkat(&self.folder, self.name, &to.folder, to.name, AtFlags::empty())?)
    }

    /// Makes the file appear at `to`, which must be free. Its old name may or may not remain.
    pub(super) fn publish(&self, to: &Place<'_>) -> io::Result<()> {
        // Some file systems lack this kind of rename, and others lack hard links.
        #[cfg(any(target_os = "linux", target_os = "macos"))]
        if fs::renameat_with(&self.folder, self.name, &to.folder, to.name, fs::RenameFlags::NOREPLACE).is_ok()
        {
            return Ok(());
        }
        self.link(to)
    }
}
