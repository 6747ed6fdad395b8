//! `toolyard mcp serve`

use clap::Args;
use toolyard::serve::mcp::{Http, ServeError};
use toolyard_config::{Config, Host};

use crate::failure::Failure;
use crate::options::Options;
use crate::{interrupt, terminal};

const TOKEN: &str = Config::MCP_TOKEN_VARIABLE;

#[derive(Args)]
pub(crate) struct Serve {
    /// Also serve the tools that act on this machine, such as the shell and patches
    #[arg(long)]
    workspace: bool,
    /// Listen at http://ADDRESS/mcp, in place of standard input and output. Needs $TOOLYARD_MCP_TOKEN
    #[arg(long, value_name = "ADDRESS")]
    http: Option<String>,
    /// Take requests for this host name too, such as a proxy's. May be repeated
    #[arg(long, value_name = "NAME", requires = "http")]
    allow_host: Vec<String>,
}

impl Serve {
    pub(super) async fn execute(self, options: &Options) -> Result<(), Failure> {
        let config = options.config()?;
        options.enter()?;
        let host = if self.workspace { config.gateway_with_workspace() } else { config.gateway() }.load()?;
        let http =
            self.http.as_deref().map(|address| self.access(&host).map(|http| (address, http))).transpose()?;
        host.closing(async {
            let interrupted = interrupt::watch()?;
            let server =
                interrupted.run_until_cancelled(host.mcp_server()).await.ok_or(Failure::Interrupted)??;
            let server = server.until(&interrupted);
            let served = match http {
                None => server.stdio().await,
                Some((address, http)) => {
                    let listener = server.listen(address, http).await.map_err(unstarted)?;
                    terminal::note(&format!("serving MCP at {}", listener.url()));
                    listener.serve().await;
                    Ok(())
                }
            };
            if interrupted.is_cancelled() {
                return Err(Failure::Interrupted);
            }
            served.map_err(|error| Failure::Failed(error.to_string()))
        })
        .await
    }

    fn access(&self, host: &Host) -> Result<Http, Failure> {
        let token = std::env::var(TOKEN).ok().filter(|token| !token.trim().is_empty());
        let token = token.ok_or_else(|| {
            Failure::Usage(format!(
                "--http needs a bearer token for its clients; set {TOKEN} to a long random one"
            ))
        })?;
        if host.mcp().key_variables().iter().any(|variable| variable == TOKEN) {
            return Err(Failure::Usage(format!(
                "`mcp_servers` would pass {TOKEN} to a server, which could then call every tool; give that server a variable of its own"
            )));
        }
        Ok(self.allow_host.iter().fold(Http::new(token.trim()), Http::allow_host))
    }
}

fn unstarted(error: ServeError) -> Failure {
    match error {
        ServeError::Token => Failure::Usage(format!("{TOKEN}: {error}")),
        error => Failure::Usage(format!("{error}; --http takes a free address, such as 127.0.0.1:8080")),
    }
}
