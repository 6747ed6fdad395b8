//! Gives each request its token, and renews it. The store is the truth, since other processes write to it too.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use reqwest::{Method, RequestBuilder, Response, Url};
use serde_json::json;
use tokio::time::{Instant, timeout};
use toolyard_base::lock;
use toolyard_extension_api::CancellationToken;
use toolyard_http::{parse_url, secret_headers};

use super::challenge::Challenge;
use super::record::{Record, add_scopes};
use super::settings::{Machine, OAuth};
use super::store::{InMemory, LoginStore};
use super::web::Web;
use super::{grants, proofs};
use crate::digest::digest;
use crate::quote::{SHORTEST_SECRET, quote};
use crate::remote::{Address, Remote};

/// Longer than a renewal, here or in another process, may take.
const LOCK_WAIT: Duration = Duration::from_secs(45);
/// How long a failed renewal stands for the next ones too.
const RENEWAL_PAUSE: Duration = Duration::from_secs(5);
/// Ends the step-ups of a server that always wants another scope.
const MAX_SCOPES: usize = 64;
const REMEMBERED_SECRETS: usize = 16;

/// What the host has chosen for all its servers.
#[derive(Clone)]
pub(crate) struct Logins {
    pub(crate) store: Arc<dyn LoginStore>,
    pub(crate) advice: Arc<dyn Fn(&str) -> String + Send + Sync>,
}

impl Default for Logins {
    fn default() -> Self {
        Self { store: Arc::new(InMemory::default()), advice: Arc::new(|_| "the user has to log in".into()) }
    }
}

/// What a request is sent with.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Pass {
    pub(crate) token: Option<String>,
    /// Which login it is from.
    pub(crate) login: Option<String>,
    proof_key: Option<String>,
}

pub(crate) struct Keeper {
    pub(super) settings: OAuth,
    pub(super) name: String,
    address: Address,
    key: String,
    logins: Logins,
    writing: tokio::sync::Mutex<()>,
    closed: CancellationToken,
    seen: Mutex<Seen>,
}

#[derive(Default)]
struct Seen {
    secrets: VecDeque<String>,
    /// What the server has refused, if only a new login can mend that.
    refused: Option<Pass>,
    failed: Option<(Instant, String)>,
    nonce: Option<String>,
}

impl Keeper {
    pub(crate) fn new(name: &str, address: Address, settings: OAuth, logins: Logins) -> Arc<Self> {
        let url = parse_url(&address.url).map(String::from);
        let key = digest(json!([name, url, settings.client_id, settings.machine.is_some()]).to_string());
        let (writing, closed, seen) = Default::default();
        Arc::new(Self { settings, name: name.into(), address, key, logins, writing, closed, seen })
    }

