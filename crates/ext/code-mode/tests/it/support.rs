use std::sync::{Arc, Mutex};
use std::time::Duration;

pub(crate) use toolyard_code_mode::CodeMode;
pub(crate) use toolyard_testkit::serde_json::Value;
use toolyard_testkit::*;

#[derive(serde::Deserialize, serde::Serialize, JsonSchema)]
pub(crate) struct Number {
    pub(crate) n: i64,
}

pub(crate) fn ping(name: impl Into<ToolName>) -> TypedTool<String> {
    tool_fn(name, "Answer with pong.", |_: NoArguments, _| async { Ok("pong".to_owned()) })
}

/// An agent in code mode with `ping`, `refuse`, and `double`, whose text for the model differs from its value.
pub(crate) fn agent_of(model: &ScriptedModel, code_mode: CodeMode) -> AgentBuilder {
    crate::traces::record();
    let double =
        tool_fn(
            "double",
            "Double a number.",
            |input: Number, _| async move { Ok(Number { n: input.n * 2 }) },
        );
    let refuse = tool_fn("refuse", "Say no.", |_: NoArguments, _| async {
        Err::<u8, _>(ToolError::respond("the shop is closed"))
    });
    Agent::builder(model.clone())
        .extension(code_mode)
        .feature(Feature::CODE_MODE, true)
        .tool(ping("ping").parallel())
        .tool(double.parallel().with_model_text(|result| format!("It is {}.", result.n)))
        .tool(refuse)
}

pub(crate) fn agent() -> AgentBuilder {
    agent_of(&ScriptedModel::default(), CodeMode::new())
}

/// A tool that answers once the pause is released.
pub(crate) fn held(name: &str, pause: &Pause) -> TypedTool<String> {
    let pause = pause.clone();
    tool_fn(name, "Wait for the test.", move |_: NoArguments, _| {
        let pause = pause.clone();
        async move {
            pause.wait().await;
            Ok("released".to_owned())
        }
    })
}

pub(crate) fn exec(script: &str) -> Reply {
    Reply::custom_call("exec", script)
}

pub(crate) fn wait(cell: &str) -> Reply {
    Reply::call("wait", json!({"cell_id": cell, "yield_time_ms": 60_000}))
}

pub(crate) fn done() -> Reply {
    Reply::text("Done.")
}

/// Turns a deadlock into a failure. Time cannot be paused, because a script runs on a thread of its own.
pub(crate) async fn soon<T>(work: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(60), work).await.unwrap()
}

pub(crate) async fn run(probe: &Probe, script: &str) -> String {
    soon(probe.call("exec", json!(script))).await.text()
}

/// Runs a turn, and gives its last request.
pub(crate) async fn turn(model: &ScriptedModel, agent: AgentBuilder) -> Request {
    soon(agent.build().unwrap().thread().run("Go.")).await.unwrap();
    model.last_request()
}

/// The lines after the header of an output, which must have this status.
#[track_caller]
pub(crate) fn lines(output: &str, status: &str) -> Vec<String> {
    assert!(output.starts_with(&format!("Script {status}\nWall time ")), "{output}");
    let body = output.split_once(" seconds\nOutput:\n").unwrap().1;
    body.lines().filter(|line| !line.is_empty()).map(str::to_owned).collect()
}

/// What a script prints. It must succeed.
pub(crate) async fn printed(probe: &Probe, script: &str) -> Vec<String> {
    lines(&run(probe, script).await, "completed")
}

pub(crate) async fn value(probe: &Probe, expression: &str) -> Value {
    serde_json::from_str(&printed(probe, &format!("text(JSON.stringify({expression}))")).await.concat())
        .unwrap()
}

/// The message of the `Error` that an expression must throw or reject with.
pub(crate) async fn thrown(probe: &Probe, expression: &str) -> String {
    let script =
        format!("try {{ await ({expression}) }} catch (e) {{ text(e instanceof Error); text(e.message) }}");
    let lines = printed(probe, &script).await;
    assert_eq!(lines.first().map(String::as_str), Some("true"), "{expression}: {lines:?}");
    lines[1..].join("\n")
}

#[track_caller]
pub(crate) fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "`{part}` is not in: {}", preview(text));
}

/// Records how each nested call ends.
#[derive(Clone, Default)]
pub(crate) struct Log(Arc<Mutex<Vec<String>>>);

impl Log {
    pub(crate) fn push(&self, line: impl Into<String>) {
        self.0.lock().unwrap().push(line.into());
    }

    pub(crate) fn lines(&self) -> Vec<String> {
        self.0.lock().unwrap().clone()
    }
}

impl Observer for Log {
    fn call_finished(&self, call: &ToolInvocation, outcome: CallOutcome) {
        if *call.source() != CallSource::Direct {
            self.push(format!("{} {outcome}", call.tool()));
        }
    }
}
