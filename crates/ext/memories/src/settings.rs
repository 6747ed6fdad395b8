//! Where the notes are, and their limits.

use std::path::PathBuf;

use toolyard_base::escape_file_name;
use toolyard_extension_api::Tenant;

/// Where tenants' folders are, below the shared one.
pub(crate) const TENANTS: &str = ".tenants";

/// Tools that list, read, search and add notes in one folder, which all threads share. Each [`Tenant`] has its own below it.
#[derive(Clone, Debug)]
pub struct Memories {
    pub(crate) folder: PathBuf,
    pub(crate) max_note_bytes: usize,
    pub(crate) max_file_bytes: u64,
    pub(crate) max_entries: usize,
}

impl Memories {
    /// Keeps notes in `folder`. It is made with the first note, or before a command could make it.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self {
            folder: folder.into(),
            max_note_bytes: 16 << 10,
            max_file_bytes: 8 << 20,
            max_entries: 100_000,
        }
    }

    /// Sets the size of the largest note that may be added. The default is 16 KiB.
    #[must_use]
    pub fn max_note_bytes(self, max_note_bytes: usize) -> Self {
        Self { max_note_bytes, ..self }
    }

    /// Sets the size of the largest file that is read or searched. The default is 8 MiB.
    #[must_use]
    pub fn max_file_bytes(self, max_file_bytes: u64) -> Self {
        Self { max_file_bytes, ..self }
    }

    /// Sets how many files and folders one call may visit. The default is 100,000.
    #[must_use]
    pub fn max_entries(self, max_entries: usize) -> Self {
        Self { max_entries, ..self }
    }

    /// A tenant's folder is hidden, so no path from the shared one leads into it.
    pub(crate) fn of(&self, tenant: Option<&Tenant>) -> Self {
        let mut memories = self.clone();
        if let Some(tenant) = tenant {
            let name = escape_file_name(tenant.id());
            memories.folder.extend([TENANTS, &format!("@{name}")]);
        }
        memories
    }
}
