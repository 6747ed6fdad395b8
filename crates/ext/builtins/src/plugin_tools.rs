//! `list_available_plugins_to_install` and `request_plugin_install`.

use std::collections::HashMap;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::sync::{Mutex, OnceCell};
use toolyard_extension_api::{
    Action, Concern, FunctionCallError, NoArguments, Refusal, ToolError, ToolExecutor, ToolInvocation,
    ToolOutput, preview, tool_fn,
};

use crate::plugins::{Kind, PluginCandidate, PluginInstaller};

pub(crate) const LIST: &str = "list_available_plugins_to_install";
pub(crate) const INSTALL: &str = "request_plugin_install";

const LIST_DESCRIPTION: &str = "List the plugins and connectors that could be added. Look here when the task \
    needs something that none of your tools can do.";

const INSTALL_DESCRIPTION: &str = "Ask the user to install one entry of `list_available_plugins_to_install` that \
    the task needs. If `completed` is true, you have its tools from your next response on. If not, go on without it.";

#[derive(Serialize, JsonSchema)]
struct Listing {
    tools: Vec<Listed>,
}

#[derive(Serialize, JsonSchema)]
struct Listed {
    id: String,
    name: String,
    description: String,
    tool_type: Kind,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Arguments {
    tool_type: Kind,
    action_type: ActionType,
    /// The entry's `id`.
    tool_id: String,
    /// One sentence for the user on why the task needs it.
    suggest_reason: String,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum ActionType {
    Install,
}

#[derive(Serialize, JsonSchema)]
struct Report {
    completed: bool,
    user_confirmed: bool,
    tool_type: Kind,
    action_type: ActionType,
    tool_id: String,
    tool_name: String,
    suggest_reason: String,
    /// What the user said in refusing.
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<String>,
}

enum Outcome {
    Installed,
    Declined(Option<String>),
}

/// A turn's requests, so that parallel or repeated calls for one candidate ask the user once.
#[derive(Default)]
struct Requests(Mutex<HashMap<CandidateKey, Arc<OnceCell<Outcome>>>>);

type CandidateKey = (Kind, String);

pub(crate) fn list(installer: &Arc<dyn PluginInstaller>) -> impl ToolExecutor {
    let installer = Arc::clone(installer);
    let list = move |_: NoArguments, call: ToolInvocation| {
        let tools = installer.candidates(call.thread()).into_iter().map(|candidate| Listed {
            id: candidate.id().into(),
            name: candidate.name().into(),
            description: candidate.description().into(),
            tool_type: candidate.kind,
        });
        std::future::ready(Ok(Listing { tools: tools.collect() }))
    };
    tool_fn(LIST, LIST_DESCRIPTION, list).parallel()
}

pub(crate) fn install(installer: &Arc<dyn PluginInstaller>) -> impl ToolExecutor {
    let installer = Arc::clone(installer);
    let install = move |args: Arguments, call: ToolInvocation| request(Arc::clone(&installer), args, call);
    tool_fn(INSTALL, INSTALL_DESCRIPTION, install).parallel()
}

async fn request(
    installer: Arc<dyn PluginInstaller>,
    args: Arguments,
    call: ToolInvocation,
) -> Result<Report, ToolError> {
    let Arguments { tool_type, action_type, tool_id, suggest_reason } = args;
    if suggest_reason.trim().is_empty() {
        return Err(ToolError::respond("`suggest_reason` is empty. Tell the user why the task needs this."));
    }
    let candidate = find(installer.candidates(call.thread()), tool_type, &tool_id)?;
    let requests = call.turn().data().get_or_default::<Requests>();
    let outcome = Arc::clone(requests.0.lock().await.entry((tool_type, tool_id.clone())).or_default());
    let (completed, note) =
        match outcome.get_or_try_init(|| ask_and_install(&*installer, &candidate, &call)).await? {
            Outcome::Installed => (true, None),
            Outcome::Declined(note) => (false, note.clone()),
        };
    let tool_name = candidate.name().to_owned();
    Ok(Report {
        completed,
        user_confirmed: completed,
        tool_type,
        action_type,
        tool_id,
        tool_name,
        suggest_reason,
        note,
    })
}

fn find(mut candidates: Vec<PluginCandidate>, kind: Kind, id: &str) -> Result<PluginCandidate, ToolError> {
    candidates.retain(|candidate| candidate.id() == id);
    let id = preview(id);
    let fault = match candidates.first() {
        Some(other) => format!("`{id}` is a {0}. Send `tool_type` \"{0}\".", other.kind),
        None => format!("`{id}` is unknown or already installed. Take `tool_id` from `{LIST}`."),
    };
    candidates.into_iter().find(|candidate| candidate.kind == kind).ok_or_else(|| ToolError::respond(fault))
}

async fn ask_and_install(
    installer: &dyn PluginInstaller,
    candidate: &PluginCandidate,
    call: &ToolInvocation,
) -> Result<Outcome, ToolError> {
    let subject = format!("the {} `{}`", candidate.kind, candidate.name());
    let concern = Concern::new(format!("the model asks to install {subject}")).with_refusal(|refusal| {
        ToolOutput::text(if let Refusal::Denied(note) = refusal { note.as_str() } else { "" })
    });
    if let Err(note) = call.enforce(Action::ToolCall, None, concern.into()).await {
        return Ok(Outcome::Declined(Some(note).filter(|note| !note.is_empty())));
    }
    installer.install(call, candidate).await.map_err(|error| match error.clone().into() {
        FunctionCallError::Fatal(_) => error,
        _ => ToolError::respond(format!("the user agreed, but {subject} could not be installed: {error}")),
    })?;
    Ok(Outcome::Installed)
}
