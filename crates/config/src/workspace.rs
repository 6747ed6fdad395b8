//! The local environment: its folder, sandbox and approvals.
//!
//! # Keys
//!
//! - `sandbox_mode` (string; `"workspace-write"`): Or `"read-only"` or `"danger-full-access"`.
//! - `approval_policy` (string; `"on-request"`): Or `"untrusted"`, or `"never"`, which refuses what needs approval.
//! - `approved_prefixes` (list): Commands that run unasked but confined: `[["cargo", "test"]]`.
//! - `unconfined_prefixes` (list): Commands that may leave the sandbox unasked, even under `never`.
//! - `allow_login_shell` (boolean; false): Whether commands may read your shell profile, which could export a key
//!   again.
//! - `sandbox_workspace_write.writable_roots` (list): More folders to write in: absolute, and existing.
//! - `sandbox_workspace_write.network_access` (boolean; false): Whether commands have the whole network.

use std::io;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use toolyard::hooks::CommandHooks;
use toolyard::remote::{Allowance, RemoteEnvironment};
use toolyard::sandbox::LocalEnvironment;
use toolyard::threads::Restrictions;
use toolyard::{ApprovalPolicy, Environment, Environments, SandboxMode};

use crate::environments::{self, Remotes};
use crate::error::ConfigError;
use crate::keys::Keys;
use crate::restrictions::RememberedSettings;
use crate::sandbox::Sandbox;

#[derive(Clone, Default, Deserialize)]
#[serde(default, expecting = "a table")]
struct WorkspaceWrite {
    writable_roots: Vec<PathBuf>,
    network_access: bool,
}

/// What the model and the user are told of the environment.
#[derive(Clone)]
pub(crate) struct Workspace {
    /// For the model.
    note: String,
    /// For the user, if commands cannot work as the mode says.
    pub(crate) warning: Option<String>,
    pub(crate) freedom: RememberedSettings,
    /// With its links resolved.
    pub(crate) cwd: PathBuf,
    pub(crate) recipe: Recipe,
}

/// What all environments of one configuration have in common.
#[derive(Clone)]
pub(crate) struct Recipe {
    /// What the configuration allows. A thread may have less.
    pub(crate) configured: RememberedSettings,
    pub(crate) writable_roots: Vec<PathBuf>,
    sandbox: Sandbox,
    /// Hooks and servers run unconfined, so commands must not change the files that they name.
    pub(crate) hooks: CommandHooks,
    pub(crate) server_files: Vec<PathBuf>,
    /// The files that commands do not see.
    pub(crate) key_files: Vec<PathBuf>,
    login_shell: bool,
    approved_prefixes: Vec<Vec<String>>,
    unconfined_prefixes: Vec<Vec<String>>,
    /// The variables that commands do not see.
    pub(crate) secrets: Vec<String>,
    pub(crate) remotes: Remotes,
}

