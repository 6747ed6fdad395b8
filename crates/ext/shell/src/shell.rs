//! Which shell tools a step gets.

use std::time::Duration;

use toolyard_extension_api::{
    Contribution, Diagnostic, Extension, Extensions, Feature, FollowUp, Observer, Rank, Revision, ShellType,
    StepContext, ToolContributor, ToolError, ToolExposure, TurnContext, TurnOutcome, async_trait,
};

use crate::sessions::Sessions;
use crate::tool::{Kind, ShellTool};
use crate::{background, guidance};

/// Whether there are shell tools at all. On by default.
pub const SHELL_TOOL: Feature = Feature::on("shell_tool");
/// Whether `exec_command` and `write_stdin` take the place of `shell_command`. On by default.
pub const UNIFIED_EXEC: Feature = Feature::on("unified_exec");
/// Whether a command may ask for particular paths or the network, short of running unconfined. Off by default.
pub const EXEC_PERMISSION_APPROVALS: Feature = Feature::off("exec_permission_approvals");

/// The extension that lets a model run commands.
#[derive(Clone, Debug)]
#[must_use]
pub struct Shell {
    pub(crate) max_processes: usize,
    pub(crate) max_buffer_bytes: usize,
    pub(crate) default_timeout: Duration,
    pub(crate) max_wait: Duration,
}

impl Shell {
    /// The shell tools, with the default limits.
    pub fn new() -> Self {
        Self {
            max_processes: 64,
            max_buffer_bytes: 1 << 20,
            default_timeout: Duration::from_secs(10),
            max_wait: Duration::from_secs(300),
        }
    }

    /// Sets how many commands one thread may have running. The default is 64.
    pub fn max_processes(self, count: usize) -> Self {
        Self { max_processes: count, ..self }
    }

    /// Sets how much of a command's unread output is kept, half from each end. The default is 1 MiB.
    pub fn max_buffer_bytes(self, bytes: usize) -> Self {
        Self { max_buffer_bytes: bytes, ..self }
    }

    /// Sets how long a `shell_command` without `timeout_ms` may run. The default is 10 seconds.
    pub fn default_timeout(self, timeout: Duration) -> Self {
        Self { default_timeout: timeout, ..self }
    }

    /// Sets how long a `write_stdin` that types nothing may wait. The default is 5 minutes.
    pub fn max_wait(self, wait: Duration) -> Self {
        Self { max_wait: wait, ..self }
    }
}

impl Default for Shell {
    fn default() -> Self {
        Self::new()
    }
}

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
