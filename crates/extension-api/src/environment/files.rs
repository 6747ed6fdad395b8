use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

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

/// What a file has beside its content.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FileAttributes {
    /// Its permission bits, with the set-ID and sticky ones.
    pub mode: u32,
    /// The ids of its user and its group, where it has any.
    pub owner: Option<(u32, u32)>,
    /// Its extended attributes by name, its access list among them.
    #[serde(serialize_with = "as_pairs", deserialize_with = "from_pairs")]
    pub extended: BTreeMap<Vec<u8>, Vec<u8>>,
}

impl FileAttributes {
    /// Those of a file that has only a mode.
    pub fn new(mode: u32) -> Self {
        Self { mode, owner: None, extended: BTreeMap::new() }
    }
}

/// A name need not be text, as a key of JSON must.
fn as_pairs<S: Serializer>(map: &BTreeMap<Vec<u8>, Vec<u8>>, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(map)
}

fn from_pairs<'de, D: Deserializer<'de>>(deserializer: D) -> Result<BTreeMap<Vec<u8>, Vec<u8>>, D::Error> {
    Vec::<(Vec<u8>, Vec<u8>)>::deserialize(deserializer).map(BTreeMap::from_iter)
}
