//! The tools, resources and prompts of MCP servers, over stdio and streamable HTTP, with OAuth.
//!
//! Servers start side by side at the first step, and every thread shares their connections. A server that is slow,
//! dead or noisy costs only its own tools, and a warning says why. Servers that only some threads may reach
//! go into a [`Tenant`](toolyard_extension_api::Tenant).
//!
//! ```
//! use toolyard_extension_api::Extensions;
//! use toolyard_mcp::{Mcp, McpServer, ServerState};
//!
//! let mcp = Mcp::builder()
//!     .server(McpServer::stdio("files", "mcp-server-filesystem").args(["/srv/docs"]).required(true))
//!     .server(McpServer::http("tickets", "https://example.com/mcp").bearer_token_env_var("TICKETS_TOKEN"))
//!     .build()?;
//! Extensions::default().extension(mcp.clone());
//!
//! assert!(mcp.servers().iter().all(|server| server.state == ServerState::NotStarted));
//! assert_eq!(mcp.key_variables(), ["TICKETS_TOKEN"]);
//! # Ok::<(), toolyard_mcp::McpError>(())
//! ```

mod auth;
mod builder;
mod cache;
mod claims;
mod digest;
mod elicitation;
mod error;
mod extension;
mod json;
mod paths;
mod prompts;
mod quote;
mod remote;
mod server;
mod servers;
mod session;
mod settings;
mod sources;
mod status;
mod task;
mod tools;

pub use auth::{Credential, Login, LoginFolder, LoginState, LoginStore, OAuth};
pub use builder::McpBuilder;
pub use error::McpError;
pub use extension::Mcp;
pub use prompts::{McpPrompt, PromptArgument, PromptMessage};
pub use settings::{ApprovalMode, McpServer};
pub use status::{ServerState, ServerStatus};
pub use tools::McpTool;
#[doc(hidden)]
pub use tools::convert_schema;
