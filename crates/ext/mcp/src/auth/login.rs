//! A person's login, and its end.

use std::fmt;
use std::sync::Arc;

use reqwest::Url;
use rmcp::transport::auth::{AuthorizationManager, OAuthClientConfig};
use serde::Serialize;

use super::grants::{self, Discovered};
use super::keeper::Keeper;
use super::listener::Listener;
use super::proofs;
use super::record::{Grant, Issuer, Record, add_scopes};
use super::settings::Credential;
use super::web::{Web, unlogged};
use crate::digest::digest;
use crate::error::McpError;

const OFFLINE: &str = "offline_access";

/// What a server's requests are sent with, as far as that is known without asking it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum LoginState {
    /// It is a program, or has never asked for a login.
    None,
    /// Its settings hold a token, or credentials that get one.
    Configured,
    /// Somebody has logged in.
    LoggedIn,
    /// It has asked for a login or for more scopes, or the login has ended.
    Needed,
}

impl fmt::Display for LoginState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::None => "none",
            Self::Configured => "configured",
            Self::LoggedIn => "logged in",
            Self::Needed => "needed",
        })
    }
}

/// A login that waits for its person: show them [`Self::url`], and [finish](Self::finish) with the address that their browser is sent to.
pub struct Login {
    keeper: Arc<Keeper>,
    web: Arc<Web>,
    manager: AuthorizationManager,
    listener: Option<Listener>,
    url: Url,
    state: String,
    grant: Grant,
}

impl Keeper {
    pub(crate) fn failure(&self, what: &str, why: &str) -> McpError {
        McpError(format!("cannot {what} the MCP server `{}`: {}", self.name, self.quote(why)))
    }

    pub(crate) async fn login_state(&self) -> Result<LoginState, McpError> {
        let record = self.load().await.map_err(|why| self.failure("use", &why))?;
        let asked = record.grant.as_ref().map_or(&[][..], |grant| &grant.scopes);
        Ok(match record.tokens() {
            _ if self.settings.machine.is_some() => LoginState::Configured,
            Some(tokens) if tokens.has_expired() && tokens.refresh.is_none() => LoginState::Needed,
            Some(_) if record.wanted.iter().all(|scope| asked.contains(scope)) => LoginState::LoggedIn,
            None if record.grant.is_none() && record.challenge.is_none() => LoginState::None,
            _ => LoginState::Needed,
        })
    }

    /// With no `redirect_uri`, it listens on this machine.
    pub(crate) async fn login(self: &Arc<Self>, redirect_uri: Option<&str>) -> Result<Login, String> {
        let settings = &self.settings;
        if settings.machine.is_some() {
            return Err("it gets its tokens by its own credentials, so nobody logs in".into());
        }
        let (web, mut record) = (self.web()?, self.load().await?);
        let challenge = web.challenge().await?;
        let is_guarded = challenge.is_some() || record.challenge.is_some();
        record.challenge = challenge.and_then(|challenge| challenge.header).or(record.challenge);
        let Discovered { mut manager, metadata, is_published, mut scopes } =
            grants::discover(&web, settings, &record).await?;
        if !is_published && !is_guarded {
            return Err("it asks for no login, and names no authorization server".into());
        }
        web.secure(&metadata.authorization_endpoint)?;
        web.secure(&metadata.token_endpoint)?;
        if !scopes.is_empty() && metadata.scopes_supported.iter().flatten().any(|scope| scope == OFFLINE) {
            add_scopes(&mut scopes, &[OFFLINE.into()]);
        }
        let (listener, redirect_uri) = match redirect_uri {
            Some(uri) => (None, uri.to_owned()),
            None => {
                let (listener, uri) =
                    Listener::bind(settings.callback_port, settings.callback_url.as_deref()).await?;
                (Some(listener), uri)
            }
        };

        let takes_documents = metadata
            .additional_fields
            .get("client_id_metadata_document_supported")
            .is_some_and(|taken| *taken == true);
        let known =
            settings.client_id.as_ref().or(settings.client_metadata_url.as_ref().filter(|_| takes_documents));
        if known.is_none() && metadata.registration_endpoint.is_none() {
            return Err("its authorization server lets no client register itself; register one there, and set its `client_id`".into());
        }
        let mut client = OAuthClientConfig::new(known.map_or("", String::as_str), &redirect_uri);
        client.client_secret = settings.client_secret.as_ref().map(Credential::read).transpose()?;
        if toolyard_http::parse_url(&redirect_uri).is_some_and(|uri| !toolyard_http::is_local(&uri)) {
            client = client.with_application_type("web");
        }
        let beginning = unlogged(async {
            let scopes: Vec<_> = scopes.iter().map(String::as_str).collect();
            manager.configure_client(client.clone())?;
            if known.is_none() {
                client = manager.register_client("Toolyard", &redirect_uri, &scopes).await?;
            }
            manager.get_authorization_url(&scopes).await
        });
        let url = beginning.await.map_err(|error| match web.explained(error) {
            why if is_published => why,
            why => format!(
                "it names no authorization server, and may want a token in bearer_token_env_var: {why}"
            ),
        })?;

        let mut url = web.secure(&url)?;
        let resource = settings.resource.clone().or_else(|| parameter(&url, "resource")).unwrap_or_default();
        let others: Vec<_> = url.query_pairs().into_owned().filter(|(name, _)| name != "resource").collect();
        url.query_pairs_mut().clear().extend_pairs(others).append_pair("resource", &resource);
        let grant = Grant {
            id: String::new(),
            issuer: Issuer::of(&metadata),
            client_id: client.client_id,
            client_secret: client.client_secret.filter(|_| known.is_none()),
            resource,
            scopes,
            proof_key: proofs::key_for(record.challenge.as_deref())?,
            tokens: None,
        };
        web.act_for(&grant);
        let state = parameter(&url, "state").unwrap_or_default();
        Ok(Login { keeper: Arc::clone(self), web, manager, listener, url, state, grant })
    }

