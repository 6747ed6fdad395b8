//! On disk: a folder for each thread, and in it one for each turn, with an index and the earlier contents.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use toolyard_base::{create_private_folder, hex, private_file};
use toolyard_extension_api::{FileAttributes, serde_json};

const VERSION: u64 = 1;
const MAX_TURNS: usize = 20;
const INDEX: &str = "index.json";

pub(super) fn digest(bytes: &[u8]) -> String {
    hex(&Sha256::digest(bytes))
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Index {
    version: u64,
    pub(super) turn: String,
    /// The size of the contents and extended attributes that are kept.
    pub(super) bytes: u64,
    /// Why some edit is not noted, so that the rest must not be taken back.
    pub(super) gap: Option<String>,
    pub(super) environments: BTreeMap<String, Tree>,
}

impl Index {
    pub(super) fn new(turn: &str) -> Self {
        Self { version: VERSION, turn: turn.to_owned(), bytes: 0, gap: None, environments: BTreeMap::new() }
    }
}

/// Its paths have no link on their way.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Tree {
    pub(super) files: BTreeMap<PathBuf, Entry>,
    pub(super) new_folders: BTreeSet<PathBuf>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Entry {
    pub(super) before: Before,
    /// The digest of what the last edit left, if that is a file.
    pub(super) after: Option<String>,
    /// Whether another file has taken its place, with attributes of its own.
    pub(super) is_replaced: bool,
    /// Whether something else changed it between two edits.
    pub(super) is_interleaved: bool,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Before {
    Absent,
    File {
        digest: String,
        attributes: Option<FileAttributes>,
    },
    /// A link, or a file that was deleted unread.
    Unkept,
}

/// The turns of one thread. Every method blocks.
#[derive(Clone)]
pub(super) struct Store(PathBuf);

impl Store {
    pub(super) fn new(folder: &Path, thread_id: &str) -> Self {
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
        let is_name = (1..=128).contains(&thread_id.len()) && thread_id.bytes().all(is_plain);
        Self(folder.join(if is_name { thread_id.to_owned() } else { digest(thread_id.as_bytes()) }))
    }

    /// The oldest first.
    fn numbers(&self) -> io::Result<Vec<u64>> {
        let entries = match fs::read_dir(&self.0) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries.map_err(at(&self.0))?,
        };
        let numbers: BTreeSet<_> =
            entries.flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
        Ok(numbers.into_iter().collect())
    }

    fn turn(&self, number: u64) -> TurnFolder {
        TurnFolder(self.0.join(number.to_string()))
    }

    /// The last turn, and how many are before it. A folder with no index is what a crash left, and holds no edit.
    pub(super) fn last(&self) -> io::Result<Option<(TurnFolder, Index, usize)>> {
        for (earlier, number) in self.numbers()?.into_iter().enumerate().rev() {
            let folder = self.turn(number);
            if let Some(index) = folder.index()? {
                return Ok(Some((folder, index, earlier)));
            }
        }
        Ok(None)
    }

    pub(super) fn begin(&self) -> io::Result<TurnFolder> {
        let folder = self.turn(self.numbers()?.last().map_or(1, |last| last.saturating_add(1)));
        create_private_folder(&folder.0).map_err(at(&folder.0))?;
        Ok(folder)
    }

    pub(super) fn drop_oldest(&self) -> io::Result<()> {
        self.numbers()?.into_iter().rev().skip(MAX_TURNS).try_for_each(|number| self.turn(number).remove())
    }

    pub(super) fn clear(&self) -> io::Result<()> {
        remove_all(&self.0)
    }
}

#[derive(Clone)]
pub(super) struct TurnFolder(PathBuf);

impl TurnFolder {
    fn index(&self) -> io::Result<Option<Index>> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u64,
        }
        let path = self.0.join(INDEX);
        let bytes = match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            bytes => bytes.map_err(at(&path))?,
        };
        let parsed = || match serde_json::from_slice(&bytes)? {
            Versioned { version: VERSION } => Ok(Some(serde_json::from_slice(&bytes)?)),
            Versioned { version } => Err(io::Error::other(format!(
                "it has version {version}, and this program reads version {VERSION}; use a newer one"
            ))),
        };
        parsed().map_err(at(&path))
    }

    pub(super) fn set_index(&self, index: &Index) -> io::Result<()> {
        self.write(INDEX, &serde_json::to_vec(index)?)
    }

    pub(super) fn content(&self, name: &str) -> io::Result<Vec<u8>> {
        let path = self.0.join(name);
        let content = fs::read(&path).map_err(at(&path))?;
        if digest(&content) == name { Ok(content) } else { Err(at(&path)(io::Error::other("it is damaged"))) }
    }

    /// The file is whole or as it was.
    pub(super) fn write(&self, name: &str, bytes: &[u8]) -> io::Result<()> {
        let staged = self.0.join("staged");
        let mut file = private_file().create(true).truncate(true).open(&staged).map_err(at(&staged))?;
        let written = file.write_all(bytes).and_then(|()| file.sync_data());
        written.and_then(|()| fs::rename(&staged, self.0.join(name))).map_err(at(&staged))
    }

    pub(super) fn remove_file(&self, name: &str) -> io::Result<()> {
        fs::remove_file(self.0.join(name)).map_err(at(&self.0))
    }

    pub(super) fn remove(&self) -> io::Result<()> {
        // The index first, so that none outlives its contents.
        _ = self.remove_file(INDEX);
        remove_all(&self.0)
    }
}

fn remove_all(folder: &Path) -> io::Result<()> {
    match fs::remove_dir_all(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        removed => removed.map_err(at(folder)),
    }
}

fn at(path: &Path) -> impl Fn(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}
