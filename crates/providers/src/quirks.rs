//! How servers of one API differ.

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Quirks {
    pub(crate) listing: Option<Listing>,
}

/// Where a server states the facts of its models.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(dead_code, reason = "no built-in provider has the others yet")]
pub(crate) enum Listing {
    Anthropic,
    LlamaCpp,
    LmStudio,
    Ollama,
    OpenRouter,
    Vllm,
}
