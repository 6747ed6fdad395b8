//! A configuration's tools, served over MCP.
//!
//! # Keys
//!
//! - `limits.max_mcp_message_bytes` (integer; 32 MiB): One message of an MCP server or client.
//! - `limits.max_mcp_message_values` (integer; 2000000): Its JSON values.
//! - `limits.max_mcp_sessions` (integer; 256): The gateway's sessions.
//! - `limits.max_mcp_open_calls` (integer; 1024): Open calls in each.
//! - `limits.mcp_idle_timeout_ms` (integer; 1800000): An idle session.
//! - `limits.mcp_question_timeout_ms` (integer; 600000): A question to its client.
//! - `limits.mcp_stall_timeout_ms` (integer; 60000): A client that stops reading or sending.

use std::num::{NonZeroU64, NonZeroUsize};
use std::path::PathBuf;

use toolyard::serve::mcp::Limits;
use toolyard::{ExposurePolicy, ToolName, policy_fn};

use crate::config::{Config, Reach};
use crate::error::ConfigError;
use crate::keys::Keys;
use crate::limits::millis;

/// The files of the gateways that have led to this process, which each passes to its servers.
pub(crate) const CHAIN_VARIABLE: &str = "TOOLYARD_MCP_GATEWAYS";
/// A file that is made anew for each gateway would never repeat.
const MAX_CHAIN: usize = 8;
/// The sources whose tools all act on this machine.
const LOCAL_SOURCES: [&str; 6] = ["Shell", "Patch", "Files", "ImageGen", "Memories", "Skills"];

impl Config {
    /// The variable that holds a gateway's bearer token. Commands and hooks never get it, and outputs have it masked.
    pub const MCP_TOKEN_VARIABLE: &str = "TOOLYARD_MCP_TOKEN";

    /// For [`Host::mcp_server`](crate::Host::mcp_server). It needs no model, and leaves out the bundled tools that act on this machine.
    pub fn gateway(self) -> Self {
        Self { gateway: Some(Reach::Servers), ..self.without_model() }
    }

    /// [`Self::gateway`] with those tools: commands, patches, files, images, memories and skills.
    pub fn gateway_with_workspace(self) -> Self {
        Self { gateway: Some(Reach::Workspace), ..self.without_model() }
    }
}

pub(crate) fn policy(config: &Config) -> Option<impl ExposurePolicy + use<>> {
    (config.gateway == Some(Reach::Servers)).then(|| {
        policy_fn(|_, catalog| {
            catalog.remove("it acts on this machine, and the gateway does not serve the workspace", |tool| {
                LOCAL_SOURCES.contains(&tool.source())
                    || *tool.declared_name() == ToolName::plain("view_image")
            });
        })
    })
}

/// The value of [`CHAIN_VARIABLE`] for this host's servers. A gateway that is already in it would start itself for ever.
pub(crate) fn chain(config: &Config) -> Result<Option<String>, ConfigError> {
    let inherited = std::env::var(CHAIN_VARIABLE).ok().filter(|chain| !chain.is_empty());
    if config.gateway.is_none() {
        return Ok(inherited);
    }
    let own: PathBuf = config.path().canonicalize().unwrap_or_else(|_| config.path());
    let own = own.to_string_lossy().escape_debug().to_string();
    let mut chain: Vec<_> = inherited.iter().flat_map(|chain| chain.lines()).collect();
    if chain.contains(&own.as_str()) || chain.len() >= MAX_CHAIN {
        return Err(ConfigError::new(format!(
            "the gateway of {own} was started by itself, or behind {MAX_CHAIN} others; remove it from its own `mcp_servers`"
        )));
    }
    chain.push(&own);
    Ok(Some(chain.join("\n")))
}

/// The limits on messages hold for those of the configured servers too.
pub(crate) fn take_limits(keys: &mut Keys) -> Result<Limits, ConfigError> {
    let mut limits = Limits::default();
    for (key, limit) in [
        ("limits.max_mcp_message_bytes", &mut limits.max_message_bytes),
        ("limits.max_mcp_message_values", &mut limits.max_message_values),
        ("limits.max_mcp_sessions", &mut limits.max_sessions),
        ("limits.max_mcp_open_calls", &mut limits.max_open_calls),
    ] {
        *limit = keys.take(key)?.map_or(*limit, NonZeroUsize::get);
    }
    for (key, limit) in [
        ("limits.mcp_idle_timeout_ms", &mut limits.idle_timeout),
        ("limits.mcp_question_timeout_ms", &mut limits.question_timeout),
        ("limits.mcp_stall_timeout_ms", &mut limits.stall_timeout),
    ] {
        *limit = keys.take::<NonZeroU64>(key)?.map_or(*limit, millis);
    }
    Ok(limits)
}
