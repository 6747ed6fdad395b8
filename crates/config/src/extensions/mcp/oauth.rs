//! How an MCP server's tokens are got: `[mcp_servers.NAME.oauth]`, and Codex's keys beside it.
//!
//! # Keys
//!
//! - `mcp_servers.NAME.oauth.grant` (string; `"authorization_code"`): Or, with no person, `"client_credentials"`,
//!   `"workload_identity"` (needs `issuer`) or `"identity_provider"`.
//! - `mcp_servers.NAME.oauth.issuer` (string): The only authorization server to accept; it may be private. Set it
//!   with a secret.
//! - `mcp_servers.NAME.oauth.client_id` (string): A client that is already registered.
//! - `mcp_servers.NAME.oauth.client_secret_env_var` (string): The variable with its secret.
//! - `mcp_servers.NAME.oauth.client_key_file` (path): Or, with no person, its P-256 or RSA key in PKCS #8 PEM.
//! - `mcp_servers.NAME.oauth.client_metadata_url` (string): A client metadata document, as the id.
//! - `mcp_servers.NAME.oauth.callback_port` (integer; any): Where the browser comes back to.
//! - `mcp_servers.NAME.oauth.callback_url` (string; `http://127.0.0.1:PORT/callback`): The same.
//! - `mcp_servers.NAME.oauth.token_file` (path): The JWT or ID token of the last two grants.
//! - `mcp_servers.NAME.oauth.token_env_var` (string): Or the variable that holds it.
//! - `mcp_servers.NAME.oauth.provider_token_endpoint` (string): The identity provider's endpoint.
//! - `mcp_servers.NAME.oauth.provider_client_id` (string): The client's id there.
//! - `mcp_oauth_callback_port` (integer): `oauth.callback_port` for all MCP servers.
//! - `mcp_oauth_callback_url` (string): `oauth.callback_url` for all.
//! - `mcp_oauth_credentials_store` (string; `"auto"`): Or `"file"`. Logins are kept in files whatever it says.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use toolyard::mcp::{Credential, OAuth};

use crate::error::ConfigError;
use crate::keys::{Keys, set};

/// Where the browser comes back to, unless a server has its own setting.
pub(super) struct Callback {
    port: Option<u16>,
    url: Option<String>,
}

impl Callback {
    pub(super) fn take(keys: &mut Keys) -> Result<Self, ConfigError> {
        const STORE: &str = "mcp_oauth_credentials_store";
        if keys.take::<String>(STORE)?.is_some_and(|store| store != "auto" && store != "file") {
            keys.warn(&format!("`{STORE}` is ignored: logins are kept in files that only you can read"));
        }
        Ok(Self {
            port: keys.take("mcp_oauth_callback_port")?,
            url: keys.take_url("mcp_oauth_callback_url")?,
        })
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct OAuthKeys {
    grant: Grant,
    issuer: Option<String>,
    client_id: Option<String>,
    client_secret_env_var: Option<String>,
    client_key_file: Option<PathBuf>,
    client_metadata_url: Option<String>,
    callback_port: Option<u16>,
    callback_url: Option<String>,
    token_env_var: Option<String>,
    token_file: Option<PathBuf>,
    provider_token_endpoint: Option<String>,
    provider_client_id: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Grant {
    #[default]
    AuthorizationCode,
    ClientCredentials,
    WorkloadIdentity,
    IdentityProvider,
}

impl OAuthKeys {
    /// Files are found from the configuration's `folder`, and never from the project's.
    pub(super) fn into_settings(self, callback: &Callback, folder: &Path) -> Result<OAuth, &'static str> {
        let file = |path: PathBuf| {
            let in_home = path.strip_prefix("~").ok().zip(std::env::home_dir());
            Credential::file(in_home.map_or_else(|| folder.join(&path), |(rest, home)| home.join(rest)))
        };
        let mut oauth = set(OAuth::new(), self.issuer, OAuth::issuer);
        oauth = set(oauth, self.client_id, OAuth::client_id);
        oauth = set(oauth, self.client_secret_env_var.map(Credential::env_var), OAuth::client_secret);
        oauth = set(oauth, self.client_key_file.map(file), OAuth::client_key);
        oauth = set(oauth, self.client_metadata_url, OAuth::client_metadata_url);
        oauth = set(oauth, self.callback_port.or(callback.port), OAuth::callback_port);
        oauth = set(oauth, self.callback_url.or_else(|| callback.url.clone()), OAuth::callback_url);
        let token = match (self.token_env_var, self.token_file) {
            (Some(_), Some(_)) => return Err("keep one of `token_env_var` and `token_file`"),
            (variable, path) => variable.map(Credential::env_var).or(path.map(file)),
        };
        match (self.grant, token, self.provider_token_endpoint, self.provider_client_id) {
            (Grant::AuthorizationCode, None, None, None) => Ok(oauth),
            (Grant::ClientCredentials, None, None, None) => Ok(oauth.client_credentials()),
            (Grant::WorkloadIdentity, Some(token), None, None) => Ok(oauth.workload_identity(token)),
            (Grant::IdentityProvider, Some(token), Some(endpoint), Some(id)) => {
                Ok(oauth.identity_provider(endpoint, id, token))
            }
            _ => Err(
                "`token_file` or `token_env_var` goes with the `grant` workload_identity or identity_provider, \
                      and the latter also needs `provider_token_endpoint` and `provider_client_id`",
            ),
        }
    }
}
