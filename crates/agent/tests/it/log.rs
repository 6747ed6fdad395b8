//! The thread log, by what a resumed thread holds and sends.

mod damage;
mod resume;
mod stores;

use std::fs;
use std::path::PathBuf;

use tempfile::TempDir;
use toolyard_agent::{FileStore, LogError};
use toolyard_testkit::*;

use crate::support::*;

const FORMAT_1: &str = include_str!("../fixtures/format-1.jsonl");

/// A folder of logs, in which the tests' thread is `t`.
struct Disk(TempDir);

impl Disk {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn holding(log: impl AsRef<[u8]>) -> Self {
        let disk = Self::new();
        fs::create_dir(disk.dir()).unwrap();
        fs::write(disk.path(), log).unwrap();
        disk
    }

    fn dir(&self) -> PathBuf {
        self.0.path().join("threads")
    }

    fn path(&self) -> PathBuf {
        self.dir().join("t.jsonl")
    }

    fn bytes(&self) -> Vec<u8> {
        fs::read(self.path()).unwrap()
    }

    fn agent(&self, model: &ScriptedModel) -> Agent {
        agent(model).thread_store(FileStore::new(self.dir())).build().unwrap()
    }

    fn start(&self, replies: impl IntoIterator<Item = Reply>) -> Thread {
        self.agent(&model(replies)).thread_options().id("t").start()
    }

    async fn resume(&self) -> Result<Thread, LogError> {
        self.agent(&model([done().repeated()])).resume("t").await
    }
}

fn model(replies: impl IntoIterator<Item = Reply>) -> ScriptedModel {
    ScriptedModel::new(replies).edit_info(|info| info.auto_compact_token_limit = Some(100_000))
}

fn state(thread: &Thread) -> std::sync::Arc<dyn SavedState> {
    thread.context().capabilities().get::<dyn SavedState>().unwrap()
}

/// Each output's call id and content.
fn outputs(history: &History) -> Vec<String> {
    let outputs = history.items().filter(|item| item.output_kind().is_some());
    outputs.map(|item| format!("{} {}", item.call_id().unwrap(), json!(item)["output"])).collect()
}

/// The history that a log holds, and the lines that were passed over.
fn parse_thread_log(log: &[u8]) -> Result<(History, Vec<usize>), toolyard_thread::Damage> {
    let replayed = toolyard_thread::replay(log)?;
    Ok((replayed.state.history(), replayed.warnings.into_iter().map(|(line, _)| line).collect()))
}
