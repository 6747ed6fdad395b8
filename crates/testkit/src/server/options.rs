//! What a test has chosen for its server, and the listings that tell a client of it.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

/// A habit of some real servers, which no model's name gives away.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Quirk {
    /// On Chat Completions, user and assistant must take turns, as many chat templates demand.
    RolesAlternate,
    /// Past the context window the oldest messages are dropped in silence, and only `/api/ps` states the window,
    /// once the model has answered. Ollama does this.
    DropsOldMessages,
    /// Under an output schema a reply's calls are left out, and one with no text says `{}`. Ollama and vLLM do this.
    SchemaRulesOutCalls,
    /// An output schema is refused beside tools. Groq does this.
    SchemaRefusedWithTools,
}

#[derive(Clone, Default)]
pub(super) struct Options {
    pub(super) quirks: Vec<Quirk>,
    /// By the model's name.
    pub(super) windows: BTreeMap<String, u64>,
    pub(super) measured_usage: bool,
}

impl Options {
    pub(super) fn has(&self, quirk: Quirk) -> bool {
        self.quirks.contains(&quirk)
    }

    /// The answer to a GET. `entry` is the API's listing of one model, and `loaded` has the models that have answered.
    pub(super) fn listing(
        &self,
        path: &str,
        entry: impl Fn(&str, u64) -> Value,
        loaded: &BTreeSet<String>,
    ) -> Option<Value> {
        let (_, first_window) = self.windows.first_key_value()?;
        let ollama = self.has(Quirk::DropsOldMessages);
        let entry = |(name, window): (&String, &u64)| match ollama {
            true => json!({"id": tagged(name), "object": "model", "owned_by": "library"}),
            false => entry(name, *window),
        };
        match path {
            "/v1/models" => {
                Some(json!({"object": "list", "data": Value::from_iter(self.windows.iter().map(entry))}))
            }
            "/api/ps" if ollama => {
                let running = self.windows.iter().filter(|(name, _)| loaded.contains(*name));
                let running = running.map(|(name, window)| {
                    json!({"name": tagged(name), "model": tagged(name), "context_length": window})
                });
                Some(json!({"models": Value::from_iter(running)}))
            }
            "/props" if !ollama => Some(json!({"default_generation_settings": {"n_ctx": first_window}})),
            _ => self.windows.get_key_value(path.strip_prefix("/v1/models/")?).map(entry),
        }
    }
}

/// Ollama lists every model with a tag.
fn tagged(name: &str) -> String {
    if name.contains(':') { name.into() } else { format!("{name}:latest") }
}
