//! The local environment: its folder, sandbox and approvals.

use std::path::PathBuf;

use serde::Deserialize;
use toolyard::sandbox::LocalEnvironment;
use toolyard::{ApprovalPolicy, Environment, SandboxMode};

use super::Keys;
use crate::failure::Failure;

#[derive(Default, Deserialize)]
#[serde(default, expecting = "a table")]
struct WorkspaceWrite {
    writable_roots: Vec<PathBuf>,
    network_access: bool,
}

/// What the model and the user are told of the environment.
pub(crate) struct Workspace {
    /// For the model.
    pub(crate) note: String,
    /// For the user, if commands should be confined and cannot be.
    pub(crate) warning: Option<String>,
    pub(crate) mode: SandboxMode,
    pub(crate) approval: ApprovalPolicy,
}

/// An environment in the working directory, whose commands do not see the variables in `secrets`.
pub(crate) fn take(keys: &mut Keys, secrets: Vec<String>) -> Result<(LocalEnvironment, Workspace), Failure> {
    let mode: SandboxMode = keys.take("sandbox_mode")?.unwrap_or_default();
    let approval: ApprovalPolicy = keys.take("approval_policy")?.unwrap_or_default();
    let extra: WorkspaceWrite = keys.take("sandbox_workspace_write")?.unwrap_or_default();
    let network = extra.network_access && mode == SandboxMode::WorkspaceWrite;

    let mut environment = std::env::current_dir()
        .and_then(LocalEnvironment::new)
        .map_err(|error| Failure::Usage(format!("cannot use the working directory: {error}; pass -C DIR")))?
        .sandbox(mode)
        .approval(approval)
        .network(network)
        .login_shell(keys.take("allow_login_shell")?.unwrap_or(false))
        .withhold_variables(secrets);
    for root in &extra.writable_roots {
        if !root.is_absolute() || !root.is_dir() {
            let problem = format!("{} is not the absolute path of a folder", root.display());
            return Err(keys.invalid(&["sandbox_workspace_write", "writable_roots"], &problem));
        }
        environment = environment.writable_root(root);
    }
    for prefix in take_prefixes(keys, "approved_prefixes")? {
        environment = environment.approved_prefix(prefix);
    }
    for prefix in take_prefixes(keys, "unconfined_prefixes")? {
        environment = environment.unconfined_prefix(prefix);
    }

    let unconfined = environment.confinement().err().filter(|_| mode != SandboxMode::DangerFullAccess);
    let warning = unconfined.map(|reason| {
        let consequence = if approval == ApprovalPolicy::Never { "are refused" } else { "need approval" };
        format!("commands cannot be confined on this machine ({reason}), so they {consequence}")
    });
    let note = format!(
        "Your working folder is {}. {} {}",
        environment.cwd().display(),
        describe_sandbox(mode, &extra),
        describe_approval(approval, mode, warning.is_none()),
    );
    Ok((environment, Workspace { note: note.trim_end().into(), warning, mode, approval }))
}

fn take_prefixes(keys: &mut Keys, key: &'static str) -> Result<Vec<Vec<String>>, Failure> {
    let prefixes: Vec<Vec<String>> = keys.take(key)?.unwrap_or_default();
    if prefixes.iter().any(Vec::is_empty) {
        return Err(keys.invalid(&[key], "a prefix needs a word, as in [\"cargo\", \"test\"]"));
    }
    Ok(prefixes)
}

fn describe_sandbox(mode: SandboxMode, extra: &WorkspaceWrite) -> String {
    match mode {
        SandboxMode::DangerFullAccess => "There is no sandbox.".into(),
        SandboxMode::WorkspaceWrite => {
            let roots: String =
                extra.writable_roots.iter().map(|root| format!(" and {}", root.display())).collect();
            let network = if extra.network_access { "and use" } else { "but not use" };
            format!(
                "The sandbox lets you read any file and write in that folder{roots}, {network} the network."
            )
        }
        _ => "The sandbox lets you read files, but not write them or use the network.".into(),
    }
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
