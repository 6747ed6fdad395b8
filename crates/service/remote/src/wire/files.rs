use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use toolyard_extension_api::{FileHit, FileHits, FileKind, FileMetadata, FileQuery};

/// The most that one read gives, and that one commit carries in old and new contents together.
pub(crate) const MAX_CONTENT_BYTES: usize = 256 << 20;

/// A path, which need not be UTF-8.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum WirePath {
    Text(String),
    Bytes(Vec<u8>),
}

impl WirePath {
    pub(crate) fn of(path: impl AsRef<Path>) -> Self {
        let path = path.as_ref();
        match path.to_str() {
            // Without a drive it is a Unix machine's, to which Windows has joined names in its own way.
            Some(text) if cfg!(windows) && !path.is_absolute() => Self::Text(text.replace('\\', "/")),
            Some(text) => Self::Text(text.into()),
            None => Self::Bytes(path.as_os_str().as_encoded_bytes().into()),
        }
    }

    pub(crate) fn into_path(self) -> PathBuf {
        match self {
            Self::Text(text) => text.into(),
            #[cfg(unix)]
            Self::Bytes(bytes) => {
                <std::ffi::OsString as std::os::unix::ffi::OsStringExt>::from_vec(bytes).into()
            }
            #[cfg(windows)]
            Self::Bytes(bytes) => String::from_utf8_lossy(&bytes).into_owned().into(),
        }
    }

    /// A host that has not yet learnt the working folder sends paths that start from it.
    pub(crate) fn under(self, cwd: &Path) -> PathBuf {
        let path = self.into_path();
        cwd.join(path.strip_prefix(".").unwrap_or(&path))
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Metadata {
    kind: Kind,
    len: u64,
    is_link: bool,
    mode: Option<u32>,
}

#[derive(Serialize, Deserialize)]
enum Kind {
    File,
    Directory,
    Other,
}

impl From<FileMetadata> for Metadata {
    fn from(found: FileMetadata) -> Self {
        let kind = match found.kind {
            FileKind::File => Kind::File,
            FileKind::Directory => Kind::Directory,
            _ => Kind::Other,
        };
        Self { kind, len: found.len, is_link: found.is_link, mode: found.mode }
    }
}

impl From<Metadata> for FileMetadata {
    fn from(sent: Metadata) -> Self {
        let kind = match sent.kind {
            Kind::File => FileKind::File,
            Kind::Directory => FileKind::Directory,
            Kind::Other => FileKind::Other,
        };
        let mut found = Self::new(kind, sent.len);
        (found.is_link, found.mode) = (sent.is_link, sent.mode);
        found
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Query {
    path: WirePath,
    pattern: Option<String>,
    glob: Option<String>,
    max_hits: usize,
}

impl Query {
    pub(crate) fn of(FileQuery { path, pattern, glob, max_hits, .. }: FileQuery) -> Self {
        Self { path: WirePath::of(path), pattern, glob, max_hits }
    }

    pub(crate) fn under(self, cwd: &Path) -> FileQuery {
        let mut query = FileQuery::new(self.path.under(cwd), self.max_hits);
        (query.pattern, query.glob) = (self.pattern, self.glob);
        query
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Hits {
    /// Path, line, text and column.
    hits: Vec<(WirePath, u64, String, usize)>,
    total: u64,
    files: u64,
    unreadable: u64,
}

impl From<FileHits> for Hits {
    fn from(FileHits { hits, total, files, unreadable, .. }: FileHits) -> Self {
        let hits = hits.into_iter().map(|hit| (WirePath::of(hit.path), hit.line, hit.text, hit.column));
        Self { hits: hits.collect(), total, files, unreadable }
    }
}

impl From<Hits> for FileHits {
    fn from(sent: Hits) -> Self {
        let mut found = Self::default();
        (found.total, found.files, found.unreadable) = (sent.total, sent.files, sent.unreadable);
        for (path, line, text, column) in sent.hits {
            let mut hit = FileHit::new(path.into_path());
            (hit.line, hit.text, hit.column) = (line, text, column);
            found.hits.push(hit);
        }
        found
    }
}
