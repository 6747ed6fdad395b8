//! An HTTP server's settings, checked and joined with the environment.

use reqwest::Url;
use toolyard_http::{Client, Redirects, parse_url, secret_headers};

use super::inbox::SHORTEST_SECRET;

const SHORTEST_TOKEN: usize = 4;

pub(super) struct Remote {
    pub(super) client: Client,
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
        let url =
            parse_url(url).ok_or("its url is not an HTTP URL; write it like https://example.com/mcp")?;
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
        let client = secret_headers(&private)
            .and_then(|headers| {
                Client::builder(&url).headers(headers).redirects(Redirects::SameOrigin).build()
            })
            .map_err(|error| error.to_string())?;
        Ok(Self { client, url, secrets, token_variable })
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
