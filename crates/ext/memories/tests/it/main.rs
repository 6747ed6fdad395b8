//! Memories, tested by what the model receives.
#![allow(clippy::unwrap_used)]

mod folder;
mod notes;
mod reading;

use std::fs;

use tempfile::TempDir;
use toolyard_memories::{MEMORIES, Memories};
use toolyard_testkit::Probe;
use toolyard_testkit::serde_json::{self, Value};

const ADD: &str = "memories.add_ad_hoc_note";
const NAME: &str = "2026-03-14T09-30-00-tabs.md";

fn folder(files: &[(&str, &str)]) -> TempDir {
    let folder = TempDir::new().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    folder
}

fn probe(memories: Memories) -> Probe {
    Probe::new(Probe::agent().extension(memories).feature(MEMORIES, true))
}

/// The model's copy, which parses only if it was not cut.
async fn ask(probe: &Probe, tool: &str, input: Value) -> Value {
    let report = probe.call(tool, input).await;
    serde_json::from_str(&report.text()).map_err(|_| report.text().to_string()).unwrap()
}

async fn refused(probe: &Probe, tool: &str, input: Value, cause: &str) {
    let report = probe.call(tool, input).await;
    assert_eq!(report.outcome, toolyard_testkit::CallOutcome::Failed, "{}", report.text());
    assert!(report.text().contains(cause), "{}", report.text());
}
