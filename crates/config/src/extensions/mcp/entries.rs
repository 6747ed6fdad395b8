//! The servers of a configuration, to list, add and remove.

use std::path::Path;

use serde::Serialize;
use toml::{Table, Value};
use toolyard::mcp::Mcp;

use super::keys::{SERVERS, login_command, servers};
use crate::config::Config;
use crate::edit::EditedFile;
use crate::error::ConfigError;
use crate::keys::Keys;
use crate::{gateway, layers};

/// Programs whose first argument only says what they run.
const LAUNCHERS: [&str; 8] = ["bunx", "deno", "node", "npx", "pipx", "python", "python3", "uvx"];

const NAMES_ONLY: &str = "takes the name of an environment variable, not its value";

/// A configured MCP server, without any part that may hold a secret.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct McpEntry {
    /// Its name.
    pub name: String,
    /// Whether it is started.
    pub enabled: bool,
    /// The start of its command line, if it is a program.
    pub command: Option<String>,
    /// The scheme, host and port of its URL, if it has one.
    pub origin: Option<String>,
}

/// The table of an MCP server that is to be added to a file.
#[derive(Clone)]
#[must_use]
pub struct NewMcpServer(Vec<(String, Value)>);

impl NewMcpServer {
    /// A program, with its arguments.
    pub fn program(command: &str, args: &[String]) -> Self {
        Self(Vec::new()).key("command", command).list("args", args)
    }

    /// A server at this URL.
    pub fn url(url: &str) -> Self {
        Self(Vec::new()).key("url", url)
    }

    /// Sets a key, such as `cwd`.
    pub fn key(mut self, key: &str, text: &str) -> Self {
        self.0.push((key.into(), text.into()));
        self
    }

    /// Sets a key to a list, such as `scopes`, unless that is empty.
    pub fn list(mut self, key: &str, texts: &[String]) -> Self {
        self.0.extend((!texts.is_empty()).then(|| (key.into(), texts.to_vec().into())));
        self
    }

    /// Sets a key to a table, such as `env`, unless that is empty.
    pub fn table(mut self, key: &str, pairs: impl IntoIterator<Item = (String, String)>) -> Self {
        let table: Table = pairs.into_iter().map(|(name, text)| (name, text.into())).collect();
        self.0.extend((!table.is_empty()).then(|| (key.into(), table.into())));
        self
    }

    /// What would fail only once the server starts. It quotes no value, since any may be a key.
    fn fault(&self) -> Option<String> {
        let is_name = |value: &Value| {
            value.as_str().is_some_and(|text| {
                !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
            })
        };
        self.0.iter().find_map(|(key, value)| match (key.as_str(), value) {
            ("url", Value::String(url)) if url::Url::parse(url).is_err() => {
                Some("its URL is not valid; write it like https://example.com/mcp".into())
            }
            ("bearer_token_env_var", name) if !is_name(name) => Some(format!("`{key}` {NAMES_ONLY}")),
            ("env_vars", Value::Array(names)) if !names.iter().all(is_name) => {
                Some(format!("`{key}` {NAMES_ONLY}"))
            }
            ("env", Value::Table(set)) if set.contains_key("") => {
                Some("a variable in `env` has no name".into())
            }
            _ => None,
        })
    }
}

/// Without the values, which may hold keys.
impl std::fmt::Debug for NewMcpServer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("NewMcpServer").finish_non_exhaustive()
    }
}

impl Config {
    /// The MCP servers alone, for logins and prompts. Their tools are not under the configured rules.
    pub fn mcp(&self) -> Result<Mcp, ConfigError> {
        self.mcp_of(&mut layers::load(self)?)
    }

    /// Like [`Self::mcp`], but without the others if a server has this name, so that their faults are not in its way.
    pub fn mcp_server(&self, name: &str) -> Result<Mcp, ConfigError> {
        let mut keys = layers::load(self)?;
        let names = keys.tables_in(SERVERS);
        if names.iter().any(|known| known == name) {
            for other in names.iter().filter(|other| *other != name) {
                keys.take_at::<Value>(&[SERVERS, other])?;
            }
        }
        self.mcp_of(&mut keys)
    }

