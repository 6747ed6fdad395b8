//! `list_available_plugins_to_install` and `request_plugin_install`.

use std::collections::HashMap;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolyard_extension_api::{
    Assessment, Concern, FunctionCallError, NoArguments, Refusal, ToolError, ToolExecutor, ToolInvocation,
    ToolOutput, TurnContext, json, preview, tool_fn, tool_fn_with,
};

use crate::plugin_installer::{Kind, PluginCandidate, PluginInstaller};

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

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Arguments {
    tool_type: Kind,
    action_type: ActionType,
    /// The entry's `id`.
    tool_id: String,
    /// One sentence for the user on why the task needs it.
    suggest_reason: String,
}

#[derive(Clone, Deserialize, Serialize, JsonSchema)]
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

#[derive(Clone)]
enum Outcome {
    Installed,
    Declined(Option<String>),
}

/// A turn's outcomes, each with its candidate's name, so that repeated calls for one candidate ask the user once.
#[derive(Default)]
struct Requests(HashMap<(Kind, String), (String, Outcome)>);

impl Arguments {
    /// The report, if this turn has already had an answer about the candidate.
    fn earlier(&self, turn: &TurnContext) -> Option<Report> {
        let key = (self.tool_type, self.tool_id.clone());
        let (name, outcome) = turn.data().update(|Requests(outcomes)| outcomes.get(&key).cloned())?;
        Some(self.clone().conclude(turn, name, outcome))
    }

    /// Keeps the outcome for the turn, and reports it.
    fn conclude(self, turn: &TurnContext, tool_name: String, outcome: Outcome) -> Report {
        let Self { tool_type, action_type, tool_id, suggest_reason } = self;
        let (key, kept) = ((tool_type, tool_id.clone()), (tool_name.clone(), outcome.clone()));
        turn.data().update(|Requests(outcomes)| outcomes.insert(key, kept));
        let (completed, note) = match outcome {
            Outcome::Installed => (true, None),
            Outcome::Declined(note) => (false, note),
        };
        let user_confirmed = completed;
        Report { completed, user_confirmed, tool_type, action_type, tool_id, tool_name, suggest_reason, note }
    }
}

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
    tool_fn(LIST, LIST_DESCRIPTION, list).parallel().read_only()
}

pub(crate) fn install(installer: &Arc<dyn PluginInstaller>) -> impl ToolExecutor {
    let assessor = Arc::clone(installer);
    tool_fn_with(Arc::clone(installer), INSTALL, INSTALL_DESCRIPTION, request)
        .with_assessment(move |args, call, assessment| assess(&*assessor, args, call, assessment))
        // A second request for a candidate waits for the outcome of the first.
        .writes(|args: &Arguments| format!("plugin:{}", args.tool_id))
        .parallel()
}

fn assess(
    installer: &dyn PluginInstaller,
    args: Arguments,
    call: &ToolInvocation,
    assessment: Assessment,
) -> Result<Assessment, ToolError> {
    if args.suggest_reason.trim().is_empty() {
        return Err(ToolError::respond("`suggest_reason` is empty. Tell the user why the task needs this."));
    }
    if args.earlier(call.turn()).is_some() {
        return Ok(assessment);
    }
    let candidate = find(installer.candidates(call.thread()), args.tool_type, &args.tool_id)?;
    let concern = Concern::new(format!("the model asks to install {}", subject(&candidate)));
    let (turn, name) = (call.turn().clone(), candidate.name().to_owned());
    Ok(assessment.asks(concern.with_refusal(move |refusal| {
        let note = match refusal {
            Refusal::Denied(note) if !note.is_empty() => Some(note.clone()),
            _ => None,
        };
        let report = args.clone().conclude(&turn, name.clone(), Outcome::Declined(note));
        ToolOutput::json(json!(report))
    })))
}

async fn request(
    installer: Arc<dyn PluginInstaller>,
    args: Arguments,
    call: ToolInvocation,
) -> Result<Report, ToolError> {
    if let Some(report) = args.earlier(call.turn()) {
        return Ok(report);
    }
    let candidate = find(installer.candidates(call.thread()), args.tool_type, &args.tool_id)?;
    let subject = subject(&candidate);
    installer.install(&call, &candidate).await.map_err(|error| match error.clone().into() {
        FunctionCallError::Fatal(_) => error,
        _ => ToolError::respond(format!("the user agreed, but {subject} could not be installed: {error}")),
    })?;
    Ok(args.conclude(call.turn(), candidate.name().to_owned(), Outcome::Installed))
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

fn subject(candidate: &PluginCandidate) -> String {
    format!("the {} `{}`", candidate.kind, candidate.name())
}
