//! What Unix says about files and their owners. `system/windows.rs` has the same items.

use std::ffi::OsStr;
use std::fs::{File, Metadata, Permissions};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt};
use std::path::Path;

use rustix::fs::Access;

pub(crate) use std::os::unix::fs::fchown as set_owner;

/// What makes a file the same under each of its names.
#[derive(Clone, Copy)]
pub(crate) struct Inode {
    pub(crate) device: u64,
    pub(crate) number: u64,
    pub(crate) links: u64,
}

impl Inode {
    pub(crate) fn of(file: &File) -> io::Result<Self> {
        file.metadata().map(Self::from_metadata)
    }

    /// A link at the end stands for itself.
    pub(crate) fn at(path: &Path) -> io::Result<Self> {
        path.symlink_metadata().map(Self::from_metadata)
    }

    fn from_metadata(found: Metadata) -> Self {
        Self { device: found.dev(), number: found.ino(), links: found.nlink() }
    }
}

/// It changes whenever the file is written or replaced.
pub(crate) fn stamp(found: &Metadata) -> (u64, i64, i64) {
    (found.ino(), found.ctime(), found.ctime_nsec())
}

pub(crate) fn mode(found: &Metadata) -> u32 {
    found.mode() & 0o7777
}

pub(crate) fn set_mode(file: &File, mode: u32) -> io::Result<()> {
    file.set_permissions(Permissions::from_mode(mode))
}

/// The user and the group.
pub(crate) fn owner(found: &Metadata) -> Option<(u32, u32)> {
    Some((found.uid(), found.gid()))
}

pub(crate) fn is_the_users(found: &Metadata) -> bool {
    found.uid() == user()
}

/// A name for a folder of this user's in the temporary one.
pub(crate) fn name_for_user(name: &str) -> String {
    format!("{name}-{}", user())
}

fn user() -> u32 {
    rustix::process::geteuid().as_raw()
}

pub(crate) fn check_entry(folder: &Path) -> io::Result<()> {
    Ok(rustix::fs::access(folder.join("."), Access::EXEC_OK)?)
}

pub(crate) fn check_writing(file: &Path) -> io::Result<()> {
    Ok(rustix::fs::access(file, Access::WRITE_OK)?)
}

pub(crate) fn may_write_in(folder: &Path) -> bool {
    rustix::fs::access(folder, Access::WRITE_OK | Access::EXEC_OK).is_ok()
}

/// The file whose lock stands for a folder's.
pub(crate) fn folder_lock(folder: &Path) -> io::Result<File> {
    File::open(folder)
}

pub(crate) fn write_at(file: &File, content: &[u8], offset: u64) -> io::Result<()> {
    file.write_all_at(content, offset)
}

/// The path that has these bytes, if there can be one.
pub(crate) fn path_of(bytes: &[u8]) -> Option<&Path> {
    Some(OsStr::from_bytes(bytes).as_ref())
}

/// Refuses a path that could reach a file past the rules for it. Unix has none.
pub(crate) fn check_spelling(_: &Path) -> io::Result<()> {
    Ok(())
}

pub(crate) fn too_many_links() -> io::Error {
    rustix::io::Errno::LOOP.into()
}
