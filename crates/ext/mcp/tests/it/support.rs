use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use toolyard_mcp::{Mcp, McpBuilder, McpServer};
use toolyard_testkit::mcp::{ScriptedMcp, tool};
use toolyard_testkit::{
    Agent, CallOutcome, CallReport, CancellationToken, EventKind, Probe, Reply, ScriptedModel,
};

/// Longer than any test, for a wait that must end for another reason.
pub(crate) const LONG: Duration = Duration::from_secs(600);

/// A transport and a protocol revision.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Wire {
    pub(crate) http: bool,
    pub(crate) protocol: &'static str,
}

pub(crate) const STDIO: Wire = Wire { http: false, protocol: "2025-11-25" };
pub(crate) const HTTP: Wire = Wire { http: true, protocol: "2025-11-25" };
pub(crate) const STDIO_2026: Wire = Wire { http: false, protocol: "2026-07-28" };
pub(crate) const HTTP_2026: Wire = Wire { http: true, protocol: "2026-07-28" };

/// Makes four tests of each function that takes a [`Wire`].
macro_rules! on_every_wire {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            use crate::support::{HTTP, HTTP_2026, STDIO, STDIO_2026};
            #[tokio::test] async fn stdio_2025() { super::$test(STDIO).await }
            #[tokio::test] async fn http_2025() { super::$test(HTTP).await }
            #[tokio::test] async fn stdio_2026() { super::$test(STDIO_2026).await }
            #[tokio::test] async fn http_2026() { super::$test(HTTP_2026).await }
        }
    )*};
}
pub(crate) use on_every_wire;

impl Wire {
    pub(crate) fn serve(self, name: &str, mut description: Value) -> (ScriptedMcp, McpServer) {
        description["protocol"] = self.protocol.into();
        if self.http {
            let script = ScriptedMcp::http(description);
            let server = McpServer::http(name, script.url());
            (script, server)
        } else {
            let script = ScriptedMcp::stdio(description);
            let server = McpServer::stdio(name, script.command()).args(script.args());
            (script, server)
        }
    }

    pub(crate) fn is_stateless(self) -> bool {
        self.protocol == "2026-07-28"
    }
}

/// Its first step waits until every server has started or failed.
pub(crate) fn builder(servers: impl IntoIterator<Item = McpServer>) -> McpBuilder {
    servers.into_iter().fold(Mcp::builder().startup_wait(LONG), McpBuilder::server)
}

pub(crate) fn probe(server: McpServer) -> Probe {
    Probe::of(builder([server]).build().unwrap())
}

/// Runs a turn of these replies and a closing message.
pub(crate) async fn turn(mcp: &Mcp, replies: impl IntoIterator<Item = Reply>) -> ScriptedModel {
    let model = ScriptedModel::new(replies.into_iter().chain([Reply::text("Done.")]));
    Agent::builder(model.clone()).extension(mcp.clone()).build().unwrap().thread().run("Go.").await.unwrap();
    model
}

/// The servers' own tools in the next step.
pub(crate) async fn tools(probe: &Probe) -> Vec<String> {
    probe.plan().await.visible().into_iter().filter(|name| name.starts_with("mcp__")).collect()
}

/// Every diagnostic that the host has had, or would have with the next step.
pub(crate) async fn diagnostics(probe: &Probe) -> String {
    let mut all = probe.plan().await.diagnostics();
    all.extend(probe.events().into_iter().filter_map(|event| match event.kind {
        EventKind::Diagnostic(diagnostic) => Some(diagnostic.message),
        _ => None,
    }));
    all.join("\n")
}

pub(crate) async fn succeeds(probe: &Probe, tool: &str) -> String {
    let report = probe.call(tool, json!({})).await;
    assert_eq!(report.outcome, CallOutcome::Completed, "{}", report.text());
    report.text()
}

pub(crate) async fn fails(probe: &Probe, tool: &str) -> String {
    let report = probe.call(tool, json!({})).await;
    assert_eq!(report.outcome, CallOutcome::Failed, "{:.500}", report.text());
    report.text()
}

/// A call with exactly this text.
pub(crate) async fn call(probe: &Probe, tool: &str, arguments: &str) -> CallReport {
    probe.thread().call(tool, arguments, CancellationToken::new()).await.unwrap()
}

/// The text of the last call that a server with `keep_texts` has received.
pub(crate) fn last_call(script: &ScriptedMcp) -> String {
    script.texts().into_iter().rfind(|text| text.contains(r#""method":"tools/call""#)).unwrap()
}

/// The raw message that gives this result.
pub(crate) fn reply(result: &str) -> String {
    format!(r#"{{"jsonrpc":"2.0","result":{result},"id":$ID}}"#)
}

pub(crate) fn raw_tool(name: &str, messages: impl IntoIterator<Item = String>) -> Value {
    tool(name, json!({"raw": Vec::from_iter(messages)}))
}

#[track_caller]
pub(crate) fn assert_says(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "`{part}` is not in: {text:.2000}");
    }
}

/// Waits for something that another process does. The deadline only turns a hang into a failure.
pub(crate) async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(20);
    while !holds().await {
        assert!(Instant::now() < deadline, "it never came about that {what}");
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
}

/// Moves the clock on. Time is not left paused, as it would race ahead of real servers.
pub(crate) async fn skip(time: Duration) {
    tokio::time::pause();
    tokio::time::advance(time).await;
    tokio::time::resume();
}

const ALONE: &str = "TOOLYARD_TEST_ALONE";

/// A command that runs the current test alone, or `None` inside that run.
pub(crate) fn rerun() -> Option<Command> {
    std::env::var_os(ALONE).is_none().then(|| {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.args(["--exact", std::thread::current().name().unwrap()]).env(ALONE, "1");
        command
    })
}

/// Runs `test` in a process of its own that has these variables.
pub(crate) async fn alone(variables: &[(&str, &str)], test: impl Future<Output = ()>) {
    let Some(mut command) = rerun() else { return test.await };
    let output = command.envs(variables.iter().copied()).output().unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && printed.contains("1 passed"), "{printed}");
}
