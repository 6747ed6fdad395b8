//! MCP servers: their keys, and the changes that the `toolyard mcp` commands make to them.

mod entries;
mod keys;
mod oauth;

pub use self::entries::{McpEntry, NewMcpServer};
pub(crate) use self::keys::take;
