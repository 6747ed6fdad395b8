//! `[mcp_servers.NAME]` and `[mcp]`.
//!
//! # Keys
//!
//! - `mcp_servers.NAME.command` (string): The program, started with no shell or sandbox.
//! - `mcp_servers.NAME.args` (list): Its arguments.
//! - `mcp_servers.NAME.env` (table): Variables to set.
//! - `mcp_servers.NAME.env_vars` (list): Your own variables to pass on.
//! - `mcp_servers.NAME.cwd` (path; `/`): Its folder. In the project, it may load what the model wrote.
//! - `mcp_servers.NAME.url` (string): A streamable HTTP server.
//! - `mcp_servers.NAME.bearer_token_env_var` (string): The variable that holds its token.
//! - `mcp_servers.NAME.http_headers` (table): Headers.
//! - `mcp_servers.NAME.env_http_headers` (table): Headers, and the variables that hold them.
//! - `mcp_servers.NAME.enabled` (boolean; true): Whether it starts.
//! - `mcp_servers.NAME.required` (boolean; false): Whether a turn waits for it, and fails without it.
//! - `mcp_servers.NAME.roots` (boolean; true): Whether it is told of the project.
//! - `mcp_servers.NAME.startup_timeout_sec` (number; 30): Time to start and list its tools.
//! - `mcp_servers.NAME.startup_timeout_ms` (integer): The same.
//! - `mcp_servers.NAME.tool_timeout_sec` (number; 120): A call's time without an answer or progress. In all, ten
//!   times that.
//! - `mcp_servers.NAME.enabled_tools` (list; all): Tools to offer, by the server's names.
//! - `mcp_servers.NAME.disabled_tools` (list): Tools to leave out. This wins.
//! - `mcp_servers.NAME.supports_parallel_tool_calls` (boolean; false): Whether tools not marked read-only run in
//!   parallel too.
//! - `mcp_servers.NAME.default_tools_approval_mode` (string; `"auto"`): Or `"prompt"`, `"writes"` or `"approve"`.
//! - `mcp_servers.NAME.tools.TOOL.approval_mode` (string): The same, for one tool.
//! - `mcp_servers.NAME.scopes` (list; the server's): What a login asks for.
//! - `mcp_servers.NAME.oauth_resource` (string; the server's): The resource indicator.
//! - `mcp_servers.NAME.oauth` (table): How tokens are got. Files are relative to the configuration.
//! - `mcp.startup_wait_ms` (integer; 3000): The first step's wait for servers that are neither required nor cached.

use std::collections::BTreeMap;
use std::num::NonZeroU64;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;
use toolyard::mcp::{ApprovalMode, LoginFolder, Mcp, McpBuilder, McpServer, OAuth};

use super::oauth::{Callback, OAuthKeys};
use crate::config::LOGINS;
use crate::error::ConfigError;
use crate::gateway::CHAIN_VARIABLE;
use crate::keys::{Keys, set};
use crate::limits::millis;
use crate::shell_word::shell_word;
use crate::workspace::Workspace;

pub(super) const SERVERS: &str = "mcp_servers";

type Strings = BTreeMap<String, String>;

/// The keys are taken whether or not there is a server, so that none of them counts as unknown.
pub(crate) fn take(
    keys: &mut Keys,
    home: &Path,
    workspace: &Workspace,
    limits: &toolyard::Limits,
    messages: &toolyard::serve::mcp::Limits,
    gateways: Option<&str>,
) -> Result<Mcp, ConfigError> {
    let mcp = servers(keys, home, messages, gateways)?
        .project(&workspace.cwd)
        .cache_dir(home.join("cache").join("mcp"))
        .max_schema_bytes(limits.max_spec_bytes)
        .sandbox_mode(workspace.freedom.mode)
        .approval_policy(workspace.freedom.approval);
    mcp.build().map_err(|error| keys.invalid(&[SERVERS], &error.to_string()))
}

/// All that does not depend on the workspace.
pub(super) fn servers(
    keys: &mut Keys,
    home: &Path,
    messages: &toolyard::serve::mcp::Limits,
    gateways: Option<&str>,
) -> Result<McpBuilder, ConfigError> {
    let file = std::path::absolute(keys.file()).unwrap_or_else(|_| keys.file().to_owned());
    let place = (file.clone(), home.to_owned());
    let mut mcp = Mcp::builder()
        .max_message_bytes(messages.max_message_bytes)
        .max_message_values(messages.max_message_values)
        .login_store(LoginFolder::new(home.join(LOGINS)))
        .login_advice(move |name| {
            format!("to log in, the user has to run `{}`", login_command(name, &place.0, &place.1))
        });
    let callback = Callback::take(keys)?;
    if let Some(ms) = keys.take("mcp.startup_wait_ms")? {
        mcp = mcp.startup_wait(Duration::from_millis(ms));
    }
    for name in keys.tables_in(SERVERS) {
        if let Some(mut server) = keys.take_at::<ServerKeys>(&[SERVERS, &name])? {
            let chain = gateways.filter(|_| server.command.is_some());
            server.env.extend(chain.map(|chain| (CHAIN_VARIABLE.into(), chain.into())));
            let oauth = server.take_oauth(&name, keys, &callback, file.parent().unwrap_or(home))?;
            mcp = mcp.server(set(server.into_server(&name, keys)?, oauth, McpServer::oauth));
        }
    }
    Ok(mcp)
}

