//! The second family: agents named by path, which write to each other.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use toolyard_extension_api::{
    Claims, History, JsonSchema, ResponseItem, ToolError, ToolExecutor, ToolExposure, ToolInvocation,
    ToolName, tool_fn,
};

use crate::envelope::{MESSAGE, NEW_TASK, letter, starts_turn};
use crate::gate::{Family, Settings};
use crate::shared::{DEFAULT_WAIT_MS, Stopped, WAIT_MS, child_options, model_choice, non_blank, offer_model};
use crate::tree::{AgentRef, Membership, NewAgent, State, Status};

const MAX_NAME: usize = 64;

pub(crate) fn tools(settings: &Arc<Settings>) -> Vec<Arc<dyn ToolExecutor>> {
    let exposure = if settings.v2_model_only { ToolExposure::DirectModelOnly } else { ToolExposure::Direct };
    macro_rules! tool {
        ($name:literal, $description:expr, $handler:expr) => {{
            let (name, settings) =
                (ToolName::namespaced(&*settings.v2_namespace, $name), Arc::clone(settings));
            tool_fn(name, $description, move |args, call| {
                $handler(Membership::of(call.thread(), &settings), args, call)
            })
            .with_namespace_description("Hand tasks to sub-agents, and exchange messages with them.")
            .with_exposure(exposure)
            .allowed_in_plan_mode()
        }};
    }
    let start = format!(
        "Start a sub-agent on a task, and get its path at once. It has your tools and your files, and works while \
         you do. Its answer comes as a FINAL_ANSWER message. At most {} can work at once.",
        settings.max_threads
    );
    vec![
        if settings.v2_hides_models || settings.models.is_empty() {
            Arc::new(tool!("spawn_agent", start, spawn::<false>))
        } else {
            Arc::new(tool!("spawn_agent", start + &model_choice(settings), spawn::<true>))
        },
        Arc::new(tool!(
            "send_message",
            "Leave a message for any agent's next step. It starts no turn.",
            send
        )),
        Arc::new(tool!(
            "followup_task",
            "Give another task to an agent below you. If it is idle, it starts a turn.",
            follow_up
        )),
        Arc::new(
            tool!(
                "wait_agent",
                "Wait for a message or an answer from any agent. It follows this output.",
                wait
            )
            .parallel()
            .with_claims(|_: &Wait| Claims::after_writes())
            .read_only(),
        ),
        Arc::new(tool!(
            "interrupt_agent",
            "Stop the turn of an agent below you, and of those below it. They can take new tasks.",
            interrupt
        )),
        Arc::new(
            tool!("list_agents", "List the agents, each with its status and its last task.", list)
                .parallel()
                .read_only(),
        ),
    ]
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(transform = offer_model::<MODELS>)]
struct Spawn<const MODELS: bool> {
    /// A new name of lowercase letters, digits and underscores. It is added to your path.
    task_name: String,
    /// The task.
    message: String,
    /// How much of your conversation it starts with: `all` (the default), `none`, or a number of turns such as `2`.
    fork_turns: Option<String>,
    /// Another model than yours.
    model: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct Spawned {
    task_name: String,
}

async fn spawn<const MODELS: bool>(
    membership: Arc<Membership>,
    args: Spawn<MODELS>,
    call: ToolInvocation,
) -> Result<Spawned, ToolError> {
    let name = args.task_name;
    if name.is_empty() || !name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_')) {
        return Err(ToolError::respond(
            "agent_name must use only lowercase letters, digits, and underscores",
        ));
    }
    if name.len() > MAX_NAME {
        return Err(ToolError::respond(format!("agent_name must have at most {MAX_NAME} characters")));
    }
    let sender = membership.read(|state| state[membership.me].name.clone());
    let path = format!("{sender}/{name}");
    let task = Some(letter(NEW_TASK, &sender, &path, non_blank(&args.message)?));
    let mut options = membership.read(|state| child_options(state.settings(), args.model))?;
    options.history = fork(call.step().history(), args.fork_turns.as_deref())?;
    let new_agent = NewAgent { family: Family::V2, name: Some(path.clone()), options, task };
    let agent = membership.spawn(call.step(), new_agent).await?;
    membership.change(|state| state[agent].last_task = Some(args.message));
    Ok(Spawned { task_name: path })
}

