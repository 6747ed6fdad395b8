//! The tool layer of an LLM agent. It decides which tools a model sees at each step, runs the calls that come back,
//! and returns exactly one output for each.
//!
//! This crate is for hosts. [`prelude`] has the names that most programs need, and the rest are in modules by task.
//!
//! ```
//! use toolyard::prelude::*;
//! use toolyard_testkit::{Reply, ScriptedModel};
//!
//! #[derive(serde::Deserialize, JsonSchema)]
//! struct FindOrder {
//!     /// The order number.
//!     id: u64,
//! }
//!
//! # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let find = tool_fn("find_order", "Look up an order.", |args: FindOrder, _call| async move {
//!     Ok(format!("Order {} has shipped.", args.id))
//! });
//! // A real one: `toolyard::providers::Provider::openai().client(ModelInfo::new("…"))?`
//! let model = ScriptedModel::new([
//!     Reply::call("find_order", json!({"id": 42})),
//!     Reply::from_fn(|request| Reply::text(request.output("call_1"))),
//! ]);
//!
//! let agent = Agent::builder(model).extension(Defaults::new()).tool(find).build()?;
//! let answer = agent.thread().run("Where is order 42?").await?;
//! assert_eq!(answer.text, "Order 42 has shipped.");
//! # Ok(()) }
//! ```
//!
//! | To | Use |
//! |---|---|
//! | Write a tool | [`tools`] |
//! | Decide which tools a model sees | [`planning`] |
//! | Judge calls, and ask a person | [`approvals`] |
//! | Hook, wrap or watch anyone's calls | [`interception`] |
//! | Run, save and resume threads | [`threads`] |
//! | Follow a turn | [`events`] |
//! | Connect a model of your own | [`models`] |
//! | Supply a machine | [`environments`] |
//! | Handle exact JSON and schemas | [`schemas`] |
//! | Export traces | [`telemetry`] |
//!
//! | Module | Holds | Cargo feature |
//! |---|---|---|
//! | [`core`] | The planner, router and call runtime, for a host that keeps its own loop | always there |
//! | [`lowering`] | Namespaces, freeform tools and search as plain functions, for a host's own client | always there |
//! | `providers` | Clients of model APIs | `providers` |
//! | `http` | CA roots, a proxy and time-outs for every client | `http`, which each part that uses the network turns on |
//! | `builtins` | The plan, context, clock, image, question and permission tools | `builtins` |
//! | `sandbox` | This machine as an environment, with confinement and approvals | `sandbox` |
//! | `shell` | Commands in an environment | `shell` |
//! | `patch` | `apply_patch`, the diff of a turn, and undo | `patch` |
//! | `files` | Tools that read, edit, write and search files | `files` |
//! | `goal` | A goal for each thread, in its log | `goal` |
//! | `mcp` | Tools and resources of MCP servers | `mcp` |
//! | `search` | `tool_search`, and its rankers | `search` |
//! | `code_mode` | `exec` and `wait`: the model calls tools from a script | `code-mode` |
//! | `dynamic` | Tools that the host's client declares and answers | `dynamic` |
//! | `hooks` | An operator's commands as hooks | `hooks` |
//! | `agents` | Child agents, and jobs over the rows of a CSV file | `agents` |
//! | `web` | `web.run`, and hosted web search | `web` |
//! | `memories` | Notes in a folder | `memories` |
//! | `skills` | `SKILL.md` folders, read on demand | `skills` |
//! | `instructions` | A coding agent's instructions, and `AGENTS.md` files | `instructions` |
//! | `imagegen` | Image generation | `imagegen` |
//! | `layers` | Retries, a cache and a rate limit around any tool | `layers` |
//! | `remote` | An environment on another machine | `remote` |
//! | [`serve`] | An agent or a plan, served to editors and other programs | `serve-acp`, `serve-app` and `serve-mcp`, which are off |
//! | `postgres` | Threads in PostgreSQL | `postgres`, which is off |
//! | `temporal` | Turns as Temporal workflows | `temporal`, which is off |
//!
//! The other features are on by default. [`Defaults`] installs the extensions among them. The feature
//! `hybrid-search`, which is off, adds a ranker that uses embeddings.

pub mod approvals;
mod defaults;
pub mod environments;
pub mod events;
pub mod interception;
pub mod models;
pub mod planning;
pub mod prelude;
mod roles;
pub mod schemas;
pub mod serve;
pub mod threads;
pub mod tools;

/// CA roots, a proxy and time-outs for every client in the process.
#[cfg(feature = "http")]
pub mod http {
    pub use toolyard_http::{Network, NetworkError};
}

