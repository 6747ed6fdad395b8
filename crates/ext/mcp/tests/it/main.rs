//! The MCP extension against scripted servers, as child processes and over loopback HTTP.
#![allow(clippy::unwrap_used)]

mod arguments;
mod bounds;
mod cache;
mod calls;
mod credentials;
mod exact;
mod freshness;
mod listing;
#[cfg(target_os = "linux")]
mod processes;
mod project;
mod restart;
mod startup;
mod support;
mod tags;
mod tools;
mod tools_schemas;
mod unsupported;

toolyard_testkit::mcp_child!();
