use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use toolyard_extension_api::{ModelInfo, ProviderInfo, ToolShapes};

use crate::endpoint::without_secrets;
use crate::limits::Limits;
use crate::quirks::{Quirks, Schemas};
use crate::{Client, built_in, extra_body};

/// The API that a server speaks.
///
/// # Responses
///
/// Requests have `store: false` and ask for encrypted reasoning, which goes back in the next one. A call starts at
/// its `output_item.done`, once, even if that event is repeated. One that was announced and never closed is taken
/// from the completion's `output`, or else gets a failed output. If no call was closed, every call in that `output`
/// runs.
///
/// With `ModelInfo::use_responses_lite`, tools and instructions go at the head of the input, hosted tools are left
/// out, `parallel_tool_calls` is false and `reasoning.context` is `all_turns`.
///
/// # Chat Completions
///
/// Instructions and the host's opening messages become one system message, and neighbours of one role are merged.
/// Many chat templates refuse a second system message, or roles that do not alternate. So every server but OpenAI
/// gets later host messages as the user's, a short assistant message between an output and a user message, and a
/// short user message where the history starts or ends with the model.
///
/// `reasoning_content`, `reasoning`, `reasoning_details` and Gemini's thought signatures (`extra_content`) go back
/// under the names they came with, to the provider that made them. Mistral's `thinking` parts are shown and not
/// sent back.
///
/// A call starts once its arguments are a whole object and the next call or the finish reason has come. Until then
/// its id or signature may still arrive. Claude's calls wait for the finish reason, which may be a refusal.
///
/// | The server sends | Result |
/// |---|---|
/// | An `index` that is missing, repeated or starts at 1 | A new id or name starts a new call |
/// | No id, or one id for several calls | The runtime gives each call a unique one |
/// | The id, the name or the finished call again | One call |
/// | Arguments as an object, or `{}` before the real ones | The real arguments |
/// | `finish_reason: "stop"` with calls | The calls run |
/// | `finish_reason: "tool_calls"` with no call | The model is told so and asked again, at most twice in a row |
/// | `finish_reason: "length"` | Whole calls run. A cut one gets a failed output |
/// | The finish reason of a filter, such as `content_filter` or `safety` | No further call starts, and the turn ends |
/// | A finish reason without `[DONE]`, or the reverse | A complete response. With neither, it is a broken stream |
/// | An error in a chunk, a choice, an array or an `error` event | A typed error |
///
/// # Messages
///
/// The key goes in `x-api-key`, with `anthropic-version: 2023-06-01`.
///
/// | Subject | What is sent |
/// |---|---|
/// | Instructions | `system`, with the developer messages that open the history. Later developer messages are user text, in place |
/// | Roles | Neighbours of one role are merged and blank text is left out. A short user message is added if the history starts or ends with the model |
/// | Outputs | `tool_result` blocks, first in one user message. A failed call has `is_error`. An empty output reads `[no output]` |
/// | Images | PNG, JPEG, GIF or WebP of up to 5 MiB in base64, or an HTTP(S) URL. Any other becomes a note. A failed call's images follow the results. The history's images are already fitted |
/// | Thinking | `thinking` and `redacted_thinking` blocks, unchanged and in order, to the provider that made them, while their binding holds |
/// | `max_tokens` | `max_output_tokens`. By default the model's limit, or 32,000 if that is unknown; at most a quarter of a known context window, but 4,096 above a thinking budget |
/// | `thinking`, `temperature`, `tool_choice` | As the model takes them |
/// | Output schema | `output_config.format`, with objects closed and bounds moved into descriptions. A schema with recursion, `allOf`, a map, a tuple or an untyped part goes in words |
/// | Tools | Functions, without `strict`. `disable_parallel_tool_use` unless prompt and model both allow parallel calls |
/// | Search hits | With `native_tools`, by `defer_loading` and `tool_reference` |
/// | Calls in the history, no tool on offer | One placeholder tool, `no_tools`, and `tool_choice: none` |
/// | Cache markers | Up to four: the last tool that is not deferred, the end of the instructions (or else of `system`) and the ends of the last two user messages |
///
/// Opening events, indexes and usage are optional, and so is `message_stop` after a stop reason. Deltas stream at
/// once. Blocks are held until the stop reason, which may forbid their calls, and then passed on in the order they
/// started. So no call starts before the response ends, and none if it breaks first. Text blocks in a row make one
/// message, without their citations. Input tokens include those read from and written to the cache. Blocks of a
/// server's own tools are kept in the history, but neither run nor sent back.
///
/// | `stop_reason` | `StopReason` |
/// |---|---|
/// | `max_tokens`, `model_context_window_exceeded` | `TokenLimit`. A last call with empty or partial input is not run |
/// | `refusal` | `ContentFilter`. Every call is dropped, and a warning gives the reason in `stop_details` |
/// | `schema_enforcement_failed`, `server_timeout` | None: the error `UnmetSchema` or `Server` |
/// | `tool_use` | `Finished`. If no call came, the model is told so and asked again, at most twice in a row |
/// | `pause_turn` | `Finished`, with a diagnostic. The turn does not continue by itself |
/// | Any other | `Finished`. Calls run whatever the reason says |
///
/// # Irregular streams
///
/// On each API the client also takes:
///
/// - A whole response as one JSON document, from a server that does not stream.
/// - A BOM, any kind of line end, events with no blank line between them, and any content type but HTML.
/// - A character whose UTF-16 halves come in two deltas. A half that stays alone becomes U+FFFD.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum WireApi {
    /// OpenAI's Responses API, at `<base_url>/responses`.
    #[default]
    Responses,
    /// OpenAI's Chat Completions API, at `<base_url>/chat/completions`.
    Chat,
    /// Anthropic's Messages API, at `<base_url>/messages`.
    Messages,
}

