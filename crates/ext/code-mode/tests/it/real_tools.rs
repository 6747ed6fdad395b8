//! The built-in tools, called from scripts on this machine.

use std::fs;
use std::sync::Arc;
use std::time::Duration;

use tempfile::TempDir;
use toolyard_builtins::*;
use toolyard_goal::Goals;
use toolyard_patch::Patch;
use toolyard_sandbox::LocalEnvironment;
use toolyard_shell::Shell;
use toolyard_testkit::*;

use crate::support::*;

const CPU_TIME: Duration = Duration::from_millis(300);
const PIXEL: &[u8] = b"GIF89a\x01\0\x01\0\x80\0\0\0\0\0\xff\xff\xff,\0\0\0\0\x01\0\x01\0\0\x02\x02D\x01\0;";

/// Takes this long to give this answer.
struct Person(Duration, Decision);

#[async_trait]
impl Approver for Person {
    async fn approve(&self, _: &ToolInvocation, _: &ApprovalRequest<'_>) -> Decision {
        tokio::time::sleep(self.0).await;
        self.1.clone()
    }
}

fn machine(mode: SandboxMode, person: Person) -> (TempDir, AgentBuilder) {
    machine_with(CodeMode::new(), mode, person)
}

fn machine_with(code_mode: CodeMode, mode: SandboxMode, person: Person) -> (TempDir, AgentBuilder) {
    let dir = TempDir::new().unwrap();
    let agent = agent_of(&ScriptedModel::default(), code_mode)
        .extension(LocalEnvironment::new(dir.path()).unwrap().sandbox_mode(mode).login_shell(false))
        .extension(Shell::new())
        .extension(Patch::new())
        .capability::<dyn Approver>(Arc::new(person));
    (dir, agent)
}

fn patch(file: &str) -> Value {
    json!(format!("*** Begin Patch\n*** Add File: {file}\n+hello\n*** End Patch"))
}

fn escalated(cmd: &str) -> Value {
    json!({"cmd": cmd, "sandbox_permissions": "require_escalated", "justification": "To save it."})
}

/// Calls a tool from a script, and checks the result against the tool's output schema, if it has one.
async fn nested(probe: &Probe, tool: &str, input: Value) -> Value {
    let result = value(probe, &format!("await tools.{}({input})", tool.replace('.', "__"))).await;
    let plan = probe.plan().await;
    match plan.tool(tool).spec().functions().first().and_then(|function| function.output_schema.clone()) {
        Some(schema) => SchemaCheck::new(schema).validate(&result).unwrap(),
        None => assert!(result.is_string() || result == json!({}), "{tool} declares no type for {result}"),
    }
    result
}

#[tokio::test]
async fn the_sandbox_and_a_refusal_hold_for_nested_calls() {
    let (dir, agent) =
        machine(SandboxMode::ReadOnly, Person(Duration::ZERO, Decision::Deny("not today".into())));
    let probe = Probe::new(agent);
    let result = nested(&probe, "exec_command", json!({"cmd": "echo ran; echo x > a"})).await;
    assert_has(result["output"].as_str().unwrap(), "ran");
    assert_ne!(result["exit_code"], 0);
    assert_has(
        &thrown(&probe, &format!("tools.exec_command({})", escalated("echo x > b"))).await,
        "not today",
    );
    assert_has(&thrown(&probe, &format!("tools.apply_patch({})", patch("c"))).await, "not today");
    assert_has(&thrown(&probe, "tools.apply_patch({patch: 1})").await, "string");
    assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 0);
}

#[tokio::test]
async fn an_approval_may_take_longer_than_the_cpu_limit() {
    let (dir, agent) = machine_with(
        CodeMode::new().max_cpu_time(CPU_TIME),
        SandboxMode::ReadOnly,
        Person(CPU_TIME * 2, Decision::Allow),
    );
    let script =
        format!("await tools.exec_command({}); for (let i = 0; i < 3e4; i++);", escalated("echo x > a"));
    printed(&Probe::new(agent), &script).await;
    assert_eq!(fs::read_to_string(dir.path().join("a")).unwrap(), "x\n");
}

#[tokio::test]
async fn the_tokens_left_are_a_number_or_null() {
    for (limit, left) in [(Some(10_000), json!(6500)), (None, Value::Null)] {
        let model = ScriptedModel::new([Reply::text("Hi.").usage(3000, 500)])
            .edit_info(|info| (info.context_window, info.auto_compact_token_limit) = (None, limit));
        let probe = Probe::new(
            agent_of(&model, CodeMode::new()).extension(Builtins::new()).feature(TOKEN_BUDGET, true),
        );
        probe.thread().run("Hi.").await.unwrap();
        assert_eq!(nested(&probe, "get_context_remaining", json!({})).await, json!({"tokens_left": left}));
    }
}

#[tokio::test]
async fn every_built_in_result_fits_its_output_schema() {
    let (dir, agent) = machine(SandboxMode::WorkspaceWrite, Person(Duration::ZERO, Decision::Allow));
    fs::write(dir.path().join("pixel.gif"), PIXEL).unwrap();
    let log = Log::default();
    let agent = agent
        .extension(Builtins::new().sleep_tool(true))
        .extension(Goals::new())
        .extension(KeptOutputs::new());
    let features = [TOKEN_BUDGET, CURRENT_TIME_REMINDER, REQUEST_PERMISSIONS_TOOL, DEFERRED_EXECUTOR];
    let probe = Probe::new(
        features.into_iter().fold(agent, |agent, feature| agent.feature(feature, true)).observer(log.clone()),
    );

    let session =
        nested(&probe, "exec_command", json!({"cmd": "read line", "tty": true, "yield_time_ms": 250})).await;
    let long = probe.call("exec_command", json!({"cmd": "seq 50000"})).await.call_id;
    for (tool, input) in [
        ("write_stdin", json!({"session_id": session["session_id"], "chars": "\n"})),
        ("exec_command", json!({"cmd": "exit 3"})),
        ("apply_patch", patch("new")),
        ("update_plan", json!({"plan": [{"step": "Read", "status": "pending"}]})),
        ("get_context_remaining", json!({})),
        ("clock.curr_time", json!({})),
        ("clock.sleep", json!({"duration_ms": 1})),
        ("view_image", json!({"path": "pixel.gif"})),
        ("wait_for_environment", json!({"environment_id": "local"})),
        ("request_permissions", json!({"permissions": {"file_system": {"write": [dir.path()]}}})),
        ("read_output", json!({"id": long, "max_bytes": 100})),
        ("get_goal", json!({})),
        ("create_goal", json!({"objective": "Ship it", "token_budget": 500})),
        ("update_goal", json!({"status": "complete"})),
    ] {
        nested(&probe, tool, input).await;
    }
    assert_eq!(fs::read_to_string(dir.path().join("new")).unwrap(), "hello\n");

    let called = log.lines().concat().replace('.', "__");
    let missed = format!("Object.keys(tools).filter(name => !{}.includes(name)).sort()", json!(called));
    assert_eq!(value(&probe, &missed).await, json!(["double", "ping", "refuse"]));
    // A script gets the whole output, not what fits the model's budget.
    assert_eq!(
        value(&probe, "(await tools.exec_command({cmd: 'seq 50000'})).output.split('\\n').length").await,
        50_001
    );
}
