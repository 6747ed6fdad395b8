//! The MCP extension against scripted servers, as child processes and over loopback HTTP.
#![allow(clippy::unwrap_used)]

mod arguments;
mod bounds;
mod cache;
mod calls;
mod credentials;
mod elicitation;
mod exact;
mod freshness;
mod guarded;
mod listing;
mod oauth;
#[cfg(target_os = "linux")]
mod processes;
mod project;
mod prompts;
mod restart;
mod startup;
mod support;
mod tags;
mod tools;
mod tools_schemas;
mod unsupported;

toolyard_testkit::mcp_child!();
