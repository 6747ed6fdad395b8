//! `apply_patch` on real files, tested by what the model receives and what is on disk.
#![allow(clippy::unwrap_used, clippy::panic)]

mod diff;
mod editing;
mod encodings;
mod indentation;
mod look_alikes;
mod operations;
mod previews;
mod property;
mod secrets;
mod tool;
mod undo;

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use tempfile::TempDir;
use toolyard_agent::{AgentBuilder, CallReport};
use toolyard_extension_api::CallOutcome;
use toolyard_patch::Patch;
use toolyard_sandbox::LocalEnvironment;
use toolyard_testkit::Probe;

fn wrap(body: &str) -> String {
    format!("*** Begin Patch\n{body}\n*** End Patch\n")
}

/// A temporary folder of files.
struct Project(TempDir);

impl Project {
    fn new(files: &[(&str, &str)]) -> Self {
        let project = Self(TempDir::new().unwrap());
        files.iter().for_each(|(name, content)| project.write(name, content));
        project
    }

    fn path(&self) -> &Path {
        self.0.path()
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.path().join(name), content).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path().join(name)).unwrap()
    }

    fn files(&self) -> BTreeMap<String, Vec<u8>> {
        let (mut files, mut paths) = (BTreeMap::new(), vec![self.path().to_owned()]);
        while let Some(path) = paths.pop() {
            if path.is_dir() {
                paths.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
            } else {
                let name = path.strip_prefix(self.path()).unwrap().display().to_string();
                files.insert(name, fs::read(path).unwrap());
            }
        }
        files
    }

    fn environment(&self) -> LocalEnvironment {
        LocalEnvironment::new(self.path()).unwrap()
    }

    fn equip(&self, agent: AgentBuilder) -> AgentBuilder {
        agent.extension(self.environment()).extension(Patch::new())
    }

    fn probe(&self) -> Probe {
        Probe::new(self.equip(Probe::agent()))
    }

    async fn apply(&self, body: &str) -> String {
        let report = send(&self.probe(), &wrap(body)).await;
        assert_eq!(report.outcome, CallOutcome::Completed, "{}", report.text());
        report.text().split_once("files:\n").unwrap().1.to_owned()
    }

    /// Why a patch fails, with the folder's path left out. No file may change.
    async fn refusal(&self, patch: &str) -> String {
        let before = self.files();
        let report = send(&self.probe(), patch).await;
        assert_eq!(report.outcome, CallOutcome::Failed, "{}", report.text());
        assert_eq!(self.files(), before);
        report.text().replace(self.path().canonicalize().unwrap().to_str().unwrap(), "")
    }
}

async fn send(probe: &Probe, patch: &str) -> CallReport {
    probe.call("apply_patch", patch.into()).await
}

/// Each case is a file, hunks, and the file afterwards.
async fn check(cases: &[(&str, &str, &str)]) {
    for (before, hunks, after) in cases {
        let project = Project::new(&[("f", before)]);
        project.apply(&format!("*** Update File: f\n{hunks}")).await;
        assert_eq!(project.read("f"), *after, "{hunks}");
    }
}

/// Why these hunks do not apply to this file.
async fn refusal(file: impl AsRef<[u8]>, hunks: &str) -> String {
    let project = Project::new(&[]);
    project.write("f", file);
    project.refusal(&wrap(&format!("*** Update File: f\n{hunks}"))).await
}
