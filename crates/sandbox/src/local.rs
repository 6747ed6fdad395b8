use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use toolyard_base::lock;
use toolyard_extension_api::serde_json::{Value, json};
use toolyard_extension_api::{
    Action, ApprovalPolicy, Environment, EnvironmentError, EnvironmentInfo, Extension, Extensions,
    FileAttributes, FileChange, FileHits, FileMetadata, FileQuery, HostPath, Permissions, Process,
    SandboxMode, ShellCommand, ToolInvocation, Verdict, async_trait,
};
use toolyard_process::Resource;

use crate::confine::{self, Isolation, Outlets};
use crate::files::{self, VisiblePaths};
use crate::launch::{self, Launcher};
use crate::places::{Places, Profile};
use crate::policy::Policy;
use crate::proxy::{Domain, Proxy};
use crate::resolve::resolve;

mod start;

/// This machine, with one folder as its workspace.
///
/// By default commands may write in the workspace but not in `.git`, cannot read keys, and have no network. The host's
/// approver is asked when a model wants more.
#[derive(Clone, Debug)]
pub struct LocalEnvironment {
    policy: Policy,
    launcher: Launcher,
    domains: Vec<Domain>,
    journals: files::Journals,
    unenforceable: Option<String>,
    /// Made for the first command. The error is why this machine has no namespaces.
    isolation: Arc<OnceLock<Result<Arc<Isolation>, String>>>,
    /// The same for plan mode, whose commands reach neither the proxy nor the servers that earlier ones started.
    seclusion: Arc<OnceLock<Result<Arc<Isolation>, String>>>,
    proxy: Arc<Proxy>,
}

