//! One tenant's evidence on disk. A writer holds a lock and replaces the file whole, so a reader needs none.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use serde::{Deserialize, Serialize};
use toolyard_base::{create_private_folder, escape_file_name, private_file};
use toolyard_extension_api::{ToolName, serde_json};

use super::evidence::{Bag, Evidence, Word, hash, today};

const VERSION: u64 = 1;
/// Twice what the bounds on evidence can fill.
const MAX_BYTES: u64 = 8 << 20;
const MAX_NAME_BYTES: usize = 128;
const MAX_WEIGHT: f32 = 1e12;
const LOCK_WAIT: Duration = Duration::from_secs(5);

#[derive(Deserialize)]
struct Header {
    version: u64,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    version: u64,
    tenant: Option<String>,
    tools: Vec<StoredTool>,
}

#[derive(Serialize, Deserialize)]
struct StoredTool {
    tool: ToolName,
    day: u32,
    total: f32,
    words: Vec<(Word, f32)>,
}

/// Changes when the file does. `None` if there is no file.
pub(super) type Stamp = Option<(Option<SystemTime>, u64)>;

pub(crate) struct EvidenceFile {
    path: PathBuf,
    tenant: Option<String>,
}

fn file_name(tenant: &str) -> String {
    let name = escape_file_name(tenant);
    match name.get(..MAX_NAME_BYTES) {
        Some(start) => format!("@{start}~{:016x}.json", hash(tenant)),
        None => format!("@{name}.json"),
    }
}

impl EvidenceFile {
    pub(crate) fn new(folder: &Path, tenant: Option<&str>) -> Self {
        let name = tenant.map_or_else(|| "learned.json".to_owned(), file_name);
        Self { path: folder.join(name), tenant: tenant.map(str::to_owned) }
    }

    pub(super) fn stamp(&self) -> Stamp {
        fs::metadata(&self.path).ok().map(|file| (file.modified().ok(), file.len()))
    }

    pub(crate) fn read(&self) -> io::Result<Evidence> {
        self.parse().map_err(|error| {
            let message = format!(
                "cannot use what tool search has learned in {}: {error}. The file is left as it is, and nothing new \
                 is saved; delete it to start anew",
                self.path.display()
            );
            io::Error::new(error.kind(), message)
        })
    }

    fn parse(&self) -> io::Result<Evidence> {
        let invalid = |cause: String| io::Error::new(io::ErrorKind::InvalidData, cause);
        let damaged = |error: serde_json::Error| invalid(format!("it is damaged ({error})"));
        match fs::metadata(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Evidence::default()),
            Ok(file) if !file.is_file() || file.len() > MAX_BYTES => {
                return Err(invalid(format!("it is not a file of at most {MAX_BYTES} bytes")));
            }
            other => other?,
        };
        let bytes = fs::read(&self.path)?;
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
        if bytes.trim_ascii().is_empty() {
            return Ok(Evidence::default());
        }
        let Header { version } = serde_json::from_slice(bytes).map_err(damaged)?;
        if version != VERSION {
            return Err(invalid(format!(
                "it has version {version}, and this release reads version {VERSION}"
            )));
        }
        let stored: Stored = serde_json::from_slice(bytes).map_err(damaged)?;
        if stored.tenant != self.tenant {
            return Err(invalid("it is another tenant's".into()));
        }
        let is_sound = |tool: &StoredTool| {
            let mut weights = tool.words.iter().map(|(_, weight)| *weight).chain([tool.total]);
            weights.all(|weight| (0.0..MAX_WEIGHT).contains(&weight))
        };
        if !stored.tools.iter().all(is_sound) {
            return Err(invalid("it is damaged (a weight is out of range)".into()));
        }
        let bag = |StoredTool { tool, day, total, words }| (tool, Bag { day, total, words });
        Ok(Evidence::of_bags(stored.tools.into_iter().map(bag), today()))
    }

    /// Waits until no other process is writing.
    pub(super) fn lock(&self) -> io::Result<Writer<'_>> {
        self.path.parent().map(create_private_folder).transpose()?;
        let lock = private_file().create(true).open(self.path.with_extension("lock"))?;
        // A writer that has been stopped must not keep this process from ending.
        let start = Instant::now();
        loop {
            match lock.try_lock() {
                Ok(()) => {
                    return Ok(Writer { file: self, draft: self.path.with_extension("new"), _lock: lock });
                }
                Err(TryLockError::WouldBlock) if start.elapsed() < LOCK_WAIT => {
                    std::thread::sleep(Duration::from_millis(5));
                }
                Err(TryLockError::WouldBlock) => {
                    return Err(io::Error::other("another process keeps it locked"));
                }
                Err(TryLockError::Error(error)) => return Err(error),
            }
        }
    }

    pub(super) fn unsaved(&self, error: &io::Error) -> String {
        format!("cannot save what tool search has learned in {}: {error}", self.path.display())
    }
}

pub(super) struct Writer<'a> {
    file: &'a EvidenceFile,
    draft: PathBuf,
    _lock: File,
}

impl Writer<'_> {
    /// The slow half of a write, which changes nothing yet.
    pub(super) fn draft(&self, evidence: &Evidence) -> io::Result<()> {
        let tool = |(tool, bag): (&ToolName, &Bag)| StoredTool {
            tool: tool.clone(),
            day: bag.day,
            total: bag.total,
            words: bag.words.clone(),
        };
        let tools = evidence.bags().map(tool).collect();
        let stored = Stored { version: VERSION, tenant: self.file.tenant.clone(), tools };
        // One that a crash has left.
        let _ = fs::remove_file(&self.draft);
        let mut file = private_file().create_new(true).open(&self.draft)?;
        file.write_all(&serde_json::to_vec(&stored)?)?;
        file.sync_all()
    }

    pub(super) fn commit(self) -> io::Result<Stamp> {
        fs::rename(&self.draft, &self.file.path)?;
        Ok(self.file.stamp())
    }
}
