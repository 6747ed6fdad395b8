//! A file store whose power can be cut: its writes then fail, and any of the bytes that were not synced are lost.

use std::collections::HashMap;
use std::fs::{self, OpenOptions};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use fastrand::Rng;
use toolyard::threads::Tail;
use toolyard::{FileStore, LogError, ThreadLog, ThreadStore, async_trait};
use toolyard_base::lock;

use super::sabotage::Saboteur;

#[derive(Clone)]
pub(super) struct Disk {
    files: FileStore,
    saboteur: Saboteur,
    /// By thread id.
    fuses: Arc<Mutex<HashMap<String, Fuse>>>,
}

struct Fuse {
    /// How many more appends and syncs succeed. `None` once one has failed.
    left: Option<u32>,
    synced: u64,
}

impl Disk {
    pub(super) fn new(folder: &Path, saboteur: Saboteur) -> Self {
        Self { files: FileStore::new(folder), saboteur, fuses: Arc::default() }
    }

    pub(super) fn log_of(&self, thread: &str) -> PathBuf {
        self.files.location(thread).into()
    }

    /// For a thread between turns, whose log is synced.
    pub(super) fn fail_after(&self, thread: &str, writes: u32) {
        let synced = self.len(thread);
        // A log whose first write fails is removed, and leaves nothing to resume.
        let fuse = Fuse { left: Some(writes.max(u32::from(synced == 0))), synced };
        lock(&self.fuses).insert(thread.into(), fuse);
    }

    pub(super) fn has_failed(&self, thread: &str) -> bool {
        lock(&self.fuses).get(thread).is_some_and(|fuse| fuse.left.is_none())
    }

    /// Makes it sound again, for a thread that writes nothing now. A log that has failed is cut short.
    pub(super) fn restore(&self, thread: &str, rng: &mut Rng) -> io::Result<()> {
        let Some(Fuse { left: None, synced }) = lock(&self.fuses).remove(thread) else { return Ok(()) };
        let len = rng.u64(synced..=self.len(thread));
        OpenOptions::new().write(true).open(self.log_of(thread))?.set_len(len)
    }

    fn len(&self, thread: &str) -> u64 {
        fs::metadata(self.log_of(thread)).map_or(0, |file| file.len())
    }

    fn fused(&self, thread: &str, log: Box<dyn ThreadLog>) -> Box<dyn ThreadLog> {
        Box::new(Fused { log, disk: self.clone(), thread: thread.into() })
    }
}

#[async_trait]
impl ThreadStore for Disk {
    async fn create(&self, id: &str) -> Result<Box<dyn ThreadLog>, LogError> {
        self.files.create(id).await.map(|log| self.fused(id, log))
    }

    async fn open(&self, id: &str) -> Result<(Box<dyn ThreadLog>, Vec<u8>), LogError> {
        self.files.open(id).await.map(|(log, bytes)| (self.fused(id, log), bytes))
    }

    async fn open_from(&self, id: &str, mark: &str) -> Result<(Box<dyn ThreadLog>, Tail), LogError> {
        self.files.open_from(id, mark).await.map(|(log, tail)| (self.fused(id, log), tail))
    }

    async fn read(&self, id: &str, mark: Option<&str>) -> Result<Tail, LogError> {
        self.files.read(id, mark).await
    }

    fn location(&self, id: &str) -> String {
        self.files.location(id)
    }
}

struct Fused {
    log: Box<dyn ThreadLog>,
    disk: Disk,
    thread: String,
}

impl Fused {
    fn draw_power(&self) -> Result<(), LogError> {
        let mut fuses = lock(&self.disk.fuses);
        let Some(fuse) = fuses.get_mut(&self.thread) else { return Ok(()) };
        fuse.left = fuse.left.and_then(|left| left.checked_sub(1));
        fuse.left.map(drop).ok_or_else(|| LogError::Storage("the power is cut".into()))
    }

    fn note_synced(&self, synced: impl FnOnce(u64) -> u64) {
        if let Some(fuse) = lock(&self.disk.fuses).get_mut(&self.thread) {
            fuse.synced = synced(fuse.synced);
        }
    }
}

#[async_trait]
impl ThreadLog for Fused {
    async fn append(&mut self, records: &str) -> Result<(), LogError> {
        self.draw_power()?;
        self.log.append(&self.disk.saboteur.written(records)).await
    }

    async fn sync(&mut self) -> Result<(), LogError> {
        self.draw_power()?;
        // Only a simulated cut loses bytes here, so a real sync would cost time and show nothing.
        tokio::task::yield_now().await;
        self.note_synced(|_| self.disk.len(&self.thread));
        Ok(())
    }

    async fn truncate(&mut self, len: u64) -> Result<(), LogError> {
        self.log.truncate(len).await?;
        self.note_synced(|synced| synced.min(len));
        Ok(())
    }
}
