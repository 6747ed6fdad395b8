//! # Keys
//!
//! - `features.image_generation` (boolean; false): `image_gen.imagegen`.
//! - `images.base_url` (string; that of `openai`): The address before `/images`. It needs `env_key`.
//! - `images.env_key` (string; that of `openai`): The variable that holds the key.
//! - `images.model` (string; `"gpt-image-2.6-flare"`): The image model.
//! - `images.folder` (path; `generated_images`): Where images are saved, from the working folder.
//! - `limits.max_generated_image_bytes` (integer; 50 MiB): A generated image.
//! - `limits.image_timeout_ms` (integer; 300000): The request for one.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use toolyard::Feature;
use toolyard::imagegen::{IMAGE_GENERATION, ImageGen};

use super::context::{Context, Parts};
use crate::error::ConfigError;
use crate::limits::millis;

pub(super) const FEATURES: &[Feature] = &[IMAGE_GENERATION];

pub(super) const ENV_KEY: &str = "images.env_key";

pub(super) fn configure(context: &mut Context<'_>, mut parts: Parts) -> Result<Parts, ConfigError> {
    let (keys, provider) = (&mut *context.keys, context.provider);
    let mut images = ImageGen::new();
    // A provider's key goes to that provider's address and to no other.
    match (keys.take_url("images.base_url")?, keys.take::<String>(ENV_KEY)?) {
        (Some(url), Some(variable)) => {
            images = images.base_url(url).env_key(variable).providers([&provider.id]);
        }
        (Some(_), None) => {
            let problem = "it is missing; name the variable that holds the key for `images.base_url`";
            return Err(keys.invalid(&["images", "env_key"], problem));
        }
        (None, variable) => {
            images = provider.base_url.iter().fold(images, ImageGen::base_url);
            images = variable.iter().chain(&provider.env_key).take(1).fold(images, ImageGen::env_key);
        }
    }
    if let Some(model) = keys.take::<String>("images.model")? {
        images = images.model(model);
    }
    if let Some(folder) = keys.take::<PathBuf>("images.folder")? {
        images = images.folder(folder);
    }
    if let Some(bytes) = keys.take::<NonZeroUsize>("limits.max_generated_image_bytes")? {
        images = images.max_image_bytes(bytes.get());
    }
    if let Some(ms) = keys.take("limits.image_timeout_ms")? {
        images = images.timeout(millis(ms));
    }
    parts.defaults = parts.defaults.imagegen(images);
    Ok(parts)
}