    /// The command line that logs in to this server.
    pub fn mcp_login_command(&self, name: &str) -> String {
        login_command(name, &self.path(), &self.home)
    }

    fn mcp_of(&self, keys: &mut Keys) -> Result<Mcp, ConfigError> {
        let messages = gateway::take_limits(keys)?;
        let mcp = servers(keys, &self.home, &messages, None)?
            .project(self.folder.as_deref().unwrap_or(Path::new(".")));
        mcp.build().map_err(|error| keys.invalid(&[SERVERS], &error.to_string()))
    }

    /// The MCP servers, by name. None is started.
    pub fn mcp_entries(&self) -> Result<Vec<McpEntry>, ConfigError> {
        let servers: Table = layers::load(self)?.take(SERVERS)?.unwrap_or_default();
        let mut entries: Vec<_> = servers.iter().filter(|(_, server)| server.is_table()).map(entry).collect();
        entries.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(entries)
    }

    /// Adds a server to the end of the file, which is made if need be. Nothing else in it changes.
    pub fn add_mcp_server(&self, name: &str, server: NewMcpServer) -> Result<(), ConfigError> {
        if name.is_empty()
            || name.starts_with('-')
            || !name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
        {
            return Err(ConfigError::new(format!(
                "`{name}` cannot name a server; use letters, digits, `_` and `-`"
            )));
        }
        if let Some(fault) = server.fault() {
            return Err(ConfigError::new(format!("cannot add the MCP server `{name}`: {fault}")));
        }
        let alone = Table::from_iter([(name.to_owned(), Table::from_iter(server.0.clone()).into())]);
        let alone = Table::from_iter([(SERVERS.to_owned(), alone.into())]);
        let mut keys = Keys::new(self.path(), alone.clone(), self.warn.clone()).holding(alone)?;
        self.mcp_of(&mut keys)?;
        keys.unknown()?.iter().for_each(|warning| (self.warn)(warning));

        let file = EditedFile::open(self)?;
        if file.has(SERVERS, name) {
            let path = self.path();
            return Err(ConfigError::new(format!(
                "{} already has an MCP server `{name}`; remove it first",
                path.display()
            )));
        }
        file.add(SERVERS, name, &server.0)
    }

    /// Takes a server's keys out of the file. Lines of comments stay. Its login is left to [`Mcp::logout`].
    pub fn remove_mcp_server(&self, name: &str) -> Result<(), ConfigError> {
        let file = EditedFile::open(self)?;
        if !file.has(SERVERS, name) {
            let path = self.path();
            return Err(ConfigError::new(format!(
                "{} has no MCP server `{name}`; see `toolyard mcp list`",
                path.display()
            )));
        }
        file.remove(SERVERS, name)
    }
}

fn entry((name, server): (&String, &Value)) -> McpEntry {
    let text = |key| server.get(key).and_then(Value::as_str);
    let args = server.get("args").and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str);
    McpEntry {
        name: name.clone(),
        enabled: server.get("enabled").and_then(Value::as_bool).unwrap_or(true),
        command: text("command").map(|command| start_of_command(command, &Vec::from_iter(args))),
        origin: text("url").map(|url| {
            url::Url::parse(url).map(|url| url.origin().ascii_serialization()).unwrap_or_default()
        }),
    }
}

/// Any other argument may be a key, whatever it looks like.
fn start_of_command(command: &str, args: &[&str]) -> String {
    let is_launcher =
        Path::new(command).file_stem().is_some_and(|name| LAUNCHERS.iter().any(|known| name == *known));
    let flags = args.iter().take_while(|arg| ["-y", "--yes", "-m", "run"].contains(arg)).count();
    let is_package = args.get(flags).is_some_and(|arg| !arg.starts_with('-') && !arg.contains([':', '=']));
    let shown = if is_launcher && is_package { flags + 1 } else { 0 };
    let rest = if shown < args.len() { " …" } else { "" };
    [&[command], &args[..shown]].concat().join(" ") + rest
}
