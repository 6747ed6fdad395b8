use std::error::Error;
use std::path::PathBuf;

/// Why a goal cannot be read. What is refused is left as it was.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum GoalError {
    /// The thread's log cannot be read, or the goal in it is damaged or from a later release.
    #[error("the goal of the thread `{thread_id}` cannot be read: {cause}")]
    #[non_exhaustive]
    Log {
        /// The thread.
        thread_id: String,
        /// What went wrong.
        cause: String,
    },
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
    /// The file cannot be read at present: it is locked, say, or another user's.
    #[error("cannot use the goal database {path}: {cause}")]
    #[non_exhaustive]
    Unavailable {
        /// The file.
        path: PathBuf,
        /// What went wrong.
        cause: Box<dyn Error + Send + Sync>,
    },
}
