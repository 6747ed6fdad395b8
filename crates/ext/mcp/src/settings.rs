use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::auth::{Credential, Keeper, Logins, OAuth};
use crate::endpoint::Endpoint;
use crate::remote::Address;
use crate::session::Project;

/// When a call to a tool needs a person's approval.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ApprovalMode {
    /// Unless the tool is marked read-only, or the sandbox mode is `danger-full-access`. Neither counts under
    /// the policy `untrusted`.
    #[default]
    Auto,
    /// Always.
    Prompt,
    /// Unless the tool is marked read-only, and the policy is not `untrusted`.
    Writes,
    /// Never: its calls are approved beforehand.
    Approve,
}

/// How to reach one MCP server, and which of its tools to offer.
///
/// A setting of the other transport, such as a header for a program, makes [`crate::McpBuilder::build`] fail.
#[derive(Clone)]
#[must_use]
pub struct McpServer {
    pub(crate) name: String,
    pub(crate) endpoint: Endpoint,
    pub(crate) project: Project,
    pub(crate) roots: Option<bool>,
    pub(crate) enabled: bool,
    pub(crate) required: bool,
    pub(crate) startup_timeout: Duration,
    pub(crate) tool_timeout: Duration,
    pub(crate) max_tool_time: Option<Duration>,
    pub(crate) enabled_tools: Option<BTreeSet<String>>,
    pub(crate) disabled_tools: BTreeSet<String>,
    pub(crate) parallel_calls: bool,
    pub(crate) approval: ApprovalMode,
    pub(crate) tool_approval: BTreeMap<String, ApprovalMode>,
    oauth: Option<OAuth>,
    /// A setting that was given, but belongs to the other transport.
    misplaced: Option<&'static str>,
}

impl McpServer {
    /// A program that speaks MCP on its standard input and output. No shell reads `command`.
    pub fn stdio(name: impl Into<String>, command: impl Into<String>) -> Self {
        let command = command.into();
        let endpoint =
            Endpoint::Stdio { command, args: Vec::new(), env: Vec::new(), pass_env: Vec::new(), cwd: None };
        Self::new(name.into(), endpoint)
    }

    /// A server that speaks streamable HTTP at `url`.
    pub fn http(name: impl Into<String>, url: impl Into<String>) -> Self {
        let address = Address { url: url.into(), ..Address::default() };
        Self::new(name.into(), Endpoint::Http { address, keeper: None })
    }

    fn new(name: String, endpoint: Endpoint) -> Self {
        Self {
            name,
            endpoint,
            project: Project { folder: PathBuf::new(), is_root: false },
            roots: None,
            enabled: true,
            required: false,
            startup_timeout: Duration::from_secs(30),
            tool_timeout: Duration::from_secs(120),
            max_tool_time: None,
            enabled_tools: None,
            disabled_tools: BTreeSet::new(),
            parallel_calls: false,
            approval: ApprovalMode::Auto,
            tool_approval: BTreeMap::new(),
            oauth: None,
            misplaced: None,
        }
    }

    /// Adds arguments for the program.
    pub fn args(mut self, more: impl IntoIterator<Item = impl Into<String>>) -> Self {
        match &mut self.endpoint {
            Endpoint::Stdio { args, .. } => args.extend(more.into_iter().map(Into::into)),
            Endpoint::Http { .. } => self.misplaced = Some("args"),
        }
        self
    }

    /// Sets a variable for the program.
    pub fn env(mut self, variable: impl Into<String>, value: impl Into<String>) -> Self {
        match &mut self.endpoint {
            Endpoint::Stdio { env, .. } => env.push((variable.into(), value.into())),
            Endpoint::Http { .. } => self.misplaced = Some("env"),
        }
        self
    }

    /// Passes one of the host's variables to the program, which otherwise gets only basics such as `PATH`.
    pub fn pass_env(mut self, variable: impl Into<String>) -> Self {
        match &mut self.endpoint {
            Endpoint::Stdio { pass_env, .. } => pass_env.push(variable.into()),
            Endpoint::Http { .. } => self.misplaced = Some("pass_env"),
        }
        self
    }

    /// The folder that the program runs in. By default `/`, since many programs load code from where they start.
    pub fn cwd(mut self, folder: impl Into<PathBuf>) -> Self {
        match &mut self.endpoint {
            Endpoint::Stdio { cwd, .. } => *cwd = Some(folder.into()),
            Endpoint::Http { .. } => self.misplaced = Some("cwd"),
        }
        self
    }

    /// Whether it is told of the project. By default it is, unless it is `server-filesystem` with folders of its own.
    pub fn roots(mut self, tell: bool) -> Self {
        self.roots = Some(tell);
        self
    }

