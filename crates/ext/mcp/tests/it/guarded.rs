//! An MCP server that wants tokens, and the strict authorization server that issues them.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::{Value, json};
use toolyard_mcp::{Mcp, McpServer};
use toolyard_testkit::Pause;
use toolyard_testkit::loopback::{Request, Response, Server};
use url::Url;

type Fields = HashMap<String, String>;

#[derive(Default)]
pub(crate) struct World {
    /// Replaces fields of the authorization server's metadata.
    pub(crate) metadata: Vec<(&'static str, Value)>,
    /// Replaces the authorization server that the MCP server names.
    pub(crate) issuer: Option<String>,
    /// The scope that a call needs.
    pub(crate) call_scope: Option<&'static str>,
    /// A scope that is never granted.
    pub(crate) withheld: Option<&'static str>,
    /// The next answer of the token endpoint.
    pub(crate) token_answer: Option<Response>,
    pub(crate) token_pause: Option<Pause>,
    pub(crate) call_answer: Option<Response>,
    /// Valid tokens, each with its scopes.
    pub(crate) access: HashMap<String, String>,
    pub(crate) refresh: HashMap<String, String>,
    pub(crate) token_requests: Vec<Fields>,
    codes: HashMap<String, Fields>,
    issued: usize,
}

pub(crate) struct Guarded {
    pub(crate) mcp: Server,
    pub(crate) issuer: Server,
    world: Arc<Mutex<World>>,
}

pub(crate) fn query(url: &str) -> Fields {
    Url::parse(url).unwrap().query_pairs().into_owned().collect()
}

impl Guarded {
    pub(crate) fn start() -> Self {
        let world = Arc::new(Mutex::new(World::default()));
        let shared = Arc::clone(&world);
        let issuer = Server::start(move |request| shared.lock().unwrap().authorize(request)).unwrap();
        let (shared, url) = (Arc::clone(&world), issuer.url());
        let mcp = Server::start(move |request| shared.lock().unwrap().serve(request, &url)).unwrap();
        Self { mcp, issuer, world }
    }

    pub(crate) fn world(&self) -> MutexGuard<'_, World> {
        self.world.lock().unwrap()
    }

    pub(crate) fn url(&self) -> String {
        format!("{}/mcp", self.mcp.url())
    }

    pub(crate) fn server(&self) -> McpServer {
        McpServer::http("s", self.url())
    }

    /// Where a browser is sent once its person agrees.
    pub(crate) fn agree(&self, page: &str) -> String {
        let (asked, mut world) = (query(page), self.world());
        let code = format!("secret-code-{}", asked["state"]);
        let answer = [("code", &code), ("state", &asked["state"]), ("iss", &self.issuer.url())];
        let address = Url::parse_with_params(&asked["redirect_uri"], answer).unwrap();
        world.codes.insert(code, asked);
        address.into()
    }

    /// Gives what the login asked for.
    pub(crate) async fn log_in(&self, mcp: &Mcp) -> Fields {
        let login = mcp.login("s").await.unwrap();
        let (asked, address) = (query(login.url()), self.agree(login.url()));
        login.finish(&address).await.unwrap();
        asked
    }

    pub(crate) fn refreshes(&self) -> usize {
        self.world().token_requests.iter().filter(|form| form["grant_type"] == "refresh_token").count()
    }
}

