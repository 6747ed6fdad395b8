//! Makes a Toolyard agent from a person's `config.toml`, as the `toolyard` command does: with their model, sandbox,
//! MCP servers, hooks and saved threads.
//!
//! This program adds a tool to all that, and serves the result to an editor:
//!
//! ```no_run
//! use toolyard::{NoArguments, tool_fn};
//! use toolyard_config::Config;
//!
//! #[tokio::main(flavor = "current_thread")]
//! async fn main() -> Result<(), Box<dyn std::error::Error>> {
//!     let on_call = tool_fn("on_call", "Say who is on call.", |_: NoArguments, _call| async { Ok("The web team.") });
//!     let host = Config::user()?.load_with(|agent| agent.tool(on_call))?;
//!     host.closing(toolyard::serve::acp::stdio(host.clone())).await?;
//!     Ok(())
//! }
//! ```

mod budget;
mod client;
mod codex;
mod compose;
mod config;
mod doctor;
mod edit;
mod environments;
mod error;
mod extensions;
mod gateway;
mod grant;
mod guards;
mod host;
mod instructions;
mod keys;
mod layers;
mod leftovers;
mod limits;
mod model;
mod provider;
mod restrictions;
mod safety;
mod sandbox;
mod shell_word;
mod starting;
mod store;
mod tools;
mod workspace;

pub use budget::explain_limit;
pub use config::Config;
pub use doctor::{Finding, Health};
pub use error::ConfigError;
pub use extensions::mcp::{McpEntry, NewMcpServer};
pub use host::Host;
pub use restrictions::resume_arguments;
pub use shell_word::shell_word;
