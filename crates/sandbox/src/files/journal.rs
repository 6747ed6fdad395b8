//! The file in which a commit says what it is about to do. Whoever has it open holds its lock, so one that can be
//! locked belongs to no live process.

use std::ffi::{OsStr, OsString};
use std::fs::{DirBuilder, File};
use std::io::{self, ErrorKind, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use rustix::fs::{self, AtFlags, FlockOperation, Mode, OFlags};
use rustix::io::{Errno, retry_on_intr};

use super::errors::require_regular;

const SUFFIX: &str = ".journal";

/// An open folder of journals.
pub(super) struct Folder<'a> {
    path: &'a Path,
    handle: File,
}

pub(super) struct Journal<'a> {
    folder: &'a Folder<'a>,
    name: OsString,
    file: File,
    /// The offset at which each record ends.
    pub(super) ends: Vec<u64>,
    /// Whether a power cut could leave a mix, so that the order in which things reach the disk matters.
    pub(super) ordered: bool,
}

impl<'a> Folder<'a> {
    pub(super) fn open(path: &'a Path) -> io::Result<Self> {
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        Ok(Self { path, handle: own(fs::open(path, flags, Mode::empty())?.into())? })
    }

    pub(super) fn make(path: &'a Path) -> io::Result<Self> {
        Self::open(path).or_else(|_| {
            DirBuilder::new().recursive(true).mode(0o700).create(path)?;
            Self::open(path)
        })
    }

    /// The journals' names, the newest first.
    pub(super) fn list(&self) -> io::Result<Vec<OsString>> {
        let mut names = Vec::new();
        for entry in fs::Dir::new(self.handle.try_clone()?)? {
            let entry = entry?;
            let name = entry.file_name().to_bytes();
            names.extend(name.ends_with(SUFFIX.as_bytes()).then(|| OsStr::from_bytes(name).to_owned()));
        }
        names.sort_by(|one, other| other.cmp(one));
        Ok(names)
    }

    pub(super) fn begin(&self) -> io::Result<Journal<'_>> {
        loop {
            let time = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos();
            let name = OsString::from(format!("{time:020}-{:08x}{SUFFIX}", fastrand::u32(..)));
            let file = self.file(&name, OFlags::CREATE | OFlags::EXCL)?;
            // Until it is locked, a recovery may take it for a dead one and remove it.
            if let Some(journal) = self.lock(name, file, FlockOperation::LockExclusive)? {
                return Ok(journal);
            }
        }
    }

    /// Takes over a journal, unless it is in use or gone.
    pub(super) fn adopt(&self, name: &OsStr) -> io::Result<Option<Journal<'_>>> {
        let lock = |file| self.lock(name.to_owned(), file, FlockOperation::NonBlockingLockExclusive);
        match self.file(name, OFlags::empty()).and_then(own).and_then(lock) {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::WouldBlock) => Ok(None),
            adopted => adopted,
        }
    }

    fn lock(&self, name: OsString, file: File, how: FlockOperation) -> io::Result<Option<Journal<'_>>> {
        retry_on_intr(|| fs::flock(&file, how))?;
        let journal = Journal { folder: self, name, file, ends: Vec::new(), ordered: true };
        match fs::statat(&self.handle, &journal.name, AtFlags::SYMLINK_NOFOLLOW) {
            Ok(_) => Ok(Some(journal)),
            Err(Errno::NOENT) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    fn file(&self, name: &OsStr, flags: OFlags) -> io::Result<File> {
        let flags = flags | OFlags::RDWR | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        Ok(fs::openat(&self.handle, name, flags, Mode::from_raw_mode(0o600))?.into())
    }
}

impl Journal<'_> {
    pub(super) fn read(&self) -> io::Result<Vec<u8>> {
        require_regular(&self.file.metadata()?)?;
        let mut bytes = Vec::new();
        (&self.file).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    /// Adds a record, or leaves the journal as it was.
    pub(super) fn append(&mut self, record: &[u8]) -> io::Result<()> {
        let start = self.ends.last().copied().unwrap_or(0);
        // The outline goes to the disk with the actions: before those, no file of the user's changes.
        let written = self
            .file
            .write_all_at(record, start)
            .and_then(|()| if start == 0 { Ok(()) } else { self.sync() });
        if let Err(error) = written {
            self.file.set_len(start)?;
            return Err(unwritable(self.folder.path)(error));
        }
        self.ends.push(start + record.len() as u64);
        Ok(())
    }

    /// Takes back all but the outline. It needs no room on the disk.
    pub(super) fn forget_actions(&mut self) -> io::Result<()> {
        if let [outline, _, ..] = self.ends[..] {
            self.file.set_len(outline)?;
            self.ends.truncate(1);
            self.sync()?;
        }
        Ok(())
    }

    fn sync(&self) -> io::Result<()> {
        if self.ordered {
            self.file.sync_data()?;
            if self.ends.len() == 1 {
                // Not every file system can sync a folder.
                self.folder.handle.sync_all().ok();
            }
        }
        Ok(())
    }

    /// Saves a file's old content beside the journal, for the user.
    pub(super) fn keep(&self, number: usize, content: &[u8]) -> io::Result<PathBuf> {
        let name = Path::new(&self.name).with_extension(format!("{number}.old"));
        let file = self.folder.file(name.as_os_str(), OFlags::CREATE)?;
        file.write_all_at(content, 0)?;
        file.sync_data()?;
        Ok(self.folder.path.join(name))
    }

    pub(super) fn remove(self) -> io::Result<()> {
        Ok(fs::unlinkat(&self.folder.handle, &self.name, AtFlags::empty())?)
    }
}

impl Drop for Journal<'_> {
    fn drop(&mut self) {
        // Closing is not enough while a child that is being started has a copy of the descriptor.
        fs::flock(&self.file, FlockOperation::Unlock).ok();
    }
}

/// Names the folder of journals in an error.
pub(super) fn unwritable(folder: &Path) -> impl Fn(io::Error) -> io::Error {
    move |error| {
        let message =
            format!("The journal of file changes in {} cannot be written: {error}", folder.display());
        io::Error::new(error.kind(), message)
    }
}

/// A journal can have any file changed, so only the user's own count.
fn own(file: File) -> io::Result<File> {
    if file.metadata()?.uid() != rustix::process::geteuid().as_raw() {
        return Err(io::Error::new(ErrorKind::PermissionDenied, "it belongs to another user"));
    }
    Ok(file)
}
