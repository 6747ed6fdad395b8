//! The MCP servers that an editor brings to a session.

use std::path::Path;

use serde::Deserialize;
use toolyard_extension_api::preview;
use toolyard_mcp::{Mcp, McpServer};
use toolyard_serve_rpc::RpcError;
use toolyard_serve_threads::Place;

/// No tagged enum, since a program has no `type`.
#[derive(Deserialize)]
pub(crate) struct EditorsServer {
    name: String,
    r#type: Option<String>,
    command: Option<String>,
    #[serde(default)]
    args: Vec<String>,
    #[serde(default)]
    env: Vec<Pair>,
    url: Option<String>,
    #[serde(default)]
    headers: Vec<Pair>,
}

#[derive(Deserialize)]
struct Pair {
    name: String,
    value: String,
}

/// One that cannot be used costs only its own tools, and gives a warning.
pub(crate) fn usable(given: Vec<EditorsServer>, configured: &[String]) -> (Vec<McpServer>, Vec<String>) {
    let (mut servers, mut names, mut warnings) = (Vec::new(), std::collections::HashSet::new(), Vec::new());
    for server in given {
        let name = server.name.clone();
        match server.settings(configured) {
            Ok(settings) if names.insert(name.clone()) => servers.push(settings),
            result => {
                let cause = result.err().unwrap_or("an earlier one has its name".into());
                warnings.push(format!("the editor's MCP server `{}` is left out: {cause}", preview(&name)));
            }
        }
    }
    (servers, warnings)
}

/// Starts nothing yet. Their calls are approved as `place` says.
pub(crate) fn connect(servers: &[McpServer], folder: &Path, place: Option<&Place>) -> Result<Mcp, RpcError> {
    let mut mcp =
        servers.iter().cloned().fold(Mcp::builder().project(folder), |mcp, server| mcp.server(server));
    if let Some(place) = place {
        mcp = mcp.sandbox_mode(place.sandbox_mode).approval_policy(place.approval_policy);
    }
    mcp.build().map_err(RpcError::params)
}

impl EditorsServer {
    fn settings(self, configured: &[String]) -> Result<McpServer, String> {
        let server = match (self.r#type.as_deref(), self.command, self.url) {
            (None | Some("stdio"), Some(command), _) => {
                let program = McpServer::stdio(self.name, command).args(self.args);
                self.env.into_iter().fold(program, |server, pair| server.env(pair.name, pair.value))
            }
            (Some("http"), _, Some(url)) => {
                let remote = McpServer::http(self.name, url);
                self.headers.into_iter().fold(remote, |server, pair| server.header(pair.name, pair.value))
            }
            _ => return Err("it needs a `command`, or the `type` \"http\" and a `url`".into()),
        };
        let alone = Mcp::builder().server(server.clone()).build().map_err(|error| error.to_string())?;
        // It would get round the rules that the user has set for that one.
        if alone.namespaces().any(|own| configured.iter().any(|other| other == own)) {
            return Err("Toolyard's configuration has one of that name".into());
        }
        Ok(server)
    }
}
