//! An HTTP server's settings, checked and joined with the environment.

use reqwest::Url;
use toolyard_http::{Client, Redirects, parse_url, secret_headers};

use crate::quote::SHORTEST_SECRET;

const SHORTEST_TOKEN: usize = 4;

/// It may hold secrets, so it has no `Debug`.
#[derive(Clone, Default)]
pub(crate) struct Address {
    pub(crate) url: String,
    pub(crate) bearer_token_env_var: Option<String>,
    pub(crate) headers: Vec<(String, String)>,
    pub(crate) env_headers: Vec<(String, String)>,
}

impl Address {
    /// Whether the settings fill the header in which a login's token would go.
    pub(crate) fn has_authorization(&self) -> bool {
        let mut names = self.headers.iter().chain(&self.env_headers).map(|(name, _)| name);
        self.bearer_token_env_var.is_some()
            || names.any(|name| name.eq_ignore_ascii_case("authorization"))
            || parse_url(&self.url).is_some_and(|url| !url.username().is_empty() || url.password().is_some())
    }
}

pub(crate) struct Remote {
    pub(crate) client: Client,
    pub(crate) url: Url,
    pub(crate) secrets: Vec<String>,
    pub(crate) token_variable: Option<String>,
}

impl Remote {
    pub(crate) fn new(
        Address { url, bearer_token_env_var, headers, env_headers }: &Address,
    ) -> Result<Self, String> {
        let url =
            parse_url(url).ok_or("its url is not an HTTP URL; write it like https://example.com/mcp")?;
        let mut private = headers.to_vec();
        for (name, variable) in env_headers {
            private.push((name.clone(), read(variable, "env_headers")?));
        }
        let token = bearer_token_env_var
            .as_ref()
            .map(|variable| read(variable, "bearer_token_env_var"))
            .transpose()?;
        if let Some(token) = &token {
            private.push(("authorization".into(), format!("Bearer {token}")));
        }
        let words = private.iter().flat_map(|(_, value)| value.split_whitespace()).chain(url.password());
        let query = url.query_pairs().map(|(_, value)| value.into_owned());
        let secrets = words.map(str::to_owned).chain(query).filter(|word| word.len() >= SHORTEST_SECRET);
        let secrets = secrets.chain(token.filter(|token| token.len() >= SHORTEST_TOKEN)).collect();
        let token_variable = bearer_token_env_var.clone();
        let client = secret_headers(&private)
            .and_then(|headers| {
                Client::builder(&url).headers(headers).redirects(Redirects::SameOrigin).build()
            })
            .map_err(|error| error.to_string())?;
        Ok(Self { client, url, secrets, token_variable })
    }
}

pub(crate) fn read(variable: &str, setting: &str) -> Result<String, String> {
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
