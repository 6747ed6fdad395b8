//! An HTTP server's settings, checked and joined with the environment.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use reqwest::{StatusCode, Url, redirect};
use rustls_platform_verifier::BuilderVerifierExt;

use super::inbox::SHORTEST_SECRET;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_REDIRECTS: usize = 5;
const SHORTEST_TOKEN: usize = 4;

pub(super) struct Remote {
    pub(super) client: reqwest::Client,
    pub(super) url: Url,
    pub(super) secrets: Vec<String>,
    pub(super) token_variable: Option<String>,
}

impl Remote {
    pub(super) fn new(
        url: &str,
        bearer_token_env_var: Option<&str>,
        headers: &[(String, String)],
        env_headers: &[(String, String)],
    ) -> Result<Self, String> {
        let url = (Url::parse(url.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https")))
            .ok_or("its url is not an HTTP URL; write it like https://example.com/mcp")?;
        let mut private = headers.to_vec();
        for (name, variable) in env_headers {
            private.push((name.clone(), read(variable, "env_headers")?));
        }
        let token =
            bearer_token_env_var.map(|variable| read(variable, "bearer_token_env_var")).transpose()?;
        if let Some(token) = &token {
            private.push(("authorization".into(), format!("Bearer {token}")));
        }
        let words = private.iter().flat_map(|(_, value)| value.split_whitespace()).chain(url.password());
        let query = url.query_pairs().map(|(_, value)| value.into_owned());
        let secrets = words.map(str::to_owned).chain(query).filter(|word| word.len() >= SHORTEST_SECRET);
        let secrets = secrets.chain(token.filter(|token| token.len() >= SHORTEST_TOKEN)).collect();
        let token_variable = bearer_token_env_var.map(str::to_owned);
        Ok(Self { client: client(&url, header_map(&private)?)?, url, secrets, token_variable })
    }
}

fn read(variable: &str, setting: &str) -> Result<String, String> {
    let value = std::env::var(variable).ok().map(|value| value.trim().to_owned());
    if value.as_ref().is_some_and(|value| value.contains(char::is_control)) {
        return Err(format!(
            "the environment variable {variable} holds a line break or control character; remove it"
        ));
    }
    value.filter(|value| !value.is_empty()).ok_or_else(|| {
        let has = |class: fn(&u8) -> bool| variable.as_bytes().iter().any(class);
        // A token pasted where its variable's name belongs must not be repeated.
        if has(|byte| !byte.is_ascii_alphanumeric() && *byte != b'_')
            || (variable.len() >= 24 && has(u8::is_ascii_lowercase) && has(u8::is_ascii_digit))
        {
            format!("{setting} must hold the name of an environment variable, not the secret itself")
        } else {
            format!("the environment variable {variable} is not set; set it, or remove it from {setting}")
        }
    })
}

fn header_map(private: &[(String, String)]) -> Result<HeaderMap, String> {
    let mut headers = HeaderMap::new();
    for (name, value) in private {
        let name = HeaderName::try_from(name).map_err(|_| {
            // What follows a colon or space may be a value written in the wrong place.
            let start = name.split([':', ' ']).next().unwrap_or_default().escape_debug();
            format!("the header name that starts `{start}` is not valid; use letters, digits and `-`")
        })?;
        let mut value = HeaderValue::try_from(value).map_err(|_| {
            format!("the value for the header `{name}` holds a line break or control character; remove it")
        })?;
        value.set_sensitive(true);
        headers.insert(name, value);
    }
    Ok(headers)
}

fn client(url: &Url, headers: HeaderMap) -> Result<reqwest::Client, String> {
    let origin = url.origin();
    let redirects = redirect::Policy::custom(move |attempt| {
        let keeps_body =
            matches!(attempt.status(), StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT);
        // Any header may be a secret, and the body is the user's: neither goes to another origin.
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
        .user_agent(concat!("toolyard/", env!("CARGO_PKG_VERSION")))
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
