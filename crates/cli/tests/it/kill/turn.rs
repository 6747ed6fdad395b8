//! The turn that is killed, and what must hold of each request after a kill.

use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, ChildStdout, Command};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use toolyard_testkit::{Reply, Request, ScriptedServer};

use crate::support::{Ran, Yard};

const CALLS: [&str; 3] = ["a", "b", "c"];
const OPENING: &str = "Two at once.";
const ANSWER: &str = "All three are done.";
const SIGKILL: i32 = 9;
/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Api {
    Responses,
    Chat,
    Messages,
}

impl Api {
    pub(super) const ALL: [Self; 3] = [Self::Responses, Self::Chat, Self::Messages];

    pub(super) fn next(self) -> Self {
        Self::ALL[(self as usize + 1) % Self::ALL.len()]
    }

    /// A server that refuses requests which break the API's rules, and the API's name.
    fn serve(self, replies: impl IntoIterator<Item = Reply>) -> (ScriptedServer, &'static str) {
        match self {
            Self::Responses => (ScriptedServer::responses(replies).unwrap(), "responses"),
            Self::Chat => (ScriptedServer::chat(replies).unwrap(), "chat"),
            Self::Messages => (ScriptedServer::messages(replies).unwrap(), "messages"),
        }
    }
}

fn command_call(id: &str, command: String) -> Reply {
    Reply::call("exec_command", json!({"cmd": command, "login": false, "yield_time_ms": 30_000})).id(id)
}

/// Each run of it adds a line to the file `effects`.
pub(super) fn call(id: &str) -> Reply {
    command_call(id, format!("echo {id} >> effects; printf 'result-%s' {id}"))
}

/// It has its effect, and then waits at the gate.
pub(super) fn held_call(id: &str) -> Reply {
    command_call(id, format!("{{ echo {id} >> effects; read -r line; }} < gate"))
}

/// A text that is in the call's output, and not in the call.
pub(super) fn result_of(id: &str) -> String {
    format!("result-{id}")
}

pub(super) fn is_interrupted(output: &str) -> bool {
    output.contains("interrupted")
}

pub(super) fn first_step(calls: impl IntoIterator<Item = Reply>) -> Reply {
    calls.into_iter().fold(Reply::reasoning("A plan.").and(Reply::text(OPENING)), Reply::and)
}

/// Makes the calls that it finds no trace of, as a real model would. So a call that ran unrecorded runs twice.
pub(super) fn model() -> Reply {
    Reply::from_fn(|request| {
        let missing: Vec<_> = CALLS.into_iter().filter(|id| !has_call(request, id)).collect();
        match missing[..] {
            [] => Reply::text(ANSWER),
            ["a", "b", ..] => first_step([call("a"), call("b")]),
            [id, ..] => call(id),
        }
    })
}

fn has_call(request: &Request, id: &str) -> bool {
    request.history().items().any(|item| item.call_kind().is_some() && item.call_id() == Some(id))
}

/// What every API carries alike: the calls in order, and the outputs in order.
fn calls_and_outputs(request: &Request) -> [Vec<String>; 2] {
    // Where an API has no flag for failure, a line of text stands in for it.
    let outputs = request.outputs().iter().map(|text| text.replace("[The call failed.]\n", "")).collect();
    [request.outline().into_iter().filter(|line| line.starts_with("call ")).collect(), outputs]
}

/// One process, and the server that it talks to.
pub(super) struct Run {
    pub(super) server: ScriptedServer,
    child: Child,
    stdout: BufReader<ChildStdout>,
    events: Vec<Value>,
}

impl Run {
    /// False if the output ends first.
    pub(super) fn read_until(&mut self, wanted: impl Fn(&Value) -> bool) -> bool {
        let mut line = String::new();
        while self.stdout.read_line(&mut line).unwrap() > 0 && line.ends_with('\n') {
            self.events.push(serde_json::from_str(&std::mem::take(&mut line)).unwrap());
            if self.events.last().is_some_and(&wanted) {
                return true;
            }
        }
        false
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }
}

/// One thread, through all its processes.
pub(super) struct Case {
    pub(super) yard: Yard,
    prompts: usize,
    /// The log's whole lines at the last kill.
    recorded: String,
    /// The last request that any server received.
    sent: Option<Request>,
    /// The calls that a killed process is known to have run. `call_started` comes before the record, and the handler after.
    started: Vec<String>,
}

impl Case {
    pub(super) fn new() -> Self {
        let yard = Yard::with_config(
            "model = 'tiny'\nsandbox_mode = 'danger-full-access'\nfeatures.goals = false\n",
        );
        Self { yard, prompts: 0, recorded: String::new(), sent: None, started: Vec::new() }
    }

