//! The state that a test shares with a server, as files, since the server may be another process.

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use serde_json::Value;

pub(super) const POLL: Duration = Duration::from_millis(3);

#[derive(Clone, Debug)]
pub(super) struct Folder(pub(super) PathBuf);

impl Folder {
    pub(super) fn description(&self) -> Value {
        serde_json::from_slice(&fs::read(self.0.join("description.json")).unwrap_or_default())
            .unwrap_or_default()
    }

    pub(super) fn describe(&self, description: &Value) -> io::Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(&self.0)?;
        file.write_all(description.to_string().as_bytes())?;
        file.persist(self.0.join("description.json"))?;
        Ok(())
    }

    pub(super) fn record(&self, message: &Value) -> io::Result<()> {
        self.append("received.jsonl", message)
    }

    pub(super) fn record_text(&self, message: &str) -> io::Result<()> {
        self.append("texts.jsonl", &message.into())
    }

    fn append(&self, file: &str, line: &Value) -> io::Result<()> {
        let mut log = fs::File::options().create(true).append(true).open(self.0.join(file))?;
        log.write_all(format!("{line}\n").as_bytes())
    }

    pub(super) fn texts(&self) -> Vec<String> {
        let log = fs::read_to_string(self.0.join("texts.jsonl")).unwrap_or_default();
        log.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }

    pub(super) fn log(&self) -> String {
        fs::read_to_string(self.0.join("received.jsonl")).unwrap_or_default()
    }

    pub(super) fn received(&self, method: &str) -> Vec<Value> {
        let log = self.log();
        let messages = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        messages.filter(|message| message["method"] == method).collect()
    }

    pub(super) fn gate(&self, name: &str) -> PathBuf {
        self.0.join(format!("released-{}", name.replace('/', "-")))
    }
}
