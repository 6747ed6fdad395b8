use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue, USER_AGENT};
use reqwest::{StatusCode, Url, redirect};
use rustls_platform_verifier::BuilderVerifierExt;

use crate::api::Api;
use crate::failure::Reporter;
use crate::{Provider, ProviderError};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_REDIRECTS: usize = 5;
/// Shorter values are ordinary words, and hiding them would garble messages.
const SHORTEST_KEY: usize = 4;
const SHORTEST_OTHER_SECRET: usize = 8;

/// A provider's settings, checked and joined with the environment.
pub(crate) struct Endpoint {
    pub(crate) http: reqwest::Client,
    pub(crate) url: Url,
    pub(crate) reporter: Arc<Reporter>,
}

impl Endpoint {
    pub(crate) fn new(provider: &Provider, api: &dyn Api) -> Result<Self, ProviderError> {
        let invalid = |problem| ProviderError::Invalid { provider: provider.info.id.clone(), problem };
        let url = url(provider, api.path()).map_err(invalid)?;
        let key = key(provider)?;

        let mut private: Vec<_> = key.iter().map(|key| api.key_header(key)).collect();
        private.extend(provider.headers.iter().cloned());
        let from_env = provider.env_headers.iter();
        private.extend(from_env.filter_map(|(name, variable)| Some((name.clone(), read(variable)?))));
        let headers = headers(api, &private).map_err(invalid)?;

        let words = private.iter().flat_map(|(_, value)| value.split_whitespace());
        let sent_query = url.query().unwrap_or_default().split('&').filter_map(|pair| pair.split_once('='));
        let secrets =
            (words.chain(sent_query.map(|(_, value)| value)).chain(url.password()).map(str::to_owned))
                .chain(url.query_pairs().map(|(_, value)| value.into_owned()))
                .filter(|value| value.len() >= SHORTEST_OTHER_SECRET)
                .chain(key.filter(|key| key.len() >= SHORTEST_KEY));
        let reporter = Arc::new(Reporter::new(provider, secrets.collect()));
        Ok(Self { http: http_client(&url, headers).map_err(invalid)?, url, reporter })
    }
}

/// The URL without its user, password and query. It need not be valid.
pub(crate) fn without_secrets(url: &str) -> String {
    let url = url.trim().split(['?', '#']).next().unwrap_or_default();
    let shown = match (url.split_once("://"), url.rsplit_once('@')) {
        (Some((scheme, _)), Some((_, rest))) => format!("{scheme}://{rest}"),
        (None, Some((_, rest))) => rest.to_owned(),
        (_, None) => url.to_owned(),
    };
    shown.replace(char::is_control, " ")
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

fn url(provider: &Provider, path: &str) -> Result<Url, String> {
    let parsed = Url::parse(provider.base_url.trim()).ok();
    let mut url = parsed.filter(|url| matches!(url.scheme(), "http" | "https")).ok_or_else(|| {
        let shown = without_secrets(&provider.base_url);
        format!("base_url `{shown}` is not an HTTP URL; write it like http://127.0.0.1:8080/v1")
    })?;
    url.set_path(&format!("{}/{path}", url.path().trim_end_matches('/')));
    if !provider.query.is_empty() {
        url.query_pairs_mut().extend_pairs(&provider.query);
    }
    Ok(url)
}

fn headers(api: &dyn Api, private: &[(String, String)]) -> Result<HeaderMap, String> {
    let mut headers = HeaderMap::new();
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    headers.insert(ACCEPT, HeaderValue::from_static("text/event-stream"));
    headers.insert(USER_AGENT, HeaderValue::from_static(concat!("toolyard/", env!("CARGO_PKG_VERSION"))));
    for (name, value) in api.headers() {
        headers.insert(*name, HeaderValue::from_static(value));
    }
    for (name, value) in private {
        let name = HeaderName::try_from(name).map_err(|_| {
            // What follows a colon or space may be a value written in the wrong place.
            let start = name.split([':', ' ']).next().unwrap_or_default().escape_debug();
            format!("the header name that starts `{start}` is not valid; use letters, digits and `-`")
        })?;
        let mut value = HeaderValue::try_from(value).map_err(|_| {
            format!(
                "the key or value for the header `{name}` holds a line break or control character; remove it"
            )
        })?;
        value.set_sensitive(true);
        headers.insert(name, value);
    }
    Ok(headers)
}

fn http_client(url: &Url, headers: HeaderMap) -> Result<reqwest::Client, String> {
    let origin = url.origin();
    let redirects = redirect::Policy::custom(move |attempt| {
        let keeps_body =
            matches!(attempt.status(), StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT);
        // Any header may be a key, and the body is the user's: neither goes to another origin.
        if keeps_body && attempt.url().origin() == origin && attempt.previous().len() <= MAX_REDIRECTS {
            attempt.follow()
        } else {
            attempt.stop()
        }
    });
    let tls = tls(url)
        .map_err(|error| format!("cannot set up TLS ({error}); install the system's CA certificates"))?;
    let mut builder = reqwest::Client::builder()
        .tls_backend_preconfigured(tls)
        .default_headers(headers)
        .redirect(redirects)
        .referer(false)
        .tcp_nodelay(true)
        .connect_timeout(CONNECT_TIMEOUT);
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    if host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback()) {
        builder = builder.no_proxy();
    }
    builder.build().map_err(|error| format!("cannot set up an HTTP client: {}", error.without_url()))
}

/// Names its own cryptography, so that the process-wide default stays the host's to choose.
#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but is small and quick to build")]
fn tls(url: &Url) -> Result<rustls::ClientConfig, rustls::Error> {
    let builder =
        rustls::ClientConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()))
            .with_safe_default_protocol_versions()?;
    let builder = match url.scheme() {
        "https" => builder.with_platform_verifier()?,
        // Reading the CA store would be most of the start-up time.
        _ => builder.with_root_certificates(rustls::RootCertStore::empty()),
    };
    Ok(builder.with_no_client_auth())
}
