//! # Keys
//!
//! - `features.standalone_web_search` (boolean; false): `web.run`.
//! - `web.search` (string): The search service: `"searxng"` or `"brave"`.
//! - `web.searxng.base_url` (string): The instance.
//! - `web.brave.env_key` (string; `"BRAVE_API_KEY"`): The variable that holds the key.
//! - `web.brave.base_url` (string; Brave's): A gateway.
//! - `web.allowed_addresses` (list): Private addresses to reach unasked: `["127.0.0.1:3000"]`.
//! - `web.allow_private_addresses` (boolean; false): Whether to reach every address, a cloud's metadata service
//!   too.
//! - `limits.max_page_bytes` (integer; 10 MiB): One download.
//! - `limits.max_page_cache_bytes` (integer; 32 MiB): A thread's kept pages.
//! - `limits.max_web_operations` (integer; 8): Operations in a call of `web.run`.
//! - `limits.web_timeout_ms` (integer; 30000): One search or page.

use std::net::SocketAddr;
use std::num::NonZeroUsize;

use serde::Deserialize;
use toolyard::Feature;
use toolyard::web::{Brave, STANDALONE_WEB_SEARCH, Searxng, Web};

use super::context::{Context, Parts};
use crate::error::ConfigError;
use crate::limits::millis;

pub(super) const FEATURES: &[Feature] = &[STANDALONE_WEB_SEARCH];

pub(super) const ENV_KEY: &str = "web.brave.env_key";
pub(super) const DEFAULT_VARIABLE: &str = "BRAVE_API_KEY";

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Backend {
    Searxng,
    Brave,
}

type Setter = fn(Web, usize) -> Web;

const LIMITS: [(&str, Setter); 3] = [
    ("limits.max_page_bytes", Web::max_page_bytes),
    ("limits.max_page_cache_bytes", Web::max_cache_bytes),
    ("limits.max_web_operations", Web::max_operations),
];

pub(super) fn configure(context: &mut Context<'_>, mut parts: Parts) -> Result<Parts, ConfigError> {
    let keys = &mut *context.keys;
    let allowed = keys.take::<Vec<SocketAddr>>("web.allowed_addresses")?;
    let mut web = allowed.into_iter().flatten().fold(Web::new(), Web::allow_address);
    web = web.allow_private_addresses(keys.take("web.allow_private_addresses")?.unwrap_or(false));
    for (key, set) in LIMITS {
        if let Some(limit) = keys.take::<NonZeroUsize>(key)? {
            web = set(web, limit.get());
        }
    }
    if let Some(ms) = keys.take("limits.web_timeout_ms")? {
        web = web.timeout(millis(ms));
    }
    parts.defaults = parts.defaults.web(with_search(context, web)?);
    Ok(parts)
}

fn with_search(context: &mut Context<'_>, web: Web) -> Result<Web, ConfigError> {
    let keys = &mut *context.keys;
    let (searxng_url, brave_url) =
        (keys.take_url("web.searxng.base_url")?, keys.take_url("web.brave.base_url")?);
    let variable: String = keys.take(ENV_KEY)?.unwrap_or_else(|| DEFAULT_VARIABLE.into());
    match keys.take("web.search")? {
        Some(Backend::Searxng) => {
            let problem = "it is missing; give the instance's address, such as \"http://127.0.0.1:8888\"";
            let url = searxng_url.ok_or_else(|| keys.invalid(&["web", "searxng", "base_url"], problem))?;
            Ok(web.search(Searxng::new(url)))
        }
        Some(Backend::Brave) if context.features.enabled(STANDALONE_WEB_SEARCH) => {
            let Some(key) = std::env::var(&variable).ok().filter(|key| !key.trim().is_empty()) else {
                keys.warn(&format!("web.run cannot search: set {variable} to a Brave Search key"));
                return Ok(web);
            };
            Ok(web.search(brave_url.into_iter().fold(Brave::new(key), Brave::base_url)))
        }
        Some(Backend::Brave) | None => Ok(web),
    }
}
