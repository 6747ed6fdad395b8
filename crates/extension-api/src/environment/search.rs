use std::path::PathBuf;

/// What to [search](super::Environment::search) for.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FileQuery {
    /// A folder, or one file.
    pub path: PathBuf,
    /// A regular expression for one line, in the syntax of the `regex` crate. Without one, files are listed.
    pub pattern: Option<String>,
    /// Which files count, written as a line of a `.gitignore` in that folder. A leading `!` leaves them out instead.
    /// One whose last part has no `*` or `?` may name a folder, and then stands for all that is under it.
    pub glob: Option<String>,
    /// How many hits to give.
    pub max_hits: usize,
}

impl FileQuery {
    /// Lists the files under `path`.
    pub fn new(path: impl Into<PathBuf>, max_hits: usize) -> Self {
        Self { path: path.into(), pattern: None, glob: None, max_hits }
    }
}

/// What a search found.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct FileHits {
    /// The first, in the order of their paths and lines.
    pub hits: Vec<FileHit>,
    /// How many there are in all.
    pub total: u64,
    /// How many files have any.
    pub files: u64,
    /// How many files and folders could not be read. Hidden ones are not counted.
    pub unreadable: u64,
}

/// A file, or one of its lines.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct FileHit {
    /// The query's path, and the way from there.
    pub path: PathBuf,
    /// From 1. It is 0 in a list of files.
    pub line: u64,
    /// The line without its end. Of a long one, some kilobytes around the match.
    pub text: String,
    /// The byte of `text` at which the match starts.
    pub column: usize,
}

impl FileHit {
    /// A whole file.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), line: 0, text: String::new(), column: 0 }
    }
}
