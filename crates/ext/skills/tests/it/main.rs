//! Skills, tested by what the model receives.
#![allow(clippy::unwrap_used)]

mod format;
mod hidden;
mod tools;

use std::fs;

use tempfile::TempDir;
use toolyard_skills::{SKILLS, Skills};
use toolyard_testkit::Probe;
use toolyard_testkit::serde_json::{self, Value};

const PDF: &str = "---\nname: pdf\ndescription: Fill forms.\n---\nThe steps.\n";

fn folder(files: &[(&str, &str)]) -> TempDir {
    let folder = TempDir::new().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    folder
}

fn probe(skills: Skills) -> Probe {
    Probe::new(Probe::agent().extension(skills).feature(SKILLS, true))
}

/// The model's copy, which parses only if it was not cut.
async fn ask(probe: &Probe, tool: &str, input: Value) -> Value {
    let report = probe.call(tool, input).await;
    serde_json::from_str(&report.text()).map_err(|_| report.text().to_string()).unwrap()
}
