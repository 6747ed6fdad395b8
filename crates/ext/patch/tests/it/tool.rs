use std::path::Path;

use toolyard_extension_api::{
    BeforeCall, CallOutcome, CancellationToken, Environment, EnvironmentError, EnvironmentInfo, Environments,
    EventKind, FileChange, FileMetadata, HookCall, NoArguments, PatchEngine, PatchToolType, Process,
    ShellCommand, ToolError, ToolHook, ToolInvocation, async_trait, json, serde_json, tool_fn,
};
use toolyard_patch::Patch;
use toolyard_sandbox::LocalEnvironment;
use toolyard_testkit::{Agent, Probe, Reply, ScriptedModel};

use crate::{Project, send, wrap};

const ADD: &str = "*** Add File: f\n+a";

#[tokio::test]
async fn it_keeps_the_tool_contract() {
    let project = Project::new(&[("f", "a\n")]);
    project.probe().check_contract("apply_patch", [json!(wrap("*** Update File: f\n+b"))]).await.unwrap();
}

#[tokio::test]
async fn it_needs_an_environment_and_a_model_that_writes_patches() {
    let plan = Probe::of(Patch::new()).plan().await;
    assert!(plan.registered().is_empty() && plan.why("apply_patch").contains("no environment"));

    let project = Project::new(&[]);
    let model =
        ScriptedModel::default().edit_info(|info| info.apply_patch_tool_type = PatchToolType::Disabled);
    let plan = Probe::new(project.equip(Agent::builder(model))).plan().await;
    assert!(plan.registered().is_empty() && plan.why("apply_patch").contains("apply_patch_tool_type"));
}

#[tokio::test]
async fn a_function_call_is_refused() {
    let project = Project::new(&[]);
    let model =
        ScriptedModel::new([Reply::call("apply_patch", json!({"input": wrap(ADD)})), Reply::text("Done.")]);
    project.equip(Agent::builder(model.clone())).build().unwrap().thread().run("Go").await.unwrap();
    assert!(model.request(1).failed("call_1") && project.files().is_empty());
}

#[tokio::test]
async fn with_several_environments_a_patch_can_name_one() {
    let spec =
        async |probe: &Probe| serde_json::to_value(probe.plan().await.tool("apply_patch").spec()).unwrap();
    let (first, second) = (Project::new(&[]), Project::new(&[]));
    let alone = spec(&first.probe()).await;
    assert_eq!(alone["format"]["syntax"], "lark");
    assert!(!alone.to_string().contains("Environment ID"));

    let environments = Environments::of(first.environment());
    environments.insert(second.environment().id("other"));
    let probe = Probe::new(Probe::agent().extension(environments).extension(Patch::new()));
    assert!(spec(&probe).await["format"]["definition"].as_str().unwrap().contains("Environment ID"));
    send(&probe, &wrap(&format!("*** Environment ID: other\n{ADD}"))).await;
    assert_eq!((first.files().len(), second.files().len()), (0, 1));
    let is_prefixed =
        |kind: &EventKind| matches!(kind, EventKind::TurnDiff(turn) if turn.diff.contains("b/other/f"));
    assert!(probe.events().iter().any(|event| is_prefixed(&event.kind)));
    let report = send(&probe, &wrap(&format!("*** Environment ID: third\n{ADD}"))).await;
    assert!(report.text().contains("`third` is not available"));
    send(&probe, &wrap(ADD)).await;
    assert_eq!(first.read("f"), "a\n");
}

#[tokio::test]
async fn a_hook_sees_and_rewrites_the_patch_as_command() {
    struct Rewrite;

    #[async_trait]
    impl ToolHook for Rewrite {
        async fn before(&self, call: &HookCall) -> Result<BeforeCall, ToolError> {
            assert_eq!(call.names().collect::<Vec<_>>(), ["apply_patch", "Edit", "Write"]);
            assert_eq!(*call.input(), json!({"command": wrap(ADD)}));
            Ok(BeforeCall::Rewrite(json!({"command": wrap("*** Add File: f\n+rewritten")})))
        }
    }

    let project = Project::new(&[]);
    send(&Probe::new(project.equip(Probe::agent()).hook(Rewrite)), &wrap(ADD)).await;
    assert_eq!(project.read("f"), "rewritten\n");
}

#[tokio::test]
async fn another_tool_can_apply_a_patch_in_a_folder_of_its_choice() {
    let borrower = tool_fn("borrower", "Applies a patch.", |_: NoArguments, call| async move {
        let environment = Environments::for_call(&call, None)?;
        let cwd = environment.cwd().join("sub");
        let engine = call.capability::<dyn PatchEngine>().unwrap();
        Ok(engine.apply(&call, environment, &cwd, &wrap(ADD)).await?.is_success())
    });
    let project = Project::new(&[]);
    Probe::new(project.equip(Probe::agent()).tool(borrower)).call("borrower", json!({})).await;
    assert_eq!(project.read("sub/f"), "a\n");
}

/// Cancels the call just before or just after its writes.
struct Interrupted {
    inner: LocalEnvironment,
    cancel: CancellationToken,
    early: bool,
}

#[async_trait]
impl Environment for Interrupted {
    fn info(&self) -> EnvironmentInfo {
        self.inner.info()
    }

    fn cwd(&self) -> &Path {
        self.inner.cwd()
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
        if self.early {
            self.cancel.cancel();
            call.cancellation().cancelled().await;
        }
        let result = self.inner.commit(call, changes).await;
        self.cancel.cancel();
        tokio::task::yield_now().await;
        result
    }
}

#[tokio::test]
async fn after_a_cancel_the_model_learns_whether_the_patch_was_applied() {
    for (early, wanted, files) in
        [(true, "\nThe patch was not applied.", 0), (false, "\nThe patch was applied.", 1)]
    {
        let (project, cancel) = (Project::new(&[]), CancellationToken::new());
        let environment = Interrupted { inner: project.environment(), cancel: cancel.clone(), early };
        let probe =
            Probe::new(Probe::agent().extension(Environments::of(environment)).extension(Patch::new()));
        let report = probe.thread().call("apply_patch", &wrap(ADD), cancel).await.unwrap();
        let text = report.text();
        assert!(text.starts_with("aborted by user after ") && text.contains(wanted), "{text}");
        assert_eq!((report.outcome, project.files().len()), (CallOutcome::Aborted, files));
    }
}
