use serde::{Deserialize, Serialize};

use crate::Prices;

/// What a model can do. Each field has its own default, so an unknown model loses nothing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ModelInfo {
    /// The name that requests give.
    pub name: String,
    /// Which shell tools it knows.
    pub shell_type: ShellType,
    /// Whether it can write patches.
    pub apply_patch_tool_type: PatchToolType,
    /// Whether it gets tools that read, edit, write and search files. A catalog turns them on for a model that was
    /// not trained on patches. `None` is off.
    pub file_tools: Option<bool>,
    /// Whether it can search for deferred tools.
    pub supports_search_tool: bool,
    /// Whether it may make several calls in one response.
    pub supports_parallel_tool_calls: bool,
    /// Whether requests take the Responses Lite form.
    pub use_responses_lite: bool,
    /// How it calls tools. `None` leaves that to the features.
    pub tool_mode: Option<ToolMode>,
    /// Which family of agent tools it knows.
    pub multi_agent_version: AgentVersion,
    /// How much of one output it is shown.
    pub truncation_policy: TruncationPolicy,
    /// What it can read.
    pub input_modalities: Vec<Modality>,
    /// Whether it takes images at their original size.
    pub supports_image_detail_original: bool,
    /// The size of its context, in tokens.
    pub context_window: Option<u64>,
    /// The most tokens that it can write in one response.
    pub max_output_tokens: Option<u64>,
    /// Whether it knows its API's own forms of tool search, namespaces and freeform tools. `None` leaves that to
    /// the provider.
    pub native_tools: Option<bool>,
    /// How it is told to think, if that is known.
    pub reasoning_form: Option<ReasoningForm>,
    /// Whether it thinks when a request does not say.
    pub thinks_unasked: bool,
    /// Whether a response can end in a refusal that forbids its earlier calls. They then wait for that end.
    pub refuses_late: bool,
    /// Whether its reasoning is refused once the instructions, the tools or an earlier message have changed.
    pub binds_reasoning: bool,
    /// Whether its API keeps namespaces such as `web` for the provider's own tools. Ours then get others on the wire.
    pub reserves_namespaces: bool,
    /// Whether a request can mark where a cached prefix ends, with `prompt_cache_breakpoint`.
    pub supports_cache_breakpoints: bool,
    /// The use at which the context counts as full. By default nine tenths of the window.
    pub auto_compact_token_limit: Option<u64>,
    /// Which tokens count towards that limit.
    pub auto_compact_token_limit_scope: BudgetScope,
    /// Names that extensions may use as gates for tools that only some models know.
    pub experimental_supported_tools: Vec<String>,
    /// What it charges. Without them, usage has a cost only if the server states one.
    pub prices: Option<Prices>,
    /// Set once a catalog has filled in its facts, so that later changes are not filled in again.
    #[serde(skip)]
    pub looked_up: Option<LookedUp>,
}

/// What a catalog assumed of a model, and its server may know better.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct LookedUp {
    /// The window that it filled in. Any other is the host's choice.
    pub context_window: Option<u64>,
}

impl ModelInfo {
    /// A model with the default abilities.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    /// Whether it can read images.
    pub fn accepts_images(&self) -> bool {
        self.input_modalities.contains(&Modality::Image)
    }
}

impl Default for ModelInfo {
    fn default() -> Self {
        Self {
            name: String::new(),
            shell_type: ShellType::UnifiedExec,
            apply_patch_tool_type: PatchToolType::Freeform,
            file_tools: None,
            supports_search_tool: true,
            supports_parallel_tool_calls: true,
            use_responses_lite: false,
            tool_mode: None,
            multi_agent_version: AgentVersion::V1,
            truncation_policy: TruncationPolicy::Tokens(10_000),
            input_modalities: vec![Modality::Text, Modality::Image],
            supports_image_detail_original: false,
            context_window: None,
            max_output_tokens: None,
            native_tools: None,
            reasoning_form: None,
            thinks_unasked: false,
            refuses_late: false,
            binds_reasoning: false,
            reserves_namespaces: false,
            supports_cache_breakpoints: false,
            auto_compact_token_limit: None,
            auto_compact_token_limit_scope: BudgetScope::Total,
            experimental_supported_tools: Vec::new(),
            prices: None,
            looked_up: None,
        }
    }
}

