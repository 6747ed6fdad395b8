//! What is stored of one server's login. It holds tokens, so nothing here has `Debug`.

use std::time::{SystemTime, UNIX_EPOCH};

use rmcp::transport::auth::AuthorizationMetadata;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use toolyard_extension_api::Json;

const VERSION: u64 = 1;
/// How many seconds before its end a token is renewed.
const MARGIN: u64 = 30;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Record {
    version: u64,
    /// The server's last `WWW-Authenticate`, for a login in another process.
    pub(super) challenge: Option<String>,
    /// Scopes that the server has missed, which the next login adds.
    pub(super) wanted: Vec<String>,
    pub(super) grant: Option<Grant>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Grant {
    /// Tells one login from the next, and outlasts a refresh. Where nobody logs in, it stands for what got the tokens.
    pub(super) id: String,
    pub(super) issuer: Issuer,
    pub(super) client_id: String,
    /// Only one that a registration gave. That of the settings is never stored.
    pub(super) client_secret: Option<String>,
    pub(super) resource: String,
    /// What was asked for, which may be more than was granted.
    pub(super) scopes: Vec<String>,
    /// What requests are signed with, for a server that wants DPoP.
    pub(super) proof_key: Option<String>,
    /// `None` once the authorization server has ended the login.
    pub(super) tokens: Option<Tokens>,
}

/// The authorization server as it was at the login. It is not looked up again, so the MCP server cannot redirect a refresh.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Issuer {
    pub(super) id: Option<String>,
    pub(super) token_endpoint: String,
    pub(super) revocation_endpoint: Option<String>,
    /// It takes a client's secret in the form, and not in a header.
    pub(super) secret_in_form: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Tokens {
    pub(super) access: String,
    pub(super) refresh: Option<String>,
    /// The access token is good only with a proof.
    pub(super) is_bound: bool,
    /// Both in seconds since 1970.
    renew_at: Option<u64>,
    expires_at: Option<u64>,
}

impl Default for Record {
    fn default() -> Self {
        Self { version: VERSION, challenge: None, wanted: Vec::new(), grant: None }
    }
}

impl Record {
    /// A damaged record counts as none, so that a login replaces it.
    pub(super) fn parse(text: &str) -> Result<Self, String> {
        let json = Json::parse(text.trim_start_matches('\u{feff}')).unwrap_or_default();
        match json.at("version").as_u64() {
            Some(version) if version > VERSION => Err(format!(
                "its stored login has a newer format (version {version}; this program reads version {VERSION}); \
                 update this program, or log out"
            )),
            _ => Ok(json.view().read().unwrap_or_default()),
        }
    }

    pub(super) fn tokens(&self) -> Option<&Tokens> {
        self.grant.as_ref()?.tokens.as_ref()
    }
}

impl Issuer {
    pub(super) fn of(metadata: &AuthorizationMetadata) -> Self {
        let field = |name| metadata.additional_fields.get(name);
        let methods = field("token_endpoint_auth_methods_supported").and_then(|methods| methods.as_array());
        let takes = |method| methods.into_iter().flatten().any(|taken| taken == method);
        Self {
            id: metadata.issuer.clone(),
            token_endpoint: metadata.token_endpoint.clone(),
            revocation_endpoint: field("revocation_endpoint").and_then(|url| url.as_str()).map(Into::into),
            secret_in_form: takes("client_secret_post") && !takes("client_secret_basic"),
        }
    }

    pub(super) fn name(&self) -> &str {
        self.id.as_ref().unwrap_or(&self.token_endpoint)
    }
}

impl Tokens {
    /// Reads a token endpoint's answer.
    pub(super) fn of(answer: &Json) -> Result<Self, String> {
        let text = |name| text(answer, name);
        let access = text("access_token").filter(|token| token.bytes().all(|byte| byte.is_ascii_graphic()));
        let access = access.ok_or("the authorization server's answer has no usable `access_token`")?;
        let lifetime = lifetime(answer);
        Ok(Self {
            access,
            refresh: text("refresh_token"),
            is_bound: text("token_type").is_some_and(|kind| kind.eq_ignore_ascii_case("dpop")),
            renew_at: lifetime.map(|seconds| now().saturating_add(seconds - MARGIN.min(seconds / 2))),
            expires_at: lifetime.map(|seconds| now().saturating_add(seconds)),
        })
    }

    pub(super) fn is_due(&self) -> bool {
        self.renew_at.is_some_and(|at| at <= now())
    }

    pub(super) fn has_expired(&self) -> bool {
        self.expires_at.is_some_and(|at| at <= now())
    }
}

fn text(answer: &Json, name: &str) -> Option<String> {
    answer.at(name).as_str().filter(|text| !text.is_empty()).map(String::from)
}

fn lifetime(answer: &Json) -> Option<u64> {
    let seconds = answer.at("expires_in").as_f64().or_else(|| text(answer, "expires_in")?.parse().ok());
    // Some servers say 0 for a token that never ends.
    seconds.map(|seconds| seconds as u64).filter(|seconds| *seconds > 0)
}

/// A token endpoint's answer in the one form that `rmcp` reads, if it holds a token. To refuse a refresh's answer over
/// a quoted number would lose the login, as the old refresh token is spent.
pub(super) fn standard_answer(answer: &Json) -> Option<Value> {
    Some(json!({
        "access_token": text(answer, "access_token")?,
        "token_type": text(answer, "token_type").unwrap_or_else(|| "bearer".into()),
        "refresh_token": text(answer, "refresh_token"),
        "expires_in": lifetime(answer),
    }))
}

pub(super) fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs()
}

/// Adds the scopes that are not there yet.
pub(super) fn add_scopes(scopes: &mut Vec<String>, more: &[String]) {
    for scope in more {
        if !scopes.contains(scope) {
            scopes.push(scope.clone());
        }
    }
}
