//! The file in which a commit says what it is about to do. Whoever has it open holds its lock, so one that can be
//! locked belongs to no live process.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use super::place::Shelf;
use crate::system;

use super::errors::require_regular;

const SUFFIX: &str = ".journal";

/// An open folder of journals.
pub(super) struct Folder<'a> {
    path: &'a Path,
    shelf: Shelf,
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
        let shelf = Shelf::open(path)?;
        require_own(shelf.handle())?;
        Ok(Self { path, shelf })
    }

    pub(super) fn make(path: &'a Path) -> io::Result<Self> {
        Self::open(path).or_else(|_| {
            toolyard_base::create_private_folder(path)?;
            Self::open(path)
        })
    }

    /// The journals' names, the newest first.
    pub(super) fn list(&self) -> io::Result<Vec<OsString>> {
        let mut names = self.shelf.names()?;
        names.retain(|name| name.as_encoded_bytes().ends_with(SUFFIX.as_bytes()));
        names.sort_by(|one, other| other.cmp(one));
        Ok(names)
    }

    pub(super) fn begin(&self) -> io::Result<Journal<'_>> {
        loop {
            let time = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos();
            let name = OsString::from(format!("{time:020}-{:08x}{SUFFIX}", fastrand::u32(..)));
            let file = self.shelf.file(&name, true)?;
            // Until it is locked, a recovery may take it for a dead one and remove it.
            if let Some(journal) = self.lock(name, file, File::lock)? {
                return Ok(journal);
            }
        }
    }

    /// Takes over a journal, unless it is in use or gone.
    pub(super) fn adopt(&self, name: &OsStr) -> io::Result<Option<Journal<'_>>> {
        let lock = |file| {
            require_own(&file)?;
            self.lock(name.to_owned(), file, |file| Ok(file.try_lock()?))
        };
        match self.shelf.file(name, false).and_then(lock) {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::WouldBlock) => Ok(None),
            adopted => adopted,
        }
    }

    fn lock(
        &self,
        name: OsString,
        file: File,
        how: fn(&File) -> io::Result<()>,
    ) -> io::Result<Option<Journal<'_>>> {
        while let Err(error) = how(&file) {
            if error.kind() != ErrorKind::Interrupted {
                return Err(error);
            }
        }
        let journal = Journal { folder: self, name, file, ends: Vec::new(), ordered: true };
        Ok(self.shelf.has(&journal.name)?.then_some(journal))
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
        let written = system::write_at(&self.file, record, start)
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
                self.folder.shelf.handle().sync_all().ok();
            }
        }
        Ok(())
    }

    /// Saves a file's old content beside the journal, for the user.
    pub(super) fn keep(&self, number: usize, content: &[u8]) -> io::Result<PathBuf> {
        let name = Path::new(&self.name).with_extension(format!("{number}.old"));
        let shelf = &self.folder.shelf;
        let file = shelf.file(name.as_os_str(), !shelf.has(name.as_os_str())?)?;
        system::write_at(&file, content, 0)?;
        file.sync_data()?;
        Ok(self.folder.path.join(name))
    }

    pub(super) fn remove(self) -> io::Result<()> {
        self.folder.shelf.remove(&self.name)
    }
}

impl Drop for Journal<'_> {
    fn drop(&mut self) {
        // Closing is not enough while a child that is being started has a copy of the descriptor.
        self.file.unlock().ok();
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
fn require_own(file: &File) -> io::Result<()> {
    if !system::is_the_users(&file.metadata()?) {
        return Err(io::Error::new(ErrorKind::PermissionDenied, "it belongs to another user"));
    }
    Ok(())
}
