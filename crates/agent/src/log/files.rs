use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Seek, SeekFrom, Write};
#[cfg(windows)]
use std::os::windows::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use memchr::memmem;
use toolyard_base::{create_private_folder, private_file};
use toolyard_extension_api::async_trait;
use toolyard_thread::Record;

use super::filter::ThreadFilter;
use super::store::{LogError, StoredLog, Tail, ThreadLog, ThreadStore};
use crate::sync::unblock;

/// A write of less to the page cache takes less time than a hop to another thread.
const BLOCK_BYTES: usize = 64 << 10;
const SUFFIX: &str = ".jsonl";

/// Keeps each thread in a folder as `ID.jsonl`, which on Unix only its owner can read.
///
/// It holds an advisory lock of the OS, and makes the folder and the file when there is first something to record.
/// A log with a BOM, CRLF, blank lines or no final line end opens as a clean one does. Records have no checksum, so
/// an edit that leaves a valid record goes unnoticed. The agent's commands and file tools cannot reach the folder,
/// unless it is their workspace itself.
#[derive(Clone, Debug)]
pub struct FileStore {
    dir: PathBuf,
}

impl FileStore {
    /// A store in `dir`. The folder is made when a thread first has something to record.
    pub fn new(dir: impl Into<PathBuf>) -> Self {
        Self { dir: dir.into() }
    }

    /// The id of the thread that was written to last, in any folder. Threads that work for others do not count.
    pub fn last(&self) -> Result<Option<String>, LogError> {
        let mut logs = self.logs()?;
        logs.sort_unstable_by(|a, b| (b.written, &b.id).cmp(&(a.written, &a.id)));
        Ok(logs.into_iter().map(|log| log.id).find(|id| !self.path(id).is_ok_and(|path| is_child(&path))))
    }

    fn logs(&self) -> Result<Vec<StoredLog>, LogError> {
        let unlisted = |error| failed("list the threads in", &self.dir, &error);
        let entries = match fs::read_dir(&self.dir) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries.map_err(unlisted)?,
        };
        let mut logs = Vec::new();
        for entry in entries {
            let entry = entry.map_err(unlisted)?;
            let name = entry.file_name();
            if let Some(id) = name.to_str().and_then(|name| name.strip_suffix(SUFFIX))
                && LogError::check_id(id).is_ok()
                && let Ok(file) = fs::metadata(entry.path())
                && file.is_file()
                && file.len() > 0
            {
                logs.push(StoredLog::new(id, file.modified().map_err(unlisted)?));
            }
        }
        Ok(logs)
    }

    /// Does `work` with the path of a log, off the async threads.
    async fn at<T: Send + 'static>(
        &self,
        id: &str,
        work: impl FnOnce(PathBuf) -> Result<T, LogError> + Send + 'static,
    ) -> Result<T, LogError> {
        let path = self.path(id)?;
        unblock(|| work(path)).await.ok_or_else(LogError::shut_down)?
    }

    async fn take(&self, id: &str, mark: Option<&str>) -> Result<(Box<dyn ThreadLog>, Tail), LogError> {
        let mark = mark.map(str::to_owned);
        self.at(id, move |path| {
            let mut log = FileLog::lock(existing(&path, true)?, path)?;
            let tail = tail_of(&log.file, &log.path, mark.as_deref())?;
            log.len = tail.start + tail.bytes.len() as u64;
            Ok((Box::new(log) as _, tail))
        })
        .await
    }

    fn path(&self, id: &str) -> Result<PathBuf, LogError> {
        LogError::check_id(id).map(|()| self.dir.join(format!("{id}{SUFFIX}")))
    }
}

/// On Windows a lock would keep readers out too, so a writer opens the log with this in its place.
#[cfg(windows)]
const NO_OTHER_WRITER: u32 = 0x1 | 0x4; // FILE_SHARE_READ | FILE_SHARE_DELETE
#[cfg(windows)]
const SHARING_VIOLATION: i32 = 32;

/// A log that cannot be read counts as none, so that resuming it names the cause.
fn is_child(path: &Path) -> bool {
    let Ok(file) = File::open(path) else { return false };
    let lines = BufReader::new(file).split(b'\n').map_while(Result::ok);
    let first_record = lines.filter(|line| !line.trim_ascii().is_empty()).nth(1);
    first_record.is_some_and(|line| matches!(serde_json::from_slice(&line), Ok(Record::Child(_))))
}

#[async_trait]
impl ThreadStore for FileStore {
    /// It runs in place, as a small write does.
    async fn create(&self, id: &str) -> Result<Box<dyn ThreadLog>, LogError> {
        let path = self.path(id)?;
        create_private_folder(&self.dir)
            .map_err(|error| failed("make the folder for thread logs", &self.dir, &error))?;
        let mut options = private_file();
        #[cfg(windows)]
        options.share_mode(NO_OTHER_WRITER);
        let file = options.create_new(true).open(&path).map_err(|error| match error.kind() {
            ErrorKind::AlreadyExists => LogError::Exists(path.display().to_string()),
            _ => failed("create the thread log", &path, &error),
        })?;
        let mut log = FileLog::lock(file, path)?;
        log.is_new = true;
        Ok(Box::new(log))
    }

    fn folder(&self) -> Option<&Path> {
        Some(&self.dir)
    }

