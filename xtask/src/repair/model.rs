//! The model's side. It goes on to each step only if the last one showed what it should.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Result, bail, ensure};
use serde_json::json;
use toolyard_testkit::{Reply, Request};

use super::projects::Project;

const SUCCEEDS: &str = "exited with code 0";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Tools {
    Patches,
    Files,
}

struct Step {
    tool: &'static str,
    call: Reply,
    shows: Vec<&'static str>,
}

#[derive(Default)]
struct Progress {
    steps: VecDeque<Step>,
    /// Of the first step, so far. A long command gives it in pieces.
    output: String,
    fault: Option<String>,
}

pub(super) struct Model(Arc<Mutex<Progress>>);

impl Model {
    pub(super) fn new(project: &Project, tools: Tools, message: &str) -> Self {
        let Project { file, right, wrong, pattern, .. } = *project;
        let step = |tool, arguments, shows: &[&'static str]| Step {
            tool,
            call: Reply::call(tool, arguments),
            shows: shows.to_vec(),
        };
        let run = |cmd: &str, shows: &[&'static str]| step("exec_command", json!({"cmd": cmd}), shows);
        let mut steps = VecDeque::from([run(project.tests, &[project.failure])]);
        let patch =
            format!("*** Begin Patch\n*** Update File: {file}\n@@\n-{wrong}\n+{right}\n*** End Patch");
        steps.extend(match tools {
            Tools::Patches => [
                run(&format!("git grep -n '{pattern}'"), &[file, wrong.trim()]),
                run(&format!("cat {file}"), &[wrong]),
                Step {
                    tool: "apply_patch",
                    call: Reply::custom_call("apply_patch", patch),
                    shows: vec![file],
                },
            ],
            Tools::Files => [
                step("search_files", json!({"pattern": pattern}), &[file, wrong.trim()]),
                step("read_file", json!({"path": file}), &[wrong]),
                step("edit_file", json!({"path": file, "old_string": wrong, "new_string": right}), &[file]),
            ],
        });
        steps.push_back(run(project.tests, &[project.success, SUCCEEDS]));
        steps.push_back(run(&format!("git add {file} && git commit -m '{message}'"), &[SUCCEEDS]));
        Self(Arc::new(Mutex::new(Progress { steps, ..Progress::default() })))
    }

    pub(super) fn replies(&self) -> Reply {
        let progress = Arc::clone(&self.0);
        let reply = move |request: &Request| {
            let mut progress = progress.lock().unwrap_or_else(PoisonError::into_inner);
            progress.next(request).unwrap_or_else(|fault| {
                progress.fault = Some(fault.to_string());
                Reply::text("I am stuck.")
            })
        };
        Reply::from_fn(reply).repeated()
    }

    pub(super) fn verdict(&self) -> Result<()> {
        let progress = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(fault) = &progress.fault {
            bail!("{fault}");
        }
        ensure!(progress.steps.is_empty(), "the turn ended {} steps early", progress.steps.len());
        Ok(())
    }
}

impl Progress {
    fn next(&mut self, request: &Request) -> Result<Reply> {
        if let Some(output) = request.outputs().pop() {
            self.output += &output;
            if let Some((_, rest)) = output.split_once("running with session ID ") {
                let session: u64 = rest.split_whitespace().next().unwrap_or_default().parse()?;
                return Ok(Reply::call(
                    "write_stdin",
                    json!({"session_id": session, "yield_time_ms": 30_000}),
                ));
            }
            let output = std::mem::take(&mut self.output);
            if let Some(Step { tool, shows, .. }) = self.steps.pop_front() {
                ensure!(
                    shows.iter().all(|part| output.contains(part)),
                    "{tool} should show {shows:?}:\n{output}"
                );
            }
        }
        let Some(step) = self.steps.front() else { return Ok(Reply::text("Mended and committed.")) };
        ensure!(request.offers(step.tool), "{} is not offered", step.tool);
        Ok(step.call.clone())
    }
}
