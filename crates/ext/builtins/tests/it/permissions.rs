use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use tempfile::TempDir;
use toolyard_builtins::{Builtins, REQUEST_PERMISSIONS_TOOL};
use toolyard_sandbox::LocalEnvironment;
use toolyard_testkit::serde_json::Value;
use toolyard_testkit::{
    Action, Agent, AgentBuilder, ApprovalRequest, Approver, Decision, Environments, FileChange, JsonSchema,
    Probe, ProcessEvent, Reply, SandboxMode, ScriptedModel, ShellCommand, ToolError, ToolInvocation,
    async_trait, json, tool_fn,
};

/// Gives one answer to requests for permissions, and refuses all else.
pub(crate) struct Person(Decision);

impl Person {
    pub(crate) fn deciding(decision: Decision) -> Arc<dyn Approver> {
        Arc::new(Self(decision))
    }
}

#[async_trait]
impl Approver for Person {
    async fn approve(&self, _: &ToolInvocation, request: &ApprovalRequest<'_>) -> Decision {
        match request.action {
            Action::Permissions { .. } => self.0.clone(),
            _ => Decision::Deny(String::new()),
        }
    }
}

#[derive(serde::Deserialize, JsonSchema)]
struct Touch {
    path: PathBuf,
    environment_id: Option<String>,
}

async fn touch(args: Touch, call: ToolInvocation) -> Result<(), ToolError> {
    let environment = Environments::for_call(&call, args.environment_id.as_deref())?;
    let path = environment.cwd().join(args.path);
    Ok(environment.commit(&call, vec![FileChange::Create { path, new: Vec::new() }]).await?)
}

/// Two read-only environments, `a` and `b`, in one folder that has a folder `out`.
fn agent(model: &ScriptedModel) -> (TempDir, AgentBuilder) {
    let (dir, set) = (TempDir::new().unwrap(), Environments::default());
    fs::create_dir(dir.path().join("out")).unwrap();
    for id in ["a", "b"] {
        set.insert(LocalEnvironment::new(dir.path()).unwrap().id(id).sandbox_mode(SandboxMode::ReadOnly));
    }
    let agent = Agent::builder(model.clone()).extension(Builtins::new()).extension(set);
    (dir, agent.tool(tool_fn("touch", "Make a file.", touch)).feature(REQUEST_PERMISSIONS_TOOL, true))
}

fn write(path: &str) -> Value {
    json!({"permissions": {"file_system": {"write": [path]}}, "reason": "To save the report."})
}

/// What the model read of its request, and which of its writes then succeeded.
async fn writes_after(decision: Decision) -> (Value, Vec<&'static str>) {
    let touch = |path: &str| Reply::call("touch", json!({"path": path}));
    let model = ScriptedModel::new([
        touch("out/before").and(Reply::call("request_permissions", write("out")).id("ask")),
        touch("out/same_turn").and(touch("beside")),
        Reply::call("touch", json!({"path": "out/elsewhere", "environment_id": "b"})),
        Reply::text("Done."),
        touch("out/next_turn"),
        Reply::text("Done."),
        touch("out/other_thread"),
        Reply::text("Done."),
    ]);
    let (dir, agent) = agent(&model);
    let agent = agent.capability(Person::deciding(decision)).build().unwrap();
    let thread = agent.thread();
    for thread in [&thread, &thread, &agent.thread()] {
        thread.run("Go").await.unwrap();
    }
    let tried =
        ["out/before", "out/same_turn", "beside", "out/elsewhere", "out/next_turn", "out/other_thread"];
    let written = tried.into_iter().filter(|path| dir.path().join(path).exists()).collect();
    (model.request(1).output_json("ask"), written)
}

#[tokio::test]
async fn a_grant_for_the_turn_ends_with_it() {
    let (result, written) = writes_after(Decision::Allow).await;
    assert_eq!((&result["scope"], written), (&json!("turn"), vec!["out/same_turn"]));
}