    async fn open(&self, id: &str) -> Result<(Box<dyn ThreadLog>, Vec<u8>), LogError> {
        self.take(id, None).await.map(|(log, tail)| (log, tail.bytes))
    }

    async fn open_from(&self, id: &str, mark: &str) -> Result<(Box<dyn ThreadLog>, Tail), LogError> {
        self.take(id, Some(mark)).await
    }

    async fn read(&self, id: &str, mark: Option<&str>) -> Result<Tail, LogError> {
        let mark = mark.map(str::to_owned);
        self.at(id, move |path| tail_of(&existing(&path, false)?, &path, mark.as_deref())).await
    }

    async fn read_after(&self, id: &str, start: u64) -> Result<Vec<u8>, LogError> {
        self.at(id, move |path| {
            let (mut file, mut bytes) = (existing(&path, false)?, Vec::new());
            let read = file.seek(SeekFrom::Start(start)).and_then(|_| file.read_to_end(&mut bytes));
            read.map(|_| bytes).map_err(|error| failed("read the thread log", &path, &error))
        })
        .await
    }

    async fn list(&self, _filter: &ThreadFilter) -> Result<Vec<StoredLog>, LogError> {
        let store = self.clone();
        unblock(move || store.logs()).await.ok_or_else(LogError::shut_down)?
    }

    async fn delete(&self, id: &str) -> Result<(), LogError> {
        self.at(id, |path| {
            let log = FileLog::lock(existing(&path, true)?, path)?;
            fs::remove_file(&log.path).map_err(|error| failed("delete the thread log", &log.path, &error))
        })
        .await
    }

    fn location(&self, id: &str) -> String {
        self.path(id).map_or_else(|_| id.to_owned(), |path| path.display().to_string())
    }
}

fn existing(path: &Path, to_write: bool) -> Result<File, LogError> {
    let unopened = |error: io::Error| match error.kind() {
        ErrorKind::NotFound => LogError::NotFound(path.display().to_string()),
        #[cfg(windows)]
        _ if to_write && error.raw_os_error() == Some(SHARING_VIOLATION) => {
            LogError::InUse(path.display().to_string())
        }
        _ => failed("open the thread log", path, &error),
    };
    // A pipe or a device might never open, or never end.
    if !fs::metadata(path).map_err(unopened)?.is_file() {
        return Err(failed("read the thread log", path, &io::Error::other("it is not a regular file")));
    }
    let mut options = OpenOptions::new();
    #[cfg(windows)]
    if to_write {
        options.share_mode(NO_OTHER_WRITER);
    }
    options.read(true).write(to_write).open(path).map_err(unopened)
}

/// Reads from the last line that starts with `mark`, or else from the start, and leaves `file` at its end.
fn tail_of(mut file: &File, path: &Path, mark: Option<&str>) -> Result<Tail, LogError> {
    let mut read = || {
        let (mut start, mut bytes) = (0, Vec::new());
        if let Some(needle) = mark.map(|mark| format!("\n{mark}")) {
            let mut end = file.metadata()?.len();
            while end > 0 && start == 0 {
                end = end.saturating_sub(BLOCK_BYTES as u64);
                file.seek(SeekFrom::Start(end))?;
                bytes.clear();
                // Into the next block, for a mark that straddles the two.
                file.take((BLOCK_BYTES + needle.len()) as u64).read_to_end(&mut bytes)?;
                start = memmem::rfind(&bytes, needle.as_bytes()).map_or(0, |at| end + at as u64 + 1);
            }
        }
        file.seek(SeekFrom::Start(start))?;
        bytes.clear();
        file.read_to_end(&mut bytes).map(|_| Tail { start, bytes })
    };
    read().map_err(|error| failed("read the thread log", path, &error))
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
        match if cfg!(windows) { Ok(()) } else { file.try_lock() } {
            // Whoever held the lock until just now may have deleted it.
            Ok(()) if !path.exists() => Err(LogError::NotFound(path.display().to_string())),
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

    async fn write(&mut self, records: &str) -> io::Result<()> {
        if self.has_debris {
            self.cut(self.len)?;
        }
        let written = if records.len() < BLOCK_BYTES {
            self.file.write_all(records.as_bytes())
        } else {
            let records = records.to_owned();
            self.off_thread(move |mut file| file.write_all(records.as_bytes())).await
        };
        if let Err(error) = written {
            self.has_debris = self.cut(self.len).is_err();
            return Err(error);
        }
        self.len += records.len() as u64;
        Ok(())
    }

    async fn off_thread(
        &self,
        work: impl FnOnce(&File) -> io::Result<()> + Send + 'static,
    ) -> io::Result<()> {
        let file = Arc::clone(&self.file);
        unblock(move || work(&file))
            .await
            .unwrap_or_else(|| Err(io::Error::other("the async runtime shut down")))
    }
}

#[async_trait]
impl ThreadLog for FileLog {
    async fn append(&mut self, records: &str) -> Result<(), LogError> {
        self.write(records).await.map_err(|error| failed("write the thread log", &self.path, &error))
    }

    async fn sync(&mut self) -> Result<(), LogError> {
        let dir = self.path.parent().filter(|_| self.is_new).map(Path::to_owned);
        let synced = self.off_thread(|file| {
            file.sync_data()?;
            // Not every system can sync a folder.
            _ = dir.map(|dir| File::open(dir)?.sync_all());
            Ok(())
        });
        synced.await.map_err(|error| failed("sync the thread log", &self.path, &error))?;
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
