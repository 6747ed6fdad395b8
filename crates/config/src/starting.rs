//! What to tell someone who has no model yet.

use std::fmt::Write;

use toolyard::providers::Provider;

use crate::host::Host;

/// For each provider with a key, a model that is good at coding and in the catalog.
const SUGGESTED: [(&str, &str); 7] = [
    ("anthropic", "claude-sonnet-5-5"),
    ("openai", "gpt-5.5"),
    ("gemini", "gemini-3.1-pro-preview"),
    ("openrouter", "openai/gpt-6-2-sol"),
    ("deepseek", "deepseek-chat"),
    ("mistral", "devstral-latest"),
    ("groq", "openai/gpt-oss-120b"),
];

impl Host {
    /// A few lines on how to choose a model, from the keys in the environment. `None` if one is chosen.
    pub fn getting_started(&self) -> Option<String> {
        let (settings, file) = (self.0.agent.settings(), self.0.config.path());
        self.0.no_model.as_ref().filter(|_| settings.model.name.trim().is_empty())?;
        let file = file.display();
        if self.0.choice.names_provider {
            let provider = &settings.provider.id;
            return Some(format!(
                "No model of `{provider}` is chosen yet. Pass --model NAME, or set `model` in {file}.\n"
            ));
        }
        let keyed = SUGGESTED.into_iter().filter_map(|(id, model)| {
            Some((Provider::built_in_with_id(id)?.key_variables().into_iter().next()?, id, model))
        });
        let (found, missing): (Vec<_>, Vec<_>) =
            keyed.partition(|(variable, ..)| std::env::var(variable).is_ok_and(|key| !key.trim().is_empty()));
        let Some((_, id, model)) = found.first() else {
            let variables: Vec<_> = missing.into_iter().map(|(variable, ..)| variable).collect();
            return Some(format!(
                "No model is chosen yet, and the environment has no provider's key.\n\
                 Set one of these, and run `toolyard` again:\n  {}\n\
                 For a model on this machine: toolyard --provider ollama --model NAME (or llama-cpp, lm-studio, vllm)\n\
                 To see it work with no model: toolyard demo\n",
                variables.chunks(4).map(|some| some.join(" ")).collect::<Vec<_>>().join("\n  ")
            ));
        };
        let mut text =
            String::from("No model is chosen yet. With the keys in your environment, start with:\n");
        for (variable, id, model) in &found {
            _ = writeln!(text, "  toolyard --provider {id} --model {model}    # {variable}");
        }
        Some(
            text + &format!(
                "To keep the choice, put it in {file}:\n  model_provider = \"{id}\"\n  model = \"{model}\"\n"
            ),
        )
    }
}
