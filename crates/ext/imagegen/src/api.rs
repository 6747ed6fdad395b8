//! The client of the OpenAI Images API.

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::Url;
use reqwest::header::CONTENT_TYPE;
use tokio::sync::OnceCell;
use toolyard_extension_api::serde_json::{self, Value};
use toolyard_extension_api::{ToolError, json, preview};
use toolyard_http::{BodyError, Client, parse_url, read_body};

use crate::ImageGen;
use crate::picture::Picture;

/// Room for the fields around the image.
const ENVELOPE_BYTES: usize = 1 << 20;

pub(crate) struct Api {
    pub(crate) settings: ImageGen,
    /// Made at the first call, because reading the CA store is slow.
    client: OnceCell<Client>,
}

impl Api {
    pub(crate) fn new(settings: ImageGen) -> Self {
        Self { settings, client: OnceCell::new() }
    }

    /// Makes an image, or edits `sources` if there are any. It never retries, since each request is billed.
    pub(crate) async fn create(&self, prompt: &str, sources: Vec<String>) -> Result<Picture, String> {
        let key = self.settings.key.as_ref()?;
        // A server may repeat the key in its complaint.
        let hide = |error: ToolError| preview(&error.to_string().replace(key, "[key]"));
        self.request(key, prompt, sources).await.map_err(hide)
    }

    async fn request(&self, key: &str, prompt: &str, sources: Vec<String>) -> Result<Picture, ToolError> {
        let ImageGen { base_url, model, timeout, max_image_bytes, .. } = &self.settings;
        let mut body = json!({"model": model, "prompt": prompt});
        let operation = if sources.is_empty() { "generations" } else { "edits" };
        if !sources.is_empty() {
            body["images"] = sources.into_iter().map(|url| json!({"image_url": url})).collect();
        }
        let url = endpoint(base_url, operation).ok_or("the base URL is not an http(s) URL")?;
        let client = self.client.get_or_try_init(|| async { Client::builder(&url).build() }).await?;
        let request = client.post(url).bearer_auth(key).header(CONTENT_TYPE, "application/json");
        let request = request.timeout(*timeout).body(body.to_string());
        let mut response = client.send(request).await?;

        let too_large = || format!("the image is over the limit of {max_image_bytes} bytes");
        let max_answer = (max_image_bytes / 3).saturating_mul(4).saturating_add(ENVELOPE_BYTES);
        let answer = read_body(&mut response, max_answer).await.map_err(|error| match error {
            BodyError::TooLarge => too_large(),
            BodyError::Broken(error) => error.to_string(),
        })?;
        let answer: Value = serde_json::from_slice(&answer).unwrap_or_default();
        if !response.status().is_success() {
            let message = answer["error"]["message"].as_str().unwrap_or("it gave no reason");
            return Err(format!("the server answered {}: {message}", response.status()).into());
        }
        let encoded = answer["data"][0]["b64_json"].as_str().ok_or("the answer has no `data[0].b64_json`")?;
        let bytes = BASE64_STANDARD.decode(encoded).map_err(|_| "the answer's image is not base64")?;
        if bytes.len() > *max_image_bytes {
            return Err(too_large().into());
        }
        Ok(Picture::new(bytes).ok_or("the answer is not a PNG, JPEG or WebP image")?)
    }
}

fn endpoint(base_url: &str, operation: &str) -> Option<Url> {
    let mut url = parse_url(base_url)?;
    url.path_segments_mut().ok()?.pop_if_empty().extend(["images", operation]);
    Some(url)
}