impl From<&str> for ModelInfo {
    fn from(name: &str) -> Self {
        Self::new(name)
    }
}

impl From<String> for ModelInfo {
    fn from(name: String) -> Self {
        Self::new(name)
    }
}

macro_rules! choice {
    ($($(#[$meta:meta])* pub enum $name:ident { $($body:tt)* })*) => {$(
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        #[serde(rename_all = "snake_case")]
        #[non_exhaustive]
        pub enum $name { $($body)* }
    )*};
}

choice! {
    /// Which shell tools a model knows.
    pub enum ShellType {
        /// `exec_command` and `write_stdin`.
        UnifiedExec,
        /// `shell_command`.
        ShellCommand,
        /// None.
        Disabled,
    }

    /// Whether a model can write patches.
    pub enum PatchToolType {
        /// As a freeform tool.
        Freeform,
        /// Not at all.
        Disabled,
    }

    /// How a model calls tools.
    pub enum ToolMode {
        /// One by one.
        Direct,
        /// One by one or from scripts.
        CodeMode,
        /// From scripts.
        CodeModeOnly,
    }

    /// A family of agent tools.
    pub enum AgentVersion {
        /// Agents named by id.
        V1,
        /// Agents named by path.
        V2,
        /// None.
        Disabled,
    }

    /// How a model is told to think.
    pub enum ReasoningForm {
        /// It does not think.
        None,
        /// By a level of effort.
        Effort,
        /// By a budget of tokens.
        Budget,
        /// By a budget, or adaptively with an effort.
        BudgetOrAdaptive,
        /// Adaptively with an effort, or not at all.
        Adaptive,
        /// Adaptively with an effort. It cannot be turned off.
        AlwaysAdaptive,
    }

    /// A kind of input.
    pub enum Modality {
        /// Text.
        Text,
        /// Images.
        Image,
    }

    /// Which tokens count towards the compaction limit.
    pub enum BudgetScope {
        /// All of them.
        Total,
        /// Those beyond the input of the window's first request.
        BodyAfterPrefix,
    }

    /// Which forms of tool a provider can carry.
    pub enum ToolShapes {
        /// All five, as they are.
        Native,
        /// Functions. Its client lowers namespaces, freeform tools and search to them.
        Lowered,
        /// Functions, and nothing lowers the other forms.
        FunctionsOnly,
    }
}

/// How much of one output a model is shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "mode", content = "limit", rename_all = "snake_case")]
#[non_exhaustive]
pub enum TruncationPolicy {
    /// So many tokens, at four bytes each.
    Tokens(usize),
    /// So many bytes.
    Bytes(usize),
}

impl TruncationPolicy {
    /// The estimate behind every token figure that no provider reports.
    pub const BYTES_PER_TOKEN: usize = 4;

    /// The limit in bytes.
    pub fn max_bytes(self) -> usize {
        match self {
            Self::Tokens(tokens) => tokens.saturating_mul(Self::BYTES_PER_TOKEN),
            Self::Bytes(bytes) => bytes,
        }
    }
}

/// What planning and the turn loop need to know about a provider.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ProviderInfo {
    /// Marks the items that it makes.
    pub id: String,
    /// Which forms of tool it can carry.
    pub tool_shapes: ToolShapes,
    /// How often a step is tried again after its stream breaks.
    pub stream_max_retries: u32,
    /// The most tools that one request may offer, counting each member of a namespace.
    pub max_tools: Option<usize>,
    /// Whether it holds an answer to a schema while tools are on offer. If not, an answer that misses its schema is
    /// asked for once more, with no tools.
    pub enforces_schema_with_tools: bool,
}

impl ProviderInfo {
    /// A provider whose broken streams are retried five times.
    pub fn new(id: impl Into<String>, tool_shapes: ToolShapes) -> Self {
        Self {
            id: id.into(),
            tool_shapes,
            stream_max_retries: 5,
            max_tools: None,
            enforces_schema_with_tools: true,
        }
    }
}
