//! Wire data of Toolyard: tool names and specs, conversation items, prompts, model facts and events.
//!
//! Specs and items serialise to the JSON of the Responses API. Clients of other APIs translate from it.
//!
//! ```
//! use serde_json::json;
//! use toolyard_protocol::{ResponseItem, ToolName};
//!
//! let item: ResponseItem = serde_json::from_value(json!({
//!     "type": "function_call", "call_id": "c1", "namespace": "clock", "name": "curr_time", "arguments": "{}"
//! }))?;
//! assert_eq!(item.tool_name(), Some(ToolName::namespaced("clock", "curr_time")));
//! # Ok::<(), serde_json::Error>(())
//! ```

#[macro_use]
mod record;

mod action;
mod carried;
mod claims;
mod command;
mod content;
mod derived;
mod event;
mod file_change;
mod grant;
mod history;
mod item;
mod json;
mod model;
mod name;
mod patch;
mod payload;
mod permissions;
mod prices;
mod prompt;
mod question;
mod schema;
mod settings;
mod spec;
mod stop;
mod tool_list;
mod usage;
mod user_input;

pub use action::{Action, Effect, EffectKind};
pub use carried::Carried;
pub use claims::Claims;
pub use command::{Access, ShellCommand};
pub use content::{ContentItem, ImageContent, OutputBody, TextContent};
pub use event::{
    CallFinished, CallOutcome, CallSource, CallStarted, CommandEnded, Compacted, ContextReset, CustomEvent,
    Diagnostic, Event, EventKind, HookOutcome, HookRan, PlanStep, PlanStepStatus, PlanUpdate, Progress,
    Retrying, Severity, Text, TokenCount, TurnFinished, TurnOutcome, TurnStarted, Waiting,
};
pub use file_change::FileChange;
pub use grant::{Grant, GrantScope};
pub use history::{History, HistoryEntry};
pub use item::{
    CallOutput, CustomToolCall, FunctionCall, Message, MessageRole, OpaqueItem, ResponseItem, ToolSearchCall,
    ToolSearchOutput, call_note_key,
};
pub use json::{Json, JsonError, JsonKind, JsonMap, JsonNode, JsonRef, JsonTree, Stored};
pub use model::{
    AgentVersion, BudgetScope, LookedUp, Modality, ModelInfo, PatchToolType, ProviderInfo, ReasoningForm,
    ShellType, ToolMode, ToolShapes, TruncationPolicy,
};
pub use name::ToolName;
pub use patch::{PatchAction, PatchPreview, PatchedFile, TurnDiff};
pub use payload::{PayloadKind, ToolPayload};
pub use permissions::{ApprovalPolicy, Permissions, SandboxMode};
pub use prices::{PriceTier, Prices};
pub use prompt::{ArgumentDelta, Completion, ModelEvent, Origin, Prompt, ToolChoice};
pub use question::{Asks, Decision, OpenQuestion, Resolution, Subject};
pub use schema::{Holds, Schema, SchemaTree, Subschema, rewrite_subschemas};
pub use settings::{CollaborationMode, EnvironmentInfo, Feature, Features, Role, StepSettings};
pub use spec::{
    FreeformFormat, FreeformSpec, FunctionSpec, Grammar, NamespaceSpec, ToolSearchSpec, ToolSpec,
    WebSearchSpec,
};
pub use stop::StopReason;
pub use tool_list::ToolList;
pub use usage::{Cost, TokenUsage};
pub use user_input::{Answers, Form, FormReply, Question, QuestionOption};
