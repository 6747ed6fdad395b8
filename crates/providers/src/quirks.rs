//! How servers of one API differ. They refuse fields that they do not know, and no one set suits them all.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Quirks {
    pub(crate) listing: Option<Listing>,
    pub(crate) cache: Cache,
    pub(crate) choices: Choices,
    pub(crate) schemas: Schemas,
    /// Whether its other APIs take a format for the answer, and ignore it.
    pub(crate) formats_only_on_chat: bool,
    pub(crate) temperature: bool,
    /// Whether it can be asked to show its reasoning.
    pub(crate) summaries: bool,
    pub(crate) short_call_ids: bool,
    /// Whether search hits may go by reference, where the API and the model have that.
    pub(crate) tool_references: bool,
    /// Whether a model that thinks takes a temperature, on other APIs than Messages.
    pub(crate) temperature_while_thinking: bool,

    // The rest is of Chat Completions alone.
    pub(crate) limit_field: &'static str,
    pub(crate) stream_options: bool,
    pub(crate) parallel_tool_calls: bool,
    /// Whether it takes roles in any order, and system messages anywhere. Many chat templates do not.
    pub(crate) free_roles: bool,
    pub(crate) thinks_with_tools: bool,
    /// Whether thinking is on until `thinking` turns it off. While it is on, no call can be forced, and every
    /// assistant message needs `reasoning_content`.
    pub(crate) thinking_switch: bool,
    /// Whether the first call of each response needs a thought signature.
    pub(crate) signed_calls: bool,
}

impl Quirks {
    /// What an unknown server is taken to be.
    pub(crate) const COMMON: Self = Self {
        listing: None,
        cache: Cache::Unasked,
        choices: Choices::Named,
        schemas: Schemas::Alone,
        formats_only_on_chat: false,
        temperature: true,
        summaries: true,
        short_call_ids: false,
        tool_references: true,
        temperature_while_thinking: true,
        limit_field: "max_tokens",
        stream_options: true,
        parallel_tool_calls: true,
        free_roles: false,
        thinks_with_tools: true,
        thinking_switch: false,
        signed_calls: false,
    };
}

/// Where a server states the facts of its models.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Listing {
    Anthropic,
    LlamaCpp,
    LmStudio,
    Ollama,
    OpenRouter,
    Vllm,
}

/// What a server's prompt cache needs beyond the API's own means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cache {
    Unasked,
    /// `prompt_cache_key`.
    Key,
    /// The key, and `prompt_cache_breakpoint` for the models that know it.
    KeyAndBreakpoint,
    /// `cache_control` at the top level, and `session_id` to stay with one upstream provider.
    Session,
}

/// The forms of `tool_choice` that a server obeys. Each includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Choices {
    Auto,
    None,
    Required,
    Named,
    /// `allowed_tools`.
    Subset,
}

/// When a server holds an answer to a schema.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Schemas {
    Never,
    /// As `Alone`, but on Chat Completions it promises only some JSON object.
    ObjectOnChat,
    /// With tools on offer, it refuses the request or lets the model call none.
    Alone,
    WithTools,
}