/// An environment in `folder` or the working directory, whose commands do not see the variables in `secrets`.
///
/// It keeps what is stricter in `stored`, but for the settings that the command line names.
pub(crate) fn take(
    keys: &mut Keys,
    folder: Option<&Path>,
    sandbox: Sandbox,
    secrets: Vec<String>,
    mut stored: Restrictions,
) -> Result<(LocalEnvironment, Workspace), ConfigError> {
    let mode: SandboxMode = keys.take("sandbox_mode")?.unwrap_or_default();
    let approval: ApprovalPolicy = keys.take("approval_policy")?.unwrap_or_default();
    let mut extra: WorkspaceWrite = keys.take("sandbox_workspace_write")?.unwrap_or_default();
    for root in &mut extra.writable_roots {
        // Resolved once, or a command could point a link elsewhere for the environments made later.
        let Some(resolved) = root.canonicalize().ok().filter(|path| root.is_absolute() && path.is_dir())
        else {
            let problem = format!("{} is not the absolute path of a folder", root.display());
            return Err(keys.invalid(&["sandbox_workspace_write", "writable_roots"], &problem));
        };
        *root = resolved;
    }
    stored
        .sandbox_mode
        .take_if(|_| keys.is_overridden(&["sandbox_mode"]) || keys.is_overridden(&["default_permissions"]));
    stored.approval_policy.take_if(|_| keys.is_overridden(&["approval_policy"]));
    stored.network.take_if(|_| keys.is_overridden(&["sandbox_workspace_write", "network_access"]));
    let unusable =
        |error| ConfigError::new(format!("cannot use the working directory: {error}; pass -C DIR"));
    let cwd = folder.unwrap_or(Path::new(".")).canonicalize().map_err(unusable)?;
    let writable = [&cwd].into_iter().chain(&extra.writable_roots).cloned().collect();
    let recipe = Recipe {
        configured: RememberedSettings { mode, approval, network: extra.network_access },
        writable_roots: extra.writable_roots,
        sandbox,
        hooks: CommandHooks::new(),
        server_files: Vec::new(),
        key_files: Vec::new(),
        login_shell: keys.take("allow_login_shell")?.unwrap_or(false),
        approved_prefixes: take_prefixes(keys, "approved_prefixes")?,
        unconfined_prefixes: take_prefixes(keys, "unconfined_prefixes")?,
        secrets,
        remotes: Remotes::take(keys, writable)?,
    };
    recipe.make(&cwd, recipe.configured.within(&stored)).map_err(unusable)
}

impl Workspace {
    /// A thread's environments: `local`, and the other machines under the same restrictions.
    pub(crate) fn environments(&self, local: LocalEnvironment) -> Environments {
        let set = Environments::of(local);
        self.remotes().into_iter().for_each(|remote| set.insert(remote));
        set
    }

    /// What the model is told of them all. It connects to the other machines.
    pub(crate) async fn situation(&self) -> String {
        self.note.clone() + &environments::describe(&self.recipe.remotes, &self.remotes()).await
    }

    /// What this side of a link allows.
    pub(crate) fn allowance(&self) -> Allowance {
        let (mut own, recipe) = (Allowance::default(), &self.recipe);
        (own.sandbox_mode, own.approval_policy) = (self.freedom.mode, self.freedom.approval);
        (own.network, own.allowed_domains) = (self.freedom.has_network(), recipe.sandbox.domain_names());
        own.approved_prefixes.clone_from(&recipe.approved_prefixes);
        own.unconfined_prefixes.clone_from(&recipe.unconfined_prefixes);
        own
    }

    /// This machine, with what both sides of a link allow.
    pub(crate) fn narrowed(&self, both: &Allowance) -> io::Result<LocalEnvironment> {
        let mut recipe = self.recipe.clone();
        let domains = both.allowed_domains.iter().map(|domain| domain.parse().map_err(io::Error::other));
        recipe.sandbox.domains = domains.collect::<Result<_, _>>()?;
        recipe.approved_prefixes.clone_from(&both.approved_prefixes);
        recipe.unconfined_prefixes.clone_from(&both.unconfined_prefixes);
        let freedom = RememberedSettings {
            mode: both.sandbox_mode,
            approval: both.approval_policy,
            network: both.network,
        };
        Ok(recipe.make(&self.cwd, freedom)?.0)
    }

    pub(crate) fn remotes(&self) -> Vec<RemoteEnvironment> {
        let withheld = [&*self.recipe.secrets, &self.recipe.sandbox.withheld].concat();
        self.recipe.remotes.under(self.allowance(), &withheld)
    }
}

