//! `toolyard mcp add`, `list` and `remove`

use clap::Args;
use serde::Serialize;
use toolyard::mcp::LoginState;
use toolyard_config::{Config, McpEntry, NewMcpServer};

use crate::failure::Failure;
use crate::terminal;

#[derive(Args)]
#[command(override_usage = "toolyard mcp add [OPTIONS] <NAME> (--url <URL> | -- <PROGRAM>...)")]
pub(crate) struct Add {
    /// What to call it. Its tools are in the namespace mcp__NAME
    name: String,
    /// Its address, if it speaks streamable HTTP
    #[arg(long, required_unless_present = "program", conflicts_with = "program")]
    url: Option<String>,
    /// Send the token in this variable, in place of a login
    #[arg(long, value_name = "VARIABLE", conflicts_with_all = ["oauth_client_id", "scopes"])]
    bearer_token_env_var: Option<String>,
    /// Log in as this client, which is already registered
    #[arg(long, value_name = "ID")]
    oauth_client_id: Option<String>,
    /// Ask for these scopes at a login
    #[arg(long, value_name = "SCOPE,...", value_delimiter = ',')]
    scopes: Vec<String>,
    /// Set a variable for the program, or with no value pass on your own
    #[arg(long, value_name = "NAME[=VALUE]")]
    env: Vec<String>,
    /// Start the program in this folder
    #[arg(long, value_name = "DIR")]
    cwd: Option<String>,
    /// The program to start, with its arguments
    #[arg(last = true)]
    program: Vec<String>,
}

impl Add {
    pub(super) fn execute(self, config: &Config) -> Result<(), Failure> {
        let mut server = match self.program.split_first() {
            Some((command, args)) => NewMcpServer::program(command, args),
            None => NewMcpServer::url(self.url.as_deref().unwrap_or_default()),
        };
        let cwd = self.cwd.as_deref().map(absolute).transpose()?;
        for (key, text) in [("cwd", &cwd), ("bearer_token_env_var", &self.bearer_token_env_var)] {
            server = text.iter().fold(server, |server, text| server.key(key, text));
        }
        let set = self.env.iter().filter_map(|variable| variable.split_once('='));
        let passed: Vec<_> = self.env.iter().filter(|variable| !variable.contains('=')).cloned().collect();
        server = (server.table("env", set.map(|(name, value)| (name.into(), value.into()))))
            .list("env_vars", &passed)
            .list("scopes", &self.scopes)
            .table("oauth", self.oauth_client_id.map(|id| ("client_id".into(), id)));
        config.add_mcp_server(&self.name, server)?;
        terminal::note(&format!("Added the MCP server {} to {}.", self.name, config.path().display()));
        if self.url.is_some() && self.bearer_token_env_var.is_none() {
            terminal::note(&format!("If it needs a login, run `{}`.", config.mcp_login_command(&self.name)));
        }
        Ok(())
    }
}

/// In the file, a relative folder would be one of whichever project is open, and its programs would run unconfined.
fn absolute(folder: &str) -> Result<String, Failure> {
    let path = std::path::absolute(folder).ok().filter(|path| path.is_dir());
    let text = path.and_then(|path| path.into_os_string().into_string().ok());
    text.ok_or_else(|| Failure::Usage(format!("--cwd: `{folder}` is not a folder")))
}

#[derive(Serialize)]
struct Listed {
    #[serde(flatten)]
    entry: McpEntry,
    /// `None` if it cannot be read.
    login: Option<LoginState>,
}

pub(super) async fn list(config: &Config, json: bool) -> Result<(), Failure> {
    let (mcp, mut listed) = (config.mcp()?, Vec::new());
    for entry in config.mcp_entries()? {
        let login =
            mcp.login_state(&entry.name).await.inspect_err(|error| terminal::warning(&error.to_string()));
        listed.push(Listed { entry, login: login.ok() });
    }
    if json {
        return terminal::delivered(terminal::print_json(&listed));
    } else if listed.is_empty() {
        terminal::note("There is no MCP server yet. `toolyard mcp add` adds one.");
        return Ok(());
    }
    let rows = listed.into_iter().map(|Listed { entry, login }| {
        let enabled = if entry.enabled { "yes" } else { "no" };
        let login = login.map_or("unknown".into(), |login| login.to_string());
        [entry.name, enabled.into(), login, entry.command.or(entry.origin).unwrap_or_default()]
    });
    let head = ["NAME", "ENABLED", "LOGIN", "SERVER"].map(String::from);
    terminal::delivered(terminal::print(&terminal::table([head].into_iter().chain(rows))))
}

pub(super) async fn remove(config: &Config, name: &str) -> Result<(), Failure> {
    // A server whose settings are faulty can be removed all the same.
    let before = config.mcp_server(name);
    let entries = config.mcp_entries().unwrap_or_default();
    config.remove_mcp_server(name)?;
    match before {
        Ok(mcp) => _ = mcp.logout(name).await.inspect_err(|error| terminal::warning(&error.to_string())),
        Err(error) if entries.iter().any(|entry| entry.name == name && entry.origin.is_some()) => {
            terminal::warning(&format!(
                "if it had a login, that is left; to end it, add the server again and log out: {error}"
            ));
        }
        Err(_) => {}
    }
    terminal::note(&format!("Removed the MCP server {name} from {}.", config.path().display()));
    Ok(())
}
