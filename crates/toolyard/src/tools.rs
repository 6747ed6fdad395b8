//! Writing a tool: handlers, arguments, outputs, errors, and the state and services that a call gets.

pub use toolyard_extension_api::{
    ArgumentConsumer, CancellationToken, Capabilities, Capability, Claims, Clock, Concurrency, ContextBudget,
    ExtensionData, FollowUp, FreeformFormat, FreeformSpec, FunctionCallError, FunctionSpec, Grammar,
    HandlerFuture, IntoToolOutput, MaskedStream, NamespaceSpec, NestedCall, NestedFuture, NestedOutput,
    NoArguments, OnCancel, OutputStore, PayloadKind, SavedState, SearchInfo, Secrets, Spelling, StepContext,
    SystemClock, ThreadBuilder, ThreadContext, ToolArguments, ToolError, ToolExecutor, ToolExposure,
    ToolInvocation, ToolName, ToolOutput, ToolPayload, ToolSearchSpec, ToolSpec, TruncationPolicy,
    TurnContext, TypedTool, WebSearchSpec, looks_secret, preview, tool_fn, tool_fn_with, url_password,
};
