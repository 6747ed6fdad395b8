//! `request_permissions`: asks the approver for more access, and records it where environments look for it.

use std::path::{Component, Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolyard_extension_api::{
    Approver, Assessment, Concern, Contribution, Decision, Effect, Environments, Feature, GrantScope, Grants,
    IntoToolOutput, Permissions, Refusal, StepContext, ToolError, ToolInvocation, tool_fn,
};

use crate::tailored::{NO_ENVIRONMENT, Tailored};

/// Offers `request_permissions`. Off by default.
pub const REQUEST_PERMISSIONS_TOOL: Feature = Feature::off("request_permissions_tool");

const NAME: &str = "request_permissions";

const DESCRIPTION: &str = "Ask the user for access that the sandbox withholds. The result lists what was granted, \
    which later commands and patches have until the end of its `scope`. Ask for as little as will do.";

pub(crate) fn contribute(step: &StepContext, tools: &mut Contribution) {
    if !step.enabled(REQUEST_PERMISSIONS_TOOL) {
        tools.withhold(NAME, "the feature `request_permissions_tool` is off");
    } else if step.settings().environments.is_empty() {
        tools.withhold(NAME, NO_ENVIRONMENT);
    } else if step.settings().environments.iter().all(|environment| environment.never_asks) {
        tools.withhold(NAME, "the approval policy is `never`");
    } else if step.capability::<dyn Approver>().is_none() && !step.settings().waits_for_answers {
        tools.withhold(NAME, "the host lends no `Approver`, so nobody could grant anything");
    } else {
        tools.add(Tailored::new(
            step,
            tool_fn(NAME, DESCRIPTION, request_permissions).with_assessment(assess).read_only(),
        ));
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Arguments {
    permissions: Profile,
    /// Why you need it, for the user.
    reason: Option<String>,
    environment_id: Option<String>,
}

#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Profile {
    network: Option<Network>,
    file_system: Option<FileSystem>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Network {
    enabled: Option<bool>,
}

#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct FileSystem {
    /// Paths to read, with all below them. Relative ones start from the working folder.
    read: Option<Vec<PathBuf>>,
    /// Paths to write, likewise.
    write: Option<Vec<PathBuf>>,
}

#[derive(Serialize, JsonSchema)]
struct Granted {
    permissions: Profile,
    scope: Scope,
    /// What the user said in refusing.
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Scope {
    Turn,
    Thread,
}

/// The approval stage asks and grants, so all that is left is to say so.
async fn request_permissions(args: Arguments, call: ToolInvocation) -> Result<Granted, ToolError> {
    let environment = Environments::for_call(&call, args.environment_id.as_deref())?;
    let scope =
        if call.answer() == Some(Decision::AllowForThread.into()) { Scope::Thread } else { Scope::Turn };
    Ok(Granted { permissions: args.permissions.resolve(environment.cwd())?.into(), scope, note: None })
}

fn assess(args: Arguments, call: &ToolInvocation, assessment: Assessment) -> Result<Assessment, ToolError> {
    let environment = Environments::for_call(call, args.environment_id.as_deref())?;
    let info = environment.info();
    if info.never_asks {
        return Err(ToolError::respond(
            "request_permissions rejected: this environment's approval policy is Never",
        ));
    }
    let permissions = args.permissions.resolve(environment.cwd())?;
    if permissions.is_empty() {
        return Err(ToolError::respond("request_permissions requires at least one permission"));
    }
    let concern = Concern::new("the model asks for more access for the rest of this turn")
        .with_standing("this access", Grants::permissions(&info.id, &permissions)?)
        .granted_by_any_yes(GrantScope::Turn)
        .with_refusal(|refusal| {
            let note = if let Refusal::Denied(note) = refusal {
                Some(note.clone()).filter(|note| !note.is_empty())
            } else {
                None
            };
            let nothing = Granted { permissions: Profile::default(), scope: Scope::Turn, note };
            nothing.into_tool_output().unwrap_or_else(|_| refusal.output())
        });
    Ok(assessment
        .does(Effect::Permissions { permissions, justification: args.reason }, info.id)
        .asks(concern))
}

impl Profile {
    fn resolve(self, cwd: &Path) -> Result<Permissions, ToolError> {
        let resolve_all = |paths: Option<Vec<PathBuf>>| -> Result<Vec<_>, _> {
            paths.iter().flatten().map(|path| resolve(cwd, path)).collect()
        };
        let FileSystem { read, write } = self.file_system.unwrap_or_default();
        let mut permissions = Permissions::default();
        permissions.network = self.network.is_some_and(|network| network.enabled == Some(true));
        permissions.read = resolve_all(read)?;
        permissions.write = resolve_all(write)?;
        Ok(permissions)
    }
}

/// An absolute path without `..`, so that the person who approves can see where it leads.
fn resolve(cwd: &Path, path: &Path) -> Result<PathBuf, ToolError> {
    let text = path.to_string_lossy();
    if text.is_empty() || text.contains('\0') || path.starts_with("~") {
        return Err(ToolError::respond(
            "request_permissions cannot take a path that is empty, holds a NUL or starts with `~`. \
             Send an absolute path, or one relative to the working folder.",
        ));
    }
    let mut resolved = PathBuf::new();
    for component in cwd.join(path).components() {
        if component == Component::ParentDir {
            resolved.pop();
        } else {
            resolved.push(component);
        }
    }
    Ok(resolved)
}

impl From<Permissions> for Profile {
    fn from(Permissions { network, read, write, .. }: Permissions) -> Self {
        let has_paths = !(read.is_empty() && write.is_empty());
        Self {
            network: network.then_some(Network { enabled: Some(true) }),
            file_system: has_paths.then_some(FileSystem { read: Some(read), write: Some(write) }),
        }
    }
}
