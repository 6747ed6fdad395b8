//! Everything that a Toolyard extension author needs: the traits that plug in, and all that they mention.
//!
//! | To | Use |
//! |---|---|
//! | Write a tool | [`tool_fn`], or [`ToolExecutor`] for full control |
//! | Offer tools, with gates | [`ToolContributor`] |
//! | Keep state | [`ExtensionData`], on the session, thread or turn |
//! | Keep customers apart | [`Tenant`] |
//! | Block or rewrite calls | [`ToolHook`] |
//! | Vet input, add context, or keep a turn going | [`ThreadHook`] |
//! | Report work that outlives its call | [`FollowUp`] |
//! | Allow, question or refuse what calls would do | [`ActionPolicy`] |
//! | Wrap anyone's handler | [`ToolLayer`] |
//! | Watch calls and turns | [`Observer`] |
//! | Reshape other people's tools | [`ToolRules`], [`ExposurePolicy`], [`SurfaceContributor`] |
//! | Bundle several of these | [`Extension`] |
//! | Run commands and change files | [`Environments::for_call`], or [`Environment`] to supply a machine |
//! | Hand work to another thread | [`AgentSpawner`], [`Inbox`] |
//! | Connect a model | [`ModelClient`] |
//! | Pass a trace on | [`telemetry`] |
//!
//! [`prelude`] has the names that most extensions need.
//!
//! ```
//! use std::sync::atomic::{AtomicU64, Ordering};
//! use toolyard_extension_api::{Contribution, JsonSchema, StepContext, ToolContributor, schemars, tool_fn};
//!
//! #[derive(serde::Deserialize, JsonSchema)]
//! struct Add {
//!     /// How much to add.
//!     amount: u64,
//! }
//!
//! #[derive(Default)]
//! struct Total(AtomicU64);
//!
//! struct Tally;
//!
//! impl ToolContributor for Tally {
//!     fn contribute(&self, _step: &StepContext, tools: &mut Contribution) {
//!         tools.add(tool_fn("tally", "Add to this thread's total.", |args: Add, call| async move {
//!             let total = call.thread().data().get_or_default::<Total>();
//!             Ok(total.0.fetch_add(args.amount, Ordering::Relaxed).wrapping_add(args.amount))
//!         }));
//!     }
//! }
//! ```

mod address;
mod approval;
mod capability;
mod catalog;
mod consent;
mod contributor;
mod editor;
mod effect;
mod environment;
mod ephemeral;
mod extension;
mod follow_up;
mod grants;
mod hook;
mod layer;
mod model;
mod observer;
mod off_worker;
mod patch;
mod planned;
mod policy;
pub mod prelude;
mod project;
mod rules;
pub mod runtime;
mod search;
mod secrets;
mod selector;
mod spawn;
mod spelling;
mod surface;
pub mod telemetry;
mod tenant;
mod thread_hook;
mod user_call;
mod user_input;

pub use address::is_public_address;
pub use approval::{ActionPolicy, ApprovalRequest, Approver};
pub use async_trait::async_trait;
pub use capability::{Clock, ContextBudget, OutputStore, SavedState, SavedThreads, SystemClock};
pub use catalog::Catalog;
pub use consent::{CallsAreTheUsers, ask_once, consent};
pub use contributor::{Contribution, Rank, Revision, ToolContributor};
pub use editor::{FileEditor, PatchWatcher, TextEdit};
pub use effect::GuardedEffect;
pub use environment::{
    Environment, EnvironmentError, Environments, FileAttributes, FileHit, FileHits, FileKind, FileMetadata,
    FileQuery, FoundFile, HostPath, Process, ProcessEvent, find_file,
};
pub use ephemeral::Ephemeral;
pub use extension::{Extension, Extensions};
pub use follow_up::FollowUp;
pub use grants::Grants;
pub use hook::{AfterCall, BeforeCall, HookCall, OnApproval, ToolHook};
pub use layer::{Handler, ToolLayer};
pub use model::{ModelClient, ModelError, ModelErrorKind, ModelStream, Refused};
pub use observer::Observer;
pub use off_worker::off_worker_if;
pub use patch::PatchEngine;
pub use planned::{OmittedTool, PlannedTool, ToolBlock, ToolSet};
pub use policy::{ExposurePolicy, direct_only_namespaces, policy_fn};
pub use project::{holds_home, leads_into_project};
pub use rules::ToolRules;
pub use schemars::{self, JsonSchema};
pub use search::{ToolIndex, ToolSearch};
pub use secrets::{looks_secret, url_password};
pub use selector::ToolSelector;
pub use serde;
pub use serde_json::{self, json};
pub use spawn::{AgentSpawner, ChildOptions, ChildThread, Inbox};
pub use spelling::Spelling;
pub use surface::{Placement, SurfaceContributor};
pub use tenant::{Tenant, TenantPart};
pub use thread_hook::{OnPrompt, OnStop, RootThread, StartCause, ThreadHook};
pub use toolyard_protocol::*;
pub use toolyard_tools::*;
pub use user_call::users_own_call;
pub use user_input::UserInput;

/// `Clock` for `my_crate::tools::Clock<T>`.
fn short_type_name<T: ?Sized>() -> &'static str {
    let path = std::any::type_name::<T>();
    let path = path.split('<').next().unwrap_or(path);
    path.rsplit("::").next().unwrap_or(path)
}
