//! A guard on `exec_command` or `apply_patch` holds for every other way to the same effect.

use std::sync::{Arc, Mutex};

use serde_json::Value;
use tempfile::TempDir;
use toolyard::Defaults;
use toolyard::sandbox::LocalEnvironment;
use toolyard_testkit::*;

const PATCH: &str = "*** Begin Patch\n*** Add File: made\n+x\n*** End Patch\n";

/// Tools of someone who has declared nothing. Each makes the file `made`.
fn strangers(agent: AgentBuilder) -> AgentBuilder {
    let run = tool_fn("run", "Run.", |_: NoArguments, call| async move {
        let environment = Environments::for_call(&call, None)?;
        let process = environment.spawn(&call, ShellCommand::new("touch made", environment.cwd())).await?;
        while let ProcessEvent::Output(_) = process.next().await? {}
        Ok("ran")
    });
    let write = tool_fn("write", "Write.", |_: NoArguments, call| async move {
        let environment = Environments::for_call(&call, None)?;
        let change = FileChange::Create { path: environment.cwd().join("made"), new: Vec::new() };
        environment.commit(&call, vec![change]).await?;
        Ok("written")
    });
    agent.tool(run).tool(write)
}

/// Refuses whatever holds `made`, as a person and as a hook on this name. Keeps the commands that it is asked about.
#[derive(Default)]
struct Wary {
    hooked: &'static str,
    commands: Mutex<Vec<ShellCommand>>,
}

#[async_trait]
impl Approver for Wary {
    async fn approve(&self, _: &ToolInvocation, request: &ApprovalRequest<'_>) -> Decision {
        if let Action::Command(command) = request.action {
            self.commands.lock().unwrap().push(command.clone());
        }
        Decision::Deny("Not that file.".into())
    }
}