pub use defaults::Defaults;
pub use roles::guardian_role;
#[cfg(feature = "agents")]
#[doc(inline)]
pub use toolyard_agents as agents;
#[cfg(feature = "builtins")]
#[doc(inline)]
pub use toolyard_builtins as builtins;
#[cfg(feature = "code-mode")]
#[doc(inline)]
pub use toolyard_code_mode as code_mode;
#[doc(inline)]
pub use toolyard_core as core;
#[cfg(feature = "dynamic")]
#[doc(inline)]
pub use toolyard_dynamic as dynamic;
pub use toolyard_extension_api::{JsonSchema, async_trait, json, schemars, serde, serde_json, telemetry};
#[cfg(feature = "files")]
#[doc(inline)]
pub use toolyard_files as files;
#[cfg(feature = "goal")]
#[doc(inline)]
pub use toolyard_goal as goal;
#[cfg(feature = "hooks")]
#[doc(inline)]
pub use toolyard_hooks as hooks;
#[cfg(feature = "imagegen")]
#[doc(inline)]
pub use toolyard_imagegen as imagegen;
#[cfg(feature = "instructions")]
#[doc(inline)]
pub use toolyard_instructions as instructions;
#[cfg(feature = "layers")]
#[doc(inline)]
pub use toolyard_layers as layers;
#[doc(inline)]
pub use toolyard_lowering as lowering;
#[cfg(feature = "mcp")]
#[doc(inline)]
pub use toolyard_mcp as mcp;
#[cfg(feature = "memories")]
#[doc(inline)]
pub use toolyard_memories as memories;
#[cfg(feature = "patch")]
#[doc(inline)]
pub use toolyard_patch as patch;
#[cfg(feature = "postgres")]
#[doc(inline)]
pub use toolyard_postgres as postgres;
#[cfg(feature = "providers")]
#[doc(inline)]
pub use toolyard_providers as providers;
#[cfg(feature = "remote")]
#[doc(inline)]
pub use toolyard_remote as remote;
#[cfg(feature = "sandbox")]
#[doc(inline)]
pub use toolyard_sandbox as sandbox;
#[cfg(feature = "search")]
#[doc(inline)]
pub use toolyard_search as search;
#[cfg(feature = "shell")]
#[doc(inline)]
pub use toolyard_shell as shell;
#[cfg(feature = "skills")]
#[doc(inline)]
pub use toolyard_skills as skills;
#[cfg(feature = "temporal")]
#[doc(inline)]
pub use toolyard_temporal as temporal;
#[cfg(feature = "web")]
#[doc(inline)]
pub use toolyard_web as web;

// The root has the short paths of the commonest names. Each is described in its module.
#[doc(no_inline)]
pub use crate::approvals::{
    Action, Answers, ApprovalPolicy, ApprovalRequest, Approver, Decision, Grants, Permissions, Question,
    QuestionOption, SandboxMode, UserInput,
};
#[doc(no_inline)]
pub use crate::environments::{
    Environment, EnvironmentError, EnvironmentInfo, Environments, FileKind, FileMetadata, PatchEngine,
    Process, ProcessEvent,
};
#[doc(no_inline)]
pub use crate::events::{
    CallFinished, CallOutcome, CallStarted, Compacted, Diagnostic, Event, EventKind, HookRan, PatchPreview,
    Progress, Text, TokenCount, TurnDiff, TurnOutcome,
};
#[doc(no_inline)]
pub use crate::interception::{AfterCall, BeforeCall, HookCall, HookInput, Observer, ToolHook};
#[doc(no_inline)]
pub use crate::models::{
    Completion, History, HistoryEntry, Message, ModelClient, ModelError, ModelErrorKind, ModelEvent,
    ModelInfo, ModelStream, Prompt, ProviderInfo, ResponseItem, StopReason, TokenUsage, ToolList, ToolShapes,
};
#[doc(no_inline)]
pub use crate::planning::{
    Catalog, Contribution, ExposurePolicy, Extension, Extensions, Feature, Limits, PlannedTool, Rank,
    Revision, Role, StepSettings, ToolContributor, ToolIndex, ToolRouter, ToolRules, ToolSearch,
    ToolSelector, direct_only_namespaces, policy_fn,
};
#[doc(no_inline)]
pub use crate::schemas::Schema;
#[doc(no_inline)]
pub use crate::threads::{
    Agent, AgentBuilder, AgentSpawner, Answer, BuildError, ChildOptions, ChildThread, Compaction,
    CompactionError, CompactionReason, Compactor, FileStore, Inbox, LogError, Thread, ThreadLog,
    ThreadOptions, ThreadStore, Turn, TurnError,
};
#[doc(no_inline)]
pub use crate::tools::{
    ArgumentConsumer, CancellationToken, Clock, Concurrency, ContextBudget, FreeformFormat, FreeformSpec,
    FunctionCallError, NoArguments, OnCancel, OutputStore, PayloadKind, SavedState, SearchInfo, StepContext,
    ThreadContext, ToolError, ToolExecutor, ToolExposure, ToolInvocation, ToolName, ToolOutput, ToolPayload,
    ToolSpec, TruncationPolicy, TurnContext, tool_fn, tool_fn_with,
};
