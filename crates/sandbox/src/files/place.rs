//! Reaches a resolved path without following any link, so that one swapped in after the check leads nowhere.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::fs::{self, AtFlags, FileType, Mode, OFlags};
use rustix::io::Errno;

use super::record::Outline;

#[cfg(target_os = "linux")]
const SEARCH: OFlags = OFlags::PATH;
#[cfg(not(target_os = "linux"))]
const SEARCH: OFlags = OFlags::RDONLY;

/// A name in an open folder.
pub(super) struct Place<'a> {
    folder: OwnedFd,
    name: &'a OsStr,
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

    pub(super) fn open_to_read(&self) -> io::Result<File> {
        self.open(OFlags::RDONLY, Mode::empty())
    }

    pub(super) fn open_to_write(&self) -> io::Result<File> {
        self.open(OFlags::WRONLY, Mode::empty())
    }

    /// The name must be free.
    pub(super) fn create(&self, mode: u16) -> io::Result<File> {
        self.open(OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL, Mode::from_raw_mode(mode as _))
    }

    /// Makes a folder, unless something has the name.
    pub(super) fn make_folder(&self) -> io::Result<()> {
        match fs::mkdirat(&self.folder, self.name, Mode::from_raw_mode(0o777)) {
            Ok(()) | Err(Errno::EXIST) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    fn open(&self, flags: OFlags, mode: Mode) -> io::Result<File> {
        let flags = flags | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
        Ok(fs::openat(&self.folder, self.name, flags, mode)?.into())
    }

    /// The inode number of whatever has the name.
    pub(super) fn inode(&self) -> io::Result<Option<u64>> {
        Ok(self.stat()?.map(|found| found.st_ino as _))
    }

    /// The content, if a regular file has the name.
    pub(super) fn content(&self) -> io::Result<Option<Vec<u8>>> {
        if !self.stat()?.is_some_and(|found| FileType::from_raw_mode(found.st_mode).is_file()) {
            return Ok(None);
        }
        let mut content = Vec::new();
        self.open_to_read()?.read_to_end(&mut content)?;
        Ok(Some(content))
    }

    fn stat(&self) -> io::Result<Option<fs::Stat>> {
        match fs::statat(&self.folder, self.name, AtFlags::SYMLINK_NOFOLLOW) {
            Ok(found) => Ok(Some(found)),
            Err(Errno::NOENT | Errno::NAMETOOLONG) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    /// Removes the name, if it is there.
    pub(super) fn remove(&self) -> io::Result<()> {
        self.unlink(AtFlags::empty())
    }

    /// The same for an empty folder.
    pub(super) fn remove_folder(&self) -> io::Result<()> {
        self.unlink(AtFlags::REMOVEDIR)
    }

    fn unlink(&self, flags: AtFlags) -> io::Result<()> {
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

/// An open folder of private files. Unlike a [`Place`], it may be reached through links, though it is none.
pub(super) struct Shelf(File);

impl Shelf {
    pub(super) fn open(path: &Path) -> io::Result<Self> {
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        Ok(Self(fs::open(path, flags, Mode::empty())?.into()))
    }

    pub(super) fn handle(&self) -> &File {
        &self.0
    }

    pub(super) fn names(&self) -> io::Result<Vec<OsString>> {
        let entries = fs::Dir::new(self.0.try_clone()?)?;
        entries.map(|entry| Ok(OsStr::from_bytes(entry?.file_name().to_bytes()).to_owned())).collect()
    }

    pub(super) fn has(&self, name: &OsStr) -> io::Result<bool> {
        match fs::statat(&self.0, name, AtFlags::SYMLINK_NOFOLLOW) {
            Ok(_) => Ok(true),
            Err(Errno::NOENT) => Ok(false),
            Err(error) => Err(error.into()),
        }
    }

    /// Opens a file to read and write. If it `is_new`, its name must be free.
    pub(super) fn file(&self, name: &OsStr, is_new: bool) -> io::Result<File> {
        let flags = if is_new { OFlags::CREATE | OFlags::EXCL } else { OFlags::empty() };
        let flags = flags | OFlags::RDWR | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        Ok(fs::openat(&self.0, name, flags, Mode::from_raw_mode(0o600))?.into())
    }

    pub(super) fn remove(&self, name: &OsStr) -> io::Result<()> {
        Ok(fs::unlinkat(&self.0, name, AtFlags::empty())?)
    }
}

/// Opens a resolved path as [`Place`] would, in one system call where there is one for that.
pub(super) fn open_to_read(path: &Path) -> io::Result<File> {
    #[cfg(target_os = "linux")]
    {
        let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
        if let Ok(file) = fs::openat2(fs::CWD, path, flags, Mode::empty(), fs::ResolveFlags::NO_SYMLINKS) {
            return Ok(file.into());
        }
    }
    Place::of(path)?.open_to_read()
}

/// Whether an error says that a path leads nowhere, or only through a link.
pub(super) fn is_absent(error: &io::Error) -> bool {
    matches!(
        Errno::from_io_error(error),
        Some(Errno::NOENT | Errno::NOTDIR | Errno::LOOP | Errno::NAMETOOLONG)
    )
}

/// Puts a commit's renames and new folders on the disk, as far as their folders can be read and synced.
pub(super) fn sync_folders(outline: &Outline<'_>) {
    let mut seen = BTreeSet::new();
    for path in outline.paths.iter().chain(&outline.folders).filter(|path| seen.insert(path.parent())) {
        let itself = Place::of(path).map(|place| Place { name: OsStr::new("."), ..place });
        itself.and_then(|place| place.open_to_read()?.sync_all()).ok();
    }
}