    fn seen(&self) -> MutexGuard<'_, Seen> {
        lock(&self.seen)
    }

    /// The latest tokens that have passed through here.
    pub(crate) fn secrets(&self) -> Vec<String> {
        self.seen().secrets.iter().cloned().collect()
    }

    /// An error that may quote an authorization server.
    pub(super) fn quote(&self, text: &str) -> String {
        let given = self.settings.credentials().filter_map(|credential| credential.read().ok());
        quote(text, given.filter(|secret| secret.len() >= SHORTEST_SECRET).chain(self.secrets()).collect())
    }

    pub(super) fn web(&self) -> Result<Arc<Web>, String> {
        let provider = match &self.settings.machine {
            Some(Machine::Enterprise { token_endpoint, .. }) => Some(token_endpoint),
            _ => None,
        };
        let trusted = self.settings.issuer.iter().chain(provider).filter_map(|url| parse_url(url));
        Web::new(Remote::new(&self.address)?, trusted.collect())
    }

    fn remember(&self, record: &Record) {
        let tokens =
            record.tokens().into_iter().flat_map(|tokens| tokens.refresh.iter().chain([&tokens.access]));
        let secrets = &mut self.seen().secrets;
        for secret in tokens
            .chain(record.grant.iter().flat_map(|grant| grant.client_secret.iter().chain(&grant.proof_key)))
        {
            if secret.len() >= SHORTEST_SECRET && !secrets.contains(secret) {
                secrets.truncate(REMEMBERED_SECRETS - 1);
                secrets.push_front(secret.clone());
            }
        }
    }

    pub(super) async fn load(&self) -> Result<Record, String> {
        let text = self.logins.store.load(&self.key).await;
        let text = text.map_err(|error| format!("its login cannot be read: {error}"))?;
        let mut record = text.map_or_else(|| Ok(Record::default()), |text| Record::parse(&text))?;
        self.remember(&record);
        if let (Some(way), Some(grant)) = (&self.settings.machine, &mut record.grant)
            && grant.id != grants::machine_id(&self.settings, way)
        {
            grant.tokens = None;
        }
        Ok(record)
    }

    pub(super) async fn save(&self, record: &Record) -> Result<(), String> {
        self.remember(record);
        let text = serde_json::to_string(record).map_err(|error| error.to_string())?;
        let saved = self.logins.store.save(&self.key, &text).await;
        saved.map_err(|error| format!("its login cannot be saved: {error}"))
    }

    pub(super) async fn delete(&self) -> Result<(), String> {
        let deleted = self.logins.store.delete(&self.key).await;
        deleted.map_err(|error| format!("its login cannot be deleted: {error}"))
    }

    /// Held from reading a record to writing it.
    pub(super) async fn lock(&self) -> Result<impl Send, String> {
        let here = self.writing.lock().await;
        let locked = timeout(LOCK_WAIT, self.logins.store.lock(&self.key)).await;
        let locked = locked.map_err(|_| "another process keeps its login locked")?;
        Ok((locked.map_err(|error| format!("its login cannot be locked: {error}"))?, here))
    }

    /// Lets no renewal begin, and waits for one that has: its refresh token may be the only valid one.
    pub(crate) async fn close(&self) {
        self.closed.cancel();
        // A client with credentials can always get another token.
        if self.settings.machine.is_none() {
            drop(timeout(LOCK_WAIT, self.writing.lock()).await);
        }
    }

    fn pass_of(&self, record: &Record) -> Pass {
        let token = record.tokens().map(|tokens| tokens.access.clone());
        let login = match &self.settings.machine {
            Some(_) => Some(self.key.clone()),
            None => token.as_ref().and(record.grant.as_ref()).map(|grant| grant.id.clone()),
        };
        let is_bound = record.tokens().is_some_and(|tokens| tokens.is_bound);
        let proof_key = record.grant.as_ref().filter(|_| is_bound).and_then(|grant| grant.proof_key.clone());
        Pass { token, login, proof_key }
    }

    /// Adds the token to a request for the server, with a proof if it is bound to a key.
    pub(crate) fn sign(
        &self,
        request: RequestBuilder,
        method: &Method,
        url: &Url,
        pass: &Pass,
    ) -> Result<RequestBuilder, String> {
        let Some(token) = &pass.token else { return Ok(request) };
        let Some(key) = &pass.proof_key else { return Ok(request.bearer_auth(token)) };
        let nonce = self.seen().nonce.clone();
        let proof = proofs::of_request(key, method, url, Some(token), nonce.as_deref())?;
        let headers = [("authorization".into(), format!("DPoP {token}")), ("dpop".into(), proof)];
        Ok(request.headers(secret_headers(&headers).map_err(|error| error.to_string())?))
    }

    /// Takes in a response of the server's, and gives its challenge.
    pub(crate) fn heard(&self, response: &Response) -> Option<Challenge> {
        if let Some(nonce) = proofs::nonce(response) {
            self.seen().nonce = Some(nonce);
        }
        Challenge::of(response)
    }

    /// What is stored now. A store that fails matters only once the server wants a token.
    pub(crate) async fn stored(&self) -> Pass {
        self.pass_of(&self.load().await.unwrap_or_default())
    }

    pub(crate) fn needs_login(&self) -> bool {
        self.seen().refused.is_some()
    }

    /// True once for each login that comes after a refusal.
    pub(crate) async fn has_new_login(&self) -> bool {
        if !self.needs_login() {
            return false;
        }
        let now = self.stored().await;
        self.seen().refused.take_if(|refused| now.login.is_some() && now.login != refused.login).is_some()
    }

    /// The server has listed its tools.
    pub(crate) fn accepted(&self) {
        self.seen().refused = None;
    }

    pub(crate) async fn pass(self: &Arc<Self>) -> Result<Pass, String> {
        let record = self.load().await.unwrap_or_default();
        let pass = self.pass_of(&record);
        let can_renew = |refresh: &Option<String>| refresh.is_some() || self.settings.machine.is_some();
        match record.tokens() {
            Some(tokens) if tokens.is_due() && can_renew(&tokens.refresh) => match self.renew(&pass).await {
                Err(_) if !tokens.has_expired() => Ok(pass),
                renewed => renewed,
            },
            _ => Ok(pass),
        }
    }

    /// A better pass than the one that was refused, or else what the user has to do.
    pub(crate) async fn answer(
        self: &Arc<Self>,
        challenge: &Challenge,
        sent: &Pass,
        may_renew: bool,
    ) -> Result<Pass, String> {
        let record = self.note(challenge).await?;
        let is_machine = self.settings.machine.is_some();
        let asked = record.grant.as_ref().filter(|_| sent.token.is_some()).map(|grant| &grant.scopes[..]);
        let can_widen = challenge
            .missing
            .iter()
            .flatten()
            .any(|scope| record.wanted.contains(scope) && !asked.unwrap_or_default().contains(scope))
            && !(is_machine && self.settings.scopes.is_some());
        let stored = self.pass_of(&record);
        if may_renew {
            let renews = if challenge.missing.is_some() {
                is_machine && can_widen
            } else {
                is_machine || sent.token.is_some()
            };
            let pass = if renews { self.renew(sent).await? } else { stored };
            if pass.token.is_some() && pass.token != sent.token {
                return Ok(pass);
            }
        }
        let need = match &challenge.missing {
            Some(scopes) if asked.is_some() => {
                let scopes = self.quote(&scopes.join(" "));
                let scopes =
                    if scopes.is_empty() { "another scope".into() } else { format!("the scope `{scopes}`") };
                if is_machine || !can_widen {
                    return Err(format!("it needs {scopes}, which this account or client is not granted"));
                }
                format!("it needs a login with {scopes}")
            }
            _ if is_machine => {
                return Err("it refuses the token that its authorization server has issued".into());
            }
            _ if record.grant.is_some() => "its OAuth login has ended".into(),
            _ if challenge.header.as_ref().is_some_and(|header| header.contains("resource_metadata")) => {
                "it needs an OAuth login".into()
            }
            _ => "it needs an OAuth login, or a token in the variable that bearer_token_env_var names".into(),
        };
        self.seen().refused = Some(sent.clone());
        Err(format!("{need}; {}", (self.logins.advice)(&self.name)))
    }

    /// Stores what the server wants, for the login that follows.
    async fn note(&self, challenge: &Challenge) -> Result<Record, String> {
        let noted = |record: &Record| {
            let mut noted = record.clone();
            if challenge.header.is_some() && (challenge.missing.is_none() || noted.challenge.is_none()) {
                noted.challenge.clone_from(&challenge.header);
            }
            add_scopes(&mut noted.wanted, challenge.missing.as_deref().unwrap_or_default());
            noted.wanted.truncate(
                MAX_SCOPES.saturating_sub(record.grant.as_ref().map_or(0, |grant| grant.scopes.len())),
            );
            (noted.challenge != record.challenge || noted.wanted != record.wanted).then_some(noted)
        };
        let record = self.load().await?;
        if noted(&record).is_none() {
            return Ok(record);
        }
        let _lock = self.lock().await?;
        let record = self.load().await?;
        let Some(noted) = noted(&record) else { return Ok(record) };
        self.save(&noted).await.map(|()| noted)
    }

    /// On a task of its own: a cancel between the refresh and the save would lose the login.
    async fn renew(self: &Arc<Self>, stale: &Pass) -> Result<Pass, String> {
        let (keeper, stale) = (Arc::clone(self), stale.clone());
        let renewing = tokio::spawn(async move {
            let locked = keeper.closed.run_until_cancelled(keeper.lock()).await;
            let _lock = locked.ok_or("it has been shut down")??;
            let mut record = keeper.load().await?;
            let stored = keeper.pass_of(&record);
            if stored.token.is_some() && stored.token != stale.token {
                return Ok(stored);
            }
            if let Some((_, why)) =
                keeper.seen().failed.clone().filter(|(at, _)| at.elapsed() < RENEWAL_PAUSE)
            {
                return Err(why);
            }
            if let Err(why) = keeper.replace_tokens(&mut record).await {
                let mut why = format!("no token could be had for it: {}", keeper.quote(&why));
                if keeper.settings.machine.is_none() {
                    // Not every authorization server says in the standard's words that a login has ended.
                    why += &format!("; if that lasts, {}", (keeper.logins.advice)(&keeper.name));
                }
                keeper.seen().failed = Some((Instant::now(), why.clone()));
                return Err(why);
            }
            Ok(keeper.pass_of(&record))
        });
        renewing.await.map_err(|_| "the renewal of its token was cut short")?
    }

    async fn replace_tokens(&self, record: &mut Record) -> Result<(), String> {
        if let Some(way) = &self.settings.machine {
            record.grant = Some(grants::obtain(&self.web()?, &self.settings, way, record).await?);
            record.wanted.clear();
        } else if let Some(grant) = &mut record.grant
            && let Some(token) = grant.tokens.as_ref().and_then(|tokens| tokens.refresh.clone())
        {
            grant.tokens = grants::refresh(&self.web()?, &self.settings, grant, &token).await?;
        } else {
            return Ok(());
        }
        self.save(record).await
    }
}