impl World {
    fn authorize(&mut self, request: &Request) -> Response {
        let here = format!("http://{}", request.header("host").unwrap());
        let form: Fields = url::form_urlencoded::parse(request.body()).into_owned().collect();
        match request.path() {
            "/.well-known/oauth-authorization-server" => {
                let mut metadata = json!({
                    "issuer": here, "code_challenge_methods_supported": ["S256"],
                    "authorization_response_iss_parameter_supported": true,
                });
                for name in ["authorization", "token", "registration", "revocation"] {
                    metadata[format!("{name}_endpoint")] = format!("{here}/{name}").into();
                }
                self.metadata.iter().for_each(|(name, value)| metadata[*name] = value.clone());
                Response::json(200, &metadata)
            }
            "/registration" => Response::json(
                201,
                &json!({"client_id": "c-1", "redirect_uris": request.json()["redirect_uris"]}),
            ),
            "/revocation" => {
                Response::new(if self.refresh.remove(&form["token"]).is_some() { 200 } else { 400 })
            }
            "/token" => {
                self.token_requests.push(form.clone());
                let answer = self.token_answer.take().unwrap_or_else(|| self.token(&form));
                self.token_pause.take().iter().fold(answer, Response::after)
            }
            _ => Response::new(404),
        }
    }

    fn token(&mut self, form: &Fields) -> Response {
        let scopes = match &*form["grant_type"] {
            "authorization_code" => {
                let proof = URL_SAFE_NO_PAD
                    .encode(ring::digest::digest(&ring::digest::SHA256, form["code_verifier"].as_bytes()));
                let matches = |asked: &Fields| {
                    asked["code_challenge"] == proof
                        && ["resource", "redirect_uri"].iter().all(|name| asked[*name] == form[*name])
                };
                self.codes.remove(&form["code"]).filter(matches).map(|asked| asked["scope"].clone())
            }
            // Each is good once.
            "refresh_token" => self.refresh.remove(&form["refresh_token"]),
            _ => form.get("scope").cloned(),
        };
        let Some(scopes) = scopes else { return Response::json(400, &json!({"error": "invalid_grant"})) };
        let scopes = self.withheld.iter().fold(scopes, |scopes, withheld| scopes.replace(withheld, ""));
        self.issued += 1;
        let [access, refresh, id] =
            ["access", "refresh", "id"].map(|kind| format!("secret-{kind}-token-{}", self.issued));
        self.access.insert(access.clone(), scopes.clone());
        self.refresh.insert(refresh.clone(), scopes);
        Response::json(
            200,
            &json!({"access_token": access, "refresh_token": refresh, "id_token": id, "token_type": "Bearer", "expires_in": 3600}),
        )
    }

    fn serve(&mut self, request: &Request, issuer: &str) -> Response {
        let here = format!("http://{}", request.header("host").unwrap());
        if request.path() == "/about" {
            let issuer = self.issuer.as_deref().unwrap_or(issuer);
            return Response::json(
                200,
                &json!({"resource": format!("{here}/mcp"), "authorization_servers": [issuer]}),
            );
        }
        let challenge = |status, text: &str| {
            Response::new(status)
                .header("www-authenticate", format!("Bearer {text}, resource_metadata=\"{here}/about\""))
        };
        let token = request.header("authorization").unwrap_or_default().trim_start_matches("Bearer ");
        let Some(scopes) = self.access.get(token) else { return challenge(401, "scope=\"read\"") };
        if request.method() != "POST" {
            return Response::new(405);
        }
        let message = request.json();
        let result = match message["method"].as_str().unwrap() {
            "server/discover" => return Response::new(400),
            "initialize" => json!({"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}}),
            "tools/list" => {
                json!({"tools": [{"name": "whoami", "inputSchema": {}, "annotations": {"readOnlyHint": true}}]})
            }
            "tools/call" => {
                match (self.call_scope.filter(|scope| !scopes.contains(scope)), self.call_answer.take()) {
                    (Some(scope), _) => {
                        return challenge(403, &format!("error=\"insufficient_scope\", scope=\"{scope}\""));
                    }
                    (None, Some(answer)) => return answer,
                    (None, None) => {
                        json!({"content": [{"type": "text", "text": format!("you are {token}")}]})
                    }
                }
            }
            _ => return Response::new(202),
        };
        Response::json(200, &json!({"jsonrpc": "2.0", "id": message["id"], "result": result}))
            .header("mcp-session-id", "1")
    }
}