impl LocalEnvironment {
    /// An environment with the id `local`. It fails if `cwd` is not a folder.
    pub fn new(cwd: impl AsRef<Path>) -> io::Result<Self> {
        launch::check_folder(cwd.as_ref())?;
        let (workspace, probe) = (cwd.as_ref().canonicalize()?, confine::probe());
        let launcher = Launcher::new(&workspace);
        let (mut places, journals) = (Places::new(workspace), files::Journals::default());
        places.own_folders.push(journals.folder().to_owned());
        Ok(Self {
            policy: Policy {
                environment_id: "local".into(),
                mode: SandboxMode::default(),
                approval: ApprovalPolicy::default(),
                writable_roots: Vec::from_iter(
                    Some(places.workspace.clone()).filter(|cwd| !places.home.is_in(cwd)),
                ),
                places,
                network: false,
                accepts_partial: false,
                reads_posix: launch::reads_posix(&launcher.shell),
                approved_prefixes: Vec::new(),
                unconfined_prefixes: Vec::new(),
            },
            launcher,
            domains: Vec::new(),
            journals,
            unenforceable: probe().err(),
            isolation: Arc::default(),
            seclusion: Arc::default(),
            proxy: Arc::default(),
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
        let path = self.cwd().join(path);
        self.policy.writable_roots.push(resolve(&path).map_or(path, |resolved| resolved.path));
        self
    }

    /// Hides a file or folder, as the user's keys are hidden. No grant makes it writable.
    #[must_use]
    pub fn hide(mut self, path: impl AsRef<Path>) -> Self {
        let path = self.cwd().join(path);
        self.policy.places.hidden.push(path);
        self
    }

    /// Makes a path readable that is hidden, or lies in a hidden folder or in the machine's `/tmp`.
    #[must_use]
    pub fn reveal(mut self, path: impl AsRef<Path>) -> Self {
        let path = self.cwd().join(path);
        self.policy.places.readable.extend(resolve(&path).map(|resolved| resolved.path));
        self
    }

    /// Keeps a file or folder read-only, also in the workspace and under any grant. Commands can make one that is missing.
    #[must_use]
    pub fn protect(mut self, path: impl AsRef<Path>) -> Self {
        let path = self.cwd().join(path);
        self.policy.places.protected.push(path);
        self
    }

    /// Sets whether confined commands have the machine's whole network, its loopback included.
    #[must_use]
    pub fn network(mut self, allowed: bool) -> Self {
        self.policy.network = allowed;
        self
    }

    /// Lets confined commands reach a host, through a proxy. With any such host, others are put to the approver.
    ///
    /// ```
    /// let local = toolyard_sandbox::LocalEnvironment::new(".")?.allow_domain("*.crates.io".parse()?);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[must_use]
    pub fn allow_domain(mut self, domain: Domain) -> Self {
        self.domains.push(domain);
        // Those of a clone may have been made without a proxy.
        (self.isolation, self.proxy) = Default::default();
        self
    }

    /// Sets whether commands run unasked on a machine without user namespaces, where the sandbox holds only in part.
    #[must_use]
    pub fn accept_partial(mut self, accepted: bool) -> Self {
        self.policy.accepts_partial = accepted;
        self
    }

    /// Limits the memory that each process of a command can allocate.
    #[must_use]
    pub fn max_memory_bytes(self, bytes: u64) -> Self {
        self.limit(Resource::Data, bytes)
    }

    /// Limits the size to which a command can grow a file.
    #[must_use]
    pub fn max_file_bytes(self, bytes: u64) -> Self {
        self.limit(Resource::Fsize, bytes)
    }

    /// Limits the processes and threads of all confined commands together. For others it counts all of the user's, and
    /// root has no such limit.
    #[must_use]
    pub fn max_processes(self, count: u64) -> Self {
        self.limit(Resource::Nproc, count)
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
    /// runs: `make` runs the `Makefile`, and `cargo test` runs `build.rs`. Prefer
    /// [`approved_prefix`](Self::approved_prefix).
    #[must_use]
    pub fn unconfined_prefix(mut self, words: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.policy.unconfined_prefixes.push(words.into_iter().map(Into::into).collect());
        self
    }

    /// Keeps these environment variables from commands, as well as those that [look secret](toolyard_extension_api::looks_secret).
    #[must_use]
    pub fn withhold_variables(mut self, names: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.launcher.withheld.extend(names.into_iter().map(Into::into));
        self.launcher.secrets.take();
        self
    }

    /// Lets commands see these variables although they look secret, unless they are withheld by name.
    #[must_use]
    pub fn pass_variables(mut self, names: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.launcher.passed.extend(names.into_iter().map(Into::into));
        self.launcher.secrets.take();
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

    /// Runs every command with this POSIX shell, whichever one a model names. On Windows it may also be PowerShell or `cmd`.
    #[must_use]
    pub fn fixed_shell(mut self, path: impl Into<PathBuf>) -> Self {
        self.launcher.shell = path.into();
        self.launcher.fixed = true;
        self.policy.reads_posix = launch::reads_posix(&self.launcher.shell);
        self
    }

    /// Sets the folder for the journals from which interrupted file changes are recovered. A relative path starts from
    /// the workspace.
    ///
    /// The default is `toolyard/journal` in `$XDG_STATE_HOME` or `~/.local/state`, or a private folder in the temporary
    /// one for a user without a home. The default also serves if the user cannot write at `path`.
    #[must_use]
    pub fn journal_dir(mut self, path: impl AsRef<Path>) -> Self {
        self.journals = files::Journals::at(self.cwd().join(path));
        self.policy.places.own_folders.push(self.journals.folder().to_owned());
        self
    }

    /// Finishes or undoes the file changes that killed hosts left half made, in any workspace, and says for a person
    /// what became of each.
    ///
    /// That happens once for an environment and its clones: here, when it is installed, or before its first use. Every
    /// call gives the same answer.
    pub fn recover(&self) -> &[String] {
        self.journals.recover()
    }

    /// Whether this machine can confine commands, or why not. Where it cannot, they need approval to run unconfined.
    pub fn confinement(&self) -> Result<(), &str> {
        self.unenforceable.as_deref().map_or(Ok(()), Err)
    }

    /// Whether the workspace can be changed unasked. Even in `workspace-write` it cannot, if it is the home folder or
    /// otherwise holds the user's settings, unless it is also a [`writable_root`](Self::writable_root).
    pub fn is_workspace_writable(&self) -> bool {
        let profile = self.policy.profile_with(&Permissions::default());
        profile.is_none_or(|profile| profile.may_write(self.cwd()) && !self.policy.places.is_own(self.cwd()))
    }

    fn limit(mut self, resource: Resource, limit: u64) -> Self {
        self.launcher.limits.retain(|(other, _)| *other != resource);
        self.launcher.limits.push((resource, limit));
        self
    }

    fn isolation(&self, is_planning: bool) -> io::Result<Result<&Arc<Isolation>, &str>> {
        if let Some(reason) = &self.unenforceable {
            return Ok(Err(reason));
        }
        let cell = if is_planning { &self.seclusion } else { &self.isolation };
        let made = match cell.get() {
            Some(made) => made,
            None => {
                // Two that race would put two layers on one folder.
                static MAKING: Mutex<()> = Mutex::new(());
                let _alone = lock(&MAKING);
                let made = cell.get().cloned().map_or_else(|| self.isolate(is_planning), Ok)?;
                cell.get_or_init(|| made)
            }
        };
        Ok(made.as_ref().map_err(String::as_str))
    }

    /// A shortage passes, so it fails one call and says nothing of the machine.
    fn isolate(&self, is_planning: bool) -> io::Result<Result<Arc<Isolation>, String>> {
        let outlets = (!is_planning && !self.domains.is_empty()).then(|| {
            let is_apart = |cache: &PathBuf| {
                !self
                    .policy
                    .writable_roots
                    .iter()
                    .any(|root| root.starts_with(cache) || cache.starts_with(root))
            };
            let caches = self.policy.places.home.caches().into_iter().filter(is_apart).collect();
            Outlets { caches, ports: self.domains.iter().flat_map(Domain::loopback_ports).collect() }
        });
        match confine::isolate(self.policy.places.scratch()?, outlets) {
            Err(error)
                if matches!(
                    error.raw_os_error(),
                    Some(libc::EMFILE | libc::ENFILE | libc::EAGAIN | libc::ENOMEM)
                ) =>
            {
                Err(error)
            }
            made => {
                Ok(made.map_err(|error| format!("user namespaces with mounts are not available: {error}")))
            }
        }
    }

    fn visible_paths(&self, profile: Option<Profile>) -> io::Result<VisiblePaths> {
        let Some(profile) = profile else { return Ok(VisiblePaths(None)) };
        let scratch = self.isolation(false)?.is_ok().then(|| self.policy.places.scratch()).transpose()?;
        let view = self.policy.places.view(&profile, None, scratch.map(|scratch| &**scratch));
        Ok(VisiblePaths(Some((profile, view))))
    }

    /// A read comes with no call, and so with no grants.
    fn plain_sight(&self) -> io::Result<VisiblePaths> {
        let profile = self.policy.profile_with(&Permissions::default());
        if self.isolation.get().is_some() || self.seclusion.get().is_some() {
            return self.visible_paths(profile);
        }
        // Nothing is in the private folders yet, and a thread that only reads should cost no namespaces.
        Ok(VisiblePaths(profile.map(|profile| {
            let view = self.policy.places.view(&profile, None, None);
            (profile, view)
        })))
    }
}

#[async_trait]
impl Environment for LocalEnvironment {
    fn info(&self) -> EnvironmentInfo {
        let mut info = EnvironmentInfo::new(self.policy.environment_id.clone());
        info.never_asks = self.policy.approval == ApprovalPolicy::Never;
        info.untrusted = self.policy.approval == ApprovalPolicy::Untrusted;
        info.unconfined = self.policy.mode == SandboxMode::DangerFullAccess;
        info.read_only = self.policy.mode == SandboxMode::ReadOnly;
        info.offline = !info.unconfined && !self.policy.network;
        info.enforces_plan_mode = true;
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
        &self.policy.places.workspace
    }

    fn secrets(&self) -> Vec<String> {
        [self.launcher.secrets(), self.policy.places.keys()].concat()
    }

    fn guard_host_paths(&self, paths: Vec<HostPath>) {
        paths.into_iter().for_each(|own| self.policy.places.declare(own));
    }

    fn settle(&self, command: ShellCommand) -> ShellCommand {
        self.launcher.settle(command)
    }

    fn resolve(&self, path: &Path) -> PathBuf {
        resolve(path).map_or_else(|_| path.to_owned(), |resolved| resolved.path)
    }

    async fn judge(&self, call: &ToolInvocation, action: Action<'_>) -> Verdict {
        let concerns = async {
            self.journals.ready().await?;
            match action {
                Action::Command(command) => self.judge_start(call, command),
                Action::FileChanges(changes) => {
                    files::judge(&self.policy, self.visible_paths(self.policy.profile(call))?, changes)
                        .await
                        .map(Vec::from_iter)
                }
                _ => Ok(Vec::new()),
            }
        };
        match concerns.await {
            Ok(concerns) => Verdict::Ask(concerns),
            Err(error) => Verdict::Deny(error.to_string()),
        }
    }

    async fn spawn(
        &self,
        call: &ToolInvocation,
        command: ShellCommand,
    ) -> Result<Box<dyn Process>, EnvironmentError> {
        self.journals.ready().await?;
        Ok(Box::new(self.start(call, command).await?))
    }

    async fn metadata(&self, path: &Path) -> Result<Option<FileMetadata>, EnvironmentError> {
        self.journals.ready().await?;
        files::metadata(self.plain_sight()?, path).await
    }

    async fn attributes(&self, path: &Path) -> Result<Option<FileAttributes>, EnvironmentError> {
        self.journals.ready().await?;
        files::attributes(self.plain_sight()?, path).await.map(Some)
    }

    async fn read(&self, path: &Path, max_bytes: u64) -> Result<Vec<u8>, EnvironmentError> {
        self.journals.ready().await?;
        files::read(self.plain_sight()?, path, max_bytes).await
    }

    async fn look_alikes(&self, path: &Path) -> Result<Vec<PathBuf>, EnvironmentError> {
        files::look_alikes(self.plain_sight()?, path).await
    }

    async fn search(&self, query: FileQuery) -> Result<FileHits, EnvironmentError> {
        self.journals.ready().await?;
        files::search(self.plain_sight()?, query).await
    }

    async fn commit(&self, call: &ToolInvocation, changes: Vec<FileChange>) -> Result<(), EnvironmentError> {
        self.commit_restoring(call, changes, BTreeMap::new()).await
    }

    async fn commit_restoring(
        &self,
        call: &ToolInvocation,
        changes: Vec<FileChange>,
        attributes: BTreeMap<PathBuf, FileAttributes>,
    ) -> Result<(), EnvironmentError> {
        self.journals.ready().await?;
        let visible_paths = self.visible_paths(self.policy.profile(call))?;
        files::commit(&self.policy, visible_paths, &self.journals, call, changes, attributes).await
    }
}

impl Extension for LocalEnvironment {
    fn install(self, extensions: &mut Extensions) {
        self.recover();
        extensions.environment(self);
    }
}
