//! The file tools on real files, tested by what the model receives and what is on disk.
#![allow(clippy::unwrap_used, clippy::panic)]

mod editing;
mod guards;
mod knowing;
mod reading;
mod searching;

use std::fs;
use std::path::PathBuf;

use tempfile::TempDir;
use toolyard_agent::{Agent, AgentBuilder};
use toolyard_extension_api::serde_json::Value;
use toolyard_extension_api::{CallOutcome, json};
use toolyard_files::Files;
use toolyard_patch::Patch;
use toolyard_sandbox::LocalEnvironment;
use toolyard_testkit::{Probe, Reply, ScriptedModel};

const KEY: &str = "sk-0123456789abcdef";

fn model(replies: impl IntoIterator<Item = Reply>) -> ScriptedModel {
    ScriptedModel::new(replies).edit_info(|info| info.file_tools = Some(true))
}

struct Project(TempDir);

impl Project {
    fn new(files: &[(&str, &str)]) -> Self {
        let project = Self(TempDir::new().unwrap());
        files.iter().for_each(|(name, content)| project.write(name, content));
        project
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().canonicalize().unwrap().join(name)
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Its sandbox hides `vault`.
    fn agent(&self, model: ScriptedModel) -> AgentBuilder {
        let agent = Agent::builder(model).extension(LocalEnvironment::new(&self.0).unwrap().hide("vault"));
        agent.extension(Patch::new()).extension(Files::new()).secrets([KEY])
    }

    fn probe(&self) -> Probe {
        Probe::new(self.agent(model([])))
    }
}

async fn ok(probe: &Probe, tool: &str, input: Value) -> String {
    let report = probe.call(tool, input).await;
    assert_eq!(report.outcome, CallOutcome::Completed, "{}", report.text());
    report.text()
}

async fn refused(probe: &Probe, tool: &str, input: Value, parts: &[&str]) {
    let report = probe.call(tool, input).await;
    let text = report.text();
    assert_ne!(report.outcome, CallOutcome::Completed, "{text}");
    assert!(parts.iter().all(|part| text.contains(part)) && !text.contains(KEY), "{parts:?} in {text}");
}

fn at(path: &str) -> Value {
    json!({"path": path})
}

fn edit(path: &str, old: &str, new: &str) -> Value {
    json!({"path": path, "old_string": old, "new_string": new})
}

fn write(path: &str, content: &str) -> Value {
    json!({"path": path, "content": content})
}
