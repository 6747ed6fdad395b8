//! The providers that need no settings.

use crate::endpoint::read;
use crate::quirks::{Cache, Choices, Listing, Quirks, Schemas};
use crate::{Provider, WireApi};

struct Row {
    id: &'static str,
    base_url: &'static str,
    /// A variable that holds another address.
    env_base_url: Option<&'static str>,
    env_key: Option<&'static str>,
    wire_api: WireApi,
    native_tools: bool,
    /// The domains, or a port after a colon, by which it is known under another id.
    hosts: &'static [&'static str],
    /// The `Server` header by which it is known at any address.
    signature: Option<&'static str>,
    quirks: Quirks,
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

/// Gives each row a constructor, and a place in `ROWS`.
macro_rules! rows {
    ($($(#[$doc:meta])* $name:ident: $row:expr,)*) => {
        const ROWS: &[Row] = &[$($row),*];

        impl Provider {$(
            $(#[$doc])*
            pub fn $name() -> Self {
                $row.provider()
            }
        )*}
    };
}

rows! {
    /// OpenAI, with native tools and the key in `OPENAI_API_KEY`.
    ///
    /// If `OPENAI_BASE_URL` is set and not blank, it is the address. [`Self::base_url`] wins over it.
    openai: Row {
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
    },
    /// Anthropic, over the Messages API, with the key in `ANTHROPIC_API_KEY`.
    anthropic: Row {
        id: "anthropic",
        base_url: "https://api.anthropic.com/v1",
        env_key: Some("ANTHROPIC_API_KEY"),
        wire_api: WireApi::Messages,
        native_tools: true,
        hosts: &["anthropic.com"],
        quirks: Quirks { listing: Some(Listing::Anthropic), schemas: Schemas::WithTools, ..Quirks::COMMON },
        ..CHAT
    },
    /// OpenRouter, over Chat Completions, with the key in `OPENROUTER_API_KEY`.
    openrouter: Row {
        id: "openrouter",
        base_url: "https://openrouter.ai/api/v1",
        env_key: Some("OPENROUTER_API_KEY"),
        hosts: &["openrouter.ai"],
        quirks: Quirks { listing: Some(Listing::OpenRouter), cache: Cache::Session, ..Quirks::COMMON },
        ..CHAT
    },
    /// Google's Gemini API, over Chat Completions, with the key in `GEMINI_API_KEY`.
    gemini: Row {
        id: "gemini",
        base_url: "https://generativelanguage.googleapis.com/v1beta/openai",
        env_key: Some("GEMINI_API_KEY"),
        hosts: &["generativelanguage.googleapis.com"],
        quirks: Quirks { parallel_tool_calls: false, signed_calls: true, ..Quirks::COMMON },
        ..CHAT
    },
    /// DeepSeek, over Chat Completions, with the key in `DEEPSEEK_API_KEY`.
    deepseek: Row {
        id: "deepseek",
        base_url: "https://api.deepseek.com",
        env_key: Some("DEEPSEEK_API_KEY"),
        hosts: &["deepseek.com"],
        quirks: Quirks { schemas: Schemas::ObjectOnChat, thinking_switch: true, ..Quirks::COMMON },
        ..CHAT
    },
    /// Groq, over Chat Completions, with the key in `GROQ_API_KEY`.
    groq: Row {
        id: "groq",
        base_url: "https://api.groq.com/openai/v1",
        env_key: Some("GROQ_API_KEY"),
        hosts: &["groq.com"],
        quirks: Quirks { limit_field: "max_completion_tokens", ..Quirks::COMMON },
        ..CHAT
    },
    /// Mistral, over Chat Completions, with the key in `MISTRAL_API_KEY`.
    mistral: Row {
        id: "mistral",
        base_url: "https://api.mistral.ai/v1",
        env_key: Some("MISTRAL_API_KEY"),
        hosts: &["mistral.ai"],
        quirks: Quirks { short_call_ids: true, stream_options: false, ..Quirks::COMMON },
        ..CHAT
    },
    /// Ollama on this machine, at its default port, over Chat Completions.
    ollama: Row {
        id: "ollama",
        base_url: "http://127.0.0.1:11434/v1",
        hosts: &[":11434"],
        quirks: Quirks { listing: Some(Listing::Ollama), choices: Choices::Auto, ..Quirks::COMMON },
        ..CHAT
    },
    /// llama.cpp's server on this machine, at its default port, over Chat Completions.
    llama_cpp: Row {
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
    },
    /// vLLM's server on this machine, at its default port, over Chat Completions.
    vllm: Row {
        id: "vllm",
        base_url: "http://127.0.0.1:8000/v1",
        quirks: Quirks { listing: Some(Listing::Vllm), ..Quirks::COMMON },
        ..CHAT
    },
    /// LM Studio on this machine, at its default port, over Chat Completions.
    lm_studio: Row {
        id: "lm-studio",
        base_url: "http://127.0.0.1:1234/v1",
        hosts: &[":1234"],
        quirks: Quirks { listing: Some(Listing::LmStudio), choices: Choices::Required, ..Quirks::COMMON },
        ..CHAT
    },
}

impl Provider {
    /// Every built-in provider.
    pub fn built_in() -> impl Iterator<Item = Self> {
        ROWS.iter().map(Row::provider)
    }

    /// The built-in provider with this id.
    pub fn built_in_with_id(id: &str) -> Option<Self> {
        ROWS.iter().find(|row| row.id == id).map(Row::provider)
    }

    /// The [key variables](Self::key_variables) of every built-in provider. Builds no provider.
    pub fn built_in_key_variables() -> impl Iterator<Item = &'static str> {
        ROWS.iter().filter_map(|row| row.env_key)
    }
}

impl Row {
    fn provider(&self) -> Provider {
        let base_url = self.env_base_url.and_then(read).unwrap_or_else(|| self.base_url.into());
        let provider =
            Provider::new(self.id, base_url).wire_api(self.wire_api).native_tools(self.native_tools);
        self.env_key.into_iter().fold(provider, Provider::env_key)
    }

    fn is_at(&self, url: &reqwest::Url) -> bool {
        self.hosts.iter().any(|known| match known.strip_prefix(':') {
            Some(port) => url.port() == port.parse().ok(),
            None => (url.host_str().and_then(|host| host.strip_suffix(known)))
                .is_some_and(|before| before.is_empty() || before.ends_with('.')),
        })
    }
}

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
