//! Reaches a resolved path on Windows, where a folder that is held open stays where it is, as do those above it.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind, Read};
use std::os::windows::ffi::OsStrExt;
use std::os::windows::fs::{FileTypeExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use windows_sys::Win32::Storage::FileSystem::{
    FILE_FLAG_BACKUP_SEMANTICS, FILE_FLAG_OPEN_REPARSE_POINT, FILE_SHARE_READ, FILE_SHARE_WRITE,
    MOVEFILE_WRITE_THROUGH, MoveFileExW,
};

use crate::files::record::Outline;
use crate::system::Inode;

/// A name in an open folder.
pub(super) struct Place<'a> {
    _folder: File,
    path: &'a Path,
}

impl<'a> Place<'a> {
    pub(super) fn of(path: &'a Path) -> io::Result<Self> {
        let parent = path.parent().ok_or(ErrorKind::IsADirectory)?;
        let folder = hold(parent)?;
        if !parent.canonicalize()?.as_os_str().eq_ignore_ascii_case(parent) {
            return Err(linked());
        }
        Ok(Self { _folder: folder, path })
    }

    pub(super) fn open_to_read(&self) -> io::Result<File> {
        open_unlinked(self.path, File::options().read(true))
    }

    pub(super) fn open_to_write(&self) -> io::Result<File> {
        open_unlinked(self.path, File::options().write(true))
    }

    pub(super) fn create(&self, _mode: u16) -> io::Result<File> {
        File::create_new(self.path)
    }

    pub(super) fn make_folder(&self) -> io::Result<()> {
        unless(ErrorKind::AlreadyExists, fs::create_dir(self.path))
    }

    pub(super) fn inode(&self) -> io::Result<Option<u64>> {
        match Inode::at(self.path) {
            Err(error) if is_absent(&error) => Ok(None),
            found => Ok(Some(found?.number)),
        }
    }

    pub(super) fn content(&self) -> io::Result<Option<Vec<u8>>> {
        if self.inode()?.is_none() || !self.path.symlink_metadata()?.is_file() {
            return Ok(None);
        }
        let mut content = Vec::new();
        self.open_to_read()?.read_to_end(&mut content)?;
        Ok(Some(content))
    }

    pub(super) fn remove(&self) -> io::Result<()> {
        if self.path.symlink_metadata().is_ok_and(|found| found.file_type().is_symlink_dir()) {
            return self.remove_folder();
        }
        unless(ErrorKind::NotFound, fs::remove_file(self.path))
    }

    pub(super) fn remove_folder(&self) -> io::Result<()> {
        unless(ErrorKind::NotFound, fs::remove_dir(self.path))
    }

    pub(super) fn rename(&self, to: &Place<'_>) -> io::Result<()> {
        fs::rename(self.path, to.path)
    }

    pub(super) fn link(&self, to: &Place<'_>) -> io::Result<()> {
        fs::hard_link(self.path, to.path)
    }

    #[expect(unsafe_code, reason = "the standard library's rename replaces a file")]
    pub(super) fn publish(&self, to: &Place<'_>) -> io::Result<()> {
        let [from, to] =
            [self.path, to.path].map(|path| path.as_os_str().encode_wide().chain([0]).collect::<Vec<_>>());
        // SAFETY: both names end with a zero, and outlive the call.
        match unsafe { MoveFileExW(from.as_ptr(), to.as_ptr(), MOVEFILE_WRITE_THROUGH) } {
            0 => Err(io::Error::last_os_error()),
            _ => Ok(()),
        }
    }
}

/// An open folder of private files.
pub(super) struct Shelf(File, PathBuf);

impl Shelf {
    pub(super) fn open(path: &Path) -> io::Result<Self> {
        Ok(Self(hold(path)?, path.to_owned()))
    }

    pub(super) fn handle(&self) -> &File {
        &self.0
    }

    pub(super) fn names(&self) -> io::Result<Vec<OsString>> {
        fs::read_dir(&self.1)?.map(|entry| Ok(entry?.file_name())).collect()
    }

    pub(super) fn has(&self, name: &OsStr) -> io::Result<bool> {
        self.1.join(name).try_exists()
    }

    pub(super) fn file(&self, name: &OsStr, is_new: bool) -> io::Result<File> {
        open_unlinked(&self.1.join(name), File::options().read(true).write(true).create_new(is_new))
    }

    pub(super) fn remove(&self, name: &OsStr) -> io::Result<()> {
        fs::remove_file(self.1.join(name))
    }
}

pub(super) fn open_to_read(path: &Path) -> io::Result<File> {
    Place::of(path)?.open_to_read()
}

/// Whether an error says that a path leads nowhere, or only through a link.
pub(super) fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory | ErrorKind::InvalidFilename)
}

/// Puts a commit's renames and new folders on the disk, as far as their folders can be synced.
pub(super) fn sync_folders(outline: &Outline<'_>) {
    let folders = outline.paths.iter().chain(&outline.folders).filter_map(|path| path.parent());
    for folder in std::collections::BTreeSet::from_iter(folders) {
        let opened = File::options().write(true).custom_flags(FILE_FLAG_BACKUP_SEMANTICS).open(folder);
        opened.and_then(|folder| folder.sync_all()).ok();
    }
}

/// Opens a folder that is no link, and keeps others from renaming or removing it.
fn hold(path: &Path) -> io::Result<File> {
    let folder = (File::options().read(true).share_mode(FILE_SHARE_READ | FILE_SHARE_WRITE))
        .custom_flags(FILE_FLAG_BACKUP_SEMANTICS | FILE_FLAG_OPEN_REPARSE_POINT)
        .open(path)?;
    if folder.metadata()?.is_dir() { Ok(folder) } else { Err(ErrorKind::NotADirectory.into()) }
}

/// It checks afterwards, since the flag that stops at links also stops at a file that is kept in the cloud.
fn open_unlinked(path: &Path, options: &OpenOptions) -> io::Result<File> {
    let file = options.open(path)?;
    let (opened, named) = (Inode::of(&file)?, Inode::at(path)?);
    if (opened.device, opened.number) == (named.device, named.number) { Ok(file) } else { Err(linked()) }
}

fn linked() -> io::Error {
    io::Error::new(ErrorKind::NotFound, "a link has taken the place of a file or folder on its way")
}

fn unless(harmless: ErrorKind, result: io::Result<()>) -> io::Result<()> {
    result.or_else(|error| if error.kind() == harmless { Ok(()) } else { Err(error) })
}