    /// Starts the thread, or resumes it if it has a log.
    pub(super) fn start(&mut self, api: Api, replies: impl IntoIterator<Item = Reply>) -> Run {
        let (server, mut command) = self.command(api, replies);
        let mut child = command.spawn().unwrap();
        Run { server, stdout: BufReader::new(child.stdout.take().unwrap()), child, events: Vec::new() }
    }

    pub(super) fn kill(&mut self, mut run: Run) {
        run.child.kill().unwrap();
        let (status, mut stderr) = (run.child.wait().unwrap(), String::new());
        run.child.stderr.take().unwrap().read_to_string(&mut stderr).unwrap();
        assert!(status.signal() == Some(SIGKILL) || status.success(), "{status}: {stderr}");
        run.read_until(|_| false);
        self.check(&run.server);

        let finished = run.events.iter().filter(|event| event["type"] == "call_finished");
        self.started.extend(finished.map(|event| event["call_id"].as_str().unwrap().to_owned()));
        let with_effect: Vec<_> = CALLS.into_iter().filter(|id| self.runs_of(id) > 0).collect();
        self.started.extend(with_effect.into_iter().map(String::from));
        self.recorded = self.log();
        self.recorded.truncate(self.recorded.rfind('\n').map_or(0, |end| end + 1));
    }

    /// Resumes the thread and lets the turn end. Gives the first request.
    pub(super) fn finish(mut self, api: Api) -> Request {
        let (server, mut command) = self.command(api, [model().repeated()]);
        let events = Ran::of(&mut command).ok().events();
        assert!(events.iter().all(|event| event["type"] != "retrying"), "{events:#?}");
        assert_eq!(events.iter().rfind(|event| event["type"] == "message").unwrap()["text"], ANSWER);
        self.check(&server);
        for id in CALLS {
            let (output, runs) = (server.last_request().output(id), self.runs_of(id));
            let sound = if output.contains(&result_of(id)) {
                runs == 1
            } else {
                is_interrupted(&output) && runs <= 1 || output.contains("not run") && runs == 0
            };
            assert!(
                sound,
                "on {api:?}, `{id}` ran {runs} times and has the output {output:?}:\n{}",
                self.log()
            );
        }
        server.request(0)
    }

    pub(super) fn runs_of(&self, id: &str) -> usize {
        let effects = fs::read_to_string(self.yard.work().join("effects")).unwrap_or_default();
        effects.lines().filter(|line| *line == id).count()
    }

    pub(super) fn log(&self) -> String {
        let logs = self.yard.logs();
        assert!(logs.len() <= 1, "one thread has several logs: {logs:?}");
        logs.first().map(|path| String::from_utf8_lossy(&fs::read(path).unwrap()).into()).unwrap_or_default()
    }

    /// For a state that shows only in files.
    pub(super) fn wait_until(&self, reached: impl Fn(&Self) -> bool) {
        let start = Instant::now();
        while !reached(self) {
            assert!(start.elapsed() < PATIENCE, "the turn never got there:\n{}", self.log());
            std::thread::sleep(Duration::from_millis(2));
        }
    }

    fn command(&mut self, api: Api, replies: impl IntoIterator<Item = Reply>) -> (ScriptedServer, Command) {
        self.prompts += 1;
        let (server, name) = api.serve(replies);
        let provider =
            format!("model_providers.{name}={{base_url='{}', wire_api='{name}'}}", server.base_url());
        let prompt = format!("Prompt {}", self.prompts);
        let mut command = self.yard.command(&["run", "--json", &prompt, "--provider", name, "-c", &provider]);
        if !self.yard.logs().is_empty() {
            command.args(["--resume", "last"]);
        }
        (server, command)
    }

    /// Checks that a run lost nothing of those before it.
    fn check(&mut self, server: &ScriptedServer) {
        let log = self.log();
        assert!(
            log.starts_with(&self.recorded),
            "the log was rewritten from:\n{}\nto:\n{log}",
            self.recorded
        );
        for request in server.requests() {
            let body = request.body().to_string();
            let prompts = (1..self.prompts).map(|number| format!("Prompt {number}"));
            let earlier = self.sent.as_ref().map(|sent| sent.body().to_string()).unwrap_or_default();
            for text in prompts.chain([OPENING, ANSWER].map(String::from)).chain(CALLS.map(result_of)) {
                let known = self.recorded.contains(&text) || earlier.contains(&text);
                assert!(!known || body.contains(&text), "{request:?} lost {text:?}:\n{log}");
            }
            for id in &self.started {
                assert!(has_call(&request, id), "{request:?} lost the call `{id}`:\n{log}");
            }
            if let Some(sent) = &self.sent {
                for (now, before) in calls_and_outputs(&request).iter().zip(calls_and_outputs(sent)) {
                    assert!(now.starts_with(&before), "{now:?} does not go on from {before:?}:\n{log}");
                }
            }
            self.sent = Some(request);
        }
    }
}
