//! CSV jobs on real files, with scripted workers.

#![allow(clippy::panic, reason = "the helpers of tests may panic too")]

mod files;
mod running;

use std::collections::HashMap;
use std::fs;

use tempfile::TempDir;
use toolyard_agent::{Agent, AgentBuilder};
use toolyard_agents::{Agents, ENABLE_FANOUT};
use toolyard_extension_api::serde_json::{self, Value};
use toolyard_extension_api::{CallOutcome, json};
use toolyard_sandbox::LocalEnvironment;
use toolyard_testkit::{Probe, Reply, Request, ScriptedModel};

const SPAWN: &str = "spawn_agents_on_csv";
const REPORT: &str = "report_agent_job_result";

/// An agent that is given this never answers.
const IDLE_TASK: &str = "Idle";

/// What a worker has been told.
struct Task {
    job_id: String,
    item_id: String,
    row: usize,
    instruction: String,
    outputs: Vec<String>,
}

impl Task {
    fn of(request: &Request) -> Self {
        let text = request.user_text();
        let between = |from, to| text.split_once(from).unwrap().1.split_once(to).unwrap().0.to_owned();
        Self {
            job_id: between("job_id: ", "\n"),
            item_id: between("item_id: ", "\n"),
            row: between("item_id: row-", "\n").parse().unwrap(),
            instruction: between("Task:\n", "\n\nWhen you are done"),
            outputs: request.outputs(),
        }
    }

    fn report(&self, result: Value) -> Reply {
        Reply::call(REPORT, json!({"job_id": self.job_id, "item_id": self.item_id, "result": result}))
    }

    /// Reports its instruction, and ends.
    fn echo(&self) -> Reply {
        if self.outputs.is_empty() {
            self.report(json!({"did": self.instruction}))
        } else {
            Reply::text("Done.")
        }
    }
}

/// A folder with `in.csv` in it.
struct Project {
    folder: TempDir,
    model: ScriptedModel,
}

impl Project {
    fn new(csv: impl AsRef<[u8]>, worker: impl Fn(&Task) -> Reply + Send + Sync + 'static) -> Self {
        let folder = TempDir::new().unwrap();
        fs::write(folder.path().join("in.csv"), csv).unwrap();
        let reply = Reply::from_fn(move |request| {
            if request.user_text() == IDLE_TASK { Reply::hang() } else { worker(&Task::of(request)) }
        });
        Self { folder, model: ScriptedModel::new([reply.repeated()]) }
    }

    fn environment(&self) -> LocalEnvironment {
        LocalEnvironment::new(self.folder.path()).unwrap()
    }

    fn agent(&self, agents: Agents, environment: LocalEnvironment) -> AgentBuilder {
        crate::recorder::record();
        Agent::builder(self.model.clone())
            .extension(environment)
            .extension(agents)
            .feature(ENABLE_FANOUT, true)
    }

    fn probe(&self) -> Probe {
        Probe::new(self.agent(Agents::new(), self.environment()))
    }

    async fn run(&self, more: Value) -> Value {
        let report = self.probe().call(SPAWN, arguments(more)).await;
        serde_json::from_str(&report.text()).unwrap_or_else(|_| panic!("{}", report.text()))
    }

    /// Why a job does not start. No worker may have run, and no file may have appeared.
    async fn refusal(&self, probe: Probe, more: Value) -> String {
        let count = || self.folder.path().read_dir().unwrap().count();
        let before = count();
        let report = probe.call(SPAWN, arguments(more)).await;
        assert_eq!(report.outcome, CallOutcome::Failed, "{}", report.text());
        assert_eq!((self.model.requests().len(), count()), (0, before));
        report.text().to_string()
    }
}

fn arguments(more: Value) -> Value {
    let mut arguments = json!({"csv_path": "in.csv", "instruction": "Do {name}"});
    arguments.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    arguments
}

fn numbered(rows: usize) -> String {
    (1..=rows).fold("name\n".to_owned(), |csv, row| format!("{csv}n{row}\n"))
}

/// One column of a job's output file.
fn column(summary: &Value, name: &str) -> Vec<String> {
    let mut reader = csv::Reader::from_path(summary["output_csv_path"].as_str().unwrap()).unwrap();
    reader.deserialize::<HashMap<String, String>>().map(|row| row.unwrap().remove(name).unwrap()).collect()
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "`{part}` is not in: {text}");
}
