use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use toolyard_extension_api::{FileKind, FileMetadata};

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
        path.to_str()
            .map_or_else(|| Self::Bytes(path.as_os_str().as_bytes().into()), |text| Self::Text(text.into()))
    }

    pub(crate) fn into_path(self) -> PathBuf {
        match self {
            Self::Text(text) => text.into(),
            Self::Bytes(bytes) => OsString::from_vec(bytes).into(),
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
        Self { kind, len: found.len, is_link: found.is_link }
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
        found.is_link = sent.is_link;
        found
    }
}
