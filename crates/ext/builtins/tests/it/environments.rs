use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use toolyard_builtins::{Builtins, DEFERRED_EXECUTOR, REQUEST_PERMISSIONS_TOOL};
use toolyard_sandbox::LocalEnvironment;
use toolyard_testkit::{
    Agent, AgentBuilder, Decision, Environment, EnvironmentError, EnvironmentInfo, Environments, FileChange,
    FileMetadata, Pause, Probe, Process, Reply, ScriptedModel, ShellCommand, ToolInvocation, async_trait,
    json,
};

use crate::permissions::Person;

fn local(id: &str) -> LocalEnvironment {
    LocalEnvironment::new(env!("CARGO_MANIFEST_DIR")).unwrap().id(id)
}

fn agent(model: &ScriptedModel, set: Environments) -> AgentBuilder {
    let agent = Agent::builder(model.clone()).extension(Builtins::new()).extension(set);
    let agent = agent.capability(Person::deciding(Decision::Allow));
    agent.feature(DEFERRED_EXECUTOR, true).feature(REQUEST_PERMISSIONS_TOOL, true)
}

#[cfg(feature = "view-image")]
fn with_ids(ids: &[&str]) -> AgentBuilder {
    let set = Environments::default();
    ids.iter().for_each(|id| set.insert(local(id)));
    agent(&ScriptedModel::default(), set)
}

#[cfg(feature = "view-image")]
#[tokio::test]
async fn the_tools_need_an_environment_and_take_an_id_among_several() {
    assert_eq!(Probe::new(with_ids(&[])).plan().await.registered(), ["update_plan"]);
    for (ids, hint) in
        [(&["a"][..], json!(null)), (&["a", "b"], json!("One of `a`, `b`. By default the first."))]
    {
        let plan = Probe::new(with_ids(ids)).plan().await;
        assert_eq!(
            plan.visible(),
            ["update_plan", "wait_for_environment", "request_permissions", "view_image"]
        );
        for tool in ["request_permissions", "view_image"] {
            let parameters = &plan.tool(tool).spec().functions()[0].parameters;
            assert_eq!(parameters["properties"]["environment_id"]["description"], hint);
        }
    }
}

#[cfg(feature = "view-image")]
#[tokio::test]
async fn a_guardian_can_only_view_images() {
    for (ids, tools) in [(&[][..], &[][..]), (&["a"], &["view_image"])] {
        let guardian = with_ids(ids).role(toolyard_testkit::Role::new("guardian").only([
            "exec_command",
            "write_stdin",
            "view_image",
        ]));
        assert_eq!(Probe::new(guardian).plan().await.registered(), tools);
    }
}

/// A local environment that starts, or fails to, when the test lets it.
struct Slow {
    inner: LocalEnvironment,
    boot: Pause,
    boots: bool,
    started: AtomicBool,
}

fn slow(boots: bool) -> Arc<Slow> {
    Arc::new(Slow { inner: local("remote"), boot: Pause::new(), boots, started: AtomicBool::new(false) })
}

#[async_trait]
impl Environment for Slow {
    fn info(&self) -> EnvironmentInfo {
        let mut info = self.inner.info();
        info.starting = !self.started.load(Ordering::SeqCst);
        info
    }

    fn cwd(&self) -> &Path {
        self.inner.cwd()
    }

    async fn ready(&self) -> Result<(), EnvironmentError> {
        self.boot.wait().await;
        self.started.store(self.boots, Ordering::SeqCst);
        if self.boots { Ok(()) } else { Err(std::io::Error::other("no disk").into()) }
    }

    async fn spawn(
        &self,
        call: &ToolInvocation,
        command: ShellCommand,
    ) -> Result<Box<dyn Process>, EnvironmentError> {
        self.inner.spawn(call, command).await
    }

    async fn metadata(&self, path: &Path) -> Result<Option<FileMetadata>, EnvironmentError> {
        self.inner.metadata(path).await
    }

    async fn read(&self, path: &Path, max_bytes: u64) -> Result<Vec<u8>, EnvironmentError> {
        self.inner.read(path, max_bytes).await
    }

    async fn commit(&self, call: &ToolInvocation, changes: Vec<FileChange>) -> Result<(), EnvironmentError> {
        self.inner.commit(call, changes).await
    }
}

#[tokio::test]
async fn the_step_after_the_wait_finds_the_environment_ready() {
    let starting = toolyard_testkit::tool_fn(
        "starting",
        "Report.",
        |_: toolyard_testkit::NoArguments, call| async move {
            Ok(call.step().settings().environments[0].starting)
        },
    );
    let ask = || Reply::call("request_permissions", json!({"permissions": {"network": {"enabled": true}}}));
    let model = ScriptedModel::new([
        Reply::call("starting", json!({})).id("before").and(ask().id("early")),
        Reply::call("wait_for_environment", json!({"environment_id": "remote"})).id("wait"),
        Reply::call("starting", json!({})).id("after").and(ask().id("late")),
        Reply::text("Done."),
    ]);
    let remote = slow(true);
    let thread =
        agent(&model, Environments::of(Arc::clone(&remote))).tool(starting).build().unwrap().thread();
    let turn = thread.start("Go");
    remote.boot.reached().await;
    remote.boot.release();
    turn.finish().await.unwrap();

    let request = model.last_request();
    assert!(request.output("early").contains("`remote` is still starting"));
    assert_eq!(request.output("wait"), r#"{"environment_id":"remote","status":"ready"}"#);
    assert_eq!([request.output("before"), request.output("after")], ["true", "false"]);
    assert!(!request.failed("late"));
}

#[tokio::test]
async fn a_wait_names_what_went_wrong_and_keeps_the_contract() {
    let (set, remote) = (Environments::of(local("local")), slow(false));
    remote.boot.release();
    set.insert(remote);
    let probe = Probe::new(agent(&ScriptedModel::default(), set));
    for (id, text) in [
        ("moon", "environment `moon` is neither ready nor starting"),
        ("remote", "environment `remote` failed to start: no disk"),
    ] {
        assert_eq!(probe.call("wait_for_environment", json!({"environment_id": id})).await.text(), text);
    }
    probe.check_contract("wait_for_environment", [json!({"environment_id": "local"})]).await.unwrap();
}
