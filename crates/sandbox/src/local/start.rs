//! From a command to its process.

use std::io;
use std::path::Path;
use std::sync::Arc;

use toolyard_extension_api::{
    Action, ApprovalPolicy, Concern, EnvironmentError, Process, ProcessEvent, SandboxMode, ShellCommand,
    ToolInvocation,
};
use toolyard_process::Program;

use super::LocalEnvironment;
use crate::confine::{self, Isolation};
use crate::explain::{CommandTrace, Seen};
use crate::launch::{check_folder, unstarted};
use crate::places::{Profile, Rule, TMP};
use crate::policy::{Connections, GitAccess};
use crate::process::{LocalProcess, Streams};
use crate::system::path_of;

impl LocalEnvironment {
    /// Nobody is asked about a command that cannot start.
    fn startable(&self, command: ShellCommand) -> io::Result<ShellCommand> {
        let command = self.launcher.check(command)?;
        check_folder(&command.workdir).or_else(|missing| {
            let private = self.plain_sight()?.0.map(|(_, view)| view.locate(&command.workdir));
            private.filter(|folder| folder.is_dir()).map(drop).ok_or(missing)
        })?;
        Ok(command)
    }

    /// All that [`Self::start`] would ask about, as far as that shows without running anything.
    pub(super) fn judge_start(
        &self,
        call: &ToolInvocation,
        command: &ShellCommand,
    ) -> Result<Vec<Concern>, EnvironmentError> {
        let command = self.startable(command.clone())?;
        let (profile, concern) = self.policy.judge_command(call, &command, self.unenforceable.as_deref())?;
        let mut concerns = Vec::from_iter(concern);
        if let Some(profile) = profile {
            match self.isolation(call.step().is_planning())? {
                Ok(_) => _ = self.policy.judge_git(call, &command, &profile, &mut concerns)?,
                Err(why) => concerns.extend(self.policy.judge_partial(call, why)?),
            }
        }
        Ok(concerns)
    }

    pub(super) async fn start(
        &self,
        call: &ToolInvocation,
        command: ShellCommand,
    ) -> Result<LocalProcess, EnvironmentError> {
        let command = self.startable(command)?;
        let profile = self.policy.admit_command(call, &command, self.unenforceable.as_deref()).await?;
        let program = self.launcher.program(call, &command);
        if profile.as_ref().is_none_or(|profile| profile.network) {
            // Nothing shows whether it uses the network that it has.
            call.thread().mark_outside_content();
        }
        let Some(profile) = profile else { return Ok(self.start_unconfined(program)?) };
        let (isolation, git) = match self.isolation(call.step().is_planning())? {
            Ok(isolation) => (Some(isolation), self.admit_git(call, &command, &profile, isolation).await?),
            Err(why) => {
                self.policy
                    .enforce(call, Action::Command(&command), self.policy.judge_partial(call, why)?)
                    .await?;
                (None, None)
            }
        };
        Ok(self.start_confined(call, command, program, profile, isolation, git)?)
    }

    async fn admit_git(
        &self,
        call: &ToolInvocation,
        command: &ShellCommand,
        profile: &Profile,
        isolation: &Arc<Isolation>,
    ) -> Result<Option<GitAccess>, EnvironmentError> {
        let mut concerns = Vec::new();
        let Some(mut git) = self.policy.judge_git(call, command, profile, &mut concerns)? else {
            return Ok(None);
        };
        self.policy.enforce(call, Action::Command(command), concerns).await?;
        // Only Git knows what it ignores. It lists a repository as a folder, and is confined while it does.
        let ignored = if git.is_forced { "" } else { " --exclude-standard" };
        let root = git.repository.root.clone();
        let ask = |script: &str| self.ask_git(call, ShellCommand::new(script, &root), profile, isolation);
        let names = ask(&format!("git ls-files -z --others{ignored} 2>/dev/null")).await?;
        if git.may_commit {
            git.stand_in_for(&ask(GitAccess::MISSING_IDENTITY).await?);
        }
        let folders = names.split(|byte| *byte == 0).filter_map(|name| name.strip_suffix(b"/"));
        let nested = folders.filter_map(path_of).map(|name| root.join(name)).collect();
        self.policy.admit_nested(call, command, &mut git, nested).await?;
        Ok(Some(git))
    }

