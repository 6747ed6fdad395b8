//! Vectors by text, in memory and in one file for each model.
//!
//! The file is a header line and then records of one size: the text's key, the vector as little-endian
//! `f32`, and a checksum of the two. It is read and written only under its lock.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use sha2::{Digest, Sha256};

/// The version is in the file's name too, so that two releases can share a folder.
const HEADER: &[u8] = b"toolyard embeddings 1\n";
const KEY_BYTES: usize = 16;
const CHECKSUM_BYTES: usize = 8;
/// Beyond this the oldest records go, so that tools whose text keeps changing cannot fill a disk.
const MAX_RECORDS: usize = 50_000;

pub(super) type Vector = Arc<[f32]>;
type Key = [u8; KEY_BYTES];

pub(super) struct Store {
    path: Option<PathBuf>,
    record_bytes: usize,
    vectors: HashMap<Key, Vector>,
    unsaved: Vec<u8>,
}

impl Store {
    pub(super) fn new(folder: Option<&Path>, model: &str, dimensions: usize) -> Self {
        Self {
            path: folder.map(|folder| folder.join(format!("embeddings-v1-{model}.bin"))),
            record_bytes: KEY_BYTES + 4 * dimensions + CHECKSUM_BYTES,
            vectors: HashMap::new(),
            unsaved: Vec::new(),
        }
    }

    pub(super) fn get(&self, text: &str) -> Option<Vector> {
        self.vectors.get(&digest(text.as_bytes())).cloned()
    }

    pub(super) fn insert(&mut self, text: &str, vector: Vector) {
        let key = digest(text.as_bytes());
        let start = self.unsaved.len();
        self.unsaved.extend(key);
        self.unsaved.extend(vector.iter().flat_map(|value| value.to_le_bytes()));
        self.unsaved.extend(digest::<CHECKSUM_BYTES>(&self.unsaved[start..]));
        self.vectors.insert(key, vector);
    }

    /// Takes in the file's sound records, and rewrites it if it holds anything else.
    pub(super) fn load(&mut self) -> Result<(), String> {
        if self.vectors.len() > MAX_RECORDS {
            self.vectors.clear();
        }
        self.with_file(|store, mut file| {
            let mut bytes = Vec::new();
            file.read_to_end(&mut bytes)?;
            let records = bytes.strip_prefix(HEADER).unwrap_or_default().chunks_exact(store.record_bytes);
            let mut sound = HashMap::new();
            for (position, record) in records.enumerate().rev() {
                let (content, checksum) = record.split_at(record.len() - CHECKSUM_BYTES);
                if let Some((key, values)) = content.split_first_chunk::<KEY_BYTES>()
                    && sound.len() < MAX_RECORDS
                    && digest::<CHECKSUM_BYTES>(content) == checksum
                {
                    sound.insert(key, (position, record));
                    let values = values.as_chunks().0.iter().map(|bytes| f32::from_le_bytes(*bytes));
                    store.vectors.entry(*key).or_insert_with(|| values.collect());
                }
            }
            if !bytes.starts_with(HEADER) || bytes.len() != HEADER.len() + sound.len() * store.record_bytes {
                let mut kept: Vec<_> = sound.into_values().collect();
                kept.sort_unstable();
                let parts: Vec<_> =
                    [HEADER].into_iter().chain(kept.iter().map(|(_, record)| *record)).collect();
                file.set_len(0)?;
                file.rewind()?;
                file.write_all(&parts.concat())?;
            }
            Ok(())
        })
    }

    pub(super) fn save(&mut self) -> Result<(), String> {
        let records = std::mem::take(&mut self.unsaved);
        if records.is_empty() {
            return Ok(());
        }
        self.with_file(|store, mut file| {
            // Writing over a torn last record keeps the rest aligned.
            let (header, record) = (HEADER.len() as u64, store.record_bytes as u64);
            let whole = file.metadata()?.len().saturating_sub(header) / record;
            file.write_all(HEADER)?;
            file.seek(SeekFrom::Start(header + whole * record))?;
            file.write_all(&records)
        })
    }

    /// After one failure the store lives in memory alone.
    fn with_file(&mut self, work: impl FnOnce(&mut Self, File) -> io::Result<()>) -> Result<(), String> {
        let Some(path) = self.path.take() else { return Ok(()) };
        let result = open(&path).and_then(|file| {
            file.lock()?;
            work(self, file)
        });
        result.map_err(|error| {
            format!(
                "cannot keep embeddings in {} ({error}), so each start computes them anew",
                path.display()
            )
        })?;
        self.path = Some(path);
        Ok(())
    }
}

/// Opens a file to read and write, making it and its folder if need be.
pub(super) fn open(path: &Path) -> io::Result<File> {
    path.parent().map(fs::create_dir_all).transpose()?;
    File::options().read(true).write(true).create(true).truncate(false).open(path)
}

fn digest<const N: usize>(bytes: &[u8]) -> [u8; N] {
    let digest = Sha256::digest(bytes);
    std::array::from_fn(|position| digest[position])
}