/// A cut before a user's message parts no call from its output.
fn fork(history: &History, turns: Option<&str>) -> Result<History, ToolError> {
    let turns: usize = match turns.unwrap_or_default().trim().to_ascii_lowercase().as_str() {
        "" | "all" => return Ok(history.clone()),
        "none" => 0,
        number => number.parse().map_err(|_| {
            ToolError::respond("fork_turns must be `all`, `none`, or a number of turns such as `2`")
        })?,
    };
    let Some(earlier) = turns.checked_sub(1) else { return Ok(History::new()) };
    let is_start =
        |item: &ResponseItem| matches!(item, ResponseItem::Message(message) if starts_turn(message));
    let start = history.items().enumerate().rev().filter(|(_, item)| is_start(item)).nth(earlier);
    Ok(history.iter().skip(start.map_or(0, |(index, _)| index)).cloned().collect())
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Letter {
    /// The agent's path, whole or relative to yours.
    target: String,
    /// What to tell it.
    message: String,
}

async fn send(membership: Arc<Membership>, args: Letter, _call: ToolInvocation) -> Result<String, ToolError> {
    membership.change(|state| {
        let agent = live(state, &membership, &args.target)?;
        let message =
            letter(MESSAGE, &state[membership.me].name, &state[agent].name, non_blank(&args.message)?);
        state.post(agent, message);
        Ok(String::new())
    })
}

async fn follow_up(
    membership: Arc<Membership>,
    args: Letter,
    _call: ToolInvocation,
) -> Result<String, ToolError> {
    membership.change(|state| {
        let agent = below(state, &membership, &args.target)?;
        let task =
            letter(NEW_TASK, &state[membership.me].name, &state[agent].name, non_blank(&args.message)?);
        membership.assign(state, agent, task)?;
        state[agent].last_task = Some(args.message);
        Ok(String::new())
    })
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Wait {
    /// How long to wait, from 10000 to 3600000. By default 30000.
    timeout_ms: Option<u64>,
}

#[derive(Serialize, JsonSchema)]
struct Waited {
    message: &'static str,
    timed_out: bool,
}

async fn wait(membership: Arc<Membership>, args: Wait, call: ToolInvocation) -> Result<Waited, ToolError> {
    let timeout = args.timeout_ms.unwrap_or(DEFAULT_WAIT_MS);
    if timeout < *WAIT_MS.start() {
        return Err(ToolError::respond(format!("timeout_ms must be at least {}", WAIT_MS.start())));
    }
    if timeout > *WAIT_MS.end() {
        return Err(ToolError::respond(format!("timeout_ms must be at most {}", WAIT_MS.end())));
    }
    let news = |state: &mut State| {
        if state[membership.me].unread.take().is_some() {
            return Some("Wait completed.");
        }
        // Any other agent may yet hear from the root.
        let hopeless = membership.me == AgentRef::ROOT && !state.agents().any(|(_, node)| node.is_working());
        hopeless.then_some("No agent is working, so there is nothing to wait for.")
    };
    let message = membership.wait(&call, Duration::from_millis(timeout), news).await;
    Ok(Waited { message: message.unwrap_or("Wait timed out."), timed_out: message.is_none() })
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Interrupt {
    /// The agent's path, whole or relative to yours.
    target: String,
}

async fn interrupt(
    membership: Arc<Membership>,
    args: Interrupt,
    call: ToolInvocation,
) -> Result<Stopped, ToolError> {
    let agent = membership.read(|state| below(state, &membership, &args.target))?;
    let previous_status = membership.change(|state| {
        state.interrupt(agent);
        state[agent].status.clone()
    });
    membership.stopped(&call, agent).await;
    Ok(Stopped { previous_status })
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct List {
    /// List only the agent with this path and those below it.
    path_prefix: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct Listing {
    agents: Vec<Listed>,
}

#[derive(Serialize, JsonSchema)]
struct Listed {
    agent_name: String,
    agent_status: Status,
    last_task_message: Option<String>,
}

async fn list(membership: Arc<Membership>, args: List, _call: ToolInvocation) -> Result<Listing, ToolError> {
    membership.read(|state| {
        let top = match args.path_prefix.as_deref() {
            None | Some("" | "/") => Some(AgentRef::ROOT),
            Some(prefix) => live(state, &membership, prefix).ok(),
        };
        let within = |agent| top.is_some_and(|top| agent == top || state.is_below(agent, top));
        let agents = state.agents().filter(|&(agent, _)| within(agent)).map(|(_, node)| Listed {
            agent_name: node.name.clone(),
            agent_status: node.status.clone(),
            last_task_message: node.last_task.clone(),
        });
        Ok(Listing { agents: agents.collect() })
    })
}

fn live(state: &State, membership: &Membership, target: &str) -> Result<AgentRef, ToolError> {
    let (me, target) = (&state[membership.me].name, target.trim_end_matches('/'));
    let path = if target.starts_with('/') { target.to_owned() } else { format!("{me}/{target}") };
    // The path of an agent under one of the first family starts with that one's id.
    let agent = state.find(&path).or_else(|| state.find(target)).filter(|&agent| !state[agent].is_closed());
    agent.ok_or_else(|| ToolError::respond(format!("live agent path `{path}` not found")))
}

/// Tasks flow only down, so that agents cannot keep each other working for ever.
fn below(state: &State, membership: &Membership, target: &str) -> Result<AgentRef, ToolError> {
    let agent = live(state, membership, target)?;
    if !state.is_below(agent, membership.me) {
        let name = &state[agent].name;
        return Err(ToolError::respond(format!("`{name}` is not below you. Use send_message to ask it.")));
    }
    Ok(agent)
}