/// OpenAI refuses a Chat Completions request with more tools.
const CHAT_MAX_TOOLS: usize = 128;

/// Where a model server is, and how to talk to it.
///
/// Errors and `Debug` output hold no key. If a server repeats a key (4 bytes or more) or a header or query value (8
/// or more), it reads `[hidden]`.
///
/// # How servers differ
///
/// A provider is known by its id or its host, or by the port of Ollama or LM Studio.
///
/// | Server | Its requests |
/// |---|---|
/// | OpenAI | `prompt_cache_key`. From GPT-5.6 on, the instructions end in a `prompt_cache_breakpoint`, so that threads share them. `max_completion_tokens` on Chat Completions |
/// | OpenRouter | `cache_control`, without which Claude is not cached. The thread's id as `session_id`, which keeps one upstream provider |
/// | Gemini | No `parallel_tool_calls`. Calls that another model made get the signature that skips its check |
/// | DeepSeek | `thinking` turns reasoning off. Every assistant message has `reasoning_content`. JSON mode in place of a schema |
/// | Groq | `max_completion_tokens` |
/// | llama.cpp | It enforces a schema only on Chat Completions, so a request for the answer alone goes there. It is also known by its `Server` header |
/// | Mistral | Call ids of nine letters or digits. No `stream_options` |
///
/// If a server refuses a request and names something that it can do without, it is sent again at once in a plainer
/// form.
///
/// | Refused | Then | For how long |
/// |---|---|---|
/// | A summary, as for an organisation that OpenAI has not verified; `temperature`, `parallel_tool_calls`, `stream_options`, a cache breakpoint | Left out | The client's life |
/// | `defer_loading` or `tool_reference`, as by a gateway | Hits join the list | The client's life |
/// | Reasoning together with tools | Reasoning off | The client's life |
/// | A form of `tool_choice`; an output schema | The next plainer form, and words | That request |
#[derive(Clone)]
pub struct Provider {
    pub(crate) info: ProviderInfo,
    pub(crate) base_url: String,
    pub(crate) wire_api: WireApi,
    /// `None` until it is set, so that the default follows the API.
    max_tools: Option<Option<usize>>,
    pub(crate) short_call_ids: Option<bool>,
    pub(crate) api_key: Option<String>,
    pub(crate) env_key: Option<String>,
    pub(crate) headers: Vec<(String, String)>,
    pub(crate) env_headers: Vec<(String, String)>,
    pub(crate) query: Vec<(String, String)>,
    pub(crate) extra_body: Map<String, Value>,
    pub(crate) limits: Limits,
    /// The built-in provider that it is known to be, and its quirks.
    pub(crate) service: Option<&'static str>,
    pub(crate) quirks: Quirks,
}

impl Provider {
    /// A server at `base_url`, such as `http://127.0.0.1:8080/v1`, that needs no key and takes only functions.
    ///
    /// The id marks what the server makes, so that its reasoning goes back to no other. With the id or the
    /// host of a [built-in provider](Self::built_in), requests take the form that this server needs.
    pub fn new(id: impl Into<String>, base_url: impl Into<String>) -> Self {
        let provider = Self {
            service: None,
            quirks: Quirks::COMMON,
            info: ProviderInfo::new(id, ToolShapes::Lowered),
            base_url: String::new(),
            wire_api: WireApi::default(),
            max_tools: None,
            short_call_ids: None,
            api_key: None,
            env_key: None,
            headers: Vec::new(),
            env_headers: Vec::new(),
            query: Vec::new(),
            limits: Limits::default(),
            extra_body: Map::new(),
        };
        provider.base_url(base_url)
    }

    /// Sets where the server is.
    #[must_use]
    pub fn base_url(self, base_url: impl Into<String>) -> Self {
        let base_url = base_url.into();
        let (service, quirks) = built_in::service(&self.info.id, &base_url).unzip();
        Self { service, quirks: quirks.unwrap_or(Quirks::COMMON), base_url, ..self }
    }

    /// Sets the API that the server speaks.
    #[must_use]
    pub fn wire_api(self, wire_api: WireApi) -> Self {
        Self { wire_api, ..self }
    }

    /// Sets the key. It wins over [`Self::env_key`].
    #[must_use]
    pub fn api_key(self, key: impl Into<String>) -> Self {
        Self { api_key: Some(key.into()), ..self }
    }

