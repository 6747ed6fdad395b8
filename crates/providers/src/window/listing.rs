//! Where and how each kind of server states a window.

use reqwest::Url;
use serde::Deserialize;

use crate::quirks::Listing;

/// A listing, a model in it, or a model's settings: the fields of all servers, each of which has a few.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Entry {
    id: serde_json::Value,
    name: Option<String>,
    key: Option<String>,
    data: Vec<Entry>,
    models: Vec<Entry>,
    loaded_instances: Vec<Entry>,
    config: Option<Box<Entry>>,
    default_generation_settings: Option<Box<Entry>>,
    context_length: Option<u64>,
    max_input_tokens: Option<u64>,
    max_model_len: Option<u64>,
    n_ctx: Option<u64>,
}

impl Listing {
    pub(super) fn url(self, base: &Url, model: &str) -> Option<Url> {
        let (beside_v1, path): (bool, &[&str]) = match self {
            Self::Anthropic => (false, &["models", model]),
            Self::OpenRouter | Self::Vllm => (false, &["models"]),
            Self::LlamaCpp => (true, &["props"]),
            Self::LmStudio => (true, &["api", "v1", "models"]),
            Self::Ollama => (true, &["api", "ps"]),
        };
        let mut url = base.clone();
        if beside_v1 {
            url.set_path(base.path().strip_suffix("/v1").unwrap_or(base.path()));
        }
        url.path_segments_mut().ok()?.pop_if_empty().extend(path);
        if self == Self::LlamaCpp {
            // One that routes between models has to be told which.
            url.query_pairs_mut().append_pair("model", model);
        }
        Some(url)
    }

    pub(super) fn window(self, body: &[u8], model: &str) -> Option<u64> {
        let all: Entry = serde_json::from_slice(body).ok()?;
        let listed = |name: &str| all.data.iter().find(|entry| entry.id == name);
        match self {
            Self::Anthropic => all.max_input_tokens,
            // A suffix such as `:nitro` only steers the routing.
            Self::OpenRouter => listed(model).or_else(|| listed(model.split_once(':')?.0))?.context_length,
            Self::Vllm => listed(model)?.max_model_len,
            Self::LlamaCpp => all.default_generation_settings?.n_ctx,
            Self::LmStudio => {
                let instances = all.models.iter().flat_map(|entry| {
                    let is_named = entry.key.as_deref() == Some(model);
                    entry.loaded_instances.iter().filter(move |instance| is_named || instance.id == model)
                });
                instances.filter_map(|instance| instance.config.as_ref()?.context_length).min()
            }
            Self::Ollama => {
                let names = [model, &format!("{model}:latest")];
                let is_ours = |name: &str| names.iter().any(|ours| ours.eq_ignore_ascii_case(name));
                all.models.iter().find(|entry| entry.name.as_deref().is_some_and(is_ours))?.context_length
            }
        }
    }

    /// How to enlarge the window of a server that cuts a long request without a word.
    pub(super) fn cure_for_truncation(self) -> Option<&'static str> {
        match self {
            Self::Ollama => Some("start Ollama with OLLAMA_CONTEXT_LENGTH=32768 or more"),
            Self::LmStudio => Some("load the model with a context length of 32768 or more"),
            Self::Anthropic | Self::LlamaCpp | Self::OpenRouter | Self::Vllm => None,
        }
    }
}