    /// What a script of ours prints. It cannot change the repository, or run a program that a command has planted.
    async fn ask_git(
        &self,
        call: &ToolInvocation,
        script: ShellCommand,
        profile: &Profile,
        isolation: &Arc<Isolation>,
    ) -> io::Result<Vec<u8>> {
        let mut program = self.launcher.program(call, &script);
        program.retain_path(|folder| folder.canonicalize().is_ok_and(|folder| !profile.may_write(&folder)));
        let process = self.start_confined(call, script, program, profile.clone(), Some(isolation), None)?;
        let mut printed = Vec::new();
        while let ProcessEvent::Output(more) = process.next().await? {
            printed.extend(more);
        }
        Ok(printed)
    }

    fn start_unconfined(&self, program: Program) -> io::Result<LocalProcess> {
        // An escalated command finds there what a confined one left.
        let has_sandbox = self.policy.mode != SandboxMode::DangerFullAccess;
        let scratch = has_sandbox.then(|| self.policy.places.scratch().cloned()).transpose()?;
        let program = program.envs(scratch.as_ref().map(|scratch| ("TMPDIR", scratch.tmp())));
        let streams = if program.terminal { Streams::terminal(None)? } else { Streams::pipe()? };
        let child = program.spawn(streams.stdio()?).map_err(|error| unstarted(&program, &error))?;
        let process = LocalProcess::new(child, streams, None, scratch)?;
        #[cfg(windows)]
        let process = process.run_by(program.name.as_ref());
        Ok(process)
    }

    fn start_confined(
        &self,
        call: &ToolInvocation,
        command: ShellCommand,
        mut program: Program,
        profile: Profile,
        isolation: Option<&Arc<Isolation>>,
        git: Option<GitAccess>,
    ) -> io::Result<LocalProcess> {
        let (places, network) = (&self.policy.places, profile.network);
        let scratch = places.scratch()?;
        places.make_own_folders(&profile)?;
        let view =
            places.view(&profile, git.as_ref().map(|git| &git.repository), isolation.map(|_| &**scratch));
        places.make_hidden_folders(&view);
        let has_own_tmp = matches!(view.rule(TMP.as_ref()), Rule::Private(_));
        let tmp = if has_own_tmp { Path::new(TMP).to_owned() } else { scratch.tmp() };
        // Go builds nothing without a cache that it can write to.
        program.env.entry("GOCACHE".into()).or_insert_with(|| tmp.join(".go-build").into());
        program = program.envs([("TMPDIR", tmp)]);
        git.iter().for_each(|git| git.prepare(&mut program, &view));

        let listeners = isolation.and_then(|isolation| isolation.listeners()).filter(|_| !network);
        let judge =
            || Connections { policy: self.policy.clone(), call: call.clone(), command: command.clone() };
        let pass =
            listeners.map(|listeners| self.proxy.admit(listeners, &self.domains, judge())).transpose()?;
        if !network {
            // The user's proxy is out of reach, and its address may hold a password.
            program.env.retain(|name, _| !name.to_ascii_lowercase().as_encoded_bytes().ends_with(b"_proxy"));
        }
        if !network && pass.is_none() {
            // Cargo would fail to update its index, although its cache may have all that it needs.
            program.env.entry("CARGO_NET_OFFLINE".into()).or_insert_with(|| "true".into());
        }
        program = program.envs(pass.iter().flat_map(|pass| pass.variables()));

        let terminals = isolation.map(|isolation| isolation.terminals());
        let streams = if command.tty { Streams::terminal(terminals)? } else { Streams::pipe()? };
        let spawn = || confine::spawn(&program, streams.stdio()?, (&view, network), scratch, isolation);
        // Another program may remove a path, such as a repository, between its listing and its mount.
        let again =
            |error: io::Error| if error.kind() == io::ErrorKind::NotFound { spawn() } else { Err(error) };
        let child = spawn().or_else(again).or_else(again).map_err(|error| {
            if matches!(view.rule(&command.workdir), Rule::Hidden | Rule::Private(_))
                && error.kind() == io::ErrorKind::NotFound
            {
                let message =
                    format!("the sandbox hides the working directory `{}`", command.workdir.display());
                return io::Error::new(error.kind(), message);
            }
            unstarted(&program, &error)
        })?;
        let (is_isolated, may_ask) = (isolation.is_some(), self.policy.approval != ApprovalPolicy::Never);
        let withheld = self.launcher.withheld_names();
        let trace = CommandTrace {
            script: command.script,
            workdir: command.workdir,
            view,
            network,
            is_isolated,
            may_ask,
            is_planning: call.step().is_planning(),
            had_git: git.is_some(),
            stand_ins: git.iter().flat_map(|git| git.stand_ins.clone()).collect(),
            git,
            withheld,
            pass,
            seen: Seen::default(),
        };
        LocalProcess::new(child, streams, Some(trace), Some(Arc::clone(scratch)))
    }
}
