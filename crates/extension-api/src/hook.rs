use std::fmt;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use async_trait::async_trait;
use serde_json::Value;
use toolyard_protocol::Json;
use toolyard_tools::{HookInput, ToolError, ToolInvocation, ToolOutput};

use crate::ApprovalRequest;

/// Guards calls of every kind and source, nested ones too. Hooks run in the order of registration.
///
/// A hook that fails, panics or runs out of time blocks the call or its result, unless it is advisory.
///
/// ```
/// use toolyard_extension_api::{BeforeCall, HookCall, ToolError, ToolHook, async_trait};
///
/// struct NoProduction;
///
/// #[async_trait]
/// impl ToolHook for NoProduction {
///     async fn before(&self, call: &HookCall) -> Result<BeforeCall, ToolError> {
///         Ok(if call.input()["database"] == "production" {
///             BeforeCall::Block("Blocked: use the staging database.".into())
///         } else {
///             BeforeCall::Allow
///         })
///     }
/// }
/// ```
#[async_trait]
pub trait ToolHook: Send + Sync + 'static {
    /// Runs before the handler. It sees the rewrites of earlier hooks only, so register guards last.
    async fn before(&self, call: &HookCall) -> Result<BeforeCall, ToolError> {
        let _ = call;
        Ok(BeforeCall::Allow)
    }

    /// Runs when a person is about to be asked, and may answer instead. What a policy denies never comes here.
    ///
    /// One denial outweighs any consent. If a hook that is not advisory breaks here, no hook's consent counts.
    async fn asking(&self, call: &HookCall, request: &ApprovalRequest<'_>) -> Result<OnApproval, ToolError> {
        let _ = (call, request);
        Ok(OnApproval::Ask)
    }

    /// Runs after a success. Side effects have happened by now.
    async fn after(&self, call: &HookCall, output: &ToolOutput) -> Result<AfterCall, ToolError> {
        let _ = (call, output);
        Ok(AfterCall::Keep)
    }

    /// Runs after a failure, with the text that the model will read. Blocked and aborted calls do not come here.
    ///
    /// If this method itself fails, the text stays as it is.
    async fn failed(&self, call: &HookCall, message: &str) -> Result<AfterCall, ToolError> {
        let _ = (call, message);
        Ok(AfterCall::Keep)
    }

    /// Names it in messages. By default, its type's name.
    fn name(&self) -> &str {
        crate::short_type_name::<Self>()
    }

    /// Whether its own failure is only a warning. Its decisions count either way.
    fn is_advisory(&self) -> bool {
        false
    }

    /// How long each of its methods may take. A hook that waits for a person gives `None`.
    fn timeout(&self) -> Option<Duration> {
        Some(Duration::from_secs(60))
    }
}

/// A hook's decision on a call that has not run.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum BeforeCall {
    /// Go on.
    Allow,
    /// Do not run it. The model reads this text as it is, so say that the call was blocked, and why.
    Block(String),
    /// Go on with this input, in the form of [`HookCall::input`]. It is still checked, and history keeps the original.
    ///
    /// The parts that the hook has left alone keep their order and digits.
    Rewrite(Value),
    /// [`Self::Rewrite`], with the order and digits of this JSON.
    RewriteExact(Json),
}

/// A hook's answer to a request for approval.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum OnApproval {
    /// Leave it to other hooks, or to the person.
    Ask,
    /// Yes, this once.
    Allow,
    /// No. The model reads the text, if there is any.
    Deny(String),
}

/// A hook's decision on a result.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum AfterCall {
    /// Go on.
    Keep,
    /// Withhold it from the model and from scripts, which get this text as a failure.
    Block(String),
    /// Give the model, scripts and later hooks this text in its place.
    Replace(String),
}

/// A call, as a hook gets it.
#[derive(Clone)]
pub struct HookCall {
    invocation: ToolInvocation,
    view: HookInput,
    tree: OnceLock<Value>,
    context: Arc<dyn Fn(String) + Send + Sync>,
}

impl HookCall {
    /// A call as hooks see it. `context` takes what they add for the model.
    pub fn new(
        invocation: ToolInvocation,
        view: HookInput,
        context: Arc<dyn Fn(String) + Send + Sync>,
    ) -> Self {
        Self { invocation, view, tree: OnceLock::new(), context }
    }

    /// The call itself: its tool, ids, source, step and capabilities.
    pub fn invocation(&self) -> &ToolInvocation {
        &self.invocation
    }

    /// The flat name that the tool shows to hooks, followed by its aliases.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        std::iter::once(&self.view.name).chain(&self.view.aliases).map(String::as_str)
    }

    /// The input that the tool shows to hooks. For a function, by default, its arguments.
    pub fn exact_input(&self) -> &Json {
        &self.view.input
    }

    /// [`Self::exact_input`] as a tree, to look into. It may sort keys and round numbers, and is built on first use.
    pub fn input(&self) -> &Value {
        self.tree.get_or_init(|| self.view.input.to_value())
    }

    /// Adds a message from the host to the history, after the outputs of the step.
    pub fn add_context(&self, text: impl Into<String>) {
        (self.context)(text.into());
    }
}

impl fmt::Debug for HookCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HookCall").field("invocation", &self.invocation).finish_non_exhaustive()
    }
}
