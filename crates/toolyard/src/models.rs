//! Connecting a model: the client, its facts, and the items of a conversation.

pub use toolyard_extension_api::{
    AgentVersion, ArgumentDelta, BudgetScope, CallOutput, Carried, Completion, ContentItem, Cost,
    CustomToolCall, FunctionCall, History, HistoryEntry, ImageContent, LookedUp, Message, MessageRole,
    Modality, ModelClient, ModelError, ModelErrorKind, ModelEvent, ModelInfo, ModelStream, OpaqueItem,
    Origin, OutputBody, PatchToolType, PriceTier, Prices, Prompt, ProviderInfo, ReasoningForm, Refused,
    ResponseItem, ShellType, StopReason, TextContent, TokenUsage, ToolChoice, ToolList, ToolMode,
    ToolSearchCall, ToolSearchOutput, ToolShapes,
};
