use std::fmt;
use std::path::PathBuf;

use toolyard_http::parse_url;

use crate::remote::read;

/// How to get a token for one server. Most servers need none of these settings.
///
/// ```
/// use toolyard_mcp::{Credential, McpServer, OAuth};
///
/// let machine = OAuth::new().client_id("reports").client_secret(Credential::env_var("REPORTS_SECRET"));
/// let server = McpServer::http("tickets", "https://example.com/mcp").oauth(machine.client_credentials());
/// ```
///
/// # Refreshing and scopes
///
/// | The server | Result |
/// |---|---|
/// | Wants a login | The warning, or the call's error, names the command to run |
/// | Refuses a token, or one is about to expire | It is refreshed, and the request is sent once more. Processes that share the store refresh once between them |
/// | Is slow to refresh while the host shuts down | The shutdown waits for the new token and saves it. The request has 30 seconds |
/// | Wants another scope | The call fails and names it. The next login asks for that and the earlier ones, up to 64. After a login that is refused with `invalid_scope`, the next leaves it out |
/// | Wants a scope that the login has asked for | The call fails, and asks for no further login |
/// | Takes only DPoP tokens | The login gets a key of its own, which signs each request |
/// | Has an authorization server that is down | Calls fail, and the login stays |
///
/// Where nobody logs in, no more than the configured scopes are asked for, and a stored token is replaced once the
/// JWT, the scopes, the resource or the issuer changes.
///
/// # In a host
///
/// A web host calls `Mcp::login_with_redirect`, sends the user to the login's `url()`, keeps it under its
/// `state()`, and calls `finish` with the address that the browser comes back to. On a desktop, `Mcp::login`
/// listens on a loopback port, and `redirected()` gives that address. Each tenant needs a store of its own.
///
/// # Where tokens go
///
/// | Subject | Rule |
/// |---|---|
/// | Storage | One JSON file for each server, replaced atomically, with mode 0600 in a folder of 0700. The command's is `$TOOLYARD_HOME/logins`, which sandboxed commands cannot read |
/// | The access token | Goes only to the URL that it was issued for, under the same server name, and follows no redirect to another origin |
/// | The refresh token | Goes only to the token endpoint of its login, whatever the server names later |
/// | A configured client | Stays with the authorization server of its first login, until `issuer` names another |
/// | Outputs and logs | Tokens are masked in outputs, events and errors. Neither they nor codes are logged |
/// | The authorization server | Gets neither the server's headers nor its URL's query. It must use TLS and have a public address, unless the server itself is on loopback or at a private IP address. Behind a proxy, a name that does not resolve locally is left to the proxy |
/// | The login | Uses PKCE, and is refused if `state`, `iss`, the metadata's issuer or its resource is not the expected one |
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct OAuth {
    pub(super) scopes: Option<Vec<String>>,
    pub(super) resource: Option<String>,
    pub(super) issuer: Option<String>,
    pub(super) client_id: Option<String>,
    pub(super) client_secret: Option<Credential>,
    pub(super) client_key: Option<Credential>,
    pub(super) client_metadata_url: Option<String>,
    pub(super) callback_port: u16,
    pub(super) callback_url: Option<String>,
    pub(super) machine: Option<Machine>,
}

/// A way to a token that needs no person.
#[derive(Clone, Debug)]
pub(super) enum Machine {
    ClientCredentials,
    Assertion(Credential),
    Enterprise { token_endpoint: String, client_id: String, id_token: Credential },
}

impl OAuth {
    /// A person logs in, as a client that registers itself, with the scopes that the server names.
    pub fn new() -> Self {
        Self::default()
    }

    /// Asks for these scopes, in place of those that the server names.
    pub fn scopes(self, scopes: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { scopes: Some(scopes.into_iter().map(Into::into).collect()), ..self }
    }

    /// The resource indicator that tokens are asked for, in place of the server's own.
    pub fn resource(self, resource: impl Into<String>) -> Self {
        Self { resource: Some(resource.into()), ..self }
    }

    /// Accepts only this authorization server, which may then have a private address.
    pub fn issuer(self, issuer: impl Into<String>) -> Self {
        Self { issuer: Some(issuer.into()), ..self }
    }

    /// Acts as this client, which the authorization server already knows.
    pub fn client_id(self, id: impl Into<String>) -> Self {
        Self { client_id: Some(id.into()), ..self }
    }

    /// The secret of [`Self::client_id`].
    pub fn client_secret(self, secret: Credential) -> Self {
        Self { client_secret: Some(secret), ..self }
    }

    /// The private key of [`Self::client_id`], in place of a secret where no person logs in: P-256 or RSA, as PKCS #8 PEM.
    pub fn client_key(self, key: Credential) -> Self {
        Self { client_key: Some(key), ..self }
    }

    /// The address of the host's client metadata document, which is its id wherever that is supported.
    pub fn client_metadata_url(self, url: impl Into<String>) -> Self {
        Self { client_metadata_url: Some(url.into()), ..self }
    }

