//! How the runtime and hooks are to treat the three tools.

use std::time::Duration;

use toolyard_extension_api::serde_json::{Map, Value};
use toolyard_extension_api::{
    Action, Assessment, Concurrency, EffectKind, Environments, FunctionCallError, GuardedEffect, HookInput,
    OnCancel, StepContext, ToolExecutor, ToolExposure, ToolInvocation, ToolOutput, ToolPayload, ToolSpec,
    async_trait, json,
};

use crate::arguments::Input;
use crate::heredoc::{patch_script, script_of};
use crate::kind::Kind;
use crate::sessions::Sessions;
use crate::{Shell, report, run, spec};

const HOOK_NAME: &str = "Bash";

/// A guard on either tool that starts commands holds for every command.
pub(crate) fn commands() -> GuardedEffect {
    GuardedEffect::new(
        EffectKind::Commands,
        [Kind::ExecCommand.name(), Kind::ShellCommand.name()],
        |action| {
            let Action::Command(command) = action else { return HookInput::new(HOOK_NAME, json!({})) };
            HookInput::new(
                HOOK_NAME,
                json!({"command": command.script, "workdir": command.workdir.to_string_lossy()}),
            )
        },
    )
}

/// The parameters that say where and how freely a script runs. Hooks see and may change them.
const CIRCUMSTANCES: [&str; 5] =
    ["shell", "workdir", "environment_id", "sandbox_permissions", "additional_permissions"];

pub(crate) struct ShellTool {
    kind: Kind,
    exposure: ToolExposure,
    spec: ToolSpec,
    shell: Shell,
}

impl ShellTool {
    pub(crate) fn new(kind: Kind, exposure: ToolExposure, shell: &Shell, step: &StepContext) -> Self {
        Self { kind, exposure, spec: spec::spec(kind, shell, step), shell: shell.clone() }
    }
}

#[async_trait]
impl ToolExecutor for ShellTool {
    fn spec(&self) -> ToolSpec {
        self.spec.clone()
    }

    async fn handle(&self, call: ToolInvocation) -> Result<ToolOutput, FunctionCallError> {
        match self.kind {
            Kind::ExecCommand => run::exec_command(&self.shell, &call).await,
            Kind::WriteStdin => run::write_stdin(&self.shell, &call).await,
            Kind::ShellCommand => run::shell_command(&self.shell, &call).await,
        }
    }

    async fn assess(&self, call: &ToolInvocation) -> Result<Assessment, FunctionCallError> {
        if self.kind == Kind::WriteStdin { run::assess_typing(call) } else { run::assess(call).await }
    }

    fn exposure(&self) -> ToolExposure {
        self.exposure
    }

    fn concurrency(&self) -> Concurrency {
        if self.kind == Kind::WriteStdin { Concurrency::Serial } else { Concurrency::Parallel }
    }

    fn is_allowed_in_plan_mode(&self) -> bool {
        true
    }

    fn on_cancel(&self) -> OnCancel {
        OnCancel::CleanUp
    }

    fn aborted_text(&self, elapsed: Duration, partial: Option<&ToolOutput>) -> String {
        report::aborted(elapsed, partial)
    }

    fn telemetry_tags(&self, call: &ToolInvocation) -> Vec<(&'static str, String)> {
        if self.kind == Kind::WriteStdin {
            return Vec::new();
        }
        let arguments = HookInput::of(call).input;
        let Ok(environment) =
            Environments::for_call(call, arguments.at("environment_id").as_str().as_deref())
        else {
            return Vec::new();
        };
        let mut tags = vec![("environment", environment.info().id)];
        tags.extend(environment.telemetry_tags());
        if arguments.at("sandbox_permissions") == "require_escalated" {
            tags.push(("escalation", "requested".into()));
        }
        tags
    }

    fn hook_input(&self, call: &ToolInvocation) -> HookInput {
        if self.kind == Kind::WriteStdin {
            return typing(call);
        }
        let arguments = HookInput::of(call).input;
        let command = arguments.at(self.kind.script_key()).as_str().unwrap_or_default();
        let mut view = HookInput::new(HOOK_NAME, json!({"command": command}));
        for key in CIRCUMSTANCES.into_iter().filter(|key| !arguments.at(key).is_null()) {
            view.input = view.input.with(key, arguments.at(key));
        }
        if let Some(script) = patch_script(&command).filter(|script| script.alone) {
            // It changes files as `apply_patch` does, so it answers to that tool's guards too.
            view.aliases = vec!["apply_patch".into(), "Edit".into(), "Write".into()];
            view.input =
                view.input.with("patch", script.standalone(arguments.at("workdir").as_str().as_deref()));
        }
        view
    }

    fn apply_hook_rewrite(
        &self,
        call: &ToolInvocation,
        input: Value,
    ) -> Result<ToolPayload, FunctionCallError> {
        let mut arguments: Map<String, Value> = call.arguments()?;
        for key in CIRCUMSTANCES {
            match input.get(key) {
                Some(Value::Null) => drop(arguments.remove(key)),
                Some(value) => drop(arguments.insert(key.into(), value.clone())),
                None => {}
            }
        }
        let command = input["command"].as_str().map(str::to_owned).or_else(|| {
            // Hooks saw the patch with the folder in its paths.
            arguments.remove("workdir");
            input["patch"].as_str().map(script_of)
        });
        let Some(command) = command else {
            return Err(FunctionCallError::respond(
                "Tool call blocked: a hook rewrote its input to one without the string `command`.",
            ));
        };
        arguments.insert(self.kind.script_key().into(), command.into());
        Ok(ToolPayload::function(Value::Object(arguments).to_string()))
    }
}

/// Typed text may be a command, so guards see it as one. The output is still that of the session's script.
fn typing(call: &ToolInvocation) -> HookInput {
    let input = call.arguments::<Input>().ok();
    let typed = input.as_ref().map_or("", Input::chars);
    let script = input.as_ref().and_then(|input| Sessions::of(call).script(input.id()?)).unwrap_or_default();
    let mut view = HookInput::new(HOOK_NAME, json!({"command": typed, "typed_into": script}));
    view.input_after = Some(json!({"command": script}).into());
    view.skip_pre_hooks = typed.is_empty();
    view
}