/// What a user runs to log in to a server of this file.
pub(super) fn login_command(name: &str, file: &Path, home: &Path) -> String {
    let file = std::path::absolute(file).unwrap_or_else(|_| file.to_owned());
    let mut command = format!("toolyard mcp login {}", shell_word(name));
    if file != home.join("config.toml") {
        command += &format!(" --config {}", shell_word(&file.to_string_lossy()));
    }
    command
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ServerKeys {
    command: Option<String>,
    args: Vec<String>,
    env: Strings,
    env_vars: Vec<String>,
    cwd: Option<PathBuf>,

    url: Option<String>,
    bearer_token_env_var: Option<String>,
    http_headers: Strings,
    env_http_headers: Strings,
    scopes: Option<Vec<String>>,
    oauth_resource: Option<String>,
    oauth: Option<OAuthKeys>,

    enabled: Option<bool>,
    required: bool,
    roots: Option<bool>,
    startup_timeout_sec: Option<Seconds>,
    startup_timeout_ms: Option<NonZeroU64>,
    tool_timeout_sec: Option<Seconds>,
    enabled_tools: Option<Vec<String>>,
    disabled_tools: Vec<String>,
    supports_parallel_tool_calls: bool,
    default_tools_approval_mode: Option<ApprovalMode>,
    tools: BTreeMap<String, ToolKeys>,
}

#[derive(Deserialize)]
struct ToolKeys {
    approval_mode: Option<ApprovalMode>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "f64")]
struct Seconds(Duration);

impl TryFrom<f64> for Seconds {
    type Error = &'static str;

    fn try_from(seconds: f64) -> Result<Self, Self::Error> {
        let duration = Duration::try_from_secs_f64(seconds).ok().filter(|duration| !duration.is_zero());
        duration.map(Self).ok_or("expected a number of seconds above 0")
    }
}

impl ServerKeys {
    /// `None` for a program.
    fn take_oauth(
        &mut self,
        name: &str,
        keys: &Keys,
        callback: &Callback,
        folder: &Path,
    ) -> Result<Option<OAuth>, ConfigError> {
        if self.url.is_none() {
            return Ok(None);
        }
        let oauth = self.oauth.take().unwrap_or_default().into_settings(callback, folder);
        let oauth = oauth.map_err(|problem| keys.invalid(&[SERVERS, name, "oauth"], problem))?;
        Ok(Some(set(
            set(oauth, self.scopes.take(), OAuth::scopes),
            self.oauth_resource.take(),
            OAuth::resource,
        )))
    }

    fn into_server(self, name: &str, keys: &Keys) -> Result<McpServer, ConfigError> {
        let mut server = self
            .transport(name, keys)?
            .enabled(self.enabled.unwrap_or(true))
            .required(self.required)
            .disabled_tools(self.disabled_tools)
            .parallel_calls(self.supports_parallel_tool_calls);
        match (self.startup_timeout_sec, self.startup_timeout_ms) {
            (Some(_), Some(_)) => {
                let key = [SERVERS, name, "startup_timeout_ms"];
                return Err(keys.invalid(&key, "`startup_timeout_sec` is set too; keep one of them"));
            }
            (Some(Seconds(timeout)), None) => server = server.startup_timeout(timeout),
            (None, Some(ms)) => server = server.startup_timeout(millis(ms)),
            (None, None) => {}
        }
        if let Some(Seconds(timeout)) = self.tool_timeout_sec {
            server = server.tool_timeout(timeout);
        }
        if let Some(tell) = self.roots {
            server = server.roots(tell);
        }
        if let Some(tools) = self.enabled_tools {
            server = server.enabled_tools(tools);
        }
        if let Some(mode) = self.default_tools_approval_mode {
            server = server.approval_mode(mode);
        }
        let modes = self.tools.into_iter().filter_map(|(tool, keys)| Some((tool, keys.approval_mode?)));
        Ok(modes.fold(server, |server, (tool, mode)| server.tool_approval_mode(tool, mode)))
    }

    fn transport(&self, name: &str, keys: &Keys) -> Result<McpServer, ConfigError> {
        let refuse = |foreign: &[(&str, bool)], owner: &str| match foreign.iter().find(|(_, set)| *set) {
            Some((key, _)) => {
                Err(keys.invalid(&[SERVERS, name, key], &format!("only a server with `{owner}` takes it")))
            }
            None => Ok(()),
        };
        match (&self.command, &self.url) {
            (Some(command), None) => {
                let http = [
                    ("bearer_token_env_var", self.bearer_token_env_var.is_some()),
                    ("http_headers", !self.http_headers.is_empty()),
                    ("env_http_headers", !self.env_http_headers.is_empty()),
                    ("scopes", self.scopes.is_some()),
                    ("oauth_resource", self.oauth_resource.is_some()),
                    ("oauth", self.oauth.is_some()),
                ];
                refuse(&http, "url")?;
                let mut server = McpServer::stdio(name, command).args(&self.args);
                server =
                    self.env.iter().fold(server, |server, (variable, value)| server.env(variable, value));
                server = self.env_vars.iter().fold(server, McpServer::pass_env);
                Ok(self.cwd.iter().fold(server, McpServer::cwd))
            }
            (None, Some(url)) => {
                let stdio = [
                    ("args", !self.args.is_empty()),
                    ("env", !self.env.is_empty()),
                    ("env_vars", !self.env_vars.is_empty()),
                    ("cwd", self.cwd.is_some()),
                ];
                refuse(&stdio, "command")?;
                let mut server = McpServer::http(name, url);
                server =
                    self.http_headers.iter().fold(server, |server, (key, value)| server.header(key, value));
                for (header, variable) in &self.env_http_headers {
                    server = server.env_header(header, variable);
                }
                Ok(self.bearer_token_env_var.iter().fold(server, McpServer::bearer_token_env_var))
            }
            _ => {
                Err(keys.invalid(&[SERVERS, name], "a server needs either `command` or `url`, and not both"))
            }
        }
    }
}
