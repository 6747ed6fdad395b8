//! The first family: agents named by id, which stay open until they are closed.

mod input;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use toolyard_extension_api::{
    Claims, JsonSchema, ToolError, ToolExecutor, ToolInvocation, ToolName, tool_fn,
};

use crate::gate::{Family, Settings};
use crate::saved::SavedChild;
use crate::shared::{DEFAULT_WAIT_MS, Stopped, WAIT_MS, child_options, model_choice, offer_model};
use crate::tree::{AgentRef, Membership, NewAgent, State, Status};

pub(crate) fn tools(settings: &Arc<Settings>) -> Vec<Arc<dyn ToolExecutor>> {
    macro_rules! tool {
        ($name:literal, $description:expr, $handler:expr) => {{
            let settings = Arc::clone(settings);
            tool_fn(ToolName::namespaced("multi_agent_v1", $name), $description, move |args, call| {
                $handler(Membership::of(call.thread(), &settings), args, call)
            })
            .with_namespace_description("Hand tasks to sub-agents, which work while you do.")
            .with_keywords("subagent delegate parallel worker")
            .deferred()
            .allowed_in_plan_mode()
        }};
    }
    let start = format!(
        "Start a sub-agent on a task, and get its id at once. It has your tools and your files, and works while you \
         do. Use one for a separate piece of work, not for the step that you need next. Its answer comes as a \
         <subagent_notification> message. At most {} can be open at once.{}",
        settings.max_threads,
        model_choice(settings)
    );
    vec![
        if settings.models.is_empty() {
            Arc::new(tool!("spawn_agent", start, spawn::<false>))
        } else {
            Arc::new(tool!("spawn_agent", start, spawn::<true>))
        },
        Arc::new(tool!(
            "send_input",
            "Send more to a sub-agent. One that is working reads it at its next step, and an idle one starts a turn.",
            send
        )),
        Arc::new(
            tool!(
                "wait_agent",
                "Wait until one of these sub-agents has stopped working. Gives the status and answer of each that \
                 has. Wait before you end your turn if you need the answer.",
                wait
            )
            .parallel()
            .with_claims(|_: &Wait| Claims::after_writes())
            .read_only(),
        ),
        Arc::new(tool!("close_agent", "End a sub-agent and any that it started, and free their places.", close)),
        Arc::new(tool!(
            "resume_agent",
            "Open a closed sub-agent again, with its conversation. It is idle until you send it input.",
            resume
        )),
    ]
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(transform = offer_model::<MODELS>)]
struct Spawn<const MODELS: bool> {
    /// The task, with all that is needed to do it. Give this or `items`.
    message: Option<String>,
    /// The task as texts and images.
    items: Option<Vec<input::Item>>,
    /// Start it with a copy of your conversation. By default it knows only the task.
    fork_context: Option<bool>,
    /// Another model than yours.
    model: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct Spawned {
    agent_id: String,
    nickname: String,
}

async fn spawn<const MODELS: bool>(
    membership: Arc<Membership>,
    args: Spawn<MODELS>,
    call: ToolInvocation,
) -> Result<Spawned, ToolError> {
    let task = Some(input::message(args.message, args.items)?);
    let mut options = membership.read(|state| child_options(state.settings(), args.model))?;
    if args.fork_context == Some(true) {
        options.history = call.step().history().clone();
    }
    let agent =
        membership.spawn(call.step(), NewAgent { family: Family::V1, name: None, options, task }).await?;
    let agent_id = membership.read(|state| state[agent].name.clone());
    Ok(Spawned { agent_id, nickname: format!("agent-{}", agent.0) })
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct SendInput {
    /// The agent's id.
    target: String,
    /// What to send. Give this or `items`.
    message: Option<String>,
    /// What to send, as texts and images.
    items: Option<Vec<input::Item>>,
    /// Stop what it is doing first.
    interrupt: Option<bool>,
}

#[derive(Serialize, JsonSchema)]
struct Sent {
    submission_id: String,
}

async fn send(membership: Arc<Membership>, args: SendInput, call: ToolInvocation) -> Result<Sent, ToolError> {
    let task = input::message(args.message, args.items)?;
    membership.change(|state| {
        let agent = child(state, &membership, &call, &args.target)?;
        if state[agent].is_closed() {
            return Err(closed(&args.target));
        }
        if args.interrupt == Some(true) {
            state.interrupt(agent);
        }
        membership.assign(state, agent, task)
    })?;
    Ok(Sent { submission_id: call.call_id().to_owned() })
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Wait {
    /// The ids of the agents.
    targets: Vec<String>,
    /// How long to wait: 30000 by default, and kept between 10000 and 3600000.
    timeout_ms: Option<u64>,
}

#[derive(Serialize, JsonSchema)]
struct Waited {
    status: BTreeMap<String, Status>,
    timed_out: bool,
}

async fn wait(membership: Arc<Membership>, args: Wait, call: ToolInvocation) -> Result<Waited, ToolError> {
    if args.targets.is_empty() {
        return Err(ToolError::respond("agent ids must be non-empty"));
    }
    let found: Vec<_> = membership
        .read(|state| args.targets.iter().map(|id| (id, child(state, &membership, &call, id))).collect());
    // One that had ended before a restart has sent its answer, and must not spoil the wait for the others.
    let has_open = found.iter().any(|(_, agent)| agent.is_ok());
    let is_past = |id: &str| has_open && SavedChild::load(call.step(), id).is_some();
    let found = found.into_iter().filter(|(id, agent)| agent.is_ok() || !is_past(id));
    let mut agents: Vec<_> = found.map(|(_, agent)| agent).collect::<Result<_, _>>()?;
    agents.sort_by_key(|agent| agent.0);
    agents.dedup();
    let timeout = args.timeout_ms.unwrap_or(DEFAULT_WAIT_MS).clamp(*WAIT_MS.start(), *WAIT_MS.end());
    let idle = |state: &mut State| {
        let idle = agents.iter().map(|&agent| &state[agent]).filter(|node| !node.is_working());
        let status: BTreeMap<_, _> = idle.map(|node| (node.name.clone(), node.status.clone())).collect();
        (!status.is_empty()).then_some(status)
    };
    let status = membership.wait(&call, Duration::from_millis(timeout), idle).await;
    Ok(Waited { timed_out: status.is_none(), status: status.unwrap_or_default() })
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Close {
    /// The agent's id.
    target: String,
}

async fn close(membership: Arc<Membership>, args: Close, call: ToolInvocation) -> Result<Stopped, ToolError> {
    let agent = membership.read(|state| child(state, &membership, &call, &args.target))?;
    let previous_status = membership.change(|state| {
        let previous = state[agent].status.clone();
        state.close(agent);
        previous
    });
    membership.stopped(&call, agent).await;
    Ok(Stopped { previous_status })
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Resume {
    /// The agent's id.
    id: String,
}

#[derive(Serialize, JsonSchema)]
struct Resumed {
    status: Status,
}

async fn resume(
    membership: Arc<Membership>,
    args: Resume,
    call: ToolInvocation,
) -> Result<Resumed, ToolError> {
    let saved = SavedChild::load(call.step(), &args.id).transpose()?;
    let known = match membership.read(|state| child(state, &membership, &call, &args.id)) {
        Ok(agent) => Some(agent),
        // A child from before this thread was itself resumed.
        Err(_) if saved.is_some() => None,
        Err(error) => return Err(error),
    };
    let model = saved.and_then(|saved| saved.model);
    let mut options = membership.read(|state| child_options(state.settings(), model))?;
    if let Some(agent) = known {
        membership.stopped(&call, agent).await;
        let (status, history) =
            membership.read(|state| (state[agent].status.clone(), state[agent].history.clone()));
        if status != Status::Shutdown {
            return Ok(Resumed { status });
        }
        options.history = history;
    }
    options.resume = Some(args.id);
    let agent = membership
        .spawn(call.step(), NewAgent { family: Family::V1, name: None, options, task: None })
        .await?;
    Ok(Resumed { status: membership.read(|state| state[agent].status.clone()) })
}

fn closed(id: &str) -> ToolError {
    ToolError::respond(format!("Agent {id} is closed. Open it with resume_agent first."))
}

/// A thread reaches only the agents that it started.
fn child(
    state: &State,
    membership: &Membership,
    call: &ToolInvocation,
    id: &str,
) -> Result<AgentRef, ToolError> {
    let own = || state.agents().filter(|&(agent, _)| state.parent(agent) == Some(membership.me));
    if let Some((agent, _)) = own().find(|(_, node)| node.name == id) {
        return Ok(agent);
    }
    if SavedChild::load(call.step(), id).is_some() {
        return Err(closed(id));
    }
    let open: Vec<_> = own().filter(|(_, node)| !node.is_closed()).map(|(_, node)| &*node.name).collect();
    let open = if open.is_empty() { "none".to_owned() } else { open.join(", ") };
    Err(ToolError::respond(format!(
        "invalid agent id {id}: you have started no agent with this id. Your open agents: {open}"
    )))
}
