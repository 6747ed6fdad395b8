//! Which shell tools a step gets.

use toolyard_extension_api::{
    Contribution, Diagnostic, Extension, Extensions, FollowUp, Observer, Rank, Revision, ShellType,
    StepContext, ToolContributor, ToolError, ToolExposure, TurnContext, TurnOutcome, async_trait,
};

use crate::kind::Kind;
use crate::sessions::Sessions;
use crate::settings::{SHELL_TOOL, Shell, UNIFIED_EXEC};
use crate::tool::ShellTool;
use crate::{background, guidance};

impl Extension for Shell {
    fn install(self, extensions: &mut Extensions) {
        extensions.contributor(Offer(self)).observer(TellOfSessions);
    }
}

struct TellOfSessions;

#[async_trait]
impl Observer for TellOfSessions {
    async fn turn_finished(&self, turn: &TurnContext, outcome: TurnOutcome) -> Result<(), ToolError> {
        background::tell_host(turn);
        // A turn that waits invites the host to close its thread, which ends the commands.
        let sessions = turn.thread().data().get::<Sessions>().filter(|_| outcome == TurnOutcome::Waiting);
        if let Some(running) = sessions.and_then(|sessions| sessions.running()) {
            turn.emit(Diagnostic::warning(format!(
                "these commands still run, and end when the thread is closed:{running}"
            )));
        }
        Ok(())
    }
}

struct Offer(Shell);

impl ToolContributor for Offer {
    fn contribute(&self, step: &StepContext, tools: &mut Contribution) {
        tools.guard_effect(crate::tool::commands());
        if let Some(reason) = why_no_shell(step) {
            for kind in [Kind::ExecCommand, Kind::WriteStdin, Kind::ShellCommand] {
                tools.withhold(kind.name(), reason);
            }
            return;
        }
        let why_not = why_no_sessions(step);
        for kind in [Kind::ExecCommand, Kind::WriteStdin] {
            match why_not {
                Some(reason) => tools.withhold(kind.name(), reason),
                None => tools.add(ShellTool::new(kind, ToolExposure::Direct, &self.0, step)),
            };
        }
        let exposure = if why_not.is_some() { ToolExposure::Direct } else { ToolExposure::Hidden };
        tools.add(ShellTool::new(Kind::ShellCommand, exposure, &self.0, step));
        let in_its_place = "the feature `unified_exec` is on, so `exec_command` is offered in its place";
        tools.explain(Kind::ShellCommand.name(), why_not.unwrap_or(in_its_place));
        guidance::instruct(tools);
    }

    fn follow_ups(&self, step: &StepContext) -> Vec<FollowUp> {
        background::follow_ups(step)
    }

    fn name(&self) -> &str {
        "Shell"
    }

    /// First of all: these are the tools that a model needs most.
    fn rank(&self) -> Rank {
        Rank(-50)
    }

    fn revision(&self, _step: &StepContext) -> Option<Revision> {
        Some(Revision::FIXED)
    }
}

fn why_no_shell(step: &StepContext) -> Option<&'static str> {
    let environments = &step.settings().environments;
    if !step.enabled(SHELL_TOOL) {
        Some("the feature `shell_tool` is off")
    } else if step.model().shell_type == ShellType::Disabled {
        Some("the model's `shell_type` is `disabled`")
    } else if environments.is_empty() {
        Some("the thread has no environment")
    } else if environments.iter().all(|environment| environment.starting) {
        Some("every environment is still starting")
    } else {
        None
    }
}

fn why_no_sessions(step: &StepContext) -> Option<&'static str> {
    // A guardian may not have `shell_command`, and would otherwise be left with no shell.
    let has_fallback = step.settings().role.allows(&Kind::ShellCommand.name().into());
    if !step.enabled(UNIFIED_EXEC) {
        Some("the feature `unified_exec` is off")
    } else if step.model().shell_type == ShellType::ShellCommand && has_fallback {
        Some("the model's `shell_type` is `shell_command`")
    } else {
        None
    }
}