    /// Sends this as a bearer token, such as a tenant's. No variable holds it, so no process can inherit it.
    pub fn bearer_token(mut self, token: impl AsRef<str>) -> Self {
        match &mut self.endpoint {
            Endpoint::Http { address: Address { bearer_token_env_var, headers, .. }, .. } => {
                *bearer_token_env_var = None;
                headers.retain(|(name, _)| !name.eq_ignore_ascii_case("authorization"));
                headers.push(("authorization".into(), format!("Bearer {}", token.as_ref().trim())));
            }
            Endpoint::Stdio { .. } => self.misplaced = Some("bearer_token"),
        }
        self
    }

    /// Sends the value of this variable as a bearer token. It is read at each connection.
    pub fn bearer_token_env_var(mut self, variable: impl Into<String>) -> Self {
        match &mut self.endpoint {
            Endpoint::Http { address: Address { bearer_token_env_var, .. }, .. } => {
                *bearer_token_env_var = Some(variable.into())
            }
            Endpoint::Stdio { .. } => self.misplaced = Some("bearer_token_env_var"),
        }
        self
    }

    /// Sends a header with each request.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        match &mut self.endpoint {
            Endpoint::Http { address: Address { headers, .. }, .. } => {
                headers.push((name.into(), value.into()))
            }
            Endpoint::Stdio { .. } => self.misplaced = Some("header"),
        }
        self
    }

    /// Sends a header whose value is that of a variable.
    pub fn env_header(mut self, name: impl Into<String>, variable: impl Into<String>) -> Self {
        match &mut self.endpoint {
            Endpoint::Http { address: Address { env_headers, .. }, .. } => {
                env_headers.push((name.into(), variable.into()))
            }
            Endpoint::Stdio { .. } => self.misplaced = Some("env_header"),
        }
        self
    }

    /// Sets how tokens are got. A server with a URL and no token of its own uses OAuth even without this.
    pub fn oauth(mut self, settings: OAuth) -> Self {
        match self.endpoint {
            Endpoint::Http { .. } => self.oauth = Some(settings),
            Endpoint::Stdio { .. } => self.misplaced = Some("oauth"),
        }
        self
    }

    /// With `false` the server is never started.
    pub fn enabled(mut self, enabled: bool) -> Self {
        self.enabled = enabled;
        self
    }

    /// With `true` the first step waits for the server, and its turn fails if the server does not start.
    pub fn required(mut self, required: bool) -> Self {
        self.required = required;
        self
    }

    /// How long it may take to connect and list the tools. By default 30 s.
    pub fn startup_timeout(mut self, limit: Duration) -> Self {
        self.startup_timeout = limit;
        self
    }

    /// How long a call may go without an answer or a report of progress. By default 120 s.
    pub fn tool_timeout(mut self, limit: Duration) -> Self {
        self.tool_timeout = limit;
        self
    }

    /// How long a call may take, whatever progress it reports. By default ten times [`Self::tool_timeout`].
    pub fn max_tool_time(mut self, limit: Duration) -> Self {
        self.max_tool_time = Some(limit);
        self
    }

    /// Offers only these tools, by the server's own names.
    pub fn enabled_tools(mut self, tools: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.enabled_tools.get_or_insert_default().extend(tools.into_iter().map(Into::into));
        self
    }

    /// Leaves out these tools, even if [`Self::enabled_tools`] names them.
    pub fn disabled_tools(mut self, tools: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.disabled_tools.extend(tools.into_iter().map(Into::into));
        self
    }

    /// With `true` all its tools may run beside other calls. Otherwise only those marked read-only do.
    pub fn parallel_calls(mut self, parallel: bool) -> Self {
        self.parallel_calls = parallel;
        self
    }

    /// When its tools need approval.
    pub fn approval_mode(mut self, mode: ApprovalMode) -> Self {
        self.approval = mode;
        self
    }

    /// When one tool needs approval. It overrides [`Self::approval_mode`].
    pub fn tool_approval_mode(mut self, tool: impl Into<String>, mode: ApprovalMode) -> Self {
        self.tool_approval.insert(tool.into(), mode);
        self
    }

    pub(crate) fn keep_logins(&mut self, logins: &Logins) {
        if let Endpoint::Http { address, keeper } = &mut self.endpoint
            && !address.has_authorization()
        {
            let settings = self.oauth.clone().unwrap_or_default();
            *keeper = Some(Keeper::new(&self.name, address.clone(), settings, logins.clone()));
        }
    }

    pub(crate) fn keeper(&self) -> Option<&Arc<Keeper>> {
        if let Endpoint::Http { keeper, .. } = &self.endpoint { keeper.as_ref() } else { None }
    }

    /// Those that OAuth has got so far.
    pub(crate) fn tokens(&self) -> Vec<String> {
        self.keeper().map(|keeper| keeper.secrets()).unwrap_or_default()
    }

    pub(crate) fn credentials(&self) -> impl Iterator<Item = &Credential> {
        self.oauth.iter().flat_map(OAuth::credentials)
    }

    pub(crate) fn hard_limit(&self) -> Duration {
        self.max_tool_time.unwrap_or(self.tool_timeout.saturating_mul(10))
    }

    pub(crate) fn named_tools(&self) -> impl Iterator<Item = &String> {
        self.enabled_tools.iter().flatten().chain(&self.disabled_tools).chain(self.tool_approval.keys())
    }

    pub(crate) fn key_variables(&self) -> Vec<&String> {
        let is_http = matches!(self.endpoint, Endpoint::Http { .. });
        self.variables().into_iter().filter(|name| is_http || names_a_secret(name)).collect()
    }

    /// The host's variables whose values it is given.
    pub(crate) fn variables(&self) -> Vec<&String> {
        match &self.endpoint {
            Endpoint::Stdio { pass_env, .. } => pass_env.iter().collect(),
            Endpoint::Http { address: Address { bearer_token_env_var, env_headers, .. }, .. } => {
                let of_headers = env_headers.iter().map(|(_, variable)| variable);
                let of_oauth = self.credentials().filter_map(Credential::variable);
                bearer_token_env_var.iter().chain(of_headers).chain(of_oauth).collect()
            }
        }
    }

    /// The credentials that the server is given.
    pub(crate) fn secrets(&self) -> Vec<String> {
        let named: Vec<(String, String)> = match &self.endpoint {
            Endpoint::Stdio { env, args, .. } => {
                let flags = args.iter().map(|arg| arg.split_once('=').unwrap_or(("", arg)));
                env.iter().cloned().chain(flags.map(|(name, value)| (name.into(), value.into()))).collect()
            }
            Endpoint::Http { address: Address { url, headers, .. }, .. } => {
                let url = toolyard_http::parse_url(url);
                let query = url.iter().flat_map(|url| url.query_pairs().into_owned());
                let password = url.iter().filter_map(|url| Some(("password".into(), url.password()?.into())));
                headers.iter().cloned().chain(query).chain(password).collect()
            }
        };
        let written =
            named.into_iter().filter(|(name, value)| toolyard_extension_api::looks_secret(name, value));
        written
            .map(|(_, value)| value)
            .chain(self.key_variables().into_iter().flat_map(std::env::var))
            .chain(self.credentials().filter_map(|credential| credential.read().ok()))
            .chain(self.tokens())
            .collect()
    }

    /// What makes these settings unusable. It quotes no value, since any may hold a key.
    pub(crate) fn fault(&self) -> Option<String> {
        let limits = [
            ("startup_timeout", self.startup_timeout),
            ("tool_timeout", self.tool_timeout),
            ("max_tool_time", self.hard_limit()),
        ];
        if let Some((setting, _)) = limits.iter().find(|(_, limit)| limit.is_zero()) {
            return Some(format!("`{setting}` must be more than zero"));
        }
        let is_http = |url: &str| {
            url.split_once("://")
                .is_some_and(|(scheme, _)| matches!(&*scheme.trim().to_ascii_lowercase(), "http" | "https"))
        };
        Some(match (&self.endpoint, self.misplaced) {
            _ if self.name.trim().is_empty() => "its name is empty".into(),
            (Endpoint::Stdio { .. }, Some(setting)) => format!("`{setting}` is only for a server with a URL"),
            (Endpoint::Http { .. }, Some(setting)) => {
                format!("`{setting}` is only for a server with a command")
            }
            (Endpoint::Stdio { command, .. }, _) if command.trim().is_empty() => {
                "its command is empty".into()
            }
            (Endpoint::Http { address: Address { url, .. }, .. }, _) if !is_http(url) => {
                "its URL must start with `http://` or `https://`".into()
            }
            _ => self.oauth.as_ref()?.fault()?.into(),
        })
    }
}

/// Not every passed variable is a secret, and commands need such ones as `JAVA_HOME` and `HTTPS_PROXY` too.
fn names_a_secret(variable: &str) -> bool {
    toolyard_extension_api::looks_secret(variable, &std::env::var(variable).unwrap_or_default())
}

// Arguments, variables, URLs and headers may all hold keys.
impl fmt::Debug for McpServer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut server = f.debug_struct("McpServer");
        server.field("name", &self.name).field("enabled", &self.enabled).field("required", &self.required);
        server.finish_non_exhaustive()
    }
}
