use std::sync::Arc;

use reqwest::Url;
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderMap, HeaderValue};
use toolyard_extension_api::looks_secret;
use toolyard_http::{Client, NetworkError, Redirects, parse_url, secret_headers};

use crate::api::Api;
use crate::failure::Reporter;
use crate::provider::without_secrets;
use crate::{Provider, ProviderError};

/// Shorter values are ordinary words, and hiding them would garble messages.
const SHORTEST_KEY: usize = 4;
const SHORTEST_OTHER_SECRET: usize = 8;

/// A provider's settings, checked and joined with the environment.
pub(crate) struct Endpoint {
    pub(crate) http: Client,
    /// With the query, and no slash at the end of its path.
    pub(crate) base: Url,
    pub(crate) url: Url,
    pub(crate) reporter: Arc<Reporter>,
    /// Fewer than the reporter hides: in an output, an API version or a referrer is ordinary text.
    pub(crate) credentials: Vec<String>,
}

impl Endpoint {
    pub(crate) fn new(provider: &Provider, api: &dyn Api) -> Result<Self, ProviderError> {
        let invalid = |problem| ProviderError::Invalid { provider: provider.info.id.clone(), problem };
        let base = base(provider).map_err(invalid)?;
        let mut url = base.clone();
        url.set_path(&format!("{}/{}", base.path().trim_end_matches('/'), api.path()));
        let key = key(provider)?;

        let mut private: Vec<_> = key.iter().map(|key| api.key_header(key)).collect();
        private.extend(provider.headers.iter().cloned());
        let from_env = provider.env_headers.iter();
        private.extend(from_env.filter_map(|(name, variable)| Some((name.clone(), read(variable)?))));
        let http = http_client(&url, api, &private).map_err(|error| invalid(error.to_string()))?;

        let named = provider.headers.iter().cloned().chain(url.query_pairs().into_owned());
        let credentials = (named.filter(|(name, value)| looks_secret(name, value)).map(|(_, value)| value))
            .chain(provider.env_headers.iter().filter_map(|(_, variable)| read(variable)))
            .chain(url.password().map(str::to_owned))
            .chain(key.clone())
            .collect();

        let words = private.iter().flat_map(|(_, value)| value.split_whitespace());
        let sent_query = url.query().unwrap_or_default().split('&').filter_map(|pair| pair.split_once('='));
        let secrets =
            (words.chain(sent_query.map(|(_, value)| value)).chain(url.password()).map(str::to_owned))
                .chain(url.query_pairs().map(|(_, value)| value.into_owned()))
                .filter(|value| value.len() >= SHORTEST_OTHER_SECRET)
                .chain(key.filter(|key| key.len() >= SHORTEST_KEY));
        let reporter = Arc::new(Reporter::new(provider, secrets.collect()));
        Ok(Self { http, base, url, reporter, credentials })
    }
}

pub(crate) fn read(variable: &str) -> Option<String> {
    let value = std::env::var_os(variable)?;
    Some(value.to_string_lossy().trim().to_owned()).filter(|value| !value.is_empty())
}

/// A key pasted where its variable's name belongs must not be repeated in the error.
fn looks_like_a_key(name: &str) -> bool {
    let has = |class: fn(&u8) -> bool| name.as_bytes().iter().any(class);
    has(|byte| !byte.is_ascii_alphanumeric() && *byte != b'_')
        || (name.len() >= 32 && has(u8::is_ascii_lowercase) && has(u8::is_ascii_digit))
}

fn key(provider: &Provider) -> Result<Option<String>, ProviderError> {
    let given = provider.api_key.as_deref().map(str::trim).filter(|key| !key.is_empty());
    let id = || provider.info.id.clone();
    match (given, &provider.env_key) {
        (Some(key), _) => Ok(Some(key.to_owned())),
        (None, None) => Ok(None),
        (None, Some(variable)) if looks_like_a_key(variable) => {
            read(variable).map(Some).ok_or_else(|| ProviderError::Invalid {
                provider: id(),
                problem: "env_key must be the name of an environment variable, not the key itself".into(),
            })
        }
        (None, Some(variable)) => read(variable)
            .map(Some)
            .ok_or_else(|| ProviderError::MissingKey { provider: id(), variable: variable.clone() }),
    }
}

fn base(provider: &Provider) -> Result<Url, String> {
    let mut url = parse_url(&provider.base_url).ok_or_else(|| {
        let shown = without_secrets(&provider.base_url);
        format!("base_url `{shown}` is not an HTTP URL; write it like http://127.0.0.1:8080/v1")
    })?;
    let path = url.path().trim_end_matches('/').to_owned();
    url.set_path(&path);
    if !provider.query.is_empty() {
        url.query_pairs_mut().extend_pairs(&provider.query);
    }
    Ok(url)
}

fn http_client(url: &Url, api: &dyn Api, private: &[(String, String)]) -> Result<Client, NetworkError> {
    let mut headers = HeaderMap::new();
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    headers.insert(ACCEPT, HeaderValue::from_static("text/event-stream"));
    for (name, value) in api.headers() {
        headers.insert(*name, HeaderValue::from_static(value));
    }
    headers.extend(secret_headers(private)?);
    Client::builder(url).headers(headers).redirects(Redirects::SameOrigin).build()
}