#[tokio::test]
async fn a_grant_for_the_thread_outlasts_the_turn() {
    let (result, written) = writes_after(Decision::AllowForThread).await;
    assert_eq!((&result["scope"], written), (&json!("thread"), vec!["out/same_turn", "out/next_turn"]));
}

#[tokio::test]
async fn a_refusal_grants_nothing() {
    let mut nothing = json!({"permissions": {"network": null, "file_system": null}, "scope": "turn"});
    assert_eq!(writes_after(Decision::Deny(String::new())).await, (nothing.clone(), vec![]));
    nothing["note"] = json!("Print it.");
    assert_eq!(writes_after(Decision::Deny("Print it.".into())).await, (nothing, vec![]));
}

#[tokio::test]
async fn paths_start_from_the_environment_and_an_empty_request_is_refused() {
    let (dir, agent) = agent(&ScriptedModel::default());
    let probe = Probe::new(agent.capability(Person::deciding(Decision::Allow)));
    let out = dir.path().canonicalize().unwrap().join("out");
    assert_eq!(
        probe.call("request_permissions", write("./src/../out")).await.value.unwrap()["permissions"],
        json!({"network": null, "file_system": {"read": [], "write": [out]}})
    );
    for permissions in [json!({}), json!({"network": {"enabled": false}, "file_system": {"read": []}})] {
        let report = probe.call("request_permissions", json!({"permissions": permissions})).await;
        assert_eq!(report.text(), "request_permissions requires at least one permission");
    }
    for path in ["", "~/out", "a\0b"] {
        assert!(
            probe.call("request_permissions", write(path)).await.text().contains("Send an absolute path")
        );
    }
    probe.check_contract("request_permissions", [write("out")]).await.unwrap();
}

#[tokio::test]
async fn it_is_not_offered_without_an_approver() {
    let (_dir, agent) = agent(&ScriptedModel::default());
    let plan = Probe::new(agent).plan().await;
    assert!(plan.why("request_permissions").contains("no `Approver`"));
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_confined_command_can_write_where_access_was_granted() {
    let run = tool_fn("run", "Write a file.", |_: toolyard_testkit::NoArguments, call| async move {
        let environment = Environments::for_call(&call, None)?;
        let process =
            environment.spawn(&call, ShellCommand::new("echo >> out/log", environment.cwd())).await?;
        loop {
            if let ProcessEvent::Exited(code) = process.next().await? {
                return Ok(code == 0);
            }
        }
    });
    let attempt = |id: &str| Reply::call("run", json!({})).id(id);
    let model = ScriptedModel::new([
        attempt("before").and(Reply::call("request_permissions", write("out"))).and(attempt("granted")),
        Reply::text("Done."),
        attempt("next_turn"),
        Reply::text("Done."),
    ]);
    let (dir, agent) = agent(&model);
    let thread = agent.tool(run).capability(Person::deciding(Decision::Allow)).build().unwrap().thread();
    thread.run("Go").await.unwrap();
    thread.run("Again").await.unwrap();
    let outputs = ["before", "granted", "next_turn"].map(|id| model.last_request().output(id));
    assert_eq!(outputs, ["false", "true", "false"]);
    assert_eq!(fs::read(dir.path().join("out/log")).unwrap(), b"\n");
}

#[tokio::test]
async fn under_the_policy_never_nobody_is_asked() {
    let dir = TempDir::new().unwrap();
    let local = || LocalEnvironment::new(dir.path()).unwrap();
    let agent = || {
        let agent = Probe::agent().extension(Builtins::new()).feature(REQUEST_PERMISSIONS_TOOL, true);
        let never = local().approval_policy(toolyard_testkit::ApprovalPolicy::Never);
        agent.extension(never).capability(Person::deciding(Decision::Allow))
    };
    let plan = Probe::new(agent()).plan().await;
    assert!(plan.why("request_permissions").contains("`never`"), "{plan}");
    let mixed = Probe::new(agent().extension(local().id("other")));
    let refusal = mixed.call("request_permissions", write("out")).await.text();
    assert!(refusal.contains("approval policy is Never"), "{refusal}");
}
