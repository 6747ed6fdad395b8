use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use toolyard_extension_api::async_trait;

use super::{LogError, Record, ThreadLog, ThreadStore};

const SUFFIX: &str = ".jsonl";

/// Keeps each thread in a folder as `ID.jsonl`, which on Unix only its owner can read.
#[derive(Clone, Debug)]
pub struct FileStore {
    dir: PathBuf,
}

impl FileStore {
    /// A store in `dir`. The folder is made when a thread first has something to record.
    pub fn new(dir: impl Into<PathBuf>) -> Self {
        Self { dir: dir.into() }
    }

    /// The id of the thread that was written to last, if there is any. Threads that work for others do not count.
    pub fn last(&self) -> Result<Option<String>, LogError> {
        let unlisted = |error| failed("list the threads in", &self.dir, &error);
        let entries = match fs::read_dir(&self.dir) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            entries => entries.map_err(unlisted)?,
        };
        let mut logs = Vec::new();
        for entry in entries {
            let entry = entry.map_err(unlisted)?;
            let name = entry.file_name();
            if let Some(id) = name.to_str().and_then(|name| name.strip_suffix(SUFFIX))
                && is_id(id)
                && let Ok(file) = fs::metadata(entry.path())
                && file.is_file()
                && file.len() > 0
            {
                logs.push((file.modified().map_err(unlisted)?, id.to_owned(), entry.path()));
            }
        }
        logs.sort_unstable();
        Ok(logs.into_iter().rev().find(|(_, _, path)| !is_child(path)).map(|(_, id, _)| id))
    }

    fn path(&self, id: &str) -> Result<PathBuf, LogError> {
        is_id(id)
            .then(|| self.dir.join(format!("{id}{SUFFIX}")))
            .ok_or_else(|| LogError::InvalidId(id.into()))
    }
}

/// A log that cannot be read counts as none, so that resuming it names the cause.
fn is_child(path: &Path) -> bool {
    let Ok(file) = File::open(path) else { return false };
    let lines = BufReader::new(file).split(b'\n').map_while(Result::ok);
    let first_record = lines.filter(|line| !line.trim_ascii().is_empty()).nth(1);
    first_record.is_some_and(|line| matches!(serde_json::from_slice(&line), Ok(Record::Child(_))))
}

fn is_id(id: &str) -> bool {
    (1..=128).contains(&id.len())
        && !id.starts_with('.')
        && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
}

#[async_trait]
impl ThreadStore for FileStore {
    async fn create(&self, id: &str) -> Result<Box<dyn ThreadLog>, LogError> {
        let path = self.path(id)?;
        let (mut dir, mut options) = (DirBuilder::new(), OpenOptions::new());
        #[cfg(unix)]
        {
            use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
            dir.mode(0o700);
            options.mode(0o600);
        }
        dir.recursive(true)
            .create(&self.dir)
            .map_err(|error| failed("make the folder for thread logs", &self.dir, &error))?;
        let file = options.write(true).create_new(true).open(&path).map_err(|error| match error.kind() {
            ErrorKind::AlreadyExists => LogError::Exists(self.location(id)),
            _ => failed("create the thread log", &path, &error),
        })?;
        let mut log = FileLog::lock(file, path)?;
        log.is_new = true;
        Ok(Box::new(log))
    }

    async fn open(&self, id: &str) -> Result<(Box<dyn ThreadLog>, Vec<u8>), LogError> {
        let path = self.path(id)?;
        let file =
            OpenOptions::new().read(true).write(true).open(&path).map_err(|error| match error.kind() {
                ErrorKind::NotFound => LogError::NotFound(self.location(id)),
                _ => failed("open the thread log", &path, &error),
            })?;
        let mut log = FileLog::lock(file, path)?;
        let read = log.off_thread("read the thread log", |mut file| {
            // A pipe or a device might never end.
            if !file.metadata()?.is_file() {
                return Err(io::Error::other("it is not a regular file"));
            }
            let mut bytes = Vec::new();
            file.read_to_end(&mut bytes).map(|_| bytes)
        });
        let bytes = read.await?;
        log.len = bytes.len() as u64;
        Ok((Box::new(log), bytes))
    }

    fn location(&self, id: &str) -> String {
        self.path(id).map_or_else(|_| id.to_owned(), |path| path.display().to_string())
    }
}

struct FileLog {
    file: Arc<File>,
    path: PathBuf,
    /// Where the next record goes.
    len: u64,
    /// Whether part of a failed write may lie past `len`.
    has_debris: bool,
    /// Whether the file was made here, and its name is not yet synced.
    is_new: bool,
}

impl FileLog {
    fn lock(file: File, path: PathBuf) -> Result<Self, LogError> {
        match file.try_lock() {
            Ok(()) => Ok(Self { file: Arc::new(file), path, len: 0, has_debris: false, is_new: false }),
            Err(TryLockError::WouldBlock) => Err(LogError::InUse(path.display().to_string())),
            Err(TryLockError::Error(error)) => Err(failed("lock the thread log", &path, &error)),
        }
    }

    fn cut(&mut self, len: u64) -> io::Result<()> {
        self.file.set_len(len)?;
        self.file.seek(SeekFrom::Start(len))?;
        (self.len, self.has_debris) = (len, false);
        Ok(())
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        if self.has_debris {
            self.cut(self.len)?;
        }
        if let Err(error) = self.file.write_all(bytes) {
            self.has_debris = self.cut(self.len).is_err();
            return Err(error);
        }
        self.len += bytes.len() as u64;
        Ok(())
    }

    async fn off_thread<T: Send + 'static>(
        &self,
        action: &str,
        work: impl FnOnce(&File) -> io::Result<T> + Send + 'static,
    ) -> Result<T, LogError> {
        let file = Arc::clone(&self.file);
        let result = tokio::task::spawn_blocking(move || work(&file)).await;
        result.map_err(io::Error::other).flatten().map_err(|error| failed(action, &self.path, &error))
    }
}

#[async_trait]
impl ThreadLog for FileLog {
    async fn append(&mut self, records: &str) -> Result<(), LogError> {
        // A write to the page cache takes less time than a hop to another thread.
        self.write(records.as_bytes()).map_err(|error| failed("write the thread log", &self.path, &error))
    }

    async fn sync(&mut self) -> Result<(), LogError> {
        let dir = self.path.parent().filter(|_| self.is_new).map(Path::to_owned);
        let synced = self.off_thread("sync the thread log", |file| {
            file.sync_data()?;
            // Not every system can sync a folder.
            _ = dir.map(|dir| File::open(dir)?.sync_all());
            Ok(())
        });
        synced.await?;
        self.is_new = false;
        Ok(())
    }

    async fn truncate(&mut self, len: u64) -> Result<(), LogError> {
        self.cut(len).map_err(|error| failed("cut the torn end off the thread log", &self.path, &error))
    }
}

impl Drop for FileLog {
    fn drop(&mut self) {
        if self.is_new && self.len == 0 {
            _ = fs::remove_file(&self.path);
        }
        // Closing is not enough: a child process shares the lock between its fork and its exec.
        _ = self.file.unlock();
    }
}

fn failed(action: &str, path: &Path, error: &io::Error) -> LogError {
    LogError::Storage(format!("cannot {action} `{}`: {error}", path.display()))
}
