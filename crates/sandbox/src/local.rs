use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tempfile::TempDir;
use toolyard_extension_api::serde_json::{Value, json};
use toolyard_extension_api::{
    ApprovalPolicy, Environment, EnvironmentError, EnvironmentInfo, Extension, Extensions, FileChange,
    FileMetadata, Process, SandboxMode, ShellCommand, ToolInvocation, async_trait,
};

use crate::confine::{self, Confinement};
use crate::files;
use crate::launch::{self, Launcher};
use crate::policy::{Policy, Profile};
use crate::process::{LocalProcess, Streams};

/// This machine, with one folder as its workspace.
///
/// By default commands may write in the workspace and have no network, and the host's approver is asked when a model
/// wants more.
#[derive(Clone, Debug)]
pub struct LocalEnvironment {
    cwd: PathBuf,
    policy: Policy,
    launcher: Launcher,
    /// The commands' `TMPDIR`. The shared one holds other programs' files, so it is not writable.
    scratch: Arc<TempDir>,
    unenforceable: Option<String>,
}

impl LocalEnvironment {
    /// An environment with the id `local`. It fails if `cwd` is not a folder, or no temporary folder can be made.
    pub fn new(cwd: impl AsRef<Path>) -> io::Result<Self> {
        launch::check_folder(cwd.as_ref())?;
        let cwd = cwd.as_ref().canonicalize()?;
        let scratch = make_scratch().map_err(|error| {
            let parent = std::env::temp_dir();
            io::Error::new(error.kind(), format!("cannot make a folder in `{}`: {error}", parent.display()))
        })?;
        Ok(Self {
            policy: Policy {
                environment_id: "local".into(),
                mode: SandboxMode::default(),
                approval: ApprovalPolicy::default(),
                writable_roots: vec![cwd.clone()],
                network: false,
                approved_prefixes: Vec::new(),
                unconfined_prefixes: Vec::new(),
            },
            cwd,
            launcher: Launcher::new(),
            scratch: Arc::new(scratch),
            unenforceable: confine::probe().err(),
        })
    }

    /// Sets the name by which a model picks it.
    #[must_use]
    pub fn id(mut self, id: impl Into<String>) -> Self {
        self.policy.environment_id = id.into();
        self
    }

    /// Sets what commands and patches may do without approval.
    #[must_use]
    pub fn sandbox_mode(mut self, mode: SandboxMode) -> Self {
        self.policy.mode = mode;
        self
    }

    /// Sets when a person is asked.
    #[must_use]
    pub fn approval_policy(mut self, policy: ApprovalPolicy) -> Self {
        self.policy.approval = policy;
        self
    }

    /// Makes one more path writable wherever the workspace is. A relative path starts from the workspace.
    ///
    /// Symbolic links are resolved now. Commands cannot write there until the path exists.
    #[must_use]
    pub fn writable_root(mut self, path: impl AsRef<Path>) -> Self {
        let path = self.cwd.join(path);
        let resolved = path.ancestors().find_map(|above| {
            let mut resolved = above.canonicalize().ok()?;
            resolved.extend(path.strip_prefix(above).ok()?);
            Some(resolved)
        });
        self.policy.writable_roots.push(resolved.unwrap_or(path));
        self
    }

    /// Sets whether confined commands may use the network.
    #[must_use]
    pub fn network(mut self, allowed: bool) -> Self {
        self.policy.network = allowed;
        self
    }

    /// Lets commands that start with these words, such as `["cargo", "test"]`, run unasked in the sandbox.
    ///
    /// One that asks for more access still needs approval.
    #[must_use]
    pub fn approved_prefix(mut self, words: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.policy.approved_prefixes.push(words.into_iter().map(Into::into).collect());
        self
    }

    /// Lets commands that start with these words run unasked with any access that they request, outside the sandbox
    /// too, and under every approval policy.
    ///
    /// **This can give a model all of the user's access.** A confined command can plant code that the program then
    /// runs: `git status` runs what `.git/config` names, and `cargo test` runs `build.rs`. Prefer
    /// [`approved_prefix`](Self::approved_prefix).
    #[must_use]
    pub fn unconfined_prefix(mut self, words: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.policy.unconfined_prefixes.push(words.into_iter().map(Into::into).collect());
        self
    }

    /// Keeps these environment variables from commands, as well as the keys of well-known model providers.
    #[must_use]
    pub fn withhold_variables(mut self, names: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.launcher.withheld.extend(names.into_iter().map(Into::into));
        self
    }

