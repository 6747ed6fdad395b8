//! What Windows says about files. Access lists take the place of owners and modes, and a new file inherits its folder's.

use std::fs::{File, Metadata};
use std::io::{self, ErrorKind, Seek, SeekFrom, Write};
use std::os::windows::fs::{MetadataExt, OpenOptionsExt};
use std::os::windows::io::AsRawHandle;
use std::path::{Component, Path, Prefix};

use windows_sys::Win32::Storage::FileSystem::{
    BY_HANDLE_FILE_INFORMATION, FILE_ADD_FILE, FILE_FLAG_BACKUP_SEMANTICS, FILE_FLAG_OPEN_REPARSE_POINT,
    GetFileInformationByHandle,
};

/// What makes a file the same under each of its names.
#[derive(Clone, Copy)]
pub(crate) struct Inode {
    pub(crate) device: u64,
    pub(crate) number: u64,
    pub(crate) links: u64,
}

impl Inode {
    #[expect(unsafe_code, reason = "the standard library has no stable way to ask")]
    pub(crate) fn of(file: &File) -> io::Result<Self> {
        let mut found = BY_HANDLE_FILE_INFORMATION::default();
        // SAFETY: the handle is open, and `found` is what the call fills.
        if unsafe { GetFileInformationByHandle(file.as_raw_handle(), &raw mut found) } == 0 {
            return Err(io::Error::last_os_error());
        }
        let number = u64::from(found.nFileIndexHigh) << 32 | u64::from(found.nFileIndexLow);
        Ok(Self { device: found.dwVolumeSerialNumber.into(), number, links: found.nNumberOfLinks.into() })
    }

    /// A link at the end stands for itself.
    pub(crate) fn at(path: &Path) -> io::Result<Self> {
        let flags = FILE_FLAG_BACKUP_SEMANTICS | FILE_FLAG_OPEN_REPARSE_POINT;
        Self::of(&File::options().access_mode(0).custom_flags(flags).open(path)?)
    }
}

pub(crate) fn stamp(found: &Metadata) -> (u64, i64, i64) {
    (found.len(), found.creation_time().cast_signed(), found.last_write_time().cast_signed())
}

pub(crate) fn mode(found: &Metadata) -> u32 {
    if found.permissions().readonly() { 0o444 } else { 0o644 }
}

pub(crate) fn set_mode(file: &File, mode: u32) -> io::Result<()> {
    let mut permissions = file.metadata()?.permissions();
    permissions.set_readonly(mode & 0o200 == 0);
    file.set_permissions(permissions)
}

pub(crate) fn owner(_: &Metadata) -> Option<(u32, u32)> {
    None
}

pub(crate) fn set_owner(_: &File, _: Option<u32>, _: Option<u32>) -> io::Result<()> {
    Err(ErrorKind::Unsupported.into())
}

/// This is asked in the user's profile, which holds the temporary folder too, and where no other user can write.
pub(crate) fn is_the_users(_: &Metadata) -> bool {
    true
}

pub(crate) fn name_for_user(name: &str) -> String {
    name.to_owned()
}

pub(crate) fn check_entry(folder: &Path) -> io::Result<()> {
    check_spelling(folder)?;
    if folder.metadata()?.is_dir() { Ok(()) } else { Err(ErrorKind::NotADirectory.into()) }
}

pub(crate) fn check_writing(file: &Path) -> io::Result<()> {
    File::options().write(true).open(file).map(drop)
}

pub(crate) fn may_write_in(folder: &Path) -> bool {
    File::options().access_mode(FILE_ADD_FILE).custom_flags(FILE_FLAG_BACKUP_SEMANTICS).open(folder).is_ok()
}

pub(crate) fn folder_lock(folder: &Path) -> io::Result<File> {
    File::options().write(true).create(true).truncate(false).open(folder.join("lock"))
}

pub(crate) fn write_at(mut file: &File, content: &[u8], offset: u64) -> io::Result<()> {
    file.seek(SeekFrom::Start(offset))?;
    file.write_all(content)
}

pub(crate) fn path_of(bytes: &[u8]) -> Option<&Path> {
    str::from_utf8(bytes).ok().map(Path::new)
}

/// A share may be this machine's own disk, and looking at another's sends it the user's credentials.
pub(crate) fn check_spelling(path: &Path) -> io::Result<()> {
    let fault = path.components().find_map(|part| match part {
        Component::Prefix(prefix) if !matches!(prefix.kind(), Prefix::Disk(_) | Prefix::VerbatimDisk(_)) => {
            Some("it is on a network share or a device; use a path on one of this machine's drives")
        }
        Component::Normal(name) => {
            let name = name.to_string_lossy();
            (name.contains(':') || name.ends_with(['.', ' ']))
                .then_some("on Windows a name cannot hold `:`, or end with a dot or a space")
        }
        _ => None,
    });
    fault.map_or(Ok(()), |fault| Err(io::Error::new(ErrorKind::InvalidInput, fault)))
}

pub(crate) fn too_many_links() -> io::Error {
    io::Error::other("too many levels of symbolic links")
}
