//! The providers that need no settings.

use crate::endpoint::read;
use crate::services::{ROWS, Row};
use crate::{Provider, services};

impl Provider {
    /// OpenAI, with native tools and the key in `OPENAI_API_KEY`.
    ///
    /// If `OPENAI_BASE_URL` is set and not blank, it is the address. [`Self::base_url`] wins over it.
    pub fn openai() -> Self {
        services::OPENAI.provider()
    }

    /// Anthropic, over the Messages API, with the key in `ANTHROPIC_API_KEY`.
    pub fn anthropic() -> Self {
        services::ANTHROPIC.provider()
    }

    /// OpenRouter, over Chat Completions, with the key in `OPENROUTER_API_KEY`.
    pub fn openrouter() -> Self {
        services::OPENROUTER.provider()
    }

    /// Google's Gemini API, over Chat Completions, with the key in `GEMINI_API_KEY`.
    pub fn gemini() -> Self {
        services::GEMINI.provider()
    }

    /// DeepSeek, over Chat Completions, with the key in `DEEPSEEK_API_KEY`.
    pub fn deepseek() -> Self {
        services::DEEPSEEK.provider()
    }

    /// Groq, over Chat Completions, with the key in `GROQ_API_KEY`.
    pub fn groq() -> Self {
        services::GROQ.provider()
    }

    /// Mistral, over Chat Completions, with the key in `MISTRAL_API_KEY`.
    pub fn mistral() -> Self {
        services::MISTRAL.provider()
    }

    /// Ollama on this machine, at its default port, over Chat Completions.
    pub fn ollama() -> Self {
        services::OLLAMA.provider()
    }

    /// llama.cpp's server on this machine, at its default port, over Chat Completions.
    pub fn llama_cpp() -> Self {
        services::LLAMA_CPP.provider()
    }

    /// vLLM's server on this machine, at its default port, over Chat Completions.
    pub fn vllm() -> Self {
        services::VLLM.provider()
    }

    /// LM Studio on this machine, at its default port, over Chat Completions.
    pub fn lm_studio() -> Self {
        services::LM_STUDIO.provider()
    }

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
}