impl Recipe {
    pub(crate) fn make(
        &self,
        cwd: &Path,
        freedom: RememberedSettings,
    ) -> io::Result<(LocalEnvironment, Workspace)> {
        let RememberedSettings { mode, approval, .. } = freedom;
        let mut environment = self
            .sandbox
            .apply(LocalEnvironment::new(cwd)?)
            .sandbox_mode(mode)
            .approval_policy(approval)
            .network(freedom.has_network())
            .login_shell(self.login_shell);
        environment = self.guard(environment);
        for root in &self.writable_roots {
            if root.canonicalize().is_ok_and(|now| now != *root) {
                return Err(io::Error::other(format!(
                    "the writable root {} has become a link",
                    root.display()
                )));
            }
            environment = environment.writable_root(root);
        }
        environment = self.approved_prefixes.iter().fold(environment, LocalEnvironment::approved_prefix);
        environment = self.unconfined_prefixes.iter().fold(environment, LocalEnvironment::unconfined_prefix);

        let unconfined = environment.confinement().err().filter(|_| mode != SandboxMode::DangerFullAccess);
        let warning = unconfined.map(|reason| {
            let consequence = if approval == ApprovalPolicy::Never { "are refused" } else { "need approval" };
            format!("commands cannot be confined on this machine ({reason}), so they {consequence}")
        });
        let cwd = environment.cwd().to_owned();
        let is_declined = mode == SandboxMode::WorkspaceWrite && !environment.is_workspace_writable();
        let note = format!(
            "Your working folder is {}. {} {}",
            cwd.display(),
            self.describe(freedom, is_declined),
            describe_approval(approval, mode, warning.is_none()),
        );
        let warning = warning.or(is_declined.then(|| {
            format!(
                "{} holds your settings, so it is read-only; start in a project's folder, or pass -C DIR",
                cwd.display()
            )
        }));
        let note = note.trim_end().into();
        Ok((environment, Workspace { note, warning, freedom, cwd, recipe: self.clone() }))
    }

    /// Keeps from commands what belongs to the other parts of the host.
    pub(crate) fn guard(&self, environment: LocalEnvironment) -> LocalEnvironment {
        let environment = self.key_files.iter().fold(environment, LocalEnvironment::hide);
        let files = self.hooks.files(environment.cwd());
        files
            .iter()
            .chain(&self.server_files)
            .map(PathBuf::as_path)
            .chain(self.remotes.files())
            .fold(environment.withhold_variables(&self.secrets), LocalEnvironment::protect)
    }

    fn describe(&self, freedom: RememberedSettings, is_declined: bool) -> String {
        let roots =
            self.writable_roots.iter().map(|root| format!("{}, ", root.display())).collect::<String>();
        let (places, git) = match freedom.mode {
            SandboxMode::DangerFullAccess => return "There is no sandbox.".into(),
            SandboxMode::WorkspaceWrite if is_declined => {
                (roots, " That folder holds the user's settings, so it is read-only.")
            }
            SandboxMode::WorkspaceWrite => (
                format!("that folder, {roots}"),
                " Only a command of plain `git` calls alone can change `.git`.",
            ),
            _ => (String::new(), ""),
        };
        let places = places.strip_suffix(", ").map(|places| format!("{places} and ")).unwrap_or_default();
        let network = match self.sandbox.domain_names().join(", ") {
            _ if freedom.has_network() => "and use the network".into(),
            domains if domains.is_empty() => "but not use the network".into(),
            domains => format!("and reach {domains} through a proxy"),
        };
        format!(
            "The sandbox lets you read files other than keys, write only in {places}a /tmp that the user does not see, {network}.{git}"
        )
    }
}

fn take_prefixes(keys: &mut Keys, key: &'static str) -> Result<Vec<Vec<String>>, ConfigError> {
    let prefixes: Vec<Vec<String>> = keys.take(key)?.unwrap_or_default();
    if prefixes.iter().any(Vec::is_empty) {
        return Err(keys.invalid(&[key], "a prefix needs a word, as in [\"cargo\", \"test\"]"));
    }
    Ok(prefixes)
}

fn describe_approval(approval: ApprovalPolicy, mode: SandboxMode, enforced: bool) -> &'static str {
    match approval {
        ApprovalPolicy::Never if !enforced => "It cannot be enforced here, so commands are refused.",
        _ if !enforced => "It cannot be enforced here, so commands need the user's approval.",
        ApprovalPolicy::Untrusted => "Patches and most commands need the user's approval.",
        _ if mode == SandboxMode::DangerFullAccess => "",
        ApprovalPolicy::Never => "Requests for more access are refused.",
        _ => "More access needs the user's approval.",
    }
}