    /// The port in `http://127.0.0.1:PORT/callback`, for a client that is registered with one. By default any.
    pub fn callback_port(self, callback_port: u16) -> Self {
        Self { callback_port, ..self }
    }

    /// The redirect URI that the client is registered with. One on this machine with no port gets the listener's, and
    /// any other has to lead to [`Self::callback_port`].
    pub fn callback_url(self, url: impl Into<String>) -> Self {
        Self { callback_url: Some(url.into()), ..self }
    }

    /// Nobody logs in: the client's own secret or key gets the tokens.
    pub fn client_credentials(self) -> Self {
        Self { machine: Some(Machine::ClientCredentials), ..self }
    }

    /// Nobody logs in: this JWT, such as a Kubernetes pod's, is traded for the tokens.
    pub fn workload_identity(self, token: Credential) -> Self {
        Self { machine: Some(Machine::Assertion(token)), ..self }
    }

    /// Nobody logs in here: a company's identity provider vouches for the owner of `id_token`, which it has issued to `client_id`.
    pub fn identity_provider(
        self,
        token_endpoint: impl Into<String>,
        client_id: impl Into<String>,
        id_token: Credential,
    ) -> Self {
        let (token_endpoint, client_id) = (token_endpoint.into(), client_id.into());
        Self { machine: Some(Machine::Enterprise { token_endpoint, client_id, id_token }), ..self }
    }

    pub(crate) fn credentials(&self) -> impl Iterator<Item = &Credential> {
        let traded = match &self.machine {
            Some(Machine::Assertion(token) | Machine::Enterprise { id_token: token, .. }) => Some(token),
            _ => None,
        };
        self.client_secret.iter().chain(&self.client_key).chain(traded)
    }

    pub(crate) fn fault(&self) -> Option<&'static str> {
        let proves = self.client_secret.is_some() || self.client_key.is_some();
        let is_document =
            |url: &String| parse_url(url).is_some_and(|url| url.scheme() == "https" && url.path() != "/");
        let is_scope = |scope: &String| !scope.is_empty() && !scope.contains(char::is_whitespace);
        Some(match &self.machine {
            _ if proves && self.client_id.is_none() => "a client's secret or key needs its `client_id`",
            _ if self.client_secret.is_some() && self.client_key.is_some() => {
                "a client has a secret or a key, not both"
            }
            _ if !self.scopes.iter().flatten().all(is_scope) => "each of `scopes` must be one word",
            _ if !self.client_metadata_url.iter().all(is_document) => {
                "`client_metadata_url` must be an https URL with a path"
            }
            _ if self.issuer.as_deref().is_some_and(|issuer| parse_url(issuer).is_none()) => {
                "`issuer` must be an https URL"
            }
            _ if self.callback_url.as_deref().is_some_and(|url| parse_url(url).is_none()) => {
                "`callback_url` must be an http or https URL"
            }
            None if self.client_key.is_some() => "a client's key is only for a grant in which nobody logs in",
            Some(Machine::ClientCredentials) if !proves => {
                "client credentials need a `client_id` with its secret or key"
            }
            // A token of another's making must not go wherever the MCP server points.
            Some(Machine::Assertion(_)) if self.issuer.is_none() => {
                "a workload's identity needs the `issuer` that it is meant for"
            }
            Some(Machine::Enterprise { token_endpoint, .. }) if parse_url(token_endpoint).is_none() => {
                "the identity provider's token endpoint must be an https URL"
            }
            _ => return None,
        })
    }
}

/// A secret, or where it is. A variable or a file is read each time that it is needed.
#[derive(Clone)]
pub struct Credential(Source);

#[derive(Clone)]
enum Source {
    Text(String),
    Variable(String),
    File(PathBuf),
}

impl Credential {
    /// The secret itself.
    pub fn text(secret: impl Into<String>) -> Self {
        Self(Source::Text(secret.into()))
    }

    /// The value of this variable, which is one line.
    pub fn env_var(variable: impl Into<String>) -> Self {
        Self(Source::Variable(variable.into()))
    }

    /// The text of this file.
    pub fn file(path: impl Into<PathBuf>) -> Self {
        Self(Source::File(path.into()))
    }

    pub(crate) fn variable(&self) -> Option<&String> {
        if let Source::Variable(name) = &self.0 { Some(name) } else { None }
    }

    pub(crate) fn path(&self) -> Option<&PathBuf> {
        if let Source::File(path) = &self.0 { Some(path) } else { None }
    }

    pub(crate) fn read(&self) -> Result<String, String> {
        match &self.0 {
            Source::Text(text) => Ok(text.trim().to_owned()),
            Source::Variable(variable) => read(variable, "the OAuth setting"),
            Source::File(path) => match std::fs::read_to_string(path) {
                Ok(text) => Ok(text.trim_start_matches('\u{feff}').trim().to_owned()),
                Err(error) => Err(format!("cannot read {}: {error}", path.display())),
            },
        }
    }
}

impl fmt::Debug for Credential {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Credential").finish_non_exhaustive()
    }
}
