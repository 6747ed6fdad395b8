use std::fmt;
use std::time::Duration;

use serde_json::{Map, Value};
use toolyard_extension_api::{ProviderInfo, ToolShapes};

use crate::limits::Limits;
use crate::quirks::{Quirks, Schemas};
use crate::wire_api::WireApi;
use crate::{extra_body, services};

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
        let (service, quirks) = services::service(&self.info.id, &base_url).unzip();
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

/// The URL without its user, password and query. It need not be valid.
pub(crate) fn without_secrets(url: &str) -> String {
    let url = url.trim().split(['?', '#']).next().unwrap_or_default();
    let shown = match (url.split_once("://"), url.rsplit_once('@')) {
        (Some((scheme, _)), Some((_, rest))) => format!("{scheme}://{rest}"),
        (None, Some((_, rest))) => rest.to_owned(),
        (_, None) => url.to_owned(),
    };
    shown.replace(char::is_control, " ")
}

impl Provider {
    /// How often a request is sent again before its response opens. By default 4.
    #[must_use]
    pub fn request_max_retries(mut self, retries: u32) -> Self {
        self.limits.request_max_retries = retries;
        self
    }

    /// How often the turn loop tries a step again after its stream breaks. By default 5.
    #[must_use]
    pub fn stream_max_retries(mut self, retries: u32) -> Self {
        self.info.stream_max_retries = retries;
        self
    }

    /// How long the server may send no content. Comments, pings and empty deltas are none.
    ///
    /// By default five minutes, or an hour while those keep coming, as they do when a model thinks unseen.
    ///
    /// Pings do not extend a value that you set.
    #[must_use]
    pub fn stream_idle_timeout(mut self, timeout: Duration) -> Self {
        self.limits.idle_timeout = timeout;
        self.limits.content_timeout = timeout;
        self
    }

    /// The size of the largest event that is read. By default 32 MiB.
    ///
    /// An event may hold 2,000,000 JSON values, and 100,000 besides its calls' arguments.
    #[must_use]
    pub fn max_event_bytes(mut self, bytes: usize) -> Self {
        self.limits.max_event_bytes = bytes;
        self
    }

    /// The most text, reasoning and arguments in one response. By default 64 MiB.
    ///
    /// It also allows one call or other item for each 4 KiB. A larger response fails.
    #[must_use]
    pub fn max_response_bytes(mut self, bytes: usize) -> Self {
        self.limits.max_response_bytes = bytes;
        self
    }

    /// Stops keeping a call's streamed arguments once they are past this size.
    ///
    /// Give it the agent's limit of the same name, by which that call is then refused. By default only
    /// [`Self::max_response_bytes`] bounds what is kept.
    #[must_use]
    pub fn max_argument_bytes(mut self, bytes: usize) -> Self {
        self.limits.max_argument_bytes = bytes;
        self
    }
}
