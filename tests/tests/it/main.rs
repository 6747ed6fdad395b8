//! The facade, a real client and the default extensions, against a loopback server.
#![allow(clippy::unwrap_used, reason = "the helpers of tests may panic too")]

mod apis;
mod bytes_sent;
mod claude;
mod closed_loop;
mod code_mode;
mod compatibility;
mod defaults;
mod exact;
#[cfg(target_os = "linux")]
mod guards;
#[cfg(target_os = "linux")]
mod host_paths;
mod host_rules;
#[cfg(target_os = "linux")]
mod machine;
mod memory;
mod outside_content;
mod plan_matrix;
#[cfg(target_os = "linux")]
mod read_only;
mod recovery;
mod sources;
mod stored;
mod support;
mod tenants;
#[cfg(unix)]
mod untrusted;
#[cfg(target_os = "linux")]
mod waiting;
mod withheld;
