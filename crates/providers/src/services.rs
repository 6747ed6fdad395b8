//! The servers that are known by name or address, and what each needs.

use crate::WireApi;
use crate::quirks::{Cache, Choices, Listing, Quirks, Schemas};

pub(crate) struct Row {
    pub(crate) id: &'static str,
    pub(crate) base_url: &'static str,
    /// A variable that holds another address.
    pub(crate) env_base_url: Option<&'static str>,
    pub(crate) env_key: Option<&'static str>,
    pub(crate) wire_api: WireApi,
    pub(crate) native_tools: bool,
    /// The domains, or a port after a colon, by which it is known under another id.
    hosts: &'static [&'static str],
    /// The `Server` header by which it is known at any address.
    signature: Option<&'static str>,
    quirks: Quirks,
}

impl Row {
    fn is_at(&self, url: &reqwest::Url) -> bool {
        self.hosts.iter().any(|known| match known.strip_prefix(':') {
            Some(port) => url.port() == port.parse().ok(),
            None => (url.host_str().and_then(|host| host.strip_suffix(known)))
                .is_some_and(|before| before.is_empty() || before.ends_with('.')),
        })
    }
}

const CHAT: Row = Row {
    id: "",
    base_url: "",
    env_base_url: None,
    env_key: None,
    wire_api: WireApi::Chat,
    native_tools: false,
    hosts: &[],
    signature: None,
    quirks: Quirks::COMMON,
};

pub(crate) const OPENAI: Row = Row {
    id: "openai",
    base_url: "https://api.openai.com/v1",
    env_base_url: Some("OPENAI_BASE_URL"),
    env_key: Some("OPENAI_API_KEY"),
    wire_api: WireApi::Responses,
    native_tools: true,
    hosts: &["openai.com", "openai.azure.com"],
    quirks: Quirks {
        cache: Cache::KeyAndBreakpoint,
        choices: Choices::Subset,
        schemas: Schemas::WithTools,
        limit_field: "max_completion_tokens",
        free_roles: true,
        temperature_while_thinking: false,
        ..Quirks::COMMON
    },
    ..CHAT
};

pub(crate) const ANTHROPIC: Row = Row {
    id: "anthropic",
    base_url: "https://api.anthropic.com/v1",
    env_key: Some("ANTHROPIC_API_KEY"),
    wire_api: WireApi::Messages,
    native_tools: true,
    hosts: &["anthropic.com"],
    quirks: Quirks { listing: Some(Listing::Anthropic), schemas: Schemas::WithTools, ..Quirks::COMMON },
    ..CHAT
};

pub(crate) const OPENROUTER: Row = Row {
    id: "openrouter",
    base_url: "https://openrouter.ai/api/v1",
    env_key: Some("OPENROUTER_API_KEY"),
    hosts: &["openrouter.ai"],
    quirks: Quirks { listing: Some(Listing::OpenRouter), cache: Cache::Session, ..Quirks::COMMON },
    ..CHAT
};

pub(crate) const GEMINI: Row = Row {
    id: "gemini",
    base_url: "https://generativelanguage.googleapis.com/v1beta/openai",
    env_key: Some("GEMINI_API_KEY"),
    hosts: &["generativelanguage.googleapis.com"],
    quirks: Quirks { parallel_tool_calls: false, signed_calls: true, ..Quirks::COMMON },
    ..CHAT
};

pub(crate) const DEEPSEEK: Row = Row {
    id: "deepseek",
    base_url: "https://api.deepseek.com",
    env_key: Some("DEEPSEEK_API_KEY"),
    hosts: &["deepseek.com"],
    quirks: Quirks { schemas: Schemas::ObjectOnChat, thinking_switch: true, ..Quirks::COMMON },
    ..CHAT
};

pub(crate) const GROQ: Row = Row {
    id: "groq",
    base_url: "https://api.groq.com/openai/v1",
    env_key: Some("GROQ_API_KEY"),
    hosts: &["groq.com"],
    quirks: Quirks { limit_field: "max_completion_tokens", ..Quirks::COMMON },
    ..CHAT
};

pub(crate) const MISTRAL: Row = Row {
    id: "mistral",
    base_url: "https://api.mistral.ai/v1",
    env_key: Some("MISTRAL_API_KEY"),
    hosts: &["mistral.ai"],
    quirks: Quirks { short_call_ids: true, stream_options: false, ..Quirks::COMMON },
    ..CHAT
};

pub(crate) const OLLAMA: Row = Row {
    id: "ollama",
    base_url: "http://127.0.0.1:11434/v1",
    hosts: &[":11434"],
    quirks: Quirks { listing: Some(Listing::Ollama), choices: Choices::Auto, ..Quirks::COMMON },
    ..CHAT
};

pub(crate) const LLAMA_CPP: Row = Row {
    id: "llama-cpp",
    base_url: "http://127.0.0.1:8080/v1",
    signature: Some("llama.cpp"),
    quirks: Quirks {
        listing: Some(Listing::LlamaCpp),
        choices: Choices::Required,
        formats_only_on_chat: true,
        ..Quirks::COMMON
    },
    ..CHAT
};

pub(crate) const VLLM: Row = Row {
    id: "vllm",
    base_url: "http://127.0.0.1:8000/v1",
    quirks: Quirks { listing: Some(Listing::Vllm), ..Quirks::COMMON },
    ..CHAT
};

pub(crate) const LM_STUDIO: Row = Row {
    id: "lm-studio",
    base_url: "http://127.0.0.1:1234/v1",
    hosts: &[":1234"],
    quirks: Quirks { listing: Some(Listing::LmStudio), choices: Choices::Required, ..Quirks::COMMON },
    ..CHAT
};

pub(crate) const ROWS: &[Row] =
    &[OPENAI, ANTHROPIC, OPENROUTER, GEMINI, DEEPSEEK, GROQ, MISTRAL, OLLAMA, LLAMA_CPP, VLLM, LM_STUDIO];

/// The id and the quirks of the built-in provider at this address, or else with this id. The address comes first,
/// since `OPENAI_BASE_URL` may lead anywhere.
pub(crate) fn service(id: &str, base_url: &str) -> Option<(&'static str, Quirks)> {
    let url = reqwest::Url::parse(base_url.trim()).ok();
    let by_address = url.and_then(|url| ROWS.iter().find(|row| row.is_at(&url)));
    by_address.or_else(|| ROWS.iter().find(|row| row.id == id)).map(|row| (row.id, row.quirks))
}

/// The quirks of the built-in provider that sends this `Server` header.
pub(crate) fn signed(server: &str) -> Option<Quirks> {
    ROWS.iter().find(|row| row.signature == Some(server)).map(|row| row.quirks)
}
