//! `toolyard mcp`

mod login;
mod prompts;
mod serve;
mod servers;

use clap::Subcommand;

use crate::failure::Failure;
use crate::options::Options;

#[derive(Subcommand)]
pub(crate) enum McpCommand {
    /// Add a server to the configuration
    Add(servers::Add),
    /// List the configured servers, without starting them
    List {
        /// Print a JSON array
        #[arg(long)]
        json: bool,
    },
    /// Take a server out of the configuration, and end its login
    Remove {
        /// The server's name
        name: String,
    },
    /// Log in to a server, in a browser on this or another machine
    Login {
        /// The server's name
        name: String,
        /// Only print the page's address
        #[arg(long)]
        no_browser: bool,
    },
    /// End the login to a server
    Logout {
        /// The server's name
        name: String,
    },
    /// List a server's prompts
    Prompts {
        /// The server's name
        server: String,
        /// Print a JSON array
        #[arg(long)]
        json: bool,
    },
    /// Print a server's prompt, as for `toolyard run -`
    Prompt(prompts::Prompt),
    /// Serve the configured servers' tools to an MCP client, behind a search
    Serve(serve::Serve),
}

impl McpCommand {
    pub(super) async fn execute(self, options: &Options) -> Result<(), Failure> {
        let config = options.config()?;
        match self {
            Self::Add(add) => add.execute(&config),
            Self::List { json } => servers::list(&config, json).await,
            Self::Remove { name } => servers::remove(&config, &name).await,
            Self::Login { name, no_browser } => {
                login::login(&config.mcp_server(&name)?, &name, !no_browser).await
            }
            Self::Logout { name } => login::logout(&config.mcp_server(&name)?, &name).await,
            Self::Prompts { server, json } => {
                prompts::list(&config.mcp_server(&server)?, &server, json).await
            }
            Self::Prompt(prompt) => prompt.execute(&config).await,
            Self::Serve(serve) => serve.execute(options).await,
        }
    }
}
