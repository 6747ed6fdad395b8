use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use toolyard_extension_api::{ModelInfo, ProviderInfo, ToolShapes};

use crate::endpoint::without_secrets;
use crate::limits::Limits;
use crate::quirks::{Quirks, Schemas};
use crate::{Client, built_in, extra_body};

/// The API that a server speaks.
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