    /// Names the environment variable that holds the key. [`Self::client`] reads it.
    #[must_use]
    pub fn env_key(self, variable: impl Into<String>) -> Self {
        Self { env_key: Some(variable.into()), ..self }
    }

    /// Whether the server takes namespaces, freeform tools, tool search and hosted tools as they are.
    /// If not, they are lowered to functions. On Messages it says whether search hits may go by reference.
    #[must_use]
    pub fn native_tools(mut self, native: bool) -> Self {
        self.info.tool_shapes = if native { ToolShapes::Native } else { ToolShapes::Lowered };
        self
    }

    /// The most tools in one request, or `None` for no cap. Past it, tools are deferred behind tool search.
    /// By default 128 on Chat Completions, and no cap on the other APIs.
    ///
    /// MCP tools give way first, then those of extensions, then the host's and dynamic ones, then built-in ones;
    /// within a group, the last goes first. Freeform tools and tools for the model only are never deferred.
    ///
    /// The planner tries to leave a quarter of the cap free for hits, at least 1 place and at most 32. When hits
    /// outgrow the room, those found longest ago are unloaded. The search's output says so, and another search
    /// loads them again.
    #[must_use]
    pub fn max_tools(self, cap: Option<usize>) -> Self {
        Self { max_tools: Some(cap), ..self }
    }

    /// Whether every call id is sent as nine letters or digits, as Mistral's models need.
    /// By default only for Mistral.
    #[must_use]
    pub fn short_call_ids(self, short: bool) -> Self {
        Self { short_call_ids: Some(short), ..self }
    }

    /// Adds a header to each request.
    #[must_use]
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Adds a header whose value is in an environment variable. It is left out if that is unset or empty.
    #[must_use]
    pub fn env_header(mut self, name: impl Into<String>, variable: impl Into<String>) -> Self {
        self.env_headers.push((name.into(), variable.into()));
        self
    }

    /// Adds a parameter to each request's URL.
    #[must_use]
    pub fn query_param(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.query.push((name.into(), value.into()));
        self
    }

    /// Adds a field to each request's body, in the API's own words. An object is merged with what is there, and
    /// null removes the field. [`Self::client`] refuses the fields that it needs itself, such as `messages`.
    ///
    /// Objects whose `type` differs are not merged. An array replaces the client's, but `include` is added to.
    /// `Control::extra_body` goes over these for one request. Refused are `model`, `messages`, `input`,
    /// `instructions`, `system`, `tools`, `stream`, `n`, `background`, `conversation` and `previous_response_id`.
    #[must_use]
    pub fn extra_body(mut self, field: impl Into<String>, value: impl Into<Value>) -> Self {
        match (field.into(), value.into()) {
            (field, Value::Null) => drop(self.extra_body.insert(field, Value::Null)),
            entry => extra_body::merge(&mut self.extra_body, &Map::from_iter([entry])),
        }
        self
    }

    /// What planning needs to know. Needs no key.
    pub fn info(&self) -> ProviderInfo {
        let mut info = self.info.clone();
        info.max_tools = self.max_tools.unwrap_or((self.wire_api == WireApi::Chat).then_some(CHAT_MAX_TOOLS));
        // An unknown server that takes a vendor's own tools is a gateway to that vendor.
        let is_gateway = self.service.is_none()
            && info.tool_shapes == ToolShapes::Native
            && self.wire_api != WireApi::Chat;
        info.enforces_schema_with_tools = self.quirks.schemas == Schemas::WithTools || is_gateway;
        if self.wire_api != WireApi::Responses {
            info.tool_shapes = ToolShapes::Lowered;
        }
        info
    }

    /// The environment variables that hold its secrets, for a host to keep from child processes.
    pub fn key_variables(&self) -> Vec<String> {
        self.env_key.iter().chain(self.env_headers.iter().map(|(_, variable)| variable)).cloned().collect()
    }

    /// A client for one model, with [what is known of it](Self::model). Reads the key and checks the settings, but
    /// sends nothing.
    pub fn client(&self, model: impl Into<ModelInfo>) -> Result<Client, ProviderError> {
        Client::new(self, self.model(model))
    }
}

/// Leaves out every value that may be a key.
impl fmt::Debug for Provider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Provider")
            .field("info", &self.info())
            .field("base_url", &without_secrets(&self.base_url))
            .field("wire_api", &self.wire_api)
            .field("limits", &self.limits)
            .finish_non_exhaustive()
    }
}

/// Why a provider's settings give no client. The message is one line, and never holds a key.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ProviderError {
    /// The variable that should hold the key is unset or empty.
    #[error("provider `{provider}` needs a key: set the environment variable {variable}")]
    #[non_exhaustive]
    MissingKey {
        /// The provider's id.
        provider: String,
        /// The variable.
        variable: String,
    },
    /// A setting cannot be used.
    #[error("provider `{provider}`: {problem}")]
    #[non_exhaustive]
    Invalid {
        /// The provider's id.
        provider: String,
        /// What is wrong, and what to do.
        problem: String,
    },
}
