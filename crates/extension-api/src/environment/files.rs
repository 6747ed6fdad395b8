/// What is at a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FileMetadata {
    /// Its kind.
    pub kind: FileKind,
    /// Its size in bytes.
    pub len: u64,
    /// Whether the path itself is a symbolic link.
    pub is_link: bool,
    /// Its permission bits, where it has any.
    pub mode: Option<u32>,
}

impl FileMetadata {
    /// Describes a file or folder.
    pub fn new(kind: FileKind, len: u64) -> Self {
        Self { kind, len, is_link: false, mode: None }
    }
}

/// The kinds of thing at a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FileKind {
    /// A regular file.
    File,
    /// A folder.
    Directory,
    /// A device, a pipe, a socket, or a link that leads nowhere.
    Other,
}
