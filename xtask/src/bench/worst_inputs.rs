//! `serve` with many threads, each in a command, while one of them gets the worst inputs.

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, Resource, Rlimit, prlimit};
use serde_json::{Value, json};
use toml::{Table, toml};
use toolyard_testkit::mcp::{ScriptedMcp, tool};
use toolyard_testkit::{Reply, Request, ScriptedServer};

use super::run::peak_kib;
use crate::serve_client::ServeClient;

/// Only a hang takes this long, even in a debug build.
const PATIENCE: Duration = Duration::from_secs(600);
const SPARE_BYTES: u64 = 1 << 30;
const STUCK: &str = "let a = []; for (let i = 0; i < 60; i++) a = [a, a]; a.flat(Infinity)";

pub(super) fn measure(toolyard: &Path, threads: usize) -> Result<()> {
    println!("| Objects | Peak memory | Slowest answer | Interrupt |\n|---|---|---|---|");
    // An object is two values, so the first count is within the limit on JSON values, and the second is over it.
    attempt(toolyard, threads, 999_000, &["`plan.0.", r#"{"rows":[{"a":0},"#])?;
    attempt(toolyard, threads, 1_900_000, &["limit of 2000000"])
}

/// Prints a row, if every other thread finishes and the model of the first reads all that is `wanted`.
fn attempt(toolyard: &Path, threads: usize, count: usize, wanted: &[&str]) -> Result<()> {
    let rows = format!("[{}]", vec![r#"{"a":0}"#; count].join(","));
    let result = format!(
        r#"{{"jsonrpc":"2.0","id":$ID,"result":{{"content":[],"structuredContent":{{"rows":{rows}}}}}}}"#
    );
    let peer = ScriptedMcp::stdio(json!({"tools": [tool("rows", json!({"raw": [result]}))]}));
    let worst = [
        Reply::raw_call("update_plan", format!(r#"{{"plan":{rows}}}"#)),
        Reply::call("mcp__peer.rows", json!({})),
        Reply::custom_call(
            "exec",
            format!("await tools.update_plan({{plan: Array({count}).fill({{a: 0}})}})"),
        ),
        (0..8).map(|_| Reply::custom_call("exec", STUCK)).collect(),
    ];
    let model =
        ScriptedServer::responses([Reply::from_fn(move |request| reply(request, &worst)).repeated()])?;
    let root = tempfile::tempdir().context("cannot make a temporary folder")?;
    let [home, work] = ["home", "work"].map(|name| root.path().join(name));
    crate::write(&home.join("config.toml"), &config(model.base_url(), &peer).to_string())?;
    fs::create_dir(&work)?;
    let gate = File::create(work.join("gate"))?;
    gate.lock()?;

    let mut server = Server::start(toolyard, &home, &work)?;
    let ids = (0..threads).map(|_| Ok(server.ask("thread/start", "{}")?["thread"]["id"].clone()));
    let ids = ids.collect::<Result<Vec<_>>>()?;
    let mut turns = Vec::new();
    for (number, thread) in ids.iter().enumerate() {
        let input = json!({"threadId": thread, "input": [{"type": "text", "text": number.to_string()}]});
        turns.push(server.ask("turn/start", &input.to_string())?["turn"]["id"].clone());
    }
    let has_started = |number| work.join(format!("started-{number}")).exists();
    server.wait_until("every command has started", |_| (0..threads).all(has_started))?;

    server.slowest = Duration::ZERO;
    let steer = json!({"threadId": ids[0], "input": [{"type": "text", "text": "Now."}]}).to_string();
    server.client.send("turn/steer", &steer.replacen('{', &format!(r#"{{"unknown":{rows},"#), 1))?;
    server.client.send("turn/steer", &steer)?;
    fs::write(work.join("go"), "")?;
    server.wait_until("the scripts are stuck", |server| server.stuck_scripts == 8)?;
    let interrupting = Instant::now();
    server.ask("turn/interrupt", &json!({"threadId": ids[0], "turnId": turns[0]}).to_string())?;
    server.wait_until("the turn is interrupted", |server| {
        server.ended.iter().any(|end| end == "interrupted")
    })?;
    let (interrupt, slowest) = (interrupting.elapsed().as_millis(), server.slowest.as_millis());

    gate.unlock()?;
    server.wait_until("the others have finished", |server| server.ended.len() == threads)?;
    ensure!(server.released == threads - 1, "only {} commands ran to their end", server.released);
    let outputs = model.requests().iter().rfind(|request| is_first(request)).map(Request::outputs);
    let outputs = outputs.unwrap_or_default().concat();
    for part in wanted {
        ensure!(outputs.contains(part), "the model did not read {part:?}, but {outputs:.2000}");
    }
    let peak = peak_kib(server.client.child.id()).context("cannot read its peak memory")?.div_ceil(1024);
    println!("| {count} | {peak} MiB | {slowest} ms | {interrupt} ms |");
    Ok(())
}

/// It sets no limit, and leaves the sandbox on.
fn config(base_url: String, peer: &ScriptedMcp) -> Table {
    let (command, args) = (peer.command(), peer.args());
    toml! {
        model = "scripted"
        model_provider = "scripted"
        features.code_mode = true

        [model_providers.scripted]
        base_url = base_url
        native_tools = true

        [mcp_servers.peer]
        command = command
        args = args
        required = true
    }
}

fn is_first(request: &Request) -> bool {
    request.outline().iter().any(|line| line == "user: 0")
}

/// Every thread runs a command that waits at the gate. The first leaves it running, and goes on to the worst.
fn reply(request: &Request, worst: &[Reply]) -> Reply {
    let (outputs, number) = (request.outputs(), request.user_text());
    let command =
        |script: String, wait| Reply::call("exec_command", json!({"cmd": script, "yield_time_ms": wait}));
    let session =
        outputs.last().and_then(|last| last.split_once("session ID ")?.1.lines().next()?.parse::<u64>().ok());
    let wait = |id| Reply::call("write_stdin", json!({"session_id": id, "yield_time_ms": 30_000}));
    match (is_first(request), outputs.len(), session) {
        (true, 0, _) => command("touch started-0; flock -s gate true".into(), 250),
        (true, 1, _) => command("until [ -e go ]; do sleep 0.1; done".into(), 30_000),
        (true, step, _) => worst.get(step - 2).cloned().unwrap_or_else(Reply::hang),
        (false, 0, _) => command(format!("touch started-{number}; flock -s gate echo released"), 30_000),
        (false, _, Some(id)) => wait(id),
        (false, _, None) => Reply::text(outputs.concat()),
    }
}

struct Server {
    client: ServeClient,
    /// The status of each turn that has ended.
    ended: Vec<Value>,
    released: usize,
    stuck_scripts: usize,
    slowest: Duration,
}

impl Server {
    fn start(toolyard: &Path, home: &Path, work: &Path) -> Result<Self> {
        let mut command = Command::new("sh");
        command.args(["-c", r#"ulimit -Sn 1024 && exec "$0" serve"#]).arg(toolyard).current_dir(work);
        command.env_clear().envs([("HOME", home), ("TOOLYARD_HOME", home)]).env("PATH", "/usr/bin:/bin");
        let client = ServeClient::start(&mut command)?;
        let pages = fs::read_to_string(format!("/proc/{}/statm", client.child.id()))?;
        let pages: u64 = pages.split(' ').next().unwrap_or_default().parse()?;
        let cap = Some(pages * rustix::param::page_size() as u64 + SPARE_BYTES);
        prlimit(Some(Pid::from_child(&client.child)), Resource::As, Rlimit { current: cap, maximum: cap })?;
        Ok(Self { client, ended: Vec::new(), released: 0, stuck_scripts: 0, slowest: Duration::ZERO })
    }

    fn ask(&mut self, method: &str, params: &str) -> Result<Value> {
        let asked = Instant::now();
        let result = self.client.ask(method, params, |message| {
            let params = &message["params"];
            match message["method"].as_str() {
                Some("turn/completed") => self.ended.push(params["turn"]["status"].clone()),
                Some("item/completed") => {
                    self.released += usize::from(
                        params["item"]["text"].as_str().is_some_and(|it| it.contains("released")),
                    );
                }
                Some("toolyard/event") => {
                    let event = params.to_string();
                    self.stuck_scripts +=
                        usize::from(event.contains("call_started") && event.contains(STUCK));
                }
                _ => {}
            }
        });
        self.slowest = self.slowest.max(asked.elapsed());
        result
    }

    /// Meanwhile it keeps asking about a thread that does not exist, to see how soon the answer comes.
    fn wait_until(&mut self, what: &str, holds: impl Fn(&Self) -> bool) -> Result<()> {
        let started = Instant::now();
        while !holds(self) {
            ensure!(started.elapsed() < PATIENCE, "gave up waiting until {what}");
            self.ask("turn/interrupt", r#"{"threadId":"none","turnId":"none"}"#).context(what.to_owned())?;
            thread::sleep(Duration::from_millis(5));
        }
        Ok(())
    }
}
