use std::error::Error;
use std::path::PathBuf;

/// Why the goal database cannot be used. A file that is refused is left as it was.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum GoalError {
    /// A later release wrote the file.
    #[error(
        "the goal database {path} has format version {version}, too new for this program: upgrade, or use another file"
    )]
    #[non_exhaustive]
    Newer {
        /// The file.
        path: PathBuf,
        /// Its format version.
        version: i32,
    },
    /// The file is another program's SQLite database.
    #[error("{path} is another program's database, not a goal database: use another file")]
    #[non_exhaustive]
    Foreign {
        /// The file.
        path: PathBuf,
    },
    /// The file is not a database, or its content is broken.
    #[error(
        "{path} is damaged or is not a goal database ({cause}): restore it, or move it away to start afresh"
    )]
    #[non_exhaustive]
    Damaged {
        /// The file.
        path: PathBuf,
        /// What was found.
        cause: Box<dyn Error + Send + Sync>,
    },
    /// The file cannot be read or written at present: it is locked or read-only, say, or the disk is full.
    #[error("cannot use the goal database {path}: {cause}")]
    #[non_exhaustive]
    Unavailable {
        /// The file.
        path: PathBuf,
        /// What went wrong.
        cause: Box<dyn Error + Send + Sync>,
    },
}