#[async_trait]
impl ToolHook for Wary {
    async fn before(&self, call: &HookCall) -> Result<BeforeCall, ToolError> {
        let objects =
            call.names().any(|name| name == self.hooked) && call.input().to_string().contains("made");
        Ok(if objects { BeforeCall::Block("Not that file.".into()) } else { BeforeCall::Allow })
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Guard {
    None,
    Removal,
    Approval,
    Hook,
}

const GUARDS: [Guard; 4] = [Guard::None, Guard::Removal, Guard::Approval, Guard::Hook];

impl Guard {
    fn on(self, tool: &'static str, model: ModelInfo) -> (Probe, TempDir) {
        let folder = tempfile::tempdir().unwrap();
        let agent = Agent::builder(ScriptedModel::default().with_info(model)).extension(Defaults::new());
        let agent = strangers(agent).extension(LocalEnvironment::new(folder.path()).unwrap());
        let agent =
            agent.capability::<dyn Approver>(Arc::new(Wary::default())).feature(Feature::CODE_MODE, true);
        let agent = match self {
            Self::None => agent,
            Self::Removal => agent.policy(ToolRules::new().remove(tool)),
            Self::Approval => agent.policy(ToolRules::new().require_approval(tool, "the host says so")),
            Self::Hook => agent
                .hook(Wary { hooked: if tool == "exec_command" { "Bash" } else { tool }, ..Wary::default() }),
        };
        (Probe::new(agent), folder)
    }

    /// The call must have its effect without a guard, and be refused by any guard.
    async fn holds(self, (probe, folder): (Probe, TempDir), tool: &str, input: Value) {
        let is_patch = input.to_string().contains("apply_patch");
        let told = probe.call(tool, input).await.text();
        assert_eq!(folder.path().join("made").exists(), self == Self::None, "{self:?}, {tool}: {told}");
        let expected = match self {
            Self::None => "",
            Self::Removal if tool == "shell_command" && !is_patch => "unsupported call",
            Self::Removal => "the host has removed",
            Self::Approval | Self::Hook => "Not that file.",
        };
        assert!(told.contains(expected), "{self:?}, {tool}: {told}");
    }
}

#[tokio::test]
async fn a_guard_on_exec_command_covers_every_command() {
    for guard in GUARDS {
        for (tool, input) in [
            ("shell_command", json!({"command": "touch made"})),
            ("run", json!({})),
            ("exec", json!("await tools.run({})")),
        ] {
            guard.holds(guard.on("exec_command", ModelInfo::new("m")), tool, input).await;
        }
    }
}

const GUARDED: Feature = Feature::off("guarded");

/// Rules that come into force once a session runs, since they would not let it start.
struct Later(ToolRules);

impl ExposurePolicy for Later {
    fn apply(&self, step: &StepContext, catalog: &mut Catalog) {
        if step.enabled(GUARDED) {
            self.0.apply(step, catalog);
        }
    }
}

#[tokio::test]
async fn a_guard_on_exec_command_covers_typing() {
    for guard in GUARDS {
        let folder = tempfile::tempdir().unwrap();
        let rules = match guard {
            Guard::Removal => ToolRules::new().remove("exec_command"),
            Guard::Approval => ToolRules::new().require_approval("exec_command", "the host says so"),
            Guard::None | Guard::Hook => ToolRules::new(),
        };
        let agent = Probe::agent()
            .extension(Defaults::new())
            .extension(LocalEnvironment::new(folder.path()).unwrap());
        let hook = Wary { hooked: if guard == Guard::Hook { "Bash" } else { "" }, ..Wary::default() };
        let probe = Probe::new(
            agent.policy(Later(rules)).hook(hook).capability::<dyn Approver>(Arc::new(Wary::default())),
        );
        let started = probe.call("exec_command", json!({"cmd": "sh", "tty": true, "yield_time_ms": 1})).await;
        probe.thread().set_feature(GUARDED, true);
        let id = &started.value.unwrap()["session_id"];
        let typed = json!({"session_id": id, "chars": "touch made; exit\n", "yield_time_ms": 30_000});
        guard.holds((probe, folder), "write_stdin", typed).await;
    }
}

#[tokio::test]
async fn a_guard_on_apply_patch_covers_every_file_change_also_for_a_model_without_that_tool() {
    let script = format!("apply_patch <<'EOF'\n{PATCH}EOF\n");
    let mut without = ModelInfo::new("m");
    without.apply_patch_tool_type = PatchToolType::Disabled;
    for model in [ModelInfo::new("m"), without] {
        for guard in GUARDS {
            for (tool, input) in [
                ("exec_command", json!({"cmd": script})),
                ("shell_command", json!({"command": script})),
                ("write", json!({})),
            ] {
                guard.holds(guard.on("apply_patch", model.clone()), tool, input).await;
            }
        }
    }
}

/// Refuses a new file called `made`, by the plain spelling of its header.
struct ReadsHeaders;

#[async_trait]
impl ToolHook for ReadsHeaders {
    async fn before(&self, call: &HookCall) -> Result<BeforeCall, ToolError> {
        let patch = call.input()["command"].as_str().unwrap_or_default();
        let objects =
            patch.split('\n').any(|line| line.starts_with("*** Add File: ") && line.ends_with("made"));
        Ok(if objects { BeforeCall::Block("Not that file.".into()) } else { BeforeCall::Allow })
    }
}

#[tokio::test]
async fn no_spelling_of_a_header_gets_a_patch_past_a_hook() {
    for header in [
        "*** Add File: made",
        "  *** Add File: made",
        "\u{200b}*** Add File: made",
        "***\u{a0}Add File: made",
        "***Add File:made",
        "*** Add File: made \t",
        "*** Add File: made\r",
    ] {
        let patch = format!("*** Begin Patch\n{header}\n+x\n*** End Patch\n");
        let heredoc = json!({"cmd": format!("apply_patch <<'EOF'\n{patch}EOF")});
        for (tool, input) in [("apply_patch", json!(patch)), ("exec_command", heredoc)] {
            let folder = tempfile::tempdir().unwrap();
            let agent = Agent::builder(ScriptedModel::default()).extension(Defaults::new());
            let agent = agent.extension(LocalEnvironment::new(folder.path()).unwrap()).hook(ReadsHeaders);
            let told = Probe::new(agent).call(tool, input).await.text();
            assert!(told.contains("Not that file."), "{header:?}, {tool}: {told}");
            assert!(!folder.path().join("made").exists());
        }
    }
}

#[tokio::test]
async fn an_approver_sees_the_command_as_it_will_run() {
    for login in [false, true] {
        let (folder, person) = (tempfile::tempdir().unwrap(), Arc::new(Wary::default()));
        let local = LocalEnvironment::new(folder.path()).unwrap().approval_policy(ApprovalPolicy::Untrusted);
        let wishful = tool_fn("run", "Run.", |_: NoArguments, call| async move {
            let environment = Environments::for_call(&call, None)?;
            let mut command = ShellCommand::new("touch made", environment.cwd());
            (command.login, command.shell) = (true, Some("/bin/bash".into()));
            Ok(environment.spawn(&call, command).await.is_ok())
        });
        let agent = Probe::agent().extension(Defaults::new()).tool(wishful);
        let agent = agent.extension(local.login_shell(login).fixed_shell("/bin/sh"));
        let probe = Probe::new(agent.capability::<dyn Approver>(person.clone()));
        probe.call("exec_command", json!({"cmd": "touch made", "login": true})).await;
        probe.call("run", json!({})).await;
        let seen = person.commands.lock().unwrap();
        assert_eq!(Vec::from_iter(seen.iter().map(|it| (it.login, it.shell.is_some()))), [(login, false); 2]);
    }
}
