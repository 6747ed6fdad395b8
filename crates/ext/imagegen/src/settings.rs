//! The settings and the gates.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use toolyard_extension_api::{Feature, StepContext, ToolShapes};

/// Offers `image_gen.imagegen`. Off by default, because each call is billed.
pub const IMAGE_GENERATION: Feature = Feature::off("image_generation");

/// The `image_gen.imagegen` extension. The key appears in no error or debug output.
#[derive(Clone)]
#[must_use]
pub struct ImageGen {
    /// The key, or why there is none.
    pub(crate) key: Result<String, String>,
    pub(crate) base_url: String,
    pub(crate) model: String,
    pub(crate) folder: PathBuf,
    pub(crate) timeout: Duration,
    pub(crate) max_image_bytes: usize,
    providers: Vec<String>,
}

impl ImageGen {
    /// OpenAI's service, for threads whose provider is `openai`. The tool is withheld until there is a key.
    ///
    /// If `OPENAI_BASE_URL` is set and not blank, it is the address, as it is the provider's.
    pub fn new() -> Self {
        let chosen = std::env::var_os("OPENAI_BASE_URL").map(|url| url.to_string_lossy().trim().to_owned());
        Self {
            key: Err("the Images API has been given no key".into()),
            base_url: chosen
                .filter(|url| !url.is_empty())
                .unwrap_or_else(|| "https://api.openai.com/v1".into()),
            model: "gpt-image-2.6-flare".into(),
            folder: "generated_images".into(),
            timeout: Duration::from_secs(300),
            max_image_bytes: 50 << 20,
            providers: vec!["openai".into()],
        }
    }

    /// Sets the key.
    pub fn api_key(self, key: impl Into<String>) -> Self {
        self.key_or(&key.into(), "the key of the Images API is empty".into())
    }

    /// Reads the key from this environment variable, now. Keep the variable from commands that the model runs.
    pub fn env_key(self, variable: impl Into<String>) -> Self {
        let variable = variable.into();
        let missing = format!("the Images API needs a key, and `{variable}` holds none");
        self.key_or(&std::env::var(variable).unwrap_or_default(), missing)
    }

    /// Sets the address before `/images`, in place of `OPENAI_BASE_URL` or `https://api.openai.com/v1`.
    pub fn base_url(self, url: impl Into<String>) -> Self {
        Self { base_url: url.into(), ..self }
    }

    /// Sets the ids of the providers whose threads may make images, in place of `openai`.
    pub fn providers(self, ids: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { providers: ids.into_iter().map(Into::into).collect(), ..self }
    }

    /// Sets the image model, in place of `gpt-image-2.6-flare`.
    pub fn model(self, name: impl Into<String>) -> Self {
        Self { model: name.into(), ..self }
    }

    /// Sets where images are saved, in place of `generated_images` in the environment's working folder.
    pub fn folder(self, path: impl Into<PathBuf>) -> Self {
        Self { folder: path.into(), ..self }
    }

    /// Sets how long a request may take, in place of five minutes.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Sets the size of the largest image that is accepted from the server, in place of 50 MiB.
    pub fn max_image_bytes(self, max_image_bytes: usize) -> Self {
        Self { max_image_bytes, ..self }
    }

    fn key_or(self, key: &str, missing: String) -> Self {
        Self { key: Some(key.trim().to_owned()).filter(|key| !key.is_empty()).ok_or(missing), ..self }
    }

    /// Why this step cannot have the tool. The key comes last: getting one helps only if the rest allow it.
    pub(crate) fn closed_gate(&self, step: &StepContext) -> Option<String> {
        let provider = &step.settings().provider;
        if !step.enabled(IMAGE_GENERATION) {
            Some("the feature `image_generation` is off".into())
        } else if !self.providers.contains(&provider.id) {
            Some(format!("the provider `{}` is not set up for image generation", provider.id))
        } else if provider.tool_shapes == ToolShapes::FunctionsOnly {
            Some(format!("the provider `{}` cannot carry namespaces", provider.id))
        } else if !step.model().accepts_images() {
            Some("the model takes no image input".into())
        } else {
            self.key.as_ref().err().cloned()
        }
    }
}

impl Default for ImageGen {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for ImageGen {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ImageGen").field("model", &self.model).finish_non_exhaustive()
    }
}
