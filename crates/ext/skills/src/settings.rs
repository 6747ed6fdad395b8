//! Where the skills are, and their limits.

use std::path::PathBuf;

/// Tools that list and read the Agent Skills in some folders.
#[derive(Clone, Debug)]
pub struct Skills {
    pub(crate) folders: Vec<PathBuf>,
    pub(crate) max_file_bytes: u64,
    pub(crate) max_skills: usize,
    pub(crate) max_index_bytes: usize,
}

impl Skills {
    /// Offers the skills in `folders`, each a skill or a folder of skills. Of two with one name, the earlier wins.
    ///
    /// They are looked at on a thread's first step with [`SKILLS`](crate::SKILLS) on, and at each `skills.list`.
    pub fn new(folders: impl IntoIterator<Item = impl Into<PathBuf>>) -> Self {
        let folders = folders.into_iter().map(Into::into).collect();
        Self { folders, max_file_bytes: 1 << 20, max_skills: 1000, max_index_bytes: 8 << 10 }
    }

    /// Sets the size of the largest `SKILL.md` or resource that is read. The default is 1 MiB.
    #[must_use]
    pub fn max_file_bytes(self, max_file_bytes: u64) -> Self {
        Self { max_file_bytes, ..self }
    }

    /// Sets how many skills one folder may hold. The default is 1,000.
    #[must_use]
    pub fn max_skills(self, max_skills: usize) -> Self {
        Self { max_skills, ..self }
    }

    /// Sets how much of each request may go to the skills' names and descriptions. The default is 8 KiB.
    #[must_use]
    pub fn max_index_bytes(self, max_index_bytes: usize) -> Self {
        Self { max_index_bytes, ..self }
    }
}
