//! The requests of a login. The MCP server chooses their addresses, so each is judged first.

use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderValue};
use reqwest::{Method, RequestBuilder, Response, StatusCode, Url};
use rmcp::transport::auth::{
    AuthError, AuthorizationManager, OAuthAddressPolicy, OAuthHttpClient, OAuthHttpClientFuture,
    OAuthHttpRequest,
};
use toolyard_extension_api::Json;
use toolyard_http::{BodyError, Client, is_local, parse_url, read_body};
use tracing::Dispatch;
use tracing::instrument::WithSubscriber;
use url::form_urlencoded;

use super::challenge::Challenge;
use super::proofs;
use super::record::{Grant, standard_answer};
use crate::remote::Remote;

const TIMEOUT: Duration = Duration::from_secs(30);
const LONGEST_BODY: usize = 1 << 20;
const FORM: &str = "application/x-www-form-urlencoded";

pub(super) type Fields = Vec<(&'static str, String)>;

pub(super) struct Web {
    server: Remote,
    /// Addresses from the settings, whose hosts may be private.
    trusted: Vec<Url>,
    /// Whose tokens are asked for. `rmcp` has no setting for its resource or its key.
    grant: OnceLock<Grant>,
    /// Why a request of `rmcp` failed, which some of its errors leave out.
    fault: OnceLock<String>,
}

/// Runs work of `rmcp` with no subscriber, since it logs authorization codes and ID tokens.
pub(super) async fn unlogged<T>(work: impl Future<Output = Result<T, AuthError>>) -> Result<T, AuthError> {
    Box::pin(work).with_subscriber(Dispatch::none()).await
}

impl Web {
    pub(super) fn new(server: Remote, trusted: Vec<Url>) -> Result<Arc<Self>, String> {
        if server.url.scheme() != "https" && !is_local(&server.url) {
            return Err("a token must not travel unencrypted; give the server an https URL".into());
        }
        Ok(Arc::new(Self { server, trusted, grant: OnceLock::new(), fault: OnceLock::new() }))
    }

    pub(super) fn act_for(&self, grant: &Grant) {
        _ = self.grant.set(grant.clone());
    }

    pub(super) fn explained(&self, error: AuthError) -> String {
        self.fault.get().cloned().unwrap_or_else(|| {
            let causes =
                std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
            causes.map(ToString::to_string).collect::<Vec<_>>().join(": ")
        })
    }

    /// The server's URL without the parts that may hold a key, since the authorization server gets to see it.
    pub(super) fn canonical_url(&self) -> String {
        let url = &self.server.url;
        url.origin().ascii_serialization() + if url.path() == "/" { "" } else { url.path() }
    }

    pub(super) async fn manager(self: &Arc<Self>) -> Result<AuthorizationManager, AuthError> {
        AuthorizationManager::new_with_oauth_http_client(self.canonical_url(), Arc::<Self>::clone(self)).await
    }

    /// What the server says to a request with no token.
    pub(super) async fn challenge(&self) -> Result<Option<Challenge>, String> {
        let Remote { client, url, .. } = &self.server;
        let request = (client.post(url.clone()))
            .header(ACCEPT, "application/json, text/event-stream")
            .header(CONTENT_TYPE, "application/json")
            .body(r#"{"jsonrpc":"2.0","id":0,"method":"ping"}"#);
        Ok(Challenge::of(&send(client, request, url).await?))
    }

    /// The address, if secrets may go there: with TLS, or from a server on this machine to another.
    pub(super) fn secure(&self, address: &str) -> Result<Url, String> {
        let url =
            parse_url(address).ok_or("the authorization server names an address that is not an https URL")?;
        if url.scheme() == "https" || (is_local(&url) && (is_local(&self.server.url) || self.trusts(&url))) {
            return Ok(url);
        }
        Err(format!("{} is refused, since it is not encrypted", url.origin().ascii_serialization()))
    }

    fn trusts(&self, url: &Url) -> bool {
        self.trusted.iter().any(|trusted| trusted.origin() == url.origin())
    }

    /// Only the server's own origin gets its headers, and no redirect leaves an origin.
    async fn client(&self, url: &Url) -> Result<Client, String> {
        if url.origin() == self.server.url.origin() {
            return Ok(self.server.client.clone());
        }
        let client = Client::builder(url).build().map_err(|error| error.to_string())?;
        if self.trusts(url) {
            return Ok(client);
        }
        let (host, port) = (url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or(443));
        let addresses: Vec<SocketAddr> = match host.trim_matches(['[', ']']).parse::<IpAddr>() {
            Ok(address) => vec![(address, port).into()],
            Err(_) => match tokio::net::lookup_host((host, port)).await {
                Ok(found) => found.collect(),
                // Behind a proxy, this machine may know no outside name.
                Err(_) if client.has_proxy() => Vec::new(),
                Err(error) => return Err(format!("cannot find {host}: {error}")),
            },
        };
        let policy = OAuthAddressPolicy::new(&self.server.url);
        if !addresses.iter().all(|address| policy.allows_resolved_ip(address.ip())) {
            return Err(format!(
                "{host} is refused, since it has a private address; if it is your authorization server, name it in `issuer`"
            ));
        }
        if client.has_proxy() {
            return Ok(client);
        }
        Client::builder(url).pinned(&addresses).build().map_err(|error| error.to_string())
    }

    /// Posts a form to an authorization server, perhaps with a client's id and secret in a header.
    pub(super) async fn post(
        &self,
        address: &str,
        fields: Fields,
        basic: Option<(&str, &str)>,
    ) -> Result<Json, String> {
        let url = self.secure(address)?;
        let client = self.client(&url).await?;
        let form = form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
        let mut request =
            client.post(url.clone()).header(CONTENT_TYPE, FORM).header(ACCEPT, "application/json");
        if let Some((id, secret)) = basic {
            let encoded = |text: &str| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
            request = request.basic_auth(encoded(id), Some(encoded(secret)));
        }
        let mut response = self.send_form(&client, request.body(form), &url).await?;
        let answer = Json::parse(&String::from_utf8_lossy(&body(&mut response).await?)).unwrap_or_default();
        if response.status().is_success() {
            return Ok(answer);
        }
        let said = ["error", "error_description"].into_iter().filter_map(|name| answer.at(name).as_str());
        let said: String = said.map(|text| format!(": {text}")).collect();
        Err(format!("the authorization server answered HTTP {}{said}", response.status()))
    }

    /// Adds a proof if the login has a key, and a second one if the first is refused with a nonce.
    async fn send_form(
        &self,
        client: &Client,
        request: RequestBuilder,
        url: &Url,
    ) -> Result<Response, String> {
        let key = self.grant.get().and_then(|grant| grant.proof_key.as_ref());
        let Some((key, first)) = key.and_then(|key| Some((key, request.try_clone()?))) else {
            return send(client, request, url).await;
        };
        let proof = |nonce| proofs::of_request(key, &Method::POST, url, None, nonce);
        let response = send(client, first.header("dpop", proof(None)?), url).await?;
        let nonce = proofs::nonce(&response).filter(|_| response.status() == StatusCode::BAD_REQUEST);
        match &nonce {
            Some(nonce) => send(client, request.header("dpop", proof(Some(nonce))?), url).await,
            None => Ok(response),
        }
    }

    fn with_resource(&self, form: &[u8]) -> Option<Vec<u8>> {
        let resource = &self.grant.get()?.resource;
        let others = form_urlencoded::parse(form).filter(|(name, _)| name != "resource");
        let mut changed = form_urlencoded::Serializer::new(String::new());
        Some(changed.extend_pairs(others).append_pair("resource", resource).finish().into_bytes())
    }

    async fn relay(&self, request: http::Request<Vec<u8>>) -> Result<http::Response<Vec<u8>>, String> {
        let (head, sent) = request.into_parts();
        let url = self.secure(&head.uri.to_string())?;
        let client = self.client(&url).await?;
        let is_form = head.headers.get(CONTENT_TYPE).is_some_and(|kind| kind == FORM);
        let sent = is_form.then(|| self.with_resource(&sent)).flatten().unwrap_or(sent);
        let request = client.request(head.method, url.clone()).headers(head.headers).body(sent);
        let mut response = if is_form {
            self.send_form(&client, request, &url).await
        } else {
            send(&client, request, &url).await
        }?;
        // A GET of the MCP endpoint may open a stream that never ends.
        let is_stream = response.status() == StatusCode::OK
            && response
                .headers()
                .get(CONTENT_TYPE)
                .is_some_and(|kind| kind.as_bytes().starts_with(b"text/event-stream"));
        let mut answer =
            http::Response::new(if is_stream { Vec::new() } else { body(&mut response).await? });
        *answer.status_mut() = response.status();
        *answer.headers_mut() = response.headers().clone();
        if is_form && answer.status().is_success() {
            standardize(&mut answer);
        }
        Ok(answer)
    }
}

impl OAuthHttpClient for Web {
    fn execute(&self, request: OAuthHttpRequest) -> OAuthHttpClientFuture<'_> {
        Box::pin(async {
            Ok(self.relay(request.request).await.inspect_err(|why| _ = self.fault.set(why.clone()))?)
        })
    }
}

/// Mends a token endpoint's success. Some give their errors that status too.
fn standardize(answer: &mut http::Response<Vec<u8>>) {
    let said = Json::parse(&String::from_utf8_lossy(answer.body())).unwrap_or_default();
    match standard_answer(&said) {
        Some(tokens) => {
            *answer.body_mut() = tokens.to_string().into_bytes();
            *answer.status_mut() = StatusCode::OK;
            answer.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        }
        None if !said.at("error").is_null() => *answer.status_mut() = StatusCode::BAD_REQUEST,
        None => {}
    }
}

async fn send(client: &Client, request: RequestBuilder, url: &Url) -> Result<Response, String> {
    let sent = client.send(request.timeout(TIMEOUT)).await;
    sent.map_err(|error| format!("cannot reach {}: {error}", url.origin().ascii_serialization()))
}

async fn body(response: &mut Response) -> Result<Vec<u8>, String> {
    read_body(response, LONGEST_BODY).await.map_err(|error| match error {
        BodyError::TooLarge => format!("the answer is larger than the limit of {LONGEST_BODY} bytes"),
        BodyError::Broken(error) => format!("the answer broke off: {error}"),
    })
}
