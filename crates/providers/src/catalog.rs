//! What is known of a model from its name.

mod family;
mod table;

use toolyard_extension_api::{LookedUp, Modality, ModelInfo, ProviderInfo, ToolShapes};

use self::family::Family;
use self::table::Row;
use crate::quirks::Listing;
use crate::{Provider, WireApi};

impl Provider {
    /// A model with what the built-in catalog knows of it here: limits, images, tools, reasoning and prices.
    ///
    /// Only fields that are at their defaults are filled in, and only once. So whatever you change in the result
    /// stays as it is, even if you change it back to a default.
    ///
    /// The table comes from LiteLLM's data. Tool shapes and reasoning follow from the family and version in the
    /// name, so a GPT or Claude that is newer than the table works too.
    ///
    /// - A name matches in any letter case, with dots or dashes, with a date or `-latest`, and in a gateway's
    ///   spelling such as `anthropic/claude-haiku-4.5`.
    /// - An open model is known only at the services that list it, since each has its own limits. Names at Ollama,
    ///   llama.cpp, vLLM and LM Studio are not looked up.
    /// - Where prices rise past a size of input, a thread compacts at nine tenths of that size.
    ///   `auto_compact_token_limit` moves this.
    ///
    /// ```
    /// use toolyard_extension_api::{Modality, ModelClient};
    /// use toolyard_providers::Provider;
    ///
    /// let provider = Provider::openai().api_key("some-key");
    /// let mut model = provider.model("o3-mini");
    /// assert_eq!((model.context_window, model.accepts_images()), (Some(200_000), false));
    /// model.input_modalities.push(Modality::Image);
    /// assert!(provider.client(model)?.model().accepts_images());
    /// # Ok::<(), toolyard_providers::ProviderError>(())
    /// ```
    pub fn model(&self, model: impl Into<ModelInfo>) -> ModelInfo {
        let mut model = model.into();
        if model.looked_up.is_some() {
            return model;
        }
        let mut looked_up = LookedUp::default();
        // A local server runs whatever its owner has loaded, under any name.
        let local = matches!(
            self.quirks.listing,
            Some(Listing::Ollama | Listing::LlamaCpp | Listing::LmStudio | Listing::Vllm)
        );
        let name = model.name.trim().to_lowercase().replace(['.', '_'], "-");
        let family = Family::of(&name).filter(|_| !local);
        let knows_patches = family.as_ref().is_some_and(Family::knows_patches)
            || name.contains("gpt-oss")
            || name.rsplit('/').next().is_some_and(|name| name.starts_with("codex-"));
        model.file_tools = model.file_tools.or(Some(!knows_patches));
        if !local {
            if let Some(family) = &family {
                family.fill(&mut model);
            }
            if let Some(row) = self.row(&name, family.as_ref()) {
                looked_up.context_window = row.input_limit.filter(|_| model.context_window.is_none());
                fill(&mut model, row);
            }
        }
        model.looked_up = Some(looked_up);
        model
    }

    /// What planning needs to know for one [model](Self::model), which may lack the server's native tools.
    pub fn info_for(&self, model: &ModelInfo) -> ProviderInfo {
        let mut info = self.info();
        if self.wire_api == WireApi::Responses && model.native_tools == Some(false) {
            info.tool_shapes = ToolShapes::Lowered;
        }
        info
    }

    /// An open model has other limits and prices at each host. A closed one is its maker's behind any gateway.
    fn row(&self, name: &str, family: Option<&Family<'_>>) -> Option<Row> {
        // A fine-tuned model and OpenRouter's variants, such as `:free`, have their own prices.
        let (plain, variant) = name.split_once(':').unwrap_or((name, ""));
        let own = self.service.and_then(|service| table::find(service, plain));
        let mut row = own.or_else(|| table::find(family?.maker(), family?.name))?;
        if variant.starts_with(char::is_alphabetic) {
            row.prices = None;
        }
        Some(row)
    }
}

fn fill(model: &mut ModelInfo, row: Row) {
    model.max_output_tokens = model.max_output_tokens.or(row.output_limit);
    model.prices = model.prices.take().or(row.prices);
    if !row.images && model.input_modalities == ModelInfo::default().input_modalities {
        model.input_modalities = vec![Modality::Text];
    }
    if model.context_window.is_none() {
        model.context_window = row.input_limit;
        // Past a tier every token of every request costs more, so a thread compacts before it gets there.
        let tiers = model.prices.iter().flat_map(|prices| &prices.tiers).map(|tier| tier.above_tokens);
        let tier = tiers.min().filter(|tier| Some(*tier) < row.input_limit);
        model.auto_compact_token_limit = model.auto_compact_token_limit.or(tier.map(|tier| tier - tier / 10));
    }
}