    /// Whether there was a login. It is deleted even if it cannot be revoked.
    pub(crate) async fn logout(&self) -> Result<bool, String> {
        let grant = match self.load().await {
            Ok(Record { grant: None, challenge: None, .. }) => return self.delete().await.map(|()| false),
            _ => {
                let _lock = self.lock().await?;
                let grant = self.load().await.map(|record| record.grant);
                self.delete().await?;
                grant
            }
        };
        let Ok(grant) = grant else { return Ok(true) };
        let Some(grant) = grant.filter(|grant| grant.tokens.is_some()) else { return Ok(false) };
        let revoked = async { grants::revoke(&*self.web()?, &self.settings, &grant).await }.await;
        revoked.map(|()| true).map_err(|why| {
            format!("its login is deleted here, but was not revoked, so end it in your account too: {why}")
        })
    }
}

/// The last, since an authorization endpoint may come with parameters of its own.
fn parameter(url: &Url, name: &str) -> Option<String> {
    url.query_pairs().filter(|(key, _)| key == name).last().map(|(_, value)| value.into_owned())
}

impl Login {
    /// The page for the person's browser. It is an `https` URL, or an `http` one on this machine.
    pub fn url(&self) -> &str {
        self.url.as_str()
    }

    /// The `state` parameter of the address that answers it, by which a web host finds it among those that wait.
    pub fn state(&self) -> &str {
        &self.state
    }

    /// Whether this is the address that the browser was sent to for this login.
    pub fn is_answered_by(&self, address: &str) -> bool {
        Url::parse(address.trim())
            .is_ok_and(|url| url != self.url && parameter(&url, "state").as_ref() == Some(&self.state))
    }

    /// Waits for a browser on this machine to come back, and gives its address. With a host's own redirect URI, it waits for ever.
    pub async fn redirected(&self) -> String {
        match &self.listener {
            Some(listener) => listener.next(|address| self.is_answered_by(address)).await,
            None => std::future::pending().await,
        }
    }

    /// Trades the code in this address for tokens, and stores them. Running hosts use them from their next step or call.
    pub async fn finish(self, address: &str) -> Result<(), McpError> {
        self.trade(address).await.map_err(|why| self.keeper.failure("log in to", &why))
    }

    async fn trade(&self, address: &str) -> Result<(), String> {
        let url = Url::parse(address.trim()).ok().filter(|_| self.is_answered_by(address));
        let url = url.ok_or("that address does not answer this login, as its `state` is another")?;
        let issuer = parameter(&url, "iss");
        let Some(code) = parameter(&url, "code") else {
            if issuer.is_some() && issuer != self.grant.issuer.id {
                return Err("the answer comes from another issuer".into());
            }
            if parameter(&url, "error").is_some_and(|error| error == "invalid_scope") {
                self.forget_wanted().await?;
            }
            let said = ["error", "error_description"].into_iter().filter_map(|name| parameter(&url, name));
            return Err(said.fold("the authorization server has refused".into(), |text, said| {
                format!("{text}: {said}")
            }));
        };
        let trading = self.manager.exchange_code_for_token_with_issuer(&code, &self.state, issuer.as_deref());
        let tokens = grants::tokens(&unlogged(trading).await.map_err(|error| self.web.explained(error))?)?;
        let id = digest(format!("{} {}", self.state, tokens.access));

        let _lock = self.keeper.lock().await?;
        let mut record = self.keeper.load().await?;
        record.wanted.retain(|scope| !self.grant.scopes.contains(scope));
        record.grant = Some(Grant { id, tokens: Some(tokens), ..self.grant.clone() });
        self.keeper.save(&record).await
    }

    /// A scope that the server wants and its authorization server refuses would otherwise bar every later login.
    async fn forget_wanted(&self) -> Result<(), String> {
        let _lock = self.keeper.lock().await?;
        let mut record = self.keeper.load().await?;
        record.wanted.clear();
        self.keeper.save(&record).await
    }
}

impl fmt::Debug for Login {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Login").field("server", &self.keeper.name).finish_non_exhaustive()
    }
}