    /// Sets whether a command that asks for a login shell gets one.
    ///
    /// It is off by default: a profile slows every command, and may export a withheld key again.
    #[must_use]
    pub fn login_shell(mut self, allowed: bool) -> Self {
        self.launcher.login = allowed;
        self
    }

    /// Runs every command with this POSIX shell, whichever one a model names.
    #[must_use]
    pub fn fixed_shell(mut self, path: impl Into<PathBuf>) -> Self {
        self.launcher.shell = path.into();
        self.launcher.fixed = true;
        self
    }

    /// Whether this machine can confine commands, or why not. Where it cannot, they need approval to run unconfined.
    pub fn confinement(&self) -> Result<(), &str> {
        self.unenforceable.as_deref().map_or(Ok(()), Err)
    }

    fn start(
        &self,
        call: &ToolInvocation,
        command: &ShellCommand,
        profile: Option<&Profile>,
    ) -> io::Result<LocalProcess> {
        let mut shell = self.launcher.command(call, command);
        // An escalated command gets it too, to find what a confined one left there.
        if self.policy.mode != SandboxMode::DangerFullAccess {
            shell.env("TMPDIR", self.scratch.path());
        }
        let streams = if command.tty { Streams::terminal()? } else { Streams::pipe()? };
        let confinement = profile
            .map(|profile| Confinement::new(profile, self.scratch.path(), streams.child_terminal()))
            .transpose()?;
        let note = profile.map(|profile| self.note(profile));
        LocalProcess::start(shell, streams, confinement, note, Arc::clone(&self.scratch))
    }

    fn note(&self, profile: &Profile) -> String {
        let places: String = profile.writable.iter().map(|path| format!("{}, ", path.display())).collect();
        let network = if profile.network { "" } else { " and has no network" };
        let remedy = match self.policy.approval {
            ApprovalPolicy::Never => "No more can be approved here, so work within that.",
            _ => {
                "If the sandbox caused the failure, run it again with `sandbox_permissions` set to \
                 `require_escalated` and a `justification`."
            }
        };
        format!("The command ran in a sandbox that can write only in {places}$TMPDIR{network}. {remedy}")
    }
}

fn make_scratch() -> io::Result<TempDir> {
    use std::os::unix::fs::PermissionsExt;
    tempfile::Builder::new()
        .prefix("toolyard-")
        .permissions(PermissionsExt::from_mode(0o700))
        .tempdir_in(std::env::temp_dir().canonicalize()?)
}

#[async_trait]
impl Environment for LocalEnvironment {
    fn info(&self) -> EnvironmentInfo {
        let mut info = EnvironmentInfo::new(self.policy.environment_id.clone());
        info.never_asks = self.policy.approval == ApprovalPolicy::Never;
        info.fixed_shell = self.launcher.fixed;
        info
    }

    fn telemetry_tags(&self) -> Vec<(&'static str, String)> {
        // The names that configuration uses.
        let name = |value: Value| value.as_str().unwrap_or_default().to_owned();
        let (mode, approval) = (self.policy.mode, self.policy.approval);
        vec![("sandbox", name(json!(mode))), ("approval_policy", name(json!(approval)))]
    }

    fn cwd(&self) -> &Path {
        &self.cwd
    }

    async fn spawn(
        &self,
        call: &ToolInvocation,
        command: ShellCommand,
    ) -> Result<Box<dyn Process>, EnvironmentError> {
        // Nobody is asked about a command that cannot start, and what they see is what will run.
        let command = self.launcher.settle(command)?;
        let profile = self.policy.admit_command(call, &command, self.unenforceable.as_deref()).await?;
        Ok(Box::new(self.start(call, &command, profile.as_ref())?))
    }

    async fn metadata(&self, path: &Path) -> Result<Option<FileMetadata>, EnvironmentError> {
        files::metadata(path).await
    }

    async fn read(&self, path: &Path, max_bytes: u64) -> Result<Vec<u8>, EnvironmentError> {
        files::read(path, max_bytes).await
    }

    async fn commit(&self, call: &ToolInvocation, changes: Vec<FileChange>) -> Result<(), EnvironmentError> {
        files::commit(&self.policy, call, changes).await
    }
}

impl Extension for LocalEnvironment {
    fn install(self, extensions: &mut Extensions) {
        extensions.environment(self);
    }
}
